"""Wings and tails, feather by feather, in the trunk's axes."""

from dataclasses import dataclass

import numpy as np

from alula.synthetic.postures import Posture, Stroke
from alula.synthetic.species import Build, Plumage, Species
from alula.synthetic.surfaces import Sheets, mix, rotation, smoothstep

SECONDARIES, PRIMARIES, RECTRICES = 14, 10, 10
TAIL_ROOT = np.array([-0.47, 0.0, 0.035])

_ALONG = np.array([0, 0.25, 0.45, 0.6, 0.74, 0.86, 0.95, 1])
_WIDTH = np.array([0.7, 1, 1, 1, 0.95, 0.85, 0.58, 0.12])
_ACROSS = np.array([-1, -0.5, 0.4, 1])
_ROWS = np.array([1, 0.6, 0.38, 0.2])  # lengths of the flight feathers and of three rows of coverts
_INNER, _OUTER = np.linspace(0, 1, SECONDARIES, endpoint=False), np.linspace(0, 1, PRIMARIES)


@dataclass(frozen=True)
class Wing:
    sheets: Sheets
    joints: np.ndarray  # (5, 3) shoulder, elbow, wrist, the wing's centre, its tip


class Feathers:
    """One bird's wings and tail. Their colours are worked out once."""

    def __init__(self, species: Species) -> None:
        rng = np.random.default_rng(species.seed)
        self.build = species.build
        shape = (len(_ROWS), SECONDARIES + PRIMARIES)
        self.lengths = _ROWS[:, None] * (1 + rng.normal(size=shape) * np.array([0.012, 0.03, 0.06, 0.08])[:, None])
        self.layers = (0.004 * np.arange(shape[0])[:, None] - 0.0004 * np.arange(shape[1]) + 0.012).ravel()
        bases, tips, _ = _open_plan(self.build, 0.0)
        self.longest = int(np.linalg.norm(tips, axis=1).argmax())
        reach = np.linalg.norm(self._wing_vanes(bases, tips, 0.05) - tips[self.longest], axis=-1) / self.build.hand
        self.top, self.under = _paint_wing(species.plumage, reach, rng)
        tail = mix(species.plumage.tail, species.plumage.marks, _bars(species.plumage))
        self.tail_colours = tail[:, None] * _relief(RECTRICES, rng)

    def open_wing(self, stroke: Stroke) -> Wing:
        """The left wing: a flat plan, cambered, twisted and bent along its span."""
        build = self.build
        bases, tips, wrist = _open_plan(build, stroke.flex)
        width = 0.8 * max(build.arm / SECONDARIES, 0.085 * build.hand * (1 - 0.2 * build.rounded))
        plan = self._wing_vanes(bases, tips, width)
        centre = wrist * [0.93, 1] + [0.16 * build.hand - 0.1 * build.arm, -0.48 * build.chord]
        tip = plan[self.longest, -1].mean(0)
        joints = np.array([[0, -0.05], [0.45 * wrist[0], -0.25 * build.chord], wrist - [0, 0.03], centre, tip])

        spans = np.linspace(-0.3, 1.2 * (build.arm + build.hand), 48)
        slope = stroke.elevation + stroke.bend * (smoothstep(spans, wrist[0], 0.2) + 0.4 * np.maximum(spans, 0))
        curve = np.cumsum(np.exp(1j * slope)) * (spans[1] - spans[0])
        curve -= np.interp(0, spans, curve)

        def bend(flat: np.ndarray) -> np.ndarray:
            span, forward = flat[..., 0], flat[..., 1]
            behind = np.clip(np.interp(span, bases[:, 0], bases[:, 1]) - forward, 0, build.chord) / build.chord
            lift = build.chord * behind * (0.3 - 0.38 * behind) * (1 - 0.7 * span / spans[-1])
            lift += stroke.twist * forward * span / spans[-1]
            across = np.interp(span, spans, curve) + 1j * lift * np.exp(1j * np.interp(span, spans, slope))
            return np.stack([forward + 0.3, across.real + 0.55 * build.girth, across.imag + 0.5 * build.girth], -1)

        return Wing(Sheets(bend(plan), self.top, self.under, self.layers, (0.8, 1.0)), bend(joints))

    def folded_wing(self) -> Wing:
        """The left wing, wrapped round the flank. Its plan is in arc from the spine and distance forwards."""
        build = self.build
        end = -0.25 - 0.44 * build.hand + 0.75 * (build.girth - 0.15)
        angles = np.concatenate([0.55 + 1.1 * _INNER, 1.65 + 0.2 * _OUTER])
        bases = np.stack([angles * build.girth, np.concatenate([0.16 + 0.2 * _INNER**0.6, 0.34 - 0.2 * _OUTER])], 1)
        angles = np.concatenate([0.3 + 0.9 * _INNER, 1.15 - 0.2 * _OUTER])
        ends = np.concatenate([-0.36 + 0.1 * _INNER, -0.3 + (end + 0.3) * _OUTER])
        tips = np.stack([angles * build.girth, ends], 1)
        plan = self._wing_vanes(bases, tips, 0.17 * build.girth)
        arcs = np.array([[0.8, 0.27], [0.9, -0.02], [1.65, 0.32], [1.2, -0.04]]) * [build.girth, 1]
        joints = np.vstack([arcs, plan[SECONDARIES + PRIMARIES - 1, -1].mean(0)])

        def wrap(flat: np.ndarray) -> np.ndarray:
            angle, x = flat[..., 0] / build.girth, flat[..., 1]
            radius = build.girth * np.maximum(trunk_radius(x), 0.5 + 0.45 * (x + 0.35)) + 0.012
            return np.stack([x, radius * np.sin(angle), radius * np.cos(angle) + trunk_rise(x)], -1)

        return Wing(Sheets(wrap(plan), self.top, self.top, self.layers, (0.8, 1.0)), wrap(joints))

    def tail(self, posture: Posture) -> tuple[Sheets, np.ndarray]:
        """The fan, and (3, 3) the base, middle and end of its midline."""
        build, side = self.build, np.linspace(-1, 1, RECTRICES)
        lengths = (build.tail + 0.1) * (1 + build.fork * np.abs(side) ** 2.5)
        bases = np.stack([0.2 * build.girth * side, np.full(RECTRICES, 0.06)], 1)
        angle = posture.tail_fan * side / (1 + max(build.fork, 0))
        tips = bases + lengths[:, None] * np.stack([np.sin(angle), -np.cos(angle)], 1)
        plan = _vanes(bases, tips, 0.03 + 0.1 * posture.tail_fan * build.tail)
        points = np.stack([plan[..., 1], plan[..., 0], -0.3 * np.hypot(plan[..., 0], 0.03) + 0.02], -1)
        end = np.mean(tips[[0, RECTRICES // 2], 1]) if 0 < build.fork < 0.3 else tips[:, 1].min()
        midline = np.array([[-0.05, 0, 0], [0.58 * end, 0, 0], [end, 0, 0]])
        turn = rotation(pitch=-posture.tail_lift).T
        colours, layers = self.tail_colours, -0.003 * np.abs(side) + 0.001 * side
        return Sheets(points @ turn + TAIL_ROOT, colours, colours, layers), midline @ turn + TAIL_ROOT

    def _wing_vanes(self, bases: np.ndarray, tips: np.ndarray, width: float) -> np.ndarray:
        ends = bases + self.lengths[..., None] * (tips - bases)
        taper = np.concatenate([np.ones(SECONDARIES), 1 - 0.4 * _OUTER**2])
        return _vanes(np.tile(bases, (len(_ROWS), 1)), ends.reshape(-1, 2), width * np.tile(taper, len(_ROWS)))


def trunk_radius(x: np.ndarray) -> np.ndarray:
    """The trunk's radius over its girth: an egg that tapers into the tail coverts."""
    rear = np.interp(x, [-0.66, -0.6, -0.45, -0.3, -0.15, 0, 0.14], [0, 0.2, 0.42, 0.66, 0.86, 0.97, 1])
    return np.where(x < 0.14, rear, np.sqrt(np.clip(1 - ((x - 0.14) / 0.36) ** 2, 0, 1)))


def trunk_rise(x: np.ndarray) -> np.ndarray:
    """The height of the trunk's axis, which keeps the back straighter than the belly."""
    return 0.035 * smoothstep(-x, 0.25, 0.3)


def _open_plan(build: Build, flex: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flight feathers' bases and tips, and the wrist, as (outwards, forwards) from the shoulder."""
    wrist = build.arm * np.array([1 - 0.35 * flex, 0.1 + 0.3 * flex])
    sweep = 0.22 - 0.3 * build.rounded + 0.95 * flex
    hand = 0.38 * build.hand * np.array([np.cos(0.75 * sweep - 0.08), -np.sin(0.75 * sweep - 0.08)])
    inner = np.stack([_INNER, np.sin(_INNER * np.pi / 2) ** 1.5], 1) * wrist
    bases = np.vstack([inner, wrist + _OUTER[:, None] * hand])
    fanned = 1.3 + (sweep + 0.08 - 1.3) * _OUTER ** (0.8 + 0.3 * build.rounded)
    angles = np.concatenate([1.72 - 0.4 * _INNER**2, fanned])
    growth = _OUTER ** (1.9 - 1.2 * build.rounded)
    primaries = (build.chord + (0.66 * build.hand - build.chord) * growth) * (1 - 0.25 * build.rounded * _OUTER**8)
    lengths = np.concatenate([build.chord * (1 + 0.05 * np.sin(np.pi * _INNER)), primaries])
    return bases, bases + lengths[:, None] * np.stack([np.cos(angles), -np.sin(angles)], 1), wrist


def _vanes(bases: np.ndarray, tips: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
    """(F, rows, columns, 2) flat feathers of the given half-widths."""
    shafts = tips - bases
    sideways = shafts[:, ::-1] * [1, -1] / np.linalg.norm(shafts, axis=1, keepdims=True) * np.reshape(widths, (-1, 1))
    spine = bases[:, None] + _ALONG[:, None] * shafts[:, None]
    return spine[:, :, None] + (_WIDTH[:, None] * _ACROSS)[..., None] * sideways[:, None, None]


def _bars(plumage: Plumage) -> np.ndarray:
    return 0.6 * plumage.barring * (np.arange(len(_ALONG)) % 2)


def _relief(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 1, columns, 1) shading that sets each feather off from the next."""
    depth = rng.uniform(0.03, 0.16)
    return (1 + rng.normal(0, depth / 4, (count, 1, 1, 1))) * (1 - depth * np.array([1, 0.2, 0, 0.7]))[:, None]


def _paint_wing(plumage: Plumage, reach: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Colours above and below, given each point's distance from the wingtip in hand lengths."""
    row = np.repeat(np.arange(len(_ROWS)), SECONDARIES + PRIMARIES)[:, None, None]
    end = (_ALONG > 0.8)[:, None]
    marked = (row == 0) * (plumage.trailing_edge * end + _bars(plumage)[:, None])
    marked = marked + 0.4 * plumage.edging * np.maximum(np.abs(_ACROSS) == 1, (_ALONG == 1)[:, None])
    bar = plumage.wing_bar * end * np.isin(row, (1, 2)) * (reach > 0.75)
    tip, relief = 1 - smoothstep(reach, plumage.tip_extent, 0.06), _relief(len(row), rng)

    def side(quills: np.ndarray, coverts: np.ndarray, marks: np.ndarray) -> np.ndarray:
        colours = mix(mix(quills, coverts, np.minimum(row / 1.5, 1)), plumage.marks, np.minimum(marks, 1))
        return mix(colours, plumage.wingtip, tip) * relief

    return side(plumage.quills, plumage.coverts, marked + bar), side(plumage.under_quills, plumage.lining, marked / 2)
