"""The report as Chromium shows it."""

import re
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

from alula.core.poses import PlacedBy
from alula.core.skeleton import Skeleton
from alula.drawing.colours import CORRECTED, LEFT, RIGHT, TRACKS
from alula.formats.run import Source
from alula.media.encoding import VideoWriter
from alula.media.images import write_image

from .helpers import NO_TIME, comes_to_show, grey_of, photo, pixels, spot, totals, video


@pytest.fixture
def clip(tmp_path, make_report):
    """Slow motion at a varying rate, read from its 100th frame. Each frame's grey level tells its number."""
    played = np.cumsum([0, *[0.02, 0.07, 0.03] * 6, 0.04])
    with VideoWriter(tmp_path / "over lay #1%.mp4") as writer:
        for number, time in enumerate(played):
            writer.write(np.full((80, 80, 3), grey_of(number), np.uint8), time)
    table = [
        ("clip.mp4", 100 + number, 2 + time / 4, track, 0.1 if (number, track) == (13, 1) else 0.9)
        for number, time in enumerate(played)
        for track in ([-1] if number == 5 else [0, 1] if number > 9 else [0])
    ]
    return make_report([video("clip.mp4", 20, overlay="over lay #1%.mp4", time_scale=0.25)], table).as_uri()


def test_one_scrubber_moves_the_overlay_and_the_poses_to_the_same_frame(page, clip):
    page.goto(clip)
    for time, frame in (("2.09", 109), ("2.19", 119), ("2.035", 104)):
        page.locator("#scrubber").fill(time)
        assert page.inner_text("#position").startswith(f"frame {frame} ")
        assert comes_to_show(page, frame - 100)
    page.keyboard.press("ArrowRight")
    assert comes_to_show(page, 5) and page.inner_text("#solid-note") == "No animal"
    assert totals(page) == [0, 1, 20, 19, 29]


def test_playing_runs_to_the_last_frame(page, clip):
    page.goto(clip)
    assert comes_to_show(page, 0)
    page.click("#play")
    page.locator("#position", has_text="frame 119").wait_for()
    assert page.inner_text("#play") == "Play" and comes_to_show(page, 19)


def test_the_least_certain_frame_and_the_tracks_lead_to_their_animal(page, clip):
    page.goto(clip)
    page.locator("#thumbnails button").first.click()
    assert page.inner_text("#position").startswith("frame 113 ")
    assert page.inner_text("#animals [aria-pressed=true]") == "1"
    assert page.locator("#keypoints .unseen").count() == 3
    assert page.locator("#tracks td:nth-child(4)").all_text_contents() == ["19", "10"]
    page.locator("#tracks tbody tr").nth(1).click()
    assert page.inner_text("#position").startswith("frame 110 ")


def test_the_skeleton_turns(page, clip):
    page.goto(clip)
    page.click("text=Above")
    above = pixels(page, "#solid")
    assert spot(above, LEFT)[1] < spot(above, RIGHT)[1] - 100  # the left eye is the far one
    page.click("button:text('Camera')")
    page.hover("#solid")
    front, box = pixels(page, "#solid"), page.locator("#solid").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 300, box["y"] + box["height"] / 2, steps=3)
    back = pixels(page, "#solid")
    assert spot(front, LEFT)[0] < spot(front, RIGHT)[0] and spot(back, LEFT)[0] > spot(back, RIGHT)[0]


def test_without_overlays_or_3d_points_are_drawn_on_the_original(page, make_report, tmp_path):
    write_image(tmp_path / "original.png", np.full((80, 80, 3), (0, 90, 0), np.uint8))
    sources = [photo("a.png", path=str(tmp_path / "original.png")), photo("gone.png", path=str(tmp_path / "gone.png"))]
    report = make_report(sources, [(source.name, 0, NO_TIME, 0, 0.9) for source in sources], solid=False)
    page.goto(report.as_uri())
    page.wait_for_function("photo.naturalWidth")
    picture = pixels(page, "#flat")
    corner, scale = np.array([(picture.shape[1] - len(picture)) / 2, 0]), len(picture) / 80
    assert (spot(picture, RIGHT) + 0.5 - corner) / scale - 0.5 == pytest.approx([60, 20], abs=0.5)
    assert (picture == (0, 90, 0)).all(-1).mean() > 0.3 and page.is_hidden("#solid")
    assert str(tmp_path) not in report.read_text("utf-8")
    page.click("#forward")
    page.locator("#flat-note", has_text="missing").wait_for()


def test_names_stay_text(page, make_report):
    names = ["</script><b>bold</b>.jpg", "<!--<script>$data", "=鷺 \"heron\" & 'egret'.jpg"]
    sources = [*map(photo, names), Source(name="<b>broken</b>.jpg", error="<b>not</b> an image")]
    page.goto(make_report(sources, [(name, 0, NO_TIME, 0, 0.9) for name in names]).as_uri())
    assert page.locator("#rows button > :first-child").all_text_contents() == names
    assert page.locator("#skipped td").all_text_contents() == ["<b>broken</b>.jpg", "0", "<b>not</b> an image"]
    assert page.locator("b, u, #keypoints i").count() == 0


