"""The settings that decide a run's results."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from alula.core.settings import CheckedSettings
from alula.detection.settings import DetectionSettings
from alula.tracking.settings import TrackingSettings


class Options(CheckedSettings):
    """The options of `alula predict` that affect its results. A run resumes only under equal ones.

    Attributes:
        model: A bundled model's name, a model folder or a hub id.
        precision: "auto", "f32", "half" or "int8".
        detector: A folder from `train_detector`, or a transformers detection model, in place of the usual one.
        boxes: A label file whose boxes replace the detector.
        whole_image: Take each image, or its `region`, as one animal's box.
        min_size: Pixels across the smallest animal to look for. By default 60 at 1080p, and at least 20.
        max_animals: The most animals in a photo, and the most tracks in a video.
        region: x1, y1, x2, y2 in pixels: look only here.
        start: Seconds into each video at which to begin, as a player shows them.
        end: Seconds into each video at which to stop.
        fps: The rate of footage that states none. It also makes each folder of numbered frames one video.
        capture_fps: The rate at which slow motion was filmed. By default, what the file says.
        fixed_camera: The camera never moves, so its motion is not measured.
        smooth: Remove jitter, and fill gaps of up to five frames.
        lift: Estimate 3D.
        method: How: "anatomical" or "paper".
        render: Draw overlays.
        detection: When a detector's box counts as an animal.
        tracking: How animals are followed through a video.

    Raises:
        AlulaError: If a value is out of range, or two contradict each other.
    """

    model: str | Path = "bird"
    precision: str = "auto"
    detector: str | None = None
    boxes: Path | None = None
    whole_image: bool = False
    min_size: float | None = Field(default=None, ge=16)
    max_animals: int | None = Field(default=None, ge=1)
    region: tuple[int, int, int, int] | None = None
    start: float | None = Field(default=None, ge=0)
    end: float | None = Field(default=None, gt=0)
    fps: float | None = Field(default=None, gt=0)
    capture_fps: float | None = Field(default=None, gt=0)
    fixed_camera: bool = False
    smooth: bool = False
    lift: bool = True
    method: Literal["anatomical", "paper"] = "anatomical"
    render: bool = True
    detection: DetectionSettings = DetectionSettings()
    tracking: TrackingSettings = TrackingSettings()

    @property
    def needs_detector(self) -> bool:
        return not (self.boxes or self.whole_image)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.boxes and self.whole_image:
            raise ValueError("give either --boxes or --whole-image, not both")
        if self.boxes and self.region:
            raise ValueError("give either --boxes or --region, not both")
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("--end must lie after --start")
        if self.region and not (0 <= self.region[0] < self.region[2] and 0 <= self.region[1] < self.region[3]):
            raise ValueError("--region is x1 y1 x2 y2 in pixels, with 0 <= x1 < x2 and 0 <= y1 < y2")
        return self
