// Everything that can be done in the Measure step.

import { $ } from "../../report/assets/dom.js";
import { askFor } from "./controls.js";
import { cornersOfMark, halfway, isZone, markName } from "./marks.js";
import { tell } from "./notices.js";
import { isBusy } from "./study.js";

export function addMeasureCommands(step) {
  const { commands, stage, events } = step;
  const canStart = () => step.shown && step.marks.canEdit;
  const canMeasure = () => canStart() && !isBusy();
  const hasMark = () => step.marks.chosen && !step.marks.draft;
  const hasCorners = () => step.canDraw && step.marks.chosen;
  const redo = {
    run: () => step.marks.travel("future", "past"),
    enabled: () => step.marks.future.length && !step.marks.draft,
  };

  commands.add($("#mark-commands"), [
    {
      name: "Draw a zone",
      key: "Z",
      run: () => startDraft(step, { polygon: [] }),
      enabled: () => canStart() && step.video.kind === "video",
      title: "Visits are counted in videos",
    },
    {
      name: "Draw a ruler",
      key: "U",
      run: () => startDraft(step, { points: [] }),
      enabled: canStart,
      title: "Two points a known length apart give real units",
    },
    { name: "Name and options", key: "R", run: () => change(step), enabled: hasMark },
    { name: "Delete", key: "Del", run: () => remove(step.marks), enabled: hasMark },
    { key: "↑", run: () => chooseNext(step.marks, -1), enabled: () => !step.marks.draft },
    { key: "↓", run: () => chooseNext(step.marks, 1), enabled: () => !step.marks.draft },
  ]);
  step.rateCommand = {
    name: "Give the frame rate",
    key: "F",
    run: () => giveRate(step),
    enabled: () => canMeasure() && step.isUntimed,
  };
  commands.add($("#option-commands"), [
    { name: "Add a BORIS file", key: "B", run: () => addBoris(step), enabled: canMeasure },
    { name: "Camera", key: "K", run: () => stateCamera(step), enabled: canMeasure, title: "Say that it never moved" },
    step.rateCommand,
  ]);
  commands.add($("#result-commands"), [
    { name: "Measure", key: "M", run: () => step.measure(), enabled: canMeasure, title: "Analyse all the run's files" },
    step.exportCommand("Export"),
  ]);
  commands.add($("#measure-play"), [
    { name: "First", key: "Home", run: () => step.goTo(0), enabled: () => step.shown },
    ...step.playCommands(),
    { key: "N", run: () => events.step(1) },
    { key: "Shift+N", run: () => events.step(-1) },
  ]);
  commands.add($("#corner-commands"), [
    { name: "Finish", key: "Enter", run: () => finishDraft(step), enabled: () => step.marks.draft },
    { name: "Cancel", key: "Esc", run: () => dropDraft(step.marks), enabled: () => step.marks.chosen },
    {
      name: "Add corner",
      key: "C",
      run: () => addCorner(step),
      enabled: () => hasCorners() && (isZone(step.marks.chosen) || step.marks.chosen.points.length < 2),
    },
    { name: "Next corner", key: "A", run: () => chooseNextCorner(step.marks), enabled: hasCorners },
    {
      name: "Remove corner",
      key: "X",
      run: () => removeCorner(step.marks),
      enabled: () => hasCorners() && canRemoveCorner(step.marks),
    },
    {
      name: "Undo",
      key: "Ctrl+Z",
      run: () => undo(step.marks),
      enabled: () => step.marks.draft || step.marks.past.length,
    },
    { name: "Redo", key: "Ctrl+Y", ...redo },
    { key: "Ctrl+Shift+Z", ...redo },
    ...stage.commands(),
  ]);
}

async function startDraft(step, draft) {
  step.pause();
  if (!step.canDraw) await step.goTo(0);
  step.marks.draft = draft;
  step.marks.choose(draft);
  step.stage.canvas.focus();
}

function dropDraft(marks) {
  marks.draft = null;
  marks.choose(null);
}

/** The draft stays if the question is cancelled or its answer refused. */
export async function finishDraft(step) {
  const { marks } = step;
  const { draft } = marks;
  if (cornersOfMark(draft).length < (isZone(draft) ? 3 : 2))
    return tell(isZone(draft) ? "A zone needs three corners" : "A ruler needs two ends");
  const mark = await askAbout(step, draft);
  if (!mark) return;
  await put(marks, mark, marks.all.length);
  marks.draft = null;
  marks.choose(mark);
}

async function change(step) {
  const { marks } = step;
  const mark = await askAbout(step, marks.chosen);
  if (!mark || !marks.chosen) return;
  await put(marks, mark, marks.all.indexOf(marks.chosen));
  marks.choose(mark);
}

