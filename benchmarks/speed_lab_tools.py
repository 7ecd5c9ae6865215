"""sleap-nn's and DeepLabCut's half of speed.py, run in their own environment: `speed_lab_tools.py TOOL FOLDER`.

Each trains for the given minutes, then gives its points on the held-out frames and its frames a second on a video.
"""

import json
import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd


def sleap(folder, job):
    """Its single-instance U-Net with the medium receptive field, at half scale."""
    import lightning
    import sleap_io as sio
    import sleap_nn
    from sleap_nn.train import train

    video, skeleton = sio.Video.from_filename(job["train"]), sio.Skeleton(job["names"])
    frames = [
        sio.LabeledFrame(video, index, [sio.Instance.from_numpy(np.array(points), skeleton)])
        for index, points in enumerate(job["points"])
    ]
    sio.Labels(frames).save(folder / "train.slp")
    lightning.Trainer = partial(lightning.Trainer, max_time={"seconds": 60 * job["minutes"]})
    train(
        [str(folder / "train.slp")],
        backbone_config="unet_medium_rf",
        head_configs={"single_instance": {"confmaps": {"sigma": 2.5, "output_stride": 2}}},
        geometry_aug={"rotation_min": -180, "rotation_max": 180, "affine_p": 1.0},
        data_pipeline_fw="torch_dataset_cache_img_memory",
        scale=0.5,
        batch_size=4,
        min_train_steps_per_epoch=50,
        max_epochs=1000,
        save_ckpt=True,
        ckpt_dir=str(folder),
        run_name="sleap",
    )
    predictor = sleap_nn.load_models([str(folder / "sleap")], peak_threshold=0.0)
    found = predictor.predict(sio.Video.from_filename(job["test"]))
    start = time.perf_counter()
    predictor.predict(job["video"])
    return [frame.instances[0].numpy().tolist() for frame in found], time.perf_counter() - start


def deeplabcut(folder, job):
    """Its default network and settings, on timm's plain ResNet-50 weights. The last epoch may run over the time."""
    import deeplabcut as dlc
    from deeplabcut.pose_estimation_pytorch.runners.train import PoseTrainingRunner

    project = shutil.copytree(job["project"], folder / "dlc", copy_function=shutil.copyfile)
    config = str(project / "config.yaml")
    [table] = project.glob("labeled-data/*/CollectedData_*.csv")
    videos = {f"videos/{table.parent.name}.mp4": {"crop": "0, 640, 0, 480"}}
    dlc.auxiliaryfunctions.edit_config(config, {"project_path": str(project), "video_sets": videos})
    dlc.convertcsv2h5(config, userfeedback=False)
    held = [Path(path).name for path in job["test"]]
    rows = np.array([Path(row[-1]).name in held for row in pd.read_hdf(table.with_suffix(".h5")).index])
    dlc.auxiliaryfunctions.edit_config(config, {"TrainingFraction": [round(float((~rows).mean()), 2)]})
    indices = {"trainIndices": [np.flatnonzero(~rows).tolist()], "testIndices": [np.flatnonzero(rows).tolist()]}
    dlc.create_training_dataset(config, userfeedback=False, **indices)
    epoch, began = PoseTrainingRunner._epoch, []

    def epoch_in_time(*arguments, **options):
        began.append(time.perf_counter())
        if began[-1] - began[0] > 60 * job["minutes"]:
            raise TimeoutError
        return epoch(*arguments, **options)

    PoseTrainingRunner._epoch = epoch_in_time
    with suppress(TimeoutError):
        dlc.train_network(config, save_epochs=1, pytorch_cfg_updates={"model.backbone.model_name": "resnet50"})
    answers = dlc.analyze_images(config, job["test"], destfolder=folder / "dlc-images")
    found = {Path(path).name: answer for path, answer in answers.items()}
    start = time.perf_counter()
    dlc.analyze_videos(config, [job["video"]], destfolder=str(folder / "dlc-video"))
    return [found[name]["bodyparts"][0, :, :2].tolist() for name in held], time.perf_counter() - start


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    answer = {"sleap-nn": sleap, "DeepLabCut": deeplabcut}[sys.argv[1]](
        folder, json.loads((folder / "job.json").read_text())
    )
    (folder / "answer.json").write_text(json.dumps(answer))
