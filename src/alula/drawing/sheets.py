"""Sheets of crops: labels, the worst predictions, heatmaps, and several models beside the truth."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from alula.core.crops import Preprocessing, crop_transforms, cut_crop, to_crop
from alula.core.labels import Labels
from alula.drawing.colours import ERROR, INK, MIDDLE, TRUTH
from alula.drawing.overlay import draw_lines, draw_skeleton, draw_text, stroke_for
from alula.media.images import write_image
from alula.media.sources import load_images
from alula.metrics.pck import mean_errors

TILE = Preprocessing(width=288, height=288, padding=1.2)
_GAP = 4
_HEAT_WIDTH = 160
_STROKE = stroke_for(TILE.width / 1.5)


def contact_sheet(tiles: Sequence[np.ndarray], captions: Sequence[str] = (), columns: int = 6) -> np.ndarray:
    """RGB tiles of one size in a grid, each with its caption if there are any."""
    height, width = tiles[0].shape[:2] if len(tiles) else (TILE.height, TILE.width)
    columns = max(min(columns, len(tiles)), 1)
    rows = max(-(-len(tiles) // columns), 1)
    sheet = np.full((rows * (height + _GAP) + _GAP, columns * (width + _GAP) + _GAP, 3), INK, dtype=np.uint8)
    for index, tile in enumerate(tiles):
        top, left = _GAP + index // columns * (height + _GAP), _GAP + index % columns * (width + _GAP)
        cell = sheet[top : top + height, left : left + width]
        cell[:] = tile
        if captions:
            draw_text(cell, captions[index], (0, height), 12, MIDDLE, INK)
    return sheet


def label_sheet(labels: Labels, rows: np.ndarray, path: Path, captions: Sequence[str] = ()) -> None:
    """Write a sheet of the labelled animals in `rows`, captioned with their file names by default."""
    tiles = []
    for row, tile, transform in _crops(labels, rows):
        draw_skeleton(tile, to_crop(labels.keypoints[[row]], transform)[0], labels.skeleton, _STROKE)
        tiles.append(tile)
    write_image(path, contact_sheet(tiles, captions or [_name(labels, row) for row in rows]))


def worst_cases(labels: Labels, keypoints: np.ndarray, path: Path, count: int = 24) -> None:
    """Write a sheet of the animals with the largest mean error. A red line joins each point to its green label."""
    errors = mean_errors(labels, keypoints)
    rows = np.argsort(-errors, kind="stable")[: min(count, int((errors >= 0).sum()))]
    tiles = [_against_truth(labels, keypoints, *crop) for crop in _crops(labels, rows)]
    write_image(path, contact_sheet(tiles, [f"{errors[row]:.2f}  {_name(labels, row)}" for row in rows]))


def side_by_side(labels: Labels, predictions: Mapping[str, np.ndarray], path: Path, count: int = 8) -> None:
    """Write a row an animal, from the easiest to the hardest: its labels, then each model's (N, K, 2) points."""
    errors = {name: mean_errors(labels, keypoints) for name, keypoints in predictions.items()}
    rows = easy_to_hard(np.mean(list(errors.values()), axis=0), count)
    tiles, captions = [], []
    for row, tile, transform in _crops(labels, rows):
        answers = [_against_truth(labels, points, row, tile.copy(), transform) for points in predictions.values()]
        draw_skeleton(tile, to_crop(labels.keypoints[[row]], transform)[0], labels.skeleton, _STROKE)
        tiles += [tile, *answers]
        captions += [_name(labels, row), *(f"{errors[name][row]:.2f}  {name}" for name in predictions)]
    write_image(path, contact_sheet(tiles, captions, columns=len(predictions) + 1))


def heatmap_sheet(crop: np.ndarray, maps: np.ndarray, captions: Sequence[str]) -> np.ndarray:
    """A tile for each of the (K, h, w) maps, from 0 to 1, glowing over the crop that they cover."""
    size = (_HEAT_WIDTH, _HEAT_WIDTH * crop.shape[0] // crop.shape[1])
    grey = cv2.cvtColor(cv2.resize(crop, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)[..., None] * 0.6
    tiles = []
    for heat in maps:
        level = cv2.resize(heat, size).clip(0, 1)
        colours = cv2.applyColorMap((level * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
        cover = np.minimum(level * 4, 0.9)[..., None]
        tiles.append((grey * (1 - cover) + colours * cover).astype(np.uint8))
    return contact_sheet(tiles, captions, columns=9)


def easy_to_hard(errors: np.ndarray, count: int) -> np.ndarray:
    """`count` rows spread evenly from the lowest of `mean_errors` to the highest."""
    ranked = np.argsort(errors, kind="stable")[int((errors < 0).sum()) :]
    return ranked[np.linspace(0, len(ranked) - 1, min(count, len(ranked))).round().astype(int)]


def _crops(labels: Labels, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each row, its tile and the tile's (1, 2, 3) transform."""
    transforms = crop_transforms(np.nan_to_num(labels.filled_boxes()[rows]), TILE)
    images = load_images([labels.images[index] for index in labels.image_index[rows]])
    tiles = {position: cut_crop(image, transforms[position], TILE) for position, image in images}
    for position, row in enumerate(rows):
        yield row, tiles[position], transforms[[position]]


def _against_truth(
    labels: Labels, keypoints: np.ndarray, row: int, tile: np.ndarray, transform: np.ndarray
) -> np.ndarray:
    truth, predicted = (to_crop(points[[row]], transform)[0] for points in (labels.keypoints, keypoints))
    predicted[np.isnan(truth)] = np.nan
    draw_lines(tile, np.stack([truth, predicted], axis=1), ERROR)
    draw_skeleton(tile, truth, labels.skeleton.model_copy(update={"edges": []}), _STROKE * 0.8, TRUTH)
    draw_skeleton(tile, predicted, labels.skeleton, _STROKE)
    return tile


def _name(labels: Labels, row: int) -> str:
    image = labels.images[labels.image_index[row]]
    return image.path.name[-24:] + ("" if image.frame is None else f" #{image.frame}")
