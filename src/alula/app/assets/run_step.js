// What the Proofread and Measure steps share: choosing a run's photo or video, and moving through its frames.
// A step adds clear(), for another file; take(shown), for each frame; refresh(), for the same file again; and show().

import { $ } from "../../report/assets/dom.js";
import { get, getPicture, latestOnly } from "./api.js";
import { askFor, Commands, fillList } from "./controls.js";
import { Stage } from "./stage.js";
import { isBusy, startJob, study } from "./study.js";

const UNTIMED_FPS = 25;
let lastOpened = null; // {run, source}, so that both steps show the same
let knownRuns = null;

const asChoices = (names) => names.map((name) => [name, name]);

export class RunStep {
  run = {
    colours: study.colours,
    hasConfidence: true,
    stride: 1,
    skeleton: { names: [], edges: [] },
    pointsOf: (pose) => pose.points,
  };
  commands = new Commands();
  where = {}; // {run, source}
  video = null;
  wanted = 0;
  shown = null; // {frame, time, poses, fromScene, revision, canUndo, canRedo}
  load = latestOnly(() => this.loadWanted());

  /** `id` is that of the step's part of the page. */
  constructor(id) {
    const part = (selector) => $(`#${id} ${selector}`);
    Object.assign(this, { id, runs: part(".runs"), sources: part(".sources"), empty: part(".empty") });
    this.speed = part(".speed");
    this.stage = new Stage(part("canvas[id$=stage]"), this);
    this.runs.onchange = () => this.open(this.runs.value);
    this.sources.onchange = () => this.open(this.where.run, this.sources.value);
  }

  get poses() {
    return this.shown?.poses ?? [];
  }

  playCommands() {
    const enabled = () => Boolean(this.shown);
    return [
      { name: "Back", key: "←", run: () => this.step(-1), enabled },
      { name: "Play", key: "Space", run: () => this.togglePlaying(), enabled },
      { name: "On", key: "→", run: () => this.step(1), enabled },
    ];
  }

  exportCommand(name) {
    const title = "Export the corrected poses with their summary, events, methods and a project for BORIS";
    const run = async () => {
      const answer = await askFor(`${title}. The overlays, report and analysis are brought up to date first`, {
        format: { label: "Format of the poses", choices: asChoices(study.formats), value: "csv" },
      });
      if (answer) await startJob({ kind: "export run", run_name: this.where.run, format: answer.format });
    };
    return { name, key: "E", title, run, enabled: () => this.shown && !isBusy() };
  }

  /** A run that was made since the last look opens by itself. */
  async reload(run, source, frame) {
    const made = knownRuns && study.runs.find((name) => !knownRuns.includes(name));
    knownRuns = study.runs;
    const wanted = made ? { run: made } : (lastOpened ?? { run, source });
    fillList(this.runs, asChoices(study.runs), wanted.run);
    this.empty.textContent = study.runs.length
      ? ""
      : `Nothing to ${this.id} yet. Under Train, predict with a model. Or add a run's folder under Set up.`;
    if (!study.runs.length) return this.show();
    if (!this.video || this.runs.value !== this.where.run || wanted.source !== this.where.source)
      return this.open(this.runs.value, wanted.source, Number(frame) || 0);
    fillList(this.sources, asChoices((await get("proofread/run", { run: this.where.run })).sources));
    await Promise.all([this.load(), this.refresh()]);
  }

  async open(run, source, frame = 0) {
    this.pause();
    const where = { run };
    lastOpened = { run, source };
    Object.assign(this, { where, video: null, shown: null });
    this.clear();
    this.stage.show(null, this.stage.size);
    this.show();
    const { skeleton, sources } = await get("proofread/run", where);
    if (where !== this.where) return;
    fillList(this.sources, asChoices(sources), source);
    this.empty.textContent = sources.length ? "" : "This run has no finished file yet.";
    if (!sources.length) return;
    where.source = this.sources.value;
    lastOpened = where;
    const video = await get("proofread/source", where);
    if (where !== this.where) return;
    this.run.skeleton = skeleton;
    this.video = { ...video, trackNames: {} };
    await this.goTo(frame);
    await this.refresh();
  }

  /** To the next frame, or from a photo to the next file. */
  step(by) {
    if (this.video.lastFrame > this.video.firstFrame) return this.goTo(this.wanted + by);
    const next = this.sources.options[this.sources.selectedIndex + by];
    return next && this.open(this.where.run, next.value);
  }

  goTo(frame, keepPlaying = false) {
    if (!this.video) return;
    if (!keepPlaying) this.pause();
    this.wanted = Math.max(this.video.firstFrame, Math.min(frame, this.video.lastFrame));
    return this.load();
  }

  /** Picture and poses change together, so that no skeleton ever lies on another frame than its own. */
  async loadWanted() {
    const { video, where, wanted } = this;
    if (!video) return;
    const pictureOf = (frame) => getPicture("proofread/picture", { ...where, frame }).catch((error) => error);
    this.stage.canvas.ariaBusy = true;
    const isNew = wanted !== this.shown?.frame || !this.stage.picture;
    let [shown, picture] = await Promise.all([
      get("proofread/frame", { ...where, frame: wanted }),
      isNew && pictureOf(wanted),
    ]);
    if (shown.frame !== wanted) picture = await pictureOf(shown.frame);
    this.stage.canvas.ariaBusy = false;
    if (video !== this.video) return;
    if (picture) {
      this.pictureFault = picture instanceof Error ? `No picture. ${picture.message}` : "";
      if (this.pictureFault) this.stage.show(null, { width: video.width ?? 1920, height: video.height ?? 1080 });
      else this.stage.show(picture);
    }
    this.take(shown);
    this.shown = shown;
    Object.assign(video.trackNames, shown.trackNames);
    for (const track of Object.keys(video.trackNames)) if (!(track in shown.trackNames)) delete video.trackNames[track];
    this.show();
    this.remember();
  }

  /** In the address, for a reload. Browsers limit how often that may change. */
  remember() {
    clearTimeout(this.rememberTimer);
    const parts = [this.where.run, this.where.source, this.wanted].map(encodeURIComponent);
    this.rememberTimer = setTimeout(
      () => $(`#${this.id}`).hidden || history.replaceState(null, "", `#${this.id}/${parts.join("/")}`),
      300,
    );
  }

  async togglePlaying() {
    if (this.playing) return this.pause();
    const playing = {};
    this.playing = playing;
    let position = this.wanted < this.video.lastFrame ? this.wanted : this.video.firstFrame;
    let then = performance.now();
    while (this.playing === playing && position < this.video.lastFrame) {
      await new Promise(requestAnimationFrame);
      const now = performance.now();
      position +=
        (Math.min(now - then, 250) / 1000) *
        (this.video?.fps * this.video?.time_scale || UNTIMED_FPS) *
        this.speed.value;
      then = now;
      if (this.playing === playing && Math.floor(position) !== this.wanted) await this.goTo(Math.floor(position), true);
    }
    if (this.playing === playing) this.pause();
  }

  pause() {
    this.playing = null;
  }
}
