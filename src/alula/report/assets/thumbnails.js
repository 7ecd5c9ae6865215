// Small pictures of the least certain poses.

import { prepare } from "./canvas.js";
import { positionOf, toMediaTime } from "./clock.js";
import { confidenceText, element, pathLabel } from "./dom.js";
import { paintPose, regionAround, viewOf } from "./overlay.js";
import { mediaOf, missesFrame } from "./picture.js";

/** Add a card for each pose to `box`. `onPick` is given a card's source and pose. */
export async function showThumbnails(box, run, onPick) {
  const cards = run.leastCertain.map(({ source, pose }) => {
    const canvas = element("canvas", {});
    const facts = confidenceText(run, pose.confidence) + (source.isVideo ? ` · frame ${pose.frame}` : "");
    const labels = [pathLabel(source.name), element("span", { className: "muted" }, facts)];
    box.append(element("button", { onclick: () => onPick(source, pose) }, canvas, ...labels));
    return { source, pose, canvas };
  });
  // One at a time, since each video needs a decoder.
  for (const { source, pose, canvas } of cards) {
    const picture = source.width ? await stillOf(source, pose) : null;
    const { pen, width } = prepare(canvas);
    const view = viewOf(regionAround(run, [pose], source), width, width);
    if (picture) pen.drawImage(picture, view.left, view.top, source.width * view.scale, source.height * view.scale);
    if (!picture || !source.isOverlay) paintPose(pen, run, pose, view);
    releaseStill(picture);
  }
}

/** Free a video's decoder. */
export function releaseStill(picture) {
  picture?.removeAttribute("src");
  picture?.load?.();
}

/** A photo, or a video at a frame, once it can be drawn; null if it cannot. */
export function stillOf(source, { frame, time }) {
  const { url, isVideo } = mediaOf(source, frame);
  const position = positionOf(source, frame, time);
  return new Promise((resolve) => {
    if (!url) return resolve(null);
    const media = element(isVideo ? "video" : "img", { muted: true, preload: "auto", src: url });
    media.onloadeddata = () => {
      if (media.videoWidth) media.currentTime = toMediaTime(source, position);
      else resolve(null);
    };
    media.onseeked = () => resolve(missesFrame(source, media.currentTime, position) ? null : media);
    media.onload = () => resolve(media);
    media.onerror = () => resolve(null);
  });
}
