"""From a run's poses to tables, events, a summary, charts and a paragraph of methods."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

from alula import __version__
from alula.analysis.anatomy import keypoint_indices
from alula.analysis.dictionary import JOINT, JOINT_3D, analysis_tables, columns_of, data_dictionary
from alula.analysis.settings import EventSettings
from alula.analysis.tables import Columns, Scale, joint_names
from alula.analysis.window import row_type
from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.joints import find_joints
from alula.core.ownership import staged
from alula.core.settings import read_settings
from alula.drawing.analysis import plot_summary
from alula.formats.boris import BorisEvent, boris_project, load_boris, match_source
from alula.formats.delimited import from_text
from alula.formats.run import RECORD, load_run
from alula.formats.run.outputs import ANALYSIS_FILES, ANALYSIS_OPTIONS, analysis_outputs
from alula.formats.run.record import ANALYSIS, is_run_output
from alula.formats.table_writer import TableWriter
from alula.formats.world import World, is_world, load_world
from alula.formats.zones import RULER, ZONES, Ruler, Rulers, Zones, load_rulers, load_zones, names_for
from alula.pipeline.analysis_input import Subject, survey
from alula.pipeline.analysis_sources import Plan, SourceWriter, chart_name
from alula.pipeline.methods import write_methods
from alula.pipeline.options import Options
from alula.pipeline.track_store import TrackStore
from alula.report.page import show_analysis

METHODS = "methods.md"
BORIS_PROJECT = "events.boris"
_SUMMARY_CHART = "analysis-summary.png"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """The folder that `analyze` wrote. Its tables load on request."""

    folder: Path
    complete: bool  # False if the run was interrupted or skipped some files

    @property
    def tables(self) -> list[str]:
        """The names of those that it has. An analysis by release 0.2.0 has only four."""
        return [name for name in analysis_tables() if (self.folder / f"{name}.csv").is_file()]

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`, such as `summary`, `events`, `zones`, `tracks` or `wingbeats`, with pandas."""
        if name not in self.tables:
            raise AlulaError(f"{self.folder}: there is no table {name!r}; the tables are {', '.join(self.tables)}")
        kinds = {each.column: each.kind for each in data_dictionary() if each.table == name and each.kind is not int}
        table = pd.read_csv(self.folder / f"{name}.csv", dtype=kinds, keep_default_na=False, na_values=[""])
        for column in (column for column in table if kinds.get(column) is str):
            cells = table[column].fillna("")
            table[column] = cells.map({cell: from_text(cell) for cell in cells.unique()}).astype(str)
        return table

    @property
    def options(self) -> dict[str, Any]:
        """What to pass to `analyze` to measure again in the same way. `zones` and `rulers` are kept apart."""
        record = self._record
        between = tuple(record["between"]) if record.get("between") else None
        return {
            "scale": Scale(record.get("length"), between, record.get("pixel_size"), record.get("unit", "m")),
            "angles": record.get("angles", []),
            "fps": record.get("fps"),
            "settings": EventSettings(**record.get("settings", {})),
            "boris": record.get("boris", []),
            "fixed_camera": record.get("fixed_camera", False),
        }

    @property
    def zones(self) -> Zones:
        """Those that it used."""
        return Zones.from_dict(self._record.get("zones", {}), self.folder / ANALYSIS_OPTIONS)

    @property
    def rulers(self) -> Rulers:
        """Those that it used."""
        return Rulers.from_dict(self._record.get("rulers", {}), self.folder / ANALYSIS_OPTIONS)

    @property
    def charts(self) -> list[dict[str, Any]]:
        """Each chart's `file`, `kind` ("track", "scene" or "timeline"), `source` and `track`."""
        return list(self._record.get("charts", []))

    @cached_property
    def _record(self) -> dict[str, Any]:
        return read_settings(self.folder / ANALYSIS_OPTIONS)


def load_analysis(folder: str | Path) -> Analysis:
    """Open an earlier analysis. `folder` is the one that `analyze` wrote, or the run's.

    Raises:
        AlulaError: If there is none.
    """
    for place in (Path(folder) / ANALYSIS, Path(folder)):
        if (place / ANALYSIS_OPTIONS).is_file():
            return Analysis(place, read_settings(place / ANALYSIS_OPTIONS).get("complete", True))
    raise AlulaError(f"{folder}: holds no analysis; run `alula analyze` first")


