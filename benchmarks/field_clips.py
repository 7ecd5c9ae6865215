"""What `field.py` measures on each real clip, and the truth that it is measured against."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import alula
from alula.core.boxes import box_centres, box_iou, box_sizes
from alula.media.encoding import VideoWriter
from alula.media.images import resize
from alula.media.video import read_frames
from alula.tracking.assignment import cheapest_pairs

BIRDS = json.loads(Path(__file__).with_name("field_birds.json").read_text())
ON_THE_BIRD = 0.03  # of its box, from its mask
MALLARD_HZ, TAKE_OFF_FRAMES = 8, (38, 56)
HUDDLE_BOX, HUDDLE_FRAMES = (520, 380, 740, 460), range(46)
TIME_LAPSE_STEP = 20
SILHOUETTE_BLUE, SILHOUETTE_PIXELS = 110, 60  # a raptor is darker than this, and no smaller
SHEET_FRAMES, SHEET_COLUMNS, SHEET_WIDTH = 16, 4, 480


class Row(NamedTuple):
    measure: str
    value: str
    target: str


class Clip(NamedTuple):
    path: Path
    run: alula.Run
    poses: alula.Poses


def measure_clips(
    clips: Path, scratch: Path, options: alula.Options, sheets: Path | None, only: list[str] | None
) -> Iterator[Row]:
    measures: dict[Path, Callable[[Clip], Iterator[Row]]] = {
        clips / "swan.mp4": swan,
        clips / "mallard_takeoff.mp4": mallard,
        clips / "tit_at_dish.mp4": partial(one_bird, "Tit", "270"),
        clips / "gull_flight.mp4": gull,
        clips / "budgies.mp4": partial(labelled_birds, "Budgies"),
        clips / "pigeons.mp4": pigeons,
        clips / "raptors.mp4": raptors,
        clips / "hummingbird_frames": partial(one_bird, "Dark hummingbird", "45"),
        time_lapse(clips / "tit_at_dish.mp4", scratch / "time_lapse.mp4"): partial(
            one_bird, "Time lapse of the tit", ""
        ),
    }
    for path, measure in measures.items():
        if only and not path.name.startswith(tuple(only)):
            continue
        run = alula.predict_files(path, scratch / path.stem, options)
        clip = Clip(path, run, run.load_poses())
        yield from measure(clip)
        if sheets:
            alula.write_image(sheets / f"{path.stem}.jpg", contact_sheet(clip))


def swan(clip: Clip) -> Iterator[Row]:
    bird = longest_track(clip.poses)
    yield from against_masks("Swan", clip, "0.88")
    tail, breast = bird.skeleton.indices(["tail", "breast"])
    x, _, z = (bird.xyz[:, breast] - bird.xyz[:, tail]).T
    azimuths = np.degrees(np.arctan2(z, x))
    turn = np.ptp(np.nanpercentile(azimuths, [5, 95])) if np.isfinite(azimuths).any() else np.nan
    yield Row("Swan, side-on throughout: range of its 3D heading", f"{turn:.0f}°", "")


def mallard(clip: Clip) -> Iterator[Row]:
    yield from against_masks("Mallard", clip, "")
    bouts = alula.analyze(clip.run.folder, plots=0).table("wingbeats")
    start, end = np.divide(TAKE_OFF_FRAMES, clip.run.sources[0].fps)
    found = bouts["frequency_hz"][(bouts["start"] < end) & (bouts["end"] > start)]
    value = ", ".join(f"{hertz:.2f} Hz" for hertz in found) or "no bout"
    yield Row("Mallard's take-off: wingbeat", value, f"{MALLARD_HZ} Hz within 5%")


def one_bird(name: str, target: str, clip: Clip) -> Iterator[Row]:
    frames = clip.run.sources[0].frames
    yield Row(f"{name}: frames found, of {frames}", str(len(set(clip.poses.frame))), target)
    yield Row(f"{name}: tracks", str(len(set(clip.poses.track))), "1")


def gull(clip: Clip) -> Iterator[Row]:
    """It faces right throughout, and its feet trail on the left."""
    bird = clip.poses
    yield from one_bird("Gull", "", clip)
    bill = bird.seen_keypoints[:, bird.skeleton.names.index("bill_tip"), 0]
    yield Row("Gull: frames with the bill on the feet", str((bill < box_centres(bird.boxes)[:, 0]).sum()), "5")


def pigeons(clip: Clip) -> Iterator[Row]:
    yield from labelled_birds("Pigeons", clip)
    early = clip.poses.select(frame=HUDDLE_FRAMES)
    centres = box_centres(early.boxes)
    inside = ((centres >= HUDDLE_BOX[:2]) & (centres <= HUDDLE_BOX[2:])).all(1)
    counts = np.bincount(early.frame[inside], minlength=len(HUDDLE_FRAMES))
    yield Row("Pigeons: tracks in a huddle of at least four", f"{counts.min()} to {counts.max()}", "4 or more")


def labelled_birds(name: str, clip: Clip) -> Iterator[Row]:
    """A labelled point belongs to the box around it whose centre is nearest."""
    by_frame = defaultdict(dict)
    for bird, points in BIRDS[clip.path.name].items():
        for frame, x, y in points:
            by_frame[frame][bird] = (x, y)
    birds_of_track = defaultdict(list)
    for frame, points in sorted(by_frame.items()):
        poses = clip.poses.select(frame=frame)
        offsets = np.abs(np.array(list(points.values()))[:, None] - box_centres(poses.boxes)) / box_sizes(poses.boxes)
        for bird, row in cheapest_pairs(offsets.max(-1), 0.5):
            birds_of_track[poses.track[row]].append(list(points)[bird])
    found, labelled = sum(map(len, birds_of_track.values())), sum(map(len, by_frame.values()))
    moves = sum(first != second for birds in birds_of_track.values() for first, second in pairwise(birds))
    yield Row(f"{name}: labelled birds found, of {labelled}", str(found), "")
    yield Row(f"{name}: times that a number moves to another bird", str(moves), "0")
    yield Row(f"{name}: tracks on the {len(BIRDS[clip.path.name])} labelled birds", str(len(birds_of_track)), "")


def raptors(clip: Clip) -> Iterator[Row]:
    """The truth is the silhouettes against the sky. Birds that touch at any time count as one."""
    frames, boxes, birds = silhouettes(clip.path)
    birds_of_track = defaultdict(list)
    for frame in np.unique(frames):
        poses, rows = clip.poses.select(frame=frame), np.flatnonzero(frames == frame)
        for silhouette, row in cheapest_pairs(1 - box_iou(boxes[rows], poses.boxes), 0.9):
            birds_of_track[poses.track[row]].append(birds[rows[silhouette]])
    found = sum(map(len, birds_of_track.values()))
    moves = sum(first != second for birds in birds_of_track.values() for first, second in pairwise(birds))
    yield Row(f"Raptors: share of {len(frames)} silhouettes found", f"{found / len(frames):.2f}", "")
    yield Row("Raptors: times that a number moves to another bird", str(moves), "0")


def silhouettes(video: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame, box and bird of each dark patch. Patches that overlap from one frame to the next are one bird."""
    frames, boxes, links, count, previous = [], [], [], 0, None
    for frame in read_frames(video):
        dark = (frame.image[..., 2] < SILHOUETTE_BLUE).astype(np.uint8)
        patches, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(dark, np.ones((9, 9), np.uint8)))
        numbers = np.where(labels > 0, labels - 1 + count, -1)
        if previous is not None:
            both = (numbers >= 0) & (previous >= 0)
            links += list(set(zip(previous[both].tolist(), numbers[both].tolist(), strict=True)))
        areas = np.bincount(labels[dark > 0], minlength=patches)[1:]
        frames += [frame.index if area >= SILHOUETTE_PIXELS else -1 for area in areas]
        boxes += [(x + 4, y + 4, x + width - 4, y + height - 4) for x, y, width, height, _ in stats[1:]]
        count, previous = count + patches - 1, numbers
    _, birds = connected_components(
        coo_array((np.ones(len(links)), np.transpose(links)), (count, count)), directed=False
    )
    kept = np.array(frames) >= 0
    return np.array(frames)[kept], np.array(boxes, float)[kept], birds[kept]


