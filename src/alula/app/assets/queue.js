// The whole video at a glance: its timeline, and the queue of likely errors.

import { $, numberText, trackText } from "../../report/assets/dom.js";
import { lanesOf } from "../../report/assets/reel.js";
import { Timeline } from "../../report/assets/timeline.js";
import { get, latestOnly } from "./api.js";
import { fillList } from "./controls.js";

const LONG_VIDEO = 5000; // frames
const SCAN_POLL_MS = 5000;
const PAUSE_MS = 700;

// For each kind: its name in the list, and what to do about it.
const KINDS = {
  link: ["Unsure link in", "Is this the animal in the inset? If not, swap (S) or split (T)"],
  break: ["New track", "Is this the animal in the inset? If so, join (J)"],
  jump: ["Jump of", "It leapt from the dashed box. If that was another animal, swap (S) or split (T)"],
  flip: ["Head flips in", "Head and tail changed ends. Step back to compare, and drag the wrong points"],
  sides: ["Sides flip in", "Left and right changed sides. Step back to compare, and swap sides (X)"],
  gap: ["Gap in", "It was missing since the inset. If it was in view, go back and add it (B)"],
  faint: ["Faint track", "The model sees hardly a keypoint on this track. If it is no animal, delete it (Del)"],
  short: ["Short track", "If this is no animal, delete it (Del). If it is a known one, join (J)"],
};

const isSame = (a, b) => a.kind === b?.kind && a.frame === b.frame && a.predicted_track === b.predicted_track;

export class Queue {
  doubts = [];
  tracks = [];
  doubt = null; // the one that was last gone to
  place = -1; // where that stood in the list
  refresh = latestOnly(() => this.load());

  constructor(step) {
    this.step = step;
    this.timeline = new Timeline(
      $("#timeline"),
      step.run,
      (position) => step.goTo(Math.round(position)),
      (track) => step.choose(track ?? step.track),
    );
    $("#queue").onchange = ({ target }) => this.visit(target.selectedIndex);
    $("#span").onchange = this.refresh;
    addEventListener("resize", () => this.paintTimeline());
  }

  /** The doubt about the frame on screen, while it is still in the queue. */
  get current() {
    return this.doubts.find((each) => isSame(each, this.doubt) && each.frame === this.step.shown?.frame);
  }

  get isLong() {
    return this.step.video.lastFrame - this.step.video.firstFrame > LONG_VIDEO;
  }

  get advice() {
    return this.current ? `${KINDS[this.current.kind][1]}. If all is well: K` : "";
  }

  /** In a long video this is much work, so it waits for a pause between edits. */
  refreshSoon() {
    this.isOutdated = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(this.refresh, this.reel && this.isLong ? PAUSE_MS : 0);
  }

  clear() {
    Object.assign(this, { doubts: [], tracks: [], doubt: null, place: -1, reel: null });
    fillList($("#queue"), []);
    $("#queue-note").textContent = "";
  }

  /** A doubt that was put right has left the list, so the next one has its place. */
  async move(by) {
    if (this.isOutdated) await this.refresh();
    const place = this.doubts.findIndex((each) => isSame(each, this.doubt));
    return this.visit(place < 0 ? this.place + Math.min(by, 0) : place + by);
  }

  visit(place) {
    this.place = Math.max(Math.min(place, this.doubts.length - 1), 0);
    this.doubt = this.doubts[this.place];
    $("#queue").selectedIndex = this.place;
    return this.doubt && this.step.visit(this.doubt);
  }

  /** The frames that the timeline should show. */
  span() {
    const { firstFrame, lastFrame } = this.step.video;
    const length = Number($("#span").value) || Infinity;
    const first = Math.max(Math.min(this.step.wanted - length / 2, lastFrame - length), firstFrame);
    return { first, last: Math.min(first + length, lastFrame) };
  }

  async load() {
    const { video, where } = this.step;
    if (!video) return;
    const { first, last } = this.span();
    const { revision } = this.step.shown ?? {};
    const overview = await get("proofread/overview", { ...where, first, last });
    if (video !== this.step.video) return;
    const { doubts, tracks, bins, shareScanned, fault } = overview;
    Object.assign(this, { doubts, tracks, isOutdated: revision !== this.step.shown?.revision });
    const untimed = { ...video, firstTime: NaN }; // so that the timeline counts frames
    this.reel = { video: untimed, frames: [{ position: first }, { position: last }], bins, lanes: lanesOf(tracks) };
    this.paintTimeline();
    const textOf = ({ kind, track, frame }) => `${frame} · ${KINDS[kind][0]} ${trackText(video, track)}`;
    fillList(
      $("#queue"),
      doubts.map((doubt, index) => [index, textOf(doubt)]),
      doubts.findIndex((each) => isSame(each, this.doubt)),
    );
    const count = doubts.length
      ? `${numberText(doubts.length)}${overview.hasMoreDoubts ? "+" : ""}, worst first: frame · track.`
      : "None found. Play it through to be sure.";
    const isScanning = shareScanned < 1 && !fault;
    $("#queue-note").textContent =
      fault ?? count + (isScanning ? ` Still looking for flips: ${Math.floor(100 * shareScanned)}%` : "");
    clearTimeout(this.timer);
    if (this.isOutdated) this.refreshSoon();
    else if (isScanning) this.timer = setTimeout(this.refresh, this.isLong ? SCAN_POLL_MS : PAUSE_MS);
    this.step.show();
  }

  toggleTimeline() {
    $("#proofread .time").hidden = !$("#proofread .time").hidden;
    this.paintTimeline();
  }

  paintTimeline() {
    if (!this.reel || !$("#timeline").clientWidth) return;
    this.timeline.load(this.reel);
    this.timeline.mark(this.step.wanted, this.step.track);
  }

  mark(frame) {
    if (!this.reel || !this.timeline.backdrop.width) return;
    this.timeline.mark(frame, this.step.track);
    if (frame < this.reel.frames[0].position || frame > this.reel.frames[1].position) this.refresh();
  }
}
