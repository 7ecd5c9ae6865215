// A run's data, unpacked from what content.py wrote.

import { resultsOf } from "./results.js";

const STATES = ["missing", "seen", "inferred", "filled"];
const MISSING = -32768;
const COORDINATES = 5; // x and y in the image, then x, y and z

function decode(text, Type) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

/** A table of named columns as an object for each row. */
function rowsOf(table) {
  const columns = Object.entries(table).map(([name, text]) => [name, decode(text, Float64Array)]);
  return Array.from(columns[0][1], (_, row) => {
    const record = { row };
    for (const [name, values] of columns) record[name] = values[row];
    return record;
  });
}

/** The run, in which each source has its own `poses`, `emptyFrames`, `bins`, `tracks`, and results as `measured`. */
export function unpackRun(data) {
  const lists = ["poses", "emptyFrames", "bins", "tracks"];
  const sources = rowsOf(data.coverage).map((coverage) => ({
    time_scale: 1,
    stream_start: 0,
    ...data.sources[coverage.row],
    ...coverage,
    ...Object.fromEntries(lists.map((name) => [name, []])),
    trackNames: data.trackNames[coverage.row] ?? {},
    measured: resultsOf(data.results, data.sources[coverage.row].name),
    isVideo: data.sources[coverage.row].kind === "video",
  }));
  for (const name of lists) {
    for (const record of rowsOf(data[name])) sources[record.source][name].push(record);
  }
  for (const source of sources) {
    source.confidence = source.bins.reduce((sum, bin) => sum + bin.mean * bin.poseCount, 0) / source.poseCount;
  }
  const leastCertain = rowsOf(data.leastCertain).map(({ source, frame, track }) => {
    const matches = sources[source].poses.filter((pose) => pose.frame === frame && pose.track === track);
    return { source: sources[source], pose: matches.sort((a, b) => a.confidence - b.confidence)[0] };
  });
  return { ...data, sources, leastCertain, pointsOf: pointReader(data) };
}

/** Gives a pose's keypoints: `xy` in image pixels, `xyz` about its own centre, either null where it is missing. */
function pointReader({ points, skeleton }) {
  const offsets = decode(points.offsets, Int16Array);
  const [percent, state, corrected] = [points.percent, points.state, points.corrected].map((text) => decode(text, Uint8Array));
  return (pose) =>
    skeleton.names.map((_, keypoint) => {
      const index = pose.row * skeleton.names.length + keypoint;
      const [x, y, ...xyz] = offsets.subarray(COORDINATES * index, COORDINATES * (index + 1));
      return {
        xy: x === MISSING ? null : [pose.centreX + x * pose.unit, pose.centreY + y * pose.unit],
        xyz: xyz.includes(MISSING) ? null : xyz.map((value) => value * pose.unit),
        confidence: percent[index] / 100,
        state: STATES[state[index]],
        corrected: Boolean(corrected[index]),
      };
    });
}
