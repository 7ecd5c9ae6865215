// The Measure step: zones and a ruler on a run's photo or video, and the results, drawn by the report's viewer.

import { $, element, pathLabel, whenText } from "../../report/assets/dom.js";
import { EventTimeline } from "../../report/assets/events.js";
import { paintPose, paintTag } from "../../report/assets/overlay.js";
import { outdatedText, ResultsView, resultsOf } from "../../report/assets/results.js";
import { ZONES_LOST } from "../../report/assets/zones.js";
import { get, getPicture, latestOnly } from "./api.js";
import { fillList } from "./controls.js";
import { cornersOfMark, inForce, isZone, Marks, markName } from "./marks.js";
import { addMeasureCommands, finishDraft } from "./measure_commands.js";
import { RunStep } from "./run_step.js";
import { isBusy, startJob, study } from "./study.js";

const SAME_VIEW = [1, 0, 0, 0, 1, 0];
const NO_ANALYSIS = { results: null, boris: [] };

export class MeasureStep extends RunStep {
  marks = new Marks();
  analysis = NO_ANALYSIS; // the results, and some of the options that gave them
  events = new EventTimeline($("#events"), (time) => this.goToTime(time));
  resultsView = new ResultsView($("#results"), this.run);
  refresh = latestOnly(() => this.loadAnalysis());
  seekTime = latestOnly(() => this.loadTime());

  constructor() {
    super("measure");
    addMeasureCommands(this);
    $("#marks").onchange = ({ target }) => this.marks.choose(this.marks.all[target.selectedIndex]);
  }

  /** Marks are in the first frame's pixels, so they can be changed only in a frame with its view. */
  get canDraw() {
    return this.marks.canEdit && SAME_VIEW.every((value, place) => value === this.shown?.fromScene?.[place]);
  }

  get isUntimed() {
    return this.video?.kind === "video" && this.video.firstTime === null;
  }

  /** A frame's time, which for a video without times is by the rate that the analysis was given. */
  timeOf(frame, time) {
    return time ?? (this.isUntimed && this.analysis.results?.fps ? frame / this.analysis.results.fps : NaN);
  }

  clear() {
    this.marks = new Marks(this.where, () => this.show());
    this.showAnalysis(NO_ANALYSIS);
  }

  take() {}

  async loadAnalysis() {
    const { video, where } = this;
    if (!video) return;
    await this.marks.load();
    const analysis = await get("measure/results", where);
    if (video !== this.video) return;
    // The same results stay as they are, with the timeline's zoom.
    const isNew = JSON.stringify(analysis) !== JSON.stringify(this.analysis);
    if (isNew) this.showAnalysis(analysis);
    this.show();
    if (!isNew || !this.resultsView.measured?.paths?.length) return;
    const picture = await getPicture("proofread/picture", { ...where, frame: video.firstFrame }).catch(() => null);
    if (video === this.video) this.resultsView.showPicture(picture);
  }

  showAnalysis(analysis) {
    const { video } = this;
    this.analysis = analysis;
    this.resultsView.picture?.close();
    this.resultsView.show(analysis.results, video);
    this.events.load(
      resultsOf(analysis.results, video?.name),
      video,
      video && this.timeOf(video.firstFrame, video.firstTime),
    );
    const rows = analysis.boris.map((file) => {
      const onclick = () => this.measure({ boris: analysis.boris.filter((other) => other !== file) });
      const remove = element(
        "button",
        { onclick, ariaLabel: `Remove ${file}`, title: "Measure again without it" },
        "×",
      );
      return element("li", { className: "bar" }, pathLabel(file), remove);
    });
    $("#boris").replaceChildren(...rows);
  }

  /** Start the analysis, once the marks are on disk. */
  async measure(changes = {}) {
    await this.marks.lastSave.catch(() => {}); // a refused change was reported
    await startJob({ kind: "measure", run_name: this.where.run, ...changes });
  }

  goToTime(time) {
    this.wantedTime = time;
    return this.seekTime();
  }

  async loadTime() {
    const { where, wantedTime: time } = this;
    const frame = this.isUntimed
      ? Math.round(time * this.analysis.results.fps)
      : await get("proofread/frame_at", { ...where, time });
    if (where === this.where) await this.goTo(frame);
  }

