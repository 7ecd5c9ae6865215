// The report of several cameras: the whole scene, and one animal from close by. x is right, y down and z away.

import { paintSkeleton, prepare, stroke, theme } from "./canvas.js";
import { $, element, trackColour, whenText } from "./dom.js";

const world = JSON.parse($("#data").textContent);
const rowsByFrame = new Map();
const rowsByTrack = new Map();
world.frame.forEach((frame, row) => {
  if (world.centre[row][0] === null) return;
  for (const [rows, key] of [[rowsByFrame, frame], [rowsByTrack, world.track[row]]]) {
    if (!rows.has(key)) rows.set(key, []);
    rows.get(key).push(row);
  }
});
const instants = [...rowsByFrame.values()];
// The view starts from the side from which the cameras hide each other least.
const spreadFrom = (azimuth) => {
  const turn = (azimuth * Math.PI) / 180;
  const across = world.cameras.map(({ outline: [[x, , z]] }) => x * Math.cos(turn) + z * Math.sin(turn));
  return Math.max(0, ...across) - Math.min(0, ...across);
};
const eye = { azimuth: [30, 75, 120, 165].sort((a, b) => spreadFrom(b) - spreadFrom(a))[0], elevation: 22 };
const TRAIL = 300; // poses before the present one

const landmarks = [...world.cameras.flatMap((camera) => camera.outline), ...world.centre.filter(([x]) => x !== null)];
const limit = (pick) => [0, 1, 2].map((axis) => landmarks.reduce((most, point) => pick(most, point[axis]), 0));
const [lowest, highest] = [limit(Math.min), limit(Math.max)];
const middle = lowest.map((low, axis) => (low + highest[axis]) / 2);
const distanceFromMiddle = (point) => Math.hypot(...point.map((value, axis) => value - middle[axis]));
const worldRadius = landmarks.reduce((most, point) => Math.max(most, distanceFromMiddle(point)), 0) + world.size;

/** Clear a canvas, and draw a grid at the height `floor`. The view fits a ball of `radius` about `centre`. */
function openView(canvas, note, centre, radius, floor) {
  const { pen, width, height } = prepare(canvas);
  const [turn, tilt] = [eye.azimuth, eye.elevation].map((degrees) => (degrees * Math.PI) / 180);
  const scale = (0.48 * Math.min(width, height)) / radius;
  const project = (point) => {
    const [x, y, z] = point.map((value, axis) => value - centre[axis]);
    const [right, away] = [x * Math.cos(turn) + z * Math.sin(turn), z * Math.cos(turn) - x * Math.sin(turn)];
    const [down, depth] = [y * Math.cos(tilt) - away * Math.sin(tilt), y * Math.sin(tilt) + away * Math.cos(tilt)];
    return [width / 2 + right * scale, height / 2 + down * scale, Math.max(-1, Math.min(1, depth / radius))];
  };
  const power = 10 ** Math.floor(Math.log10(radius / 4));
  const cell = power * [5, 2, 1].find((factor) => factor * power <= radius / 3.99);
  const cells = Math.round((0.8 * radius) / cell);
  const [x, , z] = centre.map((value) => Math.round(value / cell) * cell);
  for (let line = -cells; line <= cells; line++) {
    const ends = [-cells * cell, cells * cell];
    stroke(pen, ends.map((end) => project([x + line * cell, floor, z + end])), "#93a1b126", 1);
    stroke(pen, ends.map((end) => project([x + end, floor, z + line * cell])), "#93a1b126", 1);
  }
  note.textContent = `Grid: ${Number(cell.toPrecision(1))} ${world.unit}`;
  return { pen, project };
}

function paintWorldPose({ pen, project }, row, width) {
  const joints = world.xyz[row].map((point) => {
    if (point[0] === null) return null;
    const [x, y, depth] = project(point);
    return { x, y, depth, seen: true };
  });
  paintSkeleton(pen, world, joints, width);
}

