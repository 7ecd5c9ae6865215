"""The video that another tool's keypoints lie on, and the times of its frames."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.media.sources import is_video
from alula.media.video import video_info


def find_video(stems: Sequence[str], folders: Sequence[Path]) -> Path | None:
    """The video whose name without its suffix is one of `stems`, likeliest first, in a folder or its `videos`."""
    places = [folder / inner for folder in folders for inner in ("", "videos")]
    for stem in stems:
        for place in places:
            for path in sorted(place.glob(f"{glob.escape(stem)}.*")):
                if path.stem == stem and is_video(path):
                    return path.absolute()
    return None


def with_times(labels: Labels) -> Labels:
    """The labels with a time for each frame whose video is there and states a rate."""
    rates = {video: _rate(video) for video in _videos(labels)}
    images = [
        replace(image, time=image.frame / rate)
        if image.frame is not None and image.time is None and (rate := rates.get(image.path))
        else image
        for image in labels.images
    ]
    return labels.on_images(images, labels.image_index)


def _videos(labels: Labels) -> list[Path]:
    named = {image.path for image in labels.images if image.frame is not None and image.data is None}
    return [path for path in named if os.path.exists(path) and is_video(path)]


def _rate(video: Path) -> float | None:
    with suppress(AlulaError):  # `check` reports a damaged video, and the keypoints are good without it
        return video_info(video).real_fps
    return None
