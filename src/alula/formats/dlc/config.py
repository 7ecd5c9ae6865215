"""What a DeepLabCut project's config.yaml says about its labels and videos."""

from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from alula.core.settings import read_settings, validate
from alula.formats.dlc.layout import CONFIG


class Config(BaseModel):
    """The entries that Alula uses. An empty list puts no limit on what is read."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    task: str = Field("", alias="Task")
    scorer: str = ""
    video_sets: dict[str, Any] = {}
    multianimalproject: bool = False
    bodyparts: list[str] | str = []  # "MULTI!" in a multi-animal project
    multianimalbodyparts: list[str] = []
    uniquebodyparts: list[str] = []
    individuals: list[str] = []
    skeleton: list[list[str]] = []
    cropping: bool = False
    x1: float = 0
    y1: float = 0

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if value}

    @property
    def animal_bodyparts(self) -> list[str]:
        if self.multianimalproject or isinstance(self.bodyparts, str):
            return list(dict.fromkeys(self.multianimalbodyparts))
        return list(dict.fromkeys(self.bodyparts))

    @property
    def video_stems(self) -> list[str]:
        """The names of the videos' folders of labels. A Windows path splits at either kind of slash."""
        return [PureWindowsPath(video).stem for video in self.video_sets]


def read_config(project: Path | None) -> Config:
    """A project's settings, which are all empty if it has no config.yaml."""
    if project is None or not (project / CONFIG).is_file():
        return Config.model_validate({})
    return validate(Config, read_settings(project / CONFIG), project / CONFIG)