def analyze(
    folder: str | Path,
    out: str | Path | None = None,
    scale: Scale | None = None,
    angles: Sequence[Sequence[str]] = (),
    plots: int = 12,
    fps: float | None = None,
    *,
    zones: str | Path | Zones | Mapping[str, Any] | None = None,
    ruler: str | Path | Ruler | Rulers | None = None,
    settings: EventSettings | None = None,
    boris: str | Path | Sequence[str | Path] = (),
    fixed_camera: bool = False,
) -> Analysis:
    """Measure speed, distance, wingbeat, posture, events and visits, and sum them up for each photo and video.

    A run's corrections are applied, and only keypoints that were seen count. The camera's own motion is taken out.
    What could not be measured is empty, never 0. Triangulated poses give true speeds and angles.

    Args:
        folder: A folder that `alula predict`, `alula lift` or `alula triangulate` wrote, or a file of predictions,
            such as DeepLabCut's or SLEAP's.
        out: Where to write; by default the run's `analysis` folder, or `NAME.analysis` beside a file. An earlier
            analysis there is replaced.
        scale: What turns pixels into real units, in place of a ruler.
        angles: Triples of keypoint names, to measure in place of the skeleton's joints.
        plots: How many of the longest tracks, and of the busiest videos, get charts.
        fps: The rate of videos whose frames have no times.
        zones: Their file, or what it would hold, such as `{"dish": [[0, 0], [90, 0], [90, 60]]}`. By default the
            run's `zones.yaml`, if it has one.
        ruler: A ruler, one for each source, or their file. By default the run's `ruler.yaml`, if it has one.
        settings: The thresholds for events.
        boris: Projects or exports of BORIS, whose events are listed and drawn beside Alula's.
        fixed_camera: The camera never moved, whatever the run measured.

    Returns:
        The folder that was written, from which the tables load.

    Raises:
        AlulaError: If there is no run, a file is faulty, a keypoint is unknown, or a user's file in `out` would be
            replaced.
    """
    scale, boris_files = scale or Scale(), [Path(file).absolute() for file in as_list(boris, "boris")]
    with _opened(as_path(folder, "folder"), Options(fps=fps).fps, fixed_camera) as (subject, usual_out):
        outputs = analysis_outputs(Path(out or usual_out))
        plan = _plan(subject, scale, angles, plots, zones, ruler, settings or EventSettings(), boris_files)
        charts = [chart_name(kind, rank + 1) for kind in ("analysis", "scene", "timeline") for rank in range(plots)]
        others = [ANALYSIS_OPTIONS, METHODS, BORIS_PROJECT, _SUMMARY_CHART]
        outputs.require_free([*(f"{name}.csv" for name in analysis_tables()), *others, *charts])
        with staged(outputs, last=ANALYSIS_OPTIONS) as aside:
            drawn = _write_tables(subject, plan, aside)
            written = Analysis(aside, subject.complete)
            _plot_summary(written)
            _export_for_boris(written, subject)
            write_methods(subject, plan, written.table("summary"), written.table("events"), aside / METHODS)
            record = {**asdict(scale), "angles": angles, "fps": subject.fps, "settings": plan.settings.model_dump()}
            record |= {"zones": plan.zones.to_dict(), "rulers": plan.rulers.to_dict()}
            record |= {"boris": list(map(str, boris_files)), "charts": drawn}
            record |= {"fixed_camera": fixed_camera, "complete": subject.complete, "alula_version": __version__}
            write_text(aside / ANALYSIS_OPTIONS, json.dumps(record, indent=1))
            kept = {file.name for file in aside.iterdir()}
        outputs.remove(name for name in outputs.names if ANALYSIS_FILES.fullmatch(name) and name not in kept)
        show_analysis(subject.origin, outputs.path)
    return Analysis(outputs.path, subject.complete)


@contextmanager
def _opened(path: Path, fps: float | None, fixed_camera: bool) -> Iterator[tuple[Subject, Path]]:
    """What there is to measure at `path`, and where its analysis goes by default."""
    if path.is_file() and not is_world(path) and not is_run_output(path):
        from alula.pipeline.lift import lift_file

        with TemporaryDirectory(prefix="alula-") as scratch:
            run = lift_file(path, Path(scratch) / "run", fps=fps, fixed_camera=fixed_camera)
            yield Subject.of(run, fps, fixed_camera), path.with_suffix(f".{ANALYSIS}")
        return
    run_folder = path.parent if path.is_file() and path.with_name(RECORD).is_file() else path
    subject = Subject.of(load_world(path) if is_world(path) else load_run(run_folder), fps, fixed_camera)
    yield subject, subject.folder / ANALYSIS


