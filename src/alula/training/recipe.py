"""Recipes: every setting of a training run, from a YAML file plus overrides."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from alula.core.arguments import as_path
from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.settings import read_settings, validate

RECIPES = Path(__file__).parent / "recipes"

Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Augmentation(_Section):
    """Ranges are the ends of a normal distribution cut off at one standard deviation."""

    flip: bool | None = None  # None: only if the names leave no doubt about left and right
    rotation: NonNegativeFloat = 40  # degrees
    rotation_chance: Share = 0.8
    spin: Share | None = None  # the chance of any angle at all; None: judged from the labels, unless `rotation` is set
    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.35)
    shift: NonNegativeFloat = 0.12  # of the box
    shift_chance: Share = 1.0
    half_body: Share = 0.0
    colour: Share = 0.5  # the strength of changes in brightness, contrast and tint
    field: Share = 0.03  # the chance of each of: small, blurred, noisy, grey, backlit, dark
    occlusion: Share = 0.1  # the chance of being partly covered, and half that of being cut off
    neighbours: Share | None = None  # the chance of other animals being pasted in; None: if the labels show groups
    empty: Share = 0.04  # the share of crops that show only background


class Optimiser(_Section):
    """AdamW, which is Adam when `weight_decay` is 0."""

    rate: PositiveFloat = 2e-3
    backbone_factor: NonNegativeFloat = 1.0
    layer_decay: Share = 1.0  # each transformer block learns this much slower than the next
    weight_decay: NonNegativeFloat = 0.05
    clip: PositiveFloat | None = None
    warmup: NonNegativeInt = 50  # steps, but at most a tenth of the run
    drops: list[Share] | None = None  # the rate falls tenfold at these shares of the run; None: linearly to 0


class Notes(_Section):
    """Text for the model card."""

    description: str = ""
    data: list[str] = []
    licence: str = ""
    known_failures: list[str] = []


class Recipe(_Section):
    """The defaults suit a few dozen to a few thousand frames of a user's own animal, on a laptop."""

    task: Literal["pose", "detector"] = "pose"  # a detector learns from boxes, and finds animals in any scene
    architecture: str = "gated-resnet-18"
    options: dict[str, Any] = {}
    pretrained: str | None = "auto"  # the backbone's start: a hub id, a folder, or None for random weights
    start: str | None = None  # an Alula model to go on from, in place of the three settings above
    teacher: str | None = None  # an Alula model whose maps are targets too, for every keypoint
    teacher_weight: Share = 0.5  # against a label, where there is one
    skeleton: str | None = None
    preprocessing: Preprocessing | None = None
    loss: Literal["softmax", "mse"] = "softmax"
    extent: bool | None = None  # also learn the animal's box, and whether one is there; None: with the softmax loss
    sigma: PositiveFloat = 1.0  # of the target, in heatmap cells
    flip_test: bool = False
    shares: list[PositiveFloat] | None = None  # how often each label file is drawn from; None: by its size
    augmentation: Augmentation = Augmentation()
    optimiser: Optimiser = Optimiser()
    batch: int = Field(default=16, ge=2)  # on each device
    epochs: PositiveInt | None = None
    minutes: PositiveFloat = 10  # counts only without `epochs`
    seed: NonNegativeInt = 0
    compile: bool = False
    finder: bool | None = None  # None: if the default detector has no class for the animal
    bits: Literal[8, 32] = 32
    notes: Notes = Notes()

    def check_shares(self, files: int) -> None:
        if self.shares and len(self.shares) != files:
            raise AlulaError(f"the recipe has `shares` for {len(self.shares)} label files, but {files} were given")


def builtin_recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def load_recipe(source: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe, a file or the defaults, changed by `overrides` such as `{"options.gate": False}`."""
    path = RECIPES / f"{source}.yaml" if source in builtin_recipes() else Path(source or "")
    if source and not path.is_file():
        raise AlulaError(f"{source}: neither a file nor a built-in recipe ({', '.join(builtin_recipes())})")
    data = read_settings(path) if source else {}
    for name, value in (overrides or {}).items():
        *sections, last = name.split(".")
        place = data
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = {}
            place = place[section]
        place[last] = value
    return validate(Recipe, data, source or "the settings")


def load_plan(recipe: str | Path | None, overrides: Mapping[str, Any] | None, settings: dict[str, Any]) -> Recipe:
    """`load_recipe` for the arguments of `alula.train`, which it checks."""
    if not isinstance(overrides, Mapping | None) or not all(isinstance(name, str) for name in overrides or {}):
        raise AlulaError("`overrides` must map the names of settings to values, such as {'optimiser.rate': 3e-4}")
    if recipe is not None:
        as_path(recipe, "recipe")
    given = {**settings, **(overrides or {})}
    changes = {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}
    if "minutes" in changes and changes.setdefault("epochs", None):
        raise AlulaError("give either epochs or minutes, not both")
    return load_recipe(recipe, changes)


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`name=value` texts, with each value read as YAML."""
    overrides = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        try:
            if not equals:
                raise ValueError("it has no '='")
            overrides[name.strip()] = yaml.safe_load(value)
        except (ValueError, yaml.YAMLError) as error:
            raise AlulaError(f"--set {assignment}: expected name=value, but {error}") from error
    return overrides
