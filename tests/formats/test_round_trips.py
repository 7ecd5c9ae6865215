from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from alula.core.poses import Visibility
from alula.core.skeleton import load_skeleton
from alula.formats import load_labels, load_predictions, save_labels
from alula.formats.assemble import assemble
from alula.media.sources import load_images

U, OCC, V, H = Visibility
# What becomes of unlabelled, occluded, visible and hidden, and whether boxes and the names of tracks survive.
HOLDS = {
    "coco": ((U, OCC, V, H), True, True),
    "sleap": ((U, OCC, V, H), True, True),
    "csv": ((U, OCC, V, H), True, False),
    "parquet": ((U, OCC, V, H), True, False),
    "yolo": ((U, OCC, V, U), True, False),
    "dlc": ((U, V, V, U), False, True),
}


def brightness(labels):
    """Of each animal's image, which tells the test's images apart."""
    levels = {position: round(image.mean() / 40) for position, image in load_images(labels.images)}
    return np.array([levels[position] for position in labels.image_index])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", HOLDS)
def test_labels_lose_only_what_the_format_cannot_hold(random_labels, tmp_path, format, seed):
    labels = random_labels(seed)
    states, boxes, names = HOLDS[format]
    back = load_labels(save_labels(labels, tmp_path / "out", format))
    back = back.select(np.argsort(brightness(back), kind="stable"))
    assert back.skeleton.names == labels.skeleton.names
    assert back.skeleton.pairs == labels.skeleton.pairs
    assert len(back.images) == 5
    assert not back.has_confidence
    assert_array_equal(brightness(back), labels.image_index)
    assert_allclose(back.keypoints, labels.keypoints, atol=0.01)
    assert_array_equal(back.visibility, np.array(states)[labels.visibility])
    if boxes:
        assert_allclose(back.boxes, labels.boxes, atol=0.06)
    if names:
        assert_array_equal(back.track_name, labels.track_name)
        assert back.skeleton.edges == labels.skeleton.edges


@pytest.mark.parametrize("format", ["coco", "sleap", "dlc", "csv", "parquet"])
def test_predictions_keep_frames_tracks_and_confidence(video_predictions, tmp_path, format):
    back = load_predictions(save_labels(video_predictions, tmp_path / "out", format), video_predictions)
    assert_array_equal(back.image_index, video_predictions.image_index)
    assert_allclose(back.keypoints, video_predictions.keypoints)
    assert_allclose(back.confidence, video_predictions.confidence)
    assert_array_equal(back.track > 0, video_predictions.track > 0)


@pytest.mark.parametrize("format", ["coco", "dlc", "yolo"])
def test_labelled_frames_become_the_right_pictures(video_predictions, tmp_path, format):
    back = load_labels(
        save_labels(
            replace(video_predictions, confidence=video_predictions.confidence * np.nan), tmp_path / "out", format
        )
    )
    assert {image.path.suffix for image in back.images} == {".png"}
    assert_array_equal(brightness(back), video_predictions.image_index)


@pytest.mark.parametrize("format", HOLDS)
def test_images_without_any_animal_survive(random_labels, tmp_path, format):
    labels = random_labels().select(np.zeros(7, bool))
    back = load_labels(save_labels(labels, tmp_path / "out", format), labels.skeleton)
    assert (len(back), len(back.images)) == (0, 5)


def test_animal_kingdom_keeps_hidden_and_occluded(random_labels, tmp_path):
    images, rng = random_labels().images, np.random.default_rng(0)
    points, states = rng.uniform(1, 47, (5, 23, 2)), rng.choice([OCC, V, H], (5, 23))
    labels = assemble(load_skeleton("animal-kingdom"), images, range(5), points, states)
    back = load_labels(save_labels(labels, tmp_path / "birds.json", "animal-kingdom"))
    assert_array_equal(back.keypoints, labels.keypoints)
    assert_array_equal(back.visibility, labels.visibility)
    assert [(image.path, image.video) for image in back.images] == [(image.path, image.video) for image in images]
