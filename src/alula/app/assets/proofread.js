// The Proofread step: one video of a run, a frame at a time, drawn by the report's viewer.

import { AnimalButtons } from "../../report/assets/animals.js";
import { $, trackText } from "../../report/assets/dom.js";
import { Scene } from "../../report/assets/scene.js";
import { CONFLICT, get, getPicture, latestOnly, post, REFUSED } from "./api.js";
import { Commands, fillList } from "./controls.js";
import { resolve, showSaving, warn } from "./notices.js";
import { addProofreadCommands } from "./proofread_commands.js";
import { paintGhost, paintPoses } from "./proofread_paint.js";
import { Queue } from "./queue.js";
import { boxOf, cornersOf, Stage } from "./stage.js";
import { study } from "./study.js";

const UNTIMED_FPS = 25;
const SCALE_MEMORY = 30; // poses over which the 3D view keeps its scale
const CLOSE_LOOK = 180; // screen pixels across an animal

export class ProofreadStep {
  run = {
    colours: study.colours,
    hasConfidence: true,
    stride: 1,
    skeleton: { names: [], edges: [] },
    pointsOf: (pose) => pose.points,
  };
  commands = new Commands();
  stage = new Stage($("#proof-stage"), this);
  scene = new Scene($("#solid"), this.run);
  buttons = new AnimalButtons($("#animals"), this.run, (track) => this.choose(track));
  queue = new Queue(this);
  where = {}; // {run, source}
  video = null;
  wanted = 0;
  shown = null; // {frame, time, poses, revision, canUndo, canRedo}
  track = null;
  keypoint = -1;
  mark = null;
  recent = [];
  lastEdit = Promise.resolve();
  load = latestOnly(() => this.loadWanted());

  constructor() {
    addProofreadCommands(this);
    $("#run").onchange = () => this.open($("#run").value);
    $("#source").onchange = () => this.open(this.where.run, $("#source").value);
    $("#proof-points").onchange = ({ target }) => this.choose(this.track, target.selectedIndex);
    $("#frame-number").onchange = ({ target }) => {
      this.goTo(Math.round(target.valueAsNumber || 0));
      this.stage.canvas.focus();
    };
  }

  get poses() {
    return this.shown?.poses ?? [];
  }

  get pose() {
    return this.poses.find(({ track }) => track === this.track);
  }

  get name() {
    return this.run.skeleton.names[this.keypoint];
  }

  /** The model's guesses would bury a small animal, so they wait for a close look or a chosen keypoint. */
  get showsUnseen() {
    const [x1, y1, x2, y2] = this.pose?.box ?? [0, 0, 0, 0];
    return Boolean(this.name) || Math.max(x2 - x1, y2 - y1) * this.stage.view.scale > CLOSE_LOOK;
  }

  /** A run that was made since the last look opens by itself. */
  async reload(run, source, frame) {
    const made = this.knownRuns && study.runs.find((name) => !this.knownRuns.includes(name));
    this.knownRuns = study.runs;
    fillList(
      $("#run"),
      study.runs.map((name) => [name, name]),
      made ?? this.where.run ?? run,
    );
    $("#proof-empty").textContent = study.runs.length
      ? ""
      : "Nothing to proofread yet. Under Train, predict with a model. Or add a run's folder under Set up.";
    if (!study.runs.length) return this.show();
    if ($("#run").value !== this.where.run || !this.video)
      return this.open($("#run").value, source, Number(frame) || 0);
    fillList(
      $("#source"),
      (await get("proofread/run", { run: this.where.run })).sources.map((name) => [name, name]),
    );
    await this.load();
    this.queue.paintTimeline();
  }

