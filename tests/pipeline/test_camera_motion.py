"""The camera's motion, from the footage into the run's folder."""

import json
from pathlib import Path

import cv2
import discs
import numpy as np
import pytest

from alula import AlulaError, Options, lift_file, load_labels, load_run, save_labels
from alula.media.encoding import VideoWriter
from alula.pipeline import predict
from alula.synthetic import backdrops

PAN = 3  # pixels a frame


def film(path, shifts, places=((230, 90),)):
    """Discs that lie still on rough ground, which the camera passes over."""
    texture = backdrops.clouds(np.random.default_rng(0), (700, 180), (30, 8))
    ground = (110 + 30 * texture[..., None] + np.zeros(3)).clip(0, 255).astype(np.uint8)
    for place in places:
        cv2.circle(ground, place, 16, discs.COLOURS[0], cv2.FILLED)
    with VideoWriter(path, quality=16) as writer:
        for frame, shift in enumerate(shifts):
            writer.write(np.ascontiguousarray(ground[:, shift : shift + 320]), frame / 30)
    return path


def run_on(video, out, **options):
    return predict.predict_files(video, out, Options(render=False, lift=False, **options))


def spread(run):
    """How far the tracks stray in the scene."""
    poses = run.load_poses()
    places = run.camera_motion(run.sources[0].name).to_scene(poses.frame, poses.keypoints).mean(1)
    return max(np.ptp(places[poses.track == track], axis=0).max() for track in set(poses.track))


@pytest.fixture
def pan(tmp_path):
    return film(tmp_path / "pan.mp4", PAN * np.arange(40))


@pytest.mark.parametrize("whole_image", [False, True])
def test_a_still_animal_under_a_pan_stays_put(disc_model, pan, tmp_path, whole_image):
    assert spread(run_on(pan, tmp_path / "out", whole_image=whole_image)) < 3


def test_like_animals_keep_their_numbers_when_the_camera_jerks_from_one_to_the_next(disc_model, tmp_path):
    video = film(tmp_path / "jerks.mp4", 60 * (np.arange(60) // 12 % 2), [(130, 90), (190, 90), (250, 90)])
    run = run_on(video, tmp_path / "out")
    assert np.bincount(run.load_poses().track).tolist() == [60] * 3
    assert spread(run) < 3
    assert len(set(run_on(video, tmp_path / "stated", fixed_camera=True).load_poses().track)) > 3


def test_a_fixed_camera_has_no_table_and_the_same_poses(disc_model, tmp_path):
    video = film(tmp_path / "still.mp4", [0] * 20)
    measured, stated = (run_on(video, tmp_path / str(fixed), fixed_camera=fixed) for fixed in (False, True))
    assert [run.camera_motion("still.mp4").basis for run in (measured, stated)] == ["measured", "stated"]
    assert measured.camera_motion("still.mp4").is_fixed and not (measured.folder / "camera-motion").exists()
    assert measured.poses.equals(stated.poses)


def test_an_interrupted_run_gives_the_same_table(disc_model, pan, tmp_path):
    def interrupt(calls):
        if calls == 25:
            raise KeyboardInterrupt

    disc_model.estimator.on_call = interrupt
    with pytest.raises(KeyboardInterrupt):
        run_on(pan, tmp_path / "resumed")
    resumed, whole = (run_on(pan, tmp_path / name) for name in ("resumed", "whole"))
    table = whole.sources[0].camera_table
    assert (resumed.folder / table).read_bytes() == (whole.folder / table).read_bytes()


def test_a_replaced_video_sets_its_table_aside_with_its_rows(disc_model, pan, tmp_path):
    run_on(pan, tmp_path / "out")
    run = run_on(film(pan, [0] * 20), tmp_path / "out")
    assert run.camera_motion("pan.mp4").is_fixed and not any((run.folder / "camera-motion").iterdir())
    assert spread(load_run(run.folder / "set-aside/1")) < 3


def test_an_older_run_is_assumed_fixed_and_a_damaged_table_is_refused(disc_model, pan, tmp_path):
    run = run_on(pan, tmp_path / "out")
    table = run.folder / run.sources[0].camera_table
    header, *rows = table.read_text().splitlines()
    for lines, cause in [([header], "no rows"), ([header, *rows[::-1]], "in order"), ([header, "0,up"], table.name)]:
        table.write_text("\n".join(lines) + "\n")
        with pytest.raises(AlulaError, match=cause):
            run.camera_motion("pan.mp4")
    table.unlink()
    with pytest.raises(AlulaError, match="is missing"):
        run.camera_motion("pan.mp4")
    entry = json.loads((run.folder / "sources.jsonl").read_text())
    older = {name: value for name, value in entry.items() if not name.startswith("camera")}
    (run.folder / "sources.jsonl").write_text(json.dumps(older) + "\n")
    camera = load_run(run.folder).camera_motion("pan.mp4")
    assert camera.is_fixed and camera.basis == "assumed"


def test_lift_keeps_a_runs_motion_and_measures_that_of_other_tools(disc_model, pan, tmp_path):
    run = run_on(pan, tmp_path / "out")
    save_labels(load_labels(run.folder / "poses.csv"), tmp_path / "pan.slp", "sleap")
    assert spread(lift_file(tmp_path / "pan.slp", tmp_path / "sleap")) < 3
    assert spread(lift_file(tmp_path / "pan.slp", tmp_path / "stated", fixed_camera=True)) > 100
    Path(pan).unlink()
    assert spread(lift_file(run.folder / "poses.csv", tmp_path / "again")) < 3
    alone = lift_file(tmp_path / "pan.slp", tmp_path / "alone")
    assert alone.camera_motion(alone.sources[0].name).basis == "assumed"
