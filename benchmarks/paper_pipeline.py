"""The Gated-HRNet paper's whole pipeline on rendered birds in Animal Kingdom's format: train, predict, lift."""

import tempfile
from pathlib import Path

import numpy as np
from lifting_data import errors

import alula
from alula.synthetic.stills import render_stills


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed, (split, count) in enumerate((("train", 1500), ("test", 200))):
            truth = render_stills(folder / split, count, "animal-kingdom", seed=100 + seed, side=200)
            alula.save_labels(truth, folder / f"{split}.json", "animal-kingdom")
        crop = {"width": 128, "height": 128}
        model = folder / "model"
        alula.train(
            folder / "train.json", model, folder / "test.json", start="bird-gated-hrnet", preprocessing=crop, epochs=4
        )
        [result] = alula.evaluate(folder / "test.json", [model])
        print(f"PCK@0.05 {result.scores['pck@0.05']:.3f}, PCK@0.1 {result.scores['pck@0.1']:.3f}")
        lifted = {"flat": np.pad(result.keypoints, [(0, 0), (0, 0), (0, 1)])}
        for method in ("paper", "anatomical"):
            lifted[method] = alula.lift(result.keypoints, "animal-kingdom", result.confidence, method)
        for method, xyz in lifted.items():
            error = errors(xyz, truth.xyz)
            print(f"3D error, {method}: {np.nanmean(error):.3f} over {np.isfinite(error).sum()} birds")


if __name__ == "__main__":
    main()
