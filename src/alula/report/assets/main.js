// Fills the page and connects its controls.

const files = new FileList(show);
const player = new Player(describe);
let photos;

/** Bring a file into the viewer: at `frame`, or else where its first animal is. */
function show(source, frame, track = null) {
  player.track = track;
  if (isVideo(source)) {
    const reel = player.reel?.video === source ? player.reel : videoReel(source);
    player.open(reel, reel.moments.findIndex((moment) => moment.frame >= (frame ?? 0) && moment.poses.length));
  } else {
    const listed = photos.moments.some((moment) => moment.source === source);
    if (!listed) applyFilter("", "all");
    player.open(photos, photos.moments.findIndex((moment) => moment.source === source));
  }
}

function reveal(source, frame, track) {
  show(source, frame, track);
  $("#viewer").scrollIntoView({ behavior: "smooth" });
}

function describe(source) {
  const size = source.width && `${source.width} × ${source.height}`;
  const rate = source.fps && `${Number(source.fps.toFixed(2))} frames a second`;
  $("#name").textContent = source.name;
  $("#facts").textContent = [size, rate, source.date?.replace("T", " "), source.error && "cut short"].filter(Boolean).join(" · ");
  files.select(source);
  const cellsOf = (t) => [
    trackLabel(t.track),
    whenText(t.firstFrame, t.firstTime),
    whenText(t.lastFrame, t.lastTime),
    t.frames.toLocaleString("en"),
    scoreText(t.score),
  ];
  fillTable($("#tracks"), source.tracks, cellsOf, (t) => reveal(source, t.firstFrame, t.track));
}

/** The scrubber moves through the photos that the list shows, in its order. */
function applyFilter(text, kind) {
  $("#search").value = text;
  $("#filter").value = kind;
  files.filter(text, kind);
  photos = photoReel(files.shown.filter((source) => !isVideo(source)));
}

function showSummary() {
  const read = sources.filter((source) => source.frames);
  const failed = sources.filter((source) => source.error);
  const sum = (name) => read.reduce((total, source) => total + source[name], 0);
  const totals = {
    Photos: read.filter((source) => !isVideo(source)).length,
    Videos: read.filter(isVideo).length,
    "Frames read": sum("frames"),
    "With an animal": sum("occupied"),
    Poses: sum("animals"),
  };
  for (const [name, total] of Object.entries(totals)) {
    $("#totals").append(element("div", {}, element("dt", {}, name), element("dd", {}, total.toLocaleString("en"))));
  }
  $("#title").textContent = run.title;
  document.title = `${run.title} · Alula`;
  $("#version").textContent = run.version;
  $("#unfinished").hidden = run.complete;
  $("#solid-pane").hidden = !run.has3d;
  $("#warning").hidden = !failed.length;
  $("#warning a").textContent = `${count(failed.length, "file")} could not be read in full`;
  fillTable($("#skipped"), failed, (source) => [source.name, source.frames.toLocaleString("en"), source.error]);
  fillTable($("#settings"), Object.entries(run.settings), (entry) => entry);
}

function connectControls() {
  const step = (by) => player.open(player.reel, player.index + by);
  $("#play").onclick = () => player.toggle();
  $("#back").onclick = () => step(-1);
  $("#forward").onclick = () => step(1);
  $("#scrubber").oninput = (event) => player.seek(event.target.valueAsNumber);
  $("#search").oninput = $("#filter").onchange = () => {
    applyFilter($("#search").value, $("#filter").value);
    if (files.shown.length) show(files.shown[0]);
  };
  for (const button of document.querySelectorAll("[data-view]")) {
    button.onclick = () => player.scene.turnTo(...button.dataset.view.split(",").map(Number));
  }
  document.onkeydown = (event) => {
    const action = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), " ": () => player.toggle() }[event.key];
    const taken = event.target.matches(event.key === " " ? "#search, select, button, summary" : "#search, select");
    if (!action || taken || event.defaultPrevented || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  window.onresize = () => {
    player.timeline.load(player.reel);
    player.paint();
    files.paint();
  };
}

showSummary();
applyFilter("", "all");
if (files.shown.length) {
  connectControls();
  show(files.shown.find((source) => source.animals) ?? files.shown[0]);
} else {
  $("main").hidden = true;
}
if (run.hasConfidence) showThumbnails(reveal);
