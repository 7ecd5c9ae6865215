import discs
import numpy as np
import pytest

from alula.core.boxes import box_centres
from alula.core.errors import AlulaError
from alula.detection.detections import Detections
from alula.media.images import write_image


def test_no_animal_gives_no_pose(disc_model):
    poses = disc_model.predict(discs.draw({}))
    assert (poses.keypoints.shape, poses.confidence.shape, poses.boxes.shape) == ((0, 25, 2), (0, 25), (0, 4))


def test_a_small_photo_of_a_large_animal_costs_one_pass(disc_model, tmp_path):
    write_image(tmp_path / "a.png", discs.draw({0: (250, 180, 120)}, (500, 375)))
    poses = disc_model.predict(tmp_path / "a.png")
    assert np.allclose(poses.boxes, [[130, 60, 370, 300]], atol=1)
    assert disc_model.detector().sides == [320]


def test_small_animals_are_found_beside_a_large_one(disc_model):
    scene = {0: (500, 500, 300), 1: (1500, 200, 30), 2: (1888, 1048, 30), 3: (960, 540, 30)}
    poses = disc_model.predict(discs.draw(scene, (1920, 1080)))
    assert np.allclose(sorted(box_centres(poses.boxes).tolist()), sorted(disc[:2] for disc in scene.values()), atol=1)


def test_min_size_finds_smaller_animals_once_each_across_tiles(disc_model):
    image = discs.draw({n: (960, 200 + 170 * n, 12) for n in range(5)}, (1920, 1080))
    assert len(disc_model.predict(image, min_size=24)) == 5
    assert sum(side > 600 for side in disc_model.detector().sides) == 6


def test_repeated_boxes_and_doubtful_empty_ones_give_no_poses(disc_model):
    boxes, scores = [[60, 50, 140, 130], [45, 35, 155, 145], [200, 50, 290, 130]], np.array([0.99, 0.95, 0.6])
    disc_model.detector().detect = lambda *_: Detections(np.array(boxes, float), scores)
    np.testing.assert_allclose(disc_model.predict(discs.draw({0: (100, 90, 40)})).boxes, [boxes[0]], atol=0.5)


def test_given_boxes_skip_the_detector_and_keep_their_order(disc_model):
    image = discs.draw({0: (50, 50, 20), 1: (200, 100, 20)})
    poses = disc_model.predict(image, [[180, 80, 220, 120], [30, 30, 70, 70]])
    assert np.allclose(poses.keypoints.mean(1), [[200, 100], [50, 50]], atol=1)
    assert disc_model.detector().sides == []


@pytest.mark.parametrize(
    "boxes", [[[100, 80, 40, 40]], [[0, 0, np.nan, 5]], [[1, 2, 3]], [[0, 0, 5, 5], [1, 2]], np.zeros((1, 2, 4))]
)
def test_boxes_that_are_not_corners_are_refused(disc_model, boxes):
    with pytest.raises(AlulaError, match="boxes must"):
        disc_model.predict(discs.draw({}), boxes)


def test_arrays_of_other_kinds_are_converted_or_refused(disc_model):
    image = discs.draw({0: (100, 90, 40)})
    for same in (
        image / 255,
        np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]),
        image.astype(np.uint16) * 257,
    ):
        assert np.array_equal(disc_model.predict(same).keypoints, disc_model.predict(image).keypoints)
    with pytest.raises(AlulaError, match="shape"):
        disc_model.predict(image.transpose(2, 0, 1))
