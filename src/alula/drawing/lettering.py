"""Text as pixels, in DejaVu Sans. It has Latin, Greek and Cyrillic among others, where OpenCV 4 has only ASCII."""

import unicodedata
from functools import lru_cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_FONT_FILE = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
_CAPITAL_HEIGHT = 0.73  # of the font's size
_NOT_A_CHARACTER = "\uffff"  # drawn as the box that stands for any missing letter
_RIGHT_TO_LEFT = ("R", "AL")


@lru_cache(maxsize=256)
def text_mask(text: str, height: int) -> np.ndarray:
    """One line with a margin, as (H, W) ink from 0 to 255. `height` is that of a capital letter, in pixels."""
    font, margin = _font(height), height // 3 + 1
    mask = Image.new("L", (round(font.getlength(text)) + 2 * margin, height + 2 * margin))
    ImageDraw.Draw(mask).text((margin, margin + height), text, fill=255, font=font, anchor="ls")
    return np.asarray(mask)


@lru_cache(maxsize=256)
def can_write(text: str) -> bool:
    """Whether the font has every letter, and Pillow can put them in their order."""
    height = 12
    is_right_to_left = any(unicodedata.bidirectional(letter) in _RIGHT_TO_LEFT for letter in text)
    if not text.isprintable() or (is_right_to_left and _font(height).layout_engine != ImageFont.Layout.RAQM):
        return False
    missing = bytes(_font(height).getmask(_NOT_A_CHARACTER))
    return all(bytes(_font(height).getmask(letter)) != missing for letter in text)


@lru_cache(maxsize=16)
def _font(height: int) -> ImageFont.FreeTypeFont:
    path = distribution("matplotlib").locate_file(_FONT_FILE)  # importing Matplotlib would slow every run's start
    return ImageFont.truetype(str(path), height / _CAPITAL_HEIGHT)
