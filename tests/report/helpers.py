"""Making sources, and reading what Chromium shows."""

import io

import numpy as np
from PIL import Image

from alula.formats.run import Source

NO_TIME = np.nan


def pixels(page, selector):
    return np.array(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB"))


def spot(picture, colour):
    return np.median(np.argwhere((picture == colour).all(-1)), axis=0)[::-1]


def totals(page):
    return [int(text.replace(",", "")) for text in page.locator("#totals dd").all_text_contents()]


def photo(name, **fields):
    return Source(name=name, frames=1, width=80, height=80, **fields)


def video(name, frames, **fields):
    return Source(name=name, kind="video", frames=frames, **{"width": 80, "height": 80} | fields)


def grey_of(frame):
    """The level that tells a test video's frames apart."""
    return 20 + 10 * frame


def comes_to_show(page, frame, selector="#video", looks=30):
    """Whether the picture's pixels are those of `frame`. The screen trails a seek, so it is looked at repeatedly."""
    if selector == "#video":
        page.wait_for_function("video.readyState >= 2 && !video.seeking")
    pictures = (pixels(page, selector).astype(int) for _ in range(looks))
    return any(abs(p[len(p) // 2, p.shape[1] // 2, 1] - grey_of(frame)) < 4 for p in pictures)
