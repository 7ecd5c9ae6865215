"""The three proxy metrics of the Gated-HRNet paper's Table 5, across 2D models on CUB's validation photos."""

import argparse
from pathlib import Path

import numpy as np
from lifting_data import PROXIES, print_table, proxy_metrics

from alula.core.boxes import box_sizes
from alula.formats import load_labels
from alula.lifting import METHODS, lift
from alula.lifting.arrays import seen_only
from alula.runtime.estimator import Estimator
from alula.runtime.folder import find_model

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["bird", "bird-large", "bird-gated-hrnet"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    # CUB's 15 parts are what the labels and every bird model have in common.
    labels = load_labels(arguments.data / "birds/cub15_val.json", "cub")
    skeleton, sizes = labels.skeleton, box_sizes(labels.boxes).max(-1)
    inputs = {"CUB's labels": (labels.keypoints, np.isfinite(labels.keypoints[..., 0]).astype(float))}
    for name in arguments.models:
        estimator = Estimator(find_model(name))
        parts = estimator.skeleton.indices(skeleton.names)
        inputs[f"`{name}`"] = tuple(values[:, parts] for values in estimator.estimate_labelled(labels))
    body = skeleton.edge_indices, skeleton.pair_indices, skeleton.names.index(skeleton.root)
    rows = {}
    for name, (keypoints, confidence) in inputs.items():
        lifted = [lift(keypoints, skeleton, confidence, method) for method in METHODS]
        rows[name] = np.ravel([proxy_metrics(xyz, seen_only(keypoints, confidence), sizes, *body) for xyz in lifted])
    print_table(["2D from", *(f"{metric}, {method}" for method in METHODS for metric in PROXIES)], rows, digits=4)