def test_a_run_in_which_nothing_could_be_read(page, make_report):
    page.goto(make_report([Source(name="a.jpg", error="damaged")], []).as_uri())
    assert page.is_hidden("main") and "damaged" in page.inner_text("#skipped")


def test_ten_thousand_photos_make_a_small_page_that_can_be_searched(page, make_report):
    table = [(f"{n:05}.jpg", 0, NO_TIME, -(n % 4 == 0), 0.2 if n == 7777 else 0.9) for n in range(10_000)]
    page.goto(make_report([photo(row[0]) for row in table], table).as_uri())
    assert totals(page) == [10_000, 0, 10_000, 7500, 7500]
    assert page.locator("*").count() < 500
    page.select_option("#filter", "doubt")
    assert page.text_content("#name") == "07777.jpg"
    page.select_option("#filter", "none")
    page.fill("#search", "0999")
    assert page.locator("#rows button > :first-child").all_text_contents() == ["09992.jpg", "09996.jpg"]


def test_a_long_video_is_thinned_but_keeps_its_totals_and_worst_frame(page, make_report, monkeypatch):
    monkeypatch.setattr("alula.report.playback.MAX_KEYPOINTS_SHOWN", 900)
    monkeypatch.setattr("alula.report.coverage.MAX_EMPTY_FRAMES", 300)
    sizes = []
    for frames in (2000, 20_000):
        table = [("a.mp4", n, n / 30, -(n > frames / 2), 0.1 if n == 997 else 0.9) for n in range(frames)]
        report = make_report([video("a.mp4", frames)], table)
        sizes.append(report.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
    page.goto(report.as_uri())
    assert totals(page) == [0, 1, 20_000, 10_001, 10_001]
    page.locator("#thumbnails button").first.click()
    assert page.inner_text("#position").startswith("frame 997 ")
    assert "one frame in 34" in page.inner_text("#timeline-note")


def test_writing_it_imports_nothing_heavy(make_report):
    report = make_report([photo("a.jpg")], [("a.jpg", 0, NO_TIME, 0, 0.9)])
    code = "import sys, alula.report as r; r.write_report(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, report.parent], text=True).split()
    assert not {"pandas", "matplotlib", "torch", "scipy"} & set(modules)


def test_the_keyboard_passes_through_the_files_and_the_tracks(page, make_report):
    table = [("a.mp4", n, n / 30, n, 0.9) for n in range(3)] + [(f"{n}.jpg", 0, NO_TIME, 0, 0.9) for n in range(99)]
    page.goto(make_report([video("a.mp4", 3), *(photo(f"{n}.jpg") for n in range(99))], table).as_uri())
    page.locator("#tracks tbody tr").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#position").startswith("frame 1 ")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert page.locator(":focus").inner_text() == "Settings"
    page.focus("#filter")
    for key in ("Tab", *["ArrowDown"] * 20):
        page.keyboard.press(key)
    assert page.text_content("#name") == "19.jpg"
    page.keyboard.press("Tab")
    assert page.locator("#viewer :focus").count() == 1


def test_no_other_animal_stands_in_for_the_chosen_one(page, make_report):
    table = [("a.mp4", n, n / 30, track, 0.9) for n, track in ((0, 0), (0, 1), (1, 0), (2, 0), (2, 1))]
    page.goto(make_report([video("a.mp4", 3)], table).as_uri())
    page.locator("#animals button").nth(1).press("Enter")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#solid-note") == "Track 1 is not in this frame"
    assert not (pixels(page, "#solid") == LEFT).all(-1).any() and page.locator("#keypoints .unseen").count() == 3
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#solid-name") == page.locator(":focus").inner_text() == "1"
    assert (pixels(page, "#solid") == LEFT).all(-1).any()


def test_each_animal_without_a_track_can_be_chosen(page, make_report):
    table = [("a.jpg", 0, NO_TIME, 0, 0.9), ("a.jpg", 0, NO_TIME, 1, 0.4)]
    page.goto(make_report([photo("a.jpg")], table, edit=lambda poses: poses.track.fill(-1)).as_uri())
    page.locator("#animals button").first.click()
    first = page.inner_text("#keypoints")
    page.locator("#animals button").last.click()
    assert {re.findall(r"0\.\d+", text)[0] for text in (first, page.inner_text("#keypoints"))} == {"0.90", "0.40"}


@pytest.mark.parametrize("at_once", [False, True])
def test_the_timeline_and_the_table_hold_every_track(page, make_report, at_once):
    count = 112
    table = [("a.mp4", n, n / 30, track, 0.9) for n in range(count) for track in (range(count) if at_once else [n])]
    page.goto(make_report([video("a.mp4", count)], table).as_uri())
    timeline = pixels(page, "#timeline").astype(int)
    is_first_colour = (abs(timeline - TRACKS[0]) < 40).all(-1).any(1 if at_once else 0)
    assert (np.diff(is_first_colour.astype(int)) == 1).sum() == count / len(TRACKS)
    page.click("text=Show more")
    assert page.locator("#tracks tbody tr").count() == count
    assert page.locator(":focus td").first.inner_text() == "100"


def test_the_text_of_unseen_keypoints_meets_wcag_aa(page, make_report):
    page.goto(make_report([photo("a.jpg")], [("a.jpg", 0, NO_TIME, 0, 0.1)]).as_uri())
    for part in ("first", "last"):
        colours = pixels(page, f"#keypoints .unseen:first-child > :{part}-child") / 255
        linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
        luminance = linear @ [0.2126, 0.7152, 0.0722]
        assert (luminance.max() + 0.05) / (np.median(luminance) + 0.05) >= 4.5


def test_a_busy_run_with_long_names_fits_1280_by_720_and_shows_each_files_name(page, make_report):
    skeleton = Skeleton(names=[f"primary_feather_{n}" for n in range(40)])
    name = "fieldwork 2024/northern colony/" * 6 + "GX010042.MP4"
    table = [(name, n, n / 30, track, 0.9) for n in range(2) for track in range(30)]
    page.goto(make_report([video(name, 2), Source(name="b.jpg", error="damaged")], table, skeleton=skeleton).as_uri())
    viewer = page.locator("#viewer").bounding_box()
    assert viewer["y"] + viewer["height"] <= 720 and page.evaluate("document.documentElement.scrollWidth") <= 1280
    for holder in ("#rows button", "#name", "#thumbnails button"):
        outer, file = page.locator(holder).first, page.locator(f"{holder} .file").first
        assert file.text_content() == "GX010042.MP4"
        assert file.evaluate("file => [...file.children].every(part => part.scrollWidth <= part.clientWidth)")
        outer, file = outer.bounding_box(), file.bounding_box()
        assert file["x"] + file["width"] <= outer["x"] + outer["width"] + 0.5


def test_names_and_corrections_show(page, make_report):
    def correct(poses):
        poses.track_name[:] = "<b>鷺</b> Ольга"
        poses.placed_by[1, 1], poses.confidence[1, 1] = PlacedBy.PERSON, 1

    table = [("a.mp4", n, n / 30, 3, 0.9) for n in range(2)]
    page.goto(make_report([video("a.mp4", 2)], table, edit=correct).as_uri())
    for place in ("#animals", "#solid-name", "#tracks td"):
        assert page.inner_text(place).startswith("<b>鷺</b> Ольга")
    assert (pixels(page, "#flat") == TRACKS[3]).all(-1).any(0).sum() > 80  # a tag as wide as the name
    assert not (pixels(page, ".panes") == CORRECTED).all(-1).any()
    page.click("#forward")
    for pane in ("#flat", "#solid"):
        assert spot(pixels(page, pane), CORRECTED) == pytest.approx(spot(pixels(page, pane), RIGHT), abs=3)
    assert page.locator("#keypoints .corrected > :first-child").all_text_contents() == ["right_eye"]


def test_plain_labels_are_not_marked_as_corrections(page, make_report):
    page.goto(make_report([photo("a.jpg")], [("a.jpg", 0, NO_TIME, 0, np.nan)]).as_uri())
    picture = pixels(page, "#viewer")
    assert (picture == RIGHT).all(-1).any() and not (picture == CORRECTED).all(-1).any()


def test_nested_settings_get_a_table_each(page, make_report):
    detector = {"name": "<b>detr</b>", "revision": None}
    settings = {"tracking": {"gap_s": 0.5}, "smooth": True, "detection": {"detector": detector, "tiles": [2, 3]}}
    page.goto(make_report([photo("a.jpg")], [("a.jpg", 0, NO_TIME, 0, 0.9)], settings=settings).as_uri())
    tables = page.locator("#settings table").all()
    assert [table.locator("caption, th, td").all_text_contents() for table in tables] == [
        ["general", "smooth", "yes"],
        ["tracking", "gap_s", "0.5"],
        ["detection", "tiles", "2, 3"],
        ["detection / detector", "name", "<b>detr</b>", "revision", "none"],
    ]


def test_each_script_imports_what_it_uses_from_the_others():
    """The page joins the scripts into one scope, which would hide a missing import."""
    scripts = {path.name: path.read_text("utf-8") for path in (files("alula.report") / "assets").glob("*.js")}
    homes = {
        name: file
        for file, code in scripts.items()
        for name in re.findall(r"^export (?:async )?\w+ ([\w$]+)", code, re.M)
    }
    assert homes["$"] == "dom.js" and homes["Player"] == "player.js"
    for file, code in scripts.items():
        imports = re.findall(r'^import { (.*) } from "./(.*)";', code, re.M)
        body = re.sub(r"^import .*|//.*|/\*.*\*/", "", code, flags=re.M)
        words = set(
            re.findall(r"(?:(?<=\.\.\.)|(?<![\w.]))(?<!get )(\$(?=\()|\w+(?=\()|[A-Z_]+\b|(?<=extends )\w+)", body)
        )
        imported = {name: home for names, home in imports for name in names.split(", ")}
        assert imported == {name: home for name, home in homes.items() if name in words and home != file}, file
