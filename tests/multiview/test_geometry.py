from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import alula
from alula.synthetic.rigs import ring_of_cameras

quick = settings(max_examples=20, derandomize=True, deadline=None)
seeds = st.integers(0, 10**6)


def film(cameras, xyz):
    return np.stack([camera.project(xyz) for camera in cameras])


@quick
@given(seeds, st.booleans())
def test_lenses_project_as_opencv_does_and_undistort_undoes_it(seed, fisheye):
    rng = np.random.default_rng(seed)
    distortions = rng.uniform(-1, 1, 8) * [0.2, 0.03, 0.003, 0.003, 0.01, 0.02, 0.01, 0.01]
    camera = replace(ring_of_cameras(3, 3)[2], distortions=distortions[: 4 if fisheye else 8], fisheye=fisheye)
    xyz, project = rng.uniform(-1, 1, (30, 1, 3)), cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    expected, _ = project(xyz, cv2.Rodrigues(camera.rotation)[0], camera.translation, camera.matrix, camera.distortions)
    np.testing.assert_allclose(camera.project(xyz), expected, atol=1e-6)
    local = camera.from_world(xyz)
    np.testing.assert_allclose(camera.undistort(expected), local[..., :2] / local[..., 2:], atol=1e-6)


@quick
@given(seeds, st.integers(2, 6), st.sampled_from([1e-2, 1, 1e4]))
def test_exact_pixels_give_their_points_in_any_unit(seed, count, unit):
    cameras, xyz = ring_of_cameras(count, 4 * unit), np.random.default_rng(seed).uniform(-unit, unit, (5, 4, 3))
    result = alula.triangulate_points(cameras, film(cameras, xyz))
    np.testing.assert_allclose(result.xyz, xyz, atol=1e-5 * unit)
    assert (result.views == count).all()


@quick
@given(seeds)
def test_one_wrong_view_is_outvoted(seed):
    rng, cameras = np.random.default_rng(seed), ring_of_cameras(4, 4)
    xyz, wrong = rng.uniform(-1, 1, (50, 3)), rng.integers(4, size=50)
    pixels = film(cameras, xyz)
    pixels[wrong, np.arange(50)] += rng.choice([-1, 1], (50, 2)) * rng.uniform(30, 150, (50, 2))
    result = alula.triangulate_points(cameras, pixels, max_error_px=3)
    np.testing.assert_allclose(result.xyz, xyz, atol=1e-5)
    assert np.isnan(result.errors[wrong, np.arange(50)]).all()


def test_a_tie_a_quarrel_of_two_and_a_lone_view_are_empty():
    cameras = ring_of_cameras(4, 4)
    pixels = film(cameras, np.zeros((4, 3)))
    pixels[2:, 0] = film(cameras[2:], np.array([0.3, 0.2, 0.5]))
    pixels[2:, 1], pixels[0, 1, 1] = np.nan, 300
    pixels[1:, 2] = np.nan
    result = alula.triangulate_points(cameras, pixels, max_error_px=3)
    assert result.views.tolist() == [0, 0, 0, 4] and np.isnan(result.xyz[:3]).all()


def test_an_unsure_view_pulls_less():
    cameras = ring_of_cameras(3, 4)
    pixels = film(cameras, np.zeros((2, 3)))
    pixels[0] += 3
    moved = np.linalg.norm(alula.triangulate_points(cameras, pixels, [[1, 0.1], [1, 1], [1, 1]], 10).xyz, axis=1)
    assert moved[1] < moved[0] / 3


def test_smoothing_lowers_the_error_and_fills_nothing(aviary):
    times = np.delete(np.arange(300) / 100, np.s_[::7])
    truth = aviary.birds(times)[:, 0]
    pixels = np.stack([aviary.film(camera, truth) for camera in aviary.cameras])
    pixels[:, 50:60, 2] = np.nan
    raw, smooth = (alula.triangulate_points(aviary.cameras, pixels, times=t).xyz for t in (None, times))
    before, after = (np.nanmean(np.linalg.norm(xyz - truth, axis=-1), axis=0) for xyz in (raw, smooth))
    assert (after[:4] < 0.5 * before[:4]).all() and (after < 1.05 * before).all()
    np.testing.assert_array_equal(np.isnan(smooth), np.isnan(raw))


def test_motion_too_fast_for_the_frame_rate_is_not_taken_for_noise(aviary):
    truth = aviary.rng.normal(0, 30, (200, 2, 3))
    pixels = np.stack([aviary.film(camera, truth) for camera in aviary.cameras])
    xyz = alula.triangulate_points(aviary.cameras, pixels, times=np.arange(200) / 30).xyz
    assert np.nanmean(np.linalg.norm(xyz - truth, axis=-1)) < 2


@pytest.mark.parametrize("shape", [(3, 5, 2), (4, 5, 3), (4,)])
def test_pixels_of_another_shape_are_refused(shape):
    with pytest.raises(alula.AlulaError, match="pixels"):
        alula.triangulate_points(ring_of_cameras(4, 4), np.zeros(shape))
