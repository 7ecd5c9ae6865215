"""Running a model over labelled images, in the ways that the benchmarks prescribe."""

import numpy as np

from alula.core.crops import Preprocessing, crop_transforms
from alula.core.labels import Labels
from alula.core.threads import prefetch
from alula.formats.assemble import assemble
from alula.media.sources import load_animals, load_images
from alula.metrics.oks import rescore, suppress
from alula.pipeline.model import Model
from alula.runtime.estimator import Estimator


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
    keypoints = np.empty((len(boxed), len(estimator.skeleton), 2))
    confidence = np.empty(keypoints.shape[:2])
    boxes = boxed.filled_boxes()
    for rows, image in prefetch(load_animals(boxed), 2):
        keypoints[rows], confidence[rows] = estimator.estimate_at_six_scales(image, boxes[rows])
    return keypoints, confidence
