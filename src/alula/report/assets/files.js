// The list of files.

import { $, confidenceText, countText, element, numberText, pathLabel } from "./dom.js";

const ROW_HEIGHT = 50;
const FILTERS = {
  all: (sources) => sources,
  found: (sources) => sources.filter((source) => source.poseCount),
  none: (sources) => sources.filter((source) => !source.poseCount),
  doubt: (sources) => sources.filter((source) => source.poseCount).sort((a, b) => a.confidence - b.confidence),
};

/** Only the rows in view exist, so 100,000 files cost no more than ten. Tab stops once; up and down move through it. */
export class FileList {
  box = $("#files");
  rows = $("#rows");

  constructor(run, onPick) {
    Object.assign(this, { run, onPick });
    this.box.onscroll = () => this.paint();
    this.box.onkeydown = (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const next = this.shown[this.shown.indexOf(this.current) + step];
      if (next) onPick(next);
    };
  }

  filter(text, kind) {
    const named = this.run.sources.filter((source) => source.frames && source.name.toLowerCase().includes(text.toLowerCase()));
    this.shown = FILTERS[kind](named);
    this.rows.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    this.box.scrollTop = 0;
    this.paint();
  }

  select(source) {
    this.current = source;
    const top = this.shown.indexOf(source) * ROW_HEIGHT;
    if (top >= 0) this.box.scrollTop = Math.max(Math.min(this.box.scrollTop, top), top + ROW_HEIGHT - this.box.clientHeight);
    this.paint();
  }

  paint() {
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const inView = this.shown.slice(first, first + this.box.clientHeight / ROW_HEIGHT + 2);
    const hadFocus = this.rows.contains(document.activeElement);
    const buttons = inView.map((source, offset) => this.row(source, first + offset));
    this.rows.replaceChildren(...(buttons.length ? buttons : [element("p", { className: "muted" }, "No file matches.")]));
    const tabStop = buttons[inView.indexOf(this.current)] ?? buttons[0];
    if (tabStop) tabStop.tabIndex = 0;
    if (hadFocus) tabStop?.focus({ preventScroll: true });
  }

  row(source, place) {
    const properties = {
      tabIndex: -1,
      ariaPressed: source === this.current,
      style: `top: ${place * ROW_HEIGHT}px`,
      onclick: () => this.onPick(source),
    };
    return element("button", properties, pathLabel(source.name), element("span", { className: "muted" }, this.summaryOf(source)));
  }

  summaryOf(source) {
    const frames = countText(source.frames, "frame");
    if (!source.poseCount) return source.isVideo ? `no animal in ${frames}` : "no animal";
    const found = source.isVideo ? `${numberText(source.occupiedFrames)} of ${frames}` : countText(source.poseCount, "animal");
    return this.run.hasConfidence ? `confidence ${confidenceText(this.run, source.confidence)} · ${found}` : found;
  }
}
