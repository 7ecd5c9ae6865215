import cv2
import numpy as np
import pytest
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.media.sequences import numbered_frames
from alula.media.sources import is_video, load_images
from alula.media.video import read_frames, video_info


def fill(folder, names):
    """Each picture is as bright as its place in `names`."""
    for place, name in enumerate(names):
        Image.new("L", (16, 8), place).save(folder / name, "PNG")
    return folder


@pytest.mark.parametrize(
    ("frames", "strays"),
    [
        (["frame1.png", "frame2.png", "frame10.png"], []),
        (["0.jpg", "1.JPG", "2.png"], ["._1.jpg", "3.txt"]),
        (["cam2_09_v1.png", "cam2_10_v1.png", "cam2_11_v1.png"], ["background.png", "mask1.png"]),
        (["t1000_1.png", "t1033_2.png", "t1067_3.png"], []),
    ],
)
def test_numbered_frames_are_found_in_numeric_order(tmp_path, frames, strays):
    fill(tmp_path, frames + strays)
    assert [path.name for path in numbered_frames(tmp_path)] == frames and is_video(tmp_path)
    assert [(frame.image[0, 0, 0], frame.time) for frame in read_frames(tmp_path, fps=2)] == [
        (0, 0),
        (1, 0.5),
        (2, 4.5 if "frame10.png" in frames else 1),
    ]


@pytest.mark.parametrize(
    "names",
    [
        [],
        ["frame1.png"],
        ["heron.png", "gull.png"],
        ["left1.png", "left2.png", "left3.png", "right1.png", "right2.png"],
        ["cam1_1.png", "cam1_2.png", "cam2_1.png", "cam2_2.png"],
        ["1.png", "2.png", "1.jpg", "2.jpg"],
        ["1.png", "2.png", "heron.png", "gull.png"],
    ],
)
def test_other_folders_are_no_sequence(tmp_path, names):
    assert numbered_frames(fill(tmp_path, names)) == [] and not is_video(tmp_path)
    with pytest.raises(AlulaError, match="numbered"):
        video_info(tmp_path)


def test_numbered_stacks_are_no_sequence(tmp_path):
    page = Image.new("L", (16, 8))
    for name in ("trial1.tif", "trial2.tif"):
        page.save(tmp_path / name, save_all=True, append_images=[page])
    assert numbered_frames(tmp_path) == numbered_frames(tmp_path / "absent") == []


@pytest.mark.parametrize(
    ("numbers", "places"),
    [
        ([7, 8, 10, 12, 13], [0, 1, 3, 5, 6]),
        ([0, 10, 20, 40, 50], [0, 1, 2, 4, 5]),
        ([1000, 1033, 1067, 1133, 1168], [0, 1, 2, 4, 5]),  # milliseconds
        ([5, 22, 90, 131, 400], [0, 17, 85, 126, 395]),  # picked for labelling
    ],
)
def test_a_missing_file_shifts_no_later_time(tmp_path, numbers, places):
    frames = list(read_frames(fill(tmp_path, [f"{number}.png" for number in numbers]), fps=10))
    assert [frame.index for frame in frames] == list(range(5))
    assert [frame.time for frame in frames] == [place / 10 for place in places]


def test_without_a_rate_there_is_no_time(tmp_path):
    fill(tmp_path, ["1.png", "2.png", "3.png"])
    assert (video_info(tmp_path).fps, video_info(tmp_path, 30).fps, video_info(tmp_path).frames) == (None, 30, 3)
    assert [np.isnan(frame.time) for frame in read_frames(tmp_path)] == [True] * 3
    assert [image[0, 0, 0] for _, image in load_images([ImageRef(tmp_path, 2)])] == [2]


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(b""), Image.new("L", (9, 9)).save])
@pytest.mark.parametrize("bad", [0, 2])
def test_a_bad_file_is_named_and_costs_only_its_own_frame(tmp_path, spoil, bad):
    spoil(fill(tmp_path, [f"{number}.png" for number in range(4)]) / f"{bad}.png")
    frames = []
    with pytest.raises(AlulaError, match=rf"{bad}\.png"):
        frames.extend(read_frames(tmp_path, fps=1))
    assert [(f.index, f.time, f.image[0, 0, 0]) for f in frames] == [(n, n, n) for n in range(4) if n != bad]


def test_deep_frames_share_one_brightness_scale(tmp_path):
    for number, level in enumerate([200, 800, 4000]):
        cv2.imwrite(str(tmp_path / f"{number}.tif"), np.full((8, 16), level, np.uint16))
    assert [frame.image[0, 0, 0] for frame in read_frames(tmp_path)] == [12, 50, 249]
