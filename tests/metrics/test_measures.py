from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from alula.core.labels import ImageRef
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.formats.assemble import assemble
from alula.metrics.confidence import auroc, calibration
from alula.metrics.matching import match_animals
from alula.metrics.pck import pck, score_each_keypoint, score_keypoints

NAN = [np.nan, np.nan]


def animals(keypoints, boxes=None, index=None, visibility=None):
    images = [ImageRef(Path("a.png")), ImageRef(Path("b.png"))]
    return assemble(
        Skeleton(names=["head", "tail"]), images, index or [0] * len(keypoints), keypoints, visibility, boxes
    )


def test_pck_is_a_mean_over_keypoints_of_errors_strictly_under_the_threshold():
    truth = np.array([[[0, 0], [0, 0]], [[0, 0], NAN], [[0, 0], NAN], [[0, 0], NAN]])
    predicted = np.array([[[3, 3.9], [9, 0]], [[3, 4], [0, 0]], [[0, 0], [0, 0]], [NAN, [0, 0]]])
    assert pck(predicted, truth, np.full(4, 100), 0.05) == (2 / 4 + 0 / 1) / 2


def test_size_is_the_longer_side_of_the_box_or_else_of_the_keypoints():
    labels = animals([[[0, 0], [20, 0]]] * 2, [[0, 0, 20, 200], [np.nan] * 4])
    predicted = labels.keypoints + np.array([[0, 1.5], [0, 1.5]])
    assert score_keypoints(labels, predicted) == {
        "pck@0.05": 0.5,
        "pck@0.1": 1,
        "pck@0.2": 1,
        "median_error_px": 1.5,
        "mean_error_px": 1.5,
    }
    assert score_each_keypoint(labels, predicted)["tail"] == {"labelled": 2} | score_keypoints(labels, predicted)


def test_hidden_points_count_for_confidence_and_unlabelled_ones_for_nothing():
    states = [[Visibility.VISIBLE, Visibility.HIDDEN], [Visibility.VISIBLE, Visibility.UNLABELLED]]
    labels = animals(np.zeros((2, 2, 2)), [[0, 0, 10, 10]] * 2, visibility=states)
    scores = score_keypoints(labels, np.zeros((2, 2, 2)), np.array([[0.9, 0.1], [0.8, 1.0]]))
    assert (scores["pck@0.05"], scores["hidden_auroc"]) == (1, 1)
    assert scores["calibration_error"] == pytest.approx((0.1 + 0.1 + 0.2) / 3)


def test_auroc_equals_the_rank_statistic_with_ties():
    rng = np.random.default_rng(0)
    high, low = rng.normal(1, 1, 300).round(1), rng.normal(0, 1, 200).round(1)
    assert auroc(high, low) == pytest.approx(mannwhitneyu(high, low).statistic / (300 * 200))


def test_honest_confidence_lies_on_the_diagonal():
    rng = np.random.default_rng(0)
    confidence = rng.random((5000, 10))
    table = calibration(confidence, np.full(confidence.shape, Visibility.VISIBLE), rng.random((5000, 10)) < confidence)
    assert sum(row["points"] for row in table) == confidence.size
    assert [row["right"] for row in table] == pytest.approx(np.arange(0.05, 1, 0.1), abs=0.02)


def test_the_best_overlapping_box_counts_even_if_another_has_better_keypoints():
    truth = animals([[[1, 1], [9, 9]]] * 2, [[0, 0, 10, 10]] * 2, index=[0, 1])
    found = animals([[[1, 1], [9, 9]], [[5, 5], [5, 5]], [[1, 1], [9, 9]]], index=[0, 0, 1])
    boxed = replace(found, boxes=np.array([[0, 0, 30, 30], [0, 0, 11, 11], [50, 50, 60, 60]], float))
    assert match_animals(truth, boxed).tolist() == [1, -1]
    assert match_animals(truth, found).tolist() == [0, 2]


def test_one_prediction_serves_one_animal():
    truth = animals([[[0, 0], [10, 0]], [[0, 3], [10, 3]]])
    assert match_animals(truth, animals([[[0, 2], [10, 2]]])).tolist() == [-1, 0]