  async open(run, source, frame = 0) {
    this.pause();
    const where = { run };
    Object.assign(this, { where, video: null, shown: null, track: null, keypoint: -1, mark: null, ghost: null });
    this.queue.clear();
    this.stage.show(null, this.stage.size);
    this.show();
    const { skeleton, sources } = await get("proofread/run", where);
    if (where !== this.where) return;
    fillList(
      $("#source"),
      sources.map((name) => [name, name]),
      source,
    );
    $("#proof-empty").textContent = sources.length ? "" : "This run has no finished file yet.";
    if (!sources.length) return;
    where.source = $("#source").value;
    const video = await get("proofread/source", where);
    if (where !== this.where) return;
    this.run.skeleton = skeleton;
    this.video = { ...video, trackNames: {} };
    await this.goTo(frame);
  }

  /** To the next frame, or from a photo to the next file. */
  step(by) {
    if (this.video.lastFrame > this.video.firstFrame) return this.goTo(this.wanted + by);
    const next = $("#source").options[$("#source").selectedIndex + by];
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
    const isEdited = shown.revision !== this.shown?.revision;
    // The choice stays with the animal if an edit took its number away.
    if (isEdited && this.pose && !shown.poses.some(({ track }) => track === this.track)) {
      this.track = shown.poses.find(({ box }) => String(box) === String(this.pose.box))?.track ?? this.track;
    }
    this.shown = shown;
    Object.assign(video.trackNames, shown.trackNames);
    for (const track of Object.keys(video.trackNames)) if (!(track in shown.trackNames)) delete video.trackNames[track];
    video.has3d ||= shown.poses.some(({ points }) => points.some(({ xyz }) => xyz));
    this.track ??= shown.poses[0]?.track ?? null;
    if (isEdited) {
      this.buttons.show(null, [], null); // they hold names
      this.queue.refreshSoon();
    }
    this.show();
    this.remember();
  }

  /** In the address, for a reload. Browsers limit how often that may change. */
  remember() {
    clearTimeout(this.rememberTimer);
    const parts = [this.where.run, this.where.source, this.wanted].map(encodeURIComponent);
    this.rememberTimer = setTimeout(
      () => $("#proofread").hidden || history.replaceState(null, "", `#proofread/${parts.join("/")}`),
      300,
    );
  }

