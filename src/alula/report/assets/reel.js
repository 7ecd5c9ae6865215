// A reel is what one scrubber moves through: the frames of a video, or the photos in turn.
// Its frames are {source, number, time, position, poses, empty}. A photo's position is its place in the reel.

import { positionOf } from "./clock.js";

export function videoReel(source) {
  const byNumber = new Map();
  const frameOf = (number, time) => {
    if (!byNumber.has(number)) byNumber.set(number, { source, number, time, position: positionOf(source, number, time), poses: [] });
    return byNumber.get(number);
  };
  for (const pose of source.poses) frameOf(pose.frame, pose.time).poses.push(pose);
  for (const { frame, time } of source.emptyFrames) frameOf(frame, time).empty = true;
  frameOf(source.firstFrame, source.firstTime);
  frameOf(source.lastFrame, source.lastTime);
  const stretches = new Map(source.tracks.map(({ track }) => [track, []]));
  for (const { track, frame } of source.poses) stretches.get(track).push(Array(2).fill(byNumber.get(frame).position));
  return {
    video: source,
    frames: [...byNumber.values()].sort((a, b) => a.number - b.number),
    bins: source.bins.map((bin) => ({ ...bin, position: positionOf(source, bin.frame, bin.time) })),
    lanes: lanesOf(source.tracks.map((track) => ({ ...track, stretches: stretches.get(track.track) }))),
  };
}

export function photoReel(photos) {
  return {
    frames: photos.map((source, position) => ({ source, number: 0, position, poses: source.poses, empty: !source.poseCount })),
    bins: photos.flatMap((source, position) => source.bins.map((bin) => ({ ...bin, position }))),
    lanes: [],
  };
}

/** The index of the reel's last frame at or before a position. */
export function indexAt(reel, position) {
  let [low, high] = [0, reel.frames.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (reel.frames[middle].position <= position + 1e-6) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Tracks that never overlap in time share a lane. Each has `stretches`: from where to where it was found. */
export function lanesOf(tracks) {
  const lanes = [];
  for (const track of [...tracks].sort((a, b) => a.firstFrame - b.firstFrame)) {
    const free = lanes.find((lane) => lane.at(-1).lastFrame < track.firstFrame);
    if (free) free.push(track);
    else lanes.push([track]);
  }
  return lanes;
}
