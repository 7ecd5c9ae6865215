"""Which prediction belongs to which labelled animal."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from alula.core.boxes import box_iou
from alula.core.labels import Labels
from alula.metrics.pck import longer_sides, pixel_errors

_TIE_BREAK = 1e-3


def match_animals(truth: Labels, predicted: Labels) -> np.ndarray:
    """(N,) each labelled animal's row in `predicted`, or -1. Both share their images and skeleton.

    Pairs are one to one. They go by box overlap where both sides have boxes, and else by the keypoints' distances.
    """
    matches = np.full(len(truth), -1)
    sizes = np.fmax(longer_sides(truth), 1)
    for wanted, found in zip(truth.rows_by_image(), predicted.rows_by_image(), strict=True):
        if not (len(wanted) and len(found)):
            continue
        errors = pixel_errors(predicted.keypoints[found][None], truth.keypoints[wanted][:, None])
        closeness = np.nansum(1 / (1 + errors / sizes[wanted, None, None]), axis=-1)
        fit = closeness / np.maximum((~np.isnan(errors)).sum(-1), 1)
        overlap = box_iou(truth.boxes[wanted], predicted.boxes[found])
        if not np.isnan(overlap).any():
            fit = np.where(overlap > 0, overlap + _TIE_BREAK * fit, 0)
        rows, columns = linear_sum_assignment(fit, maximize=True)
        paired = fit[rows, columns] > 0
        matches[wanted[rows[paired]]] = found[columns[paired]]
    return matches
