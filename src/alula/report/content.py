"""What the page is told about a run. `assets/run.js` reads it."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from alula import __version__
from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton
from alula.drawing.colours import CORRECTED, SIDES, TRACKS, edge_sides, keypoint_sides
from alula.formats.run import Run, Source
from alula.report.coverage import Coverage, Table
from alula.report.playback import MISSING, Playback
from alula.report.results import describe_cameras, describe_results
from alula.report.summaries import ConfidenceOverTime, LeastCertain, Tracks

PALETTE = {"sides": SIDES, "tracks": TRACKS, "corrected": CORRECTED}
_FACTS = {"name", "kind", "width", "height", "date", "fps", "time_scale", "stream_start", "error"}


def describe_run(run: Run) -> dict[str, Any]:
    """The page's data, ready for JSON. The poses table is read once, a piece at a time."""
    coverage = Coverage(run)
    confidence, tracks = ConfidenceOverTime(coverage), Tracks(coverage)
    least_certain, playback = LeastCertain(coverage, run.skeleton), Playback(coverage, run.skeleton)
    has_confidence = False  # labels that were lifted have none
    for piece in run.iter_animals():
        source = coverage.source_numbers(piece.source)
        poses, source = piece.select(source >= 0), source[source >= 0]
        has_confidence |= poses.has_confidence
        confidence.add(poses, source)
        tracks.add(poses, source)
        least_certain.add(poses)
        playback.add(poses)
    playback.restore(least_certain.poses)
    points = playback.points()
    return {
        "title": run.folder.resolve().name,
        "version": __version__,
        "complete": run.complete,
        "settings": list(_setting_groups(run.settings)),
        "skeleton": describe_skeleton(run.skeleton),
        "colours": PALETTE,
        "has3d": bool((points["offsets"][..., 2:] != MISSING).any()),
        "hasConfidence": has_confidence,
        "hasCorrections": bool(points["corrected"].any()),
        "stride": playback.video_stride,
        "sources": [_describe_source(source, run.folder) for source in run.sources],
        "trackNames": tracks.names,
        "coverage": _pack(coverage.table()),
        "emptyFrames": _pack(coverage.empty_frames()),
        "bins": _pack(confidence.table()),
        "tracks": _pack(tracks.table()),
        "leastCertain": _pack(least_certain.table()),
        "poses": _pack(playback.poses()),
        "points": {name: _base64(array) for name, array in points.items()},
    }


def describe_analysis(run: Run, page: Mapping[str, Any]) -> dict[str, Any] | None:
    """The run's results, with the camera's motion in the videos that have zones. `page` is from `describe_run`."""
    if not (results := describe_results(run)) or "fault" in results:
        return results
    firsts, lasts = (np.frombuffer(b64decode(page["coverage"][name]), "<f8") for name in ("firstFrame", "lastFrame"))
    spans = {
        source.name: range(int(first), int(last) + 1)
        for source, first, last in zip(run.sources, firsts, lasts, strict=True)
        if np.isfinite(first) and _has_moving_zones(results["sources"].get(source.name, {}))
    }
    for name, camera in describe_cameras(run, spans).items():
        results["sources"][name]["camera"] = camera
    return results


def _has_moving_zones(measured: Mapping[str, Any]) -> bool:
    """The analysis may have been told that the camera was fixed, whatever the run measured."""
    return bool(measured.get("zones")) and not measured["summary"].get("camera", "").endswith("fixed")


def describe_skeleton(skeleton: Skeleton) -> dict[str, Any]:
    return {
        "names": skeleton.names,
        "edges": skeleton.edge_indices.tolist(),
        "pairs": skeleton.pair_indices.tolist(),
        "sides": keypoint_sides(skeleton).tolist(),
        "edgeSides": edge_sides(skeleton).tolist(),
    }


def _setting_groups(settings: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
    """The plain settings, and then each nested group under its own title."""
    groups = {name: value for name, value in settings.items() if isinstance(value, Mapping) and value}
    if rows := [(name, _setting_text(value)) for name, value in settings.items() if name not in groups]:
        yield {"title": " / ".join(path), "rows": rows}
    for name, group in groups.items():
        yield from _setting_groups(group, (*path, name))


def _setting_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = [f"{name}: {_setting_text(item)}" for name, item in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_setting_text, value)) or "none"
    return "none" if value is None else str(value)


def _describe_source(source: Source, folder: Path) -> dict[str, Any]:
    """Its facts, and a link to its picture. Without a current overlay, the page draws over the original."""
    facts = source.model_dump(include=_FACTS, exclude_defaults=True)
    if source.overlay and not source.overlay_outdated:
        return facts | {"url": _url(source.overlay), "isOverlay": True}
    if _is_turned_webp(source.path):
        return facts
    try:
        facts["url"] = _url(Path(os.path.relpath(source.path, folder.resolve())).as_posix())
    except ValueError:  # no path, or one on another drive
        return facts
    if source.kind == "video" and os.path.isdir(source.path):
        from alula.media.sequences import numbered_frames  # imports OpenCV

        facts["frameFiles"] = [quote(os.fsencode(file.name)) for file in numbered_frames(source.path)]
    elif source.kind == "video" and source.stream_start is None:  # as in a lifted table
        from alula.media.video import video_info

        with suppress(AlulaError):  # the page reports a missing file
            facts["stream_start"] = video_info(source.path).start
    return facts


def _is_turned_webp(path: str) -> bool:
    """Chromium ignores the orientation in a WebP's EXIF, so the keypoints would miss the animal."""
    if not path.lower().endswith(".webp"):
        return False
    from alula.media.images import is_stored_upright  # imports OpenCV

    try:
        return not is_stored_upright(path)
    except AlulaError:  # the page reports a missing file
        return False


def _url(relative_path: str) -> str:
    return "./" + quote(os.fsencode(relative_path))


def _pack(table: Table) -> dict[str, str]:
    return {name: _base64(column.astype("<f8")) for name, column in table.items()}


def _base64(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()
