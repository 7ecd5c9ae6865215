// Everything that can be done in the Proofread step.

import { $, trackText } from "../../report/assets/dom.js";
import { post, REFUSED } from "./api.js";
import { askFor } from "./controls.js";
import { resolve, tell } from "./notices.js";

export function addProofreadCommands(step) {
  const { commands, stage, queue } = step;
  const isOpen = () => Boolean(step.shown);
  const hasTrack = () => isOpen() && step.track !== null && step.track >= 0;
  const hasPoint = () => hasTrack() && step.pose && step.name;
  const hasDoubts = () => queue.doubts.length;
  const redo = { run: () => step.edit("redo"), enabled: () => step.shown?.canRedo };

  commands.add($("#queue-commands"), [
    { name: "Next", key: "N", run: () => queue.move(1), enabled: hasDoubts },
    { name: "Previous", key: "Shift+N", run: () => queue.move(-1), enabled: hasDoubts },
    { name: "All is well here", key: "K", run: () => markChecked(step), enabled: () => queue.current },
    step.exportCommand("Export and analyse"),
  ]);
  commands.add($("#play-commands"), [...step.playCommands(), { key: "G", run: () => $("#frame-number").select() }]);
  commands.add($("#proof-commands"), [
    { name: "Join", key: "J", run: () => join(step), enabled: hasTrack },
    { name: "Swap", key: "S", run: () => swap(step), enabled: hasTrack },
    { name: "Split", key: "T", run: () => split(step), enabled: hasTrack, title: "A new track from this frame on" },
    { name: "Name", key: "R", run: () => name(step), enabled: hasTrack },
    { name: "Delete", key: "Del", run: () => remove(step), enabled: hasTrack },
    {
      name: "Mark",
      key: "M",
      run: () => step.toggleMark(),
      enabled: isOpen,
      title: "Mark one end of a range, for Swap, Delete and Swap sides",
    },
    { name: "Add animal", key: "B", run: () => step.askForBox((box) => addAnimal(step, box)), enabled: isOpen },
    { key: "Enter", run: () => stage.giveBox(), enabled: () => stage.onBox },
    { key: "Esc", run: () => step.askForBox(null) },
    { name: "Undo", key: "Ctrl+Z", run: () => step.edit("undo"), enabled: () => step.shown?.canUndo },
    { name: "Redo", key: "Ctrl+Y", ...redo },
    { key: "Ctrl+Shift+Z", ...redo },
  ]);
  commands.add($("#point-commands"), [
    {
      name: "Carry point",
      key: "C",
      run: () => carry(step),
      enabled: hasPoint,
      title: "Follow this point into nearby frames",
    },
    { name: "Hide point", key: "H", run: () => step.movePoint(step.chosenHandle(), null), enabled: hasPoint },
    {
      name: "Swap sides",
      key: "X",
      run: () => swapSides(step),
      enabled: () => hasTrack() && step.run.skeleton.pairs.length,
    },
    { name: "Send to labels", key: "L", run: () => sendToLabels(step), enabled: isOpen },
    { name: "Other animal", key: "A", run: () => step.chooseNextAnimal(), enabled: () => step.poses.length },
    { name: "Keypoint", key: "↑ ↓" },
    { key: "↑", run: () => step.choose(step.track, Math.max(step.keypoint - 1, 0)), enabled: isOpen },
    {
      key: "↓",
      run: () => step.choose(step.track, Math.min(step.keypoint + 1, step.run.skeleton.names.length - 1)),
      enabled: isOpen,
    },
    { name: "Close-up", key: "Z", run: () => stage.lookAt(step.pose.box), enabled: () => step.pose },
    ...stage.commands(),
    { name: "Timeline", key: "V", run: () => step.queue.toggleTimeline(), title: "Hide it for a larger picture" },
  ]);
}

const nameOf = (step, track = step.track) => trackText(step.video, track);
const middleOf = ({ box }) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];

/** A field for a range of frames, whose value is the JSON of {first, last}. */
function rangeField({ shown: { frame }, mark }, usual) {
  const ranges = {
    "From this frame on": { first: frame },
    "This frame only": { first: frame, last: frame },
    "Up to this frame": { last: frame },
    "The whole video": {},
  };
  const choices = Object.entries(ranges).map(([text, range]) => [JSON.stringify(range), text]);
  if (mark === null) return { label: "Frames", choices, value: JSON.stringify(ranges[usual]) };
  const [first, last] = [Math.min(mark, frame), Math.max(mark, frame)];
  return {
    label: "Frames",
    choices: [[JSON.stringify({ first, last }), `From ${first} to ${last}, as marked`], ...choices],
  };
}

