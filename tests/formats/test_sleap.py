"""SLEAP's files, made and opened with sleap-io."""

import json
from dataclasses import replace
from fractions import Fraction

import av
import h5py
import numpy as np
import pytest
import sleap_io as sio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.poses import PlacedBy
from alula.formats import load_labels, save_labels
from alula.media.images import write_image
from alula.media.sources import load_images

BIRD = sio.Skeleton(["Beak", "tail"])
POINTS = np.array([[10.0, 20], [30, 40]])
PAGES = np.arange(6, dtype=np.uint8)[:, None, None] * np.full((48, 64), 40, np.uint8)


def label(**more):
    return sio.Instance.from_numpy(POINTS, BIRD, **more)


def prediction(**more):
    return sio.PredictedInstance.from_numpy(POINTS + 1, BIRD, np.array([0.9, 0.8]), score=0.7, **more)


def project(video, frames, animal=label):
    video = video if isinstance(video, sio.Video) else sio.Video(str(video))
    return sio.Labels([sio.LabeledFrame(video, frame, [animal()]) for frame in frames])


def shown(labels):
    return [round(image.mean() / 40) for _, image in sorted(load_images(labels.images), key=lambda each: each[0])]


def test_pages_of_a_tiff_stack(tmp_path):
    first, *others = map(Image.fromarray, PAGES)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=others)
    project(tmp_path / "stack.tif", [0, 3, 5]).save(tmp_path / "a.slp")
    labels = load_labels(tmp_path / "a.slp")
    assert shown(labels) == shown(load_labels(save_labels(labels, tmp_path / "out", "dlc"))) == [0, 3, 5]
    assert np.isnan(labels.time).all()
    written = sio.load_slp(str(save_labels(labels, tmp_path / "b.slp", "sleap")))
    assert [round(frame.image.mean() / 40) for frame in written] == [0, 3, 5]


def test_a_folder_of_numbered_frames_keeps_its_order(video_predictions, tmp_path):
    for number, page in enumerate(PAGES, 8):
        write_image(tmp_path / "frames" / f"f{number}.png", np.dstack([page] * 3))
    labels = replace(video_predictions, images=[replace(i, path=tmp_path / "frames") for i in video_predictions.images])
    written = sio.load_slp(str(save_labels(labels, tmp_path / "a.slp", "sleap")))
    assert [round(frame.image.mean() / 40) for frame in written] == list(range(6))
    assert shown(load_labels(save_labels(labels, tmp_path / "out", "yolo"))) == list(range(6))


@pytest.mark.parametrize("entry", [{"backend": {"filename": "frames.npy"}}, {"filename": "clip.mp4", "backend": {}}])
def test_other_ways_to_name_a_video(video_predictions, tmp_path, entry):
    np.save(tmp_path / "frames.npy", PAGES[..., None])
    project(tmp_path / "clip.mp4", [1, 4]).save(tmp_path / "a.slp")
    with h5py.File(tmp_path / "a.slp", "a") as file:
        del file["videos_json"]
        file["videos_json"] = [np.bytes_(json.dumps(entry))]
    assert shown(load_labels(tmp_path / "a.slp")) == [1, 4]


def test_predictions_on_a_package_lie_on_its_frames(video_predictions, tmp_path):
    (tmp_path / "other.mp4").write_bytes((tmp_path / "clip.mp4").read_bytes())
    frames = [*project(tmp_path / "clip.mp4", [2]), *project(tmp_path / "other.mp4", [2, 4])]
    sio.Labels(frames).save(tmp_path / "a.pkg.slp", embed="user")
    package = sio.load_slp(str(tmp_path / "a.pkg.slp"))
    predicted = sio.Labels([sio.LabeledFrame(frame.video, frame.frame_idx, [prediction()]) for frame in package])
    predicted.save(tmp_path / "b.slp", restore_original_videos=False)
    labels = load_labels(tmp_path / "b.slp")
    assert labels.images == load_labels(tmp_path / "a.pkg.slp").images
    assert shown(labels) == [2, 2, 4]


