"""The settings of tracking that a user may change."""

from pydantic import Field

from alula.core.settings import CheckedSettings

USUAL_FPS = 30
"""The rate for which changes from one frame to the next are stated."""

_LONGEST_S = 86_400


class TrackingSettings(CheckedSettings):
    """How animals are followed through a video. Times are real seconds, so slow motion is tracked like any video.

    Attributes:
        search_every_s: Between searches of the whole frame, while the scene changes. Ten times as long in a still one.
        recover_for_s: How long Alula looks for a lost animal where it was heading.
        forget_after_s: An animal that is away for longer comes back under a new number.
        look_ahead_s: How much of an animal's path is seen before it gets a number, and how far it is followed back.
    """

    search_every_s: float = Field(default=1.0, gt=0, le=_LONGEST_S)
    recover_for_s: float = Field(default=1.0, ge=0, le=_LONGEST_S)
    forget_after_s: float = Field(default=2.0, ge=0, le=_LONGEST_S)
    look_ahead_s: float = Field(default=1.33, gt=0, le=60)


def in_frames(seconds: float, fps: float) -> int:
    """A duration as a whole number of frames, and at least one."""
    return max(round(seconds * fps), 1)
