"""Procedural sky, water and foliage, as RGB images."""

import cv2
import numpy as np

from alula.synthetic.surfaces import mix, smoothstep


def clouds(rng: np.random.Generator, size: tuple[int, int], cells: tuple[int, int], octaves: int = 4) -> np.ndarray:
    """(height, width) fractal noise of about unit spread, whose coarsest grid has `cells` columns and rows."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(octaves):
        grid = rng.standard_normal((cells[1] << octave, cells[0] << octave), np.float32)
        total += 0.55**octave * cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)
    return total


def sky(rng: np.random.Generator, size: tuple[int, int], overcast: float = 0.0) -> np.ndarray:
    blue = np.array([95.0, 150, 220]) * rng.uniform(0.85, 1.1)
    height = np.linspace(0, 1, size[1])[:, None]
    clear = mix(blue, np.array([205.0, 222, 238]), overcast + (1 - overcast) * 0.7 * height)
    cover = smoothstep(clouds(rng, size, (3, 4), 5), rng.uniform(0.8, 2.2) - 2 * overcast, 1.3)
    return _bytes(mix(clear, np.full(3, rng.uniform(245 - 70 * overcast, 250)), cover))


def water(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    deep = rng.choice(np.array([[45.0, 85, 130], [70, 95, 90], [120, 130, 135], [190, 195, 195]]))
    waves = clouds(rng, size, (int(rng.integers(3, 8)), int(rng.integers(10, 30))), int(rng.integers(2, 4)))
    return _bytes(mix(deep, deep + rng.uniform(25, 90), smoothstep(waves, 0.4, 1.6)))


def foliage(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """Leaves, out of focus."""
    shade, leaf, dry = np.array([[35.0, 55, 30], [115, 150, 70], [165, 145, 105]]) * rng.uniform(0.88, 1.12, (3, 3))
    cells = int(rng.integers(3, 12))
    green = mix(shade, leaf, smoothstep(clouds(rng, size, (cells, cells), 3), -0.2, 1.8))
    return _bytes(mix(green, dry, smoothstep(clouds(rng, size, (3, 3), 3), rng.uniform(-0.5, 1.5), 1.5)))


def landscape(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """A fair sky over ranges of hazy hills."""
    image = sky(rng, size).astype(float)
    height = np.linspace(0, 1, size[1])[:, None]
    for level, colour in ((0.76, [160, 185, 200]), (0.84, [120, 155, 140]), (0.92, [90, 130, 85])):
        ridge = level + 0.025 * clouds(rng, (size[0], 1), (4, 1))
        image = mix(image, np.array(colour), smoothstep(height - ridge, 0, 0.012))
    return _bytes(image)


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.clip(0, 255).astype(np.uint8)
