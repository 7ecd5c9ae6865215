"""Label files run no code, pass no limit, and make us write nowhere else."""

import json
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from alula.cli import app
from alula.core.errors import AlulaError
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats import FORMATS, load_labels, save_labels
from alula.formats.converting import convert_labels

GENERAL = FORMATS[:6]


class Touch:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_column_names_cannot_grow_past_their_pickle(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("df_with_missing")
        table = group.create_dataset("table", data=np.zeros(1, [("index", int), ("values_block_0", float, 2)]))
        group.attrs["pandas_type"] = "frame_table"
        table.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps([("x",) * 500] * 500, protocol=0))
    with pytest.raises(AlulaError, match="pickled"):
        load_labels(tmp_path / "a.h5")


def test_pickles_in_hdf5_are_not_run(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("df_with_missing")
        table = group.create_dataset("table", data=np.zeros(1, [("index", int), ("values_block_0", float, 2)]))
        payload = np.bytes_(pickle.dumps(Touch(tmp_path / "ran"), protocol=0))
        group.attrs["pandas_type"] = table.attrs["values_block_0_kind"] = payload
    with pytest.raises(AlulaError, match="pickled"):
        load_labels(tmp_path / "a.h5")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases"),
        ("names: &a [*a]", "aliases"),
        ("names: " + "[" * 40 + "]" * 40, "nested deeper"),
        (f"names: {list(range(513))}", "512"),
        ("names: !!python/object/apply:print [1]", "python/object"),
    ],
    ids=["bomb", "loop", "deep", "keypoints", "code"],
)
def test_yaml_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(AlulaError, match=cause):
        load_skeleton(tmp_path / "s.yaml")


def test_oversized_and_linked_hdf5_is_refused(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("tracks", (10**6, 10**6), float, chunks=(1, 1))
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["tracks"] = h5py.ExternalLink("huge.h5", "tracks")
    for name, cause in [("huge.h5", "past the limit"), ("link.h5", "another file")]:
        with pytest.raises(AlulaError, match=cause):
            load_labels(tmp_path / name)


def test_a_wide_table_of_many_tracks_is_refused(video_predictions, tmp_path):
    video_predictions.images[-1] = replace(video_predictions.images[-1], frame=10**9)
    with pytest.raises(AlulaError, match="too many for DeepLabCut"):
        save_labels(video_predictions, tmp_path / "out", "dlc")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", [".json", ".slp", ".h5", ".xml", ".mat", ".yaml", ".csv", ".parquet", ".doc"])
@pytest.mark.parametrize("content", [b"", b"[" * 100_000, bytes(range(256))], ids=["empty", "deep", "noise"])
def test_junk_is_refused_by_name(tmp_path, suffix, content):
    (tmp_path / f"junk{suffix}").write_bytes(content)
    with pytest.raises(AlulaError, match="junk"):
        load_labels(tmp_path / f"junk{suffix}")


@pytest.mark.parametrize("format", ["coco", "dlc", "sleap", "yolo"])
def test_a_damaged_file_is_read_or_refused(random_labels, tmp_path, format):
    path = save_labels(random_labels(), tmp_path / {"dlc": "out.csv"}.get(format, "out"), format)
    victim = path / "data.yaml" if path.is_dir() else path
    content, refused = victim.read_bytes(), 0
    for cut in np.random.default_rng(0).integers(len(content), size=25):
        victim.write_bytes(content[:cut] + content[cut + 9 :])
        try:
            load_labels(path)
        except AlulaError:
            refused += 1
    assert refused


@pytest.mark.parametrize("format", GENERAL)
def test_names_from_a_label_file_stay_inside_the_output(random_labels, tmp_path, format):
    labels = random_labels()
    names = ["../../escape", "..", str(tmp_path / "absolute"), "a\\..\\..\\b", "."]
    labels.images = [replace(image, video=name) for image, name in zip(labels.images, names, strict=True)]
    before = set(tmp_path.rglob("*"))
    back = load_labels(save_labels(labels, tmp_path / "out", format))
    assert all(path.is_relative_to(tmp_path / "out") for path in set(tmp_path.rglob("*")) - before)
    assert len({image.path for image in back.images if image.path.is_file()}) == 5


def test_only_images_are_copied_into_a_project(random_labels, tmp_path):
    labels = random_labels()
    labels.images[4].path.write_text("private")
    with pytest.raises(AlulaError, match="not an image"):
        save_labels(labels, tmp_path / "out", "dlc")
    assert not (tmp_path / "out").exists()


def test_names_stay_text_in_a_deeplabcut_table(random_labels, tmp_path):
    labels = replace(random_labels(), skeleton=Skeleton(names=["=1+1", "@a", "b,c", "d"]))
    path = save_labels(labels, tmp_path / "out.csv", "dlc")
    assert ",=1+1" not in path.read_text("utf-8")
    assert load_labels(path).skeleton.names == labels.skeleton.names


@pytest.mark.parametrize("format", GENERAL)
def test_convert_overwrites_nothing(random_labels, tmp_path, format):
    source = save_labels(random_labels(), tmp_path / "out", format)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(AlulaError, match="already exists"):
        convert_labels(source, source, format)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_the_command_says_what_a_format_cannot_hold_and_can_restore_it(random_labels, tmp_path):
    labels = random_labels(states=[Visibility.VISIBLE, Visibility.HIDDEN])
    source, project, back = save_labels(labels, tmp_path / "in.json"), tmp_path / "project", tmp_path / "back.json"
    result = CliRunner().invoke(app, ["convert", str(source), str(project), "--to", "dlc"])
    assert "hidden keypoints became blank" in result.output
    CliRunner().invoke(app, ["convert", str(project), str(back), "--to", "coco", "--blank-is-hidden"])
    assert json.loads(back.read_text())["info"]["visibility_0"] == "hidden"
    assert (load_labels(back).visibility == labels.visibility).all()
