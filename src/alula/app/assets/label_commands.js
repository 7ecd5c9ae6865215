// Everything that can be done in the Label step.

import { $ } from "../../report/assets/dom.js";
import { get, post } from "./api.js";
import { askFor } from "./controls.js";
import { boxAround, pointOf } from "./label_paint.js";
import { tell, warn } from "./notices.js";
import { pickFrames } from "./picker.js";
import { addKeypoint } from "./setup.js";
import { isBusy, startJob, study } from "./study.js";

const pointsOf = (animals) => animals.flatMap((animal) => Object.values(animal.points));

export function addLabelCommands(editor) {
  const { commands, stage } = editor;
  const isOpen = () => Boolean(editor.frame);
  const hasModel = () => isOpen() && Boolean(study.model);
  const hasFootage = () => Boolean(study.skeleton && study.footage.length);
  const hasAnimal = () => Boolean(editor.animal);

  commands.add($("#frame-commands"), [
    { name: "Suggest frames", key: "S", run: suggest, enabled: () => hasFootage() && !isBusy() },
    { name: "Pick frames", key: "F", run: async () => editor.reload(await pickFrames()), enabled: hasFootage },
    { name: "Next unfinished", key: "U", run: () => editor.openUnfinished(), enabled: isOpen },
    { name: "Remove frame", key: "Shift+R", run: () => removeFrame(editor), enabled: isOpen },
  ]);
  commands.add($("#label-commands"), [
    { name: "Back", key: "←", run: () => editor.step(-1), enabled: isOpen },
    { name: "Next", key: "→", run: () => editor.step(1), enabled: isOpen },
    {
      name: "Accept, go on",
      key: "Enter",
      run: () => (stage.onBox ? stage.giveBox() : accept(editor)),
      enabled: isOpen,
    },
    {
      name: "Pre-label",
      key: "P",
      run: () => prelabel(editor),
      enabled: hasModel,
      title: "Let the model find the animals",
    },
    { name: "Fill a box", key: "B", run: () => editor.askForBox((box) => prelabel(editor, box)), enabled: hasModel },
    { key: "Esc", run: () => editor.askForBox(null) },
    {
      name: "Copy last",
      key: "C",
      run: () => copyLast(editor),
      enabled: () => editor.index > 0,
      title: "Add the animals of the frame before",
    },
    { name: "No animal", key: "E", run: () => markEmpty(editor), enabled: isOpen, title: "Mark the frame as empty" },
    {
      name: "Undo",
      key: "Ctrl+Z",
      run: () => editor.travel("past", "future"),
      enabled: () => editor.history?.past.length,
    },
    {
      name: "Redo",
      key: "Ctrl+Y",
      run: () => editor.travel("future", "past"),
      enabled: () => editor.history?.future.length,
    },
    { key: "Ctrl+Shift+Z", run: () => editor.travel("future", "past"), enabled: () => editor.history?.future.length },
    { name: "New animal", key: "N", run: () => editor.addAnimals([{ points: {} }]), enabled: isOpen },
    {
      name: "Other animal",
      key: "T",
      run: () => editor.chooseAnimal((editor.animalIndex + 1) % editor.animals.length),
      enabled: hasAnimal,
    },
    {
      name: "Swap sides",
      key: "X",
      run: () => swapSides(editor),
      enabled: () => hasAnimal() && study.skeleton.pairs.length,
    },
    {
      name: "Delete animal",
      key: "Shift+Del",
      run: () => editor.change(() => editor.animals.splice(editor.animalIndex, 1)),
      enabled: hasAnimal,
    },
    {
      name: "Occluded",
      key: "O",
      run: () => toggleOccluded(editor),
      enabled: () => editor.lastPoint?.xy,
      title: "Covered, but you know where it is",
    },
    {
      name: "Hidden",
      key: "H",
      run: () => editor.place({ state: "hidden" }),
      enabled: () => isOpen() && editor.name,
      title: "Out of sight, with no position",
    },
    {
      name: "Clear point",
      key: "Del",
      run: () => editor.change(() => delete editor.animal.points[editor.name]),
      enabled: () => editor.point,
    },
    { name: "New keypoint", key: "K", run: () => drawKeypoint(editor), enabled: isOpen },
    { name: "Keypoint", key: "↑ ↓" },
    { key: "↑", run: () => editor.chooseKeypoint(Math.max(editor.keypoint - 1, 0)), enabled: isOpen },
    {
      key: "↓",
      run: () => editor.chooseKeypoint(Math.min(editor.keypoint + 1, study.skeleton.names.length - 1)),
      enabled: isOpen,
    },
    { name: "Close-up", key: "Z", run: () => stage.lookAt(boxAround([editor.animal])), enabled: hasAnimal },
    ...stage.commands(),
  ]);
}

