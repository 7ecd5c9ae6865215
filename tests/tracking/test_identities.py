"""Identities from scripted tracklets of discs. A script has, for each frame, the discs that were found in it."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest

from alula.core.poses import FramePoses, Poses
from alula.core.skeleton import Skeleton
from alula.tracking.appearance import colours_under
from alula.tracking.identities import assign_identities
from alula.tracking.settings import TrackingSettings

PAIR = Skeleton(names=["head", "tail"])
BLUE, YELLOW, GREY = (40, 90, 230), (235, 215, 40), (110, 110, 110)
WIDTH, HEIGHT = 480, 270
KEYPOINTS = pytest.mark.parametrize("seen", [True, False], ids=["seen keypoints", "boxes alone"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Disc(NamedTuple):
    tracklet: int
    x: float
    y: float
    colour: tuple[int, int, int] = BLUE
    radius: int = 15


def frame_of(index, discs, seen, light):
    image = np.full((HEIGHT, WIDTH, 3), GREY, np.uint8)
    for disc in discs:
        cv2.circle(image, (round(disc.x), round(disc.y)), disc.radius, disc.colour, cv2.FILLED)
    centres = np.reshape([(disc.x, disc.y) for disc in discs], (-1, 2))
    radii = np.reshape([disc.radius for disc in discs], (-1, 1))
    keypoints = centres[:, None] + [[8, 0], [-8, 0]] if seen else np.full((len(discs), 2, 2), np.nan)
    tracklets = np.array([disc.tracklet for disc in discs], int)
    boxes = np.hstack([centres - radii, centres + radii])
    poses = Poses(keypoints, np.full((len(discs), 2), 0.9 * seen), boxes, PAIR, frame=np.full(len(discs), index))
    poses.track, poses.track_name = tracklets, tracklets.astype(object)
    return FramePoses(index, np.nan, poses, colours_under(poses, (image * light).astype(np.uint8)))


def identify(script, seen=True, fps=30, light=lambda index: 1.0, max_animals=None):
    """All poses with their tracks. `track_name` holds each one's tracklet."""
    frames = (frame_of(index, discs, seen, light(index)) for index, discs in enumerate(script))
    return Poses.concatenate([each.poses for each in assign_identities(frames, TrackingSettings(), fps, max_animals)])


def tracks_of(poses, *tracklets):
    return set(poses.track[np.isin(poses.track_name, tracklets)].tolist())


@KEYPOINTS
@pytest.mark.parametrize(("colour", "tracks"), [(BLUE, 1), (YELLOW, 2)])
def test_after_a_gap_only_an_animal_that_looks_alike_takes_the_number(seen, colour, tracks):
    script = [[Disc(0, 100, 100)]] * 15 + [[]] * 15 + [[Disc(1, 110, 100, colour)]] * 15
    poses = identify(script, seen)
    assert len(poses) == 30 and len(tracks_of(poses, 0, 1)) == tracks


def test_a_look_alike_far_away_gets_a_new_number():
    script = [[Disc(0, 100, 100)]] * 15 + [[]] * 15 + [[Disc(1, 260, 100)]] * 15
    assert tracks_of(identify(script), 0, 1) == {0, 1}


@pytest.mark.parametrize(("x", "is_known"), [(105, True), (130, False)])
def test_an_animal_midway_between_two_lost_look_alikes_gets_neither_number(x, is_known):
    script = [[Disc(0, 100, 100), Disc(1, 160, 100)]] * 15 + [[]] * 15 + [[Disc(2, x, 100)]] * 15
    poses = identify(script)
    assert tracks_of(poses, 2) == (tracks_of(poses, 0) if is_known else {2})


@pytest.mark.parametrize(("edge", "tracks"), [(WIDTH, 2), (WIDTH - 150, 1)], ids=["at the edge", "inside"])
def test_one_that_flies_in_is_not_one_that_was_lost_near_the_edge(edge, tracks):
    resting = [[Disc(0, edge - 60, 100)]] * 15
    arriving = [[Disc(1, edge - 15 - 2 * t, 100)] for t in range(15)]
    assert len(tracks_of(identify(resting + [[]] * 45 + arriving), 0, 1)) == tracks


@KEYPOINTS
def test_a_tracklet_that_slides_onto_an_unlike_animal_is_cut(seen):
    poses = identify([[Disc(0, 100 + t, 100, BLUE if t < 20 else YELLOW)] for t in range(40)], seen)
    assert poses.track.tolist() == [0] * 20 + [1] * 20


def test_a_tracklet_that_leaps_to_a_look_alike_is_cut():
    poses = identify([[Disc(0, 100 if t < 20 else 170, 100), Disc(1, 400, 200)] for t in range(40)])
    assert len(tracks_of(poses, 0)) == 2 and len(tracks_of(poses, 1)) == 1


@KEYPOINTS
def test_a_change_of_light_does_not_cut_a_tracklet(seen):
    poses = identify([[Disc(0, 100 + t, 100, YELLOW)] for t in range(40)], seen, light=lambda t: 1 if t < 20 else 0.3)
    assert tracks_of(poses, 0) == {0}


def test_tracklets_that_swap_unlike_animals_in_a_crossing_are_put_right():
    script = [[Disc(t >= 25, 100 + 4 * t, 100), Disc(t < 25, 300 - 4 * t, 120, YELLOW)] for t in range(50)]
    apart = identify(script).select(frame=[*range(22), *range(29, 50)])
    assert [set(apart.select(track=track).keypoints[:, 0, 1]) for track in range(3)] == [{100}, {120}, set()]


@KEYPOINTS
@pytest.mark.parametrize("fps", [30, 1 / 60], ids=["played fast", "true rate"])
def test_a_time_lapse_of_one_animal_is_one_track(seen, fps):
    places = np.random.default_rng(0).uniform(30, (WIDTH - 30, HEIGHT - 30), (20, 2))
    poses = identify([[] if t in (7, 8) else [Disc(t, *place)] for t, place in enumerate(places)], seen, fps)
    assert poses.track.tolist() == [0] * 18


def test_a_time_lapse_tells_unlike_animals_apart():
    places = np.random.default_rng(0).uniform(30, (WIDTH - 30, HEIGHT - 30), (20, 2))
    poses = identify([[Disc(t, *place, YELLOW if t % 3 else BLUE)] for t, place in enumerate(places)])
    assert poses.track.tolist() == [int(t % 3 > 0) for t in range(20)]


def test_a_link_across_a_gap_is_less_sure_than_a_step_and_a_forced_one_is_doubtful():
    script = [[Disc(0, 100, 100)]] * 15 + [[]] * 30 + [[Disc(1, 150, 100)]] * 15 + [[Disc(2, 400, 200, YELLOW)]] * 15
    links = identify(script, max_animals=1).link_confidence
    steps = np.delete(links[:30], [0, 15])
    assert np.isnan(links[0]) and links[30] < 0.5 < links[15] < steps.min() and steps.max() <= 1
