// Telling the user: news that fades, problems that stay, and whether their work is on disk.

import { $, element } from "../../report/assets/dom.js";

const NEWS_MS = 5000;
const problems = new Map();
const unsaved = new Map(); // "saving" or "failed", by who reports it
let newsTimer;

export function tell(text) {
  $("#news").textContent = text;
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => $("#news").replaceChildren(), NEWS_MS);
}

/** Show a problem in place of the last one on its `topic`. Each of the `actions` is a button, which also closes it. */
export function warn(text, topic = "general", actions = { Close: () => {} }) {
  if (problems.get(topic)?.firstChild.textContent === text && !Object.keys(actions).length) return;
  resolve(topic);
  const buttons = Object.entries(actions).map(([name, act]) => {
    const onclick = () => {
      resolve(topic);
      act();
    };
    return element("button", { onclick }, name);
  });
  problems.set(topic, element("div", { className: "bar" }, element("span", { className: "grow" }, text), ...buttons));
  $("#problems").append(problems.get(topic));
}

export function resolve(topic = "general") {
  problems.get(topic)?.remove();
  problems.delete(topic);
}

/** `state` is "saving", "failed", or "saved" once the server has said so. */
export function showSaving(reporter, state) {
  if (state === "saved") unsaved.delete(reporter);
  else unsaved.set(reporter, state);
  const failed = [...unsaved.values()].includes("failed");
  $("#saved").textContent = failed ? "Not saved" : unsaved.size ? "Saving…" : "Saved";
  $("#saved").classList.toggle("failed", failed);
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.status === undefined) return; // a fault of the page's own, for the console
  event.preventDefault();
  if (event.reason.isReported) return;
  if (event.reason.status) warn(event.reason.message);
  else warn(event.reason.message, "server", {});
});
