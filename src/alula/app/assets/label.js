// The Label step: the list of frames, the one that is open, and its history.

import { $, element, numberText, trackColour } from "../../report/assets/dom.js";
import { get, getPicture, latestOnly } from "./api.js";
import { Commands, fillList } from "./controls.js";
import { showDiagram } from "./diagram.js";
import { addLabelCommands } from "./label_commands.js";
import { paintAnimal, pointOf } from "./label_paint.js";
import { tell, warn } from "./notices.js";
import { Saver } from "./saver.js";
import { paintChosen, Stage } from "./stage.js";
import { study } from "./study.js";

const STATUS_SIGNS = { todo: "·", draft: "◆", done: "✓", empty: "∅" };
const POINT_SIGNS = { person: "■", model: "◆", accepted: "●" };
const MAX_UNDO = 200;

const frameName = ({ source, frame }) => (frame === null ? source : `${frame} · ${source}`);

export class LabelStep {
  commands = new Commands();
  stage = new Stage($("#label-stage"), this);
  frames = [];
  wantedId = null;
  frame = null; // {id, labels, revision}
  settled = ""; // its labels as JSON, as they were after the last change
  histories = new Map();
  animalIndex = 0;
  keypoint = -1;
  load = latestOnly(() => this.loadWanted());

  constructor() {
    this.saver = new Saver(study.id, (stored, isForeign) => this.takeStored(stored, isForeign));
    addLabelCommands(this);
    $("#frames").onchange = ({ target }) => this.open(Number(target.value));
    $("#points").onchange = ({ target }) => this.chooseKeypoint(target.selectedIndex);
  }

  get index() {
    return this.frames.findIndex(({ id }) => id === this.wantedId);
  }

  get animals() {
    return this.frame?.labels.animals ?? [];
  }

  get animal() {
    return this.animals[this.animalIndex];
  }

  get name() {
    return study.skeleton?.names[this.keypoint];
  }

  get point() {
    return pointOf(this.animal, this.name);
  }

  /** The chosen point, or else the one just placed, since placing moves the choice on. */
  get lastPoint() {
    return this.point ?? pointOf(this.animal, this.justPlaced);
  }

  get history() {
    if (this.frame && !this.histories.has(this.frame.id)) this.histories.set(this.frame.id, { past: [], future: [] });
    return this.histories.get(this.frame?.id);
  }

  async reload(id = this.wantedId) {
    if (this.skeletonRevision !== study.skeletonRevision) this.histories.clear(); // they may hold former names
    this.skeletonRevision = study.skeletonRevision;
    this.frames = await get("label/frames");
    const isUnfinished = ({ status }) => status === "todo" || status === "draft";
    const first = this.frames.find((each) => each.id === id) ?? this.frames.find(isUnfinished) ?? this.frames[0];
    this.wantedId = first?.id ?? null;
    this.showList();
    await this.open(this.wantedId);
  }

  open(id) {
    this.wantedId = $("#frames").value = id;
    if (!$("#label").hidden) history.replaceState(null, "", `#label${id === null ? "" : `/${id}`}`);
    return this.load();
  }

  step(by) {
    return this.open((this.frames[this.index + by] ?? this.frames[this.index]).id);
  }

  openUnfinished() {
    const others = [...this.frames.slice(this.index + 1), ...this.frames.slice(0, this.index)];
    const next = others.find(({ status }) => status === "todo" || status === "draft");
    if (next) this.open(next.id);
    else tell("No other frame is unfinished. Train a model, or get more frames");
  }

  async loadWanted() {
    const id = this.wantedId;
    const isNew = id !== this.frame?.id;
    if (id === null) this.frame = null;
    else {
      const before = this.settled;
      const picture = isNew && getPicture("label/picture", { id }).catch((error) => warn(error.message));
      const waiting = this.saver.waiting.get(id);
      const frame = await get("label/frame", { id });
      if (isNew) this.stage.show((await picture) ?? null, (await picture) ?? this.stage.size);
      // An answer that an edit has overtaken must not replace it.
      else if (waiting || before !== this.settled || this.stage.gesture) return this.show();
      if (waiting) {
        await this.saver.flush();
        Object.assign(frame, structuredClone(this.saver.waiting.get(id)) ?? (await get("label/frame", { id })));
      }
      this.frame = frame;
      this.settled = JSON.stringify(frame.labels);
    }
    if (isNew) this.chooseAnimal(0);
    else this.show();
  }

  takeStored(stored, isForeign) {
    const place = this.frames.findIndex(({ id }) => id === stored.id);
    if (place >= 0 && this.frames[place].status !== stored.status) {
      this.frames[place].status = stored.status;
      $("#frames").options[place].textContent = this.listText(this.frames[place]);
      this.showCounts();
    }
    if (stored.id !== this.frame?.id) return;
    this.frame.revision = stored.revision;
    if (!isForeign) return;
    this.history.past.push(this.settled);
    this.frame.labels = stored.labels;
    this.settled = JSON.stringify(stored.labels);
    this.show();
  }

  /** Change the open frame's labels, as one step to undo, and save them. */
  change(edit) {
    edit();
    this.frame.labels.empty &&= !this.animals.length;
    this.history.past = [...this.history.past.slice(-MAX_UNDO), this.settled];
    this.history.future = [];
    this.save();
  }

  travel(from, to) {
    this.history[to].push(this.settled);
    this.frame.labels = JSON.parse(this.history[from].pop());
    this.save();
    this.chooseAnimal(this.animalIndex);
  }

  save() {
    this.settled = JSON.stringify(this.frame.labels);
    this.saver.save(this.frame);
    this.animalIndex = Math.max(Math.min(this.animalIndex, this.animals.length - 1), 0);
    if (!this.animals.length) this.keypoint = 0;
    this.show();
  }

