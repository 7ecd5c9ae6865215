// Trajectories and occupancy over a video's first frame, in whose pixels they are. A pan takes them past its edges.

import { INK, prepare, theme } from "./canvas.js";
import { trackColour } from "./dom.js";
import { onScreen, viewOf } from "./overlay.js";
import { paintEdged, paintZones } from "./zones.js";

export const HEAT = ["#3b0f70", "#8c2981", "#de4968", "#fe9f6d", "#fcfdbf"];
const HEAT_STEPS = 32;

/** The frame, and all that lies outside it. */
function sceneRegion({ width = 0, height = 0 }, { paths, zones }) {
  let [x1, y1, x2, y2] = width ? [0, 0, width, height] : [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of [...paths.flatMap(({ points }) => points), ...zones.flatMap(({ polygon }) => polygon)]) {
    [x1, y1, x2, y2] = [Math.min(x1, x), Math.min(y1, y), Math.max(x2, x), Math.max(y2, y)];
  }
  const margin = Math.max(x2 - x1, y2 - y1, 50) / 60;
  return { x: x1 - margin, y: y1 - margin, width: x2 - x1 + 2 * margin, height: y2 - y1 + 2 * margin };
}

/** Paint the picture, if there is one, then what `paint` adds, and then the zones. */
function paintScene(canvas, video, measured, picture, paint) {
  const region = sceneRegion(video, measured);
  canvas.style.aspectRatio = Math.min(Math.max(region.width / region.height, 1), 3);
  const { pen, width, height } = prepare(canvas);
  const view = viewOf(region, width, height);
  const frame = [view.left, view.top, video.width * view.scale, video.height * view.scale];
  pen.globalAlpha = 0.7;
  if (picture) pen.drawImage(picture, ...frame);
  Object.assign(pen, { globalAlpha: 1, strokeStyle: theme("line") }).strokeRect(...frame);
  paint(pen, view);
  paintZones(pen, view, measured.zones);
}

/** A line in its track's colour for each unbroken path, with a dot at its start. */
export function paintTrajectories(canvas, run, video, measured, picture) {
  paintScene(canvas, video, measured, picture, (pen, view) => {
    for (const { track, points } of measured.paths) {
      const line = points.map((point) => onScreen(view, point));
      paintEdged(pen, line, trackColour(run, track), measured.paths.length > 5 ? 1.2 : 2);
      Object.assign(pen, { fillStyle: trackColour(run, track), strokeStyle: INK }).beginPath();
      pen.arc(...line[0], 3.5, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  });
}

/** Gives the seconds in the fullest square. Colours go by the square root, or a resting place would outshine the rest. */
export function paintOccupancy(canvas, video, measured, picture) {
  const { size, squares = [] } = measured.occupancy ?? {};
  const most = squares.reduce((largest, square) => Math.max(largest, square[2]), 0);
  paintScene(canvas, video, measured, picture, (pen, view) => {
    pen.globalAlpha = 0.85;
    for (const [column, row, seconds] of squares) {
      const level = (Math.round(Math.sqrt(seconds / most) * HEAT_STEPS) / HEAT_STEPS) * (HEAT.length - 1);
      pen.fillStyle = `color-mix(in srgb, ${HEAT[Math.floor(level)]}, ${HEAT[Math.ceil(level)]} ${100 * (level % 1)}%)`;
      pen.fillRect(...onScreen(view, [column * size, row * size]), size * view.scale, size * view.scale);
    }
    pen.globalAlpha = 1;
  });
  return most;
}
