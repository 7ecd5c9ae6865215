import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.media.images import read_image
from alula.media.sources import is_frame, is_video, load_images
from alula.media.video import read_frames, video_info

PAGES = np.array([np.full((24, 32), 20 * index, np.uint8) for index in range(8)])


def number(image):
    assert image.shape == (24, 32, 3) and image.dtype == np.uint8
    return round(image[12, 16, 0] / 20)


def numbers(path):
    return [number(frame.image) for frame in read_frames(path)]


def times(path, **options):
    return [frame.time for frame in read_frames(path, **options)]


def save(path, pages=PAGES, **options):
    first, *rest = (Image.fromarray(page).convert("RGB") for page in pages)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.avif"])
def test_an_animation_keeps_its_own_timing(tmp_path, name):
    path = save(tmp_path / name, PAGES[:4], duration=[40, 200, 60, 100])
    assert is_video(path) and numbers(path) == [0, 1, 2, 3]
    assert times(path, fps=5) == pytest.approx([0, 0.04, 0.24, 0.3])
    assert (video_info(path, 5).fps, video_info(path).frames) == (pytest.approx(10), 4)
    assert [number(frame.image) for frame in read_frames(path, start=0.2)] == [2, 3]


def test_the_still_of_an_animated_png_is_no_frame(tmp_path):
    assert numbers(save(tmp_path / "a.png", PAGES[:4], duration=50, default_image=True)) == [1, 2, 3]


@pytest.mark.parametrize(("name", "options"), [("a.gif", {}), ("a.tif", {}), ("a.TIFF", {"compression": "tiff_lzw"})])
def test_a_stack_without_a_rate_is_timed_only_by_the_caller(tmp_path, name, options):
    path = save(tmp_path / name, **options)
    assert numbers(path) == list(range(8)) and np.isnan(times(path)).all() and video_info(path).fps is None
    assert times(path, fps=4) == [index / 4 for index in range(8)]
    with pytest.raises(AlulaError, match="--fps"):
        times(path, start=0.5)


@pytest.mark.parametrize(
    ("notes", "fps"),
    [
        ({"finterval": 0.02}, 50),
        ({"finterval": 5, "tunit": "ms", "fps": 7}, 200),
        ({"fps": 12.5}, 12.5),
        ({"finterval": 0}, None),
    ],
)
def test_imagej_states_the_rate(tmp_path, notes, fps):
    tifffile.imwrite(tmp_path / "a.tif", PAGES, imagej=True, metadata={"axes": "TYX", **notes})
    assert video_info(tmp_path / "a.tif").fps == fps
    assert times(tmp_path / "a.tif", fps=1)[3] == pytest.approx(3 / (fps or 1))


def test_a_stack_that_tifffile_wrote_for_imagej_is_whole(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PAGES, imagej=True)
    assert numbers(tmp_path / "a.tif") == list(range(8))


def test_the_channels_of_an_imagej_stack_are_no_frames(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PAGES.reshape(4, 2, 24, 32), imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "b.tif", PAGES[:3], imagej=True, metadata={"axes": "CYX"})
    assert numbers(tmp_path / "a.tif") == [0, 2, 4, 6] and not is_video(tmp_path / "b.tif")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "pages", [PAGES, PAGES.astype(np.uint16) * 16, PAGES.astype(np.float32) / 255, np.stack([PAGES] * 3, -1)]
)
def test_an_imagej_stack_that_describes_only_its_first_page_is_whole(tmp_path, pages, order):
    axes = "TYXS"[: pages.ndim]
    tifffile.imwrite(tmp_path / "a.tif", pages, imagej=True, truncate=True, byteorder=order, metadata={"axes": axes})
    assert is_video(tmp_path / "a.tif") and numbers(tmp_path / "a.tif") == list(range(8))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("kind", "colour"), [("<u2", False), (">u2", False), ("<u2", True), ("<f4", False), (">f4", False)]
)
def test_a_deep_stack_keeps_one_brightness_scale(tmp_path, kind, colour, compression):
    pages = PAGES * 16.0  # the first four fit into 10 bits
    pages[2, 1, 1] = 65535
    pages = np.stack([pages, pages / 2, pages * 0], -1) if colour else pages
    photometric = "rgb" if colour else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", pages.astype(kind), photometric=photometric, compression=compression)
    assert numbers(tmp_path / "a.tif") == list(range(8))


