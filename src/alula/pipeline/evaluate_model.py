"""Running a model over labelled images, in the ways that the benchmarks prescribe."""

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.crops import Preprocessing, cell_geometry, crop_transforms, to_crop, to_image
from alula.core.labels import Labels
from alula.core.threads import prefetch
from alula.formats.assemble import assemble
from alula.media.sources import load_animals, load_images
from alula.metrics.oks import rescore, suppress
from alula.pipeline.model import Model
from alula.runtime.estimator import Estimator

SIX_SCALES = np.array([1.0, 0.8, 0.9, 1.1, 1.2, 1.3])  # the first is the grid on which all are averaged


def estimate_boxes(estimator: Estimator, boxed: Labels, six_scales: bool = False) -> Labels:
    """A pose for each row of `boxed`, ranked by the row's `score`, if any, times its keypoints' confidence."""
    keypoints, confidence = _at_six_scales(estimator, boxed) if six_scales else estimator.estimate_labelled(boxed)
    score = rescore(np.nan_to_num(boxed.score, nan=1.0), confidence)
    boxes = boxed.filled_boxes()
    return assemble(
        estimator.skeleton, boxed.images, boxed.image_index, keypoints, None, boxes, confidence, score=score
    )


def detect_animals(model: Model, labels: Labels) -> Labels:
    """What `Model.predict` finds in each whole image. The labelled animals play no part."""
    found = {position: model.predict(image) for position, image in prefetch(load_images(labels.images), 2)}
    index = np.repeat(list(found), [len(poses) for poses in found.values()])
    keypoints, boxes, confidence = (
        np.concatenate([getattr(poses, name) for poses in found.values()])
        for name in ("keypoints", "boxes", "confidence")
    )
    score = rescore(np.ones(len(index)), confidence)
    return assemble(model.skeleton, labels.images, index, keypoints, None, boxes, confidence, score=score)


def without_duplicates(poses: Labels, spec: Preprocessing) -> Labels:
    """OKS-NMS, where the skeleton has its constants. As in MMPose, a pose's area is that of its crop."""
    if poses.skeleton.sigmas is None:
        return poses
    areas = np.linalg.det(crop_transforms(poses.boxes, spec)[:, :, :2]) * spec.width * spec.height
    sigmas, scores = np.array(poses.skeleton.sigmas), poses.score
    kept = [rows[suppress(poses.keypoints[rows], scores[rows], areas[rows], sigmas)] for rows in poses.rows_by_image()]
    return poses.select(np.concatenate([np.empty(0, int), *kept]))


def _at_six_scales(estimator: Estimator, boxed: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Average the heatmaps of six sizes of each box in the image's coordinates, and decode that once."""
    import torch

    from alula.nn.graph import DECODERS

    spec, decode = estimator.card.preprocessing, DECODERS[estimator.card.decoder]
    keypoints = np.empty((len(boxed), len(estimator.skeleton), 2))
    confidence = np.empty(keypoints.shape[:2])
    given = boxed.filled_boxes()
    for row, image in ((row, image) for rows, image in prefetch(load_animals(boxed), 2) for row in rows):
        boxes = boxes_from(box_centres(given[row]), box_sizes(given[row]) * SIX_SCALES[:, None])
        maps, transforms = estimator.heatmaps(image, boxes), crop_transforms(boxes, spec)
        height, width = maps.shape[2:]
        stride, offset = map(np.array, cell_geometry(spec, width, height))
        cells = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).reshape(1, -1, 2)
        sources = (to_crop(to_image(cells * stride + offset, transforms[:1]), transforms) - offset) / stride
        grid = torch.from_numpy((2 * sources + 1) / [width, height] - 1).float().unflatten(1, (height, width))
        moved = torch.nn.functional.grid_sample(torch.tensor(maps), grid, padding_mode="border", align_corners=False)
        covered = (grid.abs() <= 1).all(-1)[:, None]
        peaks, scores = decode((moved * covered).sum(0, keepdim=True) / covered.sum(0))
        keypoints[row], confidence[row] = to_image(peaks.numpy() * stride + offset, transforms[:1])[0], scores[0]
    return keypoints, confidence.clip(0, 1)
