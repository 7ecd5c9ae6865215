// Making elements, and the words and colours that several parts share.
// The report joins all modules into one scope, so no two may declare the same top-level name.

export const $ = (selector) => document.querySelector(selector);

/** An element with properties and children. Strings become text nodes, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const numberText = (number) => number.toLocaleString("en");
export const countText = (number, noun) => `${numberText(number)} ${noun}${number === 1 ? "" : "s"}`;
export const whenText = (frame, time) => `frame ${frame}${Number.isNaN(time) ? "" : ` · ${time.toFixed(3)} s`}`;
export const confidenceText = (run, confidence) => (run.hasConfidence ? confidence.toFixed(2) : "");

export function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

export const rgb = (colour) => `rgb(${colour})`;
export const trackColour = (run, track) => rgb(run.colours.tracks.at(track % run.colours.tracks.length));
export const trackText = (source, track) => source.trackNames[track] ?? (track < 0 ? "no track" : String(track));

export function trackLabel(run, source, track) {
  const dot = element("i", { className: "dot", style: `background: ${trackColour(run, track)}` });
  return [dot, element("bdi", {}, trackText(source, track))];
}

/** A path on one line. Its folders give way first, and then the middle of the file's name. */
export function pathLabel(path) {
  const [, folders, start, end] = path.match(/^(.*\/)?(.*?)(.{0,10})$/su);
  const file = element("span", { className: "file" }, element("span", {}, start), element("span", {}, end));
  const place = element("span", { className: "folders" }, element("bdi", { dir: "ltr" }, folders ?? ""));
  return element("span", { className: "path", title: path }, place, file);
}
