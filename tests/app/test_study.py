import shutil
import sqlite3

import numpy as np
import pytest
from driving import MOUSE, add_frames, labelled

import alula
from alula import AlulaError, Visibility
from alula.app import opening
from alula.app import study as store
from alula.app.labelled import FrameLabels, animals_of
from alula.app.rounds import new_roles
from alula.core.files import file_digest
from alula.formats.run.record import is_run_output
from alula.media.discovery import find_footage


def digests(folder):
    return {path: file_digest(path) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", ["coco", "dlc", "sleap", "yolo", "csv"])
def test_another_tools_labels_are_imported_once_and_never_changed(stills, tmp_path, format):
    project = alula.save_labels(alula.load_labels(stills), tmp_path / "theirs" / "project", format)
    original, before = alula.load_labels(project), digests(tmp_path / "theirs")
    study = alula.open_study(project, tmp_path / "study")
    imported = study.labels()
    assert imported.skeleton.names == original.skeleton.names
    np.testing.assert_allclose(imported.keypoints, original.keypoints, atol=0.01)
    assert np.array_equal(imported.visibility, original.visibility)
    study.save_frame(1, FrameLabels(empty=True), 0)
    again = alula.open_study(project, tmp_path / "study")
    assert len(again.listing()) == 24 and len(again.labels()) == len(original) - 1
    assert digests(tmp_path / "theirs") == before


def test_footage_gets_a_study_beside_it_which_is_no_footage_itself(clip, tmp_path):
    (tmp_path / "videos").mkdir()
    shutil.copy(clip, tmp_path / "videos" / "a.mp4")
    study = alula.open_study(tmp_path / "videos")
    study.set_skeleton(MOUSE)
    add_frames(study, [0])
    assert study.folder == tmp_path / "videos-study" == alula.open_study(study.folder).folder
    shutil.copy(clip, tmp_path / "videos" / "b.mp4")
    assert len(alula.open_study(tmp_path / "videos").settings.footage) == 2
    assert len(find_footage([tmp_path], ignore=is_run_output).inputs) == 2


def test_predictions_beside_footage_are_imported_only_by_name_and_as_a_sample(run, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_MOST_PREDICTED", 3)
    table = alula.save_labels(alula.load_labels(run), tmp_path / "videos" / "other.csv", "csv")
    table.with_name("other.frames.csv").unlink()
    shutil.copy(clip, tmp_path / "videos")
    assert alula.open_study(tmp_path / "videos").listing() == []
    assert [row[2:4] for row in alula.open_study(table).listing()] == [(0, "draft"), (10, "draft"), (20, "draft")]


def test_bad_paths_are_named_and_leave_nothing_behind(stills, clip, tmp_path, monkeypatch):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.doc").write_text("mine")
    (tmp_path / "broken.json").write_text("{")
    monkeypatch.setattr(opening, "MAX_FRAMES", 5)
    for path, cause in [("typo.mp4", "no such file"), ("notes", "no photos"), ("broken.json", "broken.json")]:
        with pytest.raises(AlulaError, match=cause):
            alula.open_study(tmp_path / path)
    with pytest.raises(AlulaError, match="at most 5"):
        alula.open_study(stills, tmp_path / "study")
    with pytest.raises(AlulaError, match="holds other files"):
        alula.open_study(clip, tmp_path / "notes")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.doc", "broken.json", "notes"]


def test_a_damaged_or_newer_study_is_refused(study):
    with sqlite3.connect(study.folder / "study.sqlite") as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(AlulaError, match="has format 2"):
        alula.open_study(study.folder)
    (study.folder / "study.sqlite").write_text("something else " * 99)
    with pytest.raises(AlulaError, match=r"study\.sqlite: file is not a database"):
        alula.open_study(study.folder)


def test_labels_survive_renaming_adding_and_removing_keypoints(study):
    add_frames(study, [0], with_labels=True)
    before = study.labels().keypoints[0]
    renamed = {"snout": "nose", "left_ear": "right_ear", "right_ear": "left_ear"}
    study.set_skeleton(alula.Skeleton(names=["nose", "tail", "left_ear", "right_ear"]), renamed)
    np.testing.assert_array_equal(study.labels().keypoints[0], [before[0], [np.nan] * 2, before[2], before[1]])
    assert study.labels().visibility[0, 1] == Visibility.UNLABELLED and study.settings.renamed == {"snout": "nose"}
    study.set_skeleton(alula.Skeleton(names=["tail"]))
    assert not len(study.labels())
    study.set_skeleton(alula.Skeleton(names=["nose"]))
    assert study.labels().keypoints[0].tolist() == [before[0].tolist()]
    with pytest.raises(AlulaError, match="another tab"):
        study.set_skeleton(MOUSE, revision=1)


def test_a_models_points_train_only_once_accepted(study):
    first, second, third, _ = add_frames(study, range(4))
    mixed = labelled(snout=(1, 2))
    mixed.animals += labelled("model", snout=(3, 4)).animals
    study.save_frame(first, mixed, 0)
    study.save_frame(second, labelled("accepted", snout=(5, 6)), 0)
    study.save_frame(third, FrameLabels(empty=True), 0)
    assert [status for *_, status, _ in study.listing()] == ["draft", "done", "empty", "todo"]
    assert study.labels().keypoints[:, 0].tolist() == [[5, 6]] and len(study.labels().images) == 2


def test_a_frame_is_added_once_and_never_past_the_limit(study, monkeypatch):
    [number] = add_frames(study, [3], with_labels=True)
    study.set_removed(number, True)
    assert add_frames(study, [3]) == [number] and len(study.labels()) == 1
    monkeypatch.setattr(store, "MAX_FRAMES", 2)
    with pytest.raises(AlulaError, match="at most 2 frames"):
        add_frames(study, [4, 5])
    assert len(study.listing()) == len(list((study.folder / "pictures").iterdir())) == 1


def test_held_out_frames_stay_held_out_and_trained_ones_never_become_so(study):
    add_frames(study, range(4), with_labels=True)
    with pytest.raises(AlulaError, match="needs 5 labelled frames"):
        new_roles(study.finished_frames())
    rounds = []
    for numbers in (range(4, 10), range(10, 30)):
        add_frames(study, numbers, with_labels=True)
        study.set_roles(new_roles(study.finished_frames()))
        rounds.append([role for *_, role in study.listing()])
    assert rounds[1][:10] == rounds[0] and [roles.count("held out") for roles in rounds] == [2, 6]


def test_a_models_animal_without_a_seen_point_keeps_its_box():
    skeleton = alula.Skeleton(names=["head", "tail"])
    poses = alula.Poses(
        np.ones((2, 2, 2)), np.array([[0.9, 0.9], [0.01, 0.01]]), np.tile([0.0, 0, 9, 9], (2, 1)), skeleton
    )
    assert [(len(each.points), each.box) for each in animals_of(poses, skeleton)] == [(2, None), (0, (0, 0, 9, 9))]
