"""How fast `alula app` answers, as a user's browser sees it, on a long run and a large study.

    python benchmarks/app.py FOLDER [--minutes 60] [--animals 10] [--labelled 5000]

It makes a 720p video and a run of moving shapes in FOLDER (2.3 GB for an hour), and keeps them for the next time. Each
time runs from the key press to the moment at which the page shows the new frame, or "Saved". It needs Chromium.
"""

import argparse
import io
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import alula
from alula.app.labelled import Animal, FrameLabels, Point
from alula.app.study import NewFrame
from alula.formats.run import FRAMES, POSES, rows, save_run
from alula.formats.run.journal import HEADERS, Entry, table_sizes
from alula.media.discovery import Input

FPS, LOOP, KEY_FRAME_EVERY, SIZE = 30, 300, 60, (1280, 720)
SKELETON = alula.load_skeleton("bird")
REPEATS, SCORED_EVENTS = 40, 50_000

# Does something, and gives the milliseconds until an element's text has changed and matches.
TIMED = """([action, selector, pattern]) => new Promise((done) => {
  const watched = document.querySelector(selector);
  let last = watched.textContent;
  const observer = new MutationObserver(() => {
    const isNew = watched.textContent !== last;
    last = watched.textContent;
    if (!isNew || !new RegExp(pattern).test(last)) return;
    observer.disconnect();
    done(performance.now() - start);
  });
  observer.observe(watched, { childList: true });
  const start = performance.now();
  const press = (type) => document.body.dispatchEvent(new KeyboardEvent(type, { ...action, bubbles: true }));
  const field = document.querySelector("#frame-number");
  if (action.key) ["keydown", "keyup"].forEach(press);
  else Object.assign(field, { value: action.frame }).dispatchEvent(new Event("change"));
})"""


def poses_at(frame, animals):
    """Each animal circles the picture once in a loop."""
    angles = 2 * np.pi * (frame / LOOP + np.arange(animals) / animals)
    centres = np.column_stack([np.cos(angles), np.sin(angles)]) * (500, 280) + np.divide(SIZE, 2)
    shape = np.random.default_rng(0).uniform(-40, 40, (len(SKELETON), 3))
    xyz = (np.pad(centres, ((0, 0), (0, 1)))[:, None] + shape).round(2)
    return alula.Poses(
        xyz[..., :2],
        np.full(xyz.shape[:2], 0.8765),
        np.hstack([centres - 45, centres + 45]).round(2),
        SKELETON,
        source=np.full(animals, "#", object),
        track=np.arange(animals),
        xyz=xyz,
    )


def write_video(path, frames, animals):
    """One loop is encoded, and its packets repeated."""
    ground = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 255, (*SIZE[::-1], 3), np.uint8), (0, 0), 2)
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "x264-params": f"keyint={KEY_FRAME_EVERY}:scenecut=0"}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        packets = []
        for frame in range(LOOP):
            image = ground.copy()
            for x, y in (poses_at(frame, animals).boxes[:, :2] + 45).astype(int).tolist():
                cv2.circle(image, (x, y), 40, (200, 170, 60), cv2.FILLED)
            packets += stream.encode(av.VideoFrame.from_ndarray(image))
        packets += stream.encode()
        for start in range(0, frames, LOOP):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base, copy.is_keyframe = stream, packet.time_base, packet.is_keyframe
                copy.pts, copy.dts = packet.pts + start, packet.dts + start
                container.mux(copy)


def write_run(folder, video, frames, animals):
    loop = []
    for frame in range(LOOP):
        poses, texts = poses_at(frame, animals), (io.StringIO(), io.StringIO())
        links = np.where((np.arange(animals) == 0) & (frame == 100), 0.6, 1)
        rows.write_poses(texts[0], poses)
        rows.write_frames(texts[1], poses.source, poses.frame, poses.time, poses.track, poses.boxes, links[:, None])
        loop.append([text.getvalue().encode() for text in texts])
    folder.mkdir()
    for table, name in enumerate((POSES, FRAMES)):
        with (folder / name).open("wb") as file:
            file.write(HEADERS[table])
            for frame in range(frames):
                key = f"{video.name},{frame},{round(frame / FPS, 6)},".encode()
                file.write(loop[frame % LOOP][table].replace(b"#,0,,", key))
    facts = {"kind": "video", "width": SIZE[0], "height": SIZE[1], "frames": frames, "fps": FPS, "tracks": animals}
    stamp = Input(video, video.name).stamp()
    source = Entry(name=video.name, path=str(video), stamp=stamp, table_ends=table_sizes(folder), **facts)
    save_run(folder, SKELETON, {"model": "bird"}, [source])


