// Fills the page and connects its controls.

import { identityOf } from "./animals.js";
import { isTimed } from "./clock.js";
import { $, confidenceText, countText, element, numberText, pathLabel, trackLabel, whenText } from "./dom.js";
import { FileList } from "./files.js";
import { Player } from "./player.js";
import { photoReel, videoReel } from "./reel.js";
import { outdatedText, ResultsView } from "./results.js";
import { unpackRun } from "./run.js";
import { fillTable, settingTables } from "./tables.js";
import { releaseStill, showThumbnails, stillOf } from "./thumbnails.js";

const run = unpackRun(JSON.parse($("#data").textContent));
const files = new FileList(run, show);
const player = new Player(run, describe);
const resultsView = new ResultsView($("#results"), run);
let photos;

/** Bring a file into the viewer: at its first frame with an animal from `frameNumber` on, or else at its end. */
function show(source, frameNumber = 0) {
  if (source.isVideo) {
    const reel = player.reel?.video === source ? player.reel : videoReel(source);
    const index = reel.frames.findIndex((frame) => frame.number >= frameNumber && frame.poses.length);
    player.open(reel, index < 0 && frameNumber ? reel.frames.length - 1 : index);
  } else {
    const listed = photos.frames.some((frame) => frame.source === source);
    if (!listed) applyFilter("", "all");
    player.open(photos, photos.frames.findIndex((frame) => frame.source === source));
  }
}

/** Show and choose a pose, or a track at a frame. */
function reveal(source, pose) {
  show(source, pose.frame);
  player.choose(player.frame.poses.includes(pose) ? identityOf(pose, player.frame.poses) : pose.track);
  $("#viewer").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function describe(source) {
  const size = source.width && `${source.width} × ${source.height}`;
  const rate = isTimed(source) ? source.fps && `${Number(source.fps.toFixed(2))} frames a second` : "no frame rate";
  const facts = [size, source.isVideo && rate, source.date?.replace("T", " "), source.error && "cut short"];
  $("#name").replaceChildren(pathLabel(source.name));
  $("#facts").textContent = facts.filter(Boolean).join(" · ");
  files.select(source);
  const cellsOf = ({ track, firstFrame, firstTime, lastFrame, lastTime, frames, confidence }) => [
    [...trackLabel(run, source, track), track in source.trackNames ? ` (${track})` : ""],
    whenText(firstFrame, firstTime),
    whenText(lastFrame, lastTime),
    numberText(frames),
    confidenceText(run, confidence),
  ];
  fillTable($("#tracks"), source.tracks, cellsOf, ({ track, firstFrame }) => reveal(source, { track, frame: firstFrame }));
  showResults(source);
}

async function showResults(source) {
  $("#analysis").hidden = $("#to-results").hidden = !source.measured;
  $("#analysed").replaceChildren(pathLabel(source.name));
  releaseStill(resultsView.picture);
  resultsView.show(run.results, source);
  if (!source.measured?.paths?.length || !source.width) return;
  const still = await stillOf(source, { frame: source.firstFrame, time: source.firstTime });
  if (resultsView.video === source) resultsView.showPicture(still);
  else releaseStill(still);
}

/** The scrubber moves through the photos that the list shows, in its order. */
function applyFilter(text, kind) {
  $("#search").value = text;
  $("#filter").value = kind;
  files.filter(text, kind);
  photos = photoReel(files.shown.filter((source) => !source.isVideo));
}

function showSummary() {
  const read = run.sources.filter((source) => source.frames);
  const failed = run.sources.filter((source) => source.error);
  const sum = (name) => read.reduce((total, source) => total + source[name], 0);
  const totals = {
    Photos: read.filter((source) => !source.isVideo).length,
    Videos: read.filter((source) => source.isVideo).length,
    "Frames read": sum("frames"),
    "With an animal": sum("occupiedFrames"),
    Poses: sum("poseCount"),
  };
  for (const [name, total] of Object.entries(totals)) {
    $("#totals").append(element("div", {}, element("dt", {}, name), element("dd", {}, numberText(total))));
  }
  $("#title").textContent = run.title;
  document.title = `${run.title} · Alula`;
  $("#version").textContent = run.version;
  $("#unfinished").hidden = run.complete;
  const { fault, changed = [] } = run.results ?? {};
  $("#outdated").hidden = !fault && !changed.length;
  $("#outdated").textContent = `${fault ? `The results cannot be shown. ${fault}.` : outdatedText(changed)} Run alula analyze again.`;
  $("#solid-pane").hidden = !run.has3d;
  $("#warning").hidden = !failed.length;
  $("#warning a").textContent = `${countText(failed.length, "file")} could not be read in full`;
  $("#doubtful").hidden = !run.hasConfidence || !run.leastCertain.length;
  fillTable($("#skipped"), failed, (source) => [source.name, numberText(source.frames), source.error]);
  $("#settings div").append(...settingTables(run.settings));
}

function connectControls() {
  const step = (by) => player.open(player.reel, player.index + by);
  $("#play").onclick = () => player.toggle();
  $("#back").onclick = () => step(-1);
  $("#forward").onclick = () => step(1);
  $("#scrubber").oninput = (event) => player.seek(event.target.valueAsNumber);
  $("#search").oninput = $("#filter").onchange = () => {
    applyFilter($("#search").value, $("#filter").value);
    if (files.shown.length) show(files.shown[0]);
  };
  for (const button of document.querySelectorAll("[data-view]")) {
    button.onclick = () => player.scene.turnTo(...button.dataset.view.split(",").map(Number));
  }
  document.onkeydown = (event) => {
    const action = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), " ": () => player.toggle() }[event.key];
    const taken = event.target.matches(event.key === " " ? "#search, select, button, summary" : "#search, select");
    if (!action || taken || event.defaultPrevented || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  window.onresize = () => {
    player.timeline.load(player.reel);
    player.events.paint();
    player.paint();
    files.paint();
  };
}

showSummary();
applyFilter("", "all");
if (files.shown.length) {
  connectControls();
  show(files.shown.find((source) => source.poseCount) ?? files.shown[0]);
} else {
  $("main").hidden = true;
}
if (run.hasConfidence) showThumbnails($("#thumbnails"), run, reveal);
