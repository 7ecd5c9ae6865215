import json

import numpy as np
import pytest

from alula import Skeleton, load_labels
from alula.core.poses import Visibility
from alula.lifting import lift
from alula.lifting.learning import fit_prior


def error_with(stage, skeleton, prior):
    truth = stage.film(stage.dogs(60))
    skeleton = skeleton.model_copy(update={"prior": json.loads(json.dumps(prior))})
    return stage.error(lift(truth[..., :2], skeleton), truth) / stage.error(truth * [1, 1, 0], truth)


def test_a_new_animals_shape_is_learned_from_60_noisy_and_incomplete_labels(stage):
    labels = stage.labels(stage.dog, stage.film(stage.dogs(60)), noise=3)
    labels.keypoints[stage.rng.random(labels.visibility.shape) < 0.1] = np.nan
    assert error_with(stage, stage.dog, fit_prior(labels)) < 0.3


def test_a_keypoint_that_was_never_labelled_is_not_invented(stage):
    truth = stage.film(stage.dogs(40))
    labels = stage.labels(stage.dog, truth)
    labels.keypoints[:, 1] = np.nan
    xyz = lift(labels.keypoints, stage.dog.model_copy(update={"prior": fit_prior(labels)}))
    assert np.isnan(xyz[:, 1]).all()
    assert stage.error(np.delete(xyz, 1, axis=1), np.delete(truth, 1, axis=1)) < 0.05


def test_without_telling_names_occlusion_gives_the_handedness(stage, caplog):
    names = [name.replace("nose", "a").replace("tail", "b").replace("rump", "c") for name in stage.dog.names]
    skeleton, truth = Skeleton(names=names), stage.film(stage.dogs(60))
    labels = stage.labels(skeleton, truth)
    assert fit_prior(labels) is None
    assert "mirror image" in caplog.text
    labels.visibility[truth[..., 2] > truth[:, skeleton.flip_order, 2] + 35] = Visibility.OCCLUDED
    assert error_with(stage, skeleton, fit_prior(labels)) < 0.3


@pytest.mark.parametrize("turn", [np.pi, 0.1])
def test_a_mouse_seen_from_above_gives_no_depth(stage, caplog, turn):
    names = ["nose", "left_ear", "right_ear", "spine", "tail_base", "tail_tip"]
    assert fit_prior(stage.labels(Skeleton(names=names), stage.mice(80, names, turn), noise=4)) is None
    assert "from above" in caplog.text


def test_an_animal_on_a_treadmill_gives_no_depth(stage):
    assert fit_prior(stage.labels(stage.dog, stage.film(stage.dogs(80), (85, 95), (-3, 3)))) is None


@pytest.mark.parametrize(
    "path", ["dlc_openfield", "sleap/clip.2node.slp", "dlc_predictions/testDLC_csv_table_madlc.csv"]
)
def test_real_top_views_give_no_depth(shared_data, path):
    assert fit_prior(load_labels(shared_data / "formats" / path)) is None
