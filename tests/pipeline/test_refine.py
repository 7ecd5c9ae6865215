from itertools import count, islice

import numpy as np
import pytest

from alula.core.poses import State
from alula.pipeline.moments import Moment, Sighting
from alula.pipeline.refine import MAX_GAP, refine, smooth_track
from alula.pipeline.threads import ahead


def flat(keypoints, confidence, times):
    return np.pad(keypoints, [(0, 0), (0, 0), (0, 1)])


def moment(index, present=True, time=None):
    time = index / 30 if time is None else time
    sighting = Sighting(np.array([0, 0, 100.0, 100]), np.full((2, 2), 60.0 * time), np.full(2, 0.9), np.zeros(3), 0)
    return Moment(index, time, [sighting] if present else [])


@pytest.mark.parametrize("length", [0, 1, 191, 192, 193, 204, 205, 384, 400])
def test_every_frame_comes_out_once(length):
    assert [result.index for result in refine(map(moment, range(length)), 2, flat, True)] == list(range(length))


def test_results_come_while_an_endless_video_is_still_being_read():
    read = count()
    assert len(list(islice(refine(ahead(map(moment, read), 8), 2, flat, False), 1000))) == 1000
    assert next(read) < 1300


def test_short_gaps_are_filled_by_time_and_marked_and_long_ones_stay_empty():
    short, long = range(190, 190 + MAX_GAP), range(220, 221 + MAX_GAP)
    times = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.06, 240))
    moments = [moment(i, i not in short and i not in long, time) for i, time in enumerate(times)]
    results = list(refine(moments, 2, flat, True))
    assert [result.index for result in results if not len(result.tracks)] == list(long)
    assert [result.index for result in results if (result.state == State.FILLED).any()] == list(short)
    for index in short:
        assert np.allclose(results[index].keypoints, 60 * times[index])
        assert np.allclose(results[index].xyz[..., 0], 60 * times[index])
        assert not results[index].confidence.any()
    assert sum(not len(result.tracks) for result in refine(moments, 2, flat, False)) == len(short) + len(long)


def smoothed(points):
    frames = len(points)
    return smooth_track(points[:, None], np.ones((frames, 1)), np.arange(frames) / 30, np.full(frames, 100.0))[:, 0]


def test_smoothing_lowers_jitter():
    truth = np.arange(300)[:, None] * [3.0, 1.0]
    noisy = truth + np.random.default_rng(0).normal(0, 1, truth.shape)
    assert np.std(smoothed(noisy) - truth) < 0.75 * np.std(noisy - truth)


@pytest.mark.parametrize("hertz", [2, 4, 6, 9, 13])
def test_smoothing_keeps_a_wingbeat(hertz):
    wingtip = 40 * np.sin(2 * np.pi * hertz * np.arange(90) / 30)[:, None] * [0, 1]
    assert np.std(smoothed(wingtip)) > 0.95 * np.std(wingtip)


def test_an_error_in_a_thread_arrives_after_the_good_items():
    def items():
        yield from range(5)
        raise OSError("gone")

    got = []
    with pytest.raises(OSError, match="gone"):
        got.extend(ahead(items(), 3))
    assert got == list(range(5))
