"""How close the measured wingbeat is to the truth, and how often one is found where there is none.

python benchmarks/wingbeat.py [hawk] [rendered] [still] [video] [aliased] [blurred] [cost] [--data DIR] [--model NAME]
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alula.analysis.wingbeat import BACKWARDS, Bout, judged_spans, wingbeats
from alula.core.boxes import box_centres, boxes_around
from alula.core.poses import Visibility
from alula.core.skeleton import load_skeleton
from alula.pipeline.analyze import analyze
from alula.pipeline.model import load
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files
from alula.synthetic.clips import Clip
from alula.synthetic.scene import view

BIRD = load_skeleton("bird")
WINGS = {part: BIRD.indices([f"left_{part}", f"right_{part}"]) for part in ("wing", "wingtip")}
Trial = tuple[float, list[Bout]]  # the true frequency, and what was found


def fitted_sinusoid(times: np.ndarray, heights: np.ndarray) -> float:
    """The least-squares frequency, by brute force and independently of the code under test."""
    grid = np.arange(2, 10, 0.005)
    phases = 2 * np.pi * grid[:, None] * times
    bases = np.stack([np.ones_like(phases), np.cos(phases), np.sin(phases)], -1)
    return float(grid[np.linalg.norm(np.linalg.qr(bases)[0].swapaxes(1, 2) @ heights, axis=1).argmax()])


def hawk_flights(data: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The times and (T, K, 3) keypoints of each flight of 80 samples or more."""
    with np.load(data / "3d/hawk.npz") as file:
        xyz, flights, clock = file["xyz"].astype(float), file["flight"], file["time"].astype(float)
    names, counts = np.unique(flights, return_counts=True)
    for name in names[counts >= 80]:
        markers, times = xyz[flights == name][..., [1, 0, 2]] * [1, -1, 1], clock[flights == name]
        points = np.full((len(times), len(BIRD), 3), np.nan)
        points[:, BIRD.indices(["back", "tail_tip"])] = np.stack([0 * markers[:, 0], markers[:, 6:].mean(1)], 1)
        points[:, WINGS["wingtip"]], points[:, WINGS["wing"]] = markers[:, :2], (markers[:, 2:4] + markers[:, 4:6]) / 2
        yield times, points


def hawk_trials(data: Path, part: str, elevation: tuple[float, float], noise: float = 0.01) -> Iterator[Trial]:
    """One part of the wings from a random side, drifting across the image at a rescaled pace."""
    rng = np.random.default_rng(0)
    for times, points in hawk_flights(data):
        truth = fitted_sinusoid(times, points[:, WINGS["wingtip"], 2].mean(1))
        points[:, WINGS["wing" if part == "wingtip" else "wingtip"]] = np.nan
        turn = view(rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(*elevation)))
        seen = points @ turn[:2].T + times[:, None, None] * rng.normal(0, 3, 2)
        stretch = np.exp(rng.uniform(-1.2, 1.2))
        yield truth / stretch, wingbeats(times * stretch, 200 * rng.normal(seen, noise), BIRD)


def hawk_at(frequency: float, data: Path, elevation: tuple[float, float]) -> Iterator[list[Bout]]:
    """Two seconds at 30 frames a second of each flight's stroke, repeated at this frequency, with 1 cm of noise."""
    rng, frames = np.random.default_rng(0), np.arange(60) / 30
    for times, points in hawk_flights(data):
        phases = times * fitted_sinusoid(times, points[:, WINGS["wingtip"], 2].mean(1)) % 1
        nearest = np.abs((frequency * frames[:, None] - phases + 0.5) % 1 - 0.5).argmin(1)
        turn = view(rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(*elevation)))
        yield wingbeats(frames, 200 * rng.normal(points[nearest] @ turn[:2].T, 0.01), BIRD)


