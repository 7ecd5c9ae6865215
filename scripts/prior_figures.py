"""Jointed figures that start the built-in 3D priors, and cover what photographs seldom show.

A figure maps keypoint names to (N, 3) positions: x to its right, y forward, z up. Angles are in degrees.
"""

import json
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

Figure = dict[str, np.ndarray]
SIDES = {"left": -1, "right": 1}
AVES = "left_eye right_eye forehead crown nape back throat breast bill_base bill_tip left_foot left_shin right_foot"
AVES += " right_shin tail_base tail_tip left_wingtip right_wingtip"
SKULL = ["bill_tip", "beak", "bill_base", "forehead", "crown", "left_eye", "right_eye"]


def turn(figure: Figure, names: list[str], pivot: np.ndarray, axes: str, *angles: np.ndarray) -> None:
    """Rotate some keypoints about a pivot, by one (N,) angle for each of the fixed `axes` in turn."""
    rotation = Rotation.from_euler(axes, np.stack(angles, axis=-1), degrees=True)
    for name in names:
        figure[name] = pivot + rotation.apply(figure[name] - pivot)


def slide(figure: Figure, name: str, towards: str, share: np.ndarray | float) -> np.ndarray:
    return figure[name] + np.reshape(share, (-1, 1)) * (figure[towards] - figure[name])


def template_bird(data: Path, count: int) -> Figure:
    """The perched Aves rig's keypoints, with CUB's further parts between them."""
    rig = json.loads((data / "3d/bird_model/bird_template.json").read_text())
    points = np.array(rig["vert2kpt"]) @ np.array(rig["V"])
    bird = {name: np.tile(point, (count, 1)) for name, point in zip(AVES.split(), points, strict=True)}
    bird["beak"], bird["tail"] = slide(bird, "bill_base", "bill_tip", 0.6), slide(bird, "tail_base", "tail_tip", 0.5)
    bird["belly"] = bird["back"] + [0, 0.5, -5.5]
    for side, sign in SIDES.items():
        bird[f"{side}_wing"] = bird["back"] + [2.7 * sign, -1, -2]
        bird[f"{side}_wingtip"] = bird["back"] + [1.0 * sign, -8, -2]
        bird[f"{side}_leg"] = slide(bird, f"{side}_shin", f"{side}_foot", 0.4)
    return bird


def fidget(bird: Figure, rng: np.random.Generator, amount: np.ndarray | float = 1.0) -> Figure:
    """Turn the head, flick the tail and shift each leg."""
    bird, count = dict(bird), len(bird["back"])

    def angles(*spreads: float) -> np.ndarray:
        return rng.normal(size=(len(spreads), count)) * np.array(spreads)[:, None] * amount

    neck, head = slide(bird, "nape", "throat", 0.5), angles(15, 20, 45)
    turn(bird, SKULL, neck, "yxz", *head)
    turn(bird, ["nape", "throat"], neck, "yxz", *head * rng.uniform(0.3, 1, count))
    turn(bird, [*SKULL, "nape", "throat"], slide(bird, "back", "breast", 0.5), "xz", *angles(12, 10))
    turn(bird, ["tail", "tail_tip"], bird["tail_base"], "xz", *angles(15, 10))
    together = angles(15, 6)
    for side, sign in SIDES.items():
        shin, lower = f"{side}_shin", [f"{side}_leg", f"{side}_foot"]
        hip = slide(bird, "back", "belly", 0.5) * [0, 1, 1] + bird[shin] * [1, 0, 0]
        turn(bird, lower, bird[shin], "xy", *(angles(10, 8) + together))
        turn(bird, [shin, *lower], hip, "xy", *(angles(6, 4) + together * [[0.5], [-sign]]))
    return bird


def relabel(bird: Figure, rng: np.random.Generator) -> Figure:
    """Move the loosely defined parts to where another labelling guide would put them."""
    count = len(bird["back"])
    moved = {
        "tail_base": slide(bird, "tail_base", "back", rng.uniform(-0.05, 0.45, count)),
        "back": slide(bird, "back", "tail_base", rng.normal(0, 0.12, count)),
        "nape": slide(bird, "nape", "crown", rng.normal(0.1, 0.2, count)),
    }
    wing, shin = rng.uniform(-0.5, 1.3, count).clip(max=1), rng.normal(0, 0.25, count)
    for side in SIDES:
        moved[f"{side}_wing"] = slide(bird, f"{side}_wing", f"{side}_wingtip", wing)
        moved[f"{side}_shin"] = slide(bird, f"{side}_shin", f"{side}_foot", shin)
    return bird | moved


