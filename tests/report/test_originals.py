"""The page over original files of many kinds, as with --no-render. Chromium's own pixels are the oracle."""

import json
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from alula.drawing.colours import RIGHT, TRACKS
from alula.formats.run import SOURCES
from alula.formats.run.corrections import Corrections
from alula.formats.run.edits import NameTrack
from alula.media.encoding import VideoWriter
from alula.media.images import write_image
from alula.media.video import read_frames, video_info
from alula.report import write_report

from .helpers import NO_TIME, comes_to_show, grey_of, photo, pixels, spot, video

FRAMES = 20


def picture(number):
    """Grey, with a red mark near one corner."""
    image = np.full((96, 128, 3), grey_of(number), np.uint8)
    image[8:24, 96:112] = 255, 0, 0
    return image


def red_mark(image):
    return np.argwhere(image[..., 0].astype(int) - image[..., 1:].max(-1) > 200).mean(0)[::-1]


def encode(
    path,
    codec="libx264",
    first=0,
    rate=25,
    sound=None,
    sound_start=0,
    pixel_aspect=1,
    options=None,
    container_options=None,
):
    """`first` is the first frame's timestamp, in frames."""
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=rate, width=128, height=96, options=options or {"crf": "10"})
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        if sound:
            audio = container.add_stream(sound, rate=48_000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 72_000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 48_000, 48_000 * sound_start
            container.mux([*audio.encode(silence), *audio.encode(None)])
        for number in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(picture(number))
            frame.pts = first + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.fixture
def report_on(make_report):
    """The report of a video as Alula reads it, with the right eye on the red mark."""

    def make(path, time_scale=1, fps=None, **fields):
        frames = list(read_frames(path, fps=fps))
        height, width = frames[0].image.shape[:2]
        facts = {"width": width, "height": height, "stream_start": video_info(path).start, "time_scale": time_scale}

        def place(poses):
            poses.keypoints[:] = [[5, height - 5], red_mark(frames[0].image), [9, height - 5]]

        table = [(path.name, frame.index, frame.time * time_scale, 2, 0.9) for frame in frames]
        return make_report([video(path.name, len(frames), path=str(path), **facts | fields)], table, edit=place)

    return make


def step(page, frames):
    for _ in range(frames):
        page.keyboard.press("ArrowRight")


@pytest.mark.parametrize(
    ("name", "encoding", "time_scale"),
    [
        ("sound.webm", {"codec": "libvpx-vp9", "sound": "libopus", "first": 3}, 1),
        ("late.mp4", {"sound": "aac", "first": 7}, 1),
        ("all late.mp4", {"sound": "aac", "first": 125, "sound_start": 5}, 1),
        ("trimmed.mp4", {"first": -4}, 1),
        ("slow.mp4", {"first": 7}, 0.125),
        ("fast.mp4", {"rate": 2000}, 1),
    ],
)
def test_the_frame_on_screen_is_the_poses_frame(page, report_on, tmp_path, name, encoding, time_scale):
    page.goto(report_on(encode(tmp_path / name, **encoding), time_scale).as_uri())
    trimmed_off = max(-encoding.get("first", 0), 0)
    assert comes_to_show(page, trimmed_off)
    step(page, 9)
    assert page.inner_text("#position").startswith("frame 9 ") and comes_to_show(page, trimmed_off + 9)
    assert (pixels(page, "#flat") == TRACKS[2]).all(-1).sum() > 100  # its number's tag
    page.click("#play")
    page.locator("#position", has_text=f"frame {FRAMES - trimmed_off - 1} ").wait_for()
    assert comes_to_show(page, FRAMES - 1)


def test_a_run_that_did_not_record_the_streams_start_gets_it_from_the_video(page, report_on, tmp_path):
    report_on(encode(tmp_path / "a.mp4", first=7))
    source = json.loads((tmp_path / SOURCES).read_text("utf-8"))
    del source["stream_start"]
    (tmp_path / SOURCES).write_text(json.dumps(source) + "\n", "utf-8")
    page.goto(write_report(tmp_path).as_uri())
    step(page, 9)
    assert comes_to_show(page, 9)


def test_no_pose_is_drawn_on_a_frame_that_the_browser_shows_in_place_of_its_own(page, report_on, tmp_path):
    options = {"crf": "10", "x264-params": "keyint=10:scenecut=0:bframes=3:b-adapt=0"}
    path = encode(tmp_path / "a.mp4", options=options, container_options={"use_editlist": "0"})
    page.goto(report_on(path).as_uri())
    step(page, 9)  # just before a keyframe
    note = page.locator("#flat-note", has_text="cannot stop on this frame")
    assert any(note.count() or comes_to_show(page, 9, looks=1) for _ in range(30))
    step(page, 2)
    assert comes_to_show(page, 11) and not page.inner_text("#flat-note")


@pytest.mark.parametrize(
    ("matrix", "pixel_aspect", "size"),
    [
        ((-1, 0, 0, 1), 1, {}),
        ((0, 1, -1, 0), 2, {}),
        ((1, 0, 0, 1), 0.5, {}),
        ((1, 0, 0, 1), 1, {"width": None, "height": None}),
    ],
)
def test_points_land_on_a_mirrored_turned_or_anamorphic_video(page, report_on, tmp_path, matrix, pixel_aspect, size):
    path = encode(tmp_path / "a.mp4", pixel_aspect=pixel_aspect)
    content = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", content, content.find(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    page.goto(report_on(path, **size).as_uri())
    assert comes_to_show(page, 0)
    shown = pixels(page, "#flat")
    page.evaluate("flat.style.opacity = 0")
    assert spot(shown, RIGHT) == pytest.approx(red_mark(pixels(page, "#flat")), abs=3)


@pytest.mark.parametrize("sound", [None, "aac"])
def test_a_format_that_the_browser_lacks_is_named_and_the_poses_still_play(page, report_on, tmp_path, sound):
    """No Chromium plays MPEG-4 part 2, whereas HEVC depends on the machine. Both fail in the same two ways."""
    page.goto(report_on(encode(tmp_path / "a.mp4", "mpeg4", sound=sound)).as_uri())
    page.locator("#flat-note", has_text="cannot play").wait_for()
    assert (pixels(page, "#flat") == RIGHT).all(-1).any()
    page.click("#play")
    page.locator("#position", has_text="frame 19 ").wait_for()


@pytest.mark.parametrize("name", ["a.gif", "a.tif"])
def test_a_stack_plays_without_its_pictures_and_says_so(page, report_on, tmp_path, name):
    first, *rest = (Image.fromarray(picture(number)) for number in range(4))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=40)
    page.goto(report_on(tmp_path / name, fps=25).as_uri())
    page.locator("#flat-note", has_text="TIFF or GIF").wait_for()
    page.click("#play")
    page.locator("#position", has_text="frame 3 · 0.120 s").wait_for()


