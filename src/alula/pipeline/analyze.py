"""From a run's poses to tables and plots of wingbeat, posture and speed, a piece at a time."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from alula.analysis import tables, world_tables
from alula.analysis.tables import Columns, Scale, TrackAnalysis
from alula.core.errors import AlulaError
from alula.core.joints import find_joints
from alula.core.ownership import OutputFolder
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.drawing.analysis import plot_summary, plot_track, plot_world_track
from alula.formats.delimited import as_text, from_text
from alula.formats.run import Run, load_run
from alula.formats.run.outputs import ANALYSIS_FILES, ANALYSIS_OPTIONS, analysis_outputs
from alula.formats.run.record import ANALYSIS
from alula.formats.run.rows import write_header
from alula.formats.world import World, is_world, load_world
from alula.pipeline.options import Options

STRETCH = 20_000
"""The frames of one track that are analysed together. It bounds the memory, and a longer track is cut."""

_ABSENCE = 2_000  # frames after which a track is taken to have ended
_TEXT = ("source", "unit", "body_from", "body_to", "note", "wing_base")
_TABLES = ("wingbeats", "tracks", "motion", "posture")
_SUMMARY_CHART = "analysis-summary.png"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """The folder that `analyze` wrote. Its tables load on request."""

    folder: Path
    complete: bool  # False if the run was interrupted or skipped some files

    def table(self, name: str) -> pd.DataFrame:
        """The table `wingbeats`, `tracks`, `motion` or `posture`, with pandas."""
        if name not in _TABLES:
            raise AlulaError(f"there is no table {name!r}; the tables are {', '.join(_TABLES)}")
        path = self.folder / f"{name}.csv"
        table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=[""])
        return table.assign(**{name: table[name].fillna("").map(from_text) for name in _TEXT if name in table})


def analyze(
    folder: str | Path,
    out: str | Path | None = None,
    scale: Scale | None = None,
    angles: Sequence[Sequence[str]] = (),
    plots: int = 12,
    fps: float | None = None,
) -> Analysis:
    """Measure wingbeat, joint angles, head direction and speed, with a run's corrections applied.

    Only keypoints that were seen count. Speed is motion in the image, a moving camera's own included.
    Triangulated poses give true speeds and angles instead, and the wingbeat's amplitude.

    Args:
        folder: A folder that `alula predict`, `alula lift` or `alula triangulate` wrote.
        out: Where to write; by default the run's `analysis` folder. An earlier analysis there is replaced.
        scale: What turns pixels into real units.
        angles: Triples of keypoint names, to measure in place of the skeleton's joints.
        plots: How many of the longest tracks get a chart.
        fps: The rate of videos whose frames have no times.

    Returns:
        The folder that was written, from which the tables load.

    Raises:
        AlulaError: If there is no run, a keypoint is unknown, or a user's file in `out` would be replaced.
    """
    scale, fps = scale or Scale(), Options(fps=fps).fps
    subject = _world(load_world(folder), scale, fps) if is_world(folder) else _run(load_run(folder), scale, fps)
    outputs, skeleton = analysis_outputs(Path(out or subject.folder / ANALYSIS)), subject.skeleton
    chosen = [tables.keypoint_indices(skeleton, names, 3) for names in angles]
    joints = np.array(chosen) if chosen else find_joints(skeleton.edge_indices)
    if scale.between:
        tables.keypoint_indices(skeleton, scale.between, 2)
    charts = [_chart_name(rank) for rank in range(1, plots + 1)]
    outputs.require_free([*(f"{name}.csv" for name in _TABLES), ANALYSIS_OPTIONS, _SUMMARY_CHART, *charts])
    longest = _write_tables(subject, outputs, joints, plots)
    outputs.write_text(ANALYSIS_OPTIONS, json.dumps({**asdict(scale), "angles": angles, "fps": fps}, indent=1))
    analysis = Analysis(outputs.path, subject.complete)
    _write_plots(analysis, outputs, longest, subject, joints)
    return analysis


@dataclass(frozen=True)
class _Subject:
    """Poses in pictures or in the world, and how they are measured."""

    folder: Path
    skeleton: Skeleton
    complete: bool
    pieces: Iterator[Poses]
    columns: dict[str, Sequence[str]]  # of each table but that of posture
    posture_names: Callable[[Skeleton, np.ndarray], list[str]]
    posture_columns: Callable[[Poses, Skeleton, np.ndarray], Columns]
    analyze_track: Callable[[Poses, Skeleton], TrackAnalysis]
    plot_track: Callable[[Poses, Skeleton, TrackAnalysis, np.ndarray, Path], None]


def _run(run: Run, scale: Scale, fps: float | None) -> _Subject:
    return _Subject(
        run.folder,
        run.skeleton,
        complete=run.complete and not run.failed,
        pieces=_timed(run.iter_animals(), {source.name for source in run.sources if source.kind == "video"}, fps),
        columns={"motion": tables.MOTION_COLUMNS, "wingbeats": tables.BOUT_COLUMNS, "tracks": tables.TRACK_COLUMNS},
        posture_names=tables.posture_names,
        posture_columns=tables.posture_columns,
        analyze_track=partial(tables.analyze_track, scale=scale),
        plot_track=plot_track,
    )


def _world(world: World, scale: Scale, fps: float | None) -> _Subject:
    if scale.length or scale.pixel_size:
        raise AlulaError(f"{world.path}: is in real units already, so it takes no --length or --pixel-size")
    return _Subject(
        world.path.parent,
        world.record.skeleton,
        complete=True,
        pieces=_timed(world.iter_poses(), {world.path.name}, fps),
        columns={
            "motion": world_tables.WORLD_MOTION_COLUMNS,
            "wingbeats": world_tables.WORLD_BOUT_COLUMNS,
            "tracks": world_tables.WORLD_TRACK_COLUMNS,
        },
        posture_names=world_tables.world_posture_names,
        posture_columns=world_tables.world_posture_columns,
        analyze_track=partial(
            world_tables.analyze_world_track, unit=world.record.unit or "units", between=scale.between
        ),
        plot_track=plot_world_track,
    )


def _write_tables(
    subject: _Subject, outputs: OutputFolder, joints: np.ndarray, plots: int
) -> list[tuple[Poses, TrackAnalysis]]:
    """Returns the longest tracks, longest first."""
    longest: list[tuple[Poses, TrackAnalysis]] = []
    bouts: Counter[tuple[str, int]] = Counter()
    with ExitStack() as stack:
        add_posture = stack.enter_context(_table(outputs, "posture", subject.posture_names(subject.skeleton, joints)))
        add_motion = stack.enter_context(_table(outputs, "motion", subject.columns["motion"]))
        add_wingbeats = stack.enter_context(_table(outputs, "wingbeats", subject.columns["wingbeats"]))
        add_tracks = stack.enter_context(_table(outputs, "tracks", subject.columns["tracks"]))

        def pieces() -> Iterator[Poses]:
            for animals in subject.pieces:
                add_posture(subject.posture_columns(animals, subject.skeleton, joints))
                yield animals

        for animals in _stretches(pieces()):
            key = animals.source[0], animals.track[0]
            advances = animals.time > np.maximum.accumulate(np.append(-np.inf, animals.time[:-1]))
            if not advances.all():
                log.warning(f"{key[0]}, track {key[1]}: {(~advances).sum():,} frames repeat a time, and get no speed")
                animals = animals.select(advances)
            result = subject.analyze_track(animals, subject.skeleton)
            add_motion(result.motion)
            add_tracks([result.summary])
            if result.bouts:
                add_wingbeats([row | {"bout": number} for number, row in enumerate(result.bouts, bouts[key])])
                bouts[key] += len(result.bouts)
            if len(animals) > 1:
                longest = sorted([*longest, (animals, result)], key=lambda track: -len(track[0]))[:plots]
    return longest


def _timed(pieces: Iterable[Poses], videos: set[str], fps: float | None) -> Iterator[Poses]:
    """The poses, with `fps` timing the frames of videos that have no times."""
    untimed = set()
    for poses in pieces:
        lacking = np.isnan(poses.time) & np.array([source in videos for source in poses.source], bool)
        if fps is None:
            untimed.update(poses.source[lacking])
        else:
            poses.time[lacking] = poses.frame[lacking] / fps
        yield poses
    if untimed:
        log.warning(
            f"{len(untimed):,} videos, such as {min(untimed)}, have no times. For speed and wingbeat, give --fps"
        )


def _stretches(pieces: Iterable[Poses]) -> Iterator[Poses]:
    """Regroup rows that come in order of source and frame into tracks. Only the tracks in view are held."""
    held: dict[tuple[str, int], list[Poses]] = {}
    for piece in pieces:
        timed = piece.select(np.isfinite(piece.time) & (piece.track >= 0))
        groups = pd.DataFrame({"source": timed.source, "track": timed.track}).groupby(["source", "track"]).indices
        for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
            held.setdefault(key, []).append(timed.select(rows))
        for key, parts in list(held.items()):
            ended = key[0] != piece.source[-1] or piece.frame[-1] - parts[-1].frame[-1] > _ABSENCE
            if ended or sum(map(len, parts)) >= STRETCH:
                yield Poses.concatenate(held.pop(key))
    yield from map(Poses.concatenate, held.values())


def _write_plots(
    analysis: Analysis,
    outputs: OutputFolder,
    longest: list[tuple[Poses, TrackAnalysis]],
    subject: _Subject,
    joints: np.ndarray,
) -> None:
    outputs.remove(name for name in outputs.names if ANALYSIS_FILES.fullmatch(name) and name.endswith(".png"))
    for rank, (animals, result) in enumerate(longest, 1):
        with outputs.write(_chart_name(rank)) as temporary:
            subject.plot_track(animals, subject.skeleton, result, joints, temporary)
    measures = {
        "wingbeat of each bout (Hz)": analysis.table("wingbeats")["frequency_hz"].dropna().to_numpy(),
        "mean speed of each track (body lengths/s)": analysis.table("tracks")["speed_body_lengths"].dropna().to_numpy(),
    }
    if measures := {label: values for label, values in measures.items() if len(values)}:
        with outputs.write(_SUMMARY_CHART) as temporary:
            plot_summary(measures, temporary)


def _chart_name(rank: int) -> str:
    return f"analysis-{rank:02d}.png"


@contextmanager
def _table(
    outputs: OutputFolder, name: str, columns: Sequence[str]
) -> Iterator[Callable[[Columns | list[Columns]], None]]:
    """Yields a function that appends rows to a CSV file."""
    with outputs.write(f"{name}.csv") as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        write_header(file, [as_text(name) for name in columns])

        def add(rows: Columns | list[Columns]) -> None:
            table = pd.DataFrame(rows, columns=columns).round(6)
            table = table.assign(**{name: table[name].map(as_text) for name in _TEXT if name in table})
            table.to_csv(file, header=False, index=False, lineterminator="\n")

        yield add
