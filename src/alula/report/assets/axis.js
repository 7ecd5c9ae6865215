// A canvas along which time runs. What does not move is painted once and kept, and a line marks the position.

import { prepare, stroke, theme } from "./canvas.js";

const AXIS = { right: 8, height: 18 };

export class TimeAxis {
  backdrop = document.createElement("canvas");

  constructor(canvas) {
    this.canvas = canvas;
  }

  x(position) {
    return this.left + ((position - this.start) / this.length) * this.width;
  }

  positionAt(x) {
    return this.start + ((x - this.left) / this.width) * this.length;
  }

  /** Span `start` to `end`, and keep what `paint` puts in the `height` above the axis. */
  paintBackdrop(start, end, height, paint) {
    this.canvas.style.height = `${height + AXIS.height}px`;
    const { pen, width } = prepare(this.canvas);
    this.left = Number(getComputedStyle(this.canvas).getPropertyValue("--gutter")); // room for labels
    Object.assign(this, { start, length: end - start || 1, width: width - this.left - AXIS.right, bottom: height });
    paint(pen);
    Object.assign(this.backdrop, { width: this.canvas.width, height: this.canvas.height });
    if (width) this.backdrop.getContext("2d").drawImage(this.canvas, 0, 0);
  }

  /** Show the position, and give the pen to paint more with. */
  markPosition(position) {
    const { pen, width, height } = prepare(this.canvas);
    if (width && this.backdrop.width) pen.drawImage(this.backdrop, 0, 0, width, height);
    stroke(pen, [[this.x(position), 0], [this.x(position), this.bottom]], theme("text"), 1);
    return pen;
  }

  /** Round numbers along the axis, in "s", "frame" or "photo". Photos are counted from 1. */
  paintTicks(pen, unit) {
    const first = unit === "photo" ? 1 : 0;
    const rough = Math.max(this.length / Math.max(this.width / 130, 2), unit === "s" ? 0 : 1);
    const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "center", textBaseline: "middle" });
    for (let tick = Math.ceil((this.start + first) / step) * step; this.x(tick - first) < this.left + this.width - 12; tick += step) {
      const text = { s: `${Number(tick.toFixed(6))} s`, frame: `frame ${tick}`, photo: tick }[unit];
      pen.fillText(text, this.x(tick - first), this.bottom + AXIS.height - 7);
    }
  }
}
