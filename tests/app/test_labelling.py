"""Setting up and labelling, in a real browser."""

import sqlite3
from urllib.parse import urlsplit

import numpy as np
import pytest
from driving import add_frames, click, drag, eventually, fits, labelled, press, shows

import alula
from alula import Visibility


def points(study, number=1, animal=0):
    """On disk, to the nearest ten pixels."""
    animals = study.frame(number).labels.animals
    own = animals[animal].points if animal < len(animals) else {}
    return {name: point.xy and tuple(np.round(point.xy, -1)) for name, point in own.items()}


def test_a_new_study_leads_to_its_first_labels_and_names_stay_text(clip, tmp_path, serve, open_page):
    study = alula.open_study(tmp_path / "new")
    page = open_page(serve(study), "#label")
    shows(page, "#label-empty", "Add photos or videos first")
    press(page, "1")
    page.fill("#path", str(tmp_path / "typo"))
    press(page, "Enter")
    shows(page, "#problems", "typo: no such file")
    page.fill("#path", str(clip.parent))
    press(page, "Enter")
    shows(page, "#footage", clip.name)
    page.fill("#keypoint-name", "<i>snout</i>, constructor")
    press(page, "Enter")
    page.get_by_label("Name of constructor").wait_for()
    page.click("#to-label")
    shows(page, "#label-empty", "Press S")
    press(page, "s")
    page.fill("[name=count]", "3")
    press(page, "Enter")
    shows(page, "#label-hint", "Click on <i>snout</i>")
    click(page, 50, 50)
    click(page, 80, 60)
    press(page, "k")
    page.fill("#question [name=name]", "tail")
    press(page, "Enter")
    shows(page, "#label-hint", "Click on tail")
    click(page, 100, 90)
    press(page, "1")
    page.get_by_label("Name of <i>snout</i>").fill("nose")
    press(page, "Tab")
    eventually(lambda: points(study), {"nose": (50, 50), "constructor": (80, 60), "tail": (100, 90)})
    assert study.skeleton.edges == [("constructor", "tail")] and len(study.listing()) == 3
    assert page.locator("main b, main i:not(.dot)").count() == 0


def test_placing_dragging_and_undoing(study, serve, open_page):
    add_frames(study, range(3))
    page = open_page(serve(study))
    shows(page, "#label-hint", "Click on snout")
    assert fits(page)
    click(page, 70, 50)
    click(page, 40, 30)
    press(page, "o", "h")
    states = [[Visibility.VISIBLE, Visibility.OCCLUDED, Visibility.HIDDEN]]
    eventually(lambda: study.labels().visibility.tolist(), states)
    assert study.labels().keypoints[0, 0] == pytest.approx([70, 50], abs=0.5)
    drag(page, (70, 50), (90, 60))
    press(page, "x")
    eventually(lambda: points(study), {"snout": (90, 60), "right_ear": (40, 30), "left_ear": None})
    press(page, "Control+z", "Control+z", "Control+y")
    eventually(lambda: points(study), {"snout": (90, 60), "left_ear": (40, 30), "right_ear": None})

    press(page, "n", "Shift+ArrowLeft")  # by keyboard alone, a point starts in the middle
    eventually(lambda: points(study, animal=1), {"snout": (160, 90)})
    press(page, "ArrowRight")
    shows(page, "#frame-name", "1 ·")
    press(page, "c")
    eventually(lambda: study.listing()[1][3], "draft")
    press(page, "Enter")
    shows(page, "#frame-name", "2 ·")
    press(page, "e")
    eventually(lambda: [status for *_, status, _ in study.listing()], ["done", "done", "empty"])
    assert points(study, 2) == points(study, 1)


def test_zooming_and_panning_keep_a_click_on_its_pixel(study, serve, open_page):
    add_frames(study, [0])
    page = open_page(serve(study))
    shows(page, "#label-hint", "Click on snout")
    drag(page, (160, 90), (130, 70))  # so that 190, 110 comes to the middle
    press(page, "+", "+", "+")
    click(page, 159.5, 89.5)
    eventually(lambda: points(study), {"snout": (190, 110)})


def test_the_model_prelabels_a_picked_frame_and_fills_a_box(clip, tmp_path, disc_assistant, serve, open_page):
    study = alula.open_study(clip, tmp_path / "birds")
    page = open_page(serve(study))
    page.get_by_role("button", name="bird", exact=True).click()
    page.click("#to-label")
    shows(page, "#label-empty", "F to pick")
    press(page, "f")
    page.fill("#picker [name=frame]", "10")
    press(page, "Enter")
    shows(page, "#picker output", "Added frame 10")
    press(page, "Escape")
    shows(page, "#label-hint", "Click on bill_tip")
    shows(page, "#diagram", "The tip of the upper bill")
    assert fits(page)
    press(page, "b")
    drag(page, (58, 28), (102, 72))
    shows(page, "#label-hint", "then accept")
    eventually(lambda: len(points(study)), 25)
    assert not len(study.labels())
    press(page, "Enter")
    eventually(lambda: len(study.labels()), 1)
    press(page, "p")
    shows(page, "#label-animals", "Animal 2")
    press(page, "Enter")
    eventually(lambda: study.labels().keypoints.mean(1).round(-1).tolist(), [[80, 50], [240, 130]])


@pytest.mark.parametrize(("choice", "snout"), [("Keep mine", (70, 50)), ("Take theirs", (10, 10))])
def test_a_second_editor_is_never_overwritten_unasked(study, serve, open_page, choice, snout):
    add_frames(study, [0])
    page = open_page(serve(study))
    shows(page, "#label-hint", "Click on snout")
    study.save_frame(1, labelled(snout=(10, 10)), 0)
    click(page, 70, 50)
    shows(page, "#saved", "Not saved")
    assert points(study) == {"snout": (10, 10)}
    page.get_by_role("button", name=choice).click()
    page.wait_for_selector("#saved:text-is('Saved')")
    click(page, 40, 30)
    eventually(lambda: points(study), {"snout": snout, "left_ear": (40, 30)})


def test_labels_wait_out_a_full_disk_a_stopped_server_and_a_closed_tab(study, serve, open_page, monkeypatch):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    add_frames(study, [0])
    page = open_page(server := serve(study))
    shows(page, "#label-hint", "Click on snout")
    with monkeypatch.context() as patch:
        patch.setattr("alula.app.study._save_labels", refuse)
        click(page, 70, 50)
        shows(page, "#problems", "disk is full")
        assert page.inner_text("#saved") == "Not saved"
    page.wait_for_selector("#saved:text-is('Saved')")
    assert points(study) == {"snout": (70, 50)}

    server.halt()
    click(page, 40, 30)
    shows(page, "#problems", "Alula has stopped")
    shows(page, "#saved", "Not saved")
    page.close()
    page = open_page(serve(study, urlsplit(server.address).port))
    shows(page, "#news", "now saved")
    assert points(study) == {"snout": (70, 50), "left_ear": (40, 30)}
