"""The particulars of each format, on files that the tests make."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sleap_io
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from alula.core.errors import AlulaError
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.formats import load_labels, load_predictions, save_labels
from alula.formats.converting import convert_labels

U, OCC, V, H = Visibility


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def coco(name="a.jpg", **changes):
    return {
        "images": [{"id": 7, "file_name": name}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "keypoints": [1, 2, 2, 3, 4, 1]}],
        "categories": [{"id": 1, "name": "bird", "keypoints": ["beak", "tail"]}],
    } | changes


def test_reading_coco_imports_nothing_heavy(tmp_path):
    code = "import sys, alula.formats as f; f.load_labels(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, write(tmp_path / "a.json", coco())], text=True)
    assert not {"pandas", "torch", "scipy", "h5py", "cv2", "pyarrow"} & set(modules.split())


@pytest.mark.parametrize(
    ("label_file", "name", "image"),
    [
        ("annotations/person_keypoints_val2017.json", "a.jpg", "val2017/a.jpg"),
        ("annotations/image_info_test-dev2017.json", "a.jpg", "test2017/a.jpg"),
        ("json/crowdpose_test.json", "a.jpg", "images/a.jpg"),
        ("annotation/ak_P1/test.json", "V/a.jpg", "dataset/V/a.jpg"),
        ("labels.json", "day\\a.jpg", "day/a.jpg"),
        ("labels.json", "C:\\Users\\me\\photos\\a.jpg", "photos/a.jpg"),
    ],
)
def test_images_are_found(tmp_path, label_file, name, image):
    write(tmp_path / image, "")
    assert load_labels(write(tmp_path / label_file, coco(name))).images[0].path == tmp_path / image


def test_numbers_may_be_written_as_text_or_with_a_point(tmp_path):
    animal = {"id": "1", "image_id": 7.0, "category_id": "1", "area": "9", "keypoints": ["1", "2", "2", 3, 4, 1.0]}
    labels = load_labels(write(tmp_path / "a.json", coco(annotations=[animal])))
    assert (labels.keypoints.tolist(), labels.visibility.tolist()) == ([[[1, 2], [3, 4]]], [[V, OCC]])
    assert {name: column[0] for name, column in labels.extras.items()} == {"id": 1, "category_id": 1, "area": 9}


def test_keypoints_match_by_name(tmp_path):
    data = coco()
    data["categories"].append({"id": 2, "name": "other", "keypoints": ["tail", "beak"]})
    data["annotations"].append(data["annotations"][0] | {"id": 2, "category_id": 2})
    labels = load_labels(write(tmp_path / "a.json", data), Skeleton(names=["Tail", "crown", "Beak"]))
    assert_array_equal(labels.keypoints[..., 0], [[3, np.nan, 1], [1, np.nan, 3]])
    assert labels.visibility.tolist() == [[OCC, U, V], [V, U, OCC]]
    with pytest.raises(AlulaError, match="none of its keypoints"):
        load_labels(tmp_path / "a.json", "coco")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"images": [{"id": 8, "file_name": "a.jpg"}]}, "image_id 7"),
        ({"images": [{"id": 7, "file_name": name} for name in "ab"]}, "2 images have the id 7"),
        ({"images": [{"id": 7}]}, "file_name"),
        ({"categories": [{"id": 1, "keypoints": ["a", "b", "c"]}]}, "annotation 1 has 6 keypoint values"),
        ({"categories": [{"id": 1, "keypoints": ["a", "a"]}]}, "names repeat"),
    ],
)
def test_faulty_coco_names_the_cause(tmp_path, changes, cause):
    with pytest.raises(AlulaError, match=rf"a\.json.*{cause}"):
        load_labels(write(tmp_path / "a.json", coco(**changes)))


def test_predictions_find_their_images_by_path(random_labels, tmp_path):
    truth = random_labels()
    moved = [replace(image, path=tmp_path / "moved" / image.video / image.path.name) for image in truth.images]
    shuffled = replace(truth, images=moved[::-1], image_index=4 - truth.image_index)
    assert_array_equal(
        load_predictions(save_labels(shuffled, tmp_path / "a.json"), truth).image_index, truth.image_index
    )
    moved[4] = replace(moved[4], path=tmp_path / "day9" / moved[4].path.name)
    others = load_predictions(save_labels(replace(truth, images=moved), tmp_path / "c.json"), truth)
    assert others.image_index.tolist() == [0, 0, 1, 3, 3]
    flat = [replace(image, path=tmp_path / image.path.name) for image in truth.images]
    with pytest.raises(AlulaError, match="could be any of 2"):
        load_predictions(save_labels(replace(truth, images=flat), tmp_path / "b.json"), truth)


def test_mpii_records_agree_with_its_matlab_file(tmp_path):
    joints = [{"id": 9, "x": 696, "y": 108, "is_visible": []}, {"id": 3, "x": 647, "y": 188, "is_visible": 0}]
    person = {"x1": 627, "y1": 100, "x2": 706, "y2": 198, "scale": 3.021046, "objpos": {"x": 594, "y": 257}}
    entries = [
        {"image": {"name": "a.jpg"}, "annorect": person | {"annopoints": {"point": joints}}, "vididx": 4},
        {"image": {"name": "none.jpg"}, "annorect": [], "vididx": []},
        {"image": {"name": "b.jpg"}, "annorect": [{"scale": 2, "objpos": {"x": 9, "y": 9}}] * 2, "vididx": []},
    ]
    savemat(tmp_path / "mpii.mat", {"RELEASE": {"annolist": entries, "img_train": [1, 1, 0]}})
    release = load_labels(tmp_path / "mpii.mat")
    assert list(release.split) == ["train", "test", "test"]
    assert release.visibility[0, [0, 3, 9]].tolist() == [U, OCC, V]
    assert release.keypoints[0, 9].tolist() == [695, 107]

    points = np.full((16, 2), -1)
    points[[9, 3]] = (696, 108), (647, 188)
    record = {"image": "a.jpg", "joints": points.tolist(), "joints_vis": (points[:, 0] > 0).tolist()}
    records = load_labels(write(tmp_path / "a.json", [record | {"scale": 3.021046, "center": [594, 257]}]))
    assert_array_equal(records.keypoints[0], release.keypoints[0])
    assert_allclose(records.boxes[0], release.boxes[0])
    assert_allclose([records.head_size[0], release.head_size[0]], 0.6 * np.hypot(79, 98), 1e-6)

    quoted = record | {"joints_vis": (points[:, 0] > 0).astype(int).astype(str).tolist(), "scale": "3.021046"}
    quoted = load_labels(write(tmp_path / "b.json", [quoted | {"center": ["594", "257"]}]))
    assert_array_equal(quoted.visibility, records.visibility)
    assert_allclose(quoted.head_size, records.head_size)


@pytest.mark.parametrize(("axes", "states", "name"), [((2, 1, 0), [V, OCC], "im0002"), ((1, 2, 0), [U, V], "im00002")])
def test_both_lsp_layouts(tmp_path, axes, states, name):
    joints = np.random.default_rng(0).uniform(1, 99, (3, 14, 3))
    joints[..., 2] = np.arange(14) > 0
    savemat(tmp_path / "joints.mat", {"joints": joints.transpose(axes)})
    labels = load_labels(tmp_path)
    assert labels.visibility[0, :2].tolist() == states
    assert_array_equal(labels.keypoints[:, 1:], joints[:, 1:, :2])
    assert labels.images[1].path == tmp_path / "images" / f"{name}.jpg"


def test_lightning_pose(tmp_path):
    text = "scorer,m,m,m,m,m,m,set\nbodyparts,a,a,a,b,b,b,\ncoords,x,y,visible,x,y,visible,\n"
    text += "labeled-data/v/0.png,1,2,2,,,1,train\nlabeled-data/v/1.png,1,2,2,,,0,test\n"
    write(tmp_path / "CollectedData.csv", text)
    assert load_labels(tmp_path).visibility.tolist() == [[V, H], [V, U]]


def test_deeplabcut_predictions_find_their_video_and_drop_absent_animals(tmp_path):
    video = write(tmp_path / "day [1].AVI", "")
    text = "scorer,m,m,m\nbodyparts,a,a,a\ncoords,x,y,likelihood\n0,-1,-1,-1\n1,,,1.0\n2,5,6,0.5\n"
    labels = load_labels(write(tmp_path / "day [1]DLC_resnet50_mouseOct30shuffle1_100.csv", text))
    assert [(labels.images[index].path, labels.images[index].frame) for index in labels.image_index] == [(video, 2)]


def test_an_edit_to_a_projects_csv_counts(random_labels, tmp_path):
    labels = random_labels()
    project = save_labels(labels, tmp_path / "project", "dlc")
    table = project / "labeled-data/day0/CollectedData_alula.csv"
    os.utime(table.with_suffix(".h5"), (0, 0))
    write(table, table.read_text("utf-8").replace(str(labels.keypoints[0, 0, 0]), "1.5"))
    assert load_labels(project).keypoints[0, 0, 0] == 1.5


def test_sleap_predictions_are_not_taken_for_labels(tmp_path):
    skeleton, video = sleap_io.Skeleton(["a", "b"]), sleap_io.Video("v.mp4", open_backend=False)
    guess, other = (sleap_io.PredictedInstance.from_numpy(np.full((2, 2), x), skeleton, np.ones(2)) for x in (1.0, 2.0))
    fixed = sleap_io.Instance(np.array([[5.0, 5, 1], [9, 9, 0]]), skeleton, from_predicted=guess)
    frames = [sleap_io.LabeledFrame(video, 0, [guess, fixed]), sleap_io.LabeledFrame(video, 1, [other])]
    sleap_io.save_slp(sleap_io.Labels(frames), str(path := tmp_path / "a.slp"))
    labels = load_labels(path)
    assert (labels.visibility.tolist(), len(labels.images), labels.has_confidence) == ([[V, H]], 1, False)
    assert load_labels(path, predictions=True).keypoints[:, 0, 0].tolist() == [5, 2]
    assert "1 predictions were left out" in convert_labels(path, tmp_path / "a.json", "coco").notes[0]
    assert len(load_labels(convert_labels(path, tmp_path / "b.slp", "sleap").path)) == 1
    assert len(load_labels(tmp_path / "b.slp", predictions=True)) == 2


def test_cvat_tracks_and_grouped_points(tmp_path):
    shape = '<skeleton frame="{}"><points label="a" points="1,2" occluded="1" outside="{}"/></skeleton>'
    track = f'<annotations><track id="4">{shape.format(3, 0)}{shape.format(4, 1)}</track></annotations>'
    labels = load_labels(write(tmp_path / "video.xml", track))
    assert (labels.visibility.tolist(), labels.track.tolist(), labels.images[0].frame) == ([[OCC]], [4], 3)
    points = "".join(f'<points label="{name}" points="{x},0" group_id="{x // 2}"/>' for x, name in enumerate("abba", 2))
    labels = load_labels(
        write(tmp_path / "photos.xml", f'<annotations><image name="a.jpg">{points}</image></annotations>')
    )
    assert labels.keypoints[..., 0].tolist() == [[2, 3], [5, 4]]


def test_yolo_splits_stay_apart(random_labels, tmp_path):
    labels = random_labels()
    labels.split = np.where(labels.image_index < 3, "train", "val")
    folder = save_labels(labels, tmp_path / "yolo", "yolo")
    assert [len(load_labels(folder, split=split)) for split in ("train", "val")] == [3, 4]
    with pytest.raises(AlulaError, match="no split named val"):
        load_labels(save_labels(random_labels(), tmp_path / "a.json"), split="val")
