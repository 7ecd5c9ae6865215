"""A project holds what DeepLabCut or Lightning Pose would train on. pandas writes the tables, as it does for them."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_array_equal

from alula.core.errors import AlulaError
from alula.formats import load_labels, save_labels
from alula.media.images import write_image

PARTS = ["beak", "tail"]


def table(video, scorer="me", individuals=None, fields=("x", "y"), frames=(0, 1)):
    bodyparts = [(name, part) for name, parts in (individuals or {"": PARTS}).items() for part in parts]
    keys = [(scorer, name, part, field) for name, part in bodyparts for field in fields]
    columns = pd.MultiIndex.from_tuples(keys, names=["scorer", "individuals", "bodyparts", "coords"])
    rows = pd.MultiIndex.from_tuples([("labeled-data", video, f"img{frame}.png") for frame in frames])
    values = 1.0 + np.arange(len(rows) * len(keys)).reshape(len(rows), -1)
    return pd.DataFrame(values, rows, columns if individuals else columns.droplevel("individuals"))


def label(project, data, name="CollectedData_me", encoding="utf-8"):
    for row in data.index:
        write_image(project.joinpath(*row), np.zeros((48, 64, 3), np.uint8))
    home = project.joinpath(*data.index[0][:2])
    data.to_csv(home / f"{name}.csv", encoding=encoding)
    data.to_hdf(home / f"{name}.h5", key="df_with_missing", mode="w")
    return home / f"{name}.csv"


def configure(project, videos, encoding="utf-8", **changes):
    settings = {"scorer": "me", "bodyparts": PARTS, "video_sets": dict.fromkeys(videos), "skeleton": None} | changes
    (project / "config.yaml").write_text(yaml.safe_dump(settings, allow_unicode=True), encoding)


def videos_of(labels):
    return sorted({image.video for image in labels.images})


@pytest.mark.parametrize("listed", ["videos/a.1.mp4", "C:\\Users\\x\\a.1.AVI", "/data/A.1.mov"])
def test_only_the_folders_of_listed_videos_are_read(tmp_path, caplog, listed):
    for video in ("a.1", "held_out"):
        label(tmp_path, table(video))
    configure(tmp_path, [listed, "videos/never_labelled.mp4"])
    assert videos_of(load_labels(tmp_path)) == videos_of(load_labels(tmp_path / "config.yaml")) == ["a.1"]
    assert "held_out" in caplog.text
    assert videos_of(load_labels(tmp_path / "labeled-data/held_out")) == ["held_out"]


def test_all_folders_are_read_if_no_listed_video_has_labels(tmp_path):
    for video in "ab":
        label(tmp_path, table(video))
    configure(tmp_path, ["videos/renamed.mp4"])
    assert videos_of(load_labels(tmp_path)) == ["a", "b"]


def test_only_the_projects_scorer_is_read(tmp_path, caplog):
    label(tmp_path, table("a"))
    label(tmp_path, table("b", "you"), "CollectedData_you")
    label(tmp_path, table("c", "you"))
    configure(tmp_path, ["a.mp4", "b.mp4", "c.mp4"])
    assert videos_of(load_labels(tmp_path)) == ["a"]
    assert "b/CollectedData_you" in caplog.text and "its header says you" in caplog.text
    configure(tmp_path, ["a.mp4"], scorer="nobody")
    with pytest.raises(AlulaError, match=r"no labels by nobody.*CollectedData_me"):
        load_labels(tmp_path)


def test_bodyparts_and_individuals_are_the_configs(tmp_path, caplog):
    data = table("a", individuals={"Ada": ["beak", "old", "tail"], "gone": ["beak", "old", "tail"]})
    label(tmp_path, data)
    multi = {"multianimalproject": True, "bodyparts": "MULTI!", "individuals": ["Ada"], "uniquebodyparts": []}
    configure(tmp_path, ["a.mp4"], multianimalbodyparts=["tail", 7, "beak"], **multi)
    labels = load_labels(tmp_path)
    assert (labels.skeleton.names, labels.track_name.tolist()) == (["tail", "7", "beak"], ["Ada", "Ada"])
    assert_array_equal(labels.keypoints[0], [[5, 6], [np.nan, np.nan], [1, 2]])
    assert "old, gone" in caplog.text


def test_unique_bodyparts_are_no_animal_but_survive_in_deeplabcut(tmp_path):
    project, data = tmp_path / "project", table("a", individuals={"Ada": PARTS, "single": ["corner", "feeder"]})
    data.loc[:, ("me", "single", "feeder")] = np.nan
    label(project, data)
    multi = {"multianimalproject": True, "bodyparts": "MULTI!", "individuals": ["Ada"], "multianimalbodyparts": PARTS}
    configure(project, ["a.mp4"], uniquebodyparts=["corner", "feeder"], **multi)
    labels = load_labels(project)
    for each in (labels, *(load_labels(save_labels(labels, tmp_path / to, to)) for to in ("yolo", "coco"))):
        assert (len(each), each.skeleton.names) == (2, PARTS)
    copy = save_labels(labels, tmp_path / "copy", "dlc")
    pd.testing.assert_frame_equal(pd.read_hdf(copy / "labeled-data/a/CollectedData_alula.h5")["alula"], data["me"])
    settings = yaml.safe_load((copy / "config.yaml").read_text())
    assert {name: settings[name] for name in multi} == multi and settings["uniquebodyparts"] == ["corner", "feeder"]


def test_landmarks_that_another_format_holds_as_a_track_become_unique_bodyparts(tmp_path):
    rows = ["source,track,track_name,keypoint,x,y", "a.png,0,Ada,beak,1,2", "a.png,1,single,corner,3,4"]
    (tmp_path / "long.csv").write_text("\n".join(rows))
    written = pd.read_hdf(save_labels(load_labels(tmp_path / "long.csv"), tmp_path / "wide.h5", "dlc"))["alula"]
    assert written.iloc[0].xs("x", level="coords").to_dict() == {("Ada", "beak"): 1, ("single", "corner"): 3}


@pytest.mark.parametrize("likelihood", [np.nan, 0.01, -1.0])
def test_a_likelihood_column_does_not_make_labels_predictions(tmp_path, likelihood):
    data = table("a", fields=("x", "y", "likelihood"))
    data.iloc[:, 2::3] = likelihood
    path = label(tmp_path, data)
    for labels in map(load_labels, (tmp_path, path, path.with_suffix(".h5"))):
        assert not labels.has_confidence
        assert_array_equal(labels.seen_keypoints[0], [[1, 2], [4, 5]])


def test_a_corrected_csv_beats_its_h5_whatever_their_times(tmp_path, caplog):
    data = table("a") + 1 / 3
    path = label(tmp_path, data)
    data.round(4).to_csv(path)  # as a spreadsheet saves it
    load_labels(tmp_path)
    assert not caplog.text
    data.iloc[1, 0] = 40
    data.to_csv(path)
    os.utime(path, (0, 0))
    assert load_labels(tmp_path).keypoints[1, 0, 0] == 40
    assert "differs from CollectedData_me.h5 in 1 rows, such as labeled-data/a/img1.png" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_project_saved_on_windows(tmp_path, encoding):
    for video in ("Möwe", "other"):
        label(tmp_path, table(video, "Müller"), "CollectedData_Müller", encoding)
    configure(tmp_path, ["C:\\Users\\Müller\\Möwe.mp4"], encoding, scorer="Müller")
    labels = load_labels(tmp_path)
    assert videos_of(labels) == ["Möwe"] and all(image.path.is_file() for image in labels.images)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_long_table_whose_only_accent_comes_last(tmp_path, encoding):
    rows = [f"a.mp4,{frame},0,beak,1,2" for frame in range(20_000)]
    text = "\r\n".join(["source,frame,track,keypoint,x,y", *rows, "Möwe.mp4,0,0,beak,3,4"])
    (tmp_path / "long.csv").write_bytes(text.encode(encoding))
    labels = load_labels(tmp_path / "long.csv")
    assert (len(labels), labels.images[-1].path.name) == (20_001, "Möwe.mp4")


def test_a_file_of_two_tables_is_joined_or_refused(tmp_path):
    path = tmp_path / "machinelabels-iter0.h5"
    table("a").to_hdf(path, key="df_with_missing")
    table("a", frames=(2, 3, 4)).to_hdf(path, key="machinelabels")
    assert [image.path.stem for image in load_labels(path).images] == [f"img{frame}" for frame in range(5)]
    table("a", frames=(1, 2)).to_hdf(path, key="machinelabels")
    with pytest.raises(AlulaError, match="df_with_missing, machinelabels"):
        load_labels(path)


@pytest.mark.parametrize("suffix", [".csv", ".h5"])
def test_triangulated_positions_are_not_taken_for_pixels(tmp_path, suffix):
    path = label(tmp_path, table("a", fields="xyz"), "flight_DLC_3D")
    with pytest.raises(AlulaError, match="3D positions"):
        load_labels(path.with_suffix(suffix))


def test_lightning_pose_has_a_table_for_each_camera(tmp_path, caplog):
    for view in ("top", "side", "top_new"):
        path = label(tmp_path, table(f"s1_{view}"), f"CollectedData_{view}")
        path.with_suffix(".h5").unlink()
        shutil.move(path, tmp_path)
    assert videos_of(load_labels(tmp_path)) == ["s1_side", "s1_top"]
    assert "CollectedData_top_new.csv" in caplog.text
    (tmp_path / "project.yaml").write_text("view_names: [top]")
    assert videos_of(load_labels(tmp_path)) == ["s1_top"]
