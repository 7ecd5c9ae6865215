"""A run's analysis as the report and the app are told it, within a budget. `assets/results.js` shows it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from alula.analysis.dictionary import columns_of
from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.settings import read_settings
from alula.formats.delimited import from_text, read_columns
from alula.formats.run import Run
from alula.formats.run.edits import to_line
from alula.formats.run.outputs import ANALYSIS_OPTIONS
from alula.formats.run.record import ANALYSIS
from alula.formats.text import open_text
from alula.formats.zones import Zone, Zones

if TYPE_CHECKING:
    import pandas as pd

# Each of these is shared between the videos.
MAX_EVENTS = 100_000
MAX_PATH_POINTS = 100_000
MAX_SQUARES = 60_000
MAX_CAMERA_FRAMES = 40_000

MAX_SCORED_LANES = 40  # for one video; the rarest behaviours share the last
_LONGEST_DETAIL = 80
_EDITS_MEASURED = ".corrections-digest"  # in the analysis' folder, if the run had corrections

Described = dict[str, Any]


def describe_results(run: Run, only: str | None = None) -> Described | None:
    """The analysis in the run's folder, ready for JSON. None if there is none, and only a `fault` if it is damaged.

    Args:
        run: With its corrections.
        only: The one source to describe, in place of all.
    """
    folder = run.folder / ANALYSIS
    if not all((folder / name).is_file() for name in (ANALYSIS_OPTIONS, "summary.csv")):  # 0.2.0 wrote no summary
        return None
    try:
        record = read_settings(folder / ANALYSIS_OPTIONS)
        zones = Zones.from_dict(record.get("zones", {}), folder / ANALYSIS_OPTIONS)
        names = {source.name for source in run.sources} if only is None else {only}
        with open_text(folder / "methods.md") as file:
            methods = file.read().partition("\n## Settings")[0].removeprefix("# Methods").strip()
        return {
            "sources": _describe_sources(folder, names, zones),
            "columns": {name: [each._asdict() for each in columns_of(name, False)] for name in ("summary", "zones")},
            "methods": methods,
            "fps": record.get("fps"),
            "changed": [] if _edits_measured(folder) == edits_digest(run) else ["corrections"],
        }
    except (AlulaError, OSError) as error:
        return {"fault": str(error)}


def edits_digest(run: Run) -> str:
    """Of the corrections in force, so an undone one leaves no trace. Empty without any."""
    edits = sorted(run.corrections.edits.items()) if run.corrections else []
    return sha256(b"".join(to_line(edit) for _, own in edits for edit in own)).hexdigest() if edits else ""


def note_edits_measured(run: Run) -> None:
    """Record which corrections the run's analysis has taken in."""
    path = run.folder / ANALYSIS / _EDITS_MEASURED
    if digest := edits_digest(run):
        write_text(path, digest)
    else:
        path.unlink(missing_ok=True)


def describe_zones(zones: Mapping[str, Zone]) -> list[Described]:
    return [{"name": name, **zone.model_dump(mode="json")} for name, zone in zones.items()]


def scene_to_frames(camera: CameraMotion, frames: np.ndarray) -> list[list[float] | None]:
    """For each frame, the 2x3 map from the first frame's pixels to its own, flat. None where that is not known."""
    origin, *ends = camera.to_scene(frames, np.tile([[0.0, 0], [1, 0], [0, 1]], (len(frames), 1, 1))).swapaxes(0, 1)
    linear = np.linalg.pinv(np.stack([end - origin for end in ends], axis=-1))
    maps = np.concatenate([linear.round(5), (-linear @ origin[..., None]).round(1)], axis=-1).reshape(-1, 6)
    return [row if known else None for row, known in zip(maps.tolist(), camera.is_anchored(frames), strict=True)]


def describe_cameras(run: Run, spans: Mapping[str, range]) -> dict[str, Described]:
    """For those of these videos whose camera moved, `scene_to_frames` of every `stride`th frame from the `first`."""
    moved = [source.name for source in run.sources if source.name in spans and source.camera_table]
    most, described = _fair_share([len(spans[name]) for name in moved], MAX_CAMERA_FRAMES), {}
    for name in moved:
        frames = spans[name][:: _stride(len(spans[name]), most)]
        try:
            maps = scene_to_frames(run.camera_motion(name), np.array(frames))
        except AlulaError:  # the page says that it cannot place the zones
            maps = []
        described[name] = {"first": frames.start, "stride": frames.step, "maps": maps}
    return described


def _edits_measured(folder: Path) -> str:
    return (folder / _EDITS_MEASURED).read_text("ascii", "replace") if (folder / _EDITS_MEASURED).is_file() else ""


def _describe_sources(folder: Path, names: Collection[str], zones: Zones) -> dict[str, Described]:
    """By name. A photo has only its `summary`."""
    sources: dict[str, Described] = {}
    for name, row in _rows(_read(folder, "summary", names)):
        sources[name] = {"summary": row}
        if row.get("kind") == "video":
            sources[name] |= {"zones": describe_zones(zones.of(name)), "visits": [], "lanes": [], "paths": []}
    videos = {name for name, source in sources.items() if "zones" in source}
    for name, row in _rows(_read(folder, "zones", videos)):
        sources[name]["visits"].append(row)
    for name, lane in _lanes(_read(folder, "events", videos), _read(folder, "boris_events", videos)):
        sources[name]["lanes"].append(lane)
    for name, path in _paths(_read(folder, "trajectories", videos)):
        sources[name]["paths"].append(path)
    for name, squares in _occupancy(_read(folder, "occupancy", videos)):
        sources[name]["occupancy"] = squares
    return sources


