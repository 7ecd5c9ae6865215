// The Proofread step: one video of a run, a frame at a time, drawn by the report's viewer.

import { AnimalButtons } from "../../report/assets/animals.js";
import { $, trackText } from "../../report/assets/dom.js";
import { Scene } from "../../report/assets/scene.js";
import { paintZones } from "../../report/assets/zones.js";
import { CONFLICT, get, getPicture, post, REFUSED } from "./api.js";
import { fillList } from "./controls.js";
import { inForce } from "./marks.js";
import { resolve, showSaving, warn } from "./notices.js";
import { addProofreadCommands } from "./proofread_commands.js";
import { paintGhost, paintPoses } from "./proofread_paint.js";
import { Queue } from "./queue.js";
import { RunStep } from "./run_step.js";
import { boxOf, cornersOf } from "./stage.js";

const SCALE_MEMORY = 30; // poses over which the 3D view keeps its scale
const CLOSE_LOOK = 180; // screen pixels across an animal

export class ProofreadStep extends RunStep {
  scene = new Scene($("#solid"), this.run);
  buttons = new AnimalButtons($("#animals"), this.run, (track) => this.choose(track));
  queue = new Queue(this);
  zones = [];
  track = null;
  keypoint = -1;
  mark = null;
  recent = [];
  lastEdit = Promise.resolve();

  constructor() {
    super("proofread");
    addProofreadCommands(this);
    $("#proof-points").onchange = ({ target }) => this.choose(this.track, target.selectedIndex);
    $("#frame-number").onchange = ({ target }) => {
      this.goTo(Math.round(target.valueAsNumber || 0));
      this.stage.canvas.focus();
    };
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

  clear() {
    Object.assign(this, { track: null, keypoint: -1, mark: null, ghost: null, zones: [] });
    this.queue.clear();
  }

  async refresh() {
    const { video, where } = this;
    this.queue.paintTimeline();
    if (video?.kind !== "video") return;
    const marks = await get("measure/marks", where);
    if (video !== this.video) return;
    this.zones = inForce(marks.zones);
    this.stage.paint();
  }

  take(shown) {
    const isEdited = shown.revision !== this.shown?.revision;
    // The choice stays with the animal if an edit took its number away.
    if (isEdited && this.pose && !shown.poses.some(({ track }) => track === this.track)) {
      this.track = shown.poses.find(({ box }) => String(box) === String(this.pose.box))?.track ?? this.track;
    }
    this.video.has3d ||= shown.poses.some(({ points }) => points.some(({ xyz }) => xyz));
    this.track ??= shown.poses[0]?.track ?? null;
    if (isEdited) {
      this.buttons.show(null, [], null); // they hold names
      this.queue.refreshSoon();
    }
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
    if (this.shown?.fromScene) paintZones(pen, view, this.zones, this.shown.fromScene);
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
