import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from typer.testing import CliRunner

import alula
from alula import AlulaError, EventSettings, Skeleton, analyze
from alula.analysis.dictionary import JOINT, JOINT_3D, as_markdown
from alula.analysis.spans import Spans
from alula.analysis.visits import depth_in
from alula.cli import app
from alula.core.camera_motion import CameraMotion, Step
from alula.core.skeleton import builtin_skeletons
from alula.formats import delimited
from alula.formats.run import Run, Source, save_run
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS, REVIEW_COLUMNS
from alula.formats.world import WORLD_COLUMNS
from alula.pipeline import track_store
from alula.synthetic.behaviour import Performance

MOUSE = Skeleton(names=["snout", "leftear", "rightear", "tailbase"])
BIRD = alula.load_skeleton("bird")
TIMES = np.arange(300) / 30
DISH = {"dish": [[200, 0], [600, 0], [600, 400], [200, 400]]}


def mouse(x, jitter=0.0, y=200):
    """(T, 1, 4, 2) 100 px long and facing up the image, with its centre at `x`."""
    shape = np.array([[0.0, -35], [-10, -15], [10, -15], [0, 65]])
    points = shape + np.column_stack([x, np.full(len(x), y)])[:, None]
    return (points + np.random.default_rng(0).normal(0, jitter, points.shape))[:, None]


def in_and_out():
    """Enters the dish at 2.5 s, and leaves it at 7.5 s."""
    return np.interp(TIMES, [2, 3, 7, 8], [50, 350, 350, 50])


def events(analysis, kind):
    return analysis.table("events").query("kind == @kind")


def performed(show):
    """(T, 1, K, 3) exact keypoints."""
    return np.stack([show.xyz(BIRD, time) for time in show.times])[:, None]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30))
