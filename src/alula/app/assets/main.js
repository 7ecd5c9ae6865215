// Starts the page, and moves between its steps. The address after # names the step, and the place in it.

import { $ } from "../../report/assets/dom.js";
import { Commands } from "./controls.js";
import { LabelStep } from "./label.js";
import { MeasureStep } from "./measure.js";
import { ProofreadStep } from "./proofread.js";
import { SetupStep } from "./setup.js";
import { onStudyChange, refreshStudy, study, watchJobs } from "./study.js";
import { TrainStep } from "./train.js";

const TITLES = { setup: "Set up", label: "Label", train: "Train", proofread: "Proofread", measure: "Measure" };

await Promise.all([refreshStudy(), watchJobs()]);
$("#study-name").textContent = study.name;
document.title = `${study.name} · Alula`;

const steps = {
  setup: new SetupStep(),
  label: new LabelStep(),
  train: new TrainStep(),
  proofread: new ProofreadStep(),
  measure: new MeasureStep(),
};
const tabs = new Commands();
const names = Object.keys(steps);
tabs.add(
  $("#tabs"),
  names.map((name, index) => ({ name: TITLES[name], key: String(index + 1), run: () => location.assign(`#${name}`) })),
);
let current;

function firstStep() {
  if (study.runs.length) return "proofread";
  return study.skeleton ? "label" : "setup";
}

function showStep() {
  const [name, ...place] = location.hash.slice(1).split("/").map(decodeURIComponent);
  current = names.includes(name) ? name : firstStep();
  steps.proofread.pause();
  steps.measure.pause();
  names.forEach((each, index) => {
    $(`#${each}`).hidden = each !== current;
    tabs.all[index].button.ariaPressed = each === current;
  });
  $(`#${current} canvas[id$=stage]`)?.focus();
  return steps[current].reload(...(current === "label" ? place.map(Number) : place));
}

onStudyChange(() => steps[current].reload());
addEventListener("hashchange", async () => {
  await showStep();
  await steps.label.saver.flush();
  await refreshStudy();
});
addEventListener("focus", refreshStudy); // another tab may have been at work
addEventListener("keydown", (event) => {
  tabs.handle(event);
  steps[current]?.commands?.handle(event);
});
await steps.label.saver.recover();
await showStep();
