// Confidence over time and every track, on the scrubber's own axis.

import { prepare, stroke, theme } from "./canvas.js";
import { frameStep, isTimed, positionOf } from "./clock.js";
import { trackColour, trackText } from "./dom.js";

const CHART = { left: 32, right: 8, top: 6, height: 40, gap: 6, axis: 18 };
// Lanes get thinner as they get more, so that all of them show.
const LANES = { tallest: 13, thinnest: 1, room: 84, lettered: 10 };

export class Timeline {
  bars = new Map(); // by track: where it was painted

  /** `choose` is told the track that was pressed, or undefined beside the tracks. */
  constructor(canvas, run, seek, choose) {
    Object.assign(this, { canvas, run });
    this.backdrop = document.createElement("canvas");
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons || !this.reel) return;
      if (event.type === "pointerdown") choose?.(this.trackAt(event.offsetX, event.offsetY));
      seek(this.start + ((event.offsetX - CHART.left) / this.width) * this.length);
    };
  }

  x(position) {
    return CHART.left + ((position - this.start) / this.length) * this.width;
  }

  y(confidence) {
    return CHART.top + (1 - confidence) * CHART.height;
  }

  trackAt(x, y) {
    return [...this.bars].find(([, bar]) => bar.left - 2 <= x && x <= bar.right + 2 && bar.top <= y && y < bar.bottom)?.[0];
  }

  /** Paint what does not move, and keep it. */
  load(reel) {
    const laneHeight = Math.max(Math.min(LANES.tallest, Math.floor(LANES.room / reel.lanes.length)), LANES.thinnest);
    const lanesTop = CHART.top + CHART.height + CHART.gap;
    this.canvas.style.height = `${lanesTop + reel.lanes.length * laneHeight + CHART.axis}px`;
    const { pen, width, height } = prepare(this.canvas);
    this.reel = reel;
    this.bars.clear();
    this.start = reel.frames[0].position;
    this.length = reel.frames.at(-1).position - this.start || 1;
    this.width = width - CHART.left - CHART.right;
    this.paintAxes(pen, height);
    if (this.run.hasConfidence) this.paintConfidence(pen);
    if (reel.video) this.paintTracks(pen, lanesTop, laneHeight);
    Object.assign(this.backdrop, { width: this.canvas.width, height: this.canvas.height });
    if (width) this.backdrop.getContext("2d").drawImage(this.canvas, 0, 0);
  }

  /** Show the position, and frame a track. */
  mark(position, track) {
    const { pen, width, height } = prepare(this.canvas);
    if (width) pen.drawImage(this.backdrop, 0, 0, width, height);
    const bar = this.bars.get(track);
    Object.assign(pen, { strokeStyle: theme("text"), lineWidth: 1.5 });
    if (bar) pen.strokeRect(bar.left - 1, bar.top - 1, bar.right - bar.left + 2, bar.bottom - bar.top);
    stroke(pen, [[this.x(position), 0], [this.x(position), height - CHART.axis]], theme("text"), 1);
  }

  paintAxes(pen, height) {
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "right", textBaseline: "middle" });
    for (const level of [0, 0.5, 1]) {
      stroke(pen, [[CHART.left, this.y(level)], [CHART.left + this.width, this.y(level)]], theme("line"), 1);
      pen.fillText(level, CHART.left - 8, this.y(level));
    }
    const { video } = this.reel;
    const inSeconds = video && isTimed(video);
    const first = video ? 0 : 1; // photos are counted from 1
    const rough = Math.max(this.length / Math.max(this.width / 130, 2), inSeconds ? 0 : 1);
    const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
    pen.textAlign = "center";
    for (let tick = Math.ceil((this.start + first) / step) * step; this.x(tick - first) < CHART.left + this.width - 12; tick += step) {
      const text = inSeconds ? `${Number(tick.toFixed(6))} s` : video ? `frame ${tick}` : tick;
      pen.fillText(text, this.x(tick - first), height - 7);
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
      const means = stretch.map((bin) => [this.x(bin.position), this.y(bin.mean)]);
      pen.fillStyle = accent;
      if (stretch.length === 1) {
        const size = bins.length > 300 ? 1.5 : 5;
        pen.fillRect(means[0][0] - size / 2, means[0][1] - size / 2, size, size);
        continue;
      }
      stroke(pen, means, accent, 1.5);
      for (const bin of stretch.reverse()) pen.lineTo(this.x(bin.position), this.y(bin.lowest));
      pen.globalAlpha = 0.22;
      pen.fill();
      pen.globalAlpha = 1;
    }
  }

  /** A thin line from each track's start to its end, and a bar wherever its animal was found. */
  paintTracks(pen, top, laneHeight) {
    const { video, lanes } = this.reel;
    const xOf = (frame, time) => this.x(positionOf(video, frame, time));
    const barHeight = Math.ceil(laneHeight * 0.8);
    const barWidth = (frameStep(video) * this.run.stride * this.width) / this.length + 1;
    Object.assign(pen, { textAlign: "left", font: "bold 10px system-ui, sans-serif" });
    lanes.forEach((tracks, lane) => {
      const y = top + lane * laneHeight;
      for (const { track, firstFrame, firstTime, lastFrame, lastTime, stretches } of tracks) {
        const [left, right] = [xOf(firstFrame, firstTime), xOf(lastFrame, lastTime) + 2];
        this.bars.set(track, { left, right, top: y, bottom: y + laneHeight });
        pen.fillStyle = trackColour(this.run, track);
        pen.fillRect(left, y + Math.floor(barHeight / 2), right - left, 1);
        for (const [start, end] of stretches) {
          pen.fillRect(this.x(start), y, Math.min(this.x(end) + barWidth, right) - this.x(start), barHeight);
        }
        if (laneHeight >= LANES.lettered) this.paintName(pen, track, left, y + barHeight / 2, right - left);
      }
    });
  }

  /** The track's name if there is room for it, or else its number. */
  paintName(pen, track, left, y, room) {
    const texts = [trackText(this.reel.video, track), ...(track < 0 ? [] : [String(track)])];
    const text = texts.find((each) => pen.measureText(each).width + 6 < room);
    pen.fillStyle = theme("page");
    if (text) pen.fillText(text, left + 3, y + 0.5);
  }
}
