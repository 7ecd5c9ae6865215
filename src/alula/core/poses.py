"""The one type that holds poses, from a network's answer to the table."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from alula.core.boxes import boxes_around
from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

SEEN = 0.3
"""The confidence from which a keypoint counts as seen."""

NO_TRACK = -1

ASSUMED_FPS = 30.0
"""The rate at which footage without one is tracked, smoothed and lifted."""


class Visibility(IntEnum):
    """Whether a keypoint is in sight. The first three are COCO's codes."""

    UNLABELLED = 0  # nothing is known
    OCCLUDED = 1  # out of sight, with a position
    VISIBLE = 2
    HIDDEN = 3  # out of sight, without a position


class PlacedBy(IntEnum):
    """Who gave a keypoint its position."""

    MODEL = 0
    PERSON = 1  # a correction, or a label that its file does not mark as a model's
    INTERPOLATION = 2


class State(IntEnum):
    """How far a keypoint can be trusted: the table's summary of its visibility, confidence and origin."""

    NONE = 0  # nothing is known
    SEEN = 1
    INFERRED = 2  # out of sight or uncertain
    FILLED = 3  # interpolated over a gap


STATE_NAMES = ("", "seen", "inferred", "filled")
PLACED_BY_NAMES = ("model", "person", "interpolation")

UNSET = np.empty(0)
"""In place of a column: give it its default."""

_STATE_OF_VISIBILITY = np.array([State.NONE, State.INFERRED, State.SEEN, State.INFERRED], np.int8)


def _unset() -> np.ndarray:
    return UNSET


