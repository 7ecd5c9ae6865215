import cv2
import numpy as np
import pytest
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.media.images import image_date, image_size, read_image, write_image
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
    assert image_size(path) == (64, 32)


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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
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