def test_spans_behave_like_masks(cells):
    first, second = np.array(cells).T

    def spans(mask):
        return Spans.of(np.flatnonzero(mask) + 0.0, np.flatnonzero(mask) + 1.0)

    a, b = spans(first), spans(second)
    for found, mask in [(a | b, first | second), (a & b, first & second), (a - b, first & ~second)]:
        assert (found.start.tolist(), found.end.tolist()) == (spans(mask).start.tolist(), spans(mask).end.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_inside_agrees_with_matplotlib(seed):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 9))
    polygon = rng.uniform(1, 5, (9, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    points = rng.uniform(-5, 5, (500, 2))
    assert ((depth_in(polygon, points) > 0) == Outline(polygon).contains_points(points)).all()
    assert np.allclose(depth_in(polygon, (polygon + np.roll(polygon, 1, 0)) / 2), 0)


def test_a_visit_has_its_entry_exit_and_latency_and_the_summary_its_totals(make_run):
    folder = make_run(mouse(in_and_out(), 1), TIMES, MOUSE)
    alula.save_zones(alula.Zones.from_dict(DISH | {"far": [[900, 0], [950, 0], [950, 50]]}), folder / "zones.yaml")
    alula.save_rulers(alula.Rulers(alula.Ruler(points=((0, 0), (30, 40)), length=5, unit="cm")), folder / "ruler.yaml")
    analysis = analyze(folder, plots=0)
    (visit,), (dish, far) = events(analysis, "visit").itertuples(), analysis.table("zones").itertuples()
    assert (visit.start, visit.end) == pytest.approx((2.5, 7.5), abs=0.04)
    assert (visit.name, visit.entry, visit.exit) == ("dish", "crossed", "crossed")
    assert (dish.visits, dish.entries, dish.exits, dish.latency) == (1, 1, 1, visit.start)
    assert (far.visits, far.seconds) == (0, 0) and np.isnan(far.latency)
    (row,) = analysis.table("summary").itertuples()
    assert (row.distance_px, row.distance, row.watched_seconds) == pytest.approx((600, 60, 10), rel=0.02)
    assert (row.moving_seconds, row.resting_seconds) == pytest.approx((2, 8), abs=0.4)
    assert (row.unit, row.head_turns) == ("cm", 0) and np.isnan([row.flapping_seconds, row.head_up_seconds]).all()
    assert analysis.table("occupancy")["seconds"].sum() == pytest.approx(10)
    assert analysis.zones.of("clip.mp4").keys() == {"dish", "far"}


def test_a_zone_can_ask_for_a_keypoint(make_run):
    folder, strip = make_run(mouse(in_and_out()), TIMES, MOUSE), [[200, 0], [600, 0], [600, 180], [200, 180]]
    zones = {"body": strip, "nose": {"polygon": strip, "keypoint": "snout"}}
    assert analyze(folder, plots=0, zones=zones).table("zones")["visits"].tolist() == [0, 1]
    with pytest.raises(AlulaError, match="'paw' is not among snout"):
        analyze(folder, zones=zones, settings=EventSettings(zone_keypoint="paw"))


@pytest.mark.parametrize(("lost", "visits"), [(slice(120, 170), 1), (slice(100, 200), 2)])
def test_only_a_long_loss_splits_a_visit(make_run, lost, visits):
    points = mouse(in_and_out())
    points[lost] = np.nan
    analysis = analyze(make_run(points, TIMES, MOUSE), plots=0, zones=DISH)
    assert len(events(analysis, "visit")) == visits
    assert analysis.table("summary")["seconds_with_animal"][0] == pytest.approx(10 - (lost.stop - lost.start) / 30)


def test_jitter_on_a_border_makes_one_visit_and_no_distance(make_run):
    times = np.arange(6000) / 30
    points = mouse(np.random.default_rng(1).normal(200, 2, len(times)), 3)
    (row,) = analyze(make_run(points, times, MOUSE), plots=0, zones=DISH).table("summary").itertuples()
    assert (row.visits, row.distance_px, row.moving_seconds) == (1, 0, 0)


def test_a_swap_of_identities_is_no_distance(make_run):
    x = 20 * TIMES + np.where(TIMES < 5, 0, 500)
    (row,) = analyze(make_run(mouse(x), TIMES, MOUSE), plots=0).table("summary").itertuples()
    assert (row.distance_px, row.jumps) == (pytest.approx(200, abs=2), 1) and "proofread" in row.note


@pytest.mark.parametrize(("returns", "visits"), [([360], 1), ([550], 2), ([340, 380], 3)])
def test_a_new_number_continues_a_visit_only_beyond_doubt(make_run, returns, visits):
    points = np.concatenate([mouse(np.full(300, x)) for x in [350, *returns]], 1)
    points[100:, 0] = points[:130, 1:] = np.nan
    analysis = analyze(make_run(points, TIMES, MOUSE), plots=0, zones=DISH)
    assert len(events(analysis, "visit")) == visits
    assert analysis.table("tracks")["continues"].notna().sum() == (visits == 1)


def test_an_animal_that_flies_in_where_another_was_lost_makes_its_own_visit(make_run):
    points = np.concatenate([mouse(np.full(300, 350)), mouse(np.interp(np.arange(300), [130, 133], [430, 350]))], 1)
    points[100:, 0] = points[:130, 1] = np.nan
    visits = events(analyze(make_run(points, TIMES, MOUSE), plots=0, zones=DISH), "visit")
    assert visits[["track", "entry", "exit"]].to_numpy().tolist() == [[0, "", "vanished"], [1, "appeared", ""]]


def test_a_persons_split_stands_and_is_counted(make_run):
    folder = make_run(mouse(np.full(300, 350)), TIMES, MOUSE)
    with alula.correct(folder) as editor:
        editor.split_track(0, 225)
        editor.move_point(3, 0, "snout", (350, 160))
    analysis = analyze(folder, plots=0, zones=DISH)
    (row,) = analysis.table("summary").itertuples()
    assert (row.visits, row.corrected_share) == (2, pytest.approx(76 / 300, abs=1e-6))
    assert "A person corrected 25%" in (analysis.folder / "methods.md").read_text("utf-8")


def test_the_cameras_motion_is_taken_out_and_where_it_is_unknown_speed_is_empty(make_run, monkeypatch):
    frames, transforms = np.arange(300), np.tile(np.eye(2, 3), (300, 1, 1))
    transforms[:, 0, 2] = 2 * frames.clip(max=199)
    steps, shots = np.where(frames < 200, Step.MOVED, Step.NO_HOLD), np.where(frames < 200, 0, frames)
    monkeypatch.setattr(Run, "camera_motion", lambda *_: CameraMotion(frames, transforms, steps, shots))
    analysis = analyze(make_run(mouse(400 - 2.0 * frames), TIMES, MOUSE), plots=0, zones=DISH)
    motion, (row,) = analysis.table("motion"), analysis.table("summary").itertuples()
    assert np.allclose(motion["speed_px"][:200], 0) and np.allclose(motion["image_speed_px"], 60, atol=0.01)
    assert motion["speed_px"][200:].isna().all() and motion["note"][200:].str.contains("no hold").all()
    assert (row.distance_px, row.visits, row.camera) == (0, 1, "partly unknown")
    assert (row.speed_coverage, row.zone_coverage) == pytest.approx((2 / 3, 2 / 3), abs=0.01)


def test_the_summary_tells_true_zeros_from_failures_and_spaces_the_animals(make_run):
    folder = make_run(np.concatenate([mouse(np.full(300, x)) for x in (100, 130, 230)], 1), TIMES, MOUSE)
    with (folder / "frames.csv").open("a") as frames:
        frames.write("empty.mp4,0,0,,,,,,,\nempty.mp4,1,0.5,,,,,,,\nempty.jpg,0,,,,,,,,\n")
    videos = [Source(name=name, kind="video") for name in ("clip.mp4", "empty.mp4")]
    save_run(folder, MOUSE, {}, [*videos, Source(name="empty.jpg"), Source(name="bad.mp4", error="damaged")])
    full, empty, photo, bad = analyze(folder, plots=0, zones=DISH).table("summary").itertuples()
    assert (full.most_animals, full.tracks, full.nearest_neighbour_px) == (3, 3, pytest.approx(160 / 3))
    assert (empty.watched_seconds, empty.seconds_with_animal, empty.visits, empty.distance_px) == (1, 0, 0, 0)
    assert photo.most_animals == 0 and np.isnan([photo.watched_seconds, empty.distance]).all()
    assert bad.note == "damaged" and np.isnan([bad.frames, bad.most_animals, bad.visits]).all()


def test_a_bird_without_its_head_gets_no_body_length(gull, make_run):
    points = gull(0 * TIMES[:30])[:, None, :, :2] + TIMES[:30, None, None, None] * [300, 0]
    points[:, :, BIRD.indices(BIRD.upper)] = np.nan
    points[:, :, 0] = points[:, :, BIRD.names.index("tail_tip")] + [8, 0]  # a bill, misplaced
    points[:, :, BIRD.indices(["tail", "tail_base"])] = np.nan
    (track,) = analyze(make_run(points, TIMES[:30]), plots=0).table("tracks").itertuples()
    assert np.isnan([track.body_length_px, track.speed_body_lengths]).all() and track.body_length_coverage == 0
    assert track.speed_px == pytest.approx(300, rel=0.001)


@pytest.mark.parametrize("flies", [False, True])
def test_rendered_events_are_found_whatever_the_window(make_run, monkeypatch, flies):
    show = Performance(0, flies, seconds=6 if flies else 12)
    folder = make_run(performed(show), show.times)
    whole, true = analyze(folder, plots=0).table("events"), pd.DataFrame(show.events).sort_values("start")
    assert set(whole["kind"]) == set(true["kind"])
    for kind, expected in true.groupby("kind"):
        found = whole[whole["kind"] == kind]
        np.testing.assert_allclose(found[["start", "end"]], expected[["start", "end"]], atol=0.15)
        if kind == "head_turn":
            np.testing.assert_allclose(found["size_deg"], expected["size_deg"], atol=8)
            np.testing.assert_allclose(found["interval"][1:], np.diff(expected["start"]), atol=0.05)
            assert found["direction"].tolist() == expected["direction"].tolist()
    monkeypatch.setattr(track_store, "WINDOW", 47)
    monkeypatch.setattr(delimited, "_BLOCK", 1 << 15)
    pd.testing.assert_frame_equal(analyze(folder, plots=0).table("events"), whole)


def test_a_head_turn_seen_from_above_is_measured_in_the_picture(make_run):
    points, angle = mouse(np.full(300, 100)), np.radians(np.interp(TIMES, [3, 3.1, 5, 5.1], [0, 60, 60, 20]))
    points[:, 0, 0] = points[:, 0, 1:3].mean(1) + 20 * np.column_stack([np.sin(angle), -np.cos(angle)])
    turns = events(analyze(make_run(points, TIMES, MOUSE), plots=0), "head_turn")
    assert turns["direction"].tolist() == ["clockwise", "anticlockwise"]
    assert [*turns["size_deg"], turns["interval"].iloc[1]] == pytest.approx([60, 40, 2], abs=0.01)


def test_a_table_that_a_spreadsheet_touched_gives_the_same_analysis(make_run, monkeypatch):
    folder = make_run(mouse(in_and_out()), TIMES, MOUSE)
    before = analyze(folder, plots=0).table("motion")
    lines = (folder / "poses.csv").read_text().splitlines()
    (folder / "poses.csv").write_text("\n".join([*lines[:900], "," * 11, *lines[900:]]))
    monkeypatch.setattr(delimited, "_BLOCK", 1 << 13)
    pd.testing.assert_frame_equal(analyze(folder, plots=0).table("motion"), before)


def test_a_file_of_predictions_is_analysed_with_saved_settings_and_claims_no_model(make_run, tmp_path):
    table = tmp_path / "dlc" / "clipDLC_resnet50.h5"
    alula.convert_labels(make_run(mouse(in_and_out()), TIMES, MOUSE), table, "dlc-h5")
    result = CliRunner().invoke(app, ["analyze", str(table), "--fps", "30", "--plots", "0", "--set", "min_step=0.5"])
    assert result.exit_code == 0, result.exception
    analysis = alula.load_analysis(table.with_suffix(".analysis"))
    assert analysis.table("summary")["distance_px"].tolist() == pytest.approx([600], rel=0.1)
    assert analysis.options["settings"].min_step == 0.5
    methods = (analysis.folder / "methods.md").read_text("utf-8")
    assert "imported from `clipDLC_resnet50.h5`" in methods and "0.5 body lengths" in methods
    assert not any(word in methods for word in ("detected", "The model", "Flapping", "visit lasted", "Gated"))


def test_an_analysis_by_release_0_2_opens(tmp_path):
    (tmp_path / "analysis.json").write_text(json.dumps({"length": 3, "between": None, "pixel_size": None}))
    (tmp_path / "tracks.csv").write_text("source,track,speed,unit\n'=a.mp4,0,,\n")
    analysis = alula.load_analysis(tmp_path)
    assert analysis.tables == ["tracks"] and analysis.table("tracks")["source"].tolist() == ["=a.mp4"]
    assert analysis.options["scale"].length == 3


def test_the_manual_defines_every_column_setting_and_keypoint(make_run, pytestconfig):
    analysis = analyze(make_run(mouse(TIMES), TIMES, MOUSE), plots=0, angles=[["leftear", "snout", "rightear"]])
    headers = {file.stem: list(pd.read_csv(file)) for file in analysis.folder.glob("*.csv")}
    headers["posture"][-2:] = JOINT, JOINT_3D
    headers |= {"poses": POSE_COLUMNS + REVIEW_COLUMNS, "frames": FRAME_COLUMNS, "world": WORLD_COLUMNS}
    defined = {(each.table, each.column) for each in alula.data_dictionary() if each.meaning and each.unit}
    assert {(table, column) for table, columns in headers.items() for column in columns} <= defined
    pages = {page.stem: page.read_text("utf-8") for page in (pytestconfig.rootpath / "docs").glob("*.md")}
    assert pages["dictionary"] == as_markdown()
    assert [name for name in EventSettings.model_fields if f"| `{name}` |" not in pages["events"]] == []
    names = {name for skeleton in builtin_skeletons() for name in alula.load_skeleton(skeleton).names}
    assert [name for name in names if f"`{name}`" not in pages["keypoints"]] == []


def test_the_export_for_boris_comes_back_beside_our_events(make_run, tmp_path):
    folder = make_run(mouse(in_and_out()), TIMES, MOUSE)
    ours = analyze(folder, tmp_path / "first", plots=0, zones=DISH)
    scored = analyze(folder, plots=0, boris=ours.folder / "events.boris").table("boris_events")
    assert set(scored["source"]) == {"clip.mp4"} and "visit dish" in set(scored["behavior"])
    np.testing.assert_allclose(scored[["start", "end"]], ours.table("events")[["start", "end"]], atol=0.001)
