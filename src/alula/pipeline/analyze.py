"""From a run's poses to tables and plots of wingbeat, posture and speed, a piece at a time."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from alula.analysis import tables
from alula.analysis.tables import Columns, Scale, TrackAnalysis
from alula.core.errors import AlulaError
from alula.core.files import atomic_write, write_text
from alula.core.joints import find_joints
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.drawing.analysis import plot_summary, plot_track
from alula.formats.delimited import as_text, from_text
from alula.formats.run import Run, load_run
from alula.formats.run.rows import write_header

STRETCH = 20_000
"""The frames of one track that are analysed together. It bounds the memory, and a longer track is cut."""

_ABSENCE = 2_000  # frames after which a track is taken to have ended
_TEXT = ("source", "unit", "body_from", "body_to", "note")


@dataclass(frozen=True)
class Analysis:
    """The folder that `analyze` wrote. Its tables load on request."""

    folder: Path
    complete: bool  # False if the run was interrupted or skipped some files

    def table(self, name: str) -> pd.DataFrame:
        """`wingbeats`, `tracks`, `motion` or `posture`."""
        path = self.folder / f"{name}.csv"
        table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=[""])
        return table.assign(**{name: table[name].fillna("").map(from_text) for name in _TEXT if name in table})


def analyze(
    folder: str | Path,
    out: str | Path | None = None,
    scale: Scale | None = None,
    angles: Sequence[Sequence[str]] = (),
    plots: int = 12,
) -> Analysis:
    """Analyse a folder that `alula predict` or `alula lift` wrote, into `out` (by default its `analysis` folder).

    `angles` are triples of keypoint names, to measure in place of the skeleton's joints.
    The `plots` longest tracks get a chart each.
    """
    run, scale = load_run(folder), scale or Scale()
    out, skeleton = Path(out or run.folder / "analysis"), run.skeleton
    chosen = [tables.keypoint_indices(skeleton, names, 3) for names in angles]
    joints = np.array(chosen) if chosen else find_joints(skeleton.edge_indices)
    if scale.between:
        tables.keypoint_indices(skeleton, scale.between, 2)
    longest = _write_tables(run, out, scale, joints, plots)
    write_text(out / "analysis.json", json.dumps({**asdict(scale), "angles": angles}, indent=1))
    analysis = Analysis(out, run.complete and not run.failed)
    _write_plots(analysis, longest, skeleton, joints)
    return analysis


def _write_tables(
    run: Run, out: Path, scale: Scale, joints: np.ndarray, plots: int
) -> list[tuple[Poses, TrackAnalysis]]:
    """Returns the longest tracks, longest first."""
    longest: list[tuple[Poses, TrackAnalysis]] = []
    bouts: Counter[tuple[str, int]] = Counter()
    with ExitStack() as stack:
        add_posture = stack.enter_context(_table(out / "posture.csv", tables.posture_names(run.skeleton, joints)))
        add_motion = stack.enter_context(_table(out / "motion.csv", tables.MOTION_COLUMNS))
        add_wingbeats = stack.enter_context(_table(out / "wingbeats.csv", tables.BOUT_COLUMNS))
        add_tracks = stack.enter_context(_table(out / "tracks.csv", tables.TRACK_COLUMNS))

        def pieces() -> Iterator[Poses]:
            for animals in run.iter_animals():
                add_posture(tables.posture_columns(animals, run.skeleton, joints))
                yield animals

        for animals in _stretches(pieces()):
            key = animals.source[0], animals.track[0]
            if (np.diff(animals.time) <= 0).any():
                raise AlulaError(f"{run.folder}: the times of {key[0]}, track {key[1]} do not increase")
            result = tables.analyze_track(animals, run.skeleton, scale)
            add_motion(result.motion)
            add_tracks([result.summary])
            if result.bouts:
                add_wingbeats([row | {"bout": number} for number, row in enumerate(result.bouts, bouts[key])])
                bouts[key] += len(result.bouts)
            if len(animals) > 1:
                longest = sorted([*longest, (animals, result)], key=lambda track: -len(track[0]))[:plots]
    return longest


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
    analysis: Analysis, longest: list[tuple[Poses, TrackAnalysis]], skeleton: Skeleton, joints: np.ndarray
) -> None:
    for stale in analysis.folder.glob("analysis-*.png"):
        stale.unlink()
    for rank, (animals, result) in enumerate(longest, 1):
        plot_track(animals, skeleton, result, joints, analysis.folder / f"analysis-{rank:02d}.png")
    measures = {
        "wingbeat of each bout (Hz)": analysis.table("wingbeats")["frequency_hz"].dropna().to_numpy(),
        "mean speed of each track (body lengths/s)": analysis.table("tracks")["speed_body_lengths"].dropna().to_numpy(),
    }
    if measures := {label: values for label, values in measures.items() if len(values)}:
        plot_summary(measures, analysis.folder / "analysis-summary.png")


@contextmanager
def _table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Columns | list[Columns]], None]]:
    """Yields a function that appends rows to a CSV file."""
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        write_header(file, [as_text(name) for name in columns])

        def add(rows: Columns | list[Columns]) -> None:
            table = pd.DataFrame(rows, columns=columns).round(6)
            table = table.assign(**{name: table[name].map(as_text) for name in _TEXT if name in table})
            table.to_csv(file, header=False, index=False, lineterminator="\n")

        yield add
