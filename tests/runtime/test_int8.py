import numpy as np
import pytest

from alula.runtime.int8 import round_weights


@pytest.mark.parametrize("kernel", [1, 3, 7])
def test_rounded_weights_stay_close_and_keep_their_sums(kernel):
    weights = np.random.default_rng(kernel).normal(size=(20, 48, kernel, kernel)).astype(np.float32)
    weights[0] = 0
    steps, step = round_weights(weights)
    errors = weights / step - steps
    assert (steps == steps.round()).all() and np.abs(errors).max() < 1
    assert np.abs(errors.sum((1, 2, 3))).max() < 0.501 and np.abs(errors.sum((2, 3))).mean() < 0.35