def _read(folder: Path, table: str, sources: Collection[str]) -> "pd.DataFrame":
    """These sources' rows of a table."""
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = columns_of(table, in_world=False)
    layout = pa.schema([(each.column, pa.string() if each.kind is str else pa.float64()) for each in columns])
    kept = []
    for batch in read_columns(folder / f"{table}.csv", layout, ["source"]):
        wanted = [cell for cell in batch["source"].unique().to_pylist() if cell and from_text(cell) in sources]
        kept.append(batch.filter(pc.is_in(batch["source"], pa.array(wanted, pa.string()))))
    rows = pa.Table.from_batches(kept, layout).to_pandas()
    for name in (each.column for each in columns if each.kind is str):
        rows[name] = rows[name].fillna("").map(from_text).astype(object)
    return rows


def _rows(table: "pd.DataFrame") -> Iterator[tuple[str, Described]]:
    """Each row's source, and its cells that are not empty."""
    for row in table.to_dict("records"):
        source = row.pop("source")
        yield source, {str(k): v for k, v in row.items() if (v if isinstance(v, str) else math.isfinite(v))}


def _lanes(events: "pd.DataFrame", scored: "pd.DataFrame") -> Iterator[tuple[str, Described]]:
    """A lane for each kind of event, each zone, and each behaviour that a person scored."""
    figures = events[["size_deg", "frequency_hz", "direction", "note"]].to_numpy().tolist()
    events = events.assign(detail=[_detail(*row) for row in figures])
    behaviours = scored.groupby(["source", "behavior"]).size()
    common = behaviours[behaviours.groupby("source").rank(method="first", ascending=False) < MAX_SCORED_LANES]
    is_common = scored.set_index(["source", "behavior"]).index.isin(common.index)
    scored = scored.assign(
        kind="scored",
        name=scored["behavior"].where(is_common, "others"),
        track=-1,
        detail=scored["behavior"].where(~is_common, "") + " " + scored["subject"] + " " + scored["modifiers"],
    )
    keys = ["source", "kind", "name"]
    lanes = [lane for table in (events, scored) for lane in table.dropna(subset="start").groupby(keys)]
    most = _fair_share([len(rows) for _, rows in lanes], MAX_EVENTS)
    for (source, kind, name), every in lanes:
        rows = every.sort_values("start", kind="stable").iloc[:: _stride(len(every), most)]
        details = [" ".join(detail.split())[:_LONGEST_DETAIL] for detail in rows["detail"]]
        yield (
            str(source),
            {
                "kind": kind,
                "name": name,
                "count": len(every),
                "starts": rows["start"].round(4).tolist(),
                "ends": rows["end"].fillna(rows["start"]).round(4).tolist(),  # a state that was never stopped
                "tracks": rows["track"].fillna(-1).astype(int).tolist(),
                "details": details if any(details) else [],
            },
        )


def _detail(degrees: float, hertz: float, *words: str) -> str:
    return " ".join([f"{degrees:.0f}°" * math.isfinite(degrees), f"{hertz:.3g} Hz" * math.isfinite(hertz), *words])


def _paths(trajectories: "pd.DataFrame") -> Iterator[tuple[str, Described]]:
    videos = list(trajectories.dropna(subset=["track", "part", "x", "y"]).groupby("source"))
    most = _fair_share([len(rows) for _, rows in videos], MAX_PATH_POINTS)
    for source, rows in videos:
        lines = defaultdict(list)
        kept = rows[["track", "part", "x", "y"]].to_numpy()[:: _stride(len(rows), most)].round(1)
        for track, part, *point in kept.tolist():
            lines[int(track), part].append(point)
        yield from ((str(source), {"track": track, "points": points}) for (track, _), points in lines.items())


def _occupancy(occupancy: "pd.DataFrame") -> Iterator[tuple[str, Described]]:
    """Each video's squares, as their column, row and seconds. They grow until there are few enough."""
    videos = list(occupancy[occupancy["size"] > 0].dropna().groupby("source"))
    most = max(_fair_share([len(rows) for _, rows in videos], MAX_SQUARES), 4)  # squares that meet at 0 never merge
    for source, rows in videos:
        size = float(rows["size"].iloc[0])
        places, seconds = (rows[["x", "y"]].to_numpy() / size).round().astype(int), rows["seconds"].to_numpy()
        while len(places) > most:
            places, merged_into = np.unique(places // 2, axis=0, return_inverse=True)
            size, seconds = 2 * size, np.bincount(merged_into.ravel(), seconds)
        squares = [[*place, round(value, 3)] for place, value in zip(places.tolist(), seconds.tolist(), strict=True)]
        yield str(source), {"size": size, "squares": squares}


def _fair_share(sizes: Sequence[int], budget: int) -> int:
    """The most that each may keep for all to fit the budget. The small ones stay whole."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - done)):
            return max(share, 1)
        budget -= size
    return max([1, *sizes])


def _stride(size: int, most: int) -> int:
    return max(-(-size // most), 1)
