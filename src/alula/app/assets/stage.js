// A picture that can be zoomed and panned, on which points are dragged and boxes drawn. Positions are image pixels.
// Its `client` has paint(pen, view, width, height), handles(), chosenHandle(), drag(handle, xy), drop(handle, xy)
// and click(xy, handle, event). A handle is a point that can be moved: {xy, ...whatever tells the client which}.

import { prepare, stroke, theme } from "../../report/assets/canvas.js";
import { onScreen, viewOf } from "../../report/assets/overlay.js";

const REACH = 10; // screen pixels within which a point is hit
const SLIP = 3; // that a click may move
const MAX_SCALE = 64;
const ARROWS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };

export const cornersOf = (box) => [box.slice(0, 2), box.slice(2)];
export const boxOf = (points) =>
  [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(...points.map((point) => point[axis]))));

/** The region that is `reach` times as large as a box. */
export function squareAround([x1, y1, x2, y2], reach) {
  const side = Math.max(x2 - x1, y2 - y1, 24) * reach;
  return { x: (x1 + x2 - side) / 2, y: (y1 + y2 - side) / 2, width: side, height: side };
}

export function paintBox(pen, view, [x1, y1, x2, y2], colour, dashes = []) {
  const corners = [
    [x1, y1],
    [x2, y1],
    [x2, y2],
    [x1, y2],
    [x1, y1],
  ];
  pen.setLineDash(dashes);
  stroke(
    pen,
    corners.map((corner) => onScreen(view, corner)),
    colour,
    1.5,
  );
  pen.setLineDash([]);
}

/** Ring the chosen point, and name it. */
export function paintChosen(pen, view, xy, name) {
  const [x, y] = onScreen(view, xy);
  Object.assign(pen, { font: "bold 12px system-ui, sans-serif", textBaseline: "middle", fillStyle: theme("accent") });
  for (const [strokeStyle, lineWidth] of [
    [theme("well"), 4],
    [theme("accent"), 2],
  ]) {
    Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
    pen.arc(x, y, 10, 0, 2 * Math.PI);
    pen.stroke();
    if (lineWidth > 2) pen.strokeText(name, x + 15, y);
  }
  pen.fillText(name, x + 15, y);
}

export class Stage {
  picture = null;
  size = { width: 1, height: 1 };
  zoomed = null; // the view, unless the whole picture shows
  gesture = null;
  nudged = null;
  onBox = null; // set while a box is asked for

