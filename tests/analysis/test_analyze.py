import re

import numpy as np
import pytest
from typer.testing import CliRunner

from alula import AlulaError, Skeleton, load_skeleton
from alula.analysis.motion import velocity
from alula.cli import app
from alula.core.ownership import MANIFEST
from alula.pipeline import analyze as module
from alula.pipeline import track_store
from alula.pipeline.analyze import Scale, analyze

TIMES = np.arange(90) / 30
MOUSE = Skeleton(names=["snout", "leftear", "rightear", "tailbase"])


def mouse(times):
    """100 px long, facing up the image and running that way at 50 px/s."""
    return (np.array([[0.0, 0], [-10, 20], [10, 20], [0, 100]]) + times[:, None, None] * [0, -50])[:, None]


def test_the_command_reports_each_bird(gull, make_run):
    birds = np.stack([gull(0 * TIMES), gull(4 * TIMES), gull(14 * TIMES)], 1)
    folder = make_run(birds, TIMES, name="=鳥 $x^$.mp4")
    result = CliRunner().invoke(app, ["analyze", str(folder), "--plots", "2"])
    assert result.exit_code == 0
    assert re.search(r"track 1, .*: (4\.00|3\.99)\d ± ", result.output)
    assert "film faster" in result.output
    analysis = module.Analysis(folder / "analysis", True)
    bouts = analysis.table("wingbeats")
    assert bouts["track"].tolist() == [1, 2]
    assert bouts["frequency_hz"].tolist() == pytest.approx([4, np.nan], rel=0.005, nan_ok=True)
    assert set(bouts["source"]) == {"=鳥 $x^$.mp4"}
    for table in set(analysis.tables) - {"dictionary", "zones", "track_zones", "boris_events"}:
        assert (analysis.folder / f"{table}.csv").read_text(encoding="utf-8").splitlines()[1].startswith("'=鳥")
    assert [chart["kind"] for chart in analysis.charts] == ["track", "track", "scene", "timeline"]
    assert len(list(analysis.folder.glob("*.png"))) == 5
    analyze(folder, plots=0)
    assert [path.name for path in analysis.folder.glob("*.png")] == ["analysis-summary.png"]


@pytest.mark.parametrize("scale", [Scale(length=8, unit="cm"), Scale(pixel_size=0.08, unit="cm")])
def test_speed_and_head_of_an_animal_without_wings(make_run, scale):
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 60))
    analysis = analyze(make_run(mouse(times), times, MOUSE), scale=scale, angles=[["leftear", "snout", "rightear"]])
    motion, posture = analysis.table("motion"), analysis.table("posture")
    assert np.allclose(motion[["speed_px", "speed_body_lengths", "speed", "heading"]], [50, 0.5, 4, 90])
    assert set(motion["unit"]) == {"cm/s"}
    assert np.allclose(posture["head_direction"], 90)
    assert np.allclose(posture["leftear-snout-rightear"], np.degrees(2 * np.arctan(0.5)))
    assert analysis.table("wingbeats").empty


def test_without_known_names_the_body_runs_between_the_farthest_points(make_run):
    tracks = analyze(make_run(mouse(TIMES), TIMES, Skeleton(names=list("abcd"))), plots=0).table("tracks")
    assert tracks.loc[0, ["body_from", "body_to", "body_length_px"]].tolist() == ["a", "d", 100]
    assert tracks["speed"].isna().all()


def test_hidden_points_and_absences_add_no_speed():
    times = np.concatenate([TIMES, TIMES + 10])
    points = mouse(np.tile(TIMES, 2))[:, 0]
    points[::2, 3] = np.nan
    assert np.allclose(velocity(times, points), [0, -50])


def test_photos_get_angles_in_2d_and_3d_but_none_from_unseen_points(make_run):
    bird = load_skeleton("bird")
    xyz = np.random.default_rng(0).normal(size=(2, 1, 25, 3))
    xyz[:, 0, bird.indices(["back", "left_wing", "left_wingtip"])] = [[0, 0, 0], [10, 0, 0], [20, 0, 10]]
    xyz[:, 0, bird.indices(["left_eye", "right_eye", "bill_tip"])] = [[0, 0, 1], [0, 0, -1], [-3, -5, 4]]
    confidence = np.ones((2, 25))
    confidence[1, bird.indices(["left_wingtip", "left_eye"])] = 0.1
    analysis = analyze(make_run(xyz, confidence=confidence))
    posture = analysis.table("posture")
    assert posture["back-left_wing-left_wingtip"].tolist() == pytest.approx([180, np.nan], nan_ok=True)
    assert posture["back-left_wing-left_wingtip_3d"].tolist() == pytest.approx([135, np.nan], nan_ok=True)
    assert np.allclose(posture[["head_azimuth_3d", "head_elevation_3d"]], [np.degrees(np.arctan2(4, -3)), 45])
    assert analysis.table("tracks").empty


