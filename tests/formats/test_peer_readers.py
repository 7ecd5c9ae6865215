"""Our files in the other tools' own readers, and theirs in ours."""

import numpy as np
import pandas as pd
import pytest
import sleap_io
from movement.io import load_poses
from numpy.testing import assert_allclose, assert_array_equal
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from alula.core.poses import Visibility
from alula.formats import load_labels, save_labels
from alula.formats.converting import convert_labels
from alula.formats.run import Source, save_run
from alula.formats.table import save_table
from alula.media.images import write_image
from alula.media.sources import load_images


def test_labels_as_results_score_one_in_pycocotools(random_labels, tmp_path):
    labels = random_labels()
    labels.id = np.arange(7)  # an id of 0 is never matched
    truth = COCO(str(save_labels(labels, tmp_path / "truth.json")))
    scoring = COCOeval(truth, truth.loadRes(str(save_labels(labels, tmp_path / "r.json", "coco-results"))), "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(4, 0.05)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(("format", "name"), [("dlc", "out.csv"), ("dlc", "out.h5"), ("sleap", "out.slp")])
def test_movement_opens_a_converted_run(video_predictions, tmp_path, format, name):
    labels, run = video_predictions, tmp_path / "run"
    save_table(labels, run / "poses.csv", names=["clip.mp4"] * 6)
    save_run(run, labels.skeleton, {}, [Source(name="clip.mp4", path=str(labels.images[0].path), kind="video")])
    path = convert_labels(run, tmp_path / name, format).path
    data = (load_poses.from_dlc_file if format == "dlc" else load_poses.from_sleap_file)(path)
    position = data.position.values.transpose(0, 3, 2, 1)
    places = labels.image_index, (labels.track > 0).astype(int)
    assert position.shape == (6, 2, 4, 2)
    assert_allclose(position[places], labels.keypoints, atol=1e-4)
    assert_allclose(data.confidence.values.transpose(0, 2, 1)[places], labels.confidence, atol=1e-4)
    assert np.isnan(position[[0, 3]]).all()


def test_sleap_io_opens_our_project_and_its_images(random_labels, tmp_path):
    labels = random_labels(states=[Visibility.VISIBLE, Visibility.HIDDEN])
    project = sleap_io.load_slp(str(save_labels(labels, tmp_path / "out.slp", "sleap")))
    assert project.skeleton.node_names == labels.skeleton.names
    assert [track.name for track in project.tracks] == ["Ada", "Bo"]
    assert_array_equal([animal.numpy() for frame in project for animal in frame], labels.keypoints)
    assert [frame.image.max() for frame in project] == [0, 40, 80, 120, 160]


def test_pandas_and_sleap_io_open_our_deeplabcut_project(random_labels, tmp_path):
    labels = random_labels()
    stem = save_labels(labels, tmp_path / "project", "dlc") / "labeled-data" / "day0" / "CollectedData_alula"
    table = pd.read_hdf(stem.with_suffix(".h5"))
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert_array_equal(table.loc["labeled-data", "day0", "鸟 1.png"]["alula", "Bo"], labels.keypoints[2].ravel())
    project = sleap_io.load_dlc(str(stem.with_suffix(".csv")))
    assert_allclose([animal["snout"]["xy"] for frame in project for animal in frame], labels.keypoints[:3, 0])


@pytest.mark.parametrize(
    ("layout", "index"),
    [
        ("table", pd.RangeIndex(2)),
        ("fixed", pd.RangeIndex(2)),
        ("table", ["labeled-data\\v\\0.png", "labeled-data\\v\\é.png"]),
        ("fixed", pd.MultiIndex.from_product([["labeled-data"], ["v"], ["0.png", "é.png"]])),
    ],
)
def test_we_read_what_pandas_writes(tmp_path, layout, index):
    columns = pd.MultiIndex.from_product([["me"], ["b", "a"], ["鼻", "ear"], ["x", "y", "likelihood"]])
    values = np.random.default_rng(0).random((2, 12))
    pd.DataFrame(values, index, columns).to_hdf(tmp_path / "t.h5", key="tracks", format=layout)
    labels = load_labels(tmp_path / "t.h5")
    assert labels.skeleton.names == ["鼻", "ear"]
    assert list(labels.track_name) == ["b", "a", "b", "a"]
    assert_array_equal(np.dstack([labels.keypoints, labels.confidence]).ravel(), values.ravel())
    assert labels.images[1].frame == 1 or labels.images[1].path == tmp_path / "labeled-data/v/é.png"


def test_packaged_frames_keep_their_colours(tmp_path):
    write_image(tmp_path / "red.png", np.full((16, 16, 3), (200, 10, 30), np.uint8))
    skeleton, video = sleap_io.Skeleton(["a"]), sleap_io.Video([str(tmp_path / "red.png")])
    project = sleap_io.Labels([sleap_io.LabeledFrame(video, 0, [sleap_io.Instance(np.ones((1, 2)), skeleton)])])
    for plugin in ("opencv", "imageio"):
        path = tmp_path / f"{plugin}.pkg.slp"
        sleap_io.save_slp(project, str(path), embed="user", plugin=plugin, verbose=False)
        ((_, image),) = load_images(load_labels(path).images)
        assert image[0, 0].tolist() == [200, 10, 30]


@pytest.mark.parametrize("name", ["clip.2node.slp", "clip.predictions.slp"])
def test_real_sleap_tracks(shared_data, name):
    path = shared_data / "formats" / "sleap" / name
    labels, expected = load_labels(path), sleap_io.load_slp(str(path), open_videos=False).numpy()
    frames = np.array([image.frame for image in labels.images])[labels.image_index]
    assert_allclose(labels.keypoints, expected[frames, labels.track], atol=1e-3)
    assert labels.images[0].path == path.with_name("clip.mp4")