def write_study(folder, count):
    study = alula.open_study(folder)
    study.set_skeleton(SKELETON)
    picture = folder / "photo.jpg"
    alula.write_image(picture, np.full((*SIZE[::-1], 3), 120, np.uint8))
    shapes = poses_at(0, 3).keypoints.tolist()
    animals = [Animal(points={n: Point(xy=xy) for n, xy in zip(SKELETON.names, s, strict=True)}) for s in shapes]
    study.add_frames(NewFrame(picture, number, None, FrameLabels(animals=animals)) for number in range(count))


@contextmanager
def opened(browser, path, ready):
    """A page of a new server, and that server's process. Prints how long the two took together."""
    page, start = browser.new_page(viewport={"width": 1280, "height": 720}), time.perf_counter()
    command = [sys.executable, "-m", "alula", "app", str(path), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            page.goto(next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line))))
            page.wait_for_selector(ready)
            print(f"  from the command to the first frame: {time.perf_counter() - start:.2f} s")
            yield page, psutil.Process(server.pid)
        finally:
            page.close()
            server.terminate()


def report(name, page, actions, selector, pattern=".", pause_ms=100):
    times = []
    for action in actions:
        times.append(page.evaluate(TIMED, [action, selector, pattern]))
        page.wait_for_timeout(pause_ms)
    print(f"  {name}: median {np.median(times):.0f} ms, 90% within {np.percentile(times, 90):.0f} ms")


def proofread(page, server, frames):
    def moves():
        jumps = [{"frame": frame} for frame in np.random.default_rng().integers(100, frames - 100, REPEATS).tolist()]
        report("jump", page, jumps, "#position")
        report("step", page, [{"key": "ArrowRight"}] * REPEATS, "#position")
        report("step back", page, [{"key": "ArrowLeft"}] * 2 * REPEATS, "#position")
        report("move a point", page, [{"key": "ArrowUp", "shiftKey": True}] * REPEATS, "#saved", "Saved", 300)
        splits = [{"key": "t"}, {"key": "z", "ctrlKey": True}] * (REPEATS // 4)
        report("split a track, or undo that", page, splits, "#saved", "Saved", 300)
        print(f"  server's memory: {server.memory_info().rss / 1e6:.0f} MB")

    start = time.perf_counter()
    page.wait_for_selector("#queue option")
    print(f"  then the timeline and the queue: {time.perf_counter() - start:.1f} s")
    page.keyboard.press("ArrowDown")
    print("While it reads the keypoints for flips:")
    moves()
    page.wait_for_selector("#queue-note:not(:has-text('Still looking'))", timeout=0)
    print(f"Once it has, by {time.perf_counter() - start:.0f} s:")
    moves()


def measure(page, run, frames):
    """The shapes do little, so the events come from BORIS."""
    starts = np.random.default_rng(0).uniform(0, frames / FPS - 1, SCORED_EVENTS).round(3)
    lines = [f"long,behaviour {row % 10},STATE,{start},{start + 0.2:.3f}" for row, start in enumerate(starts)]
    scored = run.with_name("scored.csv")
    scored.write_text("\n".join(["Observation id,Behavior,Behavior type,Start (s),Stop (s)", *lines]))
    alula.analyze(run, zones={"left": [[0, 0], [640, 0], [640, 720], [0, 720]]}, boris=scored, plots=0)
    start = time.perf_counter()
    page.keyboard.press("5")
    page.wait_for_selector("#results table")
    print(f"Measure, with {SCORED_EVENTS:,} scored events: its results show in {time.perf_counter() - start:.2f} s")
    report("step", page, [{"key": "ArrowRight"}] * REPEATS, "#measure-position")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--animals", type=int, default=10)
    parser.add_argument("--labelled", type=int, default=5000)
    options = parser.parse_args()
    frames = options.minutes * 60 * FPS
    folder = options.folder.absolute() / f"{options.minutes}-{options.animals}-{options.labelled}"
    if not (folder / "labels").exists():
        folder.mkdir(parents=True)
        write_video(folder / "long.mp4", frames, options.animals)
        write_run(folder / "run", folder / "long.mp4", frames, options.animals)
        write_study(folder / "labels", options.labelled)
    (folder / "run" / "corrections.jsonl").unlink(missing_ok=True)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print(f"A run of {frames:,} frames with {options.animals} animals:")
        with opened(browser, folder / "run", "#animals button") as (page, server):
            proofread(page, server, frames)
            measure(page, folder / "run", frames)
        print(f"A study of {options.labelled:,} labelled frames:")
        with opened(browser, folder / "labels", "#label-animals button") as (page, server):
            report("next frame", page, [{"key": "ArrowRight"}] * REPEATS, "#frame-name")
            page.keyboard.press("ArrowDown")
            report("move a point", page, [{"key": "ArrowUp", "shiftKey": True}] * REPEATS, "#saved", "Saved")


if __name__ == "__main__":
    main()
