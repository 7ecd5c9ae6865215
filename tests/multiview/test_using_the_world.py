import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import alula
from alula.formats import delimited
from alula.formats.world import write_world
from alula.lifting.measured import camera_views, shape_errors


def test_analysis_gives_true_speed_angles_and_amplitude(flight, tmp_path):
    analysis = alula.analyze(flight[1].path, tmp_path, plots=1)
    (track,), (bout,) = (analysis.table(name).itertuples() for name in ("tracks", "wingbeats"))
    assert (track.speed, track.unit) == (pytest.approx(600, rel=0.02), "mm/s")
    assert track.body_length == pytest.approx(np.hypot(250, 15), abs=1)
    assert (bout.frequency_hz, bout.wing_base) == (pytest.approx(6, rel=0.01), "left_shoulder, right_shoulder")
    assert (bout.amplitude_deg, bout.amplitude) == pytest.approx((100, 400 * np.sin(np.radians(50))), rel=0.02)
    straight_but = np.degrees(np.arctan2(15, 90) - np.arctan2(10, 130))
    assert analysis.table("posture")["head-back-tail"].median() == pytest.approx(180 - straight_but, abs=0.3)
    with pytest.raises(alula.AlulaError, match="real units already"):
        alula.analyze(flight[1].path, tmp_path, alula.Scale(length=3))


def test_movement_opens_the_export_with_each_track_and_gap(flight, tmp_path):
    load_poses = pytest.importorskip("movement.io.load_poses")
    poses = flight[1].load_poses().select(frame=[2, 3, 7, 8])
    write_world(tmp_path / "world.csv", [replace(poses, track=np.array([0, 1, 0, 1]))])
    first, second = alula.export_anipose(tmp_path, tmp_path / "bird.csv")
    position = load_poses.from_anipose_file(first, fps=100).position.squeeze()
    bill = position.values[:, :, sorted(poses.skeleton.names).index("bill")]
    np.testing.assert_allclose(bill[[2, 7]], poses.xyz[[0, 2], 0])
    assert len(bill) == 8 and np.isnan(bill[3:7]).all() and second.name == "bird_track1.csv"
    with pytest.raises(alula.AlulaError, match="already exists"):
        alula.export_anipose(tmp_path, tmp_path / "bird.csv")
    with pytest.raises(alula.AlulaError, match="3D positions, not pixels"):
        alula.convert_labels(flight[1].path, tmp_path / "bird.json", "coco")


def test_a_table_reads_alike_in_pieces_and_from_a_spreadsheet(flight, tmp_path, monkeypatch):
    whole, table = flight[1].load_poses(), pd.read_csv(flight[1].path)
    table.rename(columns=str.upper).to_csv(tmp_path / "world.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    monkeypatch.setattr(delimited, "_BLOCK", 1 << 15)
    assert len(list(alula.load_world(tmp_path).iter_poses())) > 3
    np.testing.assert_allclose(alula.load_world(tmp_path).load_poses().xyz, whole.xyz)
    sample, stride = alula.load_world(tmp_path).sample(60)
    assert stride == 8 and sample.frame.tolist() == list(range(0, 400, 8))
    table.sort_values("keypoint").to_csv(tmp_path / "world.csv", index=False)
    with pytest.raises(alula.AlulaError, match="sort them by frame"):
        alula.load_world(tmp_path).load_poses()


def test_the_learned_shape_gives_depth_from_one_camera_despite_gaps(flight, tmp_path):
    aviary, world = flight
    poses = world.load_poses()
    poses.xyz[np.random.default_rng(0).random(poses.views.shape) < 0.15] = np.nan
    write_world(tmp_path / "world.csv", [poses])
    shutil.copy(world.path.with_suffix(".json"), tmp_path)
    shape = alula.learn_shape(tmp_path, tmp_path / "bird.json")
    assert shape.error < shape.flat_error / 4 and shape.held_out == pytest.approx(80, abs=3)
    (truth,) = camera_views(aviary.birds(np.linspace(5, 9, 40))[:, 0], aviary.cameras[1:2])
    assert shape_errors(alula.lift(truth[..., :2], shape.path), truth).mean() < shape.flat_error / 4


def test_the_report_shows_the_cameras_and_keeps_names_as_text(flight, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    shutil.copy(flight[1].path, tmp_path)
    (tmp_path / "world.json").write_text(
        flight[1].path.with_suffix(".json").read_text().replace("cam2", "</script><b>")
    )
    with api.sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(alula.write_world_report(tmp_path).as_uri())
        before = page.evaluate("document.querySelector('#world').toDataURL()")
        page.locator("#scrubber").fill("250")
        assert page.inner_text("#position") == "frame 250 · 2.500 s"
        assert page.evaluate("document.querySelector('#world').toDataURL()") != before
        assert "</script><b>" in page.inner_text("#cameras") and not faults
