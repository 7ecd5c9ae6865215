"""Measuring the camera's motion from the background, frame by frame."""

import math
from dataclasses import dataclass, replace

import numpy as np

from alula.core.camera_motion import CameraMotion, Step, transformed
from alula.tracking.landmarks import FEWEST, STILL_PX, KeyFrame, Match, Picture
from alula.tracking.settings import in_frames

_SAME, _ALIKE = 0.95, 0.6  # correlations of fine detail that spare the optical flow, and that stand in for it
_CHECK_EVERY_S = 2.0  # by optical flow, while the detail stays the same
_LASTING_S = 0.5  # for which ground keeps its looks and water does not, and after which a pause is a rest
_LEAST_SHARE, _WORN_SHARE = 0.1, 0.3  # of the landmarks in view: to follow them at all, and to keep their key frame
_SURE_SHARE = 0.5  # with fewer, a jerk may have led the flow astray
_KEY_TRAVEL, _WORN_TRAVEL = 0.15, 0.04  # of the picture's width: to a new key frame, and to excuse a worn one
_KEY_TURN = 0.05  # radians of roll, or share of zoom, to a new key frame
_PLAIN_KEY_FRAMES = 4  # between looks for landmarks where there were none
_RECOGNISE_EVERY = 64  # frames
_FADING = 0.8  # of the last known step, which stands in for an unknown one while tracking
_IDENTITY = np.eye(3)


@dataclass(frozen=True)
class _View:
    """A key frame, and where it lies in the scene."""

    key: KeyFrame
    frame: int
    to_scene: np.ndarray
    shot: int


