import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import discs
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from alula import analyze, correct, load_labels
from alula.core.errors import AlulaError
from alula.core.files import file_digest
from alula.formats.run import journal, load_run
from alula.formats.run.journal import Entry, Span
from alula.formats.run.outputs import run_outputs
from alula.formats.run.record import read_sources
from alula.formats.run.rows import csv_to_parquet
from alula.formats.run.upgrade import widened
from alula.media.images import write_image
from alula.media.video import read_frames
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files

QUICK = Options(render=False, lift=False, smooth=True)
INTERRUPTED = """
import resource, sys, discs
from alula.pipeline import predict
from alula.pipeline.options import Options
model = discs.disc_model("model", discs.PAIR)
predict.load = lambda *_, **__: model
{}
predict.predict_files("in", "out", Options(render=False, lift=False, smooth=True))
"""


@pytest.fixture
def footage(tmp_path, disc_model):
    for name, x in (("a.png", 100), ("z.png", 140)):
        write_image(tmp_path / "in" / name, discs.draw({0: (x, 90, 40)}))
    return tmp_path / "in"


def first_release_run(tmp_path):
    return shutil.copytree(Path(__file__).with_name("run-1"), tmp_path / "out")


def tables(folder):
    return [(folder / name).read_bytes() for name in ("poses.csv", "frames.csv")]


@pytest.mark.parametrize(
    "accident",
    ["model.estimator.on_call = discs.die_at(250)", "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"],
    ids=["killed", "disk full"],
)
def test_an_interrupted_video_resumes_to_the_same_table(tmp_path, footage, disc_model, accident):
    script = [{0: (30 + t % 250, 60, 20)} | ({2: (290 - t, 120, 20)} if 40 < t < 200 else {}) for t in range(300)]
    discs.write_clip(footage / "m.mp4", script)
    disc_model.estimator = discs.DiscEstimator(tmp_path / "model", discs.PAIR)
    predict_files(footage, tmp_path / "unbroken", QUICK)
    needed, disc_model.estimator.calls = disc_model.estimator.calls, 0

    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-B", "-c", INTERRUPTED.format(accident)]
    child = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert child.returncode == -signal.SIGKILL or "run the same command to resume" in child.stderr
    assert not load_run(tmp_path / "out").complete

    assert predict_files(footage, tmp_path / "out", QUICK).complete
    assert tables(tmp_path / "out") == tables(tmp_path / "unbroken")
    assert disc_model.estimator.calls < needed - 150
    assert not (tmp_path / "out/.alula-work").exists() and not (tmp_path / "out/set-aside").exists()


@pytest.mark.parametrize("change", ["folder renamed", "file renamed", "copied", "touched", "names swapped"])
def test_inputs_are_known_by_their_content(tmp_path, footage, disc_model, change):
    first = predict_files(footage, tmp_path / "out", QUICK)
    before, calls = tables(tmp_path / "out"), disc_model.estimator.calls
    if change == "folder renamed":
        footage = footage.rename(tmp_path / "moved")
    elif change == "copied":
        footage = shutil.copytree(footage, tmp_path / "backup/2024", copy_function=shutil.copyfile).parent
    elif change == "touched":
        os.utime(footage / "a.png", (0, 0))
    else:
        (footage / "a.png").rename(footage / "heron.png")
    if change == "names swapped":
        (footage / "z.png").rename(footage / "a.png")
        (footage / "heron.png").rename(footage / "z.png")
    run = predict_files(footage, tmp_path / "out", QUICK)
    assert tables(tmp_path / "out") == before and disc_model.estimator.calls == calls
    assert [source.name for source in run.sources] == ["a.png", "z.png"]
    assert [file_digest(Path(source.path)) for source in run.sources] == [source.digest for source in first.sources]


def test_another_file_of_the_same_name_and_size_is_added_under_a_longer_name(tmp_path, disc_model):
    write_image(tmp_path / "card/a.bmp", discs.draw({0: (100, 90, 40)}))
    predict_files(tmp_path / "card", tmp_path / "out", QUICK)
    (tmp_path / "card/a.bmp").unlink()
    write_image(tmp_path / "june/a.bmp", discs.draw({0: (200, 90, 40)}))
    run = predict_files(tmp_path / "june", tmp_path / "out", QUICK)
    assert run.poses["source"].unique().tolist() == ["a.bmp", "june/a.bmp"]


