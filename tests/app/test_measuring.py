"""Zones, rulers and the analysis, through the server and in a real browser."""

import discs
import numpy as np
import pytest
from driving import SCRIPT, click, drag, eventually, fits, get, post, press, request, shows

import alula
from alula.analysis.settings import EventSettings
from alula.app.marks import measure
from alula.app.tasks import ExportRun, Measure, Predict
from alula.formats.zones import load_rulers, load_zones

SQUARE = [[80.0, 10.0], [200.0, 10.0], [200.0, 90.0], [80.0, 90.0]]
BY_HAND = "# as agreed in May\nnest: [[0, 0], [9, 0], [9, 9]]\nother.mp4: {perch: [[1, 1], [9, 1], [9, 9]]}\n"


@pytest.fixture
def marking(run, clip, serve):
    """Saves marks as the page does, on top of what it last read, and gives the status and the answer."""
    server, where = serve(alula.open_study(run)), {"run": "run", "source": clip.name}

    def save(zones=(), rulers=(), revision=None):
        marks = get(server, "measure/marks", **where)
        drawn = {"zones": [*marks["zones"], *zones], "rulers": [*marks["rulers"], *rulers]}
        return request(server, "api/measure/save_marks", where | drawn | {"revision": revision or marks["revision"]})

    save.read = lambda name: get(server, f"measure/{name}", **where)
    save.server, save.where = server, where
    return save


def zone(name, polygon=SQUARE, shared=False):
    return {"name": name, "polygon": polygon, "shared": shared}


def test_a_file_written_by_hand_is_kept_and_other_sources_keep_their_zones(run, clip, marking):
    (run / "zones.yaml").write_text(BY_HAND)
    (run / "zones-original.yaml").write_text("an older one")
    ruler = {"points": [[0, 0], [50, 0]], "length": 5, "unit": "cm", "shared": True}
    assert marking(rulers=[ruler])[1]["copies"] == [] and (run / "zones.yaml").read_text() == BY_HAND
    assert marking([zone("no")])[1]["copies"] == [str(run / "zones-original-2.yaml")]
    assert marking([zone("polygon")])[1]["copies"] == []
    assert [file.read_text() for file in sorted(run.glob("zones-*"))] == [BY_HAND, "an older one"]
    zones = load_zones(run / "zones.yaml")
    assert (list(zones.of(clip.name)), list(zones.of("other.mp4"))) == (["nest", "no", "polygon"], ["nest", "perch"])


def test_faulty_or_outdated_marks_are_refused_and_change_nothing(run, clip, marking):
    revision = marking.read("marks")["revision"]
    marking([zone("dish")])
    saved = (run / "zones.yaml").read_bytes()
    point = {"points": [[5, 5], [5, 5]], "length": 1, "unit": "m", "shared": False}
    for (status, answer), expected in [
        (marking([zone("dish")]), (400, "already")),
        (marking([zone(" ")]), (400, "empty")),
        (marking([zone("line", [[0, 0], [1, 1], [2, 2]])]), (400, "one line")),
        (marking([zone(clip.name, shared=True)]), (400, "name of a source")),
        (marking([zone("good")], [point]), (400, "a pixel apart")),
        (marking([zone("late")], revision=revision), (409, "elsewhere")),
    ]:
        assert status == expected[0] and expected[1] in answer["error"]
    assert (run / "zones.yaml").read_bytes() == saved
    (run / "zones.yaml").write_text("dish: [[1, 2]")
    assert "zones.yaml" in marking.read("marks")["fault"]
    assert marking([zone("new")], revision=revision)[0] == 400 and (run / "zones.yaml").read_text() == "dish: [[1, 2]"


def test_results_are_outdated_by_corrections_and_marks_until_measured_again(run, marking):
    def changed():
        return marking.read("results")["results"]["changed"] + marking.read("marks")["changed"]

    alula.analyze(run, plots=0, zones={"given": SQUARE})
    assert changed() == [] and marking.read("marks")["zones"][0]["name"] == "given"
    editor = alula.correct(run)
    editor.name_track(0, "Ada")
    assert changed() == ["corrections"]
    editor.undo()
    assert changed() == []
    editor.redo()
    marking([zone("drawn")])
    assert changed() == ["corrections", "zones"]
    assert measure(run, plots=0).table("zones")["zone"].tolist() == ["given", "drawn"]
    assert changed() == []
    post(
        marking.server,
        "measure/save_marks",
        **marking.where,
        revision=marking.read("marks")["revision"],
        zones=[],
        rulers=[],
    )
    assert measure(run, plots=0).table("zones").empty


def test_an_export_has_the_results_by_the_saved_marks_and_the_earlier_options(run, marking):
    settings = EventSettings(max_loss_s=7)
    alula.analyze(run, scale=alula.Scale(pixel_size=2, unit="km"), plots=0, settings=settings, fixed_camera=True)
    assert measure(run, plots=0).table("summary")["unit"].tolist() == ["km"]
    marking([zone("dish")], [{"points": [[0, 0], [50, 0]], "length": 5, "unit": "cm", "shared": False}])
    study = alula.open_study(run)
    ExportRun(kind="export run", run_name="run", format="csv").run(study)
    [exported] = study.folder.glob("exports/*/analysis")
    assert {"summary.csv", "events.csv", "events.boris", "methods.md"} <= {file.name for file in exported.iterdir()}
    [row] = alula.Analysis(exported, True).table("summary").to_dict("records")
    assert (row["visits"], row["unit"], row["distance"]) == (1, "cm", pytest.approx(row["distance_px"] / 10))
    assert alula.load_analysis(run).options["settings"] == settings
    with pytest.raises(alula.AlulaError, match="no such file"):
        Measure(kind="measure", run_name="run", boris=[str(run / "lost.boris")]).check(study)