@dataclass(eq=False, repr=False)
class Poses:
    """N poses of K keypoints. A pose is one animal in one photo or frame, and each array has a row for it.

    Positions are pixels of the upright image, with (0, 0) at the centre of the top-left one. NaN is missing.

    Attributes:
        keypoints: (N, K, 2) x and y, in the order of `skeleton.names`.
        confidence: (N, K) from 0 to 1. NaN where no model gave one.
        boxes: (N, 4) x1, y1, x2, y2.
        skeleton: The keypoints' names and relations.
        source: (N,) the name of the photo or video.
        frame: (N,) counted from 0. 0 in a photo.
        time: (N,) seconds from the video's start. NaN in a photo, or without a frame rate.
        track: (N,) the animal's number within its source, or -1 without an identity.
        track_name: (N,) the animal's name, or "".
        score: (N,) how sure a detector or model is of the whole animal.
        link_confidence: (N,) from 0 to 1, that this is the same animal as its track's previous pose. 1 where a person
            made the link. NaN for a track's first pose, in a photo, and where the identities were given.
        visibility: (N, K) of `Visibility`.
        placed_by: (N, K) of `PlacedBy`.
        xyz: (N, K, 3) the pose in 3D, in pixels, with z away from the camera.
    """

    keypoints: np.ndarray
    confidence: np.ndarray
    boxes: np.ndarray
    skeleton: Skeleton
    _: KW_ONLY
    source: np.ndarray = field(default_factory=_unset)
    frame: np.ndarray = field(default_factory=_unset)
    time: np.ndarray = field(default_factory=_unset)
    track: np.ndarray = field(default_factory=_unset)
    track_name: np.ndarray = field(default_factory=_unset)
    score: np.ndarray = field(default_factory=_unset)
    link_confidence: np.ndarray = field(default_factory=_unset)
    visibility: np.ndarray = field(default_factory=_unset)
    placed_by: np.ndarray = field(default_factory=_unset)
    xyz: np.ndarray = field(default_factory=_unset)

    def __post_init__(self) -> None:
        count, keypoints = self.confidence.shape
        blanks = {"source": "", "frame": 0, "time": np.nan, "track": NO_TRACK, "track_name": ""}
        blanks |= {"score": np.nan, "link_confidence": np.nan}
        for name, blank in blanks.items():
            if getattr(self, name) is UNSET:
                setattr(self, name, np.full(count, blank, object if blank == "" else None))
        if self.visibility is UNSET:
            self.visibility = np.where(self.placed, Visibility.VISIBLE, Visibility.UNLABELLED).astype(np.int8)
        if self.placed_by is UNSET:
            self.placed_by = np.where(np.isnan(self.confidence), PlacedBy.PERSON, PlacedBy.MODEL).astype(np.int8)
        if self.xyz is UNSET:
            self.xyz = np.full((count, keypoints, 3), np.nan)

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Poses":
        """No pose at all."""
        return Poses(np.empty((0, len(skeleton), 2)), np.empty((0, len(skeleton))), np.empty((0, 4)), skeleton)

    @staticmethod
    def concatenate(parts: Sequence["Poses"]) -> "Poses":
        """The rows of one or more sets of poses with the same skeleton, in order."""
        names = [each.name for each in fields(Poses) if each.name != "skeleton"]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return Poses(skeleton=parts[0].skeleton, **columns)

    def __len__(self) -> int:
        return len(self.keypoints)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} poses of {len(self.skeleton)} keypoints ({self.skeleton.name})>"

    @property
    def placed(self) -> np.ndarray:
        """(N, K) whether a keypoint has a position."""
        return np.asarray(np.isfinite(self.keypoints).all(-1))

    @property
    def state(self) -> np.ndarray:
        """(N, K) of `State`. Only `SEEN` keypoints are measurements."""
        state = _STATE_OF_VISIBILITY[self.visibility]
        state[(state == State.SEEN) & (self.placed_by == PlacedBy.MODEL) & (self.confidence < SEEN)] = State.INFERRED
        state[(self.placed_by == PlacedBy.INTERPOLATION) & self.placed] = State.FILLED
        return np.asarray(state)

    @property
    def seen_keypoints(self) -> np.ndarray:
        """(N, K, 2) with NaN for what was inferred or filled in, so that a guess cannot pass for a measurement."""
        return np.where((self.state == State.SEEN)[..., None], self.keypoints, np.nan)

    @property
    def has_confidence(self) -> bool:
        """Whether a model scored any keypoint. False for a person's labels."""
        return not np.isnan(self.confidence).all()

    @property
    def has_tracks(self) -> bool:
        """Whether any pose has an identity."""
        return bool((self.track != NO_TRACK).any())

    def filled_boxes(self) -> np.ndarray:
        """(N, 4) each pose's box, or else the box around its keypoints."""
        return np.where(np.isnan(self.boxes), boxes_around(self.keypoints), self.boxes)

    def columns(self) -> dict[str, np.ndarray]:
        """Each array that has a row for each pose, by name."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def select(
        self,
        rows: ArrayLike | slice = slice(None),
        *,
        source: str | Iterable[str] | None = None,
        frame: int | Iterable[int] | None = None,
        track: int | str | Iterable[int | str] | None = None,
    ) -> Self:
        """The poses that meet every condition given.

        Args:
            rows: Row numbers, a mask or a slice.
            source: The name of a photo or video, or several.
            frame: A frame's number, or several, such as `range(100, 200)`.
            track: A track's number or name, or several.
        """
        index: Any = rows
        columns: dict[str, Any] = {name: column[index] for name, column in self.columns().items()}
        chosen = replace(self, **columns)
        if source is None and frame is None and track is None:
            return chosen
        wanted = np.ones(len(chosen), bool)
        if source is not None:
            wanted &= np.isin(chosen.source, _listed(source))
        if frame is not None:
            wanted &= np.isin(chosen.frame, _listed(frame))
        if track is not None:
            tracks = _listed(track)
            names, numbers = [t for t in tracks if isinstance(t, str)], [t for t in tracks if not isinstance(t, str)]
            wanted &= np.isin(chosen.track, numbers) | np.isin(chosen.track_name, names)
        return chosen.select(wanted)

    def renamed(self, skeleton: Skeleton) -> Self:
        """The same poses in another skeleton's order, matched by name. Keypoints that they lack are unlabelled."""
        order = self.skeleton.indices(skeleton.names)
        blanks = {"keypoints": np.nan, "confidence": np.nan, "visibility": Visibility.UNLABELLED, "xyz": np.nan}
        columns = {name: getattr(self, name)[:, order] for name in (*blanks, "placed_by")}
        for name, blank in blanks.items():
            columns[name][:, order < 0] = blank
        return replace(self, skeleton=skeleton, **columns)

    def trajectory(self, track: int | str, source: str | None = None) -> np.ndarray:
        """One animal's keypoints over time.

        Args:
            track: Its number or name.
            source: Its video, if the poses come from several.

        Returns:
            (T, K, 2), in which row t is frame t, up to the video's last frame that has a pose. NaN where the animal
            is absent. Keypoints that were not seen keep the model's guess.
        """
        video = self.of_one_source(source)
        animal = video.select(track=track)
        if not len(animal):
            raise AlulaError(f"there is no track {track!r}; the tracks are {np.unique(video.track)[:20].tolist()}")
        if len(np.unique(animal.frame)) < len(animal):
            raise AlulaError(f"track {track!r} has several poses in one frame")
        keypoints = np.full((video.frame.max() + 1, len(self.skeleton), 2), np.nan)
        keypoints[animal.frame] = animal.keypoints
        return keypoints

    def of_one_source(self, source: str | None = None) -> Self:
        """The poses of the photo or video named, which may be left unnamed if it is the only one."""
        names = list(dict.fromkeys(self.source.tolist()))
        if (source is None and len(names) > 1) or (source is not None and source not in names):
            raise AlulaError(f"give one of these as the source: {', '.join(names[:8])}")
        return self if len(names) < 2 else self.select(source=source)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each keypoint of each pose, with the columns of `poses.csv`, `track_name` and `placed_by`."""
        from alula.core.dataframes import to_pandas

        return to_pandas(self)

    def to_xarray(self, source: str | None = None) -> "xr.Dataset":
        """One video's tracks in the layout of the `movement` package.

        Args:
            source: The video, if the poses come from several.

        Returns:
            `position` over time, space, keypoint and individual, and `confidence` without space. Every frame from the
            first pose to the last has a row. Time is in seconds, or in frames if the poses have no times.
        """
        from alula.core.dataframes import to_xarray

        return to_xarray(self.of_one_source(source))


AnyPoses = TypeVar("AnyPoses", bound=Poses)


class FramePoses(NamedTuple):
    """A frame that was read, with its poses, of which there may be none. A video's stages pass these on."""

    frame: int
    time: float
    poses: Poses
    colours: np.ndarray | None = None  # (N,) what each animal looks like, until identities have been assigned
    camera_shift: np.ndarray | None = None  # (2,) how far the camera has moved the picture so far, until then too


def times_or_assumed(frame: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Seconds to order and space poses by, also where no rate is known. Those assumed must never be written."""
    return np.where(np.isnan(time), frame / ASSUMED_FPS, time)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
