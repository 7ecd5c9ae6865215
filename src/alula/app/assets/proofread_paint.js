// Drawing a run's poses over the frame that is being proofread.

import { paintSkeleton, theme } from "../../report/assets/canvas.js";
import { trackColour } from "../../report/assets/dom.js";
import { onScreen, paintPose, paintTag, viewOf } from "../../report/assets/overlay.js";
import { cornersOf, paintBox, paintChosen, squareAround } from "./stage.js";

const INSET = { side: 150, caption: 20 };

export function paintPoses(pen, view, { run, video, poses, pose: chosen, keypoint, name, showsUnseen }, width, height) {
  for (const pose of poses) {
    pen.globalAlpha = pose === chosen ? 1 : 0.45;
    paintBox(pen, view, pose.box, trackColour(run, pose.track));
  }
  pen.globalAlpha = 1;
  if (chosen && showsUnseen) {
    const joints = chosen.points.map(({ xy, state }) => {
      if (!xy || state === "seen") return null;
      const [x, y] = onScreen(view, xy);
      return { x, y, depth: 0, seen: false };
    });
    paintSkeleton(pen, { ...run, skeleton: { ...run.skeleton, edges: [] } }, joints, 2);
  }
  for (const pose of poses) paintPose(pen, run, pose, view, pose === chosen ? 2 : 1.2);
  for (const { track, box } of poses) {
    const [[left, top], [right, bottom]] = cornersOf(box).map((corner) => onScreen(view, corner));
    if (right < 0 || bottom < 0 || left > width || top > height) continue;
    const points = cornersOf(box).map((xy) => ({ xy, state: "seen" })); // so that the tag sits on the box
    paintTag(pen, run, video, { track, points }, view, width, height);
  }
  const xy = chosen?.points[keypoint]?.xy;
  if (xy) paintChosen(pen, view, xy, name);
}

/** Where the animal to compare with was, and in an inset how it looked. */
export function paintGhost(pen, view, run, ghost) {
  const { box, picture, caption } = ghost;
  paintBox(pen, view, box, theme("warn"), [6, 5]);
  if (!picture) return;
  const inset = viewOf(squareAround(box, 1.3), INSET.side, INSET.side);
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, INSET.side, INSET.side + INSET.caption);
  Object.assign(pen, { fillStyle: theme("well") }).fill();
  pen.clip();
  pen.drawImage(picture, inset.left, inset.top, picture.width * inset.scale, picture.height * inset.scale);
  paintPose(pen, run, ghost, inset);
  paintBox(pen, inset, box, theme("warn"), [6, 5]);
  Object.assign(pen, { fillStyle: theme("well") }).fillRect(0, INSET.side, INSET.side, INSET.caption);
  Object.assign(pen, { fillStyle: theme("warn"), font: "12px system-ui, sans-serif", textBaseline: "middle" });
  pen.fillText(caption, 6, INSET.side + INSET.caption / 2);
  pen.restore();
}
