import errno
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import load_skeleton
from alula.media.anamorphic import on_shown_pixels, on_stored_pixels
from alula.media.encoding import VideoWriter
from alula.media.sources import is_video, load_images
from alula.media.video import anamorphic_stretch, read_chosen, read_frames, video_info

NOISE = np.random.default_rng(0).integers(0, 255, (64, 8, 64, 3), np.uint8)
X264 = {"x264-params": "b-adapt=0:bframes=2:crf=12"}


def picture(index):
    """Its number as a grey level, a red corner, and noise that gives each frame some bytes."""
    image = np.full((48, 64, 3), 4 * index, np.uint8)
    image[:16, :16], image[40:] = (255, 0, 0), NOISE[index]
    return image


def number(image):
    return round(image[20:30, 30:50].mean() / 4 + 0.2)  # YUV rounds down a little


def encode(path, count=30, codec="libx264", pixels="yuv420p", milliseconds=None, metadata=None, options=None):
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=25, options=X264 if codec == "libx264" else {})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 64, 48, pixels
        tick = encoder.time_base = Fraction(1, 1000 if milliseconds else 25)
        for index, stamp in enumerate(milliseconds or range(count)):
            frame = av.VideoFrame.from_ndarray(picture(index))
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode_frames(path, frames, codec="libx264", rate=25, layout=None, options=None, **settings):
    """`settings` are those of the encoder, such as its colour tags."""
    with av.open(str(path), "w", format=layout) as container:
        stream = container.add_stream(codec, rate=rate, options=options or {})
        shape = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": frames[0].format.name}
        for name, value in (shape | settings).items():
            setattr(stream.codec_context, name, value)
        for index, frame in enumerate(frames):
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def yuv(images, pixels="yuv420p"):
    return [av.VideoFrame.from_ndarray(image).reformat(format=pixels) for image in images]


def read_what_is_there(path):
    frames = []
    with pytest.raises(AlulaError, match=path.name) as caught:
        frames.extend(read_frames(path))
    return frames, str(caught.value)


def patch(path, tag, offset, data):
    content = bytearray(path.read_bytes())
    start = content.rindex(tag) + offset
    content[start : start + len(data)] = data
    path.write_bytes(content)


def set_matrix(path, matrix):
    a, b, c, d = (value << 16 for value in matrix)
    patch(path, b"tkhd", 44, struct.pack(">5i", a, b, 0, c, d))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("鳥 50%.MOV", "libx264", "yuv420p10le"),
        ("a.mkv", "ffv1", "bgr0"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.webm", "libvpx-vp9", "yuv444p"),
    ],
)
def test_frames_come_in_order_as_rgb_with_times_from_zero(tmp_path, name, codec, pixels):
    frames = list(read_frames(encode(tmp_path / name, 12, codec, pixels)))
    assert [number(frame.image) for frame in frames] == [frame.index for frame in frames] == list(range(12))
    assert np.allclose([frame.time for frame in frames], np.arange(12) / 25)
    assert np.abs(frames[3].image[4, 4] - np.array([255, 0, 0])).max() < 12


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_its_times(tmp_path, name):
    stamps = [0, 10, 95, 130, 700, 720, 1500]
    path = encode(tmp_path / name, milliseconds=stamps)
    assert np.allclose([frame.time for frame in read_frames(path)], np.array(stamps) / 1000)
    assert [frame.index for frame in read_frames(path, 0.095, 0.72)] == [2, 3, 4]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((1, 0, 0, 1), lambda image: image),
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda image: np.rot90(image, 2).swapaxes(0, 1)),
    ],
)
def test_a_phone_video_is_turned_and_mirrored_as_it_says(tmp_path, matrix, shown):
    path = encode(tmp_path / "a.mov", 2)
    plain = [frame.image for frame in read_frames(path)]
    set_matrix(path, matrix)
    assert np.array_equal(next(read_frames(path)).image, shown(plain[0]))
    assert np.array_equal(next(read_chosen(path, [1])).image, shown(plain[1]))


def test_a_header_that_counts_too_few_frames_loses_none(tmp_path):
    path = encode(tmp_path / "a.avi", 30, "mjpeg", "yuvj420p")
    patch(path, b"strh", 40, struct.pack("<I", 20))
    assert video_info(path).frames == 20 and len(list(read_frames(path))) == 30


def test_a_header_that_counts_more_frames_is_reported(tmp_path):
    path = encode(tmp_path / "a.avi", 30, "mjpeg", "yuvj420p")
    patch(path, b"strh", 40, struct.pack("<I", 32))
    frames, message = read_what_is_there(path)
    assert len(frames) == 30 and "30 of the 32" in message


