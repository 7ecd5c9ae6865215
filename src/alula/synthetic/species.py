"""Random birds: proportions and plumage."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alula.core.errors import AlulaError


class Build(NamedTuple):
    """Proportions, in lengths of the trunk from rump to breast."""

    girth: float  # the trunk's radius
    head: float  # radius
    neck: float
    bill: float
    bill_depth: float
    arm: float  # shoulder to wrist
    hand: float  # wrist to wingtip
    chord: float
    rounded: float  # 0 for a pointed wing, 1 for a round and fingered one
    tail: float
    fork: float  # how much longer the outer tail feathers are than the inner
    leg: float


BUILDS = {
    "songbird": Build(0.27, 0.185, 0.27, 0.14, 0.050, 0.39, 1.00, 0.68, 0.70, 0.62, 0.05, 0.25),
    "crow": Build(0.23, 0.145, 0.31, 0.23, 0.050, 0.55, 1.00, 0.66, 0.95, 0.58, -0.12, 0.27),
    "gull": Build(0.19, 0.115, 0.29, 0.18, 0.032, 0.68, 1.05, 0.49, 0.15, 0.34, -0.04, 0.22),
    "tern": Build(0.16, 0.110, 0.24, 0.22, 0.027, 0.63, 1.48, 0.45, 0.02, 0.32, 0.90, 0.12),
    "albatross": Build(0.18, 0.115, 0.28, 0.24, 0.036, 1.00, 1.05, 0.37, 0.10, 0.24, -0.20, 0.18),
    "frigatebird": Build(0.16, 0.095, 0.25, 0.28, 0.025, 0.97, 1.65, 0.55, 0.02, 0.45, 1.00, 0.10),
    "swallow": Build(0.21, 0.150, 0.22, 0.08, 0.032, 0.32, 1.42, 0.55, 0.05, 0.38, 0.55, 0.11),
    "duck": Build(0.21, 0.105, 0.50, 0.21, 0.034, 0.55, 0.82, 0.43, 0.30, 0.22, -0.25, 0.17),
    "pelican": Build(0.21, 0.110, 0.38, 0.55, 0.045, 0.95, 0.95, 0.56, 0.80, 0.22, -0.15, 0.19),
    "hummingbird": Build(0.23, 0.165, 0.27, 0.42, 0.016, 0.14, 0.95, 0.35, 0.20, 0.42, -0.10, 0.08),
    "hawk": Build(0.21, 0.130, 0.24, 0.10, 0.042, 0.70, 0.98, 0.70, 1.00, 0.55, -0.08, 0.23),
}
_WHITE_SEABIRDS = {"gull": 0.8, "tern": 0.9, "albatross": 0.4, "pelican": 0.5}
_DARK = {"crow": 0.85, "frigatebird": 0.9, "albatross": 0.7, "duck": 0.4}
_COLOURFUL = ("songbird", "swallow", "hummingbird", "duck")
_BRIGHT = np.array(
    [[0.8, 0.13, 0.1], [0.92, 0.78, 0.15], [0.2, 0.38, 0.72], [0.85, 0.42, 0.13], [0.3, 0.48, 0.25], [0.5, 0.5, 0.22]]
)


@dataclass(frozen=True)
class Plumage:
    """RGB colours from 0 to 1, and the strength of each pattern."""

    back: np.ndarray
    belly: np.ndarray
    breast: np.ndarray
    face: np.ndarray
    cap: np.ndarray
    throat: np.ndarray
    coverts: np.ndarray
    quills: np.ndarray
    lining: np.ndarray  # the coverts under the wing
    under_quills: np.ndarray
    wingtip: np.ndarray
    marks: np.ndarray  # wing bars, feather edges and the trailing edge
    tail: np.ndarray
    bill: np.ndarray
    legs: np.ndarray
    tip_extent: float
    wing_bar: float
    trailing_edge: float
    edging: float
    barring: float
    eye_stripe: float
    mottle: float


@dataclass(frozen=True)
class Species:
    build: Build
    plumage: Plumage
    seed: int  # for the unevenness of single feathers


def random_species(rng: np.random.Generator, kind: str | None = None) -> Species:
    """A bird of one of the kinds in `BUILDS`, or of any."""
    kind = kind or str(rng.choice([*BUILDS, "gull", "gull", "tern", "songbird", "songbird"]))
    if kind not in BUILDS:
        raise AlulaError(f"{kind}: not a kind of bird that can be rendered ({', '.join(BUILDS)})")
    build = Build(*(np.array(BUILDS[kind]) * rng.uniform(0.87, 1.13, len(Build._fields))))
    if rng.random() < _WHITE_SEABIRDS.get(kind, 0):
        colours = _seabird(rng)
    else:
        colours = _landbird(rng, dark=rng.random() < _DARK.get(kind, 0.15), bright=kind in _COLOURFUL)
    chances = {"wing_bar": 0.25, "trailing_edge": 0.35, "edging": 0.5, "barring": 0.12, "eye_stripe": 0.25}
    patterns = {name: rng.uniform(0.3, 1) * (rng.random() < chance) for name, chance in chances.items()}
    patterns |= {"mottle": 0.05 + 0.4 * rng.random() ** 3, "tip_extent": rng.uniform(0.12, 0.5)}
    fields: dict[str, Any] = {**colours, **patterns}
    return Species(build, Plumage(**fields), int(rng.integers(2**31)))


def _grey(rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    return rng.uniform(low, high) * (1 + rng.normal(0, 0.025) * np.array([1, 0, -1]))


def _brown(rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    return rng.uniform(low, high) * (1 - rng.uniform(0.1, 0.5) * np.array([0, 0.55, 1]))


def _seabird(rng: np.random.Generator) -> dict[str, np.ndarray]:
    white, black = _grey(rng, 0.88, 1), _grey(rng, 0.05, 0.16)
    mantle = _grey(rng, 0.5, 0.92) if rng.random() < 0.75 else _brown(rng, 0.15, 0.4)
    hood = rng.random()
    bare = rng.choice([*_BRIGHT[[0, 1, 3]], black, np.array([0.8, 0.6, 0.55])], 2)
    return {
        **dict.fromkeys(["belly", "breast", "tail", "marks"], white),
        **dict.fromkeys(["back", "coverts", "quills"], mantle),
        **dict.fromkeys(["face", "throat"], black if hood < 0.2 else white),
        "cap": black if hood < 0.5 else white,
        "lining": white * rng.uniform(0.8, 1),
        "under_quills": white * rng.uniform(0.65, 0.95),
        "wingtip": black if rng.random() < 0.6 else mantle * rng.uniform(0.7, 1.05),
        "bill": bare[0],
        "legs": bare[1],
    }


def _landbird(rng: np.random.Generator, dark: bool, bright: bool) -> dict[str, np.ndarray]:
    pale, black = (_brown(rng, 0.7, 0.95) + _grey(rng, 0.8, 1)) / 2, _grey(rng, 0.06, 0.16)
    accent = rng.choice(_BRIGHT) * rng.uniform(0.75, 1.1, 3) if bright else _brown(rng, 0.3, 0.7)
    back = rng.choice([black, _brown(rng, 0.12, 0.28)] if dark else [_brown(rng, 0.3, 0.6)] * 2 + [accent, 0.5 * pale])
    belly = rng.choice([back, back, pale] if dark else [pale, pale, accent, back * 1.3])
    face = rng.choice([back, back, belly] if dark else [back, back, belly, accent, black])
    quills = (back + _brown(rng, 0.1, 0.3)) * rng.uniform(0.3, 0.5)
    return {
        "back": back,
        "belly": belly,
        "breast": rng.choice([belly, belly, face, back if dark else accent]),
        "face": face,
        "cap": rng.choice([back, face, black]),
        "throat": rng.choice([belly, face]),
        "coverts": (back + quills) / 2,
        "quills": quills,
        "lining": rng.choice([belly, back, (belly + back) / 2]),
        "under_quills": quills + rng.uniform(0, 0.12 if dark else 0.35),
        "wingtip": quills * rng.uniform(0.6, 1),
        "marks": back + 0.1 if dark else pale,
        "tail": quills,
        "bill": rng.choice([black, black, _brown(rng, 0.3, 0.8), _BRIGHT[3]]),
        "legs": rng.choice([black, _brown(rng, 0.25, 0.7)]),
    }
