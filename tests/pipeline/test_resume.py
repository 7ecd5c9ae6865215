import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import discs
import numpy as np
import pytest
from filelock import FileLock

from alula.core.errors import AlulaError
from alula.formats.run import load_run
from alula.media.images import write_image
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
    for name in ("a.png", "z.png"):
        write_image(tmp_path / "in" / name, discs.draw({0: (100, 90, 40)}))
    return tmp_path / "in"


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

    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-B", "-c", INTERRUPTED.format(accident)]
    child = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert child.returncode == -signal.SIGKILL or "run the same command to resume" in child.stderr
    assert not load_run(tmp_path / "out").complete

    assert predict_files(footage, tmp_path / "out", QUICK).complete
    assert tables(tmp_path / "out") == tables(tmp_path / "unbroken")
    assert disc_model.estimator.calls < needed - 150
    assert not (tmp_path / "out/.work").exists()


def test_a_finished_run_is_not_done_again_even_after_its_inputs_move(tmp_path, footage, disc_model):
    predict_files(footage, tmp_path / "out", QUICK)
    before, calls = tables(tmp_path / "out"), disc_model.estimator.calls
    predict_files(footage.rename(tmp_path / "moved"), tmp_path / "out", QUICK)
    assert tables(tmp_path / "out") == before and disc_model.estimator.calls == calls


def test_an_equal_name_from_another_folder_is_added_under_a_longer_one(tmp_path, footage):
    predict_files(footage, tmp_path / "out", QUICK)
    run = predict_files(shutil.copytree(footage, tmp_path / "june") / "a.png", tmp_path / "out", QUICK)
    assert run.poses["source"].unique().tolist() == ["a.png", "z.png", "june/a.png"]


@pytest.mark.parametrize("change", ["options", "weights", "input", "table"])
def test_a_run_is_never_mixed_with_another_or_silently_replaced(tmp_path, footage, change):
    out, options = tmp_path / "out", Options(lift=False)
    predict_files(footage, out, options)
    (out / "overlays/mine.txt").write_text("notes")
    if change == "options":
        options = Options(lift=False, max_animals=1)
    elif change == "weights":
        (tmp_path / "model/model.safetensors").write_text("retrained")
    elif change == "input":
        write_image(footage / "a.png", discs.draw({}))
    else:
        (out / "poses.csv").write_bytes(tables(out)[0] + b"a correction\n")
    before = tables(out)
    with pytest.raises(AlulaError, match="--overwrite"):
        predict_files(footage, out, options)
    assert tables(out) == before
    assert len(predict_files(footage / "z.png", out, options, overwrite=True).frames) == 1
    assert sorted(path.name for path in (out / "overlays").iterdir()) == ["mine.txt", "z.png.jpg"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_table_that_is_not_ours_is_left_alone(tmp_path, footage, overwrite):
    (tmp_path / "poses.csv").write_text("mine")
    with pytest.raises(AlulaError, match="was not written by"):
        predict_files(footage, tmp_path, QUICK, overwrite=overwrite)
    assert (tmp_path / "poses.csv").read_text() == "mine"


def test_a_power_cut_that_loses_rows_is_made_good(tmp_path, footage):
    out = tmp_path / "out"
    predict_files(footage, out, QUICK)
    whole = tables(out)
    (out / "run.json").write_text((out / "run.json").read_text().replace('"complete": true', '"complete": false'))
    os.truncate(out / "poses.csv", len(whole[0]) - 100)
    with (out / "sources.jsonl").open("a") as journal:
        journal.write('{"name": "torn')
    assert len(predict_files(footage, out, QUICK).sources) == 2 and tables(out) == whole


def test_two_runs_cannot_share_a_folder(tmp_path, footage):
    with FileLock(tmp_path / "out/.lock"), pytest.raises(AlulaError, match="another Alula"):
        predict_files(footage, tmp_path / "out", QUICK)


def test_a_run_from_a_newer_alula_is_refused(tmp_path, footage):
    record = predict_files(footage, tmp_path / "out", QUICK).folder / "run.json"
    record.write_text(record.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(AlulaError, match="has format 2"):
        load_run(tmp_path / "out")


def test_a_run_of_the_first_release_opens_whole_and_takes_more_files(tmp_path):
    out = shutil.copytree(Path(__file__).with_name("run-1"), tmp_path / "out")
    before = load_run(out).poses
    assert len(before) == 15 and before["z3d"].notna().all()
    same = (out / "00000.webp").rename(tmp_path / "new.webp")
    run = predict_files(same, out, Options(model="bird-gated-hrnet", whole_image=True, render=False))
    assert [source.name for source in run.sources] == ["00000.webp", "new.webp"] and run.poses[:15].equals(before)
    seen = before["confidence"].to_numpy() > 0.7
    np.testing.assert_allclose(run.poses[["x", "y"]][15:][seen], before[["x", "y"]][seen], atol=0.5)
