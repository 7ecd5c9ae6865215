"""The report as Chromium shows it."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from alula.drawing.colours import LEFT, RIGHT
from alula.formats.run import Source
from alula.media.encoding import VideoWriter
from alula.media.images import write_image

NO_TIME = np.nan


def pixels(page, selector):
    return np.array(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB"))


def spot(picture, colour):
    return np.median(np.argwhere((picture == colour).all(-1)), axis=0)[::-1]


def totals(page):
    return [int(text.replace(",", "")) for text in page.locator("#totals dd").all_text_contents()]


def photo(name, **fields):
    return Source(name=name, frames=1, width=80, height=80, **fields)


def video(name, frames, **fields):
    return Source(name=name, kind="video", frames=frames, width=80, height=80, **fields)


@pytest.fixture
def clip(tmp_path, make_report):
    """Slow motion at a varying rate, read from its 100th frame. Each frame's grey level tells its number."""
    played = np.cumsum([0, *[0.02, 0.07, 0.03] * 6, 0.04])
    with VideoWriter(tmp_path / "over lay #1%.mp4") as writer:
        for number, time in enumerate(played):
            writer.write(np.full((80, 80, 3), 20 + 10 * number, np.uint8), time)
    table = [
        ("clip.mp4", 100 + number, 2 + time / 4, track, 0.1 if (number, track) == (13, 1) else 0.9)
        for number, time in enumerate(played)
        for track in ([-1] if number == 5 else [0, 1] if number > 9 else [0])
    ]
    return make_report([video("clip.mp4", 20, overlay="over lay #1%.mp4", time_scale=0.25)], table).as_uri()


def comes_to_show(page, frame):
    """Whether the video's pixels are those of `frame`. The screen trails a seek, so it is looked at repeatedly."""
    page.wait_for_function("video.readyState >= 2 && !video.seeking")
    pictures = (pixels(page, "#video").astype(int) for _ in range(30))
    return any(abs(p[len(p) // 2, p.shape[1] // 2, 1] - 20 - 10 * (frame - 100)) < 4 for p in pictures)


def test_one_scrubber_moves_the_overlay_and_the_poses_to_the_same_frame(page, clip):
    page.goto(clip)
    for time, frame in (("2.09", 109), ("2.19", 119), ("2.035", 104)):
        page.locator("#scrubber").fill(time)
        assert page.inner_text("#position").startswith(f"frame {frame} ")
        assert comes_to_show(page, frame)
    page.keyboard.press("ArrowRight")
    assert comes_to_show(page, 105) and page.inner_text("#solid-note") == "No animal"
    assert totals(page) == [0, 1, 20, 19, 29]


def test_playing_runs_to_the_last_frame(page, clip):
    page.goto(clip)
    assert comes_to_show(page, 100)
    page.click("#play")
    page.locator("#position", has_text="frame 119").wait_for()
    assert page.inner_text("#play") == "Play" and comes_to_show(page, 119)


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
    assert page.locator("*").count() < 400
    page.select_option("#filter", "doubt")
    assert page.inner_text("#name") == "07777.jpg"
    page.select_option("#filter", "none")
    page.fill("#search", "0999")
    assert page.locator("#rows button > :first-child").all_text_contents() == ["09992.jpg", "09996.jpg"]


def test_a_long_video_is_thinned_but_keeps_its_totals_and_worst_frame(page, make_report, monkeypatch):
    monkeypatch.setattr("alula.report.digest.MAX_KEYPOINTS_SHOWN", 900)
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
