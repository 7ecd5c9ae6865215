// The buttons that choose an animal, and the bars of its keypoints' confidences.

import { confidenceText, element, rgb, trackLabel } from "./dom.js";

/** What tells a pose from the others of its frame: its track, or without one, its place among them. */
export const identityOf = (pose, poses) => (pose.track < 0 ? -1 - poses.indexOf(pose) : pose.track);

export class AnimalButtons {
  buttons = new Map();

  constructor(box, run, onChoose) {
    Object.assign(this, { box, run, onChoose });
  }

  /** A button lasts while its animal does, so that it keeps the focus and can be pressed during playback. */
  show(source, poses, shown) {
    const present = poses.map((pose) => identityOf(pose, poses));
    const wanted = new Set(shown === null ? present : [...present, shown]);
    for (const [identity, button] of this.buttons) {
      if (source === this.source && wanted.has(identity)) continue;
      button.remove();
      this.buttons.delete(identity);
    }
    this.source = source;
    for (const identity of wanted) {
      const button = this.buttons.get(identity) ?? this.add(identity);
      button.ariaPressed = identity === shown;
      button.classList.toggle("absent", !present.includes(identity));
    }
    if (shown !== this.shown && shown !== null) this.box.scrollLeft = this.buttons.get(shown).offsetLeft - this.box.offsetLeft;
    this.shown = shown;
  }

  add(identity) {
    const label = trackLabel(this.run, this.source, Math.max(identity, -1));
    const button = element("button", { value: identity, onclick: () => this.onChoose(identity) }, ...label);
    this.box.insertBefore(button, [...this.box.children].find((other) => Number(other.value) > identity) ?? null);
    this.buttons.set(identity, button);
    return button;
  }
}

export class KeypointBars {
  constructor(list, run) {
    this.run = run;
    this.bars = run.skeleton.names.map((name, index) => {
      const bar = element("li", {}, element("span", {}, name), element("span", {}));
      bar.style.setProperty("--side", rgb(run.colours.sides[run.skeleton.sides[index]]));
      return bar;
    });
    list.style.setProperty("--corrected", rgb(run.colours.corrected));
    list.append(...this.bars);
  }

  show(points) {
    this.bars.forEach((bar, index) => {
      const { confidence = 0, state = "missing", corrected = false } = points[index] ?? {};
      bar.style.setProperty("--share", `${confidence * 100}%`);
      bar.title = `${this.run.skeleton.names[index]}: ${state}${corrected ? ", set by a person" : ""}`;
      bar.classList.toggle("unseen", state !== "seen");
      bar.classList.toggle("corrected", corrected);
      bar.lastChild.textContent = state === "missing" ? "" : confidenceText(this.run, confidence);
    });
  }
}
