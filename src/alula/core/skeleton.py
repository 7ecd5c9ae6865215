"""Which keypoints an animal has, and how they relate."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from alula.core.errors import AlulaError
from alula.core.limits import MAX_KEYPOINTS
from alula.core.roles import Role, guess_role
from alula.core.settings import read_settings, validate

SKELETONS = Path(__file__).parent / "skeletons"
BUNDLED_MODELS = Path(__file__).parent.parent / "models"
CARD = "card.json"

_SIDES = (
    (r"left", "right"),
    (r"(?<![a-z])l(?![a-z])", "r"),
    (r"^l", "r"),
    (r"l(?=\d*$)", "r"),
)


class Skeleton(BaseModel):
    """Keypoint names and their relations. Everything refers to keypoints by name.

    Attributes:
        name: What the skeleton is called.
        names: The keypoints, in the order of every array.
        edges: The pairs of keypoints that are drawn joined.
        pairs: (left, right) twins. Found from the names unless given.
        root: The keypoint that lies at z = 0 in 3D.
        category: The detector's class for this animal.
        parts: Limbs and torso, for the hierarchical network.
        upper: The upper body, for half-body augmentation.
        roles: Which keypoints are the `front`, `head`, `eyes`, `ears`, `wings` and `tail`. Any that is not given is
            guessed from the names.
        sigmas: The constants of COCO's keypoint similarity, only where a benchmark defines them.
        prior: The 3D shape, as `fit_prior` gives it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = "custom"
    names: list[str] = Field(min_length=1, max_length=MAX_KEYPOINTS)
    edges: list[tuple[str, str]] = []
    pairs: list[tuple[str, str]] = []
    root: str | None = None
    category: str | None = None
    parts: dict[str, list[str]] = {}
    upper: list[str] = []
    roles: dict[Role, list[str]] = {}
    sigmas: list[float] | None = None
    prior: dict[str, Any] | None = Field(default=None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _default_pairs(cls, data: Any) -> Any:
        if isinstance(data, dict) and "pairs" not in data and isinstance(data.get("names"), list | tuple):
            return {**data, "pairs": find_pairs([name for name in data["names"] if isinstance(name, str)])}
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if repeated := {name for name in self.names if self.names.count(name) > 1}:
            raise ValueError(f"keypoint names repeat: {sorted(repeated)}")
        groups: list[Sequence[str]] = [*self.edges, *self.pairs, *self.parts.values(), *self.roles.values(), self.upper]
        used = {name for group in groups for name in group} | ({self.root} if self.root else set())
        if unknown := used - set(self.names):
            raise ValueError(f"not among the keypoint names: {sorted(unknown)}")
        if len({name for pair in self.pairs for name in pair}) < 2 * len(self.pairs):
            raise ValueError("a keypoint may stand in only one left/right pair")
        if self.sigmas is not None and len(self.sigmas) != len(self.names):
            raise ValueError(f"{len(self.sigmas)} sigmas for {len(self.names)} keypoints")
        return self

    def __len__(self) -> int:
        return len(self.names)

    def indices(self, names: Iterable[str]) -> np.ndarray:
        """The position of each name, or -1 where it is absent. Case and separators are ignored if need be."""
        exact = {name: index for index, name in enumerate(self.names)}
        loose = {_plain(name): index for name, index in exact.items()}
        return np.array([exact.get(name, loose.get(_plain(name), -1)) for name in names], dtype=int)

    def role(self, role: Role) -> np.ndarray:
        """The positions of the keypoints that are the `front`, `head`, `eyes`, `ears`, `wings` or `tail`."""
        return self.indices(self.roles[role] if role in self.roles else guess_role(self, role))

    @property
    def wing_mask(self) -> np.ndarray:
        """(K,) whether a keypoint lies on a wing."""
        return np.isin(np.arange(len(self)), self.role("wings"))

    def part(self, kept: np.ndarray) -> "Skeleton":
        """The keypoints in a (K,) mask, with their edges, pairs, roles, root and prior."""
        names = [name for name, keep in zip(self.names, kept, strict=True) if keep]
        edges, pairs = ([two for two in group if set(two) <= set(names)] for group in (self.edges, self.pairs))
        root = self.root if self.root in names else None
        roles = {role: [name for name in members if name in names] for role, members in self.roles.items()}
        return Skeleton(name=self.name, names=names, edges=edges, pairs=pairs, roles=roles, root=root, prior=self.prior)

    @property
    def edge_indices(self) -> np.ndarray:
        """(E, 2) keypoint positions."""
        return self.indices(name for edge in self.edges for name in edge).reshape(-1, 2)

    @property
    def pair_indices(self) -> np.ndarray:
        """(P, 2) keypoint positions, left first."""
        return self.indices(name for pair in self.pairs for name in pair).reshape(-1, 2)

    @property
    def flip_order(self) -> np.ndarray:
        """(K,) the keypoint that each one becomes in a mirror."""
        order, pairs = np.arange(len(self)), self.pair_indices
        order[pairs] = pairs[:, ::-1]
        return order


def find_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Left/right pairs from names such as `left_eye`, `Eye_Left`, `leftear`, `L_wing` or `forelegL1`."""
    free = {name.lower(): name for name in names}
    pairs = []
    for left, right in _SIDES:
        for key in list(free):
            mirrored = re.sub(left, right, key)
            if mirrored != key and key in free and mirrored in free:
                pairs.append((free.pop(key), free.pop(mirrored)))
    return pairs


def builtin_skeletons() -> list[str]:
    return sorted(path.stem for path in SKELETONS.glob("*.yaml"))


def load_skeleton(source: "str | Path | Skeleton") -> Skeleton:
    """Read a skeleton.

    Args:
        source: A built-in skeleton's name, a YAML or JSON file, or a model's name or folder.

    Raises:
        AlulaError: If it is none of these, or the file is faulty.
    """
    if isinstance(source, Skeleton):
        return source
    if source in builtin_skeletons():
        return _builtin(str(source))
    for card in (Path(source) / CARD, BUNDLED_MODELS / source / CARD):
        if card.is_file():
            return validate(Skeleton, read_settings(card).get("skeleton"), card)
    if Path(source).is_file():
        return validate(Skeleton, read_settings(Path(source)), source)
    raise AlulaError(f"{source}: not a file, a model or a built-in skeleton ({', '.join(builtin_skeletons())})")


def skeleton_for(names: Sequence[str], source: object, **fields: Any) -> Skeleton:
    """The built-in skeleton with exactly these keypoints, or else a new one from `names` and `fields`."""
    for name in builtin_skeletons():
        if [_plain(name) for name in _builtin(name).names] == [_plain(str(name)) for name in names]:
            return _builtin(name)
    return validate(Skeleton, {"names": list(names), **fields}, source)


@cache
def _builtin(name: str) -> Skeleton:
    prior = SKELETONS / f"{name}.prior.json"
    data = read_settings(SKELETONS / f"{name}.yaml")
    return Skeleton(name=name, prior=read_settings(prior) if prior.exists() else None, **data)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()
