import discs
import numpy as np
import pytest

import alula
from alula.core.boxes import box_centres, box_sizes
from alula.detection.detections import Detections


@pytest.mark.parametrize(
    ("score", "sureness", "found"), [(0.95, 0.05, True), (0.5, 0.9, True), (0.5, 0.05, False), (0.2, 0.9, False)]
)
def test_a_sure_detection_needs_no_pose_and_an_unsure_one_does(disc_model, score, sureness, found):
    disc_model.detector().score, disc_model.estimator.sureness = score, sureness
    poses = disc_model.predict(discs.draw({0: (100, 90, 20)}))
    np.testing.assert_allclose(box_centres(poses.boxes), np.reshape([100, 90] * found, (-1, 2)), atol=1)


def test_an_animal_whose_keypoints_land_on_its_neighbour_keeps_its_box_and_loses_them(disc_model, monkeypatch):
    locate = disc_model.estimator.locate
    monkeypatch.setattr(disc_model.estimator, "locate", lambda image, boxes: locate(image, boxes[[0, 0]]))
    poses = disc_model.predict(discs.draw({0: (100, 90, 20), 2: (135, 90, 20)}))
    np.testing.assert_allclose(box_centres(poses.boxes), [[100, 90], [135, 90]], atol=3)
    assert poses.confidence[0].all() and not poses.confidence[1].any()


def test_each_animal_of_a_tiled_image_is_found_once(disc_model):
    places = [(90 + 310 * number, 200 + 100 * number) for number in range(6)]
    image = discs.draw({number: (*place, 14) for number, place in enumerate(places)}, (1920, 1080))
    poses = disc_model.predict(image, min_size=24)
    assert len(disc_model.detector().sides) > 2
    np.testing.assert_allclose(sorted(box_centres(poses.boxes).tolist()), places, atol=1.5)
    np.testing.assert_allclose(box_sizes(poses.boxes), 29, atol=2)


@pytest.mark.parametrize("name", ["photo.png", "clip.mp4"])
def test_animals_that_are_too_small_are_passed_over_aloud(disc_model, tmp_path, caplog, name):
    scene = {0: (100, 90, 12)}
    path = tmp_path / name
    discs.write_clip(path, [scene] * 5) if name == "clip.mp4" else alula.write_image(path, discs.draw(scene))
    assert len(alula.predict_files(path, tmp_path / "usual").load_poses()) and "--min-size" not in caplog.text
    assert not len(alula.predict_files(path, tmp_path / "large", alula.Options(min_size=80)).load_poses())
    assert f"{name}: animals were passed over as too small. To find them, lower --min-size" in caplog.text


def detect_only(model, boxes, scores):
    model.detector().detect = lambda *_: Detections(np.array(boxes, float), np.array(scores))


@pytest.mark.parametrize(("others", "counts"), [([], False), ([250], False), ([135], True), ([200, 270], True)])
def test_a_doubtful_box_counts_among_its_like(disc_model, others, counts):
    disc_model.detector().sight = disc_model.detector().sight._replace(even_score=0.97, sure_score=0.995)
    disc_model.estimator.sureness = 0.5
    boxes = [[x - 20, 70, x + 20, 110] for x in [100, *others]]
    detect_only(disc_model, boxes, [0.92] + [0.999] * len(others))
    poses = disc_model.predict(discs.draw({number: (x, 90, 20) for number, x in enumerate([100, *others])}))
    assert len(poses) == len(others) + counts


def test_animals_of_every_size_are_found_by_a_detector_that_knows_few_sizes(disc_model):
    disc_model.detector().sight = disc_model.detector().sight._replace(largest=100)
    radii = [10, 25, 45, 70, 160]
    image = discs.draw({number: (200 + 700 * number, 900, radius) for number, radius in enumerate(radii)}, (3400, 1900))
    np.testing.assert_allclose(sorted(box_sizes(disc_model.predict(image, min_size=20).boxes)[:, 0] / 2), radii, atol=1)