def test_a_rate_makes_numbered_frames_one_timed_video(tmp_path, monkeypatch):
    monkeypatch.setattr("alula.pipeline.predict.load", lambda *_, **__: discs.disc_model(tmp_path / "bird"))
    for number in range(6):
        alula.write_image(tmp_path / "frames" / f"{number}.png", discs.draw(SCRIPT[number]))
    study = alula.open_study(tmp_path / "frames")
    study.set_skeleton(alula.load_skeleton("bird"))
    Predict(kind="predict", model="bird", overlays=False, fps=12.5).run(study)
    [video] = alula.load_run(*study.run_folders().values()).sources
    assert (video.kind, video.frames, video.fps) == ("video", 6, pytest.approx(12.5))


def answer(page, **fields):
    for name, value in fields.items():
        page.fill(f"#question[open] [name={name}]", value)
    press(page, "Enter")


def test_a_zone_and_a_ruler_are_drawn_and_measured_beside_boris(run, clip, tmp_path, serve, open_page):
    def corners():
        zones = load_zones(run / "zones.yaml").of(clip.name) if (run / "zones.yaml").exists() else {}
        return {name: np.round(each.polygon, -1).tolist() for name, each in zones.items()}

    page = open_page(serve(alula.open_study(run)), "#measure")
    shows(page, "#measured", "Not measured yet")
    press(page, "z")
    for corner in [*SQUARE, (20, 20)]:
        click(page, *corner)
    press(page, "Control+z")
    click(page, *SQUARE[0])
    answer(page, name="<i>dish</i>")
    shows(page, "#measure-hint", "Drag a corner")
    assert corners() == {"<i>dish</i>": SQUARE}
    drag(page, (200, 50), (240, 50))
    eventually(corners, {"<i>dish</i>": [*SQUARE[:2], [240, 50], *SQUARE[2:]]})
    press(page, "Control+z")
    eventually(corners, {"<i>dish</i>": SQUARE})

    press(page, "u")
    click(page, 20, 160)
    click(page, 120, 160)
    answer(page, length="25")
    shows(page, "#marks", "Ruler, 25 cm")
    assert load_rulers(run / "ruler.yaml").of(clip.name).pixel_size == pytest.approx(0.25, rel=0.02)

    scored = tmp_path / "scored.csv"
    scored.write_text(f"Observation id,Behavior,Behavior type,Time\n{clip.name},<u>peck</u>,POINT,0.8\n")
    press(page, "b")
    answer(page, path=str(scored))
    page.locator("#measured").filter(has_text="Up to date").wait_for(timeout=90_000)
    shows(page, "#results table", "Visits to “<i>dish</i>”")
    shows(page, "#results td", "the camera's motion was not known")  # the discs' ground is blank
    press(page, "k")
    page.select_option("#question [name=camera]", "fixed")
    answer(page)
    page.locator("#results td").filter(has_text="stated fixed").wait_for(timeout=90_000)
    assert page.inner_text("#results td") == "1"
    assert fits_beside_results(page)
    lanes = page.locator("#events canvas")
    box = lanes.bounding_box()
    lanes.click(position={"x": 120 + 0.8 * (box["width"] - 128) + 2, "y": box["height"] - 25})
    shows(page, "#events output", "BORIS: <u>peck</u> · 0.80 s")
    shows(page, "#measure-position", "frame 24")

    press(page, "ArrowUp", "Delete")
    shows(page, "#measured", "out of date: the zones changed")
    assert corners() == {}


def fits_beside_results(page):
    """The results scroll, and all else lies within the window."""
    page.evaluate("document.querySelector('#results .maps').hidden = true")
    return fits(page)


def test_a_zone_is_drawn_and_changed_without_a_mouse(run, clip, serve, open_page):
    page = open_page(serve(alula.open_study(run)), "#measure")
    shows(page, "#measured", "Not measured yet")
    press(page, "z", "c", "c", *["Shift+ArrowRight"] * 6, "c", *["Shift+ArrowDown"] * 6, "Enter")
    page.select_option("#question [name=keypoint]", "bill_tip")
    page.select_option("#question [name=scope]", "shared")
    answer(page, name="food")
    shows(page, "#measure-hint", "Drag a corner")
    shows(page, "#marks", "food · bill_tip · all files")
    first, second, third = load_zones(run / "zones.yaml").shared["food"].polygon
    assert first[0] < second[0] == third[0] and first[1] == second[1] < third[1]
    press(page, "a", "c", "r")
    answer(page, name="seed")
    eventually(lambda: {name: len(z.polygon) for name, z in load_zones(run / "zones.yaml").shared.items()}, {"seed": 4})