@pytest.mark.parametrize(("fps", "position"), [(50, "frame 9 · 0.180 s"), (None, "frame 9")])
def test_a_folder_of_numbered_frames_shows_each_file(page, report_on, tmp_path, fps, position):
    for number in range(12):
        write_image(tmp_path / "take #1" / f"50% {number + 1}.png", picture(number))
    page.goto(report_on(tmp_path / "take #1", fps=fps).as_uri())
    step(page, 9)
    assert page.inner_text("#position") == position and comes_to_show(page, 9, "#photo")
    page.click("#play")
    assert comes_to_show(page, 11, "#photo")


def test_without_a_rate_the_page_counts_the_overlays_frames(page, make_report, tmp_path):
    with VideoWriter(tmp_path / "overlay.mp4") as writer:
        for number in range(FRAMES):
            writer.write(picture(number), number / 25)
    table = [("a.tif", 100 + number, NO_TIME, 0, 0.9) for number in range(FRAMES)]
    page.goto(make_report([video("a.tif", FRAMES, overlay="overlay.mp4")], table).as_uri())
    page.locator("#scrubber").fill("117")
    assert page.inner_text("#position") == "frame 117" and comes_to_show(page, 17)
    assert page.locator("#tracks td").all_text_contents()[1:3] == ["frame 100", "frame 119"]
    assert "no frame rate" in page.inner_text("#facts")


def test_frames_without_times_are_not_guessed_in_an_original(page, make_report, tmp_path):
    source = video("a.mp4", 2, path=str(encode(tmp_path / "a.mp4")))
    page.goto(make_report([source], [("a.mp4", number, NO_TIME, 0, 0.9) for number in (5, 6)]).as_uri())
    assert page.is_hidden("#video") and "Without a frame rate" in page.inner_text("#flat-note")


def test_an_outdated_overlay_gives_way_to_the_original(page, report_on, tmp_path):
    path = encode(tmp_path / "a.mp4", first=7)
    with VideoWriter(tmp_path / "overlay.mp4") as writer:
        writer.write(picture(15), 0)
    report_on(path, overlay="overlay.mp4")
    Corrections(tmp_path).append(NameTrack(source=path.name, track=0, name="Ada"))
    page.goto(write_report(tmp_path).as_uri())
    step(page, 3)
    assert comes_to_show(page, 3) and (pixels(page, "#flat") == RIGHT).all(-1).any()


def test_a_webp_that_chromium_would_show_upside_down_is_left_out(page, make_report, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    Image.fromarray(picture(0)).save(tmp_path / "a.webp", exif=exif)
    page.goto(make_report([photo("a", path=str(tmp_path / "a.webp"))], [("a", 0, NO_TIME, 0, 0.9)]).as_uri())
    assert page.is_hidden("#photo") and "cannot show" in page.inner_text("#flat-note")