def test_two_equal_files_given_together_both_count(tmp_path, footage):
    predict_files(footage, tmp_path / "out", QUICK)
    shutil.copy(footage / "z.png", footage / "b.png")
    assert [source.name for source in predict_files(footage, tmp_path / "out", QUICK).sources] == [
        "a.png",
        "z.png",
        "b.png",
    ]


def rows_of(run, name):
    return run.poses[run.poses["source"] == name].reset_index(drop=True)


@pytest.fixture
def whole_video(tmp_path):
    return discs.write_clip(tmp_path / "whole.mp4", [{0: (50 + 2 * t, 90, 30)} for t in range(90)]).read_bytes()


@pytest.mark.parametrize("moved", [False, True])
def test_a_video_that_was_cut_short_is_redone_alone_once_it_is_whole(tmp_path, footage, whole_video, disc_model, moved):
    (footage / "m.mp4").write_bytes(whole_video[: len(whole_video) // 2])
    first = predict_files(footage, tmp_path / "out", Options(lift=False), parquet=True)
    assert 0 < first.source("m.mp4").frames < 90 and first.failed
    photos = [rows_of(first, name) for name in ("a.png", "z.png")]
    footage = footage.rename(tmp_path / "moved") if moved else footage
    (footage / "m.mp4").write_bytes(whole_video)
    disc_model.detector().shapes.clear()
    run = predict_files(footage, tmp_path / "out", Options(lift=False))
    assert not run.failed and run.frames.query("source == 'm.mp4'")["frame"].tolist() == list(range(90))
    assert all(rows_of(run, name).equals(rows) for name, rows in zip(("a.png", "z.png"), photos, strict=True))
    assert len(run.sources) == 3 and len(pd.read_parquet(run.folder / "frames.parquet")) == 92
    assert len(list(read_frames(run.folder / "overlays/m.mp4"))) == 90 and not (run.folder / "set-aside").exists()
    calls = disc_model.estimator.calls
    assert (
        predict_files(footage, tmp_path / "out", Options(lift=False)).complete and disc_model.estimator.calls == calls
    )


def test_a_copy_that_finishes_during_the_run_is_read_whole(tmp_path, footage, whole_video, disc_model):
    (footage / "m.mp4").write_bytes(whole_video[: len(whole_video) // 2])
    disc_model.estimator.on_call = lambda calls: calls == 10 and (footage / "m.mp4").write_bytes(whole_video)
    run = predict_files(footage, tmp_path / "out", QUICK)
    assert not run.failed and run.frames.query("source == 'm.mp4'")["frame"].tolist() == list(range(90))


def test_a_replaced_file_is_redone_and_its_earlier_results_and_corrections_are_set_aside(tmp_path, footage):
    out = predict_files(footage, tmp_path / "out", QUICK).folder
    for name in ("a.png", "z.png"):
        correct(out, name).name_track(0, "Ada")
    before = rows_of(load_run(out), "a.png")
    write_image(footage / "a.png", discs.draw({0: (220, 90, 40)}))
    run = predict_files(footage, out, QUICK)
    assert rows_of(run, "a.png")["x"].mean() == pytest.approx(220, abs=1)
    assert run.poses.groupby("source")["track_name"].first().to_dict() == {"a.png": "", "z.png": "Ada"}
    assert load_run(out / "set-aside/1").poses.equals(before)


EDITS = {
    "a line added": lambda table: table + b"a correction\n",
    "saved with CRLF": lambda table: table.replace(b"\n", b"\r\n"),
    "a digit changed": lambda table: table.replace(b"0.9,", b"0.1,", 1),
}


@pytest.mark.parametrize("edit", list(EDITS))
def test_an_edited_table_is_refused_and_even_overwriting_keeps_it(tmp_path, footage, edit):
    out = predict_files(footage, tmp_path / "out", QUICK).folder
    edited = EDITS[edit](tables(out)[0])
    (out / "poses.csv").write_bytes(edited)
    with pytest.raises(AlulaError, match=r"tables were changed.*--overwrite"):
        predict_files(footage, out, QUICK)
    assert tables(out)[0] == edited
    predict_files(footage, out, QUICK, overwrite=True)
    assert (out / "set-aside/1/poses.csv").read_bytes() == edited


def interrupt(out):
    (out / "run.json").write_text((out / "run.json").read_text().replace('"complete": true', '"complete": false'))


@pytest.mark.parametrize("edit", ["saved with CRLF", "a digit changed"])
def test_an_interrupted_run_whose_table_was_edited_is_left_as_it_is(tmp_path, footage, edit):
    out = predict_files(footage, tmp_path / "out", QUICK).folder
    interrupt(out)
    (out / "poses.csv").write_bytes(edited := EDITS[edit](tables(out)[0]))
    with pytest.raises(AlulaError, match="tables were changed"):
        predict_files(footage, out, QUICK)
    assert tables(out)[0] == edited


def test_an_edit_among_the_rows_of_an_unfinished_file_is_set_aside(tmp_path, footage):
    out = predict_files(footage / "a.png", tmp_path / "out", QUICK).folder
    whole = tables(out)
    interrupt(out)
    (out / "sources.jsonl").write_bytes(b"")
    (out / "poses.csv").write_bytes(edited := EDITS["a digit changed"](whole[0]))
    predict_files(footage / "a.png", out, QUICK)
    assert tables(out) == whole and (out / "set-aside/1/poses.csv").read_bytes() == edited


@pytest.mark.parametrize("change", ["options", "tracking", "weights", "detector"])
def test_a_run_is_never_mixed_with_another(tmp_path, footage, disc_model, change):
    out, options = tmp_path / "out", Options(lift=False)
    predict_files(footage, out, options)
    if change == "options":
        options = Options(lift=False, max_animals=1)
    elif change == "tracking":
        options = Options(lift=False, tracking={"forget_after_s": 9})
    elif change == "weights":
        (tmp_path / "model/model.safetensors").write_text("retrained")
    else:
        disc_model.detector().provenance["digest"] = "updated"
    before = tables(out)
    with pytest.raises(AlulaError, match=r"other settings.*--overwrite"):
        predict_files(footage, out, options)
    assert tables(out) == before


def test_the_record_says_what_ran_also_across_two_machines(tmp_path, footage, disc_model):
    settings = predict_files(footage / "a.png", tmp_path / "out", QUICK).settings
    ran = {"precision": "f32", "detector": "discs", "detector_revision": "1", "detector_digest": "d15c"}
    assert ran.items() <= settings.items() and settings["tracking"]["forget_after_s"] == 2
    disc_model.estimator.precision = "int8"
    run = predict_files(footage, tmp_path / "out", QUICK)
    assert run.settings["precision"] == "f32, int8" and [source.precision for source in run.sources] == ["f32", "int8"]


def test_overwriting_removes_all_that_alula_made_and_nothing_else(tmp_path, footage):
    out = tmp_path / "out"
    mine = [out / name for name in (".work/notes.txt", ".lock", "overlays/mine.txt", "overlays/.partial-draft.txt")]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    analyze(predict_files(footage, out, Options(lift=False), parquet=True).folder)
    run = predict_files(footage / "z.png", out, Options(lift=False), overwrite=True)
    assert len(run.frames) == 1 and [path.read_text() for path in mine] == ["mine"] * 4
    assert not any((out / name).exists() for name in ("analysis", "overlays/a.png.jpg", "poses.parquet", "set-aside"))


@pytest.mark.parametrize("name", ["overlays/a.png.jpg", "poses.parquet", "report.html", "run.json"])
def test_a_users_file_in_the_way_stops_the_run_before_it_starts(tmp_path, footage, name):
    mine = tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text('{"mine": 1}')
    with pytest.raises(AlulaError, match="was not written by"):
        predict_files(footage, tmp_path / "out", Options(lift=False), parquet=True, overwrite=True)
    assert mine.read_text() == '{"mine": 1}' and not (tmp_path / "out/poses.csv").exists()


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_table_that_is_not_ours_is_left_alone(tmp_path, footage, overwrite):
    (tmp_path / "poses.csv").write_text("mine")
    with pytest.raises(AlulaError, match="was not written by"):
        predict_files(footage, tmp_path, QUICK, overwrite=overwrite)
    assert (tmp_path / "poses.csv").read_text() == "mine"


@pytest.mark.parametrize("zeros", [False, True])
def test_a_power_cut_that_loses_rows_is_made_good(tmp_path, footage, zeros):
    out = tmp_path / "out"
    predict_files(footage, out, QUICK)
    whole = tables(out)
    interrupt(out)
    (out / "poses.csv").write_bytes(whole[0][:-100] + b"\0" * 100 * zeros)
    with (out / "sources.jsonl").open("a") as journal:
        journal.write('{"name": "torn')
    assert len(predict_files(footage, out, QUICK).sources) == 2 and tables(out) == whole


def test_two_runs_cannot_share_a_folder(tmp_path, footage):
    with FileLock(tmp_path / "out/.alula-lock"), pytest.raises(AlulaError, match="another Alula"):
        predict_files(footage, tmp_path / "out", QUICK)


def test_a_run_from_a_newer_alula_is_refused(tmp_path, footage):
    record = predict_files(footage, tmp_path / "out", QUICK).folder / "run.json"
    record.write_text(record.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(AlulaError, match="has format 2"):
        load_run(tmp_path / "out")


def test_a_run_of_the_first_release_opens_whole_and_takes_more_files(tmp_path):
    out = first_release_run(tmp_path)
    before = load_run(out).poses
    assert len(before) == 15 and before["z3d"].notna().all()
    same = (out / "00000.webp").rename(tmp_path / "new.webp")
    options = Options(model="bird-gated-hrnet", whole_image=True, render=False)
    run = predict_files(same, out, options)
    assert [source.name for source in run.sources] == ["00000.webp", "new.webp"] and run.poses[:15].equals(before)
    seen = before["confidence"].to_numpy() > 0.7
    np.testing.assert_allclose(run.poses[["x", "y"]][15:][seen], before[["x", "y"]][seen], atol=0.5)
    assert (out / "frames.csv").read_text().splitlines()[1].endswith(",,") and run.frames["x1"].notna().sum() == 2
    assert len(predict_files(same, out, options).sources) == 2  # the tables still count as Alula's own


def test_a_run_of_the_first_release_is_read_without_certainties_and_left_as_it_is(tmp_path):
    out = first_release_run(tmp_path)
    written, stored = tables(out), pd.read_csv(out / "frames.csv")
    correct(out).name_track(0, "Ada")
    for poses in (load_run(out).load_poses(), load_labels(out)):
        assert np.array_equal(poses.boxes, stored[["x1", "y1", "x2", "y2"]]) and poses.track_name.tolist() == ["Ada"]
        assert np.isnan([poses.score, poses.link_confidence]).all()
    pd.testing.assert_frame_equal(load_run(out).frames, stored, check_dtype=False)
    assert tables(out) == written


def test_the_parquet_copies_of_the_first_release_are_still_known_as_alulas(tmp_path):
    out = first_release_run(tmp_path)
    csv_to_parquet(out / "frames.csv", out / "frames.parquet", pd.read_csv(out / "frames.csv").columns)
    assert "frames.parquet" in run_outputs(out, read_sources(out, Entry)).names


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_older_rows_gain_empty_cells_except_within_a_quoted_name(tmp_path, monkeypatch, block):
    monkeypatch.setattr(journal, "_BLOCK", block)
    size = (tmp_path / "rows").write_bytes(b'a.jpg,0\n"b\n""c"".jpg",1\n')
    assert b"".join(widened(Span(tmp_path / "rows", 0, size))) == b'a.jpg,0,,\n"b\n""c"".jpg",1,,\n'