class Background:
    """Give `step` each frame in order, and then ask for the `motion`. It depends on the frames alone.

    Attributes:
        shift: (2,) pixels by which the steps so far have moved the middle of the picture.
    """

    def __init__(self, fps: float) -> None:
        self.shift = np.zeros(2)
        self._check_every, self._lasting = in_frames(_CHECK_EVERY_S, fps), in_frames(_LASTING_S, fps)
        self._record = _Record()
        self._previous: tuple[int, Picture] | None = None
        self._view: _View | None = None  # None when a new key frame is due
        self._earlier: dict[str, _View] = {}  # views to know again after the hold was lost
        self._from_key, self._last_step = _IDENTITY, _IDENTITY
        self._followed: np.ndarray | None = None  # the landmarks that have agreed since the key frame
        self._to_scene, self._shot = _IDENTITY, 0
        self._at_rest, self._paused_at, self._paused_for = True, _IDENTITY, 0
        self._known_for = 0  # steps
        self._unsure_from: int | None = None  # the first frame since the last shot that lasted

    def step(self, frame: int, image: np.ndarray, animals: np.ndarray) -> np.ndarray | None:
        """The likeliest map from the previous frame's pixels to this one's, or None if the camera stood still.

        Args:
            frame: The frame's number.
            image: RGB.
            animals: (N, 4) the boxes of the animals in the previous frame.
        """
        picture, previous = Picture(image), self._previous
        self._previous = frame, picture
        if previous is None:
            self._record.add(frame, Step.STILL, 0, self._to_scene)
            self._unsure_from = frame + 1
            return None
        view = self._view or self._new_view(*previous, animals)
        step = self._follow(view, frame, picture, animals)
        if step > Step.MOVED and view.frame < previous[0] and self._has_served(view, frame):
            step = self._follow(self._new_view(*previous, animals), frame, picture, animals)
        if step > Step.MOVED:
            self._lose(view, frame, step)
        else:
            self._keep(view, frame, step, picture, animals)
        if self._last_step is _IDENTITY:
            return None
        motion, middle = _in_pixels(self._last_step, picture), np.divide(image.shape[1::-1], 2)
        self.shift = self.shift + transformed(motion, middle) - middle
        return motion

    def motion(self) -> CameraMotion:
        """That of all frames so far. Hindsight has corrected some of what `step` said."""
        if self._previous is None:
            return CameraMotion.fixed("measured")
        last, picture = self._previous
        if self._shot and 0 < self._known_for < self._lasting:
            self._doubt_shot(Step.NO_HOLD, last)
        frames, steps, shots, transforms = self._record.columns()
        lengths = np.diff(frames, append=last + 1)
        lengths[0] -= 1  # the first frame has no step
        rests = (steps == Step.STILL) & (lengths > 0)
        # A camera that shows one view most of the time, and is never seen to move, is fixed in the dark too.
        if Step.MOVED not in steps and len(set(shots[rests])) == 1 and lengths @ rests > lengths.sum() / 2:
            return CameraMotion.fixed("measured")
        return CameraMotion(frames, _in_pixels(transforms, picture)[:, :2], steps, shots)

    def _new_view(self, frame: int, picture: Picture, animals: np.ndarray) -> _View:
        """Make the previous frame the key frame, now that its animals are known."""
        self._view = _View(KeyFrame(picture, animals), frame, self._to_scene, self._shot)
        self._from_key, self._followed = _IDENTITY, None
        return self._view

    def _follow(self, view: _View, frame: int, picture: Picture, animals: np.ndarray) -> Step:
        """Find the picture's place in the scene, by the cheapest means that serves."""
        key, age = view.key, frame - view.frame
        if self._at_rest and age > 1 and age % self._check_every and key.is_unmoved_in(picture, _SAME):
            return Step.STILL
        match = key.match(picture, self._last_step @ self._from_key, animals, self._followed, self._at_rest)
        sure_share = _SURE_SHARE * (1 if self._followed is None else len(self._followed) / len(key.landmarks))
        is_sure = match is not None and match.share >= sure_share
        is_still = match is not None and match.share >= _LEAST_SHARE and _is_still(match.motion, key)
        if self._at_rest and (is_still or (not is_sure and key.is_unmoved_in(picture, _ALIKE))):
            if not is_sure and age >= self._check_every and not key.is_unmoved_in(picture, _SAME):
                self._view = None  # the light or the scene is changing
            return Step.STILL
        if not is_sure:
            jerked = key.match(picture, key.jump_to(picture), animals, self._followed, at_rest=False)
            match = max(filter(None, (match, jerked)), key=lambda each: len(each.rows), default=None)
        if key.is_covered:
            return Step.COVERED
        if match is None or match.share < _LEAST_SHARE:
            was_firm = self._known_for >= self._lasting and len(key.landmarks) >= 4 * FEWEST
            return Step.CUT if was_firm else Step.NO_HOLD
        if self._at_rest and _is_still(match.motion, key):
            return Step.STILL
        self._move(view, frame, match)
        return Step.MOVED

    def _move(self, view: _View, frame: int, match: Match) -> None:
        key, to_key = view.key, np.linalg.inv(match.motion)
        self._last_step = match.motion @ np.linalg.inv(self._from_key)
        self._from_key, self._followed, self._to_scene = match.motion, match.rows, view.to_scene @ to_key
        has_turned = np.abs(match.motion[:2, :2] - _IDENTITY[:2, :2]).max() > _KEY_TURN
        is_worn = match.share < _WORN_SHARE or len(match.rows) < min(2 * FEWEST, 0.8 * len(key.landmarks))
        if has_turned or _travel(match.motion, key) > _KEY_TRAVEL or (is_worn and self._has_served(view, frame)):
            self._view = None
        if self._at_rest or not _is_still(self._to_scene - self._paused_at + _IDENTITY, key):
            self._at_rest, self._paused_at, self._paused_for = False, self._to_scene, 0
        self._paused_for += 1
        if self._paused_for > self._lasting:
            self._at_rest, self._view = True, None
            if _is_still(self._to_scene, key):  # back after a knock
                self._to_scene = _IDENTITY

    def _has_served(self, view: _View, frame: int) -> bool:
        """Whether a key frame has a reason to wear out. Landmarks that go without one were waves."""
        travel = _travel(self._last_step @ self._from_key, view.key)
        return frame - view.frame >= self._lasting or travel > _WORN_TRAVEL

    def _keep(self, view: _View, frame: int, step: Step, picture: Picture, animals: np.ndarray) -> None:
        """Record a known step."""
        self._record.add(frame, step, self._shot, self._to_scene)
        self._known_for += 1
        if step == Step.STILL:
            self._last_step = _IDENTITY
        if self._shot and (self._known_for.bit_count() == 1 or self._known_for % _RECOGNISE_EVERY == 0):
            self._recognise(picture, animals)
        if view.shot == 0 and (step == Step.STILL or not self._earlier):
            self._earlier["first shot"] = view
        if self._known_for >= self._lasting and view.shot == self._shot:
            self._earlier["last lasting shot"], self._unsure_from = view, None

    def _lose(self, view: _View, frame: int, step: Step) -> None:
        """Record an unknown step, which begins a new shot."""
        self._unsure_from = self._unsure_from or frame
        if 0 < self._known_for < self._lasting:
            self._doubt_shot(step, frame)
        self._record.add(frame, step, frame, self._to_scene)
        is_plain = len(view.key.landmarks) < FEWEST and not self._known_for
        if is_plain and frame - view.frame < _PLAIN_KEY_FRAMES:
            self._view = replace(view, shot=frame)
        else:
            self._view = None
        self._shot, self._known_for, self._at_rest = frame, 0, True
        faded = _IDENTITY + _FADING * (self._last_step - _IDENTITY)
        self._last_step = _IDENTITY if step == Step.CUT or _is_still(faded, view.key) else faded

    def _doubt_shot(self, step: Step, frame: int) -> None:
        """Take back a hold that did not last: it was on waves, a flock or the pattern that compression leaves."""
        start = max(self._shot + 1, self._unsure_from or frame)
        self._record.forget_from(start)
        self._to_scene = self._record.place_before(start)
        self._record.add(start, step, start, self._to_scene)

    def _recognise(self, picture: Picture, animals: np.ndarray) -> None:
        """Join the current shot to an earlier one that shows the same place."""
        for earlier in {id(each): each for each in self._earlier.values() if each.shot != self._shot}.values():
            if (motion := _motion_since(earlier.key, picture, animals)) is None:
                continue
            to_scene, lost_at = earlier.to_scene @ np.linalg.inv(motion), self._unsure_from
            if lost_at and self._at_rest and np.array_equal(self._record.place_before(lost_at), to_scene):
                self._record.forget_from(lost_at)  # something passed before a camera that stayed put
                self._record.add(lost_at, Step.STILL, earlier.shot, to_scene)
            else:
                self._record.join(self._shot, earlier.shot, to_scene @ np.linalg.inv(self._to_scene))
            self._to_scene = self._paused_at = to_scene
            self._shot, self._view, self._known_for = earlier.shot, None, self._lasting
            self._unsure_from = None
            return


