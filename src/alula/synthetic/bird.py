"""A whole bird in a posture: its surfaces and its keypoints, in trunk lengths."""

from dataclasses import dataclass, replace

import numpy as np

from alula.synthetic.feathers import Feathers, trunk_radius, trunk_rise
from alula.synthetic.postures import Posture
from alula.synthetic.species import Species
from alula.synthetic.surfaces import FORWARD, LEFT, UP, Sheets, mix, rotation, smoothstep, tube

Landmarks = dict[str, tuple[np.ndarray, float]]
"""By keypoint name: its position, and how far behind the nearest surface it may lie and still count as visible."""

_SIDES = (("left", "Left", np.array([1, 1, 1])), ("right", "Right", np.array([1, -1, 1])))
_ROUND = 25
_UPNESS = np.cos(np.linspace(0, 2 * np.pi, _ROUND))


def _ball(rows: int, sides: int) -> np.ndarray:
    angle = np.linspace(np.pi - 0.02, 0.02, rows)
    points = tube(-FORWARD, FORWARD, np.sin(angle), sides)
    points[..., 0] = np.cos(angle)[:, None]
    return points


_HEAD, _EYE = _ball(18, _ROUND), _ball(5, 9)


@dataclass(frozen=True)
class Figure:
    sheets: list[Sheets]
    landmarks: Landmarks

    def points(self) -> np.ndarray:
        """(P, 3) every point of the surface."""
        return np.concatenate([sheets.points.reshape(-1, 3) for sheets in self.sheets])