function paintCamera({ pen, project }, { name, leftOut, outline }) {
  const [place, ...corners] = outline.map(project);
  const colour = theme(leftOut ? "warn" : "accent");
  pen.setLineDash(leftOut ? [3, 4] : []);
  stroke(pen, [...corners, corners[0]], colour, 1.2);
  for (const corner of corners) stroke(pen, [place, corner], colour, 1.2);
  pen.setLineDash([]);
  Object.assign(pen, { fillStyle: colour, textAlign: "center" });
  pen.fillText(leftOut ? `${name} (left out)` : name, place[0], place[1] - (leftOut ? 20 : 7));
}

function paintWorld() {
  const rows = instants[$("#scrubber").value];
  const whole = openView($("#world"), $("#world-note"), middle, worldRadius, highest[1] + world.size / 4);
  for (const camera of world.cameras) paintCamera(whole, camera);
  for (const row of rows) {
    const path = rowsByTrack.get(world.track[row]);
    const end = path.indexOf(row) + 1;
    const trail = path.slice(Math.max(0, end - TRAIL), end).map((each) => whole.project(world.centre[each]));
    stroke(whole.pen, trail, trackColour(world, world.track[row]), 1.5);
    paintWorldPose(whole, row, 1.2);
  }
  const followed = rows.find((row) => world.track[row] === Number($("#followed").value));
  if (followed === undefined) {
    prepare($("#close"));
    $("#close-note").textContent = "Not in this frame";
  } else {
    const centre = world.centre[followed];
    paintWorldPose(openView($("#close"), $("#close-note"), centre, 0.6 * world.size, centre[1] + world.size / 3), followed, 3);
  }
  $("#position").textContent = whenText(world.frame[rows[0]], world.timed ? world.time[rows[0]] : NaN);
}

function turnBy(azimuth, elevation) {
  Object.assign(eye, { azimuth: eye.azimuth + azimuth, elevation: Math.max(-90, Math.min(90, eye.elevation + elevation)) });
  paintWorld();
}

let playback = null;
const timeAt = (position) => world.time[instants[position][0]];

function setPlaying(playing) {
  if (playing && Number($("#scrubber").value) === instants.length - 1) $("#scrubber").value = 0;
  cancelAnimationFrame(playback);
  playback = null;
  $("#play").textContent = playing ? "Pause" : "Play";
  let [time, before] = [timeAt($("#scrubber").value), performance.now()];
  const advance = (now) => {
    time += ((now - before) / 1000) * $("#speed").value;
    before = now;
    let position = Number($("#scrubber").value);
    if (position + 1 < instants.length) time = Math.max(time, timeAt(position + 1) - 1); // skip long absences
    while (position + 1 < instants.length && timeAt(position + 1) <= time) position++;
    $("#scrubber").value = position;
    paintWorld();
    if (position + 1 < instants.length) playback = requestAnimationFrame(advance);
    else setPlaying(false);
  };
  if (playing) playback = requestAnimationFrame(advance);
}

$("#title").textContent = world.title;
for (const [name, value] of Object.entries(world.totals)) {
  $("#totals").append(element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}
world.table.forEach((cells, row) => {
  $("#cameras").append(element("tr", {}, ...cells.map((cell) => element(row ? "td" : "th", {}, cell))));
});
const leftOut = world.cameras.filter((camera) => camera.leftOut).map((camera) => camera.name);
$("#warning").hidden = !leftOut.length;
$("#warning").textContent = `Left out, since the other cameras contradict it: ${leftOut.join(", ")}. Calibrate again.`;
if (world.stride > 1) $("#footer").append(` This page shows one frame in ${world.stride}; world.csv has them all.`);
for (const track of rowsByTrack.keys()) $("#followed").append(element("option", { value: track }, `Track ${track}`));
for (const canvas of [$("#world"), $("#close")]) {
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && turnBy(-event.movementX * 0.6, event.movementY * 0.6);
  canvas.onkeydown = (event) => {
    const turn = { ArrowLeft: [10, 0], ArrowRight: [-10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] }[event.key];
    if (!turn) return;
    event.preventDefault();
    turnBy(...turn);
  };
}
$("#scrubber").max = instants.length - 1;
$("#scrubber").oninput = () => {
  setPlaying(false);
  paintWorld();
};
$("#play").onclick = () => setPlaying(playback === null);
$("#followed").onchange = window.onresize = paintWorld;
paintWorld();
