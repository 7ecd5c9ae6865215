// Zones over a picture. Each is {name, polygon}, in the pixels of the video's first frame.

import { INK, stroke } from "./canvas.js";
import { shortened } from "./dom.js";
import { onScreen } from "./overlay.js";

export const ZONE_COLOUR = "#f9a8d4";
export const ZONES_LOST = "No zones here: this frame could not be tied to the first";

/** A point of the first frame in another one, by that frame's flat 2x3 map. */
export const inFrame = ([xx, xy, x0, yx, yy, y0], [x, y]) => [xx * x + xy * y + x0, yx * x + yy * y + y0];

/** A line with a dark edge, which shows on any picture. */
export function paintEdged(pen, points, colour, width) {
  stroke(pen, points, `${INK}b0`, width + 2);
  stroke(pen, points, colour, width);
}

export function paintCaption(pen, text, [x, y], colour) {
  pen.save();
  Object.assign(pen, { font: "bold 12px system-ui, sans-serif", textAlign: "left", textBaseline: "middle" });
  Object.assign(pen, { strokeStyle: INK, lineWidth: 3.5, fillStyle: colour }).strokeText(text, x, y);
  pen.fillText(text, x, y);
  pen.restore();
}

/** `fromScene` is the map to the frame on screen, unless that has the first one's view. */
export function paintZones(pen, view, zones, fromScene) {
  for (const { name, polygon } of zones) {
    const corners = polygon.map((corner) => onScreen(view, fromScene ? inFrame(fromScene, corner) : corner));
    paintEdged(pen, [...corners, corners[0]], ZONE_COLOUR, 1.5);
    const [x, y] = corners.reduce((best, corner) => (corner[0] + corner[1] < best[0] + best[1] ? corner : best));
    paintCaption(pen, shortened(name, 24), [x + 7, y + 12], ZONE_COLOUR);
  }
}
