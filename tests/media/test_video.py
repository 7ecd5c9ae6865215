import struct
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.media.encoding import VideoWriter
from alula.media.sources import load_images
from alula.media.video import read_frames, video_info

NOISE = np.random.default_rng(0).integers(0, 255, (64, 8, 64, 3), np.uint8)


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
        stream = container.add_stream(codec, rate=25, options={"x264-params": "b-adapt=0:bframes=2:crf=12"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, pixels
        tick = stream.codec_context.time_base = Fraction(1, 1000 if milliseconds else 25)
        for index, stamp in enumerate(milliseconds or range(count)):
            frame = av.VideoFrame.from_ndarray(picture(index))
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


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


@pytest.mark.parametrize(("matrix", "turns"), [((0, 1, -1, 0), -1), ((-1, 0, 0, -1), 2), ((0, -1, 1, 0), 1)])
def test_a_phone_video_is_turned_upright(tmp_path, matrix, turns):
    path = encode(tmp_path / "a.mov", 2)
    plain = next(read_frames(path)).image
    a, b, c, d = (value << 16 for value in matrix)
    patch(path, b"tkhd", 44, struct.pack(">5i", a, b, 0, c, d))
    assert np.array_equal(next(read_frames(path)).image, np.rot90(plain, turns))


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