/** A ruler replaces the one that was for the same files, and one for all files also this file's own. */
function put(marks, mark, place) {
  marks.all[place] = mark;
  const isReplaced = (other) => other !== mark && !isZone(mark) && !isZone(other) && (mark.shared || !other.shared);
  marks.all = marks.all.filter((other) => !isReplaced(other));
  return marks.save();
}

/** Gives the mark with the answers in it, or null. */
async function askAbout(step, mark) {
  step.pause();
  const { zoneKeypoint, hasScale } = step.analysis;
  const scopes = [
    ["own", "This file only"],
    ["shared", "All the run's files, which have the same view"],
  ];
  const scope = { label: "For", choices: scopes, value: mark.shared ? "shared" : "own" };
  if (isZone(mark)) {
    const usual = ["", zoneKeypoint ? `${zoneKeypoint}, as in the last analysis` : "the body's centre"];
    const choices = [usual, ...step.run.skeleton.names.map((name) => [name, name])];
    const answer = await askFor(mark.name ? `The zone ${markName(mark)}` : "Name this zone", {
      name: { label: "Name", value: mark.name ?? "", required: true, maxLength: 100, placeholder: "such as feeder" },
      keypoint: { label: "An animal visits it with", choices, value: mark.keypoint ?? "", required: false },
      scope,
    });
    return (
      answer && {
        ...structuredClone(mark),
        name: answer.name.trim(),
        keypoint: answer.keypoint || null,
        shared: answer.scope === "shared",
      }
    );
  }
  const replaces = hasScale
    ? " A ruler replaces the animal's length or pixel size of the last analysis, in all files."
    : "";
  const answer = await askFor(`How far apart are these two points?${replaces}`, {
    length: { label: "Length", type: "number", value: mark.length ?? "", min: 0, step: "any", required: true },
    unit: { label: "Unit", value: mark.unit ?? "cm", required: true, maxLength: 20 },
    scope,
  });
  return (
    answer && {
      ...structuredClone(mark),
      length: Number(answer.length),
      unit: answer.unit.trim(),
      shared: answer.scope === "shared",
    }
  );
}

function remove(marks) {
  marks.all = marks.all.filter((mark) => mark !== marks.chosen);
  marks.choose(null);
  return marks.save();
}

function chooseNext(marks, by) {
  marks.choose(marks.all[Math.max(Math.min(marks.all.indexOf(marks.chosen) + by, marks.all.length - 1), 0)] ?? null);
}

function chooseNextCorner(marks) {
  marks.choose(marks.chosen, (marks.corner + 1) % Math.max(cornersOfMark(marks.chosen).length, 1));
}

/** In a draft it starts on the last one, or in the middle of the view. In a zone it halves the next side. */
function addCorner({ marks, stage }) {
  const corners = cornersOfMark(marks.chosen);
  if (marks.draft) return marks.choose(marks.draft, corners.push(corners.at(-1) ?? stage.inImage(stage.middle)) - 1);
  const place = marks.corner + 1;
  corners.splice(place, 0, halfway(corners.at(place - 1), corners[place % corners.length]));
  marks.choose(marks.chosen, place);
  return marks.save();
}

const canRemoveCorner = ({ chosen, corner, draft }) =>
  cornersOfMark(chosen)[corner] && (draft || chosen.polygon?.length > 3);

function removeCorner(marks, corner = marks.corner) {
  const corners = cornersOfMark(marks.chosen);
  corners.splice(corner, 1);
  marks.choose(marks.chosen, corners.length ? Math.max(corner - 1, 0) : -1);
  return marks.draft ? null : marks.save();
}

/** While one is being drawn, its last corner goes. */
function undo(marks) {
  if (!marks.draft) return marks.travel("past", "future");
  const { length } = cornersOfMark(marks.draft);
  return length ? removeCorner(marks, length - 1) : dropDraft(marks);
}

async function addBoris(step) {
  const answer = await askFor("Show events from BORIS beside Alula's. This measures the run", {
    path: { label: "The path of a .boris project, or of events exported as CSV or TSV", required: true },
  });
  if (answer) await step.measure({ boris: [...step.analysis.boris, answer.path] });
}

async function stateCamera(step) {
  const choices = [
    ["measured", "It may have moved: go by the background"],
    ["fixed", "It never moved, in any of the run's videos"],
  ];
  const answer = await askFor("Did the camera move? This measures the run", {
    camera: {
      label: "Plain sky or a blank wall cannot tell",
      choices,
      value: step.analysis.fixedCamera ? "fixed" : "measured",
    },
  });
  if (answer) await step.measure({ fixed_camera: answer.camera === "fixed" });
}

async function giveRate(step) {
  const answer = await askFor("Give the rate of the run's videos that state none. This measures the run", {
    fps: {
      label: "Frames a second",
      type: "number",
      value: step.analysis.results?.fps ?? "",
      min: 0,
      step: "any",
      required: true,
    },
  });
  if (answer) await step.measure({ fps: Number(answer.fps) });
}
