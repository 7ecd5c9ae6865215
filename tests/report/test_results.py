"""The analysis in the report."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import alula
from alula.core.camera_motion import CameraMotion, Step
from alula.core.ownership import OutputFolder
from alula.formats.run.camera_table import save_camera_motion
from alula.report import page as report_page
from alula.report import results

from .helpers import NO_TIME, photo, pixels, video

ZONE = {"=</script><b>nest": [[20, 20], [70, 20], [70, 70], [20, 70]]}
ZONE_COLOUR = (249, 168, 212)


def data_of(report):
    return json.loads(re.search(r'application/json">([^<]*)<', report.read_text("utf-8"))[1])


@pytest.fixture
def panned(make_report, tmp_path):
    """The camera pans right by 1 px a frame with the animal, and loses its hold at frame 30. There is also a photo."""
    frames, clip = np.arange(40), video("a.mp4", 40, fps=10)
    transforms = np.tile(np.eye(2, 3), (40, 1, 1))
    transforms[:, 0, 2] = frames
    steps = np.where(frames == 30, Step.CUT, Step.MOVED)
    save_camera_motion(CameraMotion(frames, transforms, steps, 30 * (frames >= 30)), clip, OutputFolder(tmp_path))
    table = [("a.mp4", frame, frame / 10, 0, 0.9) for frame in frames] + [("constructor", 0, NO_TIME, 0, 0.9)]
    return make_report([clip, photo("constructor")], table)


def test_the_map_to_a_frame_undoes_the_cameras_motion():
    transforms = np.eye(2, 3) + np.random.default_rng(0).normal(0, (0.1, 0.1, 50), (20, 2, 3))
    camera = CameraMotion(np.arange(20), transforms, np.ones(20, int), np.arange(20) // 19 * 19)
    *maps, lost = results.scene_to_frames(camera, np.arange(20))
    in_frames = np.reshape(maps, (19, 2, 3)) @ [300, 200, 1]
    assert lost is None and np.allclose(camera.to_scene(np.arange(19), in_frames), [300, 200], atol=0.2)


def test_analysing_updates_the_report_without_reading_its_poses_again(panned, monkeypatch):
    assert data_of(panned)["results"] is None
    with monkeypatch.context() as patch:
        patch.setattr(report_page, "describe_run", None)
        alula.analyze(panned.parent, plots=0, zones=ZONE)
    updated = data_of(panned)
    assert updated["results"]["sources"]["a.mp4"]["summary"]["visits"] == 1
    assert data_of(alula.write_report(panned.parent)) == updated

    alula.correct(panned.parent, "a.mp4").name_track(0, "Ada")
    alula.analyze(panned.parent, plots=0)
    assert (data_of(panned)["trackNames"], data_of(panned)["results"]["changed"]) == ({"0": {"0": "Ada"}}, [])
    with alula.correct(panned.parent, "a.mp4") as editor:
        editor.undo()
    assert data_of(panned)["results"]["changed"] == ["corrections"]


def test_a_users_page_or_a_damaged_table_stops_nothing(panned, caplog):
    panned.write_text("mine")
    analysis = alula.analyze(panned.parent, plots=0)
    assert panned.read_text() == "mine" and "The report does not show this analysis" in caplog.text
    panned.unlink()
    (analysis.folder / "events.csv").write_text("oops")
    assert "events.csv" in data_of(alula.write_report(panned.parent))["results"]["fault"]


def test_large_results_keep_to_their_budget_and_rare_events_stay_whole(panned, monkeypatch):
    folder = alula.analyze(panned.parent, plots=0, zones=ZONE).folder
    many = pd.DataFrame({"source": "a.mp4", "track": 0, "start": np.linspace(0, 4, 900), "end": 4, "part": 0})
    many = many.assign(x=np.arange(900) % 30 - 15, y=np.arange(900) // 30 - 15, size=1, seconds=0.5)
    many = many.assign(kind=["gliding"] * 10 + ["head_turn"] * 890, behavior=np.arange(900).astype(str))
    for table in ("events", "trajectories", "occupancy", "boris_events"):
        many.to_csv(folder / f"{table}.csv", index=False)
    for budget in ("MAX_EVENTS", "MAX_PATH_POINTS", "MAX_SQUARES"):
        monkeypatch.setattr(results, budget, 200)
    monkeypatch.setattr(results, "MAX_CAMERA_FRAMES", 10)
    clip = data_of(alula.write_report(panned.parent))["results"]["sources"]["a.mp4"]
    held = [len(lane["starts"]) for lane in clip["lanes"]]
    assert held[0] == 10 and 150 < sum(held) <= 200 and sum(lane["count"] for lane in clip["lanes"]) == 1800
    assert len(held) == 2 + results.MAX_SCORED_LANES and len(clip["camera"]["maps"]) == 10
    squares = np.array(clip["occupancy"]["squares"])
    assert len(clip["paths"][0]["points"]) <= 200 and len(squares) <= 200 and squares[:, 2].sum() == 450


def test_the_page_shows_events_zones_and_what_was_not_measured(panned, page):
    def zone_edges():
        """Its left and right, in the frame's pixels."""
        picture = pixels(page, "#flat").astype(int)
        columns = np.flatnonzero((np.abs(picture - ZONE_COLOUR).max(-1) < 70).sum(0) > 60)
        return [round((column - picture.shape[1] / 2) * 80 / len(picture) + 39.5) for column in columns[[0, -1]]]

    def value(name):
        return (
            page.locator("#results tr").filter(has=page.get_by_text(name, exact=True)).locator("td").first.inner_text()
        )

    shifted = {name: np.add(corners, [35, 0]).clip(0, 75).tolist() for name, corners in ZONE.items()}
    visit = alula.analyze(panned.parent, plots=0, zones=shifted).table("events").query("kind == 'visit'").iloc[0]
    page.goto(panned.as_uri())
    assert zone_edges() == [55, 75]
    box = page.locator("#events canvas").bounding_box()
    page.click("#events canvas", position={"x": 120 + (box["width"] - 128) * (visit.start + 0.2) / 3.9, "y": 7})
    frame = round(visit.start * 10)
    assert frame > 10 and page.inner_text("#position").startswith(f"frame {frame} ")
    assert page.inner_text("#events output").startswith("Visit: =</script><b>nest · track 0")
    assert zone_edges() == [55 - frame, 75 - frame]

    assert (value("Visits"), value("Time watched")) == ("1", "4 s")
    assert value("Distance in real units") == "not measured\nno ruler was given"
    assert value("Flapping") == "not measured\nthe keypoints cannot show it"
    page.click("#results button:text('Copy')")
    page.wait_for_selector("#results button:text-matches('Copied|Selected')")
    assert page.inner_text(".methods").startswith("We analysed 1 video")

    page.click("#rows button >> nth=1")
    assert value("Most animals at once") == "1" and page.is_hidden("#events") and page.is_hidden(".maps")


def test_events_of_a_video_without_times_go_by_the_rate_that_the_analysis_was_given(make_report, page):
    def moving(poses):
        poses.keypoints[..., 0] += poses.frame[:, None] * 4 - 80

    report = make_report([video("a.h264", 30)], [("a.h264", f, NO_TIME, 0, 0.9) for f in range(30)], edit=moving)
    alula.analyze(report.parent, plots=0, zones=ZONE)
    page.goto(report.as_uri())
    assert page.is_hidden("#events") and "the frames have no times" in page.inner_text("#results")
    events = alula.analyze(report.parent, plots=0, zones=ZONE, fps=5).table("events")
    page.reload()
    for _ in range(len(events)):
        page.get_by_label("Next event").click()
    assert page.inner_text("#position") == f"frame {round(events['start'].max() * 5)}" != "frame 0"