  /** Go to a doubt, with the animal that it is to be compared with in an inset. */
  async visit({ kind, track, frame, before, other }) {
    const earlier = { ...this.where, frame: before };
    this.pause();
    this.ghost?.picture?.close();
    this.ghost = null;
    if (kind !== "short" && kind !== "faint") {
      // The earlier picture first, so that the video is read forwards.
      const [{ poses }, picture] = await Promise.all([
        get("proofread/frame", earlier),
        getPicture("proofread/picture", earlier).catch(() => null),
      ]);
      if (this.queue.doubt?.frame !== frame) return; // the user has moved on
      const pose = poses.find((each) => each.track === (other < 0 ? track : other));
      this.ghost = pose && { ...pose, picture, caption: `${trackText(this.video, pose.track)} in frame ${before}` };
    }
    this.track = track;
    await this.goTo(frame);
    const corners = [this.pose, this.ghost].filter(Boolean).flatMap(({ box }) => cornersOf(box));
    if (corners.length) this.stage.lookAt(boxOf(corners), 3);
    this.show();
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
        $("#speed").value;
      then = now;
      if (this.playing === playing && Math.floor(position) !== this.wanted) await this.goTo(Math.floor(position), true);
    }
    if (this.playing === playing) this.pause();
  }

  pause() {
    this.playing = null;
  }

  toggleMark() {
    this.mark = this.mark === null ? this.shown.frame : null;
    this.show();
  }

  choose(track, keypoint = this.keypoint) {
    Object.assign(this, { track, keypoint });
    this.show();
  }

  chooseNextAnimal() {
    const tracks = this.poses.map(({ track }) => track).sort((a, b) => a - b);
    this.choose(tracks.find((track) => track > this.track) ?? tracks[0]);
  }

  askForBox(onBox) {
    this.pause();
    this.stage.askForBox(onBox);
    this.show();
  }

  edit(name, fields = {}) {
    return this.save("proofread/edit", { name, arguments: fields });
  }

  /** Send a correction after those before it. The page then shows what the disk holds, whatever happened. */
  save(path, fields) {
    const { where } = this;
    const send = async () => {
      showSaving("run", "saving");
      try {
        const result = await post(path, { ...where, revision: this.shown.revision, ...fields });
        showSaving("run", "saved");
        for (const topic of ["general", "run"]) resolve(topic);
        if (fields.arguments?.first !== undefined) this.mark = null;
        return result;
      } catch (error) {
        const state = error.status === REFUSED || error.status === CONFLICT ? "saved" : "failed";
        showSaving("run", state);
        const retry = state === "failed" && where === this.where && { "Try again": () => this.save(path, fields) };
        warn(`That correction was not made. ${error.message}`, "run", {
          ...retry,
          Close: () => showSaving("run", "saved"),
        });
        throw Object.assign(error, { isReported: true });
      } finally {
        await this.load().catch(() => {}); // the notice about the server says why
      }
    };
    this.pause();
    this.lastEdit = this.lastEdit.then(send, send);
    return this.lastEdit;
  }

  movePoint({ frame, track, keypoint }, position) {
    return this.edit("move_point", { frame, track, keypoint: this.run.skeleton.names[keypoint], position });
  }

  /** Those that are drawn: every animal's seen points, and the chosen animal's others too. */
  handles() {
    return this.poses.flatMap(({ track, points }) =>
      points.flatMap(({ xy, state }, keypoint) =>
        state === "seen" || (track === this.track && this.showsUnseen)
          ? [{ frame: this.shown.frame, track, keypoint, xy }]
          : [],
      ),
    );
  }

  chosenHandle() {
    return this.pose && this.name
      ? this.handles().find(({ track, keypoint }) => track === this.track && keypoint === this.keypoint)
      : null;
  }

  drag({ track, keypoint }, xy) {
    this.pause();
    Object.assign(this, { track, keypoint });
    if (this.pose) Object.assign(this.pose.points[keypoint], { xy, state: "seen", corrected: true });
  }

  drop(handle, xy) {
    this.movePoint(handle, xy);
  }

  click([x, y], handle, event) {
    const chosen = this.chosenHandle();
    if (chosen && (event.shiftKey || !chosen.xy)) return this.movePoint(chosen, [x, y]);
    const around = this.poses.find(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    this.choose((handle ?? around ?? this).track, handle?.keypoint ?? -1);
  }

  paint(pen, view, width, height) {
    paintPoses(pen, view, this, width, height);
    if (this.ghost && this.queue.current) paintGhost(pen, view, this.run, this.ghost);
  }

  show() {
    const { shown, pose } = this;
    const points = pose?.points ?? [];
    if (shown && document.activeElement !== $("#frame-number")) $("#frame-number").value = shown.frame;
    const marked = this.mark === null ? "" : ` · marked ${this.mark}`;
    $("#position").value = shown
      ? `of ${this.video.lastFrame}${shown.time === null ? "" : ` · ${shown.time.toFixed(2)} s`}${marked}`
      : "";
    $("#proof-hint").textContent = this.hint();
    this.buttons.show(this.video, this.poses, shown && this.track);
    const textOf = (name, point) =>
      point
        ? `${point.corrected ? "■" : point.state === "seen" ? "●" : "○"} ${name}  ${point.confidence.toFixed(2)}`
        : name;
    fillList(
      $("#proof-points"),
      this.run.skeleton.names.map((name, index) => [index, textOf(name, points[index])]),
      this.keypoint,
    );
    this.recent = [...this.recent.slice(-SCALE_MEMORY), pose].filter((each) => each?.track === this.track);
    $("#solid-pane").hidden = !this.video?.has3d;
    this.scene.show(points, this.recent);
    if (shown) this.queue.mark(shown.frame);
    this.commands.update();
    this.stage.paint();
  }

  hint() {
    if (this.stage.onBox) return "Drag a box around the missed animal, or press Enter for the dashed one";
    if (this.pictureFault) return this.pictureFault;
    const chosen = this.chosenHandle();
    return (
      this.queue.advice || (chosen ? `${chosen.xy ? "Drag, or Shift+click," : "Click"} to place ${this.name}` : "")
    );
  }
}
