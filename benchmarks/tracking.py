"""Identities (IDF1, by motmetrics) on rendered flocks and two flies, and recall of large and small birds.

    python benchmarks/tracking.py flocks --peer
    python benchmarks/tracking.py flies --fly-model MODEL --peer
    python benchmarks/tracking.py small --peer
    python benchmarks/tracking.py photos --peer

For identities, `--peer` adds the trackers of Roboflow's `trackers` package at their defaults, which get Alula's
detections on every frame. It requires `opencv-python`, which would replace the headless build, so install it with
`pip install --no-deps trackers supervision pydeprecate defusedxml`. For recall, it adds one pass of the detector at
the size that transformers uses by default.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import motmetrics
import numpy as np

import alula
from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.core.labels import Labels
from alula.media.images import read_image
from alula.media.video import read_frames
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files
from alula.synthetic.clips import render_clip

Tracks = dict[int, tuple[np.ndarray, np.ndarray]]  # by frame: identities and boxes
NOTHING = np.empty(0, int), np.empty((0, 4))
FLOCKS = {"crossing": {}, "with a pole, an arrival and a departure": {"pole": True, "visits": True}}
FIRST_UNSEEN_FLY_FRAME = 500


def by_frame(frames: np.ndarray, tracks: np.ndarray, boxes: np.ndarray) -> Tracks:
    return {frame: (tracks[frames == frame], boxes[frames == frame]) for frame in np.unique(frames).astype(int)}


def truth_of(labels: Labels) -> Tracks:
    frames = np.array([image.frame for image in labels.images])[labels.image_index]
    return by_frame(frames, labels.extras["track"], labels.filled_boxes())


def squared(boxes: np.ndarray) -> np.ndarray:
    """The box around a fly's two keypoints can be a line, and lines never overlap. This one covers the fly."""
    return boxes_from(box_centres(boxes), 2 * np.linalg.norm(box_sizes(boxes), axis=1, keepdims=True))


def tally(truth: Tracks, found: Tracks, shape=np.asarray) -> motmetrics.MOTAccumulator:
    events = motmetrics.MOTAccumulator()
    for frame in sorted(truth.keys() | found.keys()):
        (animals, boxes), (tracks, guesses) = truth.get(frame, NOTHING), found.get(frame, NOTHING)
        overlap = box_iou(shape(boxes), shape(guesses))
        events.update(animals, tracks, np.where(overlap >= 0.5, 1 - overlap, np.nan), frame)
    return events


def our_tracks(video: Path, model: str, start: float | None = None) -> Tracks:
    with tempfile.TemporaryDirectory() as out:
        rows = predict_files(video, out, Options(model=model, start=start, render=False, lift=False)).frames.dropna()
    return by_frame(rows["frame"].to_numpy(), rows["track"].to_numpy(int), rows[["x1", "y1", "x2", "y2"]].to_numpy())


def peer_tracks(video: Path, model: str, start: float | None = None, shape=np.asarray) -> dict[str, Tracks]:
    import supervision
    import trackers

    kinds = {"ByteTrack": trackers.ByteTrackTracker, "OC-SORT": trackers.OCSORTTracker, "C-BIoU": trackers.CBIoUTracker}
    running, loaded = {name: kind() for name, kind in kinds.items()}, alula.load(model)
    found: dict[str, Tracks] = {name: {} for name in kinds}
    for frame in read_frames(video, start):
        boxes = loaded.predict(frame.image).boxes
        for name, tracker in running.items():
            result = tracker.update(
                supervision.Detections(shape(boxes), None, np.ones(len(boxes)), data={"box": boxes})
            )
            if len(result):
                known = result.tracker_id >= 0
                found[name][frame.index] = result.tracker_id[known], result.data["box"][known]
    return found


def show(title: str, results: dict[str, list[motmetrics.MOTAccumulator]]) -> None:
    for name, events in results.items():
        measures = ["idf1", "num_switches", "recall", "precision"]
        scores = motmetrics.metrics.create().compute_many(events, metrics=measures, generate_overall=True).iloc[-1]
        print(f"{title} | {name} | " + " | ".join(f"{measure} {scores[measure]:.3g}" for measure in measures))


