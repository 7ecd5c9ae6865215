from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from alula.core.errors import AlulaError
from alula.media import seeking
from alula.media.images import write_image
from alula.media.seeking import FrameSeeker, seek_index
from alula.media.video import read_frames

COUNT = 120
NOISE = np.random.default_rng(0).integers(0, 255, (48, 64 + COUNT, 3), np.uint8)
PICTURES = [NOISE[:, index : index + 64].copy() for index in range(COUNT)]
X264 = "keyint=12:bframes=2:b-adapt=0:scenecut=0"


@pytest.fixture(autouse=True)
def short_memory(monkeypatch):
    monkeypatch.setattr(seeking, "_MOST_KEPT", 4)


def encode(path, codec="libx264", pixels="yuv420p", options=None, stamps=range(COUNT)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options or {"g": "12"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 64, 48, pixels
        for picture, stamp in zip(PICTURES, stamps, strict=True):
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = int(stamp), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def assert_exact(seeker, expected):
    for index in [len(expected) - 1, 61, 60, 59, 48, 47, 36, 0, 100, 101, 13, 12, 11, 85, 84]:
        frame = seeker.read(index, expected[index].time)
        assert np.array_equal(frame.image, expected[index].image), index
        assert frame.time == pytest.approx(expected[index].time, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "settings", "seeks"),
    [
        ("b-frames.mp4", {"options": {"x264-params": X264}}, True),
        ("open-gop.mp4", {"options": {"x264-params": f"{X264}:open-gop=1"}}, True),
        ("interlaced.mp4", {"options": {"x264-params": f"{X264}:tff=1"}}, True),
        ("variable.mkv", {"stamps": np.cumsum(np.arange(COUNT) % 3 + 1)}, True),
        ("camcorder.ts", {"options": {"x264-params": X264}}, True),
        ("hevc.mov", {"codec": "libx265", "options": {"x265-params": "keyint=12:log-level=0:pools=1"}}, True),
        ("mjpeg.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}, True),
        ("xvid.avi", {"codec": "mpeg4"}, True),
        ("h264.avi", {"options": {"x264-params": X264}}, False),
        ("old.mpg", {"codec": "mpeg2video", "options": {"g": "12", "bf": "2"}}, False),
        ("raw.h264", {}, False),
    ],
)
def test_any_frame_equals_the_one_read_in_order(tmp_path, name, settings, seeks):
    path = encode(tmp_path / name, **settings)
    seeker = FrameSeeker(path)
    assert_exact(seeker, list(read_frames(path)))
    if seeks:  # and it never had to fall back on decoding from the start
        assert seek_index(path) is not None and seeker._may_seek
    with pytest.raises(AlulaError, match=f"ends before frame {COUNT}"):
        seeker.read(COUNT)
    assert seeker.read(3).index == 3


def test_numbered_frames_and_stacks(tmp_path):
    for index, picture in enumerate(PICTURES):
        write_image(tmp_path / "frames" / f"{index}.png", picture)
    first, *others = map(Image.fromarray, PICTURES)
    for name in ("stack.tif", "animation.gif"):
        first.save(tmp_path / name, save_all=True, append_images=others)
    for name in ("frames", "stack.tif", "animation.gif"):
        assert_exact(FrameSeeker(tmp_path / name), list(read_frames(tmp_path / name)))


def test_a_frame_that_cannot_be_decoded_does_not_shift_the_later_ones(tmp_path):
    path = encode(tmp_path / "damaged.avi", "mjpeg", "yuvj420p")
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux())[30])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    expected = []
    with pytest.raises(AlulaError, match="1 damaged"):
        expected.extend(read_frames(path))
    assert len(expected) == COUNT - 1
    assert_exact(FrameSeeker(path), expected)
