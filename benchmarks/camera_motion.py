"""How well the camera's motion is measured, on moves of known truth over photos and renders, and what it costs.

python benchmarks/camera_motion.py [moves] [plain] [cost] [--data DIR]
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from alula import load_labels, read_image
from alula.core.camera_motion import CameraMotion
from alula.media.encoding import VideoWriter
from alula.media.video import read_frames
from alula.synthetic import backdrops
from alula.tracking.background import Background

SIZE, FRAMES, FPS = (640, 360), 60, 30
CENTRE = np.divide(SIZE, 2)
NO_ANIMAL = np.empty((0, 4))
Move = Callable[[float], np.ndarray]  # from seconds to the map from the scene to the frame


def camera(x: float = 0, y: float = 0, roll: float = 0, zoom: float = 1) -> np.ndarray:
    matrix = np.vstack([cv2.getRotationMatrix2D(CENTRE, roll, zoom), [0, 0, 1]])
    matrix[:2, 2] -= x, y
    return matrix


def turned(degrees: float, field_of_view: float = 40) -> np.ndarray:
    """A camera that turns on its tripod, with true perspective."""
    focal = CENTRE[0] / np.tan(np.radians(field_of_view / 2))
    lens = np.array([[focal, 0, CENTRE[0]], [0, focal, CENTRE[1]], [0, 0, 1]])
    return lens @ cv2.Rodrigues(np.radians([0, -degrees, 0]))[0] @ np.linalg.inv(lens)


MOVES: dict[str, Move] = {
    "Pan, 15 px/s": lambda t: camera(15 * t),
    "Pan, 130 px/s": lambda t: camera(130 * t, 20 * t),
    "Pan there and back, up to 900 px/s": lambda t: camera(290 * np.sin(np.pi * t)),
    "Turn of 12° behind a 40° lens": lambda t: turned(6 * t),
    "Shake of 6 px with roll": lambda t: camera(6 * np.sin(31 * t), 5 * np.sin(43 * t), 0.5 * np.sin(23 * t)),
    "Jerks of 70 px": lambda t: camera(70 * (int(3 * t) % 2), 30 * (int(2 * t) % 2)),
    "Zoom by half": lambda t: camera(zoom=1.22**t),
}


def film(scene: np.ndarray, move: Move, noise: float = 2, flicker: float = 0) -> Iterator[np.ndarray]:
    """With motion blur over a third of each frame's time, sensor noise and a burnt-in clock."""
    rng = np.random.default_rng(0)
    margin = np.array([[1, 0, -SIZE[0] / 2], [0, 1, -SIZE[1] / 2], [0, 0, 1]])
    grain = rng.normal(0, noise, (2 * SIZE[1], SIZE[0], 3)).astype(np.float32)
    for frame in range(FRAMES):
        views = [move(max(frame + part, 0) / FPS + 0.01) @ margin for part in (-0.11, 0.11)]
        first, second = (cv2.warpPerspective(scene, view, SIZE, borderMode=cv2.BORDER_REFLECT) for view in views)
        gain = (1 + flicker * rng.uniform(-1, 1)) / 2
        image = cv2.addWeighted(first, gain, second, gain, 0)
        image = cv2.add(image, grain[rng.integers(SIZE[1]) :][: SIZE[1]], dtype=cv2.CV_8U)
        yield cv2.putText(image, f"2024-05-01 12:00:{frame // FPS:02d}", (10, 345), 0, 0.6, (255, 255, 255), 2)


def measure(images: Iterable[np.ndarray], compress: bool = False) -> CameraMotion:
    background = Background(FPS)
    with TemporaryDirectory() as folder:
        if compress:
            with VideoWriter(Path(folder) / "clip.mp4", quality=23) as writer:
                for frame, image in enumerate(images):
                    writer.write(image, frame / FPS)
            images = (frame.image for frame in read_frames(Path(folder) / "clip.mp4"))
        for frame, image in enumerate(images):
            background.step(frame, image, NO_ANIMAL)
    return background.motion()


