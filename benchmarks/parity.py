"""Imported checkpoints against MMPose itself, with the same random weights.

    python benchmarks/parity.py --mmpose-python PATH [--only WORD...]

PATH is the Python of an environment with MMPose 1.3.2, and MMPretrain for ViTPose.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from alula.media.images import read_image
from alula.runtime.estimator import Estimator
from alula.runtime.importing import import_model
from alula.runtime.pytorch.weights import load_network

CONFIGS = [
    "td-hm_hrnet-w32_8xb32-300e_animalkingdom_P3_bird-256x256",
    "td-hm_hrnet-w32_udp-8xb64-210e_coco-256x192",
    "td-hm_hrnet-w32_dark-8xb64-210e_coco-256x192",
    "td-hm_hrnet-w48_8xb32-210e_coco-384x288",
    "td-hm_res50_8xb64-210e_mpii-256x256",
    "td-hm_res101_dark-8xb64-210e_coco-384x288",
    "td-hm_res152_8xb64-210e_crowdpose-256x192",
    "td-hm_hourglass52_8xb32-210e_coco-256x256",
    "cspnext-m_udp_8xb256-210e_coco-256x192",
    "td-hm_hrformer-small_8xb32-210e_coco-256x192",
    "td-hm_ViTPose-base_8xb64-210e_coco-256x192",
    "td-hm_ViTPose-small-simple_8xb64-210e_coco-256x192",
]
# One box inside the photo, and one that crosses its corner.
BOXES = np.array([[150.3, 90.6, 410.8, 330.2], [-20.0, -10.5, 240.0, 300.0]], np.float32)


def compare(name: str, folder: Path, image: np.ndarray) -> tuple[float, float, float]:
    """The largest differences: the network on the same input, heatmaps from the photo, and keypoints in pixels."""
    theirs = np.load(folder / f"{name}.npz")
    model = import_model(folder / f"{name}.pth", folder / name)
    with torch.no_grad():
        plain = load_network(model)(torch.from_numpy(theirs["inputs"])).numpy()
    estimator = Estimator(model, "cpu", "f32")
    return (
        np.abs(plain - theirs["plain"]).max(),
        np.abs(estimator.heatmaps(image, BOXES) - theirs["heatmaps"]).max(),
        np.linalg.norm(estimator.estimate(image, BOXES)[0] - theirs["keypoints"], axis=-1).max(),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mmpose-python", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", default=[""], help="configs whose names hold one of these words")
    arguments = parser.parse_args()
    image = read_image(arguments.data / "media" / "thrush.jpg")

    print("| MMPose config | Network | Heatmaps from the photo | Keypoints, px |\n|---|---|---|---|")
    passed = True
    for name in (name for name in CONFIGS if any(word in name for word in arguments.only)):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder) / "given.npz", image=image, boxes=BOXES)
            peer = [arguments.mmpose_python, "-W", "ignore", Path(__file__).with_name("parity_mmpose.py")]
            subprocess.run([*peer, folder, name], check=True, stdout=subprocess.DEVNULL)
            network, heatmaps, pixels = compare(name, Path(folder), image)
        print(f"| `{name}` | {network:.1e} | {heatmaps:.1e} | {pixels:.3f} |", flush=True)
        passed &= max(network, heatmaps) <= 1e-4 and pixels <= 0.1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