def _plan(
    subject: Subject,
    scale: Scale,
    angles: Sequence[Sequence[str]],
    plots: int,
    zones: str | Path | Zones | Mapping[str, Any] | None,
    ruler: str | Path | Ruler | Rulers | None,
    settings: EventSettings,
    boris: list[Path],
) -> Plan:
    """Everything that the user gave, read and checked before the long work."""
    skeleton, has_scale = subject.skeleton, bool(scale.length or scale.pixel_size)
    if isinstance(world := subject.origin, World):
        if has_scale or ruler is not None:
            raise AlulaError(
                f"{world.path}: is in real units already, so it takes no --length, --pixel-size or --ruler"
            )
        if zones is not None:
            raise AlulaError(f"{world.path}: lies in no one picture, so it takes no zones; use one camera's run")
        scale = Scale(unit=world.record.unit or "units", between=scale.between)
    else:
        if has_scale and ruler is not None:
            raise AlulaError("give a ruler, a known length or a pixel size, but only one of them")
        if zones is None and (subject.folder / ZONES).is_file():
            zones = subject.folder / ZONES
        if ruler is None and not has_scale and (subject.folder / RULER).is_file():
            ruler = subject.folder / RULER
    if not isinstance(zones, Zones):
        zones = Zones.from_dict(zones or {}) if zones is None or isinstance(zones, Mapping) else load_zones(zones)
    if not isinstance(ruler, Rulers):
        ruler = Rulers(ruler) if ruler is None or isinstance(ruler, Ruler) else load_rulers(ruler)
    if named := zones.by_source.keys() | ruler.by_source.keys():
        for name in sorted(named - {each for source in subject.sources for each in names_for(source)}):
            log.warning(f"There are zones or a ruler for {name}, but the run has no source of that name")
    keypoints = (zone.keypoint for group in (zones.shared, *zones.by_source.values()) for zone in group.values())
    for keypoint in filter(None, {settings.zone_keypoint, *keypoints}):
        if skeleton.indices([keypoint])[0] < 0:
            raise AlulaError(f"a zone's keypoint {keypoint!r} is not among {', '.join(skeleton.names)}")
    chosen = [keypoint_indices(skeleton, names, 3) for names in angles]
    joints = np.array(chosen) if chosen else find_joints(skeleton.edge_indices)
    ends = keypoint_indices(skeleton, scale.between, 2) if scale.between else None
    return Plan(
        scale, (ends[0], ends[1]) if ends else None, ruler, zones, joints, settings, plots, _scored(subject, boris)
    )


def _scored(subject: Subject, files: list[Path]) -> dict[str, list[Columns]]:
    """By source, the rows of the events in BORIS's files. Those of no source are under ""."""
    rows: dict[str, list[Columns]] = defaultdict(list)
    for file in files:
        events = load_boris(file)
        examples = {(event.observation, event.media): event for event in events}
        sources = {key: match_source(event, subject.videos) for key, event in examples.items()}
        for observation in sorted({key[0] for key, source in sources.items() if source is None}):
            log.warning(f"{file}: the observation {observation!r} matches no one video of the run by its file's name")
        for event in events:
            source = sources[event.observation, event.media]
            start, end = np.multiply([event.start, event.end], source.time_scale if source else 1)
            name = source.name if source else ""
            rows[name].append(vars(event) | {"source": name, "start": start, "end": end, "duration": end - start})
    return dict(rows)


def _write_tables(subject: Subject, plan: Plan, folder: Path) -> list[dict[str, Any]]:
    """Returns what each chart that was drawn shows."""
    with ExitStack() as stack:
        tables = {}
        for name in analysis_tables():
            file = stack.enter_context((folder / f"{name}.csv").open("wb"))
            tables[name] = TableWriter(file, _columns(name, subject, plan), fixed_point=name in ("motion", "posture"))
        layout = row_type(len(subject.skeleton), 3 if subject.in_world else 2)
        store = TrackStore(stack.enter_context(TemporaryFile(dir=folder)), layout)
        censuses = survey(subject, plan.joints, tables["posture"], store)
        writer = SourceWriter(subject, plan, censuses, store, tables, folder)
        for source in subject.sources.values():
            writer.write(source)
        for row in (row for rows in plan.scored.values() for row in rows):
            tables["boris_events"].add(row)
        for name, table in tables.items():
            for column in columns_of(name, subject.in_world):
                tables["dictionary"].add(column._asdict())
            table.flush()
    return writer.charts


def _columns(table: str, subject: Subject, plan: Plan) -> dict[str, type]:
    suffixes, columns = {JOINT: "", JOINT_3D: "_3d"}, dict[str, type]()
    for each in columns_of(table, subject.in_world):
        is_joint = each.column in suffixes
        names = joint_names(subject.skeleton, plan.joints, suffixes[each.column]) if is_joint else [each.column]
        columns |= dict.fromkeys(names, each.kind)
    return columns


def _plot_summary(analysis: Analysis) -> None:
    measures = {
        "wingbeat of each bout (Hz)": analysis.table("wingbeats")["frequency_hz"].dropna().to_numpy(),
        "mean speed of each track (body lengths/s)": analysis.table("tracks")["speed_body_lengths"].dropna().to_numpy(),
    }
    if measures := {label: values for label, values in measures.items() if len(values)}:
        plot_summary(measures, analysis.folder / _SUMMARY_CHART)


def _export_for_boris(analysis: Analysis, subject: Subject) -> None:
    """A head turn is a point event there, and the rest are states."""

    def converted(event: Any) -> BorisEvent:
        source, is_turn = subject.sources[event.source], event.kind == "head_turn"
        return BorisEvent(
            observation=source.name,
            media=source.path,
            subject=event.track_name or f"track {event.track}",
            behavior=f"visit {event.name}" if event.kind == "visit" else event.kind,
            start=event.start / source.time_scale,
            end=(event.start if is_turn else event.end) / source.time_scale,
            modifiers=event.direction,
            comment=f"{event.size_deg:.0f} degrees" if is_turn else "",
        )

    if not subject.in_world and (videos := [video for video in subject.videos if video.frames or not video.error]):
        events = map(converted, analysis.table("events").itertuples())
        write_text(analysis.folder / BORIS_PROJECT, boris_project(events, videos, f"Scored by Alula {__version__}"))
