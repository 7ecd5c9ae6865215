// One position in a reel drives the picture, the 3D view, the timeline and the keypoint bars.

import { AnimalButtons, identityOf, KeypointBars } from "./animals.js";
import { frameStep, isTimed, paceOf } from "./clock.js";
import { $, trackLabel, trackText, whenText } from "./dom.js";
import { EventTimeline } from "./events.js";
import { Picture } from "./picture.js";
import { indexAt } from "./reel.js";
import { Scene } from "./scene.js";
import { Timeline } from "./timeline.js";

const PHOTOS_A_SECOND = 2;
const NEIGHBOURS = 20; // frames on either side that set the 3D view's scale

export class Player {
  playing = false;
  chosen = null; // the identity of the animal that the user chose
  followed = null; // and of the one in the 3D view, which without a choice is any that is present

  /** `onSource` hears of each file that comes into view. */
  constructor(run, onSource) {
    Object.assign(this, { run, onSource });
    this.picture = new Picture($("#picture-pane"), run, () => this.paint());
    this.scene = new Scene($("#solid"), run);
    this.timeline = new Timeline($("#timeline"), run, (position) => this.seek(position));
    this.events = new EventTimeline($("#events"), (seconds) => this.seek(seconds / this.secondsPerPosition));
    this.animals = new AnimalButtons($("#animals"), run, (identity) => this.choose(identity));
    this.bars = new KeypointBars($("#keypoints"), run);
  }

  get frame() {
    return this.reel.frames[this.index];
  }

  /** The analysis may have been given the rate of a video that has none. */
  get secondsPerPosition() {
    return this.reel.video && !isTimed(this.reel.video) ? 1 / this.run.results?.fps : 1;
  }

  open(reel, index) {
    this.play(false);
    if (reel !== this.reel) {
      this.reel = reel;
      const ends = [reel.frames[0], reel.frames.at(-1)].map(({ position }) => position * this.secondsPerPosition);
      this.events.load(reel.video?.measured, reel.video, ...ends);
      this.timeline.load(reel);
      Object.assign($("#scrubber"), { min: reel.frames[0].position, max: reel.frames.at(-1).position });
      $("#timeline-note").textContent = this.legend();
    }
    this.go(index);
  }

  choose(identity) {
    this.chosen = identity;
    this.paint();
  }

  legend() {
    const { hasConfidence, hasCorrections, stride } = this.run;
    const { video } = this.reel;
    const curve = video ? "Mean and lowest confidence, above the tracks." : "Mean confidence in each photo.";
    return [
      hasConfidence ? curve : "These keypoints came without confidences.",
      video && stride > 1 && `This is a long run, so the page holds the poses of one frame in ${stride}.`,
      "○ was not seen.",
      hasCorrections && "■ was set by a person.",
    ].filter(Boolean).join(" ");
  }

  /** Go to the nearest frame, so that the picture and the 3D view are of the same one. */
  seek(position) {
    const index = indexAt(this.reel, position);
    const [before, after] = this.reel.frames.slice(index, index + 2);
    this.go(after && after.position - position < position - before.position ? index + 1 : index);
  }

  go(index) {
    this.index = Math.max(0, Math.min(index, this.reel.frames.length - 1));
    this.position = this.frame.position;
    this.load();
    this.picture.seek(this.position);
    this.paint();
  }

  load() {
    this.picture.load(this.frame);
    if (this.frame.source === this.source) return;
    this.source = this.frame.source;
    this.chosen = this.followed = null; // each file numbers its own animals
    this.onSource(this.source);
  }

  play(playing) {
    this.playing = playing;
    $("#play").textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    this.picture.pause();
    if (!playing) return;
    if (this.index === this.reel.frames.length - 1) this.go(0);
    this.tick(performance.now());
  }

  toggle() {
    this.play(!this.playing);
    if (!this.playing) this.go(this.index);
  }

  /** The video is the clock. Without one, the wall clock is, and it waits for each picture. */
  tick(before) {
    this.request = requestAnimationFrame((now) => {
      const speed = Number($("#speed").value);
      if (this.picture.hasVideo) {
        this.position = this.picture.play(speed);
      } else if (!this.picture.isLoadingPhoto) {
        const pace = this.reel.video ? paceOf(this.reel.video) : PHOTOS_A_SECOND;
        this.position += (Math.max(now - before, 0) / 1000) * speed * pace;
      }
      this.index = indexAt(this.reel, this.position);
      if (this.index === this.reel.frames.length - 1) return this.toggle();
      this.load();
      this.paint();
      this.tick(now);
    });
  }

  /** A pose lasts until the next kept frame, but not across a stretch that was thinned out for being empty. */
  get isPastFrame() {
    const { frame, reel, run } = this;
    if (!reel.video || !(reel.frames[this.index + 1]?.number > frame.number + run.stride)) return false;
    return this.position > frame.position + run.stride * frameStep(reel.video);
  }

  paint() {
    const { frame, reel, source } = this;
    const poses = this.isPastFrame ? [] : frame.poses;
    const pose = this.follow(poses);
    const points = pose ? this.run.pointsOf(pose) : [];
    $("#position").textContent = reel.video ? whenText(frame.number, frame.time) : `photo ${this.index + 1} of ${reel.frames.length}`;
    $("#scrubber").value = this.position;
    $("#solid-name").replaceChildren(...(pose ? trackLabel(this.run, source, pose.track) : []));
    $("#solid-note").textContent = pose ? this.hint(points) : this.absence(poses);
    this.animals.show(source, poses, this.followed);
    this.bars.show(points);
    const framesPast = reel.video ? Math.floor((this.position - frame.position) / frameStep(reel.video) + 1e-3) : 0;
    this.picture.paint(poses, frame.number + Math.max(framesPast, 0));
    this.scene.show(points, pose ? [pose, ...this.neighboursOf(pose)] : []);
    this.timeline.mark(this.position);
    this.events.mark(this.position * this.secondsPerPosition);
  }

  /** The pose to show in 3D. No other animal stands in for a chosen one. */
  follow(poses) {
    const wanted = this.chosen ?? this.followed;
    let pose = poses.find((each) => identityOf(each, poses) === wanted);
    if (this.chosen === null) pose ??= poses[0];
    this.followed = pose ? identityOf(pose, poses) : this.chosen;
    return pose;
  }

  neighboursOf(pose) {
    const nearby = this.reel.video ? this.reel.frames.slice(Math.max(this.index - NEIGHBOURS, 0), this.index + NEIGHBOURS) : [];
    return nearby.flatMap((frame) => frame.poses).filter((other) => other.track === pose.track);
  }

  hint(points) {
    return points.some((point) => point.xyz) ? "Drag to turn · blue left, orange right, dashed unseen" : "No 3D for this pose";
  }

  absence(poses) {
    if (poses.length) return `${this.chosen < 0 ? "This animal" : `Track ${trackText(this.source, this.chosen)}`} is not in this frame`;
    return this.frame.empty || this.isPastFrame ? "No animal" : "Left out of this page to keep it small";
  }
}
