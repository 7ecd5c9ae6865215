// The file list, the tables and the thumbnails.

const ROW_HEIGHT = 50;
const TABLE_PAGE = 100;
const FILTERS = {
  all: (list) => list,
  found: (list) => list.filter((source) => source.animals),
  none: (list) => list.filter((source) => !source.animals),
  doubt: (list) => list.filter((source) => source.animals).sort((a, b) => a.score - b.score),
};

/** Only the rows in view exist, so 100,000 files cost no more than ten. */
class FileList {
  box = $("#files");

  constructor(onPick) {
    this.onPick = onPick;
    this.box.onscroll = () => this.paint();
  }

  filter(text, kind) {
    const named = sources.filter((source) => source.frames && source.name.toLowerCase().includes(text.toLowerCase()));
    this.shown = FILTERS[kind](named);
    $("#rows").style.height = `${this.shown.length * ROW_HEIGHT}px`;
    this.box.scrollTop = 0;
    this.paint();
  }

  select(source) {
    this.current = source;
    const top = this.shown.indexOf(source) * ROW_HEIGHT;
    if (top >= 0) this.box.scrollTop = Math.max(Math.min(this.box.scrollTop, top), top + ROW_HEIGHT - this.box.clientHeight);
    this.paint();
  }

  paint() {
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const focused = $("#rows").contains(document.activeElement) && document.activeElement.title;
    const rows = this.shown.slice(first, first + this.box.clientHeight / ROW_HEIGHT + 2).map((source, offset) =>
      element(
        "button",
        {
          title: source.name,
          ariaPressed: source === this.current,
          style: `top: ${(first + offset) * ROW_HEIGHT}px`,
          onclick: () => this.onPick(source),
        },
        element("span", {}, source.name),
        element("span", { className: "muted" }, summaryOf(source)),
      ),
    );
    $("#rows").replaceChildren(...(this.shown.length ? rows : [element("p", { className: "muted" }, "No file matches.")]));
    rows.find((row) => row.title === focused)?.focus({ preventScroll: true });
  }
}

function summaryOf(source) {
  const frames = count(source.frames, "frame");
  if (!source.animals) return isVideo(source) ? `no animal in ${frames}` : "no animal";
  const found = isVideo(source) ? `${source.occupied.toLocaleString("en")} of ${frames}` : count(source.animals, "animal");
  return run.hasConfidence ? `confidence ${scoreText(source.score)} · ${found}` : found;
}

/** Fill a section's table a page at a time, or hide the section if it has no rows. */
function fillTable(section, items, cellsOf, onPick) {
  const body = section.querySelector("tbody");
  const rowOf = (item) => {
    const onkeydown = (event) => event.key === "Enter" && onPick(item);
    const cells = cellsOf(item).map((cell) => element("td", {}, ...[cell].flat()));
    return element("tr", onPick ? { tabIndex: 0, onclick: () => onPick(item), onkeydown } : {}, ...cells);
  };
  const addPage = (start) => {
    body.append(...items.slice(start, start + TABLE_PAGE).map(rowOf));
    const left = items.length - start - TABLE_PAGE;
    if (left <= 0) return;
    const more = body.insertRow();
    const onclick = () => {
      more.remove();
      addPage(start + TABLE_PAGE);
    };
    more.insertCell().append(element("button", { onclick }, `Show more (${left} left)`));
  };
  section.hidden = !items.length;
  body.replaceChildren();
  addPage(0);
}

/** A photo, or a video at a pose's frame, once it can be drawn; null if it cannot. */
function pictureOf(source, pose) {
  return new Promise((resolve) => {
    if (!source.url) return resolve(null);
    const media = element(isVideo(source) ? "video" : "img", { muted: true, preload: "auto", src: source.url });
    media.onloadeddata = () => (media.currentTime = toMedia(source, clockOf(pose.frame, pose.time)));
    media.onload = media.onseeked = () => resolve(media);
    media.onerror = () => resolve(null);
  });
}

async function showThumbnails(onPick) {
  const cards = records(run.doubtful, ["source", "frame", "track"]).map(({ source: place, frame, track }) => {
    const source = sources[place];
    const [pose] = source.poses.filter((p) => p.frame === frame && p.track === track).sort((a, b) => a.score - b.score);
    const canvas = element("canvas", {});
    const facts = [scoreText(pose.score), ...(isVideo(source) ? [`frame ${frame}`] : [])].join(" · ");
    const labels = [element("span", {}, source.name), element("span", { className: "muted" }, facts)];
    $("#thumbnails").append(element("button", { title: source.name, onclick: () => onPick(source, frame, track) }, canvas, ...labels));
    return { source, pose, canvas };
  });
  $("#doubtful").hidden = !cards.length;
  // One at a time, since each video needs a decoder.
  for (const { source, pose, canvas } of cards) {
    const picture = source.width ? await pictureOf(source, pose) : null;
    const { pen, width } = prepare(canvas);
    const [x, y, side] = regionAround([pose], source);
    const scale = width / side;
    if (picture) pen.drawImage(picture, -x * scale, -y * scale, source.width * scale, source.height * scale);
    if (!picture || !source.drawn) paintFlat(pen, pose, -x * scale, -y * scale, scale);
    picture?.removeAttribute("src");
    picture?.load?.();
  }
}