def blurred(frequency: float, shutter: float, model: str, confidences: list[float]) -> Iterator[list[Bout]]:
    """Two seconds at 30 frames a second through the pose network, with the shutter open for a share of each."""
    estimator = load(model).estimator
    for seed in range(6):
        # A rendered beat repeats exactly, so one cycle of it holds every exposure.
        clip = Clip(birds=1, seconds=1 / 90, fps=90 * 30, wingbeat=90, seed=seed, size=(320, 240), bird_size=130)
        _, images, sightings = zip(*clip.frames(), strict=True)
        box = boxes_around(np.vstack([sighting.boxes.reshape(-1, 2) for sighting in sightings]))[None]
        offsets = np.linspace(0, shutter, 12 if shutter else 1)
        phases = np.rint(frequency * (np.arange(60)[:, None] + offsets)).astype(int) % 30
        frames = (np.mean([images[phase] for phase in row], 0).astype(np.uint8) for row in phases)
        points, confidence = map(
            np.concatenate, zip(*(estimator.estimate(frame, box) for frame in frames), strict=True)
        )
        confidences.append(confidence[:, WINGS["wingtip"]].max(1).mean())
        yield wingbeats(np.arange(60) / 30, points, BIRD, confidence)


def report_aliasing(title: str, tracks: Iterator[list[Bout]]) -> None:
    notes = [max(bouts, key=lambda bout: bout.end - bout.start).note if bouts else None for bouts in tracks]
    doubted = sum(note not in (None, "", BACKWARDS) for note in notes)
    cells = [title, len(notes), notes.count(None), notes.count(BACKWARDS), doubted, notes.count("")]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cost(frames: int = 300_000) -> dict[str, float]:
    """Seconds of CPU time for a million poses, `judged_spans` included."""
    clip, rng = Clip(birds=1, seconds=1, wingbeat=4, size=(160, 90), bird_size=25), np.random.default_rng(0)
    beats = np.array([sighting.xyz[0, :, :2] for _, _, sighting in clip.frames()])
    beats -= beats[:, ~BIRD.wing_mask].mean(1, keepdims=True)
    patterns = {"flapping": beats, "resting": beats[:1], "by turns": np.vstack([beats, beats, *[beats[:1]] * 40])}
    times, seconds = np.arange(frames) / 30, {}
    for name, pattern in patterns.items():
        points = rng.normal(np.resize(pattern, (frames, *pattern.shape[1:])), 0.5)
        start = time.process_time()
        judged_spans(times, points, BIRD, wingbeats(times, points, BIRD))
        seconds[name] = round((time.process_time() - start) * 1e6 / frames, 1)
    return seconds


