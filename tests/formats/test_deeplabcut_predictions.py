"""Tables of predictions: finding their video, rate and crop, and writing them as other tools need them."""

import os
import pickle
import shutil
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

from alula.core.errors import AlulaError
from alula.core.poses import PlacedBy
from alula.formats import load_labels, save_labels
from alula.formats.grouping import concatenate

TENSORFLOW = "DLC_resnet50_birdsJan1shuffle1_1000"
PYTORCH = "DLC_HrnetW32_birdsJan1shuffle1_detector_best-20_snapshot_best-100"
SUPERANIMAL = "superanimal_bird_resnet_50_ssdlite"


def predict(path, scorer=TENSORFLOW, index=range(3)):
    columns = pd.MultiIndex.from_product([[scorer], ["beak"], ["x", "y", "likelihood"]])
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame([[10, 20, 0.9]] * 3, index, columns, float).to_hdf(path, key="tracks", format="table")
    return path


def describe(path, **data):
    path.write_bytes(pickle.dumps({"data": data}, pickle.HIGHEST_PROTOCOL))


def film(path, rate=50, pixel_aspect=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = pixel_aspect
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        container.mux(stream.encode())
    return path


def on_video(labels, video):
    return labels.on_images(
        [replace(image, path=video, video=video.name) for image in labels.images], labels.image_index
    )


@pytest.mark.parametrize(
    ("video", "name", "scorer"),
    [
        ("cage.MP4", f"cage{TENSORFLOW}", TENSORFLOW),
        ("cage.mp4", f"cage{PYTORCH}_el_filtered", PYTORCH),
        ("cage.mp4", "cageDeepCut_resnet50_birdsJan1shuffle1_1000", "DeepCut_resnet50_birdsJan1shuffle1_1000"),
        ("cage.mp4", f"cage_{SUPERANIMAL}", SUPERANIMAL),
        ("cage_DLC_test.2.mp4", f"cage_DLC_test.2{TENSORFLOW}_bx", TENSORFLOW),
        ("cage.mp4", "cageDLC_resnet50_DLC_birdsJan1shuffle1_10", "DLC_resnet50_DLC_birdsJan1shuffle1_10"),
        ("videos/cage.mp4", "cage", "heatmap_tracker"),
        ("c" * 70 + ".mp4", "c" * 60 + "DLC_alula", "alula"),
    ],
)
def test_predictions_find_their_video_and_its_rate(tmp_path, video, name, scorer):
    for decoy in ("cage_.mp4", f"cage{TENSORFLOW}_labeled.mp4"):
        film(tmp_path / decoy, rate=10)
    video = film(tmp_path / video)
    labels = load_labels(predict(tmp_path / f"{name}.h5", scorer))
    assert {image.path for image in labels.images} == {video}
    assert_allclose(labels.time, [0, 0.02, 0.04])


def test_a_destfolder_finds_the_video_through_the_project(tmp_path):
    video, table = film(tmp_path / "disk/cage.mp4"), predict(tmp_path / f"results/may/cage{TENSORFLOW}.h5")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/config.yaml").write_text(yaml.safe_dump({"video_sets": {str(video): None}}))
    assert load_labels(table).images[1].time is None
    model = {"project_path": str(tmp_path / "project")}
    describe(table.with_name(f"{table.stem}_meta.pickle"), **{"DLC-model-config file": model})
    inside = predict(tmp_path / f"project/results/may/cage{TENSORFLOW}.h5")
    assert load_labels(table).images[0].path == load_labels(inside).images[0].path == video


@pytest.mark.parametrize("step", ["", "_filtered", "_el", "_sk_filtered", "_ctd"])
@pytest.mark.parametrize("ending", ["_meta", "includingmetadata"])
def test_the_crop_and_the_rate_come_from_the_metadata(tmp_path, step, ending):
    crop, ballast = [np.int64(100), 300, 80, 220], {"array": np.eye(2), "set": {1}, "folder": tmp_path}
    describe(tmp_path / f"a{TENSORFLOW}{ending}.pickle", cropping=True, cropping_parameters=crop, fps=25.0, **ballast)
    describe(tmp_path / f"a{TENSORFLOW}0{ending}.pickle", cropping=False, fps=5.0)
    labels = load_labels(predict(tmp_path / f"a{TENSORFLOW}{step}.h5"))
    assert_allclose(labels.keypoints[0], [[110, 100]])
    assert_allclose(labels.time, [0, 0.04, 0.08])


def test_the_configs_crop_counts_only_without_metadata_and_only_once(tmp_path):
    (tmp_path / "config.yaml").write_text("Task: birds\ncropping: true\nx1: 100\ny1: 80\n")
    table = predict(tmp_path / f"cage{TENSORFLOW}.h5")
    labels = load_labels(table)
    assert_allclose(labels.keypoints[0], [[110, 100]])
    again = save_labels(labels, tmp_path / f"cage{TENSORFLOW}_filtered.csv", "dlc")
    assert_allclose(load_labels(again).keypoints[0], [[110, 100]])
    assert_allclose(load_labels(predict(tmp_path / f"cage_{SUPERANIMAL}.h5", SUPERANIMAL)).keypoints[0], [[10, 20]])
    describe(tmp_path / f"cage{TENSORFLOW}_meta.pickle", cropping=False, cropping_parameters=[0, 64, 0, 48])
    assert_allclose(load_labels(table).keypoints[0], [[10, 20]])
    describe(tmp_path / f"cage{TENSORFLOW}_meta.pickle", cropping=True)
    with pytest.raises(AlulaError, match="cropped"):
        load_labels(table)


def test_metadata_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    describe(tmp_path / f"cage{TENSORFLOW}_meta.pickle", fps=25, config=MakesAFolder())
    assert load_labels(predict(tmp_path / f"cage{TENSORFLOW}.h5")).time[1] == 0.04
    assert not (tmp_path / "ran").exists()


def test_rows_may_be_named_as_frames(tmp_path):
    table = predict(tmp_path / "cageDLC_snapshot-1000.h5", "DLC_snapshot-1000", ["frame00", "frame01", "frame10"])
    assert load_labels(table).frame.tolist() == [0, 1, 10]


def test_tables_hold_an_anamorphic_videos_stored_pixels(tmp_path):
    film(tmp_path / "cage.mp4", pixel_aspect=2)
    labels = load_labels(predict(tmp_path / f"cage{TENSORFLOW}.h5"))
    assert_allclose(labels.keypoints[0], [[20.5, 20]])
    assert_allclose(pd.read_hdf(save_labels(labels, tmp_path / "back.h5", "dlc")).iloc[0], [10, 20, 0.9])


def test_a_broken_track_stays_one_animal(video_predictions, tmp_path):
    pieces = video_predictions.select([0, 2, 3, 6])
    assert pieces.track.tolist() == [0, 3, 0, 3]
    (path,) = save_labels(pieces, tmp_path / "out", "dlc").glob("*.h5")
    table = pd.read_hdf(path)
    assert table.columns.names == ["scorer", "bodyparts", "coords"]
    assert_array_equal(table.to_numpy().reshape(6, 4, 3)[pieces.frame, :, :2], pieces.keypoints)  # as Anipose does


@pytest.mark.parametrize(
    ("names", "individuals"),
    [(("Ada", "Ada"), ["Ada"]), (("Ada", "Bo"), ["Ada", "Bo"]), (("", "Bo"), ["track_0", "Bo"])],
)
def test_a_persons_names_tell_which_tracks_are_one_animal(video_predictions, tmp_path, names, individuals):
    pieces = replace(video_predictions.select([0, 2, 3, 6]), track_name=np.array(names * 2, object))
    run = load_labels(save_labels(pieces, tmp_path / "run.csv", "csv"))
    table = pd.read_hdf(save_labels(run, tmp_path / "out.h5", "dlc"))["alula"]
    assert table.columns.unique("individuals").tolist() == individuals
    assert_allclose(table[individuals[-1]].loc[5].to_numpy().reshape(4, 3)[:, :2], pieces.keypoints[3])


def test_a_corrected_point_passes_any_cutoff_and_a_filled_one_none(video_predictions, tmp_path):
    labels = video_predictions
    labels.confidence[0], labels.placed_by[0, :3] = [0.1, np.nan, 0.9, 0.5], [1, 1, PlacedBy.INTERPOLATION]
    table = pd.read_hdf(save_labels(labels, tmp_path / "out.h5", "dlc"))
    assert table["alula", "track_0"].xs("likelihood", axis=1, level="coords").loc[1].tolist() == [1, 1, 0.01, 0.5]


@pytest.mark.parametrize("stem", ["2024-05-01_aviary [north], Ada & Bo #2_" + "x" * 60, "Mo\u0308we_DLC_1"])
def test_a_tables_name_leads_simba_and_alula_to_its_video(video_predictions, tmp_path, stem):
    video = film(tmp_path / "far/away" / f"{stem}.mp4")
    out = save_labels(on_video(video_predictions, video), tmp_path / "results/dlc", "dlc")
    csv, h5 = sorted(out.iterdir())
    assert (csv.suffix, csv.stem) == (".csv", h5.stem)
    assert h5.name.endswith("el.h5") and h5.stem.lower().split("dlc_resnet50")[0] == stem.lower()
    assert len(pd.read_hdf(h5)) == 6
    for source in (out, csv, h5):
        assert (load_labels(source).images[1].path, load_labels(source).images[1].time) == (video, 0.02)


def test_keypoint_moseq_gets_one_file_for_each_video(video_predictions, tmp_path):
    alone = on_video(video_predictions.select([0, 2]), tmp_path / "other.mp4")
    out = save_labels(concatenate([video_predictions, alone], tmp_path), tmp_path / "out", "dlc-h5")
    assert sorted(path.name for path in out.iterdir()) == ["clipDLC_resnet50_alula_el.h5", "otherDLC_resnet50_alula.h5"]
    assert load_labels(out).track.tolist() == [0, 1, 1, 0, 1, 0, 1, 0, 0]


def test_a_folder_with_the_names_of_0_2_0_loads(video_predictions, tmp_path):
    for path in list(save_labels(video_predictions, tmp_path / "out", "dlc").iterdir()):
        shutil.move(path, path.with_stem("clipDLC_alula"))
    labels = load_labels(tmp_path / "out")
    assert_allclose(labels.keypoints, video_predictions.keypoints)
    assert labels.images[0].path == tmp_path / "clip.mp4"
