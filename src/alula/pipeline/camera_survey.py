"""What `alula triangulate` settles before it starts: each camera's clock, and whether its calibration holds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.settings import CheckedSettings
from alula.core.skeleton import Skeleton
from alula.core.statistics import spread_evenly
from alula.formats.dlt import counted_from_bottom, facing_about
from alula.multiview.agreement import PairCheck, check_pairs
from alula.multiview.clocks import find_offsets
from alula.multiview.views import Sightings, View
from alula.pipeline.camera_inputs import CameraInput

_INSTANTS = 240
_CLEARLY_BETTER = 2.0

log = logging.getLogger(__name__)


class TriangulationSettings(CheckedSettings):
    """How `triangulate` works.

    Attributes:
        max_error_px: How far from the others a view may lie. By default 4 times the typical error, and at least 3.
        max_offset_s: The longest that one camera may have started before or after another. 0 trusts their times.
        offsets: Seconds by which a camera started after the first input's, by name, where you know them.
        smooth: Whether to take the cameras' noise out of each keypoint's path. Empty points stay empty.
        fps: The rate of tables that have no times.
        unit: The name of the calibration's unit, where its file states none.
        dlt_origin: Whether DLT coefficients count y from the "top" or the "bottom". By default the keypoints tell.
        image_height: The pictures' height in pixels, for coefficients that count from the bottom, without the videos.
    """

    max_error_px: float | None = Field(default=None, gt=0)
    max_offset_s: float = Field(default=30, ge=0, le=600)
    offsets: dict[str, float] = Field(default_factory=dict)
    smooth: bool = True
    fps: float | None = Field(default=None, gt=0)
    unit: str | None = None
    dlt_origin: Literal["top", "bottom"] | None = None
    image_height: int | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class Survey:
    cameras: list[Camera]
    offsets: np.ndarray  # (C,) seconds to add to each view's times to get the first's
    sample: list[Sightings]  # of each view, at the same instants
    checks: list[PairCheck]

    @property
    def error_px(self) -> float:
        """Between the typical two cameras."""
        errors = sorted(check.own_error for check in self.checks)
        return errors[(len(errors) - 1) // 3] if errors else np.inf


def survey(cameras: list[Camera], views: Sequence[View], skeleton: Skeleton, settings: TriangulationSettings) -> Survey:
    offsets = find_offsets(cameras, views, len(skeleton), settings.max_offset_s, settings.offsets)
    times = [spread_evenly(view.times, _INSTANTS // len(views)) + at for view, at in zip(views, offsets, strict=True)]
    sample = [view.at(np.unique(np.concatenate(times)) - at) for view, at in zip(views, offsets, strict=True)]
    return Survey(cameras, offsets, sample, check_pairs(cameras, sample, skeleton.flip_order))


def survey_dlt(
    path: Path,
    cameras: list[Camera],
    inputs: Sequence[CameraInput],
    skeleton: Skeleton,
    settings: TriangulationSettings,
) -> Survey:
    """The same for DLT coefficients, which state neither where y starts nor which way the cameras face."""
    heights = [settings.image_height or (each.size[1] if each.size else None) for each in inputs]
    # Without a height, the principal point gives one that is good enough to tell which way y runs.
    upturned = [
        counted_from_bottom(camera, height or 2 * camera.matrix[1, 2])
        for camera, height in zip(cameras, heights, strict=True)
    ]
    surveys: dict[str, Survey] = {}
    for origin, meant in {"top": cameras, "bottom": upturned}.items():
        if settings.dlt_origin in (origin, None):
            found = survey(meant, [each.view for each in inputs], skeleton, settings)
            if 2 * sum(check.behind for check in found.checks) > len(found.checks):
                meant = [facing_about(camera) for camera in meant]
                found = replace(found, cameras=meant, checks=check_pairs(meant, found.sample, skeleton.flip_order))
            surveys[origin] = found
    origin, *others = sorted(surveys, key=lambda name: surveys[name].error_px)
    if others and surveys[others[0]].error_px < _CLEARLY_BETTER * surveys[origin].error_px + 0.1:
        raise AlulaError(
            f"{path}: the keypoints fit about as well with y counted from the top ({surveys['top'].error_px:.1f} px) "
            f"as from the bottom ({surveys['bottom'].error_px:.1f} px). Check the order of the inputs, or give "
            "--dlt-origin: top for DLTdv 8, and bottom for Argus and DLTdv 7 or older"
        )
    if origin == "bottom" and None in heights:
        raise AlulaError(
            f"{path}: counts y from the bottom, and no video gives the picture's size. Give --image-height"
        )
    log.info(f"{path}: y is counted from the {origin} of the picture")
    return surveys[origin]