  constructor(canvas, client) {
    Object.assign(this, { canvas, client });
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.gesture && this.move(event);
    canvas.onpointerup = (event) => this.gesture && this.release(event);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 400), [event.offsetX, event.offsetY]);
    };
    for (const type of ["keyup", "blur"]) addEventListener(type, () => this.finishNudge());
    new ResizeObserver(() => this.paint()).observe(canvas);
  }

  get view() {
    return this.zoomed ?? this.viewOf({ x: 0, y: 0, ...this.size });
  }

  get middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  /** What Enter takes, in place of a box drawn with the mouse. */
  get middleBox() {
    const half = Math.min(...this.middle) / 2;
    return [-half, half].flatMap((offset) => this.inImage(this.middle.map((value) => value + offset)));
  }

  commands() {
    const arrows = Object.entries(ARROWS).flatMap(([arrow, step]) => [
      { key: `Shift+${arrow}`, run: (event) => this.nudge(step, event.repeat ? 6 : 1) },
      { key: `Ctrl+${arrow}`, run: () => this.pan(step.map((value) => -40 * value)) },
    ]);
    return [
      { name: "Zoom in", key: "+", run: () => this.zoom(1.5), title: "Or turn the wheel" },
      { key: "=", run: () => this.zoom(1.5) },
      { name: "Out", key: "-", run: () => this.zoom(1 / 1.5) },
      { name: "Fit", key: "0", run: () => this.lookAt(null) },
      { name: "Move point", key: "Shift+arrows" },
      { name: "Pan", key: "Ctrl+arrows" },
      ...arrows,
    ];
  }

  /** The zoom lasts from frame to frame, while the size is the same. */
  show(picture, { width, height } = picture) {
    if (picture !== this.picture) this.picture?.close();
    if (width !== this.size.width || height !== this.size.height) this.zoomed = null;
    Object.assign(this, { picture, size: { width, height } });
  }

  viewOf(region) {
    return viewOf(region, this.canvas.clientWidth, this.canvas.clientHeight);
  }

  /** Zoom to a box and its surroundings, or with null show the whole picture. */
  lookAt(box, reach = 2) {
    this.zoomed = null;
    if (box) {
      const view = this.viewOf(squareAround(box, reach));
      // Near an edge, more of the picture is worth more than an animal in the very middle.
      const held = (start, spare) => (spare > 0 ? spare / 2 : Math.max(Math.min(start, 0), spare));
      view.left = held(view.left, this.canvas.clientWidth - this.size.width * view.scale);
      view.top = held(view.top, this.canvas.clientHeight - this.size.height * view.scale);
      if (view.scale > this.view.scale) this.zoomed = view;
    }
    this.paint();
  }

  zoom(factor, [x, y] = this.middle) {
    const { left, top, scale } = this.view;
    const change = Math.min(factor, MAX_SCALE / scale);
    this.zoomed = null;
    if (scale * change > this.view.scale)
      this.zoomed = { left: x - (x - left) * change, top: y - (y - top) * change, scale: scale * change };
    this.paint();
  }

  pan([x, y], { left, top, scale } = this.view) {
    this.zoomed = { left: left + x, top: top + y, scale };
    this.paint();
  }

  askForBox(onBox) {
    this.onBox = onBox;
    this.canvas.focus();
    this.paint();
  }

  giveBox(box = this.middleBox) {
    const { onBox } = this;
    this.askForBox(null);
    return onBox(box);
  }

  /** Held to the picture, since nothing outside it can be labelled. */
  inImage([x, y]) {
    const { left, top, scale } = this.view;
    const held = (value, size) => Math.round(Math.max(-0.5, Math.min(value / scale - 0.5, size - 0.5)) * 100) / 100;
    return [held(x - left, this.size.width), held(y - top, this.size.height)];
  }

  press(event) {
    const start = [event.offsetX, event.offsetY];
    const { view } = this;
    const distance = ({ xy }) => Math.hypot(...onScreen(view, xy).map((value, axis) => value - start[axis]));
    const near = this.client.handles().filter((handle) => handle.xy && distance(handle) <= REACH);
    const handle = event.button ? undefined : near.sort((a, b) => distance(a) - distance(b))[0];
    this.gesture = { start, view, handle, drawsBox: Boolean(this.onBox) && !event.button, moved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  move({ offsetX, offsetY }) {
    const { gesture } = this;
    const shift = [offsetX - gesture.start[0], offsetY - gesture.start[1]];
    gesture.moved ||= Math.hypot(...shift) > SLIP;
    if (!gesture.moved) return;
    if (gesture.drawsBox) {
      gesture.box = boxOf([this.inImage(gesture.start), this.inImage([offsetX, offsetY])]);
    } else if (gesture.handle) {
      gesture.xy = this.inImage([offsetX, offsetY]);
      this.client.drag(gesture.handle, gesture.xy);
    } else this.pan(shift, gesture.view);
    this.paint();
  }

  release(event) {
    const { start, handle, box, xy, moved, drawsBox } = this.gesture;
    this.gesture = null;
    if (box) this.giveBox(box);
    else if (xy) this.client.drop(handle, xy);
    else if (!moved && !drawsBox && !event.button) this.client.click(this.inImage(start), handle, event);
  }

  /** Move the chosen point by some pixels of the screen. One without a position starts in the middle. */
  nudge(step, pixels) {
    this.nudged ??= this.client.chosenHandle();
    if (!this.nudged) return;
    const start = this.nudged.xy ? onScreen(this.view, this.nudged.xy) : this.middle;
    this.nudged.xy = this.inImage(start.map((value, axis) => value + step[axis] * pixels));
    this.client.drag(this.nudged, this.nudged.xy);
    this.paint();
  }

  finishNudge() {
    const { nudged } = this;
    this.nudged = null;
    if (nudged) this.client.drop(nudged, nudged.xy);
  }

  paint() {
    if (!this.canvas.clientWidth) return;
    const { pen, width, height } = prepare(this.canvas);
    const { view, size } = this;
    pen.imageSmoothingEnabled = view.scale < 8;
    if (this.picture)
      pen.drawImage(this.picture, view.left, view.top, size.width * view.scale, size.height * view.scale);
    this.client.paint(pen, view, width, height);
    if (this.onBox) paintBox(pen, view, this.gesture?.box ?? this.middleBox, theme("accent"), [6, 5]);
  }
}
