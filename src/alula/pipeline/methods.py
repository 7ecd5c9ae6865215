"""A paragraph for a paper, from what a run and its analysis really did."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from alula import __version__
from alula.core.files import write_text
from alula.core.poses import SEEN
from alula.core.settings import read_settings
from alula.core.skeleton import BUNDLED_MODELS, CARD
from alula.formats.run import Run
from alula.formats.run.journal import Entry
from alula.formats.run.record import read_record, read_sources
from alula.formats.world import World
from alula.pipeline.analysis_input import Subject
from alula.pipeline.analysis_sources import Plan
from alula.runtime.cache import fingerprint

_GATED = "*Efficient 3D Bird Pose Estimation via Gated Large-Kernel Attention and Unsupervised Geometric Constraints*."
_RMPG = "*Refinement Module based on Parse Graph of Feature Map for Human Pose Estimation*."
_BORIS = (
    "Friard, O. and Gamba, M. (2016). BORIS: a free, versatile open-source event-logging software for video/audio "
    "coding and live observations. *Methods in Ecology and Evolution*, 1324-1330. doi:10.1111/2041-210X.12584"
)
_CAMERAS = {
    "fixed": "the background showed the camera to be fixed",
    "moving": "the camera's motion was measured from the background and taken out",
    "partly unknown": "the camera's motion was taken out where it could be measured, and speed left out elsewhere",
    "unknown": "the camera's motion could not be measured, and speed was left out",
    "stated fixed": "the camera was stated to be fixed",
    "assumed fixed": "the camera was assumed to be fixed, without a check",
}


class _References(list[str]):
    def cite(self, reference: str) -> str:
        if reference not in self:
            self.append(reference)
        return f"[{self.index(reference) + 1}]"


def write_methods(subject: Subject, plan: Plan, summary: pd.DataFrame, events: pd.DataFrame, path: Path) -> None:
    """Each sentence is there only if its step ran."""
    references, origin = _References(), subject.origin
    alula = references.cite(f"Alula, version {__version__}. Software. Its CITATION.cff gives the citation.")
    poses = _triangulated(origin) if isinstance(origin, World) else _posed(origin, references)
    sentences = [
        f"We analysed {_footage(summary, subject.in_world)} with Alula {__version__} {alula}.",
        *poses,
        *_corrected(summary),
        *_measured(subject, plan, summary),
        *_events(plan, summary, events),
    ]
    if plan.scored:
        sentences.append(f"Events scored in BORIS {references.cite(_BORIS)} were imported for comparison.")
    if not subject.complete:
        sentences.append("The run was interrupted or skipped some files, so these results are partial.")
    settings = [f"| `{name}` | {_code(value)} |" for name, value in _settings(subject, plan) if value is not None]
    lines = ["# Methods", "", " ".join(sentences), "", "## References", ""]
    lines += [f"{number}. {reference}" for number, reference in enumerate(references, 1)]
    if {_GATED, _RMPG} & set(references):
        lines += ["", "Papers are named by title alone. Add their authors and venues before you publish."]
    write_text(path, "\n".join([*lines, "", "## Settings", "", "| Setting | Value |", "|---|---|", *settings, ""]))


def _footage(summary: pd.DataFrame, in_world: bool) -> str:
    read = summary[summary["frames"].notna()]
    videos, photos = read[read["kind"] == "video"], int((read["kind"] == "photo").sum())
    seconds = videos["watched_seconds"].sum()
    amount = f"{videos['frames'].sum():,.0f} frames" + (f", {seconds:,.1f} s" if seconds else "")
    parts = [f"{_count(len(videos), 'recording' if in_world else 'video')} ({amount})"] * bool(len(videos))
    return " and ".join(parts + [_count(photos, "photo")] * bool(photos)) or "no footage"


def _triangulated(world: World) -> Iterator[str]:
    used = sum(not camera.left_out for camera in world.record.cameras)
    if used:
        limit = world.record.max_error_px
        within = f", from views that agreed to within {limit:.3g} px" if limit else ""
        yield f"{len(world.record.skeleton)} keypoints were triangulated from {used} calibrated cameras{within}."
    else:
        yield f"The 3D positions of {len(world.record.skeleton)} keypoints were read from {_code(world.path.name)}."


def _posed(run: Run, references: _References) -> Iterator[str]:
    settings, keypoints = run.settings, _count(len(run.skeleton), "keypoint")
    if "model" not in settings:
        origin = f" from {_code(settings['keypoints'])}" if "keypoints" in settings else ""
        yield f"Poses of {keypoints} and their identities were imported{origin}; no model of Alula's was run here."
        yield "(Name and cite the tool and the model that made them.)"
    else:
        yield from _predicted(run, keypoints, references)
    if settings.get("method") == "paper" and settings.get("lift", True):
        yield f"Depth was estimated from single views by geometric constraints {references.cite(_GATED)}."
    elif settings.get("method") and settings.get("lift", True) and run.skeleton.prior:
        yield "Depth was estimated from single views with a statistical model of the animal's shape."
    yield f"Only keypoints with a confidence of {SEEN:g} or more, or placed by a person, were measured."


def _predicted(run: Run, keypoints: str, references: _References) -> Iterator[str]:
    settings, card = run.settings, _bundled_card(run.settings)
    if settings.get("boxes"):
        yield f"Animals' boxes were taken from {_code(settings['boxes'])}."
    elif settings.get("whole_image"):
        yield "Each image was taken to show one animal."
    elif settings.get("detector"):
        revision = (
            f" (revision {_code(settings['detector_revision'][:12])})" if settings.get("detector_revision") else ""
        )
        second = f" and Alula's {_code(settings['detector_second'])}" if settings.get("detector_second") else ""
        yield f"Animals were detected with {_code(settings['detector'])}{revision}{second}."
    facts = [f"digest {_code(settings['model_digest'])}"] if "model_digest" in settings else []
    facts += sorted({source.precision or settings.get("precision", "") for source in run.sources} - {"", "auto"})
    if card:
        architecture = card["architecture"]
        has_rmpg = card["options"].get("rmpg", architecture.startswith("gated-resnet"))  # which has it by default
        cited = [_GATED] * architecture.startswith("gated") + [_RMPG] * bool(has_rmpg)
        facts.insert(0, " ".join([f"architecture {_code(architecture)}", *map(references.cite, cited)]))
    detail = f" ({'; '.join(facts)})" if facts else ""
    yield f"The model {_code(settings['model'])}{detail} placed {keypoints} on each animal."
    if card:
        yield f"It was trained on these data: {'; '.join(card['data'])}. {card['licence']}."
    versions = {entry.alula_version for entry in read_sources(run.folder, Entry) if entry.alula_version}
    if (versions := versions or {read_record(run.folder).alula_version}) != {__version__}:
        yield f"The poses were predicted with Alula {' and '.join(map(_code, sorted(versions)))}."
    if any(source.kind == "video" for source in run.sources):
        smoothing = ", and their keypoints were smoothed" if settings.get("smooth") else ""
        yield f"Animals were tracked from frame to frame{smoothing}."
    if settings.get("capture_fps"):
        yield f"Times follow a filming rate of {settings['capture_fps']:g} frames a second."


def _bundled_card(settings: dict[str, Any]) -> dict[str, Any] | None:
    """The card of the bundled model that ran, unless another one has its name now."""
    for folder in BUNDLED_MODELS.iterdir():
        files = [folder / CARD, *sorted(folder.glob("*.safetensors"))]
        if folder.name == settings["model"] and fingerprint(*files)[:16] == settings.get("model_digest"):
            return read_settings(folder / CARD)
    return None


def _corrected(summary: pd.DataFrame) -> Iterator[str]:
    if len(shares := summary["corrected_share"][summary["corrected_share"] > 0]):
        amount = f"{'up to ' * (len(shares) > 1)}{100 * shares.max():.2g}%".replace("1e+02", "100")
        yield f"A person corrected {amount} of the poses in {_count(len(shares), 'file')}."


def _measured(subject: Subject, plan: Plan, summary: pd.DataFrame) -> Iterator[str]:
    scale, settings = plan.scale, plan.settings
    if subject.fps:
        yield f"Footage without a frame rate was timed at {subject.fps:g} frames a second."
    for camera, count in summary.get("camera", pd.Series()).value_counts().items():
        if camera:
            yield f"In {_count(count, 'video')}, {_CAMERAS[camera]}."
    if scale.length:
        yield f"Pixels were converted by taking each animal's length as {scale.length:g} {_code(scale.unit)}."
    elif scale.pixel_size:
        yield f"A pixel was taken as {scale.pixel_size:g} {_code(scale.unit)}."
    elif any(plan.rulers.of(name) for name in subject.sources):
        yield "Pixels were converted to real units with a ruler in view."
    if (summary["speed_coverage"] > 0).any():
        plane = "" if subject.in_world else ", in the plane of the picture"
        yield (
            f"Speed was the median motion of the body's keypoints{plane} ({_covered(summary, 'speed')}). "
            f"Distance was summed in steps of at least {settings.min_step:g} body lengths, without jitter and jumps. "
            f"Moving began at {settings.moving_speed:g} body lengths a second and ended at half of that, and lasted "
            f"at least {settings.min_move_s:g} s; resting lasted at least {settings.min_bout_s:g} s."
        )


def _events(plan: Plan, summary: pd.DataFrame, events: pd.DataFrame) -> Iterator[str]:
    settings = plan.settings
    if (summary["flapping_coverage"] > 0).any():
        yield (
            "Flapping and its frequency were found by fitting sinusoids to the wings' motion about the body "
            f"({_covered(summary, 'flapping')})."
        )
    if (summary["gliding_coverage"] > 0).any():
        yield f"Gliding was travel with a wing held over {settings.glide_spread:g} body lengths from the body's axis."
    if (summary["head_height_coverage"] > 0).any():
        level = f"less than {settings.head_down_level:g} body lengths above" if settings.head_down_level else "below"
        yield (
            f"The head was down when {level} the trunk's middle, or, in a bird, when hidden while the tail was raised, "
            f"and up when seen above that level ({_covered(summary, 'head_height')})."
        )
    if (summary["head_turn_coverage"] > 0).any():
        spaces = {"image": "in the picture", "lifted 3d": "in estimated 3D", "world": "in 3D"}
        measured = " or ".join(text for name, text in spaces.items() if (events["measured_in"] == name).any())
        yield (
            f"A head turn was a change in the head's direction of at least {settings.min_turn_deg:g}°, at over "
            f"{settings.turn_speed_deg_s:g}° a second{measured and ', measured '}{measured} "
            f"({_covered(summary, 'head_turn')})."
        )
    if summary["visits"].notna().any():
        groups = (plan.zones.shared, *plan.zones.by_source.values())
        points = {zone.keypoint or settings.zone_keypoint for group in groups for zone in group.values()}
        point = " or ".join(sorted(f"the keypoint {_code(name)}" if name else "the body's centre" for name in points))
        yield (
            f"A visit lasted from when {point} entered a zone until it left by over {settings.border_margin:g} body "
            f"lengths, or was lost for over {settings.max_loss_s:g} s."
        )


def _covered(summary: pd.DataFrame, measure: str) -> str:
    seconds = summary["animal_seconds"]
    return f"measurable for {(summary[f'{measure}_coverage'] * seconds).sum() / seconds.sum():.0%} of the time in view"


def _settings(subject: Subject, plan: Plan) -> Iterable[tuple[str, Any]]:
    if isinstance(subject.origin, Run):
        for name, value in subject.origin.settings.items():
            inner = {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
            yield from inner.items()
    yield from ((f"events.{name}", value) for name, value in plan.settings.model_dump().items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _code(value: object) -> str:
    """Users' text, which Markdown then leaves as it is."""
    return "`" + re.sub(r"[`|\r\n]", " ", str(value)) + "`"
