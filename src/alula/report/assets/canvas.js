// Drawing skeletons on a canvas.

const rgb = (colour) => `rgb(${colour})`;
const sideColour = (side) => rgb(run.sideColours[side]);
const trackColour = (track) => rgb(run.trackColours.at(track % run.trackColours.length));
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Clear a canvas and size it to the screen's pixels. Drawing is then in CSS pixels. */
function prepare(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", font: "11px system-ui, sans-serif" });
  return { pen, width, height };
}

function stroke(pen, points, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

/** Paint `spots` ({at: [x, y, depth], seen} or null), the farthest first. What was not seen is dashed and hollow. */
function paintSkeleton(pen, spots, width) {
  const parts = [];
  run.edges.forEach((edge, index) => {
    const ends = edge.map((end) => spots[end]);
    if (ends.every(Boolean)) parts.push({ ends, side: run.edgeSides[index], depth: (ends[0].at[2] + ends[1].at[2]) / 2 });
  });
  spots.forEach((spot, index) => spot && parts.push({ ends: [spot], side: run.sides[index], depth: spot.at[2] - 0.2 }));
  for (const { ends, side, depth } of parts.sort((a, b) => b.depth - a.depth)) {
    const seen = ends.every((end) => end.seen);
    const size = width * (1 - 0.3 * depth);
    if (ends.length === 2) {
      const line = ends.map((end) => end.at);
      if (seen) stroke(pen, line, "#0a0e13a0", size + 2);
      pen.setLineDash(seen ? [] : [size, 2 * size]);
      stroke(pen, line, sideColour(side), seen ? size : size * 0.6);
      pen.setLineDash([]);
    } else {
      const colours = seen ? [sideColour(side), "#0a0e13"] : ["#0a0e13", sideColour(side)];
      Object.assign(pen, { fillStyle: colours[0], strokeStyle: colours[1], lineWidth: 1.2 });
      pen.beginPath();
      pen.arc(ends[0].at[0], ends[0].at[1], size * (seen ? 1.3 : 1) + 0.6, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }
}

/** The square [x, y, side] of image pixels that holds some poses, as far as their picture reaches. */
function regionAround(poses, { width = Infinity, height = Infinity } = {}) {
  const points = poses.flatMap(pointsOf).flatMap((point) => (point.flat ? [point.flat] : []));
  const [low, high] = [Math.min, Math.max].map((pick) => [0, 1].map((axis) => pick(...points.map((p) => p[axis]))));
  const side = Math.min(Math.max(high[0] - low[0], high[1] - low[1], 24) * 1.4, Math.max(width, height));
  const corner = [width, height].map((limit, axis) =>
    side > limit ? (limit - side) / 2 : Math.min(Math.max((low[axis] + high[axis] - side) / 2, 0), limit - side),
  );
  return [...corner, side];
}

/** Paint a pose's seen points, where image pixel (0, 0) has its corner at `left`, `top`. */
function paintFlat(pen, pose, left, top, scale) {
  const spots = pointsOf(pose).map(({ flat, state }) =>
    flat && state === "seen" ? { at: [left + (flat[0] + 0.5) * scale, top + (flat[1] + 0.5) * scale, 0], seen: true } : null,
  );
  paintSkeleton(pen, spots, Math.min(Math.max((regionAround([pose])[2] * scale) / 130, 0.8), 2.5));
}

/** Paint a moment's poses where `object-fit: contain` puts its picture. */
function paintMoment(canvas, source, poses) {
  const { pen, width, height } = prepare(canvas);
  const [x, y, wide, high = wide] = source.width ? [0, 0, source.width, source.height] : regionAround(poses);
  const scale = Math.min(width / wide, height / high);
  const [left, top] = [(width - wide * scale) / 2 - x * scale, (height - high * scale) / 2 - y * scale];
  for (const pose of poses) paintFlat(pen, pose, left, top, scale);
}