class Bird:
    """One individual, to be put into any posture."""

    def __init__(self, species: Species) -> None:
        self.build, self.plumage, self.feathers = species.build, species.plumage, Feathers(species)
        plumage, rng = self.plumage, np.random.default_rng(species.seed)
        x = np.concatenate([np.linspace(-0.66, 0.14, 17)[:-1], 0.14 + 0.36 * np.sin(np.linspace(0, 1.55, 10))])
        self.trunk = tube(-FORWARD, FORWARD, self.build.girth * trunk_radius(x), _ROUND)
        self.trunk[..., 0] = x[:, None]
        self.trunk[..., 2] += trunk_rise(x)[:, None]
        ragged = rng.normal(0, 0.06, self.trunk.shape[:3])
        below = mix(plumage.belly, plumage.breast, smoothstep(x[:, None] + ragged, 0.15, 0.15))
        above = mix(plumage.back, plumage.tail, smoothstep(-x[:, None], 0.45, 0.15))
        above = mix(above, (plumage.face + plumage.breast) / 2, smoothstep(x[:, None], 0.38, 0.1))
        self.trunk_colours = mix(below, above, smoothstep(_UPNESS + ragged, 0.3, 0.25))

        forward, _, up = np.moveaxis(_HEAD, -1, 0)
        head = mix(plumage.face, plumage.throat, smoothstep(-up, 0.35, 0.2))
        head = mix(head, plumage.cap, smoothstep(up, 0.35, 0.12))
        stripe = plumage.eye_stripe * np.exp(-(((up - 0.2) / 0.16) ** 2)) * (forward > -0.6)
        self.head_colours = mix(head, plumage.wingtip, stripe)
        collar = mix(plumage.throat, plumage.face, smoothstep(_UPNESS, -0.3, 0.4))
        self.neck_colours = mix(self.trunk_colours[0, 19], collar, smoothstep(np.linspace(0, 1, 9), 0.65, 0.3)[:, None])

    def pose(self, posture: Posture) -> Figure:
        """The bird facing along x, with its left along y and z up."""
        body = rotation(pitch=posture.pitch)
        parts = [_moved(self._body(posture), body), self._head(posture, body), self._legs(posture, body)]
        landmarks = {name: mark for part in parts for name, mark in part.landmarks.items()}
        return Figure([sheets for part in parts for sheets in part.sheets], landmarks)

    def _body(self, posture: Posture) -> Figure:
        girth = self.build.girth
        tail, (base, middle, end) = self.feathers.tail(posture)
        sheets = [Sheets(self.trunk, self.trunk_colours, grain=(0.8, 2.6)), tail]
        back = np.array([0.1, 0, 0.88 * girth]), 1.2 * girth
        marks: Landmarks = {
            "back": back,
            "Torso_Mid_Back": back,
            "breast": (np.array([0.34, 0, -0.6 * girth]), 1.1 * girth),
            "belly": (np.array([0.0, 0, -0.82 * girth]), 0.95 * girth),
        }
        marks["tail_base"] = marks["Tail_Top_Back"] = base, 0.2
        marks["tail"] = marks["Tail_Mid_Back"] = middle, 0.25
        marks["tail_tip"] = marks["Tail_End_Back"] = end, 0.25
        wings = [self.feathers.open_wing(stroke) for stroke in posture.wings or ()] or [self.feathers.folded_wing()] * 2
        slack = 0.3 if posture.wings else 0.1  # an open wing seen edge-on hides its own middle
        for (side, suffix, mirror), wing in zip(_SIDES, wings, strict=True):
            vanes = wing.sheets
            if side == "right":  # reversing the columns keeps the upper side up
                assert vanes.under is not None
                vanes = replace(vanes, top=vanes.top[:, :, ::-1], under=vanes.under[:, :, ::-1])
                vanes = replace(vanes, points=vanes.points[:, :, ::-1] * mirror)
            sheets.append(vanes)
            names = [f"Shoulder_{suffix}", f"Elbow_{suffix}", f"Wrist_{suffix}", f"{side}_wing", f"{side}_wingtip"]
            marks |= {name: (joint * mirror, slack) for name, joint in zip(names, wing.joints, strict=True)}
        return Figure(sheets, marks)

    def _head(self, posture: Posture, body: np.ndarray) -> Figure:
        build, radius = self.build, self.build.head
        chest, wide = body @ [0.2, 0, 0], 0.97 * build.girth
        axis = rotation(pitch=posture.neck) @ FORWARD
        centre = chest + body @ [0.1, 0, 0] + axis * build.neck
        # The neck starts as the cone that touches both chest and skull, so that no crease shows; a long one narrows.
        length = np.linalg.norm(centre - chest)
        axis, sine, along = (centre - chest) / length, (wide - radius) / length, np.linspace(0, 1, 9)
        waist = 1 - np.clip(0.22 * (build.neck / radius - 1.6), 0, 0.35) * np.sin(np.pi * along) ** 1.5
        radii = (wide + (0.97 * radius - wide) * along) * np.sqrt(1 - sine**2) * waist
        neck = tube(chest + axis * wide * sine, centre + axis * radius * sine, radii, _ROUND)

        skull = _HEAD * radius * [1, 0.92, 0.97]
        skull[..., 0] += 0.4 * radius * np.maximum(_HEAD[..., 0], 0) ** 2
        base = radius * np.array([1.25, 0, -0.08])
        tip = base + build.bill * np.array([1, 0, -0.1])
        taper = np.array([1.25, 1.1, 1, 0.85, 0.6, 0.05]) ** (1.6 if build.bill < 0.16 else 0.8)
        bill = tube(base - 0.25 * radius * FORWARD, tip, build.bill_depth * taper, 9)
        eye = radius * np.array([0.52, 0.72, 0.25])
        eyes = np.concatenate([eye * mirror + 0.17 * radius * _EYE for *_, mirror in _SIDES])
        sheets = [
            Sheets(skull, self.head_colours, grain=(0.8, 2.0)),
            Sheets(bill, self.plumage.bill, grain=(0.1, 0.1)),
            Sheets(eyes, np.full(3, 0.03), grain=(0.0, 0.0)),
        ]
        marks: Landmarks = {
            "beak": ((base + tip) / 2, 0.12),
            "bill_base": (base, 0.12),
            "forehead": (radius * np.array([0.85, 0, 0.55]), 1.1 * radius),
            "throat": (radius * np.array([0.55, 0, -0.8]), 1.1 * radius),
            "Mouth_Front_Bottom": (tip - 0.3 * build.bill_depth * UP, 0.12),
        }
        marks["bill_tip"] = marks["Mouth_Front_Top"] = tip, 0.12
        marks["crown"] = marks["Head_Mid_Top"] = radius * np.array([0.1, 0, 0.85]), 1.2 * radius
        for side, suffix, mirror in _SIDES:
            marks[f"{side}_eye"] = marks[f"Eye_{suffix}"] = eye * mirror, 0.45 * radius
            marks[f"Mouth_Back_{suffix}"] = (base + build.bill_depth * LEFT) * mirror, 1.2 * build.bill_depth
        head = _moved(Figure(sheets, marks), rotation(posture.head_yaw, posture.head_pitch), centre)
        ring = neck[0, 5]
        nape = ring[0] + 0.08 * (ring[_ROUND // 2] - ring[0])
        neck_sheets = Sheets(neck, self.neck_colours, grain=(1.0, 2.6))
        return Figure([neck_sheets, *head.sheets], head.landmarks | {"nape": (nape, 1.2 * build.girth)})

    def _legs(self, posture: Posture, body: np.ndarray) -> Figure:
        build, down = self.build, posture.legs
        hip = body @ [-0.06 - 0.1 * (1 - down), 0.4 * build.girth, -0.4 * build.girth]
        drop = np.array([-0.05, 0, -0.5 * build.girth - 0.3 * build.leg])
        heel = hip + down * drop + (1 - down) * (body @ [-0.12, -0.03, -0.2 * build.girth])
        slant = (1 - down) * (posture.pitch - np.pi - 0.2) - 1.1 * down
        foot = heel + build.leg * (0.55 + 0.45 * down) * (rotation(pitch=slant) @ FORWARD)
        toes = [rotation(yaw * (0.25 + 0.75 * down), slant + 0.85 * down**3) @ FORWARD for yaw in (-0.5, 0, 0.5)]
        toes.append(np.array([-0.7, 0, -0.2]) * (0.1 + down))
        bare = [tube(foot, foot + 0.12 * toe, np.array([0.013, 0.011, 0.005])) for toe in toes]
        bones = np.concatenate([tube(heel, foot, np.array([0.018, 0.013, 0.015])), *bare])
        thigh = tube(hip, heel, np.array([0.4 * build.girth, 0.25 * build.girth, 0.018]))
        sheets, marks = [], {}
        for side, suffix, mirror in _SIDES:
            sheets += [Sheets(bones * mirror, self.plumage.legs), Sheets(thigh * mirror, self.plumage.belly)]
            marks[f"Hip_{suffix}"] = hip * mirror, 0.7 * build.girth
            marks[f"{side}_shin"] = marks[f"Knee_{suffix}"] = heel * mirror, 0.06
            marks[f"{side}_leg"] = (heel + foot) / 2 * mirror, 0.06
            marks[f"{side}_foot"] = marks[f"Ankle_{suffix}"] = foot * mirror, 0.08
        return Figure(sheets, marks)


def _moved(figure: Figure, turn: np.ndarray, shift: np.ndarray | float = 0.0) -> Figure:
    sheets = [
        replace(part, points=(part.points.reshape(-1, 3) @ turn.T + shift).reshape(part.points.shape))
        for part in figure.sheets
    ]
    return Figure(sheets, {name: (turn @ point + shift, slack) for name, (point, slack) in figure.landmarks.items()})