def clips(count: int, **options: object) -> Iterator[Clip]:
    """Three seconds each, at 24 to 60 frames a second, of beats from 2 Hz to a third of the frame rate."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        fps = float(rng.choice([24, 30, 60]))
        yield Clip(fps=fps, seed=seed, wingbeat=rng.uniform(2, fps / 3), erratic=bool(seed % 2), **options)


def rendered_trials(skeleton: str, without: str = "") -> Iterator[Trial]:
    """The renderer's visible keypoints, with noise of 2% of the bird's size and a tenth of them dropped."""
    rng, names = np.random.default_rng(0), load_skeleton(skeleton).names
    for clip in clips(30, birds=1, skeleton=skeleton, size=(160, 90), bird_size=25):
        times, _, sightings = zip(*clip.frames(), strict=True)
        points = rng.normal([sighting.xyz[0, :, :2] for sighting in sightings], 0.5)
        seen = np.array([sighting.visibility[0] for sighting in sightings]) == Visibility.VISIBLE
        seen &= (rng.random(seen.shape) > 0.1) & [not (without and name.endswith(without)) for name in names]
        yield clip.wingbeat, wingbeats(np.array(times), points, skeleton, seen)


def video_trials(model: str, perched_bouts: list[int]) -> Iterator[Trial]:
    """The whole product on a perched and a flying bird: detector, pose model, tracker and `analyze`."""
    for clip in clips(12, birds=2, perched=1):
        with TemporaryDirectory() as folder:
            truth = clip.write(Path(folder) / "clip.mp4")
            run = predict_files(Path(folder) / "clip.mp4", Path(folder) / "out", Options(model=model, render=False))
            analysis = analyze(run.folder, plots=0)
            bouts, motion = analysis.table("wingbeats"), analysis.table("motion")
        centres = box_centres(truth.boxes[motion["frame"]])
        nearest = np.linalg.norm(centres - motion[["x", "y"]].to_numpy()[:, None], axis=-1).argmin(1)
        flies = motion.assign(flies=nearest).groupby("track")["flies"].mean()[bouts["track"]].to_numpy() > 0.5
        perched_bouts.append(int((~flies).sum()))
        columns = ["start", "end", "frequency_hz", "uncertainty_hz", "explained", "frame_rate"]
        yield clip.wingbeat, [Bout(*row) for row in bouts.loc[flies, columns].to_numpy()]


def false_bouts(frames: int = 9000) -> dict[str, int]:
    """Bouts found in five minutes of a perched bird under each kind of keypoint error."""
    rng = np.random.default_rng(0)
    pose = next(Clip(birds=1, perched=1, bird_size=100).frames())[2].xyz[0, :, :2]
    white = rng.normal(size=(frames, *pose.shape))
    errors = {
        "jitter": 2 * white,
        "wild jitter": 30 * white,
        "smoothed jitter": 30 * gaussian_filter1d(white, 2, axis=0),
        "wandering": np.cumsum(2 * white, axis=0),
        "jumps": white + 40 * (rng.random((frames, len(pose), 1)) < 0.15),
    }
    errors |= {f"{name}, wings only": np.where(BIRD.wing_mask[:, None], each, white) for name, each in errors.items()}
    del errors["jitter, wings only"]
    return {name: len(wingbeats(np.arange(frames) / 30, pose + error, BIRD)) for name, error in errors.items()}


def report(title: str, trials: Iterator[Trial], target: float) -> None:
    """A row for the longest bout of each trial. A trial without one counts as outside the target."""
    rows = []
    for truth, bouts in trials:
        bout = max((bout for bout in bouts if not bout.refused), key=lambda bout: bout.end - bout.start, default=None)
        rows.append((abs(bout.frequency - truth), bout.uncertainty, truth) if bout else (np.nan, np.nan, truth))
    miss, uncertainty, truths = np.array(rows).T
    error, measured = miss / truths, np.isfinite(miss).sum()
    cells = [title, len(rows), measured, f"{(error <= target).sum()} ({target:.0%})"]
    cells += [f"{np.nanmedian(error):.2%}", f"{np.nanmax(error):.2%}", (miss <= uncertainty).sum()]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["hawk", "rendered", "still", "video", "aliased", "blurred", "cost"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="bird")
    args = parser.parse_args()
    print("| Input | Tracks | Measured | Within target | Median error | Worst | Truth in the interval |")
    print("|---" * 7 + "|")
    if "hawk" in args.sets:
        report("Hawk, wingtips", hawk_trials(args.data, "wingtip", (-30, 30)), 0.05)
        report("Hawk, wing centres", hawk_trials(args.data, "wing", (-30, 30)), 0.05)
        report("Hawk, wingtips, from below", hawk_trials(args.data, "wingtip", (-90, -60)), 0.05)
    if "rendered" in args.sets:
        report("Rendered keypoints, wingtips", rendered_trials("bird", without="_wing"), 0.02)
        report("Rendered keypoints, wing centres", rendered_trials("cub"), 0.02)
        report("Rendered keypoints, `animal-kingdom`", rendered_trials("animal-kingdom"), 0.02)
    if "video" in args.sets:
        perched_bouts: list[int] = []
        report(f"Rendered video, through `{args.model}`", video_trials(args.model, perched_bouts), 0.02)
        print("Bouts found on the perched birds:", sum(perched_bouts))
    if "still" in args.sets:
        print("False bouts:", false_bouts())
    if {"aliased", "blurred"} & set(args.sets):
        print("| At 30 frames a second | Tracks | No bout | Refused | With a note | Without |\n" + "|---" * 6 + "|")
    views = {"level": (-30, 30), "from below": (-90, -60)} if "aliased" in args.sets else {}
    for (name, elevation), frequency in product(views.items(), (8, 22)):
        report_aliasing(f"Hawk's stroke at {frequency} Hz, {name}", hawk_at(frequency, args.data, elevation))
    for shutter, frequency in product((0, 0.5) if "blurred" in args.sets else (), (8, 22)):
        confidences: list[float] = []
        title = (
            f"Rendered at {frequency} Hz, {f'1/{30 / shutter:.0f} s' if shutter else 'sharp'}, through `{args.model}`"
        )
        report_aliasing(title, blurred(frequency, shutter, args.model, confidences))
        print("The surer wingtip's mean confidence:", np.round(confidences, 2))
    if "cost" in args.sets:
        print("Seconds for a million poses:", cost())


if __name__ == "__main__":
    main()