@pytest.mark.parametrize("name", ["a.slp", "a.000_clip.analysis.h5", "a.000_clip.analysis.csv", "clip.mp4.p.csv"])
def test_predictions_take_their_times_from_the_video(video_predictions, tmp_path, name):
    track = sio.Track("Ada")
    save = {"slp": sio.save_slp, "h5": sio.save_analysis_h5, "csv": sio.save_csv}[name.rpartition(".")[2]]
    save(project(tmp_path / "clip.mp4", [1, 4], lambda: prediction(track=track)), str(tmp_path / name))
    labels = load_labels(tmp_path / name)
    assert (labels.skeleton.names, labels.track_name.tolist()) == (["Beak", "tail"], ["Ada", "Ada"])
    assert_allclose(labels.time, [0.1, 0.4])
    assert_allclose(labels.keypoints, [POINTS + 1] * 2)
    assert_allclose(np.column_stack([labels.confidence, labels.score]), [[0.9, 0.8, 0.7]] * 2, 1e-6)
    (tmp_path / "clip.mp4").unlink()
    assert np.isnan(load_labels(tmp_path / name).time).all()


def test_rows_of_an_analysis_table(tmp_path):
    path, header = tmp_path / "a.csv", "track,frame_idx,instance.score,beak.x,beak.y,beak.score\n"
    path.write_text(header + "a,0,,1,1,\na,0,0.9,2,2,0.9\n,0,0.9,3,3,0.9\n,0,0.9,4,4,0.9\n,1,,,,\n")
    labels = load_labels(path)
    assert labels.keypoints[:, 0, 0].tolist() == [1, 3, 4]
    assert (labels.track.tolist(), len(labels.images)) == ([0, -1, -1], 2)
    assert labels.placed_by[:, 0].tolist() == [PlacedBy.PERSON, PlacedBy.MODEL, PlacedBy.MODEL]
    path.write_text(header + "a,0,0.9,2,2,0.9\na,0,0.9,3,3,0.9\n")
    with pytest.raises(AlulaError, match="a twice in frame 0"):
        load_labels(path)


def test_only_a_negative_frame_is_known_to_be_empty(video_predictions, tmp_path):
    labels = project(tmp_path / "clip.mp4", [0])
    labels.extend([sio.LabeledFrame(labels.video, 1), sio.LabeledFrame(labels.video, 2, is_negative=True)])
    labels.save(tmp_path / "a.slp")
    assert [image.frame for image in load_labels(tmp_path / "a.slp").images] == [0, 2]
    predicted = sio.load_slp(str(save_labels(video_predictions, tmp_path / "b.slp", "sleap")))
    assert not any(frame.is_negative for frame in predicted)


def test_a_corrected_pose_is_a_label_on_top_of_its_prediction(video_predictions, tmp_path):
    labels = replace(video_predictions, track=np.array([0, 3, -1, 0, 3, 0, 3]))
    labels.placed_by[[0, 2], 1] = PlacedBy.PERSON
    labels.confidence[0] = 0.9, 1, 0.1, 0.9
    written = sio.load_slp(str(save_labels(labels, tmp_path / "a.slp", "sleap")))
    assert [len(frame.user_instances) for frame in written] == [0, 1, 1, 0, 0, 0]
    (corrected,) = written[1].user_instances
    assert_allclose(corrected.numpy(), labels.keypoints[0] * [[1], [1], [np.nan], [1]])  # not the model's guess
    assert corrected.points["complete"].tolist() == [False, True, False, False]
    assert_allclose(corrected.from_predicted.numpy(), labels.keypoints[0] * [[1], [np.nan], [1], [1]])
    assert_array_equal(load_labels(tmp_path / "a.slp", predictions=True).draft, [0, 1, 0, 1, 1, 1, 1])


def test_sleap_counts_the_stored_pixels_of_an_anamorphic_video(tmp_path):
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 10, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        for page in PAGES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(page, "gray")))
        container.mux(stream.encode())
    project(tmp_path / "wide.mp4", [3]).save(tmp_path / "a.slp")
    labels = load_labels(tmp_path / "a.slp")
    assert_allclose(labels.keypoints, [[[20.5, 20], [60.5, 40]]])
    assert shown(labels) == [3]
    assert_allclose(sio.load_slp(str(save_labels(labels, tmp_path / "b.slp", "sleap")))[0][0].numpy(), POINTS)
