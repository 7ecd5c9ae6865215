import subprocess
import sys

import numpy as np
import pytest

from alula import AlulaError, Skeleton, load_labels, load_skeleton
from alula.core.joints import joint_angles
from alula.core.skeleton import builtin_skeletons
from alula.lifting import METHODS, can_lift, lift
from alula.lifting.joints import limit_angles
from alula.lifting.prior import Prior

BIRD = load_skeleton("bird")
BACK = BIRD.names.index("back")


@pytest.mark.parametrize("skeleton", ["bird", "cub", "animal-kingdom"])
def test_anatomical_has_under_half_the_error_of_the_paper(stage, skeleton):
    truth = stage.film(stage.birds(60, skeleton))
    anatomical, paper = (stage.error(lift(truth[..., :2], skeleton, method=method), truth) for method in METHODS)
    assert anatomical < paper / 2


@pytest.mark.parametrize("name", builtin_skeletons())
def test_every_built_in_prior_recognises_its_own_postures(stage, name):
    truth = stage.film(np.tile(load_skeleton(name).prior["means"], (3, 1, 1)))
    assert stage.error(lift(truth[..., :2], name), truth) < stage.error(truth * [1, 1, 0], truth) / 2.5


@pytest.mark.parametrize("name", builtin_skeletons())
def test_every_built_in_prior_has_its_left_on_the_left(name):
    skeleton = load_skeleton(name)
    shape = np.average(skeleton.prior["means"], axis=0, weights=skeleton.prior["weights"])
    left, right = skeleton.pair_indices.T
    assert (shape[left, 0] < shape[right, 0]).all()
    assert skeleton.prior["names"] == skeleton.names


