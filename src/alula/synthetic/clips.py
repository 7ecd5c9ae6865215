"""Videos of rendered birds, with the truth about every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import box_sizes, boxes_around
from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.media.encoding import VideoWriter
from alula.synthetic import backdrops, routes
from alula.synthetic.bird import Bird
from alula.synthetic.postures import Posture, flap
from alula.synthetic.raster import Light, Placement
from alula.synthetic.scene import Actor, Sighting, draw_scene
from alula.synthetic.species import random_species

_FLIERS = ("gull", "crow", "hawk", "songbird", "duck")


@dataclass(frozen=True)
class Truth:
    """B birds over T frames. A bird's identity is its place along the second axis."""

    skeleton: Skeleton
    times: np.ndarray  # (T,) seconds
    xyz: np.ndarray  # (T, B, K, 3) pixels, with the skeleton's root at z = 0
    visibility: np.ndarray  # (T, B, K) VISIBLE or OCCLUDED
    boxes: np.ndarray  # (T, B, 4) cut to the frame; NaN while the bird is outside it
    wingbeat: np.ndarray  # (B,) Hz; NaN for a perched bird

    @property
    def keypoints(self) -> np.ndarray:
        """(T, B, K, 2)"""
        return self.xyz[..., :2]

    @property
    def present(self) -> np.ndarray:
        """(T, B) whether any keypoint of the bird shows."""
        return np.asarray((self.visibility == Visibility.VISIBLE).any(-1))

    def labels(self, video: str | Path) -> Labels:
        """The birds that show in the frames of `video`, with their `track` and `xyz`."""
        shown = frame, bird = np.nonzero(self.present)
        images = [ImageRef(Path(video), index, time=time) for index, time in enumerate(self.times.tolist())]
        truth = self.keypoints[shown], self.visibility[shown], self.boxes[shown]
        return assemble(self.skeleton, images, frame, *truth, track=bird, xyz=self.xyz[shown])


@dataclass(frozen=True)
class _Performer:
    bird: Bird
    route: routes.Route
    wingbeat: float
    phase: float

    def posture(self, time: float) -> Posture:
        if np.isnan(self.wingbeat):
            glance = np.tanh(2.5 * np.sin(1.7 * time + 2 * np.pi * self.phase))
            return Posture(pitch=0.55, neck=1.1, head_yaw=0.35 * glance, tail_lift=0.1 + 0.05 * np.sin(2 * time))
        stroke = flap(self.phase + self.wingbeat * time)
        return Posture(wings=(stroke, stroke), pitch=0.08, neck=0.2, head_pitch=-0.2, tail_fan=0.35, legs=0)

    def actor(self, time: float, scale: float) -> Actor:
        position, turn = self.route(time)
        figure, perched = self.bird.pose(self.posture(time)), bool(np.isnan(self.wingbeat))
        return Actor(figure, Placement(turn, scale, position), self.bird.plumage.mottle, perched)

    def extent(self) -> float:
        """The usual longer side of its box, at a scale of one."""
        actors = (self.actor(time, 1.0) for time in np.linspace(0, 4.3, 12))
        return float(np.median([box_sizes(boxes_around(a.place(a.figure.points())[:, :2])).max() for a in actors]))


