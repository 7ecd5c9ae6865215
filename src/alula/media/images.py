"""Photos as upright 8-bit RGB arrays."""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.limits import MAX_PIXELS
from alula.media.brightness import HDR_TRANSFERS, to_8_bits, tone_map

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".jp2", ".avif"}
    | {".apng", ".heic", ".heif", ".hif"}
)
_LIMIT_LOCK = threading.Lock()
# Each format with its Pillow plugin. Naming them keeps Pillow away from those that start other programs, such as EPS.
_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "TIFF": "Tiff",
    "WEBP": "WebP",
    "BMP": "Bmp",
    "GIF": "Gif",
    "PPM": "Ppm",
    "JPEG2000": "Jpeg2K",
    "AVIF": "Avif",
}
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
OPENCV_DEEP = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def read_image(path: str | Path, data: bytes | None = None) -> np.ndarray:
    """Read a photo as a viewer shows it.

    Args:
        path: The file. Of a stack or an animation, the first frame is read.
        data: An encoded image to decode instead; `path` then only names it in messages.

    Returns:
        An (H, W, 3) array of 8-bit RGB, turned as the EXIF tag says.

    Raises:
        AlulaError: If the file is missing, damaged, of an unknown format or past the limit on pixels.
    """
    return to_rgb(read_pixels(path, data))


def read_pixels(path: str | Path, data: bytes | None = None) -> np.ndarray:
    """Upright grey, RGB or RGBA, at the file's own depth."""
    with open_image(path, data) as image:
        if not (image.mode[0] in "IF" or has_deep_colour(image)) or image.format == "HEIF":
            return current_pixels(image)
        deep = cv2.imdecode(np.frombuffer(data or Path(path).read_bytes(), np.uint8), OPENCV_DEEP)
        if deep is None:
            raise OSError("its pixels are damaged")
        return deep[..., ::-1] if deep.ndim == 3 else deep


def current_pixels(image: Image.Image) -> np.ndarray:
    """The page or frame that an open image is at, as upright grey, RGB or RGBA."""
    if image.format == "TIFF" and image.width * image.height > _pillows_limit():
        # Pillow applies its own limit again when it allocates a TIFF's pixels, unless they are there already.
        tags = image.getexif()
        image.im = Image.new(image.mode, (tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]), None).im
    mode = "RGBA" if image.has_transparency_data else "RGB"
    plain = image if image.mode == mode or image.mode[0] in "IF" else image.convert(mode)
    turn = _TURNS.get(_orientation(image))
    pixels = np.array(plain if turn is None else plain.transpose(turn))
    colour = image.info.get("nclx_profile") if image.format == "HEIF" else None
    if colour and colour["transfer_characteristics"] in HDR_TRANSFERS:
        return tone_map(to_rgb(pixels), colour["transfer_characteristics"], colour["color_primaries"])
    return pixels


def has_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow would keep only the high byte of 16-bit colour, which leaves 12-bit data nearly black."""
    tiles = getattr(image, "tile", ())
    return image.mode[0] not in "IF" and image.format in ("PNG", "TIFF") and any(";16" in str(t.args) for t in tiles)


def write_image(path: str | Path, image: np.ndarray) -> None:
    """Save a picture, replacing any file of that name in one step.

    Args:
        path: The file. Its suffix names the format, and missing folders are made.
        image: An (H, W, 3) array of 8-bit RGB.

    Raises:
        OSError: If the file cannot be written.
    """
    with atomic_write(Path(path)) as temporary:
        Image.fromarray(image).save(temporary, quality=90)


def image_size(path: str | Path, data: bytes | None = None) -> tuple[int, int]:
    """The upright width and height, from the header."""
    with open_image(path, data) as image:
        return (image.height, image.width) if _orientation(image) in (5, 6, 7, 8) else image.size


def is_stored_upright(path: str | Path) -> bool:
    """Whether other tools, which ignore EXIF rotation, show the photo as we do."""
    with open_image(path) as image:
        return bool(image.getexif().get(ExifTags.Base.Orientation, 1) == 1)


def image_date(path: str | Path) -> str | None:
    """When the photo was taken, in ISO 8601, by the camera's clock."""
    with open_image(path) as image:
        exif = image.getexif()
        tags = exif.get_ifd(ExifTags.IFD.Exif)
    stamp = tags.get(ExifTags.Base.DateTimeOriginal) or exif.get(ExifTags.Base.DateTimeOriginal)
    stamp = stamp or exif.get(ExifTags.Base.DateTime)
    text = f"{stamp}{tags.get(ExifTags.Base.OffsetTimeOriginal, '')}".replace("\0", "")
    try:
        return datetime.fromisoformat(text.replace(":", "-", 2).strip(" :")).isoformat()
    except ValueError:
        return None


def to_rgb(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Grey, RGB or RGBA of any depth as 8-bit RGB. Transparent parts become white.

    Deeper pixels are scaled from `white`, or else from their own `white_level`.
    """
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or pixels.size == 0:
        raise AlulaError(f"expected an image of shape (height, width, 3), not {pixels.shape}")
    if pixels.dtype != np.uint8:
        pixels = to_8_bits(pixels, white)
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
def open_image(path: str | Path, data: bytes | None = None) -> Iterator[Image.Image]:
    """The image with only its header read. Whatever goes wrong inside the block becomes an `AlulaError`."""
    with naming_errors(path), Path(path).open("rb") if data is None else io.BytesIO(data) as file:
        with _without_pillows_limit():
            image = _identify(file)
        if image is None:
            raise AlulaError(f"{path}: not an image in a known format")
        check_size(*image.size, path)
        if image.format == "TIFF" and _has_deep_planes(image):
            raise AlulaError(f"{path}: holds 16-bit colour plane by plane, which cannot be read; save it as PNG")
        yield image


@contextmanager
def naming_errors(source: object) -> Iterator[None]:
    try:
        yield
    except AlulaError:
        raise
    except Exception as error:  # on damaged data, Pillow raises nearly every kind
        raise AlulaError(f"{source}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _pillows_limit() -> int:
    with _LIMIT_LOCK:
        return Image.MAX_IMAGE_PIXELS or MAX_PIXELS


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Its limit on pixels is below ours, and one for the whole process. So it is lifted only to read a header."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _identify(file: IO[bytes]) -> Image.Image | None:
    """`Image.open` for our formats alone."""
    start = file.read(16)
    for name, plugin in _PLUGINS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        read_header, accepts = Image.OPEN[name]
        if accepts and accepts(start) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how a plugin declines a file
                return read_header(file, "")
    if start[4:8] == b"ftyp":
        from pillow_heif import HeifImageFile  # used directly: registering it would change Pillow for everyone

        file.seek(0)
        with suppress(SyntaxError):
            return HeifImageFile(file)
    return None


def _has_deep_planes(tiff: Image.Image) -> bool:
    """Pillow and OpenCV both scramble these."""
    tags = tiff.getexif()
    is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and len(tiff.getbands()) > 1
    return is_planar and bool(np.max(tags.get(ExifTags.Base.BitsPerSample, 8)) > 8)


def _orientation(image: Image.Image) -> Any:
    """Pillow turns a TIFF by itself."""
    return None if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
