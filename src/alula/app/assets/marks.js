// The zones and the ruler of one photo or video, as they are drawn, changed and saved.
// A zone is {name, polygon, keypoint, shared} and a ruler {points, length, unit, shared}, in the first frame's pixels.

import { theme } from "../../report/assets/canvas.js";
import { onScreen } from "../../report/assets/overlay.js";
import { inFrame, paintCaption, paintEdged, paintZones, ZONE_COLOUR } from "../../report/assets/zones.js";
import { CONFLICT, get, post, REFUSED } from "./api.js";
import { resolve, showSaving, warn } from "./notices.js";
import { paintChosen } from "./stage.js";

const MAX_UNDO = 200;
const RULER_COLOUR = "#fde047";

export const isZone = (mark) => "polygon" in mark;
export const cornersOfMark = (mark) => mark.polygon ?? mark.points;
export const markName = (mark) => (isZone(mark) ? mark.name : `Ruler, ${mark.length} ${mark.unit}`);
export const halfway = (a, b) => a.map((value, axis) => Math.round(50 * (value + b[axis])) / 100);

/** A source's own zone replaces a shared one of its name, and its own ruler the shared ruler. */
export const inForce = (marks) =>
  marks.filter((mark) => !mark.shared || !marks.some((other) => !other.shared && other.name === mark.name));

export class Marks {
  all = [];
  changed = []; // what differs from the last analysis
  chosen = null;
  corner = -1;
  draft = null; // the one that is being drawn
  past = [];
  future = [];
  lastSave = Promise.resolve();

  /** `onChange` is called when they need showing again. */
  constructor(where, onChange) {
    Object.assign(this, { where, onChange });
  }

  get canEdit() {
    return Boolean(this.revision);
  }

  /** Take them from the disk. Undo does not reach back past a change made elsewhere. */
  load() {
    return this.inTurn(() => this.read());
  }

  inTurn(work) {
    this.lastSave = this.lastSave.then(work, work);
    return this.lastSave;
  }

  async read() {
    const { zones, rulers, revision, changed, fault } = await get("measure/marks", this.where);
    if (revision !== this.revision || fault) {
      Object.assign(this, { all: [...zones, ...rulers], chosen: null, past: [], future: [] });
      this.saved = JSON.stringify(this.all);
    }
    Object.assign(this, { revision, changed, fault });
    this.onChange();
  }

  choose(chosen, corner = -1) {
    Object.assign(this, { chosen, corner });
    this.onChange();
  }

  /** Save them as they stand, as one step to undo. */
  save() {
    return this.inTurn(async () => {
      const [before, text] = [this.saved, JSON.stringify(this.all)];
      if (text === before) return;
      await this.send(text);
      Object.assign(this, { past: [...this.past.slice(-MAX_UNDO), before], future: [] });
    }).finally(this.onChange);
  }

  /** Undo from "past" to "future", or redo the other way. */
  travel(from, to) {
    return this.inTurn(async () => {
      if (!this[from].length) return;
      const before = this.saved;
      await this.send(this[from].at(-1));
      this[from].pop();
      this[to].push(before);
      this.restore();
    }).finally(this.onChange);
  }

  restore() {
    const place = this.all.indexOf(this.chosen);
    this.all = JSON.parse(this.saved);
    this.choose(this.draft ?? this.all[place] ?? null);
  }

  /** If it fails, the page shows what the disk holds. */
  async send(text) {
    const all = JSON.parse(text);
    const marks = { zones: all.filter(isZone), rulers: all.filter((mark) => !isZone(mark)) };
    showSaving("marks", "saving");
    try {
      const { revision, changed, copies } = await post("measure/save_marks", {
        ...this.where,
        revision: this.revision,
        ...marks,
      });
      Object.assign(this, { revision, changed, saved: text });
      showSaving("marks", "saved");
      resolve("marks");
      if (copies.length)
        warn(`Your own file, with its comments and layout, is kept as ${copies.join(" and ")}`, "copies");
    } catch (error) {
      showSaving("marks", error.status === REFUSED || error.status === CONFLICT ? "saved" : "failed");
      warn(`That change was not made. ${error.message}`, "marks", { Close: () => showSaving("marks", "saved") });
      this.restore();
      if (error.status === CONFLICT) await this.read();
      throw Object.assign(error, { isReported: true });
    }
  }

  /** Every corner, and the middle of each of the chosen zone's sides, which becomes a corner when dragged. */
  handles() {
    const marks = this.draft
      ? [this.draft]
      : inForce(this.all).toSorted((a, b) => (b === this.chosen) - (a === this.chosen));
    const corners = marks.flatMap((mark) => cornersOfMark(mark).map((xy, corner) => ({ mark, corner, xy })));
    const polygon = (!this.draft && this.chosen?.polygon) || [];
    const middles = polygon.map((xy, corner) => ({
      mark: this.chosen,
      corner,
      xy: halfway(polygon.at(corner - 1), xy),
      isMiddle: true,
    }));
    return [...corners, ...middles];
  }

  drag(handle, xy) {
    cornersOfMark(handle.mark).splice(handle.corner, handle.isMiddle ? 0 : 1, xy);
    handle.isMiddle = false;
    Object.assign(this, { chosen: handle.mark, corner: handle.corner });
  }

  /** The last zone drawn that holds a point. */
  zoneAt([x, y]) {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const holds = ({ polygon }) => pen.isPointInPath(new Path2D(`M${polygon.join("L")}Z`), x, y);
    return inForce(this.all).filter(isZone).findLast(holds) ?? null;
  }

  paint(pen, view, fromScene, withHandles) {
    const marks = inForce(this.all);
    const placed = (mark) => cornersOfMark(mark).map((xy) => onScreen(view, inFrame(fromScene, xy)));
    if (this.chosen?.polygon) {
      pen.fillStyle = `${ZONE_COLOUR}30`;
      pen.fill(new Path2D(`M${placed(this.chosen).join("L")}`));
    }
    paintZones(pen, view, marks.filter(isZone), fromScene);
    for (const ruler of marks.filter((mark) => !isZone(mark))) {
      const ends = placed(ruler);
      const [x, y] = halfway(...ends);
      paintEdged(pen, ends, RULER_COLOUR, 1.5);
      paintCaption(pen, `${ruler.length} ${ruler.unit}`, [x + 6, y - 10], RULER_COLOUR);
    }
    if (this.draft) paintEdged(pen, placed(this.draft), theme("accent"), 1.5);
    if (!withHandles) return;
    Object.assign(pen, { strokeStyle: theme("well"), lineWidth: 1 });
    for (const { mark, xy, isMiddle } of this.handles()) {
      const half = mark === this.chosen && !isMiddle ? 4 : 2.5;
      const square = [...onScreen(view, xy).map((value) => value - half), 2 * half, 2 * half];
      pen.fillStyle = isMiddle ? theme("text") : isZone(mark) ? ZONE_COLOUR : RULER_COLOUR;
      pen.fillRect(...square);
      pen.strokeRect(...square);
    }
    const xy = this.chosen && cornersOfMark(this.chosen)[this.corner];
    if (xy) paintChosen(pen, view, xy, "");
  }
}
