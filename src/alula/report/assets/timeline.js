// Confidence over time and every track, on the scrubber's own axis.

import { TimeAxis } from "./axis.js";
import { stroke, theme } from "./canvas.js";
import { frameStep, isTimed, positionOf } from "./clock.js";
import { trackColour, trackText } from "./dom.js";

const CHART = { top: 6, height: 40, gap: 6 };
// Lanes get thinner as they get more, so that all of them show.
const LANES = { tallest: 13, thinnest: 1, room: 84, lettered: 10 };

export class Timeline extends TimeAxis {
  bars = new Map(); // by track: where it was painted

  /** `choose` is told the track that was pressed, or undefined beside the tracks. */
  constructor(canvas, run, seek, choose) {
    super(canvas);
    this.run = run;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons || !this.reel) return;
      if (event.type === "pointerdown") choose?.(this.trackAt(event.offsetX, event.offsetY));
      seek(this.positionAt(event.offsetX));
    };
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
    this.reel = reel;
    this.bars.clear();
    this.paintBackdrop(reel.frames[0].position, reel.frames.at(-1).position, lanesTop + reel.lanes.length * laneHeight, (pen) => {
      this.paintAxes(pen);
      if (this.run.hasConfidence) this.paintConfidence(pen);
      if (reel.video) this.paintTracks(pen, lanesTop, laneHeight);
    });
  }

  /** Show the position, and frame a track. */
  mark(position, track) {
    const pen = this.markPosition(position);
    const bar = this.bars.get(track);
    Object.assign(pen, { strokeStyle: theme("text"), lineWidth: 1.5 });
    if (bar) pen.strokeRect(bar.left - 1, bar.top - 1, bar.right - bar.left + 2, bar.bottom - bar.top);
  }

  paintAxes(pen) {
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "right", textBaseline: "middle" });
    for (const level of [0, 0.5, 1]) {
      stroke(pen, [[this.left, this.y(level)], [this.left + this.width, this.y(level)]], theme("line"), 1);
      pen.fillText(level, this.left - 8, this.y(level));
    }
    const { video } = this.reel;
    if (video) this.paintTicks(pen, isTimed(video) ? "s" : "frame");
    else this.paintTicks(pen, "photo");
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
