"""`convert` and `check` misstate nothing, replace nothing, and leave nothing half-written."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from alula.cli import app
from alula.core.errors import AlulaError
from alula.core.poses import State
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats import FORMATS, load_labels, save_labels
from alula.formats.assemble import assemble, track_columns
from alula.formats.converting import convert_labels
from alula.formats.table import save_table

KINGDOM = load_skeleton("animal-kingdom")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def labelled_frames(video_predictions, tmp_path):
    """A label file on frames of a video, which most formats must save as pictures."""
    labels = assemble(KINGDOM, video_predictions.images, range(6), np.full((6, 23, 2), 9.0))
    return save_labels(labels, tmp_path / "in.csv", "csv")


@pytest.mark.parametrize("format", ["coco", "sleap", "yolo", "csv", "animal-kingdom"])
def test_unique_bodyparts_are_no_animal(random_labels, tmp_path, format):
    points = np.full((2, 24, 2), np.nan)
    points[0, :23], points[1, 23] = 9, 1
    tracks = track_columns(["Ada", "single"], [0, 1])
    labels = assemble(Skeleton(names=[*KINGDOM.names, "corner"]), random_labels().images[:1], [0, 0], points, **tracks)
    save_table(labels, source := tmp_path / "in.csv")
    assert "1 animals on 1 images" in CliRunner().invoke(app, ["check", str(source)]).output
    result = CliRunner().invoke(app, ["convert", str(source), str(tmp_path / "out"), "--to", format])
    assert "unique bodyparts were left out" in result.output
    for back in map(load_labels, [tmp_path / "out", save_labels(labels, tmp_path / "direct", format)]):
        assert (len(back), back.skeleton.names) == (1, KINGDOM.names)


def test_an_animal_named_single_stays_in_the_table(video_predictions, tmp_path):
    video_predictions.track_name[video_predictions.track == 3] = "single"
    assert len(load_labels(save_labels(video_predictions, tmp_path / "out.csv", "csv"))) == 7


def test_a_spreadsheets_name_is_not_taken_for_a_folder(video_predictions, tmp_path):
    with pytest.raises(AlulaError, match=r"written to \.csv"):
        save_labels(video_predictions, tmp_path / "out.xlsx", "csv")


@pytest.mark.parametrize("format", FORMATS)
def test_a_crowd_is_no_animal_and_its_image_is_not_empty(random_labels, tmp_path, format):
    labels = assemble(KINGDOM, random_labels().images[:2], [0, 1], np.full((2, 23, 2), 9.0), iscrowd=[0, 1])
    back = load_labels(save_labels(labels, tmp_path / "out", format))
    assert back.is_one_animal().sum() == 1
    assert len(back.images) == len(back) == (2 if format == "coco" else 1)


def test_a_models_guess_does_not_become_a_yolo_label(video_predictions, tmp_path):
    seen = video_predictions.state == State.SEEN
    assert not seen.all()
    path, _, notes = convert_labels(save_labels(video_predictions, tmp_path / "in.json"), tmp_path / "out", "yolo")
    assert (load_labels(path).placed == seen).all()
    assert notes == [f"{(~seen).sum()} guessed keypoints became blank, since yolo would take them for labels"]


def test_points_outside_their_image_are_kept_from_yolo(random_labels, tmp_path):
    labels = random_labels()
    labels.keypoints[:2, 0, 0] = 64.5, 70
    assert load_labels(save_labels(labels, tmp_path / "out", "yolo")).placed[:2, 0].tolist() == [True, False]


@pytest.mark.parametrize(
    ("format", "out", "taken"),
    [
        ("coco", "a.json", "a_images/img000000.png"),
        ("animal-kingdom", "a.json", "a_images"),
        ("dlc", "a.csv", "a_images/notes.txt"),
        ("csv", "a.csv", "a.frames.csv"),
        ("parquet", "poses.parquet", "frames.parquet"),
        ("yolo", "a", "a/.hidden"),
    ],
)
def test_a_users_file_beside_the_output_is_kept(labelled_frames, tmp_path, format, out, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(AlulaError, match="already exists"):
        convert_labels(labelled_frames, tmp_path / out, format)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("format", "out"), [("coco", "a.json"), ("csv", "a.csv"), ("dlc", "a.h5"), ("sleap", "a.slp")])
def test_a_failure_at_the_last_file_leaves_nothing(labelled_frames, tmp_path, monkeypatch, format, out):
    before, rename = contents(tmp_path), type(tmp_path).replace

    def fill_disk(source, target):
        if target.name == out:
            raise OSError("No space left on device")
        return rename(source, target)

    monkeypatch.setattr(type(tmp_path), "replace", fill_disk)
    with pytest.raises(OSError, match="No space"):
        convert_labels(labelled_frames, tmp_path / "new" / "folder" / out, format)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("format", ["coco", "dlc", "yolo"])
def test_a_frame_past_the_end_leaves_nothing(labelled_frames, tmp_path, format):
    labels = load_labels(labelled_frames)
    labels.images[-1] = replace(labels.images[-1], frame=99)
    before = contents(tmp_path)
    with pytest.raises(AlulaError, match="no frame 99"):
        save_labels(labels, tmp_path / "new" / "out", format)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["preview.jpg", "."])
def test_a_preview_replaces_nothing(labelled_frames, tmp_path, out):
    (tmp_path / "preview.jpg").write_text("mine")
    result = CliRunner().invoke(app, ["check", str(labelled_frames), "-o", str(tmp_path / out)])
    assert "already exists" in str(result.exception)
    assert (tmp_path / "preview.jpg").read_text() == "mine"
