"""Proofreading, in a real browser."""

import io
import shutil
from pathlib import Path
from urllib.parse import quote

import discs
import numpy as np
import pytest
from driving import click, drag, eventually, fits, on_screen, press, shows
from PIL import Image

import alula


def heights(run):
    """For each track, the rounded y of its boxes' middles, and how many it has."""
    poses = alula.load_run(run).load_poses()
    middles = poses.boxes[:, 1::2].mean(1).round(-1)
    return {track: (set(middles[poses.track == track]), (poses.track == track).sum()) for track in set(poses.track)}


SOUND = {0: ({50}, 30), 1: ({130}, 30)}


def answer(page, title):
    shows(page, "#question[open]", title)
    press(page, "Enter")


def test_the_queue_leads_to_a_swap_and_a_break_and_they_are_mended(run, serve, open_page):
    editor = alula.correct(run)
    editor.swap_tracks(0, 1, first=10)
    page = open_page(serve(alula.open_study(run)))
    shows(page, "#queue", "10 · Jump")
    assert fits(page)
    press(page, "n")
    shows(page, "#proof-hint", "It leapt")
    press(page, "s")
    answer(page, "Swap")
    shows(page, "#queue-note", "None found")
    assert heights(run) == SOUND

    press(page, "t")
    shows(page, "#queue", "10 · New track 2")
    press(page, "n")
    shows(page, "#proof-hint", "join (J)")
    press(page, "j")
    answer(page, "Join 2")
    shows(page, "#queue-note", "None found")
    press(page, "r")
    page.fill("#question [name=name]", "<b>Ada</b>")
    press(page, "Enter")
    shows(page, "#animals", "<b>Ada</b>")
    assert heights(run) == SOUND and "<b>Ada</b>" in editor.poses.track_name


def test_the_picture_is_the_frames_own_and_a_reload_keeps_the_place(run, serve, open_page):
    page = open_page(serve(alula.open_study(run)))
    shows(page, "#position", "0.00 s")
    page.fill("#frame-number", "21")
    press(page, "Enter", "ArrowLeft")
    shows(page, "#position", "0.67 s")
    page.wait_for_url("**/20")
    page.reload()
    shows(page, "#position", "0.67 s")
    screen = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)
    red = np.argwhere((screen[..., 0] > 220) & (screen[..., 1:].max(-1) < 40))[:, ::-1]
    assert (red.min(0) + red.max(0)) / 2 == pytest.approx(on_screen(page, 110, 50), abs=3)  # a frame is 7 further
    press(page, "Space")
    shows(page, "#position", "0.97 s")


def test_points_are_fixed_carried_and_sent_to_the_labels(run, clip, serve, open_page):
    study = alula.open_study(run)
    page = open_page(serve(study), f"#proofread/run/{quote(clip.name)}/10")
    shows(page, "#position", "0.33 s")
    start = alula.correct(run).poses.select(frame=10, track=0).keypoints[0, 0]
    drag(page, start, (95, 65))
    shows(page, "#saved", "Saved")
    press(page, "c")
    answer(page, "Carry bill_tip")
    shows(page, "#news", "Carried over frames 0 to 20")
    assert alula.correct(run).poses.trajectory(0)[15, 0] == pytest.approx([110, 65], abs=3)
    press(page, "l")
    shows(page, "#news", "under Label")
    [first, _] = study.frame(1).labels.animals
    assert (first.points["bill_tip"].by, first.points["beak"].by, study.listing()[0][2:4]) == (
        "person",
        "model",
        (10, "draft"),
    )
    press(page, "Control+z", "Control+z")
    eventually(lambda: alula.correct(run).poses.trajectory(0)[10, 0].tolist(), start.tolist())


def test_a_marked_range_is_deleted_and_the_model_fills_the_gap(run, disc_assistant, serve, open_page):
    page = open_page(serve(alula.open_study(run)))
    shows(page, "#position", "0.00 s")
    click(page, 270, 130)
    press(page, "m", *["ArrowRight"] * 6)
    shows(page, "#position", "0.20 s · marked 0")
    press(page, "Delete")
    answer(page, "From 0 to 6, as marked")
    page.wait_for_selector("#animals .absent")
    assert heights(run)[1] == ({130}, 23)
    press(page, "b")
    drag(page, (230, 108), (274, 152))
    answer(page, "Add this animal")
    shows(page, "#news", "Added to track 1")
    assert heights(run) == SOUND


def test_an_edit_on_an_outdated_view_is_refused_and_explained(run, serve, open_page):
    page = open_page(serve(alula.open_study(run)))
    shows(page, "#position", "0.00 s")
    press(page, "Delete")
    alula.correct(run).swap_tracks(0, 1)
    answer(page, "Delete 0")
    shows(page, "#problems", "corrected elsewhere")
    assert heights(run) == {0: SOUND[1], 1: SOUND[0]}


def test_the_arrow_keys_move_through_photos(tmp_path, serve, open_page, monkeypatch):
    monkeypatch.setattr("alula.pipeline.predict.load", lambda *_, **__: discs.disc_model(tmp_path / "bird"))
    alula.write_image(tmp_path / "photos" / "a.png", discs.draw({0: (50, 50, 22)}))
    alula.write_image(tmp_path / "photos" / "b.png", discs.draw({0: (50, 50, 22), 2: (200, 90, 22)}))
    page = open_page(serve(alula.open_study(alula.predict_files(tmp_path / "photos", tmp_path / "run").folder)))
    shows(page, "#animals", "0")
    press(page, "ArrowRight")
    shows(page, "#animals", "1")
    assert page.input_value("#source") == "b.png"


def test_a_run_of_the_first_release_opens_without_its_pictures(tmp_path, serve, open_page):
    run = shutil.copytree(Path(__file__).parents[1] / "pipeline" / "run-1", tmp_path / "old")
    page = open_page(serve(alula.open_study(run)))
    shows(page, "#proof-hint", "No picture")
    assert page.locator("#proof-points option").count() == len(alula.load_run(run).skeleton)
    assert page.locator("#animals button").count() == 1
