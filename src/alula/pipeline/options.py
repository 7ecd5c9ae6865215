"""The settings that decide a run's results."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Options(BaseModel):
    """A run resumes only under equal options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str | Path = "bird"
    precision: str = "auto"
    detector: str | None = None
    boxes: Path | None = None  # a label file whose boxes replace the detector
    whole_image: bool = False
    min_size: float | None = Field(default=None, ge=16)  # pixels across, of the smallest animal to look for
    max_animals: int | None = Field(default=None, ge=1)
    region: tuple[int, int, int, int] | None = None  # x1, y1, x2, y2
    start: float | None = Field(default=None, ge=0)  # seconds, as a player shows them
    end: float | None = Field(default=None, gt=0)
    capture_fps: float | None = Field(default=None, gt=0)
    smooth: bool = False
    lift: bool = True
    method: Literal["anatomical", "paper"] = "anatomical"
    render: bool = True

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