def spread_wings(bird: Figure, rng: np.random.Generator) -> Figure:
    """Open the wings at any point of a wingbeat, and on most birds tuck the legs."""
    bird, count = dict(bird), len(bird["back"])
    length = np.linalg.norm(bird["nape"] - bird["tail_base"], axis=1, keepdims=True)
    span = length * rng.uniform(0.8, 2.2, (count, 1))
    lift, sweep = rng.uniform(-50, 80, count), rng.normal(5, 18, count)
    droop, fold = rng.normal(12, 16, count), rng.gamma(2, 12, count)
    tuck = np.where(rng.random(count) < 0.6, rng.uniform(0.6, 1, count), 0)[:, None]
    for side, sign in SIDES.items():
        wing, tip = f"{side}_wing", f"{side}_wingtip"
        shoulder = slide(bird, "back", "breast", 0.3) + length * [0.12 * sign, 0, 0]
        bird[wing], bird[tip] = shoulder + span * [0.45 * sign, 0, 0], shoulder + span * [sign, 0, 0]
        turn(bird, [tip], bird[wing], "zy", -sign * fold, sign * droop)
        turn(
            bird,
            [wing, tip],
            shoulder,
            "zy",
            sign * sweep + rng.normal(0, 5, count),
            -sign * lift + rng.normal(0, 6, count),
        )
        for part, along in (("shin", 0.4), ("leg", 0.55), ("foot", 0.8)):
            tucked = slide(bird, "belly", "tail_base", along) + length * [0.06 * sign, 0, -0.1]
            bird[f"{side}_{part}"] = bird[f"{side}_{part}"] * (1 - tuck) + tucked * tuck
    return bird


def person(count: int, rng: np.random.Generator) -> Figure:
    """LSP's joints in metres, from standing to athletic, with knees and elbows that bend one way only."""
    effort = rng.uniform(0.15, 1, count)

    def angle(rest: float, low: float, high: float) -> np.ndarray:
        return rest + effort * (rng.uniform(low, high, count) - rest)

    def at(x: float, z: float) -> np.ndarray:
        return np.tile([x, 0, z], (count, 1))

    body = {"neck": at(0, 0.56), "head_top": at(0, 0.78)}
    turn(body, ["head_top"], body["neck"], "xy", angle(-8, -45, 30), angle(0, -25, 25))
    upper, stride = ["neck", "head_top"], angle(0, -40, 40)
    shoulders, hips = rng.normal(0.17, 0.015, (count, 1)), rng.normal(0.09, 0.012, (count, 1))
    for side, sign in SIDES.items():
        shoulder, elbow, wrist, hip, knee, ankle = (
            f"{side}_{n}" for n in ["shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
        )
        body |= {
            name: at(0, z) + shoulders * [sign, 0, 0] for name, z in ((shoulder, 0.5), (elbow, 0.21), (wrist, -0.04))
        }
        body |= {name: at(0, z) + hips * [sign, 0, 0] for name, z in ((hip, 0), (knee, -0.42), (ankle, -0.84))}
        turn(body, [wrist], body[elbow], "xz", angle(20, 0, 140), sign * angle(10, -40, 70))
        turn(
            body, [elbow, wrist], body[shoulder], "yx", -sign * angle(10, -10, 130), angle(0, -50, 130) - sign * stride
        )
        turn(body, [ankle], body[knee], "xz", -angle(10, 0, 120), sign * angle(-8, -40, 25))
        turn(body, [knee, ankle], body[hip], "yx", -sign * angle(2, -15, 40), angle(5, -25, 100) + sign * stride)
        upper += [shoulder, elbow, wrist]
    turn(body, upper, at(0, 0.1), "zyx", angle(0, -40, 40), angle(0, -20, 20), angle(0, -40, 20))
    return body


def relabel_person(body: Figure, rng: np.random.Generator) -> Figure:
    """Move the neck, the top of the head, the shoulders and the hips to where other labelling guides put them."""
    count, hips = len(body["neck"]), slide(body, "left_hip", "right_hip", 0.5)
    trunk = body["neck"] - hips
    moved = {
        "neck": body["neck"] + trunk * rng.normal(0, 0.06, (count, 1)),
        "head_top": slide(body, "head_top", "neck", rng.normal(0, 0.15, count)),
    }
    for joint in ("shoulder", "hip"):
        narrower, higher = rng.normal(0, 0.07, count), trunk * rng.normal(0, 0.04, (count, 1))
        for side, other in (("left", "right"), ("right", "left")):
            moved[f"{side}_{joint}"] = slide(body, f"{side}_{joint}", f"{other}_{joint}", narrower) + higher
    return body | moved


def add_face(body: Figure, rng: np.random.Generator) -> Figure:
    """COCO's five points, on a head that turns about the line from the neck to its top."""
    up = body["head_top"] - body["neck"]
    size = np.linalg.norm(body["neck"] - (body["left_hip"] + body["right_hip"]) / 2, axis=1, keepdims=True) / 0.56
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    forward = np.cross(up, body["right_shoulder"] - body["left_shoulder"])
    forward /= np.linalg.norm(forward, axis=1, keepdims=True)
    frame = np.stack([np.cross(forward, up), forward, up], axis=1) * size[..., None]
    look = Rotation.from_euler("xz", rng.normal(0, [12, 28], (len(up), 2)), degrees=True)
    face = {"nose": (0, 0.11, -0.015)}
    for side, sign in SIDES.items():
        face |= {f"{side}_eye": (0.033 * sign, 0.085, 0.02), f"{side}_ear": (0.075 * sign, -0.01, 0)}
    centre = body["neck"] + 0.11 * size * up
    return body | {name: centre + np.einsum("ni,nij->nj", look.apply(point), frame) for name, point in face.items()}