def scenes(data: Path, count: int) -> list[np.ndarray]:
    """Photos from CUB's training split, at twice the frame's size."""
    images = load_labels(data / "birds/cub15_train.json").images
    return [
        cv2.resize(read_image(image.path), np.multiply(SIZE, 2)) for image in images[:: len(images) // count][:count]
    ]


def moves(args: argparse.Namespace) -> None:
    print("| Camera | Steps known | A still point's speed, of the camera's: median | Worst | Drift, worst |")
    print("|---" * 5 + "|")
    photos, frames = scenes(args.data, args.photos), np.arange(FRAMES)
    point = np.array([[[380.0, 130.0]]])
    for name, move in MOVES.items():
        seen = np.array([cv2.perspectiveTransform(point, move(frame / FPS + 0.01))[0, 0] for frame in frames])
        known, shares, drifts = [], [], []
        for photo in photos:
            motion = measure(film(photo, move))
            placed, steps = motion.to_scene(frames, seen), motion.shot(frames)[2:] == motion.shot(frames)[:-2]
            known.append(motion.is_known(frames[1:]).mean())
            if steps.any():
                left, whole = (np.linalg.norm(path[2:] - path[:-2], axis=1)[steps].sum() for path in (placed, seen))
                shares.append(left / max(whole, 1))
                drifts.append(np.linalg.norm(placed - seen[0], axis=1)[motion.is_anchored(frames)].max())
        cells = f"{np.mean(known):.0%} | {np.median(shares):.1%} | {max(shares):.1%} | {max(drifts):.1f} px"
        print(f"| {name} | {cells} |", flush=True)
        if args.verbose:
            print(np.round(known, 2), np.round(shares, 2), np.round(drifts, 1))
    for name, options in {
        "": {},
        ", light changing by 40% a frame": {"flicker": 0.4},
        ", noise of 8": {"noise": 8},
    }.items():
        fixed = [measure(film(photo, lambda t: camera(), **options)).is_fixed for photo in photos]
        print(f"Fixed camera{name}: {sum(fixed)} of {len(fixed)} count as fixed", flush=True)


def waves(speed: float, bank: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Water that drifts at `speed` px/s and changes its shape within half a second, before a fixed camera."""
    rng = np.random.default_rng(0)
    shapes = [backdrops.clouds(rng, (2 * SIZE[0], SIZE[1]), (30, 30), 3) for _ in range(FRAMES // 10 + 2)]
    for frame in range(FRAMES):
        phase = frame % 10 / 10 * np.pi / 2
        height = np.cos(phase) * shapes[frame // 10] + np.sin(phase) * shapes[frame // 10 + 1]
        grey = cv2.warpAffine(height, camera(speed * frame / FPS)[:2], SIZE)
        image = (25 * grey[..., None] + [70, 100, 130]).clip(0, 255).astype(np.uint8)
        if bank is not None:
            image[: len(bank)] = bank
        yield image


def plain(args: argparse.Namespace) -> None:
    print("| Scene, as H.264 | Right answer | Steps known | Counts as fixed |\n|---|---|---|---|")
    rng, (width, height) = np.random.default_rng(0), np.multiply(SIZE, 2)
    sky = np.broadcast_to(np.linspace([90, 140, 220], [190, 210, 235], height)[:, None], (height, width, 3))
    floor = np.full((height, width, 3), 180, np.uint8)
    specks, arena = floor.copy(), cv2.rectangle(floor.copy(), (360, 200), (920, 520), (120, 120, 120), 6)
    for place in rng.integers(0, [width, height], (60, 2)).tolist():
        cv2.circle(specks, place, 2, (150, 150, 150), cv2.FILLED)
    grain = (floor + rng.normal(0, 4, (height, width, 1))).astype(np.uint8)
    bank = cv2.resize(scenes(args.data, 1)[0], (SIZE[0], SIZE[1] // 3))
    cases = {
        "Plain sky with a clock, panned": ("unknown", film(sky.astype(np.uint8), MOVES["Pan, 130 px/s"])),
        "Open water": ("unknown", waves(30)),
        "A river below its bank": ("fixed", waves(60, bank)),
        "A plain floor with specks": ("fixed", film(specks, lambda t: camera())),
        "A plain arena's walls": ("fixed", film(arena, lambda t: camera())),
        "A floor with fine grain": ("fixed", film(grain, lambda t: camera())),
        "The renderer's landscape": ("fixed", film(backdrops.landscape(rng, (width, height)), lambda t: camera())),
    }
    for name, (answer, images) in cases.items():
        motion = measure(images, compress=True)
        known = motion.is_known(np.arange(1, FRAMES)).mean()
        print(f"| {name} | {answer} | {known:.0%} | {'yes' if motion.is_fixed else 'no'} |", flush=True)


def cost(args: argparse.Namespace) -> None:
    print("| CPU time a frame | Fixed | Pan, 130 px/s | Shake |\n|---|---|---|---|")
    photo = scenes(args.data, 1)[0]
    for height in (360, 1080):
        cells = []
        for move in (lambda t: camera(), MOVES["Pan, 130 px/s"], MOVES["Shake of 6 px with roll"]):
            background, spent = Background(FPS), 0.0
            for frame, image in enumerate(film(photo, move)):
                image = cv2.resize(image, (height * 16 // 9, height))
                start = time.process_time()
                background.step(frame, image, NO_ANIMAL)
                spent += time.process_time() - start
            cells.append(f"{1000 * spent / FRAMES:.2f} ms")
        print(f"| {height}p | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (moves, plain, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--photos", type=int, default=8)
    parser.add_argument("--verbose", action="store_true", help="print each photo's figures")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts:
        parts[name](arguments)
