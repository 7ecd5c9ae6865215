from itertools import count, islice

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from alula.core.poses import FramePoses, Poses, State
from alula.core.skeleton import Skeleton
from alula.core.threads import one_blas_thread, prefetch
from alula.tracking.smoothing import MAX_GAP, fill_gaps, smooth_keypoints, smooth_tracks
from alula.tracking.windows import in_windows

PAIR = Skeleton(names=["head", "tail"])


def refine(frames, smooth=True):
    def step(poses, times):
        poses = smooth_tracks(poses) if smooth else poses
        poses.xyz = np.pad(poses.keypoints, [(0, 0), (0, 0), (0, 1)])
        return fill_gaps(poses, times) if smooth else poses

    return in_windows(frames, step)


def frame(index, present=True, time=None):
    time = index / 30 if time is None else time
    points, box = np.full((1, 2, 2), 60.0 * np.nan_to_num(time, nan=index / 60)), np.array([[0, 0, 100.0, 100]])
    poses = Poses(points, np.full((1, 2), 0.9), box, PAIR, track=np.zeros(1, int))
    return FramePoses(index, time, poses.select([present]))


@pytest.mark.parametrize("length", [0, 1, 191, 192, 193, 204, 205, 384, 400])
def test_every_frame_comes_out_once(length):
    assert [(each.frame, len(each.poses)) for each in refine(map(frame, range(length)))] == [
        (n, 1) for n in range(length)
    ]


def test_results_come_while_an_endless_video_is_still_being_read():
    read = count()
    assert len(list(islice(refine(prefetch(map(frame, read), 8), False), 1000))) == 1000
    assert next(read) < 1300


def test_short_gaps_are_filled_by_time_and_marked_and_long_ones_stay_empty():
    short, long = range(190, 190 + MAX_GAP), range(220, 221 + MAX_GAP)
    times = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.06, 240))
    frames = [frame(i, i not in short and i not in long, time) for i, time in enumerate(times)]
    results = list(refine(frames))
    assert [each.frame for each in results if not len(each.poses)] == list(long)
    assert [each.frame for each in results if (each.poses.state == State.FILLED).any()] == list(short)
    for index in short:
        assert np.allclose(results[index].poses.keypoints, 60 * times[index])
        assert np.allclose(results[index].poses.xyz[..., 0], 60 * times[index])
        assert not results[index].poses.confidence.any()
    assert sum(not len(each.poses) for each in refine(frames, False)) == len(short) + len(long)


def test_without_a_rate_gaps_are_filled_by_frame_and_no_time_is_made_up():
    results = list(refine(frame(i, i != 7, np.nan) for i in range(15)))
    assert np.allclose(results[7].poses.keypoints, 7) and np.isnan(results[7].poses.time).all()


def test_blas_gets_its_threads_back_when_the_last_user_is_done():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    with threadpool_limits(2, "blas"):
        one_blas_thread.__enter__()
        with one_blas_thread:
            one_blas_thread.__exit__()  # the first user, in another thread, ends first
            assert threads() == {1}
        assert threads() == {2}


def smoothed(points):
    frames = len(points)
    return smooth_keypoints(points[:, None], np.ones((frames, 1)), np.arange(frames) / 30, np.full(frames, 100.0))[:, 0]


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
        got.extend(prefetch(items(), 3))
    assert got == list(range(5))
