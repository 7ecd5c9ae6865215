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
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import motmetrics
import numpy as np

import alula
from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.core.labels import Labels
from alula.detection.detector import DEFAULT_DETECTOR, HubDetector
from alula.media.images import read_image
from alula.media.video import read_frames
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files
from alula.synthetic.clips import render_clip

FLOCKS = {
    "open": {"size": (1280, 720), "bird_size": 100},
    "open, with a pole, an arrival and a departure": {
        "size": (1280, 720),
        "bird_size": 100,
        "pole": True,
        "visits": True,
    },
    "dense": {"size": (640, 360)},
}
FIRST_UNSEEN_FLY_FRAME = 500


class Animals(NamedTuple):
    """Those of one frame."""

    tracks: np.ndarray
    boxes: np.ndarray
    keypoints: np.ndarray


Tracks = dict[int, Animals]


def tracks_of(labels: Labels) -> Tracks:
    columns = labels.track, labels.filled_boxes(), labels.keypoints
    frames = zip(labels.images, labels.rows_by_image(), strict=True)
    return {image.frame: Animals(*(column[rows] for column in columns)) for image, rows in frames if len(rows)}


def squared(boxes: np.ndarray) -> np.ndarray:
    """The box around a fly's two keypoints can be a line, and lines never overlap. This one covers the fly."""
    return boxes_from(box_centres(boxes), 2 * np.linalg.norm(box_sizes(boxes), axis=1, keepdims=True))


def tally(truth: Tracks, found: Tracks, shape=np.asarray) -> dict[str, motmetrics.MOTAccumulator]:
    """Events under two rules for a hit: a median keypoint error under a fifth of the box, and boxes with IoU 0.5."""
    by_pose, by_box = motmetrics.MOTAccumulator(), motmetrics.MOTAccumulator()
    nobody = Animals(*(column[:0] for column in next(iter(truth.values()))))
    for frame in sorted(truth.keys() | found.keys()):
        real, guess = truth.get(frame, nobody), found.get(frame, nobody)
        errors = np.median(np.linalg.norm(real.keypoints[:, None] - guess.keypoints, axis=-1), axis=-1)
        errors /= box_sizes(shape(real.boxes)).max(1, keepdims=True)
        overlap = box_iou(shape(real.boxes), shape(guess.boxes))
        by_pose.update(real.tracks, guess.tracks, np.where(errors < 0.2, errors, np.nan), frame)
        by_box.update(real.tracks, guess.tracks, np.where(overlap >= 0.5, 1 - overlap, np.nan), frame)
    return {"by keypoints": by_pose, "by boxes": by_box}


def our_tracks(video: Path, model: str, start: float | None = None) -> Tracks:
    with tempfile.TemporaryDirectory() as out:
        predict_files(video, out, Options(model=model, start=start, render=False, lift=False))
        return tracks_of(alula.load_labels(Path(out) / "poses.csv"))


def peer_tracks(video: Path, model: str, start: float | None = None, shape=np.asarray) -> dict[str, Tracks]:
    import supervision
    import trackers

    kinds = {"ByteTrack": trackers.ByteTrackTracker, "OC-SORT": trackers.OCSORTTracker, "C-BIoU": trackers.CBIoUTracker}
    running, loaded = {name: kind() for name, kind in kinds.items()}, alula.load(model)
    found: dict[str, Tracks] = {name: {} for name in kinds}
    for frame in read_frames(video, start):
        poses = loaded.predict(frame.image)
        for name, tracker in running.items():
            data = {"row": np.arange(len(poses))}
            result = tracker.update(supervision.Detections(shape(poses.boxes), None, np.ones(len(poses)), data=data))
            if len(result):
                known = result.tracker_id >= 0
                rows = result.data["row"][known]
                found[name][frame.index] = Animals(result.tracker_id[known], poses.boxes[rows], poses.keypoints[rows])
    return found


def show(title: str, clips: list[dict[str, motmetrics.MOTAccumulator]]) -> None:
    measures, cells = ["idf1", "num_switches", "recall"], []
    for rule in clips[0]:
        table = motmetrics.metrics.create().compute_many(
            [c[rule] for c in clips], metrics=measures, generate_overall=True
        )
        cells.append(f"{rule}: " + ", ".join(f"{measure} {table[measure].iloc[-1]:.3g}" for measure in measures))
    print(" | ".join([title, *cells]), flush=True)


def flocks(args: argparse.Namespace) -> None:
    for title, extras in FLOCKS.items():
        results = defaultdict(list)
        for seed in range(args.seed, args.seed + (args.count or 10)):
            with tempfile.TemporaryDirectory() as folder:
                video = Path(folder) / "flock.mp4"
                truth = render_clip(video, birds=5, seconds=5, erratic=True, seed=seed, **extras).labels(video)
                found = {"Alula": our_tracks(video, args.model)} | (peer_tracks(video, args.model) if args.peer else {})
            for name, tracks in found.items():
                results[name].append(tally(tracks_of(truth), tracks))
        for name, clips in results.items():
            show(f"five birds, {title} | {name}", clips)


def flies(args: argparse.Namespace) -> None:
    video = args.data / "formats/sleap/clip.mp4"
    truth = tracks_of(alula.load_labels(video.with_suffix(".2node.slp")))
    truth = {frame: animals for frame, animals in truth.items() if frame >= FIRST_UNSEEN_FLY_FRAME}
    start = next(read_frames(video, first=FIRST_UNSEEN_FLY_FRAME)).time
    found = {"Alula": our_tracks(video, args.fly_model, start)}
    found |= peer_tracks(video, args.fly_model, start, squared) if args.peer else {}
    for name, tracks in found.items():
        show(f"two flies | {name}", [tally(truth, tracks, squared)])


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
    model = alula.load(args.model, precision=args.precision)
    detr = HubDetector(DEFAULT_DETECTOR, "bird", precision=args.precision)

    def one_pass(image: np.ndarray) -> np.ndarray:
        short, long = sorted(image.shape[:2])
        side = round(min(800 / short, 1333 / long) * np.sqrt(short * long))
        return detr.detect(image, side, detr.sight.min_score).boxes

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
    parser.add_argument("--precision", default="auto", help="for recall")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--count", type=int, help="clips of each kind, scenes or photos")
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.part == "flies" and not arguments.fly_model:
        parser.error("flies needs --fly-model")
    parts[arguments.part](arguments)
