import numpy as np
import pytest
import sleap_io

from alula.core.errors import AlulaError
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.media.encoding import VideoWriter
from alula.media.sources import load_images
from alula.media.video import VideoInfo
from alula.pipeline import suggest
from alula.pipeline.suggest import pick_varied, suggest_frames


class BrightnessModel:
    """Puts the beak at a tenth of the image's brightness, and is never sure of the tail."""

    skeleton = Skeleton(names=["beak", "tail"])
    calls = 0

    def predict(self, image):
        self.calls += 1
        keypoints = np.array([[[image.mean() / 10, 5], [9, 9]]])
        return Poses(keypoints, np.array([[0.9, 0.1]]), np.array([[0.0, 0, 30, 30]]), self.skeleton)


def write_video(path, levels):
    with VideoWriter(path) as writer:
        for index, level in enumerate(levels):
            writer.write(np.full((32, 32, 3), level, np.uint8), index / 30)
    return path


@pytest.mark.parametrize("format", ["dlc", "sleap"])
def test_rare_scenes_are_picked_and_prelabelled(tmp_path, format):
    first = write_video(tmp_path / "a" / "clip.mp4", [20] * 40 + [120] * 2 + [20] * 40)
    second = write_video(tmp_path / "b" / "clip.mp4", [20] * 10 + [220] * 2)
    (tmp_path / "broken.mp4").write_text("not a video")
    result = suggest_frames([first, second, tmp_path / "broken.mp4"], tmp_path / "out", 3, BrightnessModel(), format)
    labels = load_labels(result.path)
    levels = np.array([image.mean() for _, image in sorted(load_images(labels.images), key=lambda item: item[0])])
    assert sorted(levels) == pytest.approx([20, 120, 220], abs=4)
    assert labels.keypoints[:, 0, 0] == pytest.approx(levels[labels.image_index] / 10)
    assert np.isnan(labels.keypoints[:, 1]).all()
    assert len({image.video for image in labels.images}) == 2
    assert len(result.skipped) == 1
    if format == "sleap":
        assert len(sleap_io.load_slp(str(result.path)).suggestions) == 3


def test_of_equally_varied_frames_the_uncertain_are_picked():
    assert pick_varied(np.eye(5), np.array([0.3, 1.0, 0.3, 0.9, 0.3]), 2) == [1, 3]
    assert sorted(pick_varied(np.zeros((3, 1)), np.ones(3), 9)) == [0, 1, 2]


def test_picks_spread_over_a_clip_whose_variety_is_all_at_its_start(tmp_path):
    video = write_video(tmp_path / "clip.mp4", [*range(10, 250, 8), *[20] * 60])
    frames = [image.frame for image in suggest_frames([video], tmp_path / "out", 8, BrightnessModel()).labels.images]
    assert np.bincount(np.array(frames) * 4 // 90).tolist() == [2, 2, 2, 2]


def test_another_animal_needs_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr("alula.pipeline.model.load", lambda *_, **__: pytest.fail("a model was loaded"))
    video = write_video(tmp_path / "clip.mp4", [20, 120, 220])
    labels = suggest_frames([video], tmp_path / "out", 3, skeleton=Skeleton(names=["snout"])).labels
    assert [image.frame for image in labels.images] == [0, 1, 2]
    with pytest.raises(AlulaError, match="give the skeleton"):
        suggest_frames([video], tmp_path / "other", 3, model=None)


def test_work_is_bounded_even_if_the_header_is_wrong(tmp_path, monkeypatch):
    video, model = write_video(tmp_path / "long.mp4", [20] * 590 + [200] * 50), BrightnessModel()
    monkeypatch.setattr(suggest, "_FEWEST_CANDIDATES", 20)
    monkeypatch.setattr(suggest, "video_info", lambda path: VideoInfo(30, 10, None))
    labels = suggest_frames([video], tmp_path / "out", 2, model).labels
    assert model.calls < 130
    assert labels.images[1].frame >= 590


def test_a_new_animal_gets_its_own_keypoints_and_no_project_is_overwritten(tmp_path):
    video = write_video(tmp_path / "clip.mp4", [20, 120, 220])
    suggest_frames([video], tmp_path / "out", 2, BrightnessModel(), skeleton=Skeleton(names=["snout"]))
    labels = load_labels(tmp_path / "out")
    assert (labels.skeleton.names, len(labels), len(labels.images)) == (["snout"], 0, 2)
    with pytest.raises(AlulaError, match="already exists"):
        suggest_frames([video], tmp_path / "out", 2, BrightnessModel())