@pytest.mark.parametrize("flag", [0, 1])
def test_thumbnails_and_pyramids_leave_a_photo_a_photo(tmp_path, flag):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(PAGES[5])
        tiff.write(PAGES[5, ::2, ::2], subfiletype=flag)
        tiff.write(PAGES[5, ::4, ::4], subfiletype=flag)
    assert not is_video(tmp_path / "a.tif") and number(read_image(tmp_path / "a.tif")) == 5


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_jpeg_with_a_second_picture_is_a_photo(tmp_path, name):
    assert not is_video(save(tmp_path / name, PAGES[:2], format="MPO"))


def test_labels_get_their_own_page(tmp_path):
    stack, photo = save(tmp_path / "stack.tif"), save(tmp_path / "photo.tif", PAGES[5:6])
    refs = [ImageRef(stack, 7), ImageRef(photo, 3), ImageRef(stack, 0), ImageRef(stack, 3), ImageRef(stack)]
    assert {position: number(image) for position, image in load_images(refs)} == {0: 7, 1: 5, 2: 0, 3: 3, 4: 0}
    assert [is_frame(ref) for ref in refs] == [True, False, True, True, False]
    with pytest.raises(AlulaError, match="no frame 8"):
        list(load_images([ImageRef(stack, 8)]))


def test_a_file_that_is_replaced_is_looked_at_again(tmp_path):
    assert not is_video(save(tmp_path / "a.tif", PAGES[:1]))
    assert is_video(save(tmp_path / "a.tif"))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File")
@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tif", "imagej.tif"])
def test_a_stack_that_is_cut_short_gives_its_good_frames_and_then_says_so(tmp_path, name):
    pages, path, frames = PAGES.copy(), tmp_path / name, []
    pages[:, :8] = np.random.default_rng(0).integers(0, 255, (8, 8, 32))
    if name == "imagej.tif":
        tifffile.imwrite(path, pages, imagej=True, metadata={"axes": "TYX"})
    else:
        save(path, pages)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.raises(AlulaError, match=name):
        frames.extend(read_frames(path))
    assert is_video(path) and len(frames) >= 4 and [number(frame.image) for frame in frames] == [*range(len(frames))]


@pytest.mark.parametrize("pages", [PAGES, PAGES[..., None], np.stack([PAGES] * 3, -1), PAGES / 255])
def test_a_numpy_video_is_read(tmp_path, pages):
    np.save(tmp_path / "a.npy", pages)
    assert is_video(tmp_path / "a.npy") and numbers(tmp_path / "a.npy") == list(range(8))
    assert [number(image) for _, image in load_images([ImageRef(tmp_path / "a.npy", 6)])] == [6]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_other_numpy_files_are_refused_and_never_unpickled(tmp_path):
    trap = np.full((2, 8, 8), Trap(tmp_path / "sprung"), object)
    for array in (trap, np.zeros((9, 12, 2)), np.zeros((0, 8, 8)), np.zeros((2, 8, 8), "U1")):
        np.save(tmp_path / "a.npy", array)
        assert not is_video(tmp_path / "a.npy")
        with pytest.raises(AlulaError, match=r"a\.npy"):
            list(read_frames(tmp_path / "a.npy"))
    assert not (tmp_path / "sprung").exists()


def test_asking_whether_it_is_a_video_never_fails_or_waits(tmp_path):
    (tmp_path / "text.gif").write_text("GIF89a")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.tif")
    assert not any(is_video(tmp_path / name) for name in ["text.gif", "pipe.tif", "absent.png", "\0.png", "a" * 999])
