// The photo or video in the viewer, with the skeletons over it unless it is an overlay.

import { prepare } from "./canvas.js";
import { frameStep, fromMediaTime, isTimed, toMediaTime } from "./clock.js";
import { paintPose, paintTag, regionAround, viewOf } from "./overlay.js";
import { paintZones, ZONES_LOST } from "./zones.js";

const PROBLEMS = {
  photo: "The picture is missing, or this browser cannot show it",
  video: "The video is missing, or this browser cannot play its format (HEVC, AVI, TIFF or GIF, say)",
  codec: "This browser cannot play this video's format (HEVC, say). It can play a run's overlays",
  untimed: "Without a frame rate, these keypoints cannot be matched to the video",
  skipped: "This browser cannot stop on this frame of the video",
};

/** What shows a frame: {url, isVideo}, or {problem}. A folder of numbered frames has a file for each. */
export function mediaOf(source, frameNumber) {
  const file = source.frameFiles?.[frameNumber];
  if (file) return { url: `${source.url}/${file}`, isVideo: false };
  if (!source.url) return { problem: source.isVideo ? PROBLEMS.video : PROBLEMS.photo };
  if (source.isVideo && !source.isOverlay && !isTimed(source)) return { problem: PROBLEMS.untimed };
  return { url: source.url, isVideo: source.isVideo };
}

/** Whether a video element's `seconds` lie in another frame than the one at `position`. */
export const missesFrame = (source, seconds, position) => Math.abs(fromMediaTime(source, seconds) - position) > frameStep(source) / 2;

export class Picture {
  media = {};
  problem = null; // why there is nothing to show
  pending = null; // the position that the video has yet to go to
  target = null; // the position that it was last sent to, until it plays on
  presented = null; // the media time of the frame that came on screen since, if the browser told

  /** `onChange` is called when the pane needs painting again. */
  constructor(pane, run, onChange) {
    this.run = run;
    [this.video, this.photo, this.canvas, this.note] = ["video", "img", "canvas", ".note"].map((part) => pane.querySelector(part));
    const fail = (media, problem) => {
      if (media === this.element) this.problem = problem;
      onChange();
    };
    this.photo.onerror = () => fail(this.photo, PROBLEMS.photo);
    this.video.onerror = () => fail(this.video, PROBLEMS.video);
    this.photo.onload = onChange;
    // With a sound track that it can play, a browser gives no error for pictures that it cannot.
    this.video.onloadedmetadata = () => this.video.videoWidth || fail(this.video, PROBLEMS.codec);
    this.video.onloadeddata = this.video.onseeked = () => {
      this.cue();
      onChange();
    };
    // An MP4 that starts late is first taken to end early, which cuts a seek short.
    this.video.ondurationchange = () => this.target !== null && this.seek(this.pending ?? this.target);
    const watchFrames = () =>
      this.video.requestVideoFrameCallback?.((_, { mediaTime }) => {
        this.presented = mediaTime;
        if (this.video.paused) onChange();
        watchFrames();
      });
    watchFrames();
  }

  get element() {
    return this.media.isVideo ? this.video : this.photo;
  }

  /** Whether a video is loaded, which then sets the pace of playing. */
  get hasVideo() {
    return Boolean(this.media.isVideo) && !this.problem && this.video.readyState > 0;
  }

  get isLoadingPhoto() {
    return this.element === this.photo && !this.problem && !this.photo.complete;
  }

  /** Browsers land beside some frames of an MP4 that has no edit list. */
  get isOnWrongFrame() {
    const { video, source, target } = this;
    if (!this.hasVideo || source.isOverlay || target === null || this.pending !== null || video.seeking) return false;
    return missesFrame(source, video.currentTime, target) || missesFrame(source, this.presented ?? video.currentTime, target);
  }

  load(frame) {
    const media = mediaOf(frame.source, frame.number);
    if (frame.source === this.source && media.url === this.media.url) return;
    Object.assign(this, { source: frame.source, media, problem: media.problem, target: null });
    if (media.url) this.element.src = media.url;
  }

  seek(position) {
    this.pending = position;
    this.cue();
  }

  /** One seek at a time: one that interrupts another can leave the wrong frame on screen. */
  cue() {
    if (!this.hasVideo || this.video.seeking || this.pending === null) return;
    this.video.currentTime = toMediaTime(this.source, this.pending);
    Object.assign(this, { target: this.pending, pending: null, presented: null });
  }

  /** Keep the video playing, and return its position. */
  play(speed) {
    this.video.playbackRate = speed;
    this.target = null;
    if (this.video.paused && !this.video.ended) this.video.play().catch(() => {}); // a pause interrupted it
    return this.pending ?? (this.video.ended ? Infinity : fromMediaTime(this.source, this.video.currentTime));
  }

  pause() {
    this.video.pause();
  }

  paint(poses, frameNumber) {
    const { run, source, element: shown } = this;
    const problem = this.problem ?? (this.isOnWrongFrame ? PROBLEMS.skipped : null);
    this.note.textContent = problem ?? "";
    for (const media of [this.video, this.photo]) media.hidden = media !== shown || Boolean(this.problem);
    shown.style.opacity = problem ? 0 : 1; // a video that is out of the layout reports no frames

    const { pen, width, height } = prepare(this.canvas);
    const size = this.size();
    const view = viewOf(size ? { x: 0, y: 0, ...size } : regionAround(run, poses), width, height);
    // Stretched to the size that the keypoints refer to, whatever shape the browser gives its pixels.
    if (size) Object.assign(shown.style, { width: `${size.width * view.scale}px`, height: `${size.height * view.scale}px` });
    if (size && source.measured?.zones?.length) this.paintZonesAt(pen, view, frameNumber);
    if (source.isOverlay && !problem) return;
    for (const pose of poses) paintPose(pen, run, pose, view);
    for (const pose of poses) {
      const needsTag = source.isVideo || poses.length > 1 || pose.track in source.trackNames;
      if (needsTag && pose.track >= 0) paintTag(pen, run, source, pose, view, width, height);
    }
  }

  /** Where the camera moved, they follow the scene. */
  paintZonesAt(pen, view, frameNumber) {
    const { zones, camera } = this.source.measured;
    const fromScene = camera?.maps[Math.min(Math.round((frameNumber - camera.first) / camera.stride), camera.maps.length - 1)];
    if (camera && !fromScene) this.note.textContent ||= ZONES_LOST;
    else paintZones(pen, view, zones, fromScene);
  }

  /** In the keypoints' pixels. Other tools' tables may not state it. */
  size() {
    if (this.source.width) return { width: this.source.width, height: this.source.height };
    const { videoWidth, videoHeight, naturalWidth, naturalHeight } = this.element;
    const size = { width: videoWidth ?? naturalWidth, height: videoHeight ?? naturalHeight };
    return size.width && !this.problem ? size : null;
  }
}
