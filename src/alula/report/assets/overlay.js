// Skeletons and their tags over a picture. A `view` is {left, top, scale}: where the picture's corner lies, and its zoom.

import { INK, paintSkeleton } from "./canvas.js";
import { shortened, trackColour, trackText } from "./dom.js";

const TAG = { height: 16, padding: 4, gap: 6, maxLetters: 12 };

export const onScreen = ({ left, top, scale }, [x, y]) => [left + (x + 0.5) * scale, top + (y + 0.5) * scale];

function boundsOf(points) {
  const placed = points.filter((point) => point.xy);
  const [xs, ys] = [0, 1].map((axis) => placed.map((point) => point.xy[axis]));
  return { x1: Math.min(...xs), y1: Math.min(...ys), x2: Math.max(...xs), y2: Math.max(...ys) };
}

/** The square of image pixels that holds some poses, as far as their picture reaches. */
export function regionAround(run, poses, { width = Infinity, height = Infinity } = {}) {
  const { x1, y1, x2, y2 } = boundsOf(poses.flatMap(run.pointsOf));
  const side = Math.min(Math.max(x2 - x1, y2 - y1, 24) * 1.4, Math.max(width, height));
  const start = (middle, limit) => (side > limit ? (limit - side) / 2 : Math.min(Math.max(middle - side / 2, 0), limit - side));
  return { x: start((x1 + x2) / 2, width), y: start((y1 + y2) / 2, height), width: side, height: side };
}

/** The view that centres a region of the image in a canvas of this size. */
export function viewOf(region, width, height) {
  const scale = Math.min(width / region.width, height / region.height);
  const left = (width - region.width * scale) / 2 - region.x * scale;
  return { left, top: (height - region.height * scale) / 2 - region.y * scale, scale };
}

/** Paint a pose's seen points. */
export function paintPose(pen, run, pose, view, thinnest = 0.8) {
  const joints = run.pointsOf(pose).map(({ xy, state, corrected }) => {
    if (!xy || state !== "seen") return null;
    const [x, y] = onScreen(view, xy);
    return { x, y, depth: 0, seen: true, corrected };
  });
  const lineWidth = (regionAround(run, [pose]).width * view.scale) / 130;
  paintSkeleton(pen, run, joints, Math.min(Math.max(lineWidth, thinnest), 2.5));
}

/** Paint a track's name or number above its pose, inside a canvas of this size. */
export function paintTag(pen, run, source, pose, { left, top, scale }, width, height) {
  const points = run.pointsOf(pose);
  const seen = points.filter((point) => point.state === "seen");
  const { x1, x2, y1 } = boundsOf(seen.length ? seen : points);
  const text = shortened(trackText(source, pose.track), TAG.maxLetters);
  Object.assign(pen, { font: "bold 12px system-ui, sans-serif", textBaseline: "middle", fillStyle: trackColour(run, pose.track) });
  const tagWidth = pen.measureText(text).width + 2 * TAG.padding;
  const x = Math.max(Math.min(left + ((x1 + x2) / 2) * scale - tagWidth / 2, width - tagWidth), 0);
  const y = Math.max(Math.min(top + y1 * scale - TAG.gap, height) - TAG.height, 0);
  pen.fillRect(x, y, tagWidth, TAG.height);
  pen.fillStyle = INK;
  pen.fillText(text, x + TAG.padding, y + TAG.height / 2 + 1);
}