/** The tracks that are absent from this frame, those nearest in time first. */
function absentTracks(step) {
  const { frame } = step.shown;
  const distance = ({ stretches }) =>
    Math.min(...stretches.map(([start, end]) => Math.max(start - frame, frame - end, 0)));
  return step.queue.tracks
    .filter(({ track }) => !step.poses.some((pose) => pose.track === track))
    .sort((a, b) => distance(a) - distance(b))
    .map(({ track, firstFrame, lastFrame }) => [
      track,
      `${nameOf(step, track)} (frames ${firstFrame} to ${lastFrame})`,
    ]);
}

/** The tracks in this frame, those nearest to the chosen one first. */
function presentTracks(step) {
  const from = step.pose ? middleOf(step.pose) : [0, 0];
  const distance = (pose) => Math.hypot(...middleOf(pose).map((value, axis) => value - from[axis]));
  return step.poses.toSorted((a, b) => distance(a) - distance(b)).map(({ track }) => [track, nameOf(step, track)]);
}

async function join(step) {
  step.pause();
  const { track: other, queue } = step;
  const suggested = queue.current?.other >= 0 ? [[queue.current.other, nameOf(step, queue.current.other)]] : [];
  const choices = [...new Map([...suggested, ...absentTracks(step), ...presentTracks(step)])].filter(
    ([track]) => track !== other,
  );
  if (!choices.length) return tell("There is no other track to join");
  const answer = await askFor(`Join ${nameOf(step)} to another track`, {
    track: { label: "It is the same animal as", choices },
  });
  if (!answer) return;
  const tracks = { track: Number(answer.track), other };
  try {
    await step.edit("join_tracks", tracks);
  } catch (error) {
    if (error.status !== REFUSED) throw error;
    // Fragments of one animal often overlap by a few frames.
    resolve("run");
    if (
      !(await askFor(
        `${error.message.replace(/ Delete one of.*/, "")} Delete ${nameOf(step, other)} there, and join?`,
        {},
      ))
    )
      return;
    await step.edit("join_tracks", { ...tracks, drop_shared: true });
  }
  step.choose(tracks.track);
}

async function swap(step) {
  step.pause();
  const choices = [...presentTracks(step), ...absentTracks(step)].filter(([track]) => track !== step.track);
  if (!choices.length) return tell("There is no other track to swap with");
  const answer = await askFor(`Swap ${nameOf(step)} with another track`, {
    other: { label: "Track, the nearest first", choices },
    range: rangeField(step, "From this frame on"),
  });
  if (answer)
    await step.edit("swap_tracks", { track: step.track, other: Number(answer.other), ...JSON.parse(answer.range) });
}

async function split(step) {
  const track = await step.edit("split_track", { track: step.track, frame: step.shown.frame });
  step.choose(track);
  tell(`From this frame on, it is track ${track}`);
}

async function name(step) {
  step.pause();
  const answer = await askFor(`Name track ${step.track}`, {
    name: { label: "Name", value: step.video.trackNames[step.track] ?? "", maxLength: 100 },
  });
  if (answer) await step.edit("name_track", { track: step.track, name: answer.name.trim() });
}

async function remove(step) {
  step.pause();
  const answer = await askFor(`Delete ${nameOf(step)}`, { range: rangeField(step, "The whole video") });
  if (answer) await step.edit("delete_track", { track: step.track, ...JSON.parse(answer.range) });
}

function swapSides(step) {
  const ends = [step.shown.frame, step.mark ?? step.shown.frame];
  return step.edit("swap_sides", { track: step.track, first: Math.min(...ends), last: Math.max(...ends) });
}

const reachField = (value, min) => ({
  label: "Frames each way, at most",
  type: "number",
  value,
  min,
  max: 1000,
  required: true,
});

async function carry(step) {
  step.pause();
  const answer = await askFor(`Carry ${step.name} to nearby frames`, { frames: reachField(10, 1) });
  if (!answer) return;
  const [first, last] = await step.edit("carry_point", {
    frame: step.shown.frame,
    track: step.track,
    keypoint: step.name,
    frames: Number(answer.frames),
  });
  tell(`Carried over frames ${first} to ${last}`);
}

async function addAnimal(step, box) {
  const answer = await askFor("Add this animal, and let the model follow it", {
    track: { label: "It is", choices: [[-1, "a new animal"], ...absentTracks(step)], value: step.track },
    frames: reachField(100, 0),
  });
  if (!answer) return step.show();
  tell("The model is following it…");
  const fields = {
    frame: step.shown.frame,
    box,
    frames: Number(answer.frames),
    track: answer.track === "-1" ? null : Number(answer.track),
  };
  const track = await step.save("proofread/add_animal", fields);
  step.choose(track);
  tell(`Added to track ${nameOf(step, track)}. The timeline shows how far it was followed`);
}

async function markChecked(step) {
  await step.edit("mark_checked", { doubt: step.queue.current });
  await step.queue.move(1);
}

async function sendToLabels(step) {
  await post("proofread/send_to_labels", { ...step.where, frame: step.shown.frame });
  tell(`Frame ${step.shown.frame} is under Label, to check and accept`);
}
