import cv2
import numpy as np
import pytest

from alula.core.camera_motion import Step, transformed
from alula.synthetic import backdrops
from alula.synthetic.clips import Clip
from alula.tracking.background import Background

SIZE = (480, 270)
FRAMES = np.arange(50)
NO_ANIMAL = np.empty((0, 4))


def ground(seed=0):
    texture = backdrops.clouds(np.random.default_rng(seed), (1200, 500), (30, 12))
    return (120 + 35 * texture[..., None] + np.zeros(3)).clip(0, 255).astype(np.uint8)


GROUND = ground()


def view(x=0.0, y=0.0, roll=0.0, zoom=1.0):
    """From the ground's pixels to the frame's."""
    matrix = cv2.getRotationMatrix2D((340, 235), roll, zoom)
    matrix[:, 2] -= 100 + x, 100 + y
    return matrix


def shoot(matrix, scene=GROUND):
    return cv2.warpAffine(scene, matrix, SIZE)


def measure(images, animals=NO_ANIMAL):
    background = Background(30)
    for frame, image in enumerate(images):
        background.step(frame, image, animals)
    return background.motion()


def drift(motion, views, frames=FRAMES):
    """How far a point of the ground strays from its place in the first frame."""
    seen = np.array([transformed(each, np.array([420.0, 200.0])) for each in views])
    return np.linalg.norm(motion.to_scene(frames, seen[frames]) - seen[0], axis=1).max()


@pytest.mark.parametrize(
    "move",
    [
        lambda t: view(0.2 * t),
        lambda t: view(9 * t, t),
        lambda t: view(5 * np.sin(2 * t), 4 * np.sin(1.3 * t), roll=np.sin(t)),
        lambda t: view(90 * (t // 10 % 2)),
        lambda t: view(zoom=1.01**t),
    ],
    ids=["creep", "pan", "shake", "jerks", "zoom"],
)
def test_a_point_of_the_ground_stays_put(move):
    views = [move(frame) for frame in FRAMES]
    motion = measure(map(shoot, views))
    assert not motion.is_fixed and motion.is_known(FRAMES).all() and motion.is_anchored(FRAMES).all()
    assert drift(motion, views) < 1.5


def test_a_large_animal_that_the_camera_follows_is_masked():
    views, images = [view(4 * frame) for frame in FRAMES], []
    for each in views:
        images.append(shoot(each))
        images[-1][30:240, 90:390] = GROUND[:210, 800:1100]
    assert drift(measure(images, np.array([[90.0, 30, 390, 240]])), views) < 2


def test_a_fixed_camera_is_exact_under_noise_changing_light_darkness_and_a_passing_flock():
    rng, images = np.random.default_rng(0), []
    for frame in FRAMES:
        image = shoot(view())
        image[:150] = shoot(view(5 * frame, 120))[:150]
        light = 0 if 20 <= frame < 26 else rng.uniform(0.6, 1.2)
        images.append((light * image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8))
    motion, points = measure(images), rng.random((50, 3, 2))
    assert motion.is_fixed and motion.is_measured
    assert motion.to_scene(FRAMES, points) is points


@pytest.mark.parametrize("seed", range(4))
def test_rendered_birds_are_filmed_by_a_fixed_camera(seed):
    clip = Clip(birds=1, seconds=0.3, seed=seed, size=(320, 180) if seed % 2 else (640, 360))
    assert measure(image for _, image, _ in clip.frames()).is_fixed


def test_a_plain_sky_is_unknown_despite_a_clock_but_a_plain_arena_is_fixed():
    plain = np.full((*SIZE[::-1], 3), 170, np.uint8)
    sky = measure([cv2.putText(plain.copy(), "2024-05-01 12:00", (8, 260), 0, 0.6, (255, 255, 255), 2)] * 50)
    assert not sky.is_known(FRAMES[1:]).any() and not sky.is_anchored(FRAMES[1:]).any()
    assert "no hold" in sky.reasons([7])[0]
    assert len(set(sky.shot(FRAMES))) == 50 and len(sky.frames) == 2
    assert measure([cv2.rectangle(plain, (40, 30), (440, 240), (120, 120, 120), 4)] * 50).is_fixed


def test_waves_give_no_hold():
    shapes = [ground(seed).astype(np.float32) - 120 for seed in range(8)]
    phases = FRAMES % 8 * np.pi / 16
    water = (np.cos(phases[t]) * shapes[t // 8] + np.sin(phases[t]) * shapes[t // 8 + 1] for t in FRAMES)
    motion = measure((120 + shoot(view(t), each)).clip(0, 255).astype(np.uint8) for t, each in enumerate(water))
    assert not motion.is_known(FRAMES[1:]).any()


def test_a_cut_begins_a_shot_and_the_first_view_is_known_again():
    frames, other = np.arange(75), ground(1)
    views = [view(frame) for frame in frames]
    motion = measure(shoot(views[frame], other if 25 <= frame < 50 else GROUND) for frame in frames)
    assert frames[~motion.is_known(frames)].tolist() == [25, 50]
    assert motion.steps[motion.frames == 25] == Step.CUT
    assert motion.shot(frames).tolist() == [0] * 25 + [25] * 25 + [0] * 25
    assert drift(motion, views, frames[motion.is_anchored(frames)]) < 1


@pytest.mark.parametrize("shape", [(1, 1), (5, 700), (9, 9), (700, 5)])
def test_tiny_frames_and_a_change_of_size(shape):
    images = np.random.default_rng(0).integers(0, 255, (4, *shape, 3), np.uint8)
    assert not measure([*images, shoot(view()), *images]).is_known([4, 5]).any()


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_cuts_darkness_and_moves_gives_true_shots(seed):
    rng, scenes = np.random.default_rng(seed), [GROUND, GROUND[::-1].copy(), 0 * GROUND]
    lengths = rng.choice([1, 2, 6, 20], 8)
    shown, speeds = (np.repeat(rng.choice(choices, 8), lengths) for choices in (3, [0, 0, 2]))
    views, frames = [view(x) for x in np.cumsum(speeds)], np.arange(lengths.sum())
    motion = measure(shoot(each, scenes[scene]) for each, scene in zip(views, shown, strict=True))
    assert (np.diff(motion.frames) > 0).all()
    places = motion.to_scene(frames, np.array([transformed(each, np.array([420.0, 200.0])) for each in views]))
    for shot in set(motion.shot(frames)):
        lit = (
            (motion.shot(frames) == shot) & (shown < 2) & np.repeat(lengths > 6, lengths)
        )  # a glimpse may be a passer-by
        if lit.any() and not motion.is_fixed:
            assert len(set(shown[lit])) == 1 and np.ptp(places[lit], axis=0).max() < 2
