"""The settings of detection that a user may change."""

from pydantic import Field

from alula.core.settings import CheckedSettings


class DetectionSettings(CheckedSettings):
    """When a detector's box counts as an animal. The less the box proves, the better its pose must be.

    A pose's quality is the mean confidence of its best third of keypoints. An animal is large if it spans a fifth of
    the image.

    Attributes:
        min_score: The score from which the detector's word counts: by default 0.5, or 0.35 for a model's own finder.
        quality_if_certain: The pose quality needed by a large animal that the detector scores 0.9 or more.
        quality_if_large: That needed by any other large animal.
        quality_if_small: That needed by a small animal.
        quality_if_faint: That needed by a box under `min_score`, where an animal was expected.
    """

    min_score: float | None = Field(default=None, gt=0, le=1)
    quality_if_certain: float = Field(default=0.15, ge=0, le=1)
    quality_if_large: float = Field(default=0.35, ge=0, le=1)
    quality_if_small: float = Field(default=0.6, ge=0, le=1)
    quality_if_faint: float = Field(default=0.85, ge=0, le=1)
