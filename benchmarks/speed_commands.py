"""Sections of speed.py: whole commands, as processes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from speed_setup import Setup, Table, run_alula

import alula
from alula.core.labels import ImageRef, Labels
from alula.formats.run import load_run
from alula.synthetic.clips import render_clip

SIZES = (3_000, 30_000)


def commands(setup: Setup) -> Table:
    yield ["Command", "Seconds", "Peak MB"]
    small = alula.load_labels(setup.data / "birds/cub15_val.json").images[100].path
    jobs = {
        "`alula --help`": ["--help"],
        "`alula predict`, one 500 px photo": ["predict", small],
        "`alula predict`, one 1800x1200 photo": ["predict", setup.data / "media/franklins_gull.jpg"],
    }
    for index, (title, words) in enumerate(jobs.items()):
        outs = [["-o", setup.folder / f"run{index}-{turn}"] * (len(words) > 1) for turn in range(6)]
        seconds, megabytes = np.median([run_alula(*words, *out) for out in outs][1:], axis=0)
        yield [title, f"{seconds:.2f}", f"{megabytes:.0f}"]
    cold = run_alula("predict", small, "-o", setup.folder / "cold", ALULA_CACHE=str(setup.folder / "cache"))
    yield ["The first `alula predict` ever, without the download", f"{cold[0]:.1f}", f"{cold[1]:.0f}"]


def long_track(clip: Labels, count: int) -> Labels:
    """One bird's poses over and over, as one video."""
    images = [ImageRef(Path("long.mp4"), frame, 640, 360, time=frame / 30) for frame in range(count)]
    return replace(clip.select(np.arange(count) % len(clip)), images=images, image_index=np.arange(count))


def scaling(setup: Setup) -> Table:
    yield ["Command", *(f"{size:,} poses" for size in SIZES)]
    render_clip(setup.folder / "clip.mp4", birds=1, seconds=2)
    run_alula("predict", setup.folder / "clip.mp4", "-o", setup.folder / "clip", "--no-render")
    assert load_run(setup.folder / "clip").sources[0].frames
    clip, cells = alula.load_labels(setup.folder / "clip"), {}
    for size in SIZES:
        table, run = setup.folder / f"table{size}/poses.csv", setup.folder / f"lifted{size}"
        alula.save_labels(long_track(clip, size), table, "csv")
        jobs = {
            "`lift`, with its report": ["lift", table, "-o", run, "--skeleton", "bird"],
            "`analyze`": ["analyze", run],
            "`convert --to dlc`": ["convert", run, setup.folder / f"dlc{size}.csv", "--to", "dlc"],
            "`eval --predictions`": ["eval", table, "--predictions", table, "--json"],
        }
        for title, words in jobs.items():
            cells.setdefault(title, []).append("{:.1f} s, {:.0f} MB".format(*run_alula(*words)))
    yield from ([title, *row] for title, row in cells.items())