def flocks(args: argparse.Namespace) -> None:
    for title, extras in FLOCKS.items():
        results: dict[str, list[motmetrics.MOTAccumulator]] = {}
        for seed in range(args.seed, args.seed + (args.count or 3)):
            with tempfile.TemporaryDirectory() as folder:
                video = Path(folder) / "flock.mp4"
                truth = render_clip(video, birds=5, seconds=5, erratic=True, seed=seed, **extras).labels(video)
                found = {"Alula": our_tracks(video, args.model)} | (peer_tracks(video, args.model) if args.peer else {})
            for name, tracks in found.items():
                results.setdefault(name, []).append(tally(truth_of(truth), tracks))
        show(f"flocks of five, {title}", results)


def flies(args: argparse.Namespace) -> None:
    video = args.data / "formats/sleap/clip.mp4"
    truth = truth_of(alula.load_labels(video.with_suffix(".2node.slp")))
    truth = {frame: animals for frame, animals in truth.items() if frame >= FIRST_UNSEEN_FLY_FRAME}
    start = next(read_frames(video, first=FIRST_UNSEEN_FLY_FRAME)).time
    found = {"Alula": our_tracks(video, args.fly_model, start)}
    found |= peer_tracks(video, args.fly_model, start, squared) if args.peer else {}
    show("two flies", {name: [tally(truth, tracks, squared)] for name, tracks in found.items()})


def cub_photos(args: argparse.Namespace) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """CUB's validation photos in a seeded order, each with its (1, 4) box."""
    labels = alula.load_labels(args.data / "birds/cub15_val.json")
    for row in np.random.default_rng(args.seed).permutation(len(labels)):
        yield read_image(labels.images[labels.image_index[row]].path), labels.boxes[row : row + 1]


def small_scenes(args: argparse.Namespace) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """1080p enlargements of a photo's background, each with three photos set in whose birds are 60 pixels across."""
    rng, photos = np.random.default_rng(args.seed), cub_photos(args)
    for backdrop, box in photos:
        x1, y1, x2, y2 = box[0].clip(1).astype(int)
        strips = backdrop[:y1], backdrop[y2:], backdrop[:, :x1], backdrop[:, x2:]
        scene = cv2.resize(
            max(strips, key=lambda strip: min(strip.shape[:2])), (1920, 1080), interpolation=cv2.INTER_CUBIC
        )
        boxes = []
        for left, (photo, box) in zip((0, 640, 1280), photos, strict=False):
            scale = 60 / box_sizes(box).max()
            inset = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            height, width = inset.shape[:2]
            x, y = left + rng.integers(640 - width), rng.integers(1080 - height)
            scene[y : y + height, x : x + width] = inset
            boxes.append(box[0] * scale + [x, y, x, y])
        yield scene, np.reshape(boxes, (-1, 4))


def recall(args: argparse.Namespace, title: str, samples: Iterator[tuple[np.ndarray, np.ndarray]], count: int) -> None:
    model = alula.load(args.model)

    def one_pass(image: np.ndarray) -> np.ndarray:
        short, long = sorted(image.shape[:2])
        rows = model.detector().scan(image, round(min(800 / short, 1333 / long) * np.sqrt(short * long)))
        return rows[rows[:, 4] >= model.detector().threshold, :4]

    ways = {"Alula": lambda image: model.predict(image).boxes} | ({"one pass at 800": one_pass} if args.peer else {})
    overlaps: dict[str, list[np.ndarray]] = {name: [] for name in ways}
    for _, (image, boxes) in zip(range(args.count or count), samples, strict=False):
        for name, way in ways.items():
            overlaps[name].append(box_iou(boxes, way(image)))
    for name, tables in overlaps.items():
        hits = np.concatenate([table.max(1, initial=0) >= 0.5 for table in tables])
        extra = np.mean([table.shape[1] - (table.max(1, initial=0) > 0.1).sum() for table in tables])
        print(f"{title} | {name} | recall {hits.mean():.3f} of {len(hits)} | other boxes an image {extra:.2f}")


if __name__ == "__main__":
    parts = {
        "flocks": flocks,
        "flies": flies,
        "small": lambda args: recall(args, "60 px birds in 1080p", small_scenes(args), 100),
        "photos": lambda args: recall(args, "CUB photos", cub_photos(args), 702),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="bird")
    parser.add_argument("--fly-model", help="a model trained on frames before 500 of formats/sleap/clip.mp4")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--count", type=int, help="clips of each kind, scenes or photos")
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.part == "flies" and not arguments.fly_model:
        parser.error("flies needs --fly-model")
    parts[arguments.part](arguments)
