"""Measure the int8 ranges of the default detector on training photos of birds and people, at the sizes that it sees."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import alula
from alula.detection.detector import DEFAULT_DETECTOR, DEFAULT_PIN, DEFAULT_RANGES, scaled_size
from alula.media.images import resize
from alula.media.sources import load_images
from alula.nn.int8 import measure_ranges
from alula.runtime.hub import fetch
from alula.runtime.pytorch.hub_detector import HubDetectorGraph

PHOTOS = 64  # of each label file


def photos(files: list[Path]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for file in files:
        images = alula.load_labels(file).images
        for _, image in load_images([images[index] for index in rng.permutation(len(images))[:PHOTOS]]):
            size = np.array(image.shape[1::-1])
            yield resize(image, scaled_size(size, rng.choice([224, 320, 720]) / np.sqrt(size.prod())))[None]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+")
    graph = HubDetectorGraph(fetch(DEFAULT_DETECTOR, "", DEFAULT_PIN), {})
    ranges = measure_ranges(graph, graph.net, photos(parser.parse_args().labels))
    lines = (f" {json.dumps(name)}: {json.dumps(ends)}" for name, ends in ranges.items())
    DEFAULT_RANGES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