  handles() {
    return this.canDraw ? this.marks.handles() : [];
  }

  chosenHandle() {
    const { chosen, corner } = this.marks;
    return this.handles().find((handle) => handle.mark === chosen && handle.corner === corner);
  }

  drag(handle, xy) {
    this.pause();
    this.marks.drag(handle, xy);
  }

  drop() {
    return this.marks.draft ? this.show() : this.marks.save();
  }

  click(xy, handle) {
    const { marks } = this;
    if (!this.canDraw) return;
    if (!marks.draft)
      return marks.choose(handle?.mark ?? marks.zoneAt(xy), handle && !handle.isMiddle ? handle.corner : -1);
    const corners = cornersOfMark(marks.draft);
    const isWhole = () => !isZone(marks.draft) && corners.length === 2;
    if (!handle && !isWhole()) marks.choose(marks.draft, corners.push(xy) - 1);
    if (isWhole() || (handle?.corner === 0 && corners.length > 2)) return finishDraft(this);
  }

  paint(pen, view, width, height) {
    pen.globalAlpha = this.marks.draft ? 0.4 : 1;
    for (const pose of this.poses) paintPose(pen, this.run, pose, view);
    for (const pose of this.poses) if (pose.track >= 0) paintTag(pen, this.run, this.video, pose, view, width, height);
    pen.globalAlpha = 1;
    if (this.shown?.fromScene) this.marks.paint(pen, view, this.shown.fromScene, this.canDraw);
  }

  show() {
    const { marks, shown } = this;
    const used = inForce(marks.all);
    const scope = (mark) => (used.includes(mark) ? (mark.shared ? "all files" : "this file") : "not for this file");
    const textOf = (mark) => [markName(mark), mark.keypoint, scope(mark)].filter(Boolean).join(" · ");
    fillList(
      $("#marks"),
      marks.all.map((mark, place) => [place, textOf(mark)]),
      marks.all.indexOf(marks.chosen),
    );
    const time = shown && this.timeOf(shown.frame, shown.time);
    $("#measure-position").value = shown ? whenText(shown.frame, time) : "";
    if (shown) this.events.mark(time);
    $("#measure-hint").textContent = this.hint();
    const [status, isWarning] = this.status();
    if ($("#measured").textContent !== status) $("#measured").textContent = status;
    $("#measured").className = isWarning ? "notice" : "muted";
    this.commands.update();
    this.rateCommand.button.hidden = !this.isUntimed;
    this.stage.paint();
  }

  /** How the results stand, and whether that is a warning. */
  status() {
    const { results } = this.analysis;
    if (isBusy() && study.job.kind === "measure") return ["Measuring…"];
    if (!this.marks.canEdit && !this.marks.fault) return [""];
    if (this.marks.fault) return [`${this.marks.fault}. Put that file right to draw and measure.`, true];
    if (results?.fault) return [`The results cannot be shown. ${results.fault}`, true];
    if (this.isUntimed && !results?.fps)
      return ["This video states no frame rate. Give it (F) to time its events.", true];
    if (!this.resultsView.measured) return ["Not measured yet. Draw any zones and a ruler, and press Measure."];
    const changed = [...results.changed, ...this.marks.changed];
    if (changed.length) return [`${outdatedText(changed)} Measure again.`, true];
    const isUnknown = this.resultsView.measured.summary.camera === "unknown";
    return [`Up to date.${isUnknown ? " If the camera never moved, say so (K) to get speeds and visits." : ""}`];
  }

  hint() {
    const { all, chosen, draft } = this.marks;
    if (!this.shown) return "";
    if (!this.shown.fromScene && (all.length || draft)) return `${ZONES_LOST}. If the camera never moved, say so (K)`;
    if (!this.canDraw)
      return chosen && !this.playing ? "The camera has moved. Go to the first frame (Home) to draw" : "";
    if (draft && isZone(draft))
      return "Click each corner, then the first again or Enter. Without a mouse: C, then Shift+arrows";
    if (draft)
      return "Click both ends of a known length, at the animals' distance. Without a mouse: C, Shift+arrows, Enter";
    if (chosen && isZone(chosen)) return "Drag a corner, or the middle of a side to add one";
    return this.pictureFault ?? "";
  }
}
