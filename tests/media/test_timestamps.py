import numpy as np
import pytest

from alula.media.timestamps import rising


def times(stamps, step=1):
    timed = list(rising(((stamp, index) for index, stamp in enumerate(stamps)), step))
    assert [index for _, index in timed] == list(range(len(stamps)))
    return [time for time, _ in timed]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 0.25, 7], [0, 0.25, 7]),
        ([0, 1, 1, 3, 4], [0, 1, 2, 3, 4]),
        ([0, 1, 1, 2, 3], [0, 1, 1.5, 2, 3]),
        ([0, 1, 1 + 1e-7, 2], [0, 1, 1.5, 2]),
        ([0, 1, 2, 0, 4], [0, 1, 2, 3, 4]),
        ([0, 1, 1], [0, 1, 2]),
        ([None, None, 2, None], [0, 1, 2, 3]),
        ([0, 1, 2, 0, 1, 1.5, 5], [0, 1, 2, 3, 4, 4.5, 8]),  # two recordings joined
        ([0] * 30 + [30] * 30, list(range(60))),  # a clock that ticks slowly
    ],
)
def test_faulty_timestamps_are_mended_and_good_ones_kept(stamps, expected):
    assert times(stamps) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_times_rise_even_when_rounded_for_a_table(seed):
    gaps = np.random.default_rng(seed).choice([0, 0, 1e-7, 3e-6, 0.04, 0.04, -0.04, -3], 300)
    stamps = [None if index % 37 == seed else stamp for index, stamp in enumerate(gaps.cumsum())]
    assert (np.diff(np.round(times(stamps, 0.04), 6)) > 0).all()
