// A position in a video is the tables' time in seconds, or the frame's number if no frame rate is known.

const UNTIMED_FPS = 25; // at which the overlay of such a video is written

export const isTimed = (source) => !Number.isNaN(source.firstTime);
export const positionOf = (source, frame, time) => (isTimed(source) ? time : frame);

/** How far the position moves in a second of playing. */
export const paceOf = (source) => (isTimed(source) ? source.time_scale : UNTIMED_FPS);

/** The mean distance from one frame's position to the next. */
export function frameStep(source) {
  if (!isTimed(source)) return 1;
  return (source.lastTime - source.firstTime) / (source.lastFrame - source.firstFrame) || source.time_scale / UNTIMED_FPS;
}

/** The position at which a video element's `currentTime` is 0. An overlay starts with the first frame that was read. */
function mediaOrigin(source) {
  return source.isOverlay ? positionOf(source, source.firstFrame, source.firstTime) : -source.stream_start * paceOf(source);
}

export const fromMediaTime = (source, seconds) => seconds * paceOf(source) + mediaOrigin(source);

/** A little past the frame's start, or rounding could show the frame before. */
export function toMediaTime(source, position) {
  const margin = Math.min(0.001, frameStep(source) / paceOf(source) / 4);
  return (position - mediaOrigin(source)) / paceOf(source) + margin;
}
