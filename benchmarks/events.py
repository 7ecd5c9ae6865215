"""Events against rendered truth, and the cost of a million poses.

python benchmarks/events.py            precision, recall and errors, from noisy keypoints and through the model
python benchmarks/events.py --speed    CPU time and peak memory
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import alula
from alula.analysis.spans import Spans
from alula.core.poses import Visibility
from alula.formats.run import Source, save_run
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS
from alula.media.encoding import VideoWriter
from alula.synthetic.behaviour import SIZE, Performance, TrueEvent
from alula.synthetic.clips import Truth

BIRD = alula.load_skeleton("bird")
ZONES = {"right": [[SIZE[0] / 2, 0], [SIZE[0], 0], SIZE, [SIZE[0] / 2, SIZE[1]]]}
KINDS = ("visit", "flapping", "gliding", "moving", "resting", "head_up", "head_down")
NOISE = 0.01  # of the bird's box
MATCH_S = 0.15  # between a true head turn's middle and a found one's


def render(show: Performance, folder: Path) -> Truth:
    sightings = []
    with VideoWriter(folder / "clip.mp4", quality=18) as writer:
        for time, image, sighting in show.frames(BIRD):
            writer.write(image, time)
            sightings.append((sighting.xyz, sighting.visibility, sighting.boxes))
    return Truth(BIRD, show.times, *map(np.stack, zip(*sightings, strict=True)), np.full(1, np.nan))


def run_of_keypoints(truth: Truth, folder: Path, rng: np.random.Generator) -> Path:
    """The visible keypoints with noise, and a twentieth dropped. They are lifted as any imported ones."""
    labels = truth.labels(folder / "clip.mp4")
    size = np.median((labels.boxes[:, 2:] - labels.boxes[:, :2]).max(1))
    shown = (labels.visibility == Visibility.VISIBLE) & (rng.random(labels.visibility.shape) > 0.05)
    keypoints = np.where(
        shown[..., None], labels.keypoints + rng.normal(0, NOISE * size, labels.keypoints.shape), np.nan
    )
    labels = replace(labels, keypoints=keypoints, visibility=np.int8(2) * shown, xyz=np.full_like(labels.xyz, np.nan))
    alula.save_labels(labels, folder / "keypoints.csv", "csv")
    return alula.lift_file(folder / "keypoints.csv", folder / "keypoints").folder


def true_events(show: Performance) -> pd.DataFrame:
    trunk = BIRD.indices(["back", "breast", "belly"])
    inside = np.array([show.xyz(BIRD, time)[trunk, 0].mean() for time in show.times]) > SIZE[0] / 2
    visits = Spans.of(show.times[inside], show.times[inside] + 1 / show.fps)
    return pd.DataFrame(
        show.events + [TrueEvent("visit", *span) for span in zip(visits.start, visits.end, strict=True)]
    )


class Score:
    def __init__(self) -> None:
        self.values: dict[str, list[float]] = defaultdict(list)

    def add(self, true: pd.DataFrame, distance: float, analysis: alula.Analysis) -> None:
        found, values = analysis.table("events"), self.values
        for kind in KINDS:
            real, ours = (
                Spans.of(*each.loc[each["kind"] == kind, ["start", "end"]].to_numpy().T) for each in (true, found)
            )
            for name, spans in {"true": real, "found": ours, "both": real & ours}.items():
                values[f"{kind} {name}"].append(spans.seconds)
                values[f"{kind} {name} count"].append(len(spans))
            for edges, own in ((real.start, ours.start), (real.end, ours.end)):
                values[f"{kind} edge"] += [np.abs(own - edge).min() for edge in edges if len(own)]
        values["distance"].append(analysis.table("summary")["distance_px"].sum() / distance - 1)
        real, ours = (each[each["kind"] == "head_turn"].reset_index() for each in (true, found))
        values["turns found"].append(len(ours))
        previous = None
        for turn in real.itertuples():
            apart = ((ours["start"] + ours["end"] - turn.start - turn.end) / 2).abs()
            match = ours.loc[apart.idxmin()] if len(ours) and apart.min() <= MATCH_S else None
            way = "up or down" if turn.direction in ("up", "down") else "sideways"
            values[f"{way} found"].append(match is not None)
            if match is not None:
                values[f"{way} size"].append(match["size_deg"] / turn.size_deg)
                values[f"{way} direction"].append(match["direction"] == turn.direction)
                if previous is not None and np.isfinite(match["interval"]):
                    values["turn interval"].append(abs(match["interval"] - (turn.start - previous)))
            previous = None if match is None else turn.start

    def print(self, title: str) -> None:
        values, total = self.values, {name: sum(each) for name, each in self.values.items()}
        print(f"\n{title}\n\n| Event | True | Found | Precision | Recall | Median error |\n|---|---|---|---|---|---|")
        for kind in (kind for kind in KINDS if total[f"{kind} true count"] and total[f"{kind} found count"]):
            counts = f"{total[f'{kind} true count']} | {total[f'{kind} found count']}"
            shares = " | ".join(
                f"{total[f'{kind} both'] / (total[f'{kind} {n}'] or np.nan):.2f}" for n in ("found", "true")
            )
            print(f"| `{kind}` | {counts} | {shares} | {np.median(values[f'{kind} edge']):.2f} s |")
        for way in ("sideways", "up or down"):
            sizes, found = np.array(values[f"{way} size"] or [np.nan]), values[f"{way} found"]
            print(
                f"Head turns {way}: {sum(found)} of {len(found)} found, direction right in "
                f"{sum(values[f'{way} direction'])}, median size {np.median(sizes):.2f} of the true one."
            )
        matched, errors = total["sideways found"] + total["up or down found"], np.abs(values["distance"])
        print(f"Head turns' precision: {matched / total['turns found']:.2f}.", end=" ")
        print(f"Median error of the time between: {np.median(values['turn interval']):.3f} s.")
        print(f"Distance: median error {np.median(errors):.1%}, worst {errors.max():.1%}.")


def accuracy(seeds: range, model: str, work: Path) -> None:
    """Clips and runs that are in `work` already are used again."""
    scores: dict[str, Score] = defaultdict(Score)
    for seed, scene in product(seeds, ("ground", "air", "above")):
        fps = (30, 25, 60, 30, 30)[seed % 5]
        show = Performance(seed, scene == "air", 6 if scene == "air" else 12, fps, from_above=scene == "above")
        folder = work / f"{seed}-{scene}"
        if not folder.exists():
            folder.mkdir(parents=True)
            truth = render(show, folder)
            run_of_keypoints(truth, folder, np.random.default_rng(seed))
            if not show.from_above:
                alula.predict_files(folder / "clip.mp4", folder / "video", alula.Options(model=model, render=False))
        true = true_events(show)
        runs = {"Keypoints": "keypoints", f"Video, through `{model}`": "video"}
        if show.from_above:
            true["direction"] = true["direction"].replace({"left": "anticlockwise", "right": "clockwise"})
            runs = {"Keypoints, from above": "keypoints"}
        for title, run in runs.items():
            scores[title].add(true, show.distance, alula.analyze(folder / run, plots=0, zones=ZONES))
    for title, score in scores.items():
        score.print(title)


def write_long_run(folder: Path, poses: int, track_frames: int) -> None:
    """Two birds at once, one on the ground and one in the air. Each has a new number every `track_frames`."""
    rng, shows = np.random.default_rng(0), [Performance(0, flies, seconds=10) for flies in (False, True)]
    xyz = np.stack([[show.xyz(BIRD, time) for time in show.times] for show in shows], 1)
    folder.mkdir(parents=True)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with (folder / "poses.csv").open("wb") as poses_file, (folder / "frames.csv").open("wb") as frames_file:
        poses_file.write(f"{','.join(POSE_COLUMNS)}\n".encode())
        frames_file.write(f"{','.join(FRAME_COLUMNS)}\n".encode())
        for start in range(0, poses // 2, 5000):
            frame = np.arange(start, min(start + 5000, poses // 2)).repeat(2)
            bird = np.arange(len(frame)) % 2
            points = (xyz[frame % len(xyz), bird] + rng.normal(0, 1, (len(frame), len(BIRD), 3))).round(2)
            keys = [np.full(len(frame), "clip.mp4"), frame, (frame / 30).round(6), frame // track_frames * 2 + bird]
            boxes = [*points[..., :2].min(1).T, *points[..., :2].max(1).T, *np.ones((2, len(frame)))]
            pyarrow.csv.write_csv(pa.table(keys + boxes, FRAME_COLUMNS), frames_file, options)
            x, y, z = points.reshape(-1, 3).T.copy()
            confidence = rng.uniform(0.2, 1, len(x)).round(4)
            cells = [np.tile(BIRD.names, len(frame)), x, y, confidence, np.where(confidence < 0.3, "inferred", "seen")]
            columns = [*(key.repeat(len(BIRD)) for key in keys), *cells, x, y, z]
            pyarrow.csv.write_csv(pa.table(columns, POSE_COLUMNS), poses_file, options)
    save_run(folder, BIRD, {}, [Source(name="clip.mp4", kind="video", width=SIZE[0], height=SIZE[1], fps=30)])
    alula.save_zones(alula.Zones.from_dict(ZONES), folder / "zones.yaml")


def speed(counts: list[int], track_frames: int, work: Path) -> None:
    print("| Poses | CPU time | Peak memory |\n|---|---|---|")
    for count in counts:
        if not (folder := work / f"long-{count}-{track_frames}").exists():
            write_long_run(folder, count, track_frames)
        command = [sys.executable, "-m", "alula", "analyze", str(folder)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        print(f"| {count:,} | {usage.ru_utime + usage.ru_stime:.0f} s | {usage.ru_maxrss / 1024:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speed", nargs="*", type=int, metavar="POSES", help="by default 250000 and 1000000")
    parser.add_argument("--track-frames", type=int, default=10**9, help="for --speed: the length of each track")
    parser.add_argument("--seeds", nargs=2, type=int, default=(10, 16), help="the thresholds were chosen on 0 to 4")
    parser.add_argument("--model", default="bird")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the clips and runs")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = arguments.keep or Path(scratch)
        if arguments.speed is None:
            accuracy(range(*arguments.seeds), arguments.model, work)
        else:
            speed(arguments.speed or [250_000, 1_000_000], arguments.track_frames, work)


if __name__ == "__main__":
    main()
