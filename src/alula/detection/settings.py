"""The settings of detection that a user may change."""

from pydantic import Field

from alula.core.settings import CheckedSettings


class DetectionSettings(CheckedSettings):
    """When a detector's box counts as an animal. Each detector has its own defaults.

    Attributes:
        min_score: The score from which a box counts, if the pose network sees an animal in it too.
        sure_score: The score from which it counts whatever its pose.
    """

    min_score: float | None = Field(default=None, gt=0, le=1)
    sure_score: float | None = Field(default=None, gt=0, le=1)
