// One photo's or video's results, from what results.py wrote: maps, visits, the summary, and the run's methods.

import { element } from "./dom.js";
import { HEAT, paintOccupancy, paintTrajectories } from "./maps.js";
import { figureText, groupedColumns, listedColumns, measureName, measureText, whyEmpty } from "./measures.js";

/** A file's name can be one that every object has, such as "constructor". */
export const resultsOf = (results, name) => (Object.hasOwn(results?.sources ?? {}, name) ? results.sources[name] : null);

export const outdatedText = (changed) => `These results are out of date: the ${new Intl.ListFormat("en").format(changed)} changed.`;

/** A table of names and values. A name opens to its meaning. */
function measureTable(title, columns, row, hasZones) {
  const lines = columns.map((column) => {
    const meaning = element("p", { className: "muted" }, `${column.meaning.replaceAll("`", "")}. Column: ${column.column}`);
    const name = element("details", {}, element("summary", { title: meaning.textContent }, measureName(column)), meaning);
    const value = column.column in row ? [measureText(column, row)] : ["not measured", element("small", {}, whyEmpty(column, row, hasZones))];
    const cell = element("td", { className: column.column in row ? "" : "unmeasured" }, ...value);
    return element("tr", {}, element("th", { scope: "row" }, name), cell);
  });
  return element("table", {}, element("caption", {}, title), element("tbody", {}, ...lines));
}

function measureTables(columns, { summary, zones, visits = [] }) {
  const applies = ({ column }) => summary.kind === "video" || column in summary || column === "nearest_neighbour_px";
  const tables = groupedColumns(listedColumns(columns.summary).filter(applies)).map(([title, own]) => measureTable(title, own, summary, zones?.length));
  const { kind, frames, watched_seconds, most_animals, tracks, camera } = summary;
  const ofZones = visits.map((row) => {
    const known = { kind, frames, watched_seconds, most_animals, tracks, camera, zone_coverage: row.coverage, ...row };
    return measureTable(`Visits to “${row.zone}”, by ${row.keypoint ?? "the body's centre"}`, listedColumns(columns.zones), known, true);
  });
  return [...ofZones, ...tables];
}

export class ResultsView {
  note = element("p", { className: "notice", hidden: true });
  trajectories = element("canvas", { role: "img", ariaLabel: "Trajectories over the first frame" });
  occupancy = element("canvas", { role: "img", ariaLabel: "Time spent in each square of the scene" });
  fullest = element("span", {});
  mapNote = element("p", { className: "muted" });
  tables = element("div", { className: "measures" });
  methods = element("p", { className: "methods" });

  /** It fills `box`. */
  constructor(box, run) {
    Object.assign(this, { box, run });
    const ramp = element("span", { className: "ramp", style: `background: linear-gradient(90deg, ${HEAT})` });
    const figure = (canvas, title, ...rest) => element("figure", {}, canvas, element("figcaption", {}, element("strong", {}, title), ...rest));
    this.maps = element("div", { className: "maps" }, figure(this.trajectories, "Trajectories", "Each starts at a dot"), figure(this.occupancy, "Occupancy", "0", ramp, this.fullest));
    this.copy = element("button", { type: "button", onclick: () => this.copyMethods() });
    const heading = element("div", { className: "bar" }, element("h2", {}, "Methods"), this.copy);
    const hint = element("p", { className: "muted" }, "Click a measure's name for its meaning.");
    box.append(this.note, this.maps, this.mapNote, this.tables, hint, heading, this.methods);
    new ResizeObserver(() => this.paint()).observe(this.maps);
  }

  /** `video` has the source's `name` and size. */
  show(results, video) {
    const measured = resultsOf(results, video?.name);
    Object.assign(this, { measured, video, picture: null });
    this.box.hidden = !measured;
    if (!measured) return;
    const { note, camera, watched_seconds, most_animals } = measured.summary;
    Object.assign(this.note, { hidden: !note, textContent: note ? `Note: ${note}.` : "" });
    this.maps.hidden = !measured.paths?.length;
    const moved = camera && !camera.endsWith("fixed") ? "The camera's motion is taken out: both maps lie on the first frame, and may go past its edges." : "";
    const lost = camera?.endsWith("unknown") ? " They leave out the frames that could not be tied to the first." : "";
    const none = watched_seconds && most_animals ? "No trajectories: no animal's place in the first frame's view is known." : "";
    this.mapNote.textContent = this.maps.hidden ? none : moved + lost;
    this.tables.replaceChildren(...measureTables(results.columns, measured));
    this.methods.textContent = results.methods.replace(/^#+ /gm, "").replaceAll("`", "").replace(/\*([^*\n]+)\*/g, "$1");
    this.copy.textContent = "Copy";
    this.paint();
  }

  /** Put the video's first frame under the maps. */
  showPicture(picture) {
    this.picture = picture;
    this.paint();
  }

  paint() {
    if (!this.measured?.paths?.length || !this.maps.clientWidth) return;
    paintTrajectories(this.trajectories, this.run, this.video, this.measured, this.picture);
    this.fullest.textContent = `${figureText(paintOccupancy(this.occupancy, this.video, this.measured, this.picture))} s in a square`;
  }

  async copyMethods() {
    try {
      await navigator.clipboard.writeText(this.methods.textContent);
      this.copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(this.methods);
      this.copy.textContent = "Selected: press Ctrl+C";
    }
  }
}
