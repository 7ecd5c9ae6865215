import cv2
import numpy as np
import pytest

from alula import AlulaError, load_skeleton
from alula.core.boxes import box_iou, box_sizes
from alula.core.poses import Visibility
from alula.media.images import read_image
from alula.media.video import read_frames
from alula.synthetic.bird import Bird
from alula.synthetic.clips import Clip, render_clip
from alula.synthetic.postures import Posture, random_flying, random_perched
from alula.synthetic.raster import Canvas, Light, Placement
from alula.synthetic.scene import Actor, draw_scene, view
from alula.synthetic.species import BUILDS, random_species
from alula.synthetic.stills import render_stills
from alula.synthetic.surfaces import Sheets

BIRD = load_skeleton("bird")
KEY = np.array([255, 0, 255], np.uint8)


def actor(posture, turn, kind="songbird", scale=55, depth=0):
    figure = Bird(random_species(np.random.default_rng(0), kind)).pose(posture)
    return Actor(figure, Placement(turn, scale, np.array([200, 200, depth])), 0.1)


def draw(*actors, skeleton=BIRD):
    """The mask of the painted pixels, and the truth."""
    image = np.tile(KEY, (400, 400, 1))
    sighting = draw_scene(image, actors, Light(), skeleton)
    return (image != KEY).any(-1), sighting


def test_pixel_centres_lie_on_whole_numbers():
    square = np.array([[[[2.5, 3.5, 0], [6, 3.5, 0]], [[2.5, 7.5, 0], [6, 7.5, 0]]]])
    image, canvas = np.zeros((10, 10, 3), np.uint8), Canvas(np.array([2.5, 3.5, 6, 7.5]), (10, 10))
    canvas.draw(Sheets(square, np.ones(3)), Placement(np.eye(3), 1, np.zeros(3)), Light(direct=0, ambient=1), 0)
    canvas.paste(image)
    expected = np.zeros((10, 10))
    expected[4:8, 3:7] = 255, 255, 255, 127.5
    assert np.allclose(image[..., 0], expected, atol=2)


@pytest.mark.parametrize("skeleton", ["bird", "animal-kingdom"])
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(BUILDS)))
def test_boxes_and_keypoints_lie_on_the_painted_bird(seed, kind, skeleton):
    rng, skeleton = np.random.default_rng(seed), load_skeleton(skeleton)
    posture = random_flying(rng) if seed % 3 else random_perched(rng)
    mask, truth = draw(actor(posture, view(*rng.uniform(-3, 3, 2)), kind), skeleton=skeleton)
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    assert truth.boxes[0] == pytest.approx(np.array([x, y, x + width, y + height]) - 0.5, abs=3)
    off_bird = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    points = np.rint(truth.xyz[0, :-2, :2]).astype(int)  # a forked tail's midline runs between its streamers
    assert off_bird[points[:, 1], points[:, 0]].max() <= 2
    assert truth.xyz[0, skeleton.names.index(skeleton.root), 2] == 0


@pytest.mark.parametrize(("heading", "near", "far"), [(0, "right", "left"), (np.pi, "left", "right")])
def test_a_bird_that_faces_right_shows_its_right_side(heading, near, far):
    _, truth = draw(actor(Posture(pitch=0.4, neck=0.9), view(heading)))
    xyz, visibility = (dict(zip(BIRD.names, values[0], strict=True)) for values in (truth.xyz, truth.visibility))
    assert (xyz["bill_tip"][0] > xyz["tail_tip"][0]) == (heading == 0)
    assert xyz["crown"][1] < xyz["left_foot"][1]
    for part in ("eye", "wing"):
        assert xyz[f"{near}_{part}"][2] < 0 < xyz[f"{far}_{part}"][2]
        assert visibility[f"{near}_{part}"] == Visibility.VISIBLE
        assert visibility[f"{far}_{part}"] == Visibility.OCCLUDED


def test_a_nearer_bird_hides_a_farther_one():
    _, truth = draw(actor(Posture(), view(0), scale=120), actor(Posture(), view(0), scale=20, depth=200))
    assert (truth.visibility[0] == Visibility.VISIBLE).any()
    assert (truth.visibility[1] == Visibility.OCCLUDED).all()


def test_a_skeleton_of_another_animal_is_refused():
    with pytest.raises(AlulaError, match="nose"):
        draw(actor(Posture(), view(0)), skeleton=load_skeleton("coco"))


def test_a_clip_has_the_stated_times_size_and_wingbeat(tmp_path):
    truth = render_clip(tmp_path / "clip.mp4", seconds=2, fps=20, size=(320, 180), wingbeat=3.5, bird_size=70)
    frames = list(read_frames(tmp_path / "clip.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(truth.times)
    assert frames[0].image.shape == (180, 320, 3)
    assert truth.wingbeat == pytest.approx([np.nan, 3.5], nan_ok=True)
    assert np.median(box_sizes(truth.boxes).max(-1), axis=0) == pytest.approx([70, 70], rel=0.15)
    height = truth.keypoints[:, 1, BIRD.names.index("left_wingtip"), 1]
    assert np.fft.rfftfreq(40, 1 / 20)[np.abs(np.fft.rfft(height - height.mean())).argmax()] == 3.5


def test_a_flock_crosses_arrives_and_leaves(tmp_path):
    truth = Clip(5, 6, 8, (320, 180), erratic=True, visits=True, pole=True).write(tmp_path / "flock.mp4")
    assert truth.present[[0, -1], 3:].tolist() == [[True, False], [False, True]]
    assert np.isnan(truth.boxes[0, 4]).all()
    assert any(np.triu(box_iou(boxes, boxes), 1)[:3, :3].max() > 0.1 for boxes in truth.boxes)
    assert (truth.visibility[np.abs(truth.keypoints[..., 0] - 160) < 8] == Visibility.OCCLUDED).all()
    assert np.bincount(truth.labels("flock.mp4").track).tolist() == truth.present.sum(0).tolist()


def test_stills_repeat_with_their_seed_and_use_the_backgrounds(tmp_path):
    first, again = (render_stills(tmp_path / name, 8, backgrounds=[np.tile(KEY, (40, 60, 1))]) for name in "ab")
    assert np.array_equal(first.keypoints, again.keypoints)
    assert first.images[3].path.read_bytes() == again.images[3].path.read_bytes()
    keyed = [np.abs(read_image(image.path)[0, 0].astype(int) - KEY).max() < 20 for image in first.images]
    assert 0 < sum(keyed) < 8