async function suggest() {
  const answer = await askFor("Suggest varied frames from all the footage", {
    count: { label: "How many", type: "number", value: 20, min: 1, max: 500, required: true },
  });
  if (answer) await startJob({ kind: "suggest", count: Number(answer.count) });
}

async function removeFrame(editor) {
  const { id } = editor.frame;
  const setRemoved = async (removed, nextId) => {
    await post("label/remove", { id, removed });
    await editor.reload(nextId);
  };
  await setRemoved(true, (editor.frames[editor.index + 1] ?? editor.frames[editor.index - 1])?.id);
  warn("The frame is off the list.", "general", { "Put it back": () => setRemoved(false, id), Close: () => {} });
}

function accept(editor) {
  const unchecked = pointsOf(editor.animals).filter((point) => point.by === "model");
  if (unchecked.length) {
    editor.change(() => {
      for (const point of unchecked) point.by = "accepted";
    });
  }
  editor.openUnfinished();
}

/** Without a box, the model's animals replace those that nobody has touched, and leave the others alone. */
async function prelabel(editor, box) {
  const { frame } = editor;
  tell("The model is looking…");
  const found = await post("label/predict", { id: frame.id, box });
  if (frame !== editor.frame) return;
  const kept = editor.animals.filter((animal) => box || pointsOf([animal]).some((point) => point.by !== "model"));
  const added = found.filter((animal) => boxAround([animal]) && (box || !kept.some((other) => overlap(animal, other))));
  tell(
    added.length
      ? "Check the model's points, then accept them"
      : `The model sees no ${kept.length ? "other " : ""}animal ${box ? "there" : "here"}`,
  );
  if (added.length) editor.addAnimals(added, kept);
}

function overlap(animal, other) {
  const [own, theirs] = [boxAround([animal]), boxAround([other])];
  return (
    theirs &&
    [0, 1].every(
      (axis) => Math.abs(own[axis] + own[axis + 2] - theirs[axis] - theirs[axis + 2]) < own[axis + 2] - own[axis],
    )
  );
}

/** Copied points are unchecked in their new frame, like a model's. */
async function copyLast(editor) {
  const { frame } = editor;
  const { id } = editor.frames[editor.index - 1];
  const { animals } = editor.saver.waiting.get(id)?.labels ?? (await get("label/frame", { id })).labels;
  if (!animals.length) return tell("The frame before has no animal");
  const copies = animals.map(({ points }) => ({ points: structuredClone(points) }));
  for (const point of pointsOf(copies)) point.by = "model";
  if (frame === editor.frame) editor.addAnimals(copies);
}

function markEmpty(editor) {
  const { labels } = editor.frame;
  editor.change(() => Object.assign(labels, { empty: !labels.empty, animals: [] }));
}

function swapSides(editor) {
  const { names, pairs } = study.skeleton;
  const twins = new Map(
    pairs.flatMap(([left, right]) => [
      [names[left], names[right]],
      [names[right], names[left]],
    ]),
  );
  editor.change(() => {
    editor.animal.points = Object.fromEntries(
      Object.entries(editor.animal.points).map(([name, point]) => [twins.get(name) ?? name, point]),
    );
  });
}

function toggleOccluded(editor) {
  const point = editor.lastPoint;
  editor.change(() =>
    Object.assign(point, { state: point.state === "occluded" ? "visible" : "occluded", by: "person" }),
  );
}

/** Add a keypoint to the skeleton, so that the next click places it. */
async function drawKeypoint(editor) {
  const { names } = study.skeleton;
  const neighbour = editor.name ? editor.keypoint : names.findLastIndex((name) => pointOf(editor.animal, name));
  const answer = await askFor("Add a keypoint to the skeleton", {
    name: { label: "Name", required: true, maxLength: 60 },
    joined: { label: "Joined by a line to", choices: [[-1, "nothing"], ...names.entries()], value: neighbour },
  });
  if (!answer) return;
  await editor.saver.flush();
  await addKeypoint(answer.name, Number(answer.joined));
  editor.chooseKeypoint(names.length);
}
