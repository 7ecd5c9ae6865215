import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.media.images import image_date, image_size, is_stored_upright, read_image, to_rgb, write_image
from alula.media.sources import load_images

# Four flat patches, so that any turn, mirror or swap of channels shows, and JPEG changes little.
PATCHES = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
PICTURE = PATCHES.repeat(16, 0).repeat(32, 1)
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def close(image, expected):
    return image.dtype == np.uint8 and image.shape == expected.shape and np.abs(image - expected.astype(int)).mean() < 6


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_photos_are_read_upright(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = orientation
    Image.fromarray(STORED[orientation](PICTURE)).save(path, exif=exif, quality=100)
    assert close(read_image(path), PICTURE)
    assert image_size(path) == (64, 32) and is_stored_upright(path) == (orientation == 1)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.jpg"), ("1", "a.png"), ("LA", "a.png"), ("P", "a.gif"), ("CMYK", "a.jpg"), ("RGBA", "鳥.PNG")],
)
def test_every_colour_mode_becomes_rgb(tmp_path, mode, name):
    image = Image.fromarray(PICTURE).convert(mode)
    image.save(tmp_path / name, quality=100)
    assert close(read_image(tmp_path / name), np.array(image.convert("RGB")))


def test_what_is_transparent_is_white(tmp_path):
    Image.fromarray(np.dstack([PICTURE, np.zeros((32, 64), np.uint8)])).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == 255).all()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("grey", [False, True])
def test_deep_images_keep_their_contrast(tmp_path, suffix, bits, grey):
    expected = PICTURE[..., :1].repeat(3, 2) // 5 * 4 if grey else PICTURE // 5 * 4
    deep = (expected / 255 * (2**bits - 1)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), deep[..., 0] if grey else deep[..., ::-1])
    assert close(read_image(tmp_path / f"a{suffix}"), expected)


def test_writing_keeps_the_order_of_channels(tmp_path):
    write_image(tmp_path / "照片/a.png", PICTURE)
    assert Image.open(tmp_path / "照片/a.png").getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-200], lambda data: b"text" + data])
def test_a_broken_photo_is_named(tmp_path, damage):
    path = tmp_path / "trap.jpg"
    write_image(path, np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(AlulaError, match=r"trap\.jpg"):
        read_image(path)


@pytest.mark.parametrize("side", [15_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(AlulaError, match="limit"):
        read_image(tmp_path / "a.pgm")


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({36867: "2024:05:06 07:08:09"}, "2024-05-06T07:08:09"),
        ({36867: "2024:05:06 07:08:09", 36881: "+02:00"}, "2024-05-06T07:08:09+02:00"),
        ({36867: "2024:05:06 07:08:09", 36881: "   :  "}, "2024-05-06T07:08:09"),
        ({36867: "0000:00:00 00:00:00"}, None),
        ({}, None),
    ],
)
def test_the_capture_date_is_read(tmp_path, tags, date):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update(tags)
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", exif=exif)
    assert image_date(tmp_path / "a.jpg") == date


def test_labels_made_on_the_unturned_photo_are_refused(tmp_path):
    write_image(tmp_path / "a.png", PICTURE)
    with pytest.raises(AlulaError, match="rotation"):
        list(load_images([ImageRef(tmp_path / "a.png", width=32, height=64)]))


@pytest.mark.parametrize("orientation", [1, 2, 6])
def test_heic_is_read_upright_with_its_date(tmp_path, orientation):
    exif = Image.Exif()
    exif[274], exif[306] = orientation, "2024:05:06 07:08:09"
    heif = pillow_heif.from_pillow(Image.fromarray(STORED[orientation](PICTURE)))
    heif.save(tmp_path / "a.HEIC", exif=exif.tobytes(), quality=-1, chroma=444)
    assert close(read_image(tmp_path / "a.HEIC"), PICTURE) and image_size(tmp_path / "a.HEIC") == (64, 32)
    assert image_date(tmp_path / "a.HEIC") == "2024-05-06T07:08:09"
    (tmp_path / "cut.heic").write_bytes((tmp_path / "a.HEIC").read_bytes()[:-200])
    with pytest.raises(AlulaError, match=r"cut\.heic"):
        read_image(tmp_path / "cut.heic")


def test_an_hdr_heic_is_tone_mapped(tmp_path):
    paper = pillow_heif.from_pillow(Image.new("RGB", (64, 64), (148, 148, 148)))  # 58% in PQ
    paper.save(tmp_path / "a.hif", color_primaries=9, transfer_characteristics=16, matrix_coefficients=9)
    assert 215 < read_image(tmp_path / "a.hif").mean() < 240


@pytest.mark.parametrize("hot", [np.s_[3, 5], np.s_[0, 0], np.s_[20:22, 40:42]])
@pytest.mark.parametrize("channels", [1, 3])
def test_hot_pixels_do_not_darken_a_deep_image(tmp_path, hot, channels):
    deep = np.full((32, 64, channels), 802, np.uint16)
    deep[hot] = 65535
    cv2.imwrite(str(tmp_path / "a.tif"), deep)
    assert np.array_equal(read_image(tmp_path / "a.tif"), np.where(deep == 802, 200, 255).repeat(3 // channels, 2))


def test_a_small_bright_animal_is_no_hot_pixel():
    night = np.full((600, 800), 100, np.uint16)
    night[50:54, 50:54] = 3212
    assert to_rgb(night)[51, 51, 0] == 200


@pytest.mark.parametrize(("peak", "white"), [(1, 1), (1.02, 1), (3.5, 4), (255, 255), (261.3, 255), (4000, 4095)])
def test_floats_that_overshoot_keep_their_brightness(tmp_path, peak, white):
    pixels = np.full((32, 64), 0.4 * white, np.float32)
    pixels[:8], pixels[20, :3] = peak, (np.nan, -1, np.inf)
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    image = read_image(tmp_path / "a.tif")[..., 0]
    assert list(image[20, :4]) == [0, 0, 255, 102] and image[0, 0] == min(round(255 * peak / white), 255)


def test_deep_colour_in_planes_is_refused_rather_than_scrambled(tmp_path):
    for name, kind in (("shallow.tif", np.uint8), ("deep.tif", np.uint16)):
        tifffile.imwrite(tmp_path / name, PICTURE.transpose(2, 0, 1).astype(kind), photometric="rgb")
    assert np.array_equal(read_image(tmp_path / "shallow.tif"), PICTURE)
    with pytest.raises(AlulaError, match="plane by plane"):
        read_image(tmp_path / "deep.tif")


def test_opacity_does_not_set_the_brightness():
    assert (to_rgb(np.full((8, 8, 4), (802, 802, 802, 65535), np.uint16)) == 200).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})]
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_pillow_s_own_limit_does_not_apply(tmp_path, monkeypatch, name, options, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(STORED[orientation](PICTURE)).save(tmp_path / name, exif=exif, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert close(read_image(tmp_path / name), PICTURE) and Image.MAX_IMAGE_PIXELS == 100


def test_reading_changes_nothing_in_pillow(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(PICTURE)).save(tmp_path / "a.heic")
    (tmp_path / "a.pgm").write_text("P5 14000 14000 255 ")
    script = """
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from alula.media.images import image_size, read_image
import sys
read_image(sys.argv[1])
assert image_size(sys.argv[2]) == (14000, 14000)
assert Image.MAX_IMAGE_PIXELS == limit and ".heic" not in Image.registered_extensions()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.heic", tmp_path / "a.pgm"], check=True)
