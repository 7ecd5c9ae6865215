// Confidence over time and a lane for each track, on the scrubber's own axis.

const CHART = { left: 32, right: 8, top: 6, height: 62, lane: 13, lanes: 12, axis: 20 };

class Timeline {
  constructor(canvas, seek) {
    this.canvas = canvas;
    this.backdrop = document.createElement("canvas");
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.buttons && this.reel) seek(this.start + ((event.offsetX - CHART.left) / this.width) * this.length);
    };
  }

  x(at) {
    return CHART.left + ((at - this.start) / this.length) * this.width;
  }

  /** Paint what does not move, and keep it. */
  load(reel) {
    const lanes = reel.lanes.slice(0, CHART.lanes);
    this.canvas.style.height = `${CHART.top + CHART.height + 6 + lanes.length * CHART.lane + CHART.axis}px`;
    const { pen, width, height } = prepare(this.canvas);
    this.reel = reel;
    this.start = reel.moments[0].at;
    this.length = reel.moments.at(-1).at - this.start || 1;
    this.width = width - CHART.left - CHART.right;
    this.paintAxes(pen, height);
    if (run.hasConfidence) this.paintConfidence(pen);
    lanes.forEach((tracks, lane) => {
      for (const track of tracks) this.paintTrack(pen, track, CHART.top + CHART.height + 6 + (lane + 0.5) * CHART.lane);
    });
    Object.assign(this.backdrop, { width: this.canvas.width, height: this.canvas.height });
    if (width) this.backdrop.getContext("2d").drawImage(this.canvas, 0, 0);
  }

  mark(at) {
    const { pen, width, height } = prepare(this.canvas);
    if (width) pen.drawImage(this.backdrop, 0, 0, width, height);
    stroke(pen, [[this.x(at), 0], [this.x(at), height - CHART.axis]], theme("text"), 1);
  }

  y(confidence) {
    return CHART.top + (1 - confidence) * CHART.height;
  }

  paintAxes(pen, height) {
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "right", textBaseline: "middle" });
    for (const level of [0, 0.5, 1]) {
      stroke(pen, [[CHART.left, this.y(level)], [CHART.left + this.width, this.y(level)]], theme("line"), 1);
      pen.fillText(level, CHART.left - 8, this.y(level));
    }
    const photos = this.reel.video ? 0 : 1; // they are counted from 1
    const rough = Math.max(this.length / Math.max(this.width / 130, 2), photos);
    const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
    pen.textAlign = "center";
    for (let tick = Math.ceil((this.start + photos) / step) * step; this.x(tick - photos) < CHART.left + this.width - 12; tick += step) {
      const unit = photos || Number.isNaN(this.reel.video.firstTime) ? "" : " s";
      const value = photos || unit ? tick : tick * ASSUMED_FPS;
      pen.fillText(`${Number(value.toFixed(4))}${unit}`, this.x(tick - photos), height - 8);
    }
  }

  /** A video's mean is a line, with a band down to its lowest value. Each photo is a dot. */
  paintConfidence(pen) {
    const { bins, video } = this.reel;
    const accent = theme("accent");
    const stretches = [];
    bins.forEach((bin, index) => {
      if (video && bins[index - 1]?.number === bin.number - 1) stretches.at(-1).push(bin);
      else stretches.push([bin]);
    });
    for (const stretch of stretches) {
      const means = stretch.map((bin) => [this.x(bin.at), this.y(bin.mean)]);
      pen.fillStyle = accent;
      if (stretch.length === 1) {
        const size = bins.length > 300 ? 1.5 : 5;
        pen.fillRect(means[0][0] - size / 2, means[0][1] - size / 2, size, size);
        continue;
      }
      stroke(pen, means, accent, 1.5);
      for (const bin of stretch.reverse()) pen.lineTo(this.x(bin.at), this.y(bin.low));
      pen.globalAlpha = 0.22;
      pen.fill();
      pen.globalAlpha = 1;
    }
  }

  /** A hairline from a track's start to its end, and a bar wherever its animal was found. */
  paintTrack(pen, { track, firstFrame, firstTime, lastFrame, lastTime }, y) {
    const [left, right] = [clockOf(firstFrame, firstTime), clockOf(lastFrame, lastTime)].map((at) => this.x(at));
    stroke(pen, [[left, y], [right, y]], trackColour(track), 0.5);
    pen.fillStyle = trackColour(track);
    const wide = (this.reel.period * run.stride * this.width) / this.length + 1;
    for (const pose of this.reel.video.poses.filter((each) => each.track === track)) {
      const x = this.x(clockOf(pose.frame, pose.time));
      pen.fillRect(x, y - 5, Math.min(wide, right + 2 - x), 10);
    }
    Object.assign(pen, { fillStyle: theme("page"), textAlign: "left", font: "bold 10px system-ui, sans-serif" });
    if (right - left > 24) pen.fillText(trackName(track), left + 3, y + 0.5);
  }
}