@dataclass(frozen=True)
class Clip:
    """What to render. The defaults give a perched songbird and a flapping gull."""

    birds: int = 2
    seconds: float = 3
    fps: float = 30
    size: tuple[int, int] = (640, 360)  # width, height
    seed: int = 0
    skeleton: str | Skeleton = "bird"  # or "animal-kingdom", or any subset of their keypoints
    bird_size: float | None = None  # the usual longer side of a box, in pixels; by default what fits
    wingbeat: float | Sequence[float] | None = None  # Hz, for all fliers or for each; by default 2.5 to 4.5
    perched: int | None = None  # how many of the birds sit; by default one of several, and none if erratic
    erratic: bool = False  # the fliers wheel about, dart and cross, instead of keeping to a place each
    visits: bool = False  # the last bird arrives after a third of the clip, the one before it leaves after two thirds
    pole: bool = False  # a pole in the middle of the frame, as wide as half a bird, hides what passes behind it

    def __post_init__(self) -> None:
        if min(self.birds + 1, round(self.seconds * self.fps), self.fps, *self.size) <= 0:
            raise AlulaError(f"{self}: needs at least one frame, of a positive size")

    def frames(self) -> Iterator[tuple[float, np.ndarray, Sighting]]:
        """Each frame's time, RGB image and truth, without a file."""
        skeleton, cast = load_skeleton(self.skeleton), self._cast()
        scales = [self._bird_size / performer.extent() for performer in cast]
        backdrop = backdrops.landscape(np.random.default_rng(self.seed), self.size)
        for time in self._times.tolist():
            image = backdrop.copy()
            actors = [performer.actor(time, scale) for performer, scale in zip(cast, scales, strict=True)]
            sighting = draw_scene(image, actors, Light(), skeleton)
            if self.pole:
                left, right = (round((self.size[0] + side * self._bird_size / 2) / 2) for side in (-1, 1))
                image[:, left:right] = np.sin(np.linspace(0.9, 2.7, right - left))[:, None] * [120, 100, 80]
                x = np.rint(sighting.xyz[..., 0])
                sighting.visibility[(x >= left) & (x < right)] = Visibility.OCCLUDED
            yield time, image, sighting

    def write(self, path: str | Path) -> Truth:
        """Render the clip to an H.264 video."""
        sightings = []
        with atomic_write(Path(path)) as temporary, VideoWriter(temporary, quality=18) as writer:
            for time, image, sighting in self.frames():
                writer.write(image, time)
                sightings.append((sighting.xyz, sighting.visibility, sighting.boxes))
        xyz, visibility, boxes = map(np.stack, zip(*sightings, strict=True))
        return Truth(load_skeleton(self.skeleton), self._times, xyz, visibility, boxes, self._wingbeats)

    @property
    def _times(self) -> np.ndarray:
        return np.arange(round(self.seconds * self.fps)) / self.fps

    @property
    def _bird_size(self) -> float:
        width, height = self.size
        return self.bird_size or (0.24 * height if self.erratic else min(0.5 * height, 0.6 * width / (self.birds or 1)))

    @property
    def _wingbeats(self) -> np.ndarray:
        perched = int(self.birds > 1 and not self.erratic) if self.perched is None else self.perched
        rates = np.random.default_rng(self.seed).uniform(2.5, 4.5, self.birds)
        rates[:perched] = np.nan
        if self.wingbeat is not None:
            rates[perched:] = self.wingbeat
        return rates

    def _cast(self) -> list[_Performer]:
        size, cast = np.array(self.size, float), []
        wingbeats = self._wingbeats
        for index, wingbeat in enumerate(wingbeats):
            rng = np.random.default_rng([self.seed, index])
            place, flier = (index + 0.5) / self.birds, int(np.isfinite(wingbeats[:index]).sum())
            kind = "songbird" if np.isnan(wingbeat) else _FLIERS[flier % len(_FLIERS)]
            bird = Bird(random_species(rng, kind))
            if np.isnan(wingbeat):
                route = routes.perch(rng, size * [place, 0.56])
            elif self.erratic:
                reach = np.maximum(size / 2 - 0.8 * self._bird_size, 1)
                route = routes.wheel(rng, size / 2, reach, self._bird_size)
            else:
                room = max(size[0] / self.birds / 2 - 0.7 * self._bird_size, 0)
                route = routes.cruise(rng, size * [place, 0.52], room, self.seconds)
            if self.visits and index >= self.birds - 2 and not np.isnan(wingbeat):
                arrives = index == self.birds - 1
                route = routes.visit(
                    route, self.seconds * (1 if arrives else 2) / 3, arrives, size[1] + self._bird_size
                )
            cast.append(_Performer(bird, route, wingbeat, rng.random()))
        return cast


def render_clip(path: str | Path, **options: Any) -> Truth:
    """Write a video of rendered birds.

    Args:
        path: The video, such as "birds.mp4".
        options: Fields of `Clip`, such as `birds=3` or `wingbeat=4.2`.

    Returns:
        The exact keypoints, boxes, depth, visibility and wingbeat of each bird in each frame.
    """
    return Clip(**options).write(path)
