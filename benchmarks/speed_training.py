"""Sections of speed.py: the training loop, and five minutes on a user's own animal."""

import json
import time
from itertools import islice
from unittest.mock import patch

import cv2
import numpy as np
from own_animal import mouse
from speed_setup import Setup, Table, run_alula
from timing import milliseconds

import alula
from alula.formats.run import load_run
from alula.media.encoding import VideoWriter
from alula.media.video import read_frames
from alula.synthetic.stills import render_stills
from alula.training.memory import reusing_memory
from alula.training.pose_task import PoseTask

BATCH, STEPS = 32, 10
MINUTES, PEER_FRAMES = 5, 120


def hrnet(setup: Setup) -> Table:
    yield ["Work", "MMPose", "Alula", "Ratio"]
    labels = setup.folder / "stills/labels.json"
    alula.save_labels(render_stills(labels.parent, BATCH * STEPS, "animal-kingdom", side=480), labels, "coco")
    peer, make, loading, tasks = setup.mmpose("training", labels), PoseTask.batch, [], []

    def timed_batch(*arguments: object) -> object:
        start = time.thread_time()
        batch = make(*arguments)
        loading.append(time.thread_time() - start)
        tasks.append(arguments[0])
        return batch

    with patch.object(PoseTask, "batch", timed_batch), patch.object(PoseTask, "score", lambda *_: {}):
        one = alula.load_labels(labels).select(slice(1))
        with reusing_memory():  # as the command does
            alula.train(labels, setup.folder / "trained", one, "animal-kingdom", architecture="hrnet-w32", epochs=1)
    history = json.loads((setup.folder / "trained/history.json").read_text())
    step = (history[-1]["seconds"] - history[2]["seconds"]) / (history[-1]["step"] - history[2]["step"])
    yield ["HRNet-W32, batch 32", f"{peer:.1f} images/s", f"{BATCH / step:.1f} images/s", f"{BATCH / step / peer:.1f}x"]
    yield ["Loading's share of a step", "", f"{np.mean(loading[:STEPS]) / step:.1%}", ""]
    task, rng = tasks[0], np.random.default_rng(0)
    cv2.setNumThreads(1)
    taken = milliseconds(lambda: task.batch(0, BATCH, rng))
    cv2.setNumThreads(-1)
    yield [
        "Cutting turned and scaled crops from decoded photos, on one core",
        "",
        f"{1000 * BATCH / taken:.0f} images/s",
        "",
    ]


def own_animal(setup: Setup) -> Table:
    yield ["Tool", "Median error, px", "Frames a second", "Alula's speed ratio"]
    project, model, (training, held_out) = (
        setup.data / "formats/dlc_openfield",
        setup.folder / "mouse",
        mouse(setup.data),
    )
    [video] = project.glob("videos/*.mp4")
    with reusing_memory():  # as the command does
        alula.train(training, model, minutes=MINUTES)
    [result] = alula.evaluate(held_out, [model], detect=True)
    seconds, _ = run_alula("predict", video, "--model", model, "-o", setup.folder / "mouse-run", "--no-render")
    rate = load_run(setup.folder / "mouse-run").sources[0].frames / seconds
    missed = f" ({result.scores['missing']:.0%} missed)" if "missing" in result.scores else ""
    yield ["Alula", f"{result.scores['median_error_px']:.2f}{missed}", f"{rate:.0f}", ""]

    with VideoWriter(setup.folder / "short.mp4") as writer:
        for frame in islice(read_frames(video), PEER_FRAMES):
            writer.write(frame.image, frame.time)
    job = {
        "names": training.skeleton.names,
        "points": training.keypoints.tolist(),
        "train": [str(training.images[index].path) for index in training.image_index],
        "test": [str(held_out.images[index].path) for index in held_out.image_index],
        "project": str(project),
        "video": str(setup.folder / "short.mp4"),
        "minutes": MINUTES,
    }
    (setup.folder / "job.json").write_text(json.dumps(job))
    for tool in ("sleap-nn", "DeepLabCut") if setup.lab_python else ():
        points, seconds = setup.lab_tool(tool)
        error = np.median(np.nan_to_num(np.linalg.norm(points - held_out.keypoints, axis=-1), nan=np.inf))
        yield [tool, f"{error:.2f}", f"{PEER_FRAMES / seconds:.1f}", f"{rate * seconds / PEER_FRAMES:.1f}x"]