@pytest.mark.parametrize("method", METHODS)
def test_the_result_overlays_the_keypoints_with_the_root_at_zero(stage, method):
    keypoints = stage.film(stage.birds(6))[..., :2]
    xyz = lift(keypoints, "bird", method=method)
    np.testing.assert_allclose(xyz[..., :2], keypoints, atol=1e-9 if method == "anatomical" else 25)
    assert (xyz[:, BACK, 2] == 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_moving_and_zooming_the_picture_moves_and_zooms_the_result(stage, method):
    keypoints = stage.film(stage.birds(6))[..., :2]
    moved = lift(keypoints * 7 + [3000, -200], "bird", method=method)
    np.testing.assert_allclose((moved - [3000, -200, 0]) / 7, lift(keypoints, "bird", method=method), atol=0.5)


def test_a_mirrored_picture_gives_the_mirrored_bird(stage):
    keypoints = stage.film(stage.birds(20))[..., :2]
    mirrored = lift(keypoints[:, BIRD.flip_order] * [-1, 1], "bird")[:, BIRD.flip_order] * [-1, 1, 1]
    assert stage.error(mirrored, lift(keypoints, "bird")) < 0.015


def test_a_pose_does_not_depend_on_its_batch(stage):
    keypoints = np.tile(stage.film(stage.birds(10))[..., :2], (105, 1, 1))
    np.testing.assert_allclose(lift(keypoints, "bird")[-10:], lift(keypoints[:10], "bird"), atol=0.5)


@pytest.mark.parametrize("method", METHODS)
def test_unseen_points_are_inferred_and_their_given_position_is_ignored(stage, method):
    truth = stage.film(stage.birds(20))
    hidden = BIRD.indices(["left_eye", "right_leg", "back"])
    blank, wrong, confidence = truth[..., :2].copy(), truth[..., :2].copy(), np.ones((20, 25))
    blank[:, hidden], wrong[:, hidden], confidence[:, hidden] = np.nan, -5000, 0.1
    xyz = lift(wrong, "bird", confidence, method)
    np.testing.assert_array_equal(xyz, lift(blank, "bird", confidence, method))
    assert np.linalg.norm((xyz - truth)[:, hidden, :2], axis=-1).mean() < (12 if method == "anatomical" else 30)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("timed", [False, True])
def test_any_subset_gives_a_whole_pose_or_none(stage, method, timed):
    keypoints = np.tile(stage.film(stage.birds(10))[..., :2], (20, 1, 1))
    keypoints[stage.rng.random((200, 25)) < np.linspace(0.5, 1, 200)[:, None]] = np.nan
    keypoints[0], keypoints[1], keypoints[2, :, 1] = 7.0, np.inf, 0 * keypoints[2, :, 1]
    xyz = lift(keypoints, "bird", method=method, times=np.arange(200) / 30 if timed else None)
    enough = np.isfinite(keypoints).all(-1).sum(1) >= 4
    enough[0] = False
    assert np.isfinite(xyz[enough]).all()
    assert np.isnan(xyz[~enough]).all()
    assert lift(keypoints[:0], "bird", method=method).shape == (0, 25, 3)


def test_a_stray_point_does_not_turn_the_bird(stage):
    truth = stage.film(stage.birds(40)[::2])
    keypoints = truth[..., :2].copy()
    keypoints[:, BIRD.names.index("forehead")] += stage.rng.normal(0, 60, (20, 2))
    depths = lift(keypoints, "bird")[..., 2]
    assert (
        stage.error(np.dstack([truth[..., :2], depths]), truth)
        < stage.error(lift(truth[..., :2], "bird"), truth) + 0.025
    )


def test_an_unsure_point_weighs_less(stage):
    keypoints = stage.film(stage.birds(20))[..., :2]
    eye, confidence = BIRD.names.index("left_eye"), np.ones((20, 25))
    moved = keypoints + 10 * np.eye(25)[eye, :, None]

    def change():
        return np.abs(lift(moved, "bird", confidence) - lift(keypoints, "bird", confidence))[..., 2].mean()

    sure = change()
    confidence[:, BIRD.flip_order[eye]] = confidence[:, eye] = 0.35
    assert change() < sure / 2


def test_the_hidden_side_is_the_far_one(stage):
    """An upright line of points could face either way, so only visibility tells the sides apart."""
    keypoints = np.full((1, 25, 2), np.nan)
    keypoints[0, BIRD.indices(["bill_tip", "left_eye", "right_eye", "left_wing", "right_wing", "tail_tip"])] = [
        (0, y) for y in (0, 12, 12, 42, 42, 100)
    ]
    left, right = BIRD.indices(["left_wing", "right_wing"])
    for faint, near, far in (("right", left, right), ("left", right, left)):
        confidence = np.array([[0.31 if name.startswith(faint) else 1 for name in BIRD.names]])
        depth = lift(keypoints, "bird", confidence)[0, :, 2]
        assert depth[near] < depth[far]


def test_joint_limits_move_only_the_depth_of_seen_points():
    person = load_skeleton("lsp")
    prior = Prior.from_dict(person.prior, "lsp")
    pose, seen = prior.means[None, prior.weights.argmax()][..., [0, 2, 1]], np.ones((1, 14), bool)
    np.testing.assert_array_equal(limit_angles(prior, pose, seen), pose)
    hip, knee, ankle = person.indices(["left_hip", "left_knee", "left_ankle"])
    pose[0, ankle] = 0.9 * pose[0, hip] + 0.1 * pose[0, knee] + [0, 0, -0.05]  # the shin folded onto the thigh

    def excess(xyz):
        angles = np.radians(joint_angles(xyz, prior.joints))
        return np.abs(angles - angles.clip(*prior.limits.T)).max()

    limited = limit_angles(prior, pose, seen)
    assert excess(limited) < 0.2 * excess(pose)
    np.testing.assert_array_equal(limited[..., :2], pose[..., :2])


def test_a_part_of_a_built_in_skeleton_borrows_its_prior_and_root(stage):
    names = BIRD.names[::-1][:20]
    truth = stage.film(stage.birds(20))[:, BIRD.indices(names)]
    xyz = lift(truth[..., :2], Skeleton(names=names))
    assert stage.error(xyz, truth) < 0.06
    assert (xyz[:, names.index("back"), 2] == 0).all()
    assert not can_lift(Skeleton(names=["nose", "left_ear", "right_ear", "left_hip", "right_hip"]))


def test_the_visible_eye_of_real_birds_is_the_nearer_one(shared_data):
    labels = load_labels(shared_data / "birds/cub15_val.json")
    left, right = labels.skeleton.indices(["left_eye", "right_eye"])
    seen = np.isfinite(labels.keypoints[..., 0])
    depths = lift(labels.keypoints, "cub")[..., 2]
    one = seen[:, left] != seen[:, right]
    assert np.mean((depths[one, left] < depths[one, right]) == seen[one, left]) > 0.93


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keypoints": np.zeros((25, 2))}, r"\(N, 25, 2\)"),
        ({"confidence": np.ones(25)}, "confidence"),
        ({"times": [np.nan]}, "times"),
        ({"method": "magic"}, "anatomical or paper"),
        ({"skeleton": Skeleton(names=list("abcde"))}, "no 3D prior"),
        ({"skeleton": Skeleton(names=list("ab")), "method": "paper"}, "fewer than 4"),
        ({"skeleton": Skeleton(names=[f"k{index}" for index in range(25)], prior=BIRD.prior)}, "other keypoints"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(AlulaError, match=message):
        lift(**{"keypoints": np.arange(50).reshape(1, 25, 2), "skeleton": "bird"} | arguments)


@pytest.mark.parametrize(
    "damage", [{"means": [[1, 2], [3]]}, {"flip": [99] * 25}, {"noise": "text"}, {"extra": 1}, {"weights": [1]}]
)
def test_a_damaged_prior_is_refused(damage):
    skeleton = BIRD.model_copy(update={"prior": BIRD.prior | damage})
    with pytest.raises(AlulaError, match="prior is damaged"):
        lift(np.zeros((1, 25, 2)) + np.arange(25)[:, None], skeleton)


def test_lifting_imports_nothing_heavy():
    code = "import sys, alula; alula.lift([[[i, i % 3] for i in range(25)]], 'bird'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "alula.lifting.views" in modules
    assert not {"torch", "scipy", "pandas", "cv2"} & set(modules)
