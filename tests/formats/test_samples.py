"""Real files of each data set and tool."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from alula.core.poses import Visibility
from alula.formats import load_labels, load_predictions, save_labels
from alula.media.sources import load_images


@pytest.fixture
def samples(shared_data):
    return shared_data / "formats"


@pytest.mark.parametrize(
    ("name", "skeleton", "animals"),
    [
        ("CUB_200_2011", "cub", 5),
        ("animal_kingdom/test_animalkingdom.json", "animal-kingdom", 2),
        ("crowdpose/test_crowdpose.json", "crowdpose", 5),
        ("mpii/test_mpii.json", "mpii", 5),
        ("../people/coco/annotations/person_keypoints_val2017.json", "coco", 93),
        ("dlc_openfield/config.yaml", "custom", 116),
        ("sleap/minimal_instance.pkg.slp", "custom", 2),
        ("cvat_and_yolo/yolo_dataset/yolov8_pose", "custom", 1),
    ],
)
def test_format_skeleton_and_images_are_found(samples, name, skeleton, animals):
    labels = load_labels(samples / name)
    assert (labels.skeleton.name, len(labels)) == (skeleton, animals)
    assert len(list(load_images(labels.images))) == len(labels.images)


def test_cub(samples):
    labels = load_labels(samples / "CUB_200_2011")
    assert labels.keypoints[0, 1].tolist() == [282, 154]
    assert labels.visibility[0, 2] == Visibility.HIDDEN
    assert labels.boxes[0].tolist() == [139, 30, 292, 294]
    assert len(load_labels(samples / "CUB_200_2011", split="train")) == (labels.split == "train").sum()


def test_both_forms_of_animal_kingdom_agree(samples):
    coco = load_labels(samples / "animal_kingdom" / "test_animalkingdom.json")
    native = load_labels(samples / "animal_kingdom" / "mpii_format_records_no_images.json")
    assert (coco.images[0].path, coco.images[0].video) == (native.images[1].path, native.images[1].video)
    assert_array_equal(coco.keypoints[0], native.keypoints[1])
    assert_array_equal(coco.visibility[0], native.visibility[1])
    assert set(coco.visibility[0]) == {Visibility.VISIBLE, Visibility.HIDDEN}


def test_crowdpose_and_its_detector_boxes(samples):
    truth = load_labels(samples / "crowdpose" / "test_crowdpose.json")
    boxes = load_predictions(samples / "crowdpose" / "test_crowdpose_det_AP_40.json", truth)
    assert truth.crowd_index[0] == 0.33
    assert boxes.images[boxes.image_index[0]].id == 106848
    assert_allclose(boxes.boxes[0], [120.366, 30.522, 364.509, 359.466], atol=1e-3)


@pytest.mark.parametrize(("name", "animals"), [("dlc", 3), ("madlc", 5), ("maudlc", 5)])
def test_old_and_new_deeplabcut_layouts_agree(samples, name, animals):
    old, new = (load_labels(samples / f"dlc_labels/labeled-data/video/{name}_testdata{v}.csv") for v in ("", "_v2"))
    assert len(old) == animals
    assert old.images == new.images
    assert old.images[old.image_index[-1]].path.name == "img003.png"  # after a row without labels
    assert_array_equal(old.keypoints, new.keypoints)


def test_unique_bodyparts_stay_apart(samples, tmp_path):
    project = save_labels(load_labels(samples / "dlc_labels"), tmp_path / "project", "dlc")
    ours = (project / "labeled-data/video/CollectedData_alula.csv").read_text().splitlines()
    assert ours[1:4] == (samples / "dlc_labels/labeled-data/video/CollectedData_LM.csv").read_text().splitlines()[1:4]


def test_deeplabcut_hdf5_equals_its_csv(samples):
    stored = load_labels(samples / "dlc_labels" / "openfield_CollectedData.h5")
    assert_allclose(stored.keypoints, load_labels(samples / "dlc_openfield").keypoints)


def test_sleap_analysis(samples):
    labels = load_labels(samples / "sleap" / "multi_matlab.analysis.h5")
    expected = json.loads((samples / "sleap" / "multi_matlab.expected.json").read_text())
    points = [animal["points"] for frame in expected["frames"] for animal in frame["instances"]]
    assert_allclose(np.dstack([labels.keypoints, labels.confidence]), points)
    assert labels.skeleton.edges == [("head", "tail")]


def test_cvat(samples):
    images = load_labels(samples / "cvat_and_yolo/cvat_dataset/for_images/train.xml")
    assert_array_equal(images.keypoints[1, :, 0], [3, 4, np.nan, 6])
    assert images.skeleton.edges == [("3", "2"), ("1", "4")]
    video = load_labels(samples / "cvat_and_yolo/cvat_dataset/for_video/annotations.xml")
    assert [image.frame for image in video.images] == [10, 13, 16]
    assert video.visibility[:, 2].tolist() == [Visibility.VISIBLE, Visibility.HIDDEN, Visibility.UNLABELLED]


@pytest.mark.parametrize("name", ["yolov8_pose", "yolov8_pose_two_values_per_point"])
def test_yolo(samples, name):
    labels = load_labels(samples / "cvat_and_yolo/yolo_dataset" / name / "data.yaml")
    image = labels.images[0]
    assert_allclose(labels.keypoints[0] / [image.width, image.height], [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])
