from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from alula import AlulaError, Skeleton, load_labels, load_skeleton, save_labels
from alula.cli import app
from alula.core.labels import ImageRef
from alula.core.poses import Visibility
from alula.lifting import lift
from alula.lifting.poses import lift_tracks
from alula.media.images import write_image
from alula.pipeline.lift import lift_file

BIRD = load_skeleton("bird")
XYZ = ["x3d", "y3d", "z3d"]


@pytest.fixture
def coco(stage, tmp_path):
    labels = stage.labels(BIRD, stage.film(stage.birds(4)))
    labels.images = [replace(image, path=tmp_path / image.path) for image in labels.images]
    labels.keypoints[0, 5], labels.visibility[0, 5] = np.nan, Visibility.UNLABELLED
    labels.keypoints[3, 3:], labels.visibility[3, 3:] = np.nan, Visibility.UNLABELLED
    return save_labels(labels, tmp_path / "labels.json", "coco")


def test_coco_becomes_a_run_with_inferred_points_marked(coco, tmp_path):
    result = CliRunner().invoke(app, ["lift", str(coco), "-o", str(tmp_path / "out")])
    assert "Lifted 3 of 4 poses" in result.output
    table = pd.read_csv(tmp_path / "out/poses.csv")
    np.testing.assert_allclose(
        table[XYZ].to_numpy().reshape(4, 25, 3), lift(load_labels(coco).keypoints, BIRD), atol=0.01
    )
    assert list(table.source.unique()) == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert list(table.state[4:7]) == ["seen", "inferred", "seen"]
    assert (tmp_path / "out/report.html").is_file()


def test_a_runs_table_can_be_lifted_again_by_another_method(coco, tmp_path):
    first = lift_file(coco, tmp_path / "first")
    second = lift_file(tmp_path / "first/poses.csv", tmp_path / "second", method="paper")
    pd.testing.assert_frame_equal(second.poses.drop(columns=XYZ), first.poses.drop(columns=XYZ))
    expected = lift(load_labels(coco).keypoints, BIRD, method="paper")
    np.testing.assert_allclose(second.poses[XYZ].to_numpy().reshape(4, 25, 3), expected, atol=0.5)
    assert second.sources == first.sources


def test_an_existing_folder_is_left_alone(coco, tmp_path):
    with pytest.raises(AlulaError, match="already exists"):
        lift_file(coco, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["labels.json"]


def test_labels_without_depth_keep_their_2d_and_say_so(stage, tmp_path, caplog):
    names = ["nose", "left_ear", "right_ear", "tail_base"]
    labels = stage.labels(Skeleton(names=names), stage.mice(5, names, np.pi) + 500)
    run = lift_file(save_labels(labels, tmp_path / "mice.json", "coco"), tmp_path / "out")
    assert run.poses.x.notna().all()
    assert run.poses[XYZ].isna().all(axis=None)
    assert "3D is left empty" in caplog.text


def test_each_track_of_a_video_is_fitted_on_its_own(stage):
    poses = stage.film(stage.birds(2))
    labels = stage.labels(BIRD, np.tile(poses, (10, 1, 1)), noise=2)
    frames = [ImageRef(Path("clip.mp4"), frame, time=frame / 50) for frame in range(10)]
    labels = labels.on_images(frames, np.arange(20) // 2)
    np.testing.assert_allclose(lift_tracks(labels).xyz, lift(labels.keypoints, BIRD), atol=0.01)
    labels.track = np.arange(20) % 2
    expected = lift(labels.keypoints[1::2], BIRD, times=np.arange(10) / 50)
    np.testing.assert_allclose(lift_tracks(labels).xyz[1::2], expected, atol=0.01)


def test_fps_times_a_table_that_states_no_rate(stage, tmp_path, caplog):
    labels = stage.labels(BIRD, stage.film(stage.birds(4)))
    labels = labels.on_images([ImageRef(tmp_path / "gone.mp4", frame) for frame in range(4)], labels.image_index)
    table = save_labels(labels, tmp_path / "table.csv", "csv")
    assert lift_file(table, tmp_path / "untimed").poses["time"].isna().all() and "--fps" in caplog.text
    run = lift_file(table, tmp_path / "timed", fps=50)
    assert run.frames["time"].tolist() == [0, 0.02, 0.04, 0.06] and run.sources[0].fps == pytest.approx(50)


def test_fps_makes_labelled_numbered_frames_one_track(stage, tmp_path):
    labels = stage.labels(BIRD, stage.film(stage.birds(3)))
    images = [ImageRef(tmp_path / f"clip/frame{number}.png") for number in (10, 8, 9)]
    for image in images:
        write_image(image.path, np.zeros((8, 8, 3), np.uint8))
    labels = labels.on_images(images, labels.image_index)
    run = lift_file(save_labels(labels, tmp_path / "labels.json", "coco"), tmp_path / "out", fps=10)
    assert run.frames[["source", "time", "track"]].values.tolist() == [["clip", time, 0] for time in (0, 0.1, 0.2)]
    np.testing.assert_allclose(run.load_poses().keypoints, labels.keypoints[[1, 2, 0]])