def against_masks(name: str, clip: Clip, target: str) -> Iterator[Row]:
    """A frame without a box on the bird scores 0."""
    overlaps, on_bird = [], []
    for frame, mask in enumerate(np.load(clip.path.with_name(f"{clip.path.stem}_masks.npz"))["masks"]):
        if not mask.any():
            continue
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        poses = clip.poses.select(frame=frame)
        overlap = box_iou(np.array([[x, y, x + width, y + height]]) - 0.5, poses.boxes)[0]
        overlaps.append(overlap.max(initial=0))
        if overlaps[-1] > 0:
            points = poses.seen_keypoints[overlap.argmax()]
            x, y = points[np.isfinite(points[:, 0])].round().clip(0, np.subtract(mask.shape[::-1], 1)).astype(int).T
            distances = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            on_bird += list(distances[y, x] <= ON_THE_BIRD * max(width, height))
    yield Row(f"{name}: mean IoU with its mask's box", f"{np.mean(overlaps):.3f}", target)
    yield Row(f"{name}: share of {len(on_bird)} seen points on the bird", f"{np.mean(on_bird):.3f}", "0.97")


def longest_track(poses: alula.Poses) -> alula.Poses:
    return poses.select(track=int(np.bincount(poses.track).argmax())) if len(poses) else poses


def time_lapse(video: Path, out: Path) -> Path:
    with VideoWriter(out, quality=16) as writer:
        for frame in read_frames(video):
            if frame.index % TIME_LAPSE_STEP == 0:
                writer.write(frame.image, frame.time / TIME_LAPSE_STEP)
    return out


def contact_sheet(clip: Clip) -> np.ndarray:
    chosen = set(np.linspace(0, clip.run.sources[0].frames - 1, SHEET_FRAMES).round().astype(int).tolist())
    tiles = []
    for frame in (frame for frame in read_frames(clip.path) if frame.index in chosen):
        poses = clip.poses.select(frame=frame.index)
        height, width = frame.image.shape[:2]
        tile = resize(alula.draw_poses(frame.image, poses, poses.track), (SHEET_WIDTH, SHEET_WIDTH * height // width))
        tiles.append(cv2.putText(tile, str(frame.index), (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 0, 0), 2))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
    return np.vstack([np.hstack(tiles[start : start + SHEET_COLUMNS]) for start in range(0, len(tiles), SHEET_COLUMNS)])
