"""Photos as upright 8-bit RGB arrays."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.limits import MAX_PIXELS

# Naming the formats keeps Pillow away from those that start other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
# By EXIF orientation. `ImageOps.exif_transpose` also rewrites the other tags, and fails on those of some cameras.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DEPTHS = (8, 10, 12, 14, 16, 32)


def read_image(path: str | Path, data: bytes | None = None) -> np.ndarray:
    """(H, W, 3) RGB, turned as its EXIF tag says. With `data`, that is decoded and `path` only names it."""
    with _opened(path, data) as image:
        if _is_deep(image):
            # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black.
            encoded = np.frombuffer(data or Path(path).read_bytes(), np.uint8)
            deep = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
            if deep is None:
                raise OSError("its pixels are damaged")
            return to_rgb(deep[..., ::-1] if deep.ndim == 3 else deep)
        mode = "RGBA" if image.has_transparency_data else "RGB"
        plain = image if image.mode == mode else image.convert(mode)
        turn = _TURNS.get(_orientation(image))
        return to_rgb(np.array(plain if turn is None else plain.transpose(turn)))


def write_image(path: str | Path, image: np.ndarray) -> None:
    """Save an RGB array in the format that the suffix names."""
    with atomic_write(Path(path)) as temporary:
        Image.fromarray(image).save(temporary, quality=90)


def image_size(path: str | Path, data: bytes | None = None) -> tuple[int, int]:
    """The upright width and height, from the header."""
    with _opened(path, data) as image:
        return (image.height, image.width) if _orientation(image) in (5, 6, 7, 8) else image.size


def image_date(path: str | Path) -> str | None:
    """When the photo was taken, in ISO 8601, by the camera's clock."""
    with _opened(path, None) as image:
        exif = image.getexif()
        tags = exif.get_ifd(ExifTags.IFD.Exif)
    stamp = tags.get(ExifTags.Base.DateTimeOriginal) or exif.get(ExifTags.Base.DateTimeOriginal)
    stamp = stamp or exif.get(ExifTags.Base.DateTime)
    text = f"{stamp}{tags.get(ExifTags.Base.OffsetTimeOriginal, '')}".replace("\0", "")
    try:
        return datetime.fromisoformat(text.replace(":", "-", 2).strip(" :")).isoformat()
    except ValueError:
        return None


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA of any depth as 8-bit RGB. Transparent parts become white.

    Integers are scaled from the smallest usual depth that holds them, so 12 bits stored in 16 keep their contrast.
    Floats up to 1 are scaled from 1.
    """
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or pixels.size == 0:
        raise AlulaError(f"expected an image of shape (height, width, 3), not {pixels.shape}")
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32)).clip(0)
        peak = values.max()
        unit = pixels.dtype.kind in "fb" and peak <= 1
        white = 1 if unit else next((2**bits - 1 for bits in _DEPTHS if peak < 2**bits), peak)
        pixels = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    if channels == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    if channels == 4:
        ink = (255 - pixels[..., :3]).astype(np.uint16) * pixels[..., 3:] // 255
        return (255 - ink).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Shrink by halves first: as smooth as area averaging, and several times faster."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)


def check_size(width: int, height: int, source: object) -> None:
    if width * height > MAX_PIXELS:
        raise AlulaError(f"{source}: {width}x{height} is past the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _opened(path: str | Path, data: bytes | None) -> Iterator[Image.Image]:
    try:
        with Image.open(path if data is None else io.BytesIO(data), formats=_FORMATS) as image:
            check_size(*image.size, path)
            yield image
    except AlulaError:
        raise
    except UnidentifiedImageError:
        raise AlulaError(f"{path}: not an image in a known format") from None
    except Image.DecompressionBombError:
        raise AlulaError(f"{path}: past the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # on damaged data, Pillow raises nearly every kind
        raise AlulaError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _orientation(image: Image.Image) -> Any:
    """Pillow turns a TIFF by itself."""
    return None if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)


def _is_deep(image: Image.Image) -> bool:
    tiles = getattr(image, "tile", ())
    return image.mode[0] in "IF" or (image.format in ("PNG", "TIFF") and any(";16" in str(t.args) for t in tiles))


# Pillow warns at this many pixels and refuses at twice as many. Its default would refuse images within our limit.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
