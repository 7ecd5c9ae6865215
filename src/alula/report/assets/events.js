// A video's events, a lane for each kind, with those that a person scored in BORIS below. Positions are seconds.

import { TimeAxis } from "./axis.js";
import { theme } from "./canvas.js";
import { element, numberText, shortened, trackText } from "./dom.js";
import { ZONE_COLOUR } from "./zones.js";

const EVENT_LANE = { height: 14, bar: 10, reach: 4, faintest: 0.35 };
const EVENT_SPANS = { "Whole video": Infinity, "10 minutes": 600, "1 minute": 60, "10 seconds": 10 };
// In the order of their lanes.
const EVENT_COLOURS = {
  visit: ZONE_COLOUR,
  flapping: "#fb923c",
  gliding: "#38bdf8",
  moving: "#facc15",
  resting: "#94a3b8",
  head_up: "#34d399",
  head_down: "#818cf8",
  head_turn: "#e8edf2",
  scored: "#c084fc",
};

function laneName({ kind, name }) {
  return { visit: `Visit: ${name}`, scored: `BORIS: ${name}` }[kind] ?? kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");
}

/** The lanes in order, each with its `events`. A zone that nobody visited has an empty one. */
function eventLanes({ lanes, visits }) {
  const unvisited = visits.filter((row) => row.visits === 0).map(({ zone }) => ({ kind: "visit", name: zone, starts: [] }));
  const place = ({ kind }) => Object.keys(EVENT_COLOURS).indexOf(kind);
  return [...lanes, ...unvisited].sort((a, b) => place(a) - place(b)).map(({ kind, name, starts, ends, tracks, details }) => {
    const label = laneName({ kind, name });
    const events = starts.map((start, row) => ({ label, start, end: ends[row], track: tracks[row], detail: details[row] }));
    return { label, events, colour: EVENT_COLOURS[kind] ?? theme("text"), isScored: kind === "scored" };
  });
}

export class EventTimeline extends TimeAxis {
  lanes = [];
  position = 0;

  /** It fills `box`. `seek` is given the time to go to. */
  constructor(box, seek) {
    super(element("canvas", { role: "img", ariaLabel: "Events over time" }));
    Object.assign(this, { box, seek });
    const onchange = () => this.paint();
    const spans = Object.entries(EVENT_SPANS).map(([text, seconds]) => new Option(text, seconds));
    this.span = element("select", { ariaLabel: "Time on the events' timeline", onchange }, ...spans);
    this.animal = element("select", { ariaLabel: "Whose events", onchange });
    this.readout = element("output", { className: "muted" });
    const steps = [["‹ Event", "Previous event", -1], ["Event ›", "Next event", 1]].map(([text, ariaLabel, by]) =>
      element("button", { type: "button", ariaLabel, onclick: () => this.step(by) }, text),
    );
    box.append(element("div", { className: "lanes" }, this.canvas), element("div", { className: "bar" }, ...steps, this.animal, this.span, this.readout));
    this.canvas.onpointerdown = ({ offsetX, offsetY }) => {
      const pressed = this.eventAt(offsetX, offsetY);
      if (pressed) this.visit(pressed);
      else if (offsetX >= this.left) seek(this.positionAt(offsetX));
    };
    this.canvas.onpointermove = ({ offsetX, offsetY, buttons }) => {
      const under = this.eventAt(offsetX, offsetY);
      this.canvas.title = under ? this.describe(under) : (this.laneAt(offsetY)?.label ?? "");
      if (buttons && offsetY > this.bottom) seek(this.positionAt(offsetX));
    };
  }

  /** Show a video's part of the results, if it has one that is timed. `video` has the `trackNames`. */
  load(measured, video, firstTime, lastTime = firstTime + measured?.summary.watched_seconds) {
    const seconds = measured?.summary.watched_seconds;
    this.box.hidden = !seconds;
    Object.assign(this, { video, watched: [firstTime, lastTime], visited: null, position: firstTime });
    this.allLanes = seconds ? eventLanes(measured) : [];
    const tracks = new Set(this.allLanes.flatMap(({ events }) => events.map(({ track }) => track)).filter((track) => track >= 0));
    const choices = [...tracks].sort((a, b) => a - b).map((track) => new Option(`Track ${trackText(video, track)}`, track));
    this.animal.replaceChildren(new Option("All animals", ""), ...choices);
    this.animal.hidden = tracks.size < 2;
    for (const option of this.span.options) option.hidden = option.index > 0 && Number(option.value) >= seconds;
    Object.assign(this.span, { selectedIndex: 0, hidden: this.span.lastChild.hidden });
    const [held, all] = [(lane) => lane.starts.length, (lane) => lane.count].map((sizeOf) => (measured?.lanes ?? []).reduce((sum, lane) => sum + sizeOf(lane), 0));
    if (held < all) this.advice = `An even sample of ${numberText(held)} of the ${numberText(all)} events. events.csv has them all.`;
    else this.advice = all ? "Click an event to go to its start." : "No event was found. The summary says what could be judged.";
    this.tell(null);
    this.paint();
  }

