// Drawing the animals of a labelled frame.

import { INK, stroke } from "../../report/assets/canvas.js";
import { rgb, trackColour } from "../../report/assets/dom.js";
import { onScreen } from "../../report/assets/overlay.js";
import { boxOf, paintBox } from "./stage.js";

/** A keypoint may be called `constructor`, which every object seems to have. */
export const pointOf = (animal, name) =>
  animal && Object.hasOwn(animal.points, name) ? animal.points[name] : undefined;

export function boxAround(animals) {
  const placed = animals.flatMap((animal) => Object.values(animal.points)).filter((point) => point.xy);
  return placed.length ? boxOf(placed.map(({ xy }) => xy)) : null;
}

/** Lines to a model's point are dashed. */
export function paintAnimal(pen, view, study, animal, number) {
  const { skeleton, colours } = study;
  const points = skeleton.names.map((name) => pointOf(animal, name));
  if (animal.box) paintBox(pen, view, animal.box, trackColour(study, number), [2, 4]);
  skeleton.edges.forEach((edge, index) => {
    const ends = edge.map((keypoint) => points[keypoint]);
    if (!ends.every((end) => end?.xy)) return;
    const line = ends.map(({ xy }) => onScreen(view, xy));
    pen.setLineDash(ends.some((end) => end.by === "model") ? [3, 5] : []);
    stroke(pen, line, `${INK}90`, 3.5);
    stroke(pen, line, rgb(colours.sides[skeleton.edgeSides[index]]), 1.5);
  });
  pen.setLineDash([]);
  points.forEach((point, index) => {
    if (point?.xy) paintPoint(pen, onScreen(view, point.xy), point, rgb(colours.sides[skeleton.sides[index]]), study);
  });
}

/** A person's point is a square, a model's a diamond, and an accepted one round. An occluded one is hollow. */
function paintPoint(pen, [x, y], { by, state }, colour, { colours }) {
  pen.beginPath();
  if (by === "person") pen.rect(x - 3.5, y - 3.5, 7, 7);
  else if (by === "accepted") pen.arc(x, y, 4, 0, 2 * Math.PI);
  else
    for (const [right, down] of [
      [5, 0],
      [0, 5],
      [-5, 0],
      [0, -5],
    ])
      pen.lineTo(x + right, y + down);
  pen.closePath();
  Object.assign(pen, { strokeStyle: INK, lineWidth: 3.5, fillStyle: colour }).stroke();
  if (state === "visible") pen.fill();
  const edge = state !== "visible" || by === "model" ? colour : rgb(colours.corrected);
  Object.assign(pen, { strokeStyle: edge, lineWidth: 1.5 }).stroke();
}
