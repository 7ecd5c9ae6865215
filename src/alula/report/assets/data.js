// The run's data, unpacked. digest.py and coverage.py state the columns of each table.

const $ = (selector) => document.querySelector(selector);
const run = JSON.parse($("#data").textContent);
const STATES = ["missing", "seen", "inferred", "filled"];
const MISSING = -32768;
const ASSUMED_FPS = 30; // for keypoint files that number their frames but give no time

function unpack(text, Type) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

function records(text, columns) {
  const values = unpack(text, Float64Array);
  return Array.from({ length: values.length / columns.length }, (_, row) => {
    const record = { row };
    columns.forEach((name, column) => (record[name] = values[row * columns.length + column]));
    return record;
  });
}

const sources = records(run.spans, ["firstFrame", "firstTime", "lastFrame", "lastTime", "frames", "occupied", "animals"])
  .map((span) => ({ time_scale: 1, ...run.sources[span.row], ...span, poses: [], empty: [], bins: [], tracks: [] }));

function distribute(name, text, columns) {
  for (const record of records(text, ["source", ...columns])) sources[record.source][name].push(record);
}
distribute("poses", run.heads, ["frame", "time", "track", "score", "x", "y", "unit"]);
distribute("empty", run.empty, ["frame", "time"]);
distribute("bins", run.bins, ["number", "animals", "frame", "time", "mean", "low"]);
distribute("tracks", run.tracks, ["track", "firstFrame", "firstTime", "lastFrame", "lastTime", "frames", "score"]);
for (const source of sources) {
  source.score = source.bins.reduce((sum, bin) => sum + bin.mean * bin.animals, 0) / source.animals;
}
const coordinates = unpack(run.points, Int16Array);
const marks = unpack(run.marks, Uint8Array);

/** A pose's keypoints: `flat` in image pixels, `solid` about its own centre, either null where it is missing. */
function pointsOf(pose) {
  return run.names.map((_, index) => {
    const at = pose.row * run.names.length + index;
    const [x, y, ...xyz] = coordinates.subarray(5 * at, 5 * at + 5);
    return {
      flat: x === MISSING ? null : [pose.x + x * pose.unit, pose.y + y * pose.unit],
      solid: xyz.includes(MISSING) ? null : xyz.map((value) => value * pose.unit),
      confidence: marks[2 * at] / 100,
      state: STATES[marks[2 * at + 1]],
    };
  });
}

const isVideo = (source) => source.kind === "video";
const clockOf = (frame, time) => (Number.isNaN(time) ? frame / ASSUMED_FPS : time);

// A reel is what one scrubber moves through: the frames of a video, or the photos in turn.
// Its moments are {source, frame, at, poses}, where `at` is seconds or the photo's number.

/** Tracks that never overlap in time share a lane. */
function lanesOf(tracks) {
  const lanes = [];
  for (const track of [...tracks].sort((a, b) => a.firstFrame - b.firstFrame)) {
    const free = lanes.find((lane) => lane.at(-1).lastFrame < track.firstFrame);
    if (free) free.push(track);
    else lanes.push([track]);
  }
  return lanes;
}

function videoReel(source) {
  const byFrame = new Map();
  const momentOf = (frame, time) => {
    if (!byFrame.has(frame)) byFrame.set(frame, { source, frame, at: clockOf(frame, time), poses: [] });
    return byFrame.get(frame);
  };
  for (const pose of source.poses) momentOf(pose.frame, pose.time).poses.push(pose);
  for (const { frame, time } of source.empty) momentOf(frame, time).empty = true;
  momentOf(source.firstFrame, source.firstTime);
  momentOf(source.lastFrame, source.lastTime);
  const moments = [...byFrame.values()].sort((a, b) => a.frame - b.frame);
  const length = moments.at(-1).at - moments[0].at;
  return {
    video: source,
    moments,
    period: length / (source.lastFrame - source.firstFrame) || 1 / ASSUMED_FPS,
    bins: source.bins.map((bin) => ({ ...bin, at: clockOf(bin.frame, bin.time) })),
    lanes: lanesOf(source.tracks),
  };
}

function photoReel(photos) {
  return {
    moments: photos.map((source, at) => ({ source, frame: 0, at, poses: source.poses, empty: !source.animals })),
    bins: photos.flatMap((source, at) => source.bins.map((bin) => ({ ...bin, number: at, at }))),
    lanes: [],
  };
}

/** The position of the last moment at or before `at`. */
function momentIndex(reel, at) {
  let [low, high] = [0, reel.moments.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (reel.moments[middle].at <= at + 1e-6) low = middle;
    else high = middle - 1;
  }
  return low;
}

// An overlay starts at the first frame that was read; an original starts at zero.
const mediaStart = (source) => (source.drawn ? clockOf(source.firstFrame, source.firstTime) : 0);
const fromMedia = (source, seconds) => seconds * source.time_scale + mediaStart(source);
// A little past the frame's start, or rounding could show the frame before.
const toMedia = (source, at) => (at - mediaStart(source)) / source.time_scale + 0.001;

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const whenText = (frame, time) => `frame ${frame}` + (Number.isNaN(time) ? "" : ` · ${time.toFixed(3)} s`);
const scoreText = (score) => (run.hasConfidence ? score.toFixed(2) : "");
const trackName = (track) => (track < 0 ? "no track" : String(track));

/** An element with properties and children. Strings become text nodes, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