def test_a_long_track_and_its_bout_are_not_cut_at_a_windows_edge(gull, make_run, monkeypatch):
    monkeypatch.setattr(track_store, "WINDOW", 300)
    times = np.arange(1200) / 30
    analysis = analyze(make_run(gull(3 * times)[:, None], times), plots=0)
    bouts = analysis.table("wingbeats")
    assert len(bouts) == len(analysis.table("tracks")) == 1
    assert bouts.loc[0, ["start", "end", "beats"]].tolist() == pytest.approx([0, 40, 120], abs=0.5)
    assert np.allclose(bouts["frequency_hz"], 3, rtol=0.005)
    assert analysis.table("motion")["frame"].tolist() == list(range(1200))


def test_bad_input_names_its_cause_and_keeps_the_last_analysis(make_run, tmp_path):
    with pytest.raises(AlulaError, match="alula predict"):
        analyze(tmp_path)
    folder = make_run(mouse(TIMES), TIMES, MOUSE)
    before = (analyze(folder, plots=0).folder / "motion.csv").read_bytes()
    with pytest.raises(AlulaError, match="snout, paw: expected 2 different keypoints among snout"):
        analyze(folder, scale=Scale(1, ("snout", "paw")))
    with pytest.raises(AlulaError, match="positive"):
        Scale(length=0)
    with pytest.raises(AlulaError, match="not both"):
        Scale(length=1, pixel_size=1)
    assert (folder / "analysis/motion.csv").read_bytes() == before


def test_a_run_without_animals_gives_empty_tables(make_run):
    analysis = analyze(make_run(mouse(TIMES)[:, :0], TIMES, MOUSE))
    assert [len(analysis.table(name)) for name in ("posture", "motion", "wingbeats", "tracks")] == [0] * 4


def test_a_repeated_time_costs_only_that_frame(make_run, caplog):
    times = TIMES.copy()
    times[40] = times[39]
    motion = analyze(make_run(mouse(TIMES), times, MOUSE), plots=0).table("motion")
    assert len(motion) == 89 and np.allclose(motion["speed_px"], 50) and "repeat a time" in caplog.text


def test_a_video_without_a_rate_is_timed_by_fps(gull, make_run, caplog):
    folder = make_run(gull(4 * TIMES)[:, None], np.full(90, np.nan))
    assert analyze(folder, plots=0).table("tracks").empty and "--fps" in caplog.text
    assert analyze(folder, plots=0, fps=60).table("wingbeats")["frequency_hz"].tolist() == pytest.approx([8], rel=0.005)


def test_a_users_files_are_neither_deleted_nor_replaced(make_run, tmp_path):
    folder, thesis = make_run(mouse(TIMES), TIMES, MOUSE), tmp_path / "thesis"
    thesis.mkdir()
    mine = [thesis / name for name in ("analysis-final.png", "analysis-2024.png", "tracks.csv")]
    for path in mine:
        path.write_text("mine")
    with pytest.raises(AlulaError, match=r"tracks\.csv: was not written by Alula"):
        analyze(folder, thesis)
    assert sorted(thesis.iterdir()) == sorted(mine)
    mine.pop().unlink()
    analyze(folder, thesis, plots=0)
    analyze(folder, thesis, plots=0)
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    (thesis / "motion.csv").write_text("with my notes")
    with pytest.raises(AlulaError, match="was changed after"):
        analyze(folder, thesis)


def test_an_analysis_from_a_release_without_a_list_of_files_is_replaced(make_run):
    folder = make_run(mouse(TIMES), TIMES, MOUSE)
    (analyze(folder, plots=0).folder / MANIFEST).unlink()
    assert analyze(folder, scale=Scale(length=2), plots=0).table("tracks")["speed"].tolist() == pytest.approx([1])
