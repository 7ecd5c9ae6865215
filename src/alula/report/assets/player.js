// One position in a reel drives the picture, the 3D view, the timeline and the keypoint bars.

const PHOTOS_A_SECOND = 2;

class Player {
  video = $("#video");
  photo = $("#photo");
  scene = new Scene($("#solid"));
  timeline = new Timeline($("#timeline"), (at) => this.seek(at));
  playing = false;
  track = null;
  wanted = null; // where the video has yet to go

  /** `onSource` hears of each file that comes into view. */
  constructor(onSource) {
    this.onSource = onSource;
    this.bars = run.names.map((name, index) => {
      const bar = element("li", {}, element("span", {}, name), element("span", {}));
      bar.style.setProperty("--side", sideColour(run.sides[index]));
      return bar;
    });
    $("#keypoints").append(...this.bars);
    for (const media of [this.video, this.photo]) {
      media.onerror = () => {
        media.hidden = true;
        this.paint();
      };
    }
    this.video.onloadeddata = this.video.onseeked = () => this.cue();
  }

  open(reel, index) {
    this.play(false);
    if (reel !== this.reel) {
      this.reel = reel;
      this.timeline.load(reel);
      Object.assign($("#scrubber"), { min: reel.moments[0].at, max: reel.moments.at(-1).at });
      $("#timeline-note").textContent = this.legend();
    }
    this.go(index);
  }

  legend() {
    if (!run.hasConfidence) return "These keypoints came without confidences.";
    if (!this.reel.video) return "Mean confidence in each photo.";
    const thinned = run.stride > 1 ? ` This is a long run, so the page holds the poses of one frame in ${run.stride}.` : "";
    return `Mean confidence, shaded down to the least certain animal, above the tracks.${thinned}`;
  }

  /** Go to the nearest moment, so that the picture and the 3D view are of the same frame. */
  seek(at) {
    const index = momentIndex(this.reel, at);
    const [before, after] = this.reel.moments.slice(index, index + 2);
    this.go(after && after.at - at < at - before.at ? index + 1 : index);
  }

  go(index) {
    this.index = Math.max(0, Math.min(index, this.reel.moments.length - 1));
    const { source, at } = this.reel.moments[this.index];
    this.at = at;
    this.load(source);
    this.wanted = at;
    this.cue();
    this.paint();
  }

  /** One seek at a time: one that interrupts another can leave the wrong frame on screen. */
  cue() {
    if (!this.hasVideo || this.video.seeking || this.wanted === null) return;
    this.video.currentTime = toMedia(this.source, this.wanted);
    this.wanted = null;
  }

  get hasVideo() {
    return !this.video.hidden && this.video.readyState > 0;
  }

  load(source) {
    if (source === this.source) return;
    this.source = source;
    this.video.hidden = this.photo.hidden = true;
    if (source.url) Object.assign(isVideo(source) ? this.video : this.photo, { src: source.url, hidden: false });
    this.onSource(source);
  }

  play(playing) {
    this.playing = playing;
    $("#play").textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    this.video.pause();
    if (!playing) return;
    if (this.index === this.reel.moments.length - 1) this.go(0);
    this.tick(performance.now());
  }

  toggle() {
    this.play(!this.playing);
    if (!this.playing) this.go(this.index);
  }

  /** The video is the clock. Without one, the wall clock is. */
  tick(before) {
    this.request = requestAnimationFrame((now) => {
      const speed = Number($("#speed").value);
      if (this.hasVideo) {
        this.video.playbackRate = speed;
        if (this.video.paused && !this.video.ended) this.video.play().catch(() => {}); // a pause interrupted it
        if (this.wanted === null) this.at = this.video.ended ? Infinity : fromMedia(this.source, this.video.currentTime);
      } else {
        this.at += (Math.max(now - before, 0) / 1000) * speed * (this.reel.video?.time_scale ?? PHOTOS_A_SECOND);
      }
      this.index = momentIndex(this.reel, this.at);
      if (this.index === this.reel.moments.length - 1) return this.toggle();
      this.load(this.reel.moments[this.index].source);
      this.paint();
      this.tick(now);
    });
  }

  paint() {
    const { moments, video, period } = this.reel;
    const moment = moments[this.index];
    // A pose lasts until the next kept frame, but not across a stretch that was thinned out for being empty.
    const stale = video && moments[this.index + 1]?.frame > moment.frame + run.stride && this.at > moment.at + run.stride * period;
    const poses = stale ? [] : moment.poses;
    const pose = poses.find((each) => each.track === this.track) ?? poses[0];
    const pictured = !(this.video.hidden && this.photo.hidden);
    paintMoment($("#flat"), this.source, pictured && this.source.drawn ? [] : poses);
    $("#flat-note").textContent = pictured ? "" : "The picture is missing, or this browser cannot show it";

    const nearby = video ? moments.slice(Math.max(this.index - 20, 0), this.index + 20) : [];
    this.scene.show(pose, pose ? [pose, ...nearby.flatMap((m) => m.poses).filter((p) => p.track === pose.track)] : []);
    const solid = this.scene.points.some((point) => point.solid);
    const absent = moment.empty || stale ? "No animal" : "Left out of this page to keep it small";
    $("#solid-note").textContent = solid ? "Drag to turn · blue left, orange right, dashed unseen" : pose ? "No 3D for this pose" : absent;

    const when = video ? whenText(moment.frame, Number.isNaN(video.firstTime) ? NaN : moment.at) : null;
    $("#position").textContent = when ?? `photo ${this.index + 1} of ${moments.length}`;
    $("#scrubber").value = this.at;
    this.timeline.mark(this.at);
    this.showAnimals(poses, pose);
    this.showKeypoints(this.scene.points);
  }

  /** The buttons are rebuilt only when they change, so that they can be pressed during playback. */
  showAnimals(poses, chosen) {
    const key = `${poses.map((pose) => pose.track)}:${chosen?.track}`;
    if (key === this.buttons) return;
    this.buttons = key;
    const button = ({ track }) => {
      const onclick = () => {
        this.track = track;
        this.paint();
      };
      return element("button", { onclick, ariaPressed: track === chosen.track }, ...trackLabel(track));
    };
    $("#animals").replaceChildren(...poses.map(button));
  }

  showKeypoints(points) {
    this.bars.forEach((bar, index) => {
      const { confidence = 0, state = "missing" } = points[index] ?? {};
      bar.style.setProperty("--share", `${confidence * 100}%`);
      Object.assign(bar, { title: state, className: state === "seen" ? "" : "unseen" });
      bar.lastChild.textContent = state === "missing" ? "" : scoreText(confidence);
    });
  }
}

function trackLabel(track) {
  return [element("i", { className: "dot", style: `background: ${trackColour(track)}` }), trackName(track)];
}