def test_frames_that_an_avi_camera_dropped_are_a_pause_and_no_fault(tmp_path):
    path = tmp_path / "a.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", rate=25, width=64, height=48, pix_fmt="yuvj420p")
        for index in (0, 1, 4, 5):
            frame = av.VideoFrame.from_ndarray(picture(index))
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert np.allclose([frame.time for frame in read_frames(path)], [0, 0.04, 0.16, 0.2])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_truncated_video_gives_its_good_frames_and_then_says_so(tmp_path, name):
    path = encode(tmp_path / name, 60, options={"movflags": "faststart"} if name == "a.mp4" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames, _ = read_what_is_there(path)
    assert 20 < len(frames) < 60 and [number(frame.image) for frame in frames[:20]] == list(range(20))


def test_a_damaged_frame_is_skipped_and_the_rest_keep_their_times(tmp_path):
    path = encode(tmp_path / "a.mov", 10, "mjpeg", "yuvj420p")
    with av.open(str(path)) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][4]
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(size) + content[start + size :])
    frames, _ = read_what_is_there(path)
    assert (
        [round(frame.time * 25) for frame in frames] == [number(f.image) for f in frames] == [*range(4), *range(5, 10)]
    )


def test_a_video_that_changes_size_keeps_its_first(tmp_path):
    for name, side in (("a.ts", 48), ("b.ts", 96)):
        with VideoWriter(tmp_path / name) as writer:
            for index in range(5):
                writer.write(np.zeros((side, side, 3), np.uint8), index / 25)
    (tmp_path / "both.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    frames = []
    with suppress(AlulaError):  # the seam may count as damage
        frames.extend(read_frames(tmp_path / "both.ts"))
    assert len(frames) > 7 and {frame.image.shape for frame in frames} == {(48, 48, 3)}
    assert (np.diff([frame.time for frame in frames]) > 0).all()


def test_the_capture_date_is_read(tmp_path):
    dated = encode(tmp_path / "a.mp4", 2, metadata={"creation_time": "2024-05-06T07:08:09Z"})
    assert video_info(dated).date == "2024-05-06T07:08:09+00:00"
    assert video_info(encode(tmp_path / "b.mp4", 2)).date is None


def test_written_video_keeps_times_duration_and_colour_at_an_odd_size(tmp_path):
    times = [0, 0.01, 0.3, 0.4, 0.5]
    with VideoWriter(tmp_path / "a.mp4") as writer:
        for time in times:
            writer.write(np.full((721, 35, 3), (200, 60, 30), np.uint8), time)
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.duration == pytest.approx(600_000, abs=1000)
        frames = list(container.decode(video=0))
    assert np.allclose([frame.time for frame in frames], times)
    assert np.abs(frames[0].to_ndarray(format="rgb24")[9, 9] - np.array([200, 60, 30])).max() < 5


def test_labelled_frames_are_loaded_by_number(tmp_path):
    path = encode(tmp_path / "a.mp4", 12)
    refs = [ImageRef(path, frame) for frame in (9, 2, 9, 0)]
    assert {position: number(image) for position, image in load_images(refs)} == {0: 9, 1: 2, 2: 9, 3: 0}
    with pytest.raises(AlulaError, match="no frame 12"):
        list(load_images([ImageRef(path, 12)]))


QUIET_X265 = "log-level=none:pools=none"


@pytest.mark.parametrize("rate", [30, 60, Fraction(30_000, 1001)])
@pytest.mark.parametrize(("name", "layout"), [("a.h264", "h264"), ("a.264", "h264"), ("a.h265", "hevc")])
def test_a_raw_stream_runs_at_the_rate_that_it_states(tmp_path, name, layout, rate):
    codec, options = ("libx265", {"x265-params": QUIET_X265}) if layout == "hevc" else ("libx264", {})
    path = encode_frames(tmp_path / name, yuv(map(picture, range(6))), codec, rate, layout, options)
    assert is_video(path) and video_info(path, fps=10).fps == pytest.approx(rate)
    assert np.allclose([frame.time for frame in read_frames(path, fps=10)], np.arange(6) / float(rate))


@pytest.mark.parametrize(
    ("name", "layout", "codec", "pixels", "options"),
    [
        ("a.hevc", "hevc", "libx265", "yuv420p", {"x265-params": f"{QUIET_X265}:vui-timing-info=0"}),
        ("a.mjpeg", "mjpeg", "mjpeg", "yuvj420p", {}),
        ("a.mjpg", "mpjpeg", "mjpeg", "yuvj420p", {}),
    ],
)
def test_a_stream_that_states_no_rate_is_timed_only_by_the_caller(tmp_path, name, layout, codec, pixels, options):
    path = encode_frames(tmp_path / name, yuv(map(picture, range(6)), pixels), codec, 30, layout, options)
    assert video_info(path).fps is None and video_info(path, fps=10).fps == 10
    assert [np.isnan(frame.time) for frame in read_frames(path)] == [True] * 6
    assert [(frame.index, frame.time) for frame in read_frames(path, 0.2, 0.4, fps=10)] == [(2, 0.2), (3, 0.3)]
    with pytest.raises(AlulaError, match="--fps"):
        list(read_frames(path, end=1))


@pytest.mark.parametrize("fps", [0, -1, np.nan, np.inf])
def test_a_rate_must_be_a_positive_number(tmp_path, fps):
    with pytest.raises(AlulaError, match="--fps"):
        video_info(encode(tmp_path / "a.mp4", 2), fps)


@pytest.mark.parametrize(
    ("name", "layout", "codec"),
    [("a.MOD", "vob", "mpeg2video"), ("a.TOD", "mpegts", "mpeg2video"), ("a.dv", "dv", "dvvideo")],
)
def test_camcorder_files_are_read(tmp_path, name, layout, codec):
    frames = yuv(np.full((576, 720, 3), 40 * index, np.uint8) for index in range(4))
    path = encode_frames(tmp_path / name, frames, codec, layout=layout)
    frames = list(read_frames(path))
    assert is_video(path) and video_info(path).fps == 25
    assert np.allclose([frame.time for frame in frames], np.arange(4) / 25)
    assert np.allclose([frame.image.mean() for frame in frames], [0, 40, 80, 120], atol=3)


def test_a_playlist_under_a_video_s_name_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for name in ("a.mp4", "a.m3u8"):
            (tmp_path / name).write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
            with pytest.raises(AlulaError, match=name):
                video_info(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_tags_in_an_old_encoding_do_not_stop_a_video(tmp_path):
    path = encode(tmp_path / "a.mkv", 3, metadata={"title": "Mxller"})
    patch(path, b"Mxller", 0, "Müller".encode("latin-1"))
    assert video_info(path).fps == 25 and len(list(read_frames(path))) == 3


@pytest.mark.parametrize(("tag", "rate"), [("120.000000", 120), ("0", None), ("nan", None), ("fast", None)])
def test_android_states_the_rate_of_slow_motion(tmp_path, tag, rate):
    tags, options = {"com.android.capture.fps": tag}, {"movflags": "use_metadata_tags"}
    info = video_info(encode(tmp_path / "a.mp4", 2, metadata=tags, options=options))
    assert (info.fps, info.capture_fps) == (25, rate)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_stream_that_starts_late_says_by_how_much(tmp_path, name):
    path = encode(tmp_path / name, milliseconds=range(300, 780, 40))
    assert video_info(path).start == pytest.approx(0.3)
    assert np.allclose([frame.time for frame in read_frames(path)], np.arange(12) / 25)


def test_a_repeated_timestamp_shifts_no_other_frame(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("mjpeg", rate=25, width=64, height=48, pix_fmt="yuvj420p")
        packets = [packet for frame in yuv(map(picture, range(6)), "yuvj420p") for packet in stream.encode(frame)]
        for packet, stamp in zip(packets + stream.encode(), [0, 1, 1, 2, 3, 4], strict=True):
            packet.pts = packet.dts = stamp
            container.mux(packet)
    assert np.allclose([frame.time for frame in read_frames(tmp_path / "a.mkv")], [0, 0.04, 0.06, 0.08, 0.12, 0.16])


def trimmed(path, first, count):
    """60 frames with a keyframe in every 10, and an edit list that shows only some."""
    with av.open(str(path), "w", options={"movflags": "faststart", "video_track_timescale": "1000"}) as container:
        stream = container.add_stream("libx264", rate=25, options={"g": "10", "bf": "0"}, width=64, height=48)
        for frame in [*yuv(map(picture, range(60))), None]:
            container.mux(stream.encode(frame))
    patch(path, b"elst", 12, struct.pack(">2I", count * 40, first * 40))
    return path


@pytest.mark.parametrize(("first", "count"), [(0, 15), (25, 35), (23, 11)])
def test_a_clip_trimmed_by_an_edit_list_is_whole(tmp_path, first, count):
    path = trimmed(tmp_path / "a.mp4", first, count)
    frames = list(read_frames(path))
    assert [number(frame.image) for frame in frames] == list(range(first, first + count))
    assert np.allclose([frame.time for frame in frames], np.arange(count) / 25)
    assert video_info(path).frames == count


def test_a_trimmed_clip_that_is_also_cut_short_is_reported(tmp_path):
    path = trimmed(tmp_path / "a.mp4", 25, 35)
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux()][-8]
    path.write_bytes(path.read_bytes()[:end])
    assert len(read_what_is_there(path)[0]) == 28


def squeezed_disc(path, aspect):
    """A disc 40 pixels across at (60, 45) of 120x90, stored at half the width or height."""
    shown = cv2.circle(np.zeros((90 * 2, 120 * 2, 3), np.uint8), (120, 90), 40, (255, 255, 255), -1)
    stored = cv2.resize(shown, (60, 90) if aspect > 1 else (120, 45), interpolation=cv2.INTER_AREA)
    return encode_frames(path, yuv([stored], "yuv444p"), sample_aspect_ratio=aspect)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(("aspect", "stored"), [(Fraction(2), (60, 90)), (Fraction(1, 2), (120, 45))])
def test_anamorphic_video_gets_square_pixels(tmp_path, name, aspect, stored):
    path = squeezed_disc(tmp_path / name, aspect)
    image = next(read_frames(path)).image
    rows, columns = np.nonzero(image[..., 1] > 127)
    assert image.shape == (90, 120, 3) and anamorphic_stretch(path) == (stored, (120, 90))
    assert np.allclose([columns.mean(), rows.mean()], [59.75, 44.75], atol=0.3)
    assert columns.std() == pytest.approx(rows.std(), rel=0.03)


def test_anamorphic_video_is_stretched_before_it_is_turned(tmp_path):
    path = squeezed_disc(tmp_path / "a.mov", Fraction(2))
    set_matrix(path, (0, 1, -1, 0))
    assert next(read_frames(path)).image.shape == (120, 90, 3) and anamorphic_stretch(path) == ((90, 60), (90, 120))


def test_labels_made_on_stored_anamorphic_pixels_are_refused(tmp_path):
    path = squeezed_disc(tmp_path / "a.mp4", Fraction(2))
    with pytest.raises(AlulaError, match="not square"):
        list(load_images([ImageRef(path, 0, width=60, height=90)]))


@pytest.mark.parametrize(
    ("size", "unsized_are_stored", "moves"),
    [((60, 90), False, True), ((), True, True), ((), False, False), ((120, 90), True, False)],
)
def test_labels_move_between_stored_and_shown_pixels(tmp_path, size, unsized_are_stored, moves):
    anamorphic, square = squeezed_disc(tmp_path / "a.mp4", Fraction(2)), encode(tmp_path / "b.mp4", 2)
    skeleton = load_skeleton("bird")
    labels = Labels(
        np.full((2, len(skeleton), 2), (29.5, 40)),
        np.ones((2, len(skeleton))),
        np.full((2, 4), (-0.5, -0.5, 59.5, 89.5)),  # the whole stored picture
        skeleton,
        images=[ImageRef(anamorphic, 0, *size), ImageRef(square, 0)],
        image_index=np.arange(2),
    )
    shown = on_shown_pixels(labels, unsized_are_stored)
    assert shown.keypoints[:, 0].tolist() == [[59.5 if moves else 29.5, 40], [29.5, 40]]
    assert shown.boxes[0].tolist() == [-0.5, -0.5, 119.5 if moves else 59.5, 89.5]
    assert len(list(load_images(shown.images))) == 2
    assert np.array_equal(on_shown_pixels(shown, unsized_are_stored).keypoints, shown.keypoints)
    stored = on_stored_pixels(shown)
    assert stored.keypoints[:, 0].tolist() == [[29.5 if moves else 14.5, 40], [29.5, 40]]
    assert (stored.images[0].width, stored.images[0].height) == (60, 90)


def test_pixels_that_are_all_but_square_are_left_alone(tmp_path):
    frames = yuv([np.zeros((16, 640, 3), np.uint8)])
    path = encode_frames(tmp_path / "a.mp4", frames, sample_aspect_ratio=Fraction(321, 320))
    assert next(read_frames(path)).image.shape == (16, 640, 3) and anamorphic_stretch(path) is None
    assert anamorphic_stretch(tmp_path / "absent.mp4") is None


@pytest.mark.parametrize(("order", "first_row"), [("tff", 0), ("bff", 1)])
def test_interlaced_video_shows_each_frame_at_its_first_field(tmp_path, order, first_row):
    images = np.zeros((6, 64, 192, 3), np.uint8)
    for field in range(12):  # a bar that moves 14 pixels a field
        images[field // 2, (first_row + field) % 2 :: 2, 14 * field + 8 : 14 * field + 20] = 255
    graph = av.filter.Graph()
    source = graph.add_buffer(width=192, height=64, format="yuv420p", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
    flagged = [graph.vpush(frame) or graph.vpull() for frame in yuv(images)]
    path = encode_frames(tmp_path / "a.mts", flagged, options={"flags": "+ildct+ilme", "crf": "8"})
    frames = list(read_frames(path))
    assert np.allclose([frame.time for frame in frames], np.arange(6) / 25)
    for frame in frames:
        bar = np.zeros((64, 192), bool)
        bar[:, 28 * frame.index + 8 : 28 * frame.index + 20] = True
        assert np.mean((frame.image[..., 1] > 127) != bar) < 0.002
    assert np.array_equal(next(read_chosen(path, [3])).image, frames[3].image)


@pytest.mark.parametrize("matrix", [0, 3, 8, 10, 11, 14])
def test_a_colour_matrix_that_ffmpeg_refuses_still_decodes(tmp_path, matrix):
    path = encode_frames(tmp_path / "a.mkv", yuv(map(picture, range(3))), "ffv1", colorspace=matrix)
    frames = list(read_frames(path))
    assert [number(frame.image) for frame in frames] == [0, 1, 2]
    assert np.abs(frames[2].image[4, 4] - np.array([255, 0, 0])).max() < 30


def test_pixels_that_cannot_be_converted_are_that_file_s_error(tmp_path, monkeypatch):
    class Refusing:
        def reformat(self, *_, **__):
            raise av.error.InvalidDataError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("alula.media.display.VideoReformatter", Refusing)
    frames, message = read_what_is_there(encode(tmp_path / "a.mp4", 3))
    assert not frames and "cannot be converted" in message


# From ITU-R BT.2408: the signals of black, a grey card, white paper and the peak. Then BT.709's red, 87 nits strong.
@pytest.mark.parametrize(
    ("transfer", "greys", "red"),
    [(18, [0, 0.38, 0.75, 1], (0.518, 0.207, 0.114)), (16, [0, 0.38, 0.58, 0.752], (0.449, 0.261, 0.172))],
)
def test_hdr_video_is_tone_mapped(tmp_path, transfer, greys, red):
    signal = np.array([[[grey] * 3 for grey in greys] + [red]]).repeat(16, 0).repeat(16, 1)
    luma = signal @ [0.2627, 0.678, 0.0593]
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    frame = av.VideoFrame(80, 16, "yuv444p10le")
    for plane, codes in zip(frame.planes, [64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red], strict=True):
        plane.update(np.pad(codes.round().astype("<u2"), [(0, 0), (0, plane.line_size // 2 - 80)]).tobytes())
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    path = encode_frames(tmp_path / "a.mov", [frame], options={"crf": "1"}, **tags)
    black, grey, paper, peak, red = next(read_frames(path)).image[8, 8::16].astype(int)
    assert black.max() < 4 and np.abs(grey - 105).max() < 6  # as an ordinary camera gives a grey card
    assert 215 < paper.min() <= paper.max() < 240 and peak.min() > 250
    assert abs(red[0] - 179) < 6 and red[1:].max() < 25


def test_deep_grey_video_keeps_one_brightness_scale(tmp_path):
    images = np.full((40, 32, 32), 800, np.uint16)
    images[30:, :8, :8] = 4000
    frames = [av.VideoFrame.from_ndarray(image, format="gray16le") for image in images]
    path = encode_frames(tmp_path / "a.mkv", frames, "ffv1")
    assert {frame.image[20, 20, 0] for frame in read_frames(path)} == {round(800 / 4095 * 255)}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("limit", "count"), [(0, 1), (0, 60), (2000, 1), (50_000, 60)])
def test_a_full_disk_is_a_plain_error(tmp_path, limit, count):
    script = f"""
import resource, sys
import numpy as np
from alula.media.encoding import VideoWriter
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    with VideoWriter(sys.argv[1]) as writer:
        for index in range({count}):
            writer.write(np.random.default_rng(index).integers(0, 255, (128, 128, 3), np.uint8), index / 25)
except OSError as error:
    print(type(error) is OSError, error.errno, error.__suppress_context__)
del writer
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "a.mp4"], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["True", str(errno.EFBIG), "True"], "")