def _in_pixels(motion: np.ndarray, picture: Picture) -> np.ndarray:
    """(..., 3, 3) maps between small copies, as maps between the frames themselves."""
    return np.asarray(motion * [1, 1, picture.scale] / [[1], [1], [picture.scale]])


def _motion_since(key: KeyFrame, picture: Picture, animals: np.ndarray) -> np.ndarray | None:
    """From a key frame long past, if the picture surely shows its view."""
    if key.is_unmoved_in(picture, _SAME):
        return _IDENTITY
    match = key.match(picture, key.jump_to(picture), animals, None, at_rest=True)
    if match is None or match.share < _WORN_SHARE or len(match.rows) < 2 * FEWEST:
        return _IDENTITY if key.is_unmoved_in(picture, _ALIKE) else None
    return _IDENTITY if _is_still(match.motion, key) else match.motion


def _travel(motion: np.ndarray, key: KeyFrame) -> float:
    """How far a motion takes a typical point of the picture, as a share of its width."""
    (xx, xy, x), (yx, yy, y), _ = motion.tolist()
    width, height = key.picture.size
    shift = math.hypot(x + ((xx - 1) * width + xy * height) / 2, y + (yx * width + (yy - 1) * height) / 2)
    return math.hypot(shift, math.hypot(xx - 1, yx) * math.hypot(width, height) / 4) / width


def _is_still(motion: np.ndarray, key: KeyFrame) -> bool:
    return _travel(motion, key) * key.picture.size[0] < STILL_PX


class _Record:
    """The rows of a `CameraMotion`, while they grow and are corrected."""

    _ROW = np.dtype([("frame", int), ("step", np.int8), ("shot", int), ("to_scene", float, (3, 3))])

    def __init__(self) -> None:
        self._rows, self._count = np.zeros(16, self._ROW), 0

    def add(self, frame: int, step: Step, shot: int, to_scene: np.ndarray) -> None:
        """Add a row, unless the last one says the same of this frame."""
        last = self._rows[self._count - 1]
        goes_on = last["shot"] == (shot if step == Step.STILL else last["frame"])
        if self._count and step != Step.MOVED and last["step"] == step and goes_on:
            return
        if self._count == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
        self._rows[self._count] = frame, step, shot, to_scene
        self._count += 1

    def forget_from(self, frame: int) -> None:
        self._count = int(np.searchsorted(self._rows["frame"][: self._count], frame))

    def place_before(self, frame: int) -> np.ndarray:
        return np.asarray(self._rows["to_scene"][np.searchsorted(self._rows["frame"][: self._count], frame) - 1])

    def join(self, shot: int, earlier: int, correction: np.ndarray) -> None:
        """Make the last shot a part of an earlier one."""
        start = int(np.searchsorted(self._rows["frame"][: self._count], shot, "right")) - 1
        if self._rows["frame"][start] < shot:  # its first frame shares a row with the unknown ones before it
            self._rows, start, self._count = np.insert(self._rows, start, self._rows[start]), start + 1, self._count + 1
            self._rows["frame"][start], self._rows["shot"][start] = shot, shot
        rows = self._rows[start : self._count]
        own = rows["shot"] == shot
        rows["to_scene"][own], rows["shot"][own] = correction @ rows["to_scene"][own], earlier

    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        rows = self._rows[: self._count].copy()
        return rows["frame"], rows["step"], rows["shot"], rows["to_scene"]
