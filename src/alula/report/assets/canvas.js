// Drawing lines and skeletons on a canvas.

import { rgb } from "./dom.js";

export const INK = "#0a0e13";
export const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Clear a canvas and size it to the screen's pixels. Drawing is then in CSS pixels. */
export function prepare(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", font: "11px system-ui, sans-serif" });
  return { pen, width, height };
}

export function stroke(pen, points, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

/** Paint a `joint` ({x, y, depth, seen, corrected} or null) for each keypoint, and the edges, the farthest first. */
export function paintSkeleton(pen, { skeleton, colours }, joints, width) {
  const parts = [];
  skeleton.edges.forEach((edge, index) => {
    const ends = edge.map((keypoint) => joints[keypoint]);
    if (ends.every(Boolean)) parts.push({ ends, side: skeleton.edgeSides[index], depth: (ends[0].depth + ends[1].depth) / 2 });
  });
  joints.forEach((joint, index) => {
    if (joint) parts.push({ joint, side: skeleton.sides[index], depth: joint.depth - 0.2 });
  });
  for (const { ends, joint, side, depth } of parts.sort((a, b) => b.depth - a.depth)) {
    const [colour, size] = [rgb(colours.sides[side]), width * (1 - 0.3 * depth)];
    if (ends) paintEdge(pen, ends, colour, size);
    else if (joint.corrected && joint.seen) paintCorrection(pen, joint, colour, rgb(colours.corrected), size);
    else paintJoint(pen, joint, colour, size);
  }
}

/** Dashed unless both ends were seen. */
function paintEdge(pen, ends, colour, size) {
  const seen = ends.every((end) => end.seen);
  const line = ends.map(({ x, y }) => [x, y]);
  if (seen) stroke(pen, line, `${INK}a0`, size + 2);
  pen.setLineDash(seen ? [] : [size, 2 * size]);
  stroke(pen, line, colour, seen ? size : size * 0.6);
  pen.setLineDash([]);
}

/** Hollow unless it was seen. */
function paintJoint(pen, { x, y, seen }, colour, size) {
  Object.assign(pen, { fillStyle: seen ? colour : INK, strokeStyle: seen ? INK : colour, lineWidth: seen ? 1.2 : 1.6 });
  pen.beginPath();
  pen.arc(x, y, size * (seen ? 1.3 : 1) + 0.6, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
}

/** A square with a coloured edge, as in the overlays. */
function paintCorrection(pen, { x, y }, colour, edgeColour, size) {
  for (const [halfSide, fill] of [[size + 3.5, INK], [size + 2.5, edgeColour], [size + 0.5, colour]]) {
    pen.fillStyle = fill;
    pen.fillRect(x - halfSide, y - halfSide, 2 * halfSide, 2 * halfSide);
  }
}