  addAnimals(added, kept = this.animals) {
    const others = kept.filter((animal) => animal.box || Object.keys(animal.points).length);
    this.change(() => Object.assign(this.frame.labels, { animals: [...others, ...added] }));
    this.chooseAnimal(others.length);
  }

  /** An animal that a person began is ready for its next keypoint. In a model's, a stray click must place nothing. */
  chooseAnimal(index) {
    this.animalIndex = index;
    this.justPlaced = null;
    const isModels = Object.values(this.animal?.points ?? {}).some(({ by }) => by !== "person");
    this.chooseKeypoint(isModels ? -1 : this.nextUnplaced(-1));
  }

  chooseKeypoint(index) {
    this.keypoint = index;
    this.show();
  }

  nextUnplaced(after) {
    return study.skeleton?.names.findIndex((name, index) => index > after && !pointOf(this.animal, name)) ?? -1;
  }

  setPoint(point) {
    if (!this.animal) this.animals.push({ points: {} });
    this.animal.points = { ...this.animal.points, [this.name]: { ...point, by: "person" } };
  }

  place(point) {
    const isNew = !this.point;
    this.change(() => this.setPoint(point));
    this.justPlaced = this.name;
    if (isNew) this.chooseKeypoint(this.nextUnplaced(this.keypoint));
  }

  askForBox(onBox) {
    this.stage.askForBox(onBox && ((box) => onBox(box).finally(() => this.show())));
    this.show();
  }

  handles() {
    return this.animals.flatMap((animal, animalIndex) =>
      study.skeleton.names.map((name, keypoint) => ({ animalIndex, keypoint, xy: pointOf(animal, name)?.xy })),
    );
  }

  chosenHandle() {
    return this.frame && this.name
      ? { animalIndex: this.animalIndex, keypoint: this.keypoint, xy: this.point?.xy }
      : null;
  }

  drag({ animalIndex, keypoint }, xy) {
    Object.assign(this, { animalIndex, keypoint });
    this.setPoint({ xy, state: this.point?.xy ? this.point.state : "visible" });
  }

  drop(handle, xy) {
    this.change(() => this.drag(handle, xy));
  }

  click(xy, handle, event) {
    if (!this.frame || !this.stage.picture) return;
    if (this.name && (!this.point?.xy || event.shiftKey)) this.place({ xy, state: "visible" });
    else if (handle) {
      this.animalIndex = handle.animalIndex;
      this.chooseKeypoint(handle.keypoint);
    } else this.chooseAnimal(this.animalIndex);
  }

  paint(pen, view) {
    this.animals.forEach((animal, index) => {
      pen.globalAlpha = index === this.animalIndex ? 1 : 0.6;
      paintAnimal(pen, view, study, animal, index);
    });
    pen.globalAlpha = 1;
    if (this.point?.xy) paintChosen(pen, view, this.point.xy, this.name);
  }

  listText(frame) {
    return `${STATUS_SIGNS[frame.status]} ${frameName(frame)}`;
  }

  showList() {
    fillList(
      $("#frames"),
      this.frames.map((frame) => [frame.id, this.listText(frame)]),
      this.wantedId,
    );
    this.showCounts();
  }

  showCounts() {
    const count = (...statuses) => numberText(this.frames.filter(({ status }) => statuses.includes(status)).length);
    $("#frame-counts").textContent =
      `${count("done", "empty")} done, ${count("draft")} to check, ${count("todo")} to do`;
  }

  show() {
    const names = study.skeleton?.names ?? [];
    const listed = this.frames.find(({ id }) => id === this.frame?.id);
    $("#frame-name").textContent = listed ? frameName(listed) + (listed.role === "held out" ? " (held out)" : "") : "";
    $("#label-empty").textContent = this.frame ? "" : emptyText();
    $("#label-hint").textContent = this.frame ? this.hint() : "";
    const textOf = (name, point = pointOf(this.animal, name)) =>
      `${POINT_SIGNS[point?.by] ?? "·"} ${name}${point && point.state !== "visible" ? ` (${point.state})` : ""}`;
    fillList(
      $("#points"),
      names.map((name, index) => [index, textOf(name)]),
      this.keypoint,
    );
    this.showAnimals();
    showDiagram(names, this.name);
    this.commands.update();
    this.stage.paint();
  }

  showAnimals() {
    const box = $("#label-animals");
    while (box.children.length > this.animals.length) box.lastChild.remove();
    this.animals.forEach((_, index) => {
      const dot = element("i", { className: "dot", style: `background: ${trackColour(study, index)}` });
      const button =
        box.children[index] ??
        box.appendChild(element("button", { onclick: () => this.chooseAnimal(index) }, dot, `Animal ${index + 1}`));
      button.ariaPressed = index === this.animalIndex;
    });
  }

  hint() {
    if (this.stage.onBox) return "Drag a box around one animal, or press Enter for the dashed one";
    if (this.frame.labels.empty) return "Marked as having no animal";
    if (this.name && !this.point?.xy)
      return `Click on ${this.name}${this.point ? "" : ", or press H if it is out of sight"}`;
    const isDraft = this.animals.some((animal) => Object.values(animal.points).some(({ by }) => by === "model"));
    return isDraft
      ? "Drag any wrong point, then accept. Until then, this frame does not train"
      : "Label every animal here, then press Enter";
  }
}

function emptyText() {
  if (!study.footage.length) return "Add photos or videos first, under Set up.";
  if (!study.skeleton) return "Choose the keypoints first, under Set up.";
  return "No frames yet. Press S to have varied frames suggested, or F to pick your own.";
}