  describe({ label, start, end, track, detail }) {
    const when = `${start.toFixed(2)}${end > start ? ` to ${end.toFixed(2)}` : ""} s`;
    return [label, track >= 0 && `track ${trackText(this.video, track)}`, when, detail].filter(Boolean).join(" · ");
  }

  laneAt(y) {
    return this.lanes[Math.floor(y / EVENT_LANE.height)];
  }

  /** Of those within reach, the one whose start is nearest. */
  eventAt(x, y) {
    const near = this.laneAt(y)?.events.filter(({ start, end }) => this.x(start) - EVENT_LANE.reach <= x && x <= this.x(end) + EVENT_LANE.reach);
    const distance = ({ start }) => Math.abs(this.x(start) - x);
    return x >= this.left && near?.length ? near.reduce((best, each) => (distance(each) < distance(best) ? each : best)) : null;
  }

  /** Describe an event, until the video is well away from it. */
  tell(event) {
    this.told = event;
    this.readout.value = event ? this.describe(event) : this.advice;
  }

  visit(event) {
    this.tell(event);
    this.visited = { event }; // its `position` is the next one that is marked, which is that of a frame
    this.seek(event.start);
  }

  /** To the next event in time, or the one before. Several can start in one frame. */
  step(by) {
    const events = this.lanes.flatMap((lane) => lane.events).sort((a, b) => a.start - b.start);
    const place = events.indexOf(this.visited?.event);
    const fromHere = by > 0 ? events.find(({ start }) => start >= this.position) : events.findLast(({ start }) => start < this.position);
    const next = place < 0 ? fromHere : events[place + by];
    if (next) this.visit(next);
  }

  mark(position) {
    if (this.box.hidden) return;
    if (this.visited) this.visited.position ??= position;
    if (position !== this.visited?.position) this.visited = null;
    if (this.told && !this.visited && (position < this.told.start - 1 || position > this.told.end + 1)) this.tell(null);
    this.position = position;
    const [start, end] = [this.start, this.start + this.length];
    if ((position < start && start > this.watched[0]) || (position > end && end < this.watched[1] - 1e-6)) this.paint();
    else this.markPosition(position);
  }

  paint() {
    if (this.box.hidden) return;
    const isShown = ({ track }) => !this.animal.value || track < 0 || track === Number(this.animal.value);
    this.lanes = this.allLanes.map((lane) => ({ ...lane, events: lane.events.filter(isShown) }));
    const [first, last] = this.watched;
    const length = Math.min(Number(this.span.value), last - first);
    const start = Math.max(Math.min(this.position - length / 2, last - length), first);
    this.paintBackdrop(start, start + length, this.lanes.length * EVENT_LANE.height, (pen) => {
      this.paintTicks(pen, "s");
      for (const [place, lane] of this.lanes.entries()) this.paintLane(pen, lane, (place + 0.5) * EVENT_LANE.height);
    });
    this.markPosition(this.position);
  }

  /** A column of pixels is stronger the more of it is taken, so an hour of brief events does not fill the lane. */
  paintLane(pen, { label, events, colour, isScored }, y) {
    Object.assign(pen, { fillStyle: isScored ? colour : theme("muted"), textAlign: "right" });
    pen.fillText(shortened(label, 20), this.left - 8, y + 0.5, this.left - 10);
    pen.fillStyle = theme("well");
    pen.fillRect(this.left, y - EVENT_LANE.bar / 2, this.width, EVENT_LANE.bar);
    const taken = new Float32Array(Math.max(Math.ceil(this.width), 0));
    for (const { start, end } of events) {
      const from = this.x(start) - this.left - Number(start === this.watched[1]); // the last frame's would not show
      const to = Math.max(this.x(end) - this.left, end > start ? from : Math.floor(from) + 2); // a point event has no length
      for (let column = Math.max(Math.floor(from), 0); column < Math.min(to, taken.length); column++) {
        taken[column] += Math.min(to, column + 1) - Math.max(from, column);
      }
    }
    const most = Math.max(...taken);
    pen.fillStyle = colour;
    taken.forEach((share, column) => {
      pen.globalAlpha = EVENT_LANE.faintest + ((1 - EVENT_LANE.faintest) * share) / most;
      if (share) pen.fillRect(this.left + column, y - EVENT_LANE.bar / 2, 1, EVENT_LANE.bar);
    });
    pen.globalAlpha = 1;
  }
}
