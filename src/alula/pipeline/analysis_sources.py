"""The second pass of `analyze`: each source's tracks, events, zones, summary and charts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import Path
from typing import Any

import numpy as np

from alula.analysis import summary
from alula.analysis.anatomy import Anatomy, Build, measure_build
from alula.analysis.census import Census
from alula.analysis.scene import SceneMap
from alula.analysis.settings import EventSettings
from alula.analysis.spans import Spans
from alula.analysis.summary import Animal
from alula.analysis.tables import ALONE, UNSEEN, Columns, Scale, motion_columns
from alula.analysis.track import TrackMeasurer
from alula.analysis.window import Window
from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.poses import NO_TRACK
from alula.drawing.analysis import plot_scene, plot_timeline, plot_track
from alula.formats.run import Source
from alula.formats.run.edits import RenumberTracks
from alula.formats.table_writer import TableWriter
from alula.formats.zones import Rulers, Zones
from alula.media.seeking import FrameSeeker
from alula.pipeline.analysis_input import Subject
from alula.pipeline.track_store import StoredTrack, TrackStore

_CONTEXT_S, _CONTEXT_ROWS = 3.0, (400, 10_000)  # on either side of a window

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """How a subject is to be measured."""

    scale: Scale
    between: tuple[int, int] | None
    rulers: Rulers
    zones: Zones
    joints: np.ndarray
    settings: EventSettings
    plots: int
    scored: Mapping[str, list[Columns]]  # by source, the rows of the events from BORIS


@dataclass
class SourceWriter:
    """Measures one source after another, and writes its rows and charts."""

    subject: Subject
    plan: Plan
    censuses: Mapping[str, Census]
    store: TrackStore
    tables: Mapping[str, TableWriter]
    folder: Path
    charts: list[dict[str, Any]] = field(default_factory=list)  # each one's file, kind, source and track

    def __post_init__(self) -> None:
        self._anatomy = Anatomy.of(self.subject.skeleton)
        for name, tracks in self.store.tracks.items():
            if list(tracks) == [NO_TRACK] and self.censuses[name].most_animals == 1:
                tracks[0] = tracks.pop(NO_TRACK)  # one animal needs no identity
        lengths = {
            (name, number): track.count
            for name, tracks in self.store.tracks.items()
            for number, track in tracks.items()
            if number != NO_TRACK and track.count > 1
        }
        poses = {name: self.censuses[name].poses for name, _ in lengths} | dict.fromkeys(
            self.plan.scored.keys() - {""}, 1e18
        )
        self._track_ranks, self._source_ranks = _ranks(lengths, self.plan.plots), _ranks(poses, self.plan.plots)

    def write(self, source: Source) -> None:
        census = self.censuses.get(source.name)
        row: Columns = {"source": source.name, "kind": source.kind, "date": source.date or ""}
        notes = [source.error]
        if census is not None:
            row |= summary.census_row(census, len(self.subject.skeleton))
            pixel_size, unit = self._scale_of(source.name)
            row |= {"nearest_neighbour": row["nearest_neighbour_px"] * pixel_size, "unit": unit}
            if source.kind == "video" and np.isfinite(census.interval):
                row |= self._write_video(source, census, row["nearest_neighbour_px"], notes)
            elif source.kind == "video":
                notes.append("has no frame rate: give --fps" if np.isnan(census.first_time) else "has only one time")
        self.tables["summary"].add(row | {"note": "; ".join(dict.fromkeys(filter(None, notes)))})

    def _scale_of(self, name: str) -> tuple[float, str]:
        """The real size of a pixel, if that is the same for all of a source's animals; and the unit, if any."""
        scale = self.plan.scale
        if self.subject.in_world:
            return 1.0, scale.unit
        if ruler := self.plan.rulers.of(name):
            return ruler.pixel_size, ruler.unit
        return scale.pixel_size or np.nan, scale.unit if scale.pixel_size or scale.length else ""

    def _write_video(self, source: Source, census: Census, neighbour_px: float, notes: list[str | None]) -> Columns:
        """Returns its part of the summary, and adds to the `notes`."""
        name, settings, camera = source.name, self.plan.settings, self.subject.camera(source.name)
        scene = SceneMap(max(source.width or 0, source.height or 0) or 2 * census.extent, census.poses)
        stored = self.store.tracks[name]
        measured = [self._measure(source, number, stored[number], scene) for number in stored]
        seen = [animal for animal, _ in measured if len(animal.analysis.present)]
        animals = [animal for animal in seen if animal.track != NO_TRACK]
        row: Columns = {
            "watched_seconds": census.watched[1] - census.watched[0],
            "seconds_with_animal": Spans.union(animal.analysis.present for animal in seen).seconds,
            "camera": _describe(camera, census),
        }
        notes += [note for _, note in measured]
        has_identities = bool(animals) or not seen
        if len(animals) < len(seen):
            notes.append("poses without a track count only as animals in view")

        edits = self.subject.edits(name)
        splits = (edit for edit in edits if isinstance(edit, RenumberTracks) and edit.kind == "split")
        chains = summary.chains(animals, settings, {new or 0 for edit in splits for new in edit.numbers.values()})
        heads = {animal.track: chain[0].track for chain in chains for animal in chain[1:]}
        for animal, note in measured:
            if animal.track != NO_TRACK:
                unit = self._scale_of(name)[1] if np.isfinite(animal.pixel_size) else ""
                keys = {"source": name, "continues": heads.get(animal.track, np.nan), "note": note}
                self.tables["tracks"].add(keys | summary.track_row(animal, self._anatomy) | {"unit": _per_second(unit)})
                for bout in animal.analysis.bouts:
                    self.tables["wingbeats"].add({"source": name, "track": animal.track, "unit": unit} | bout)
        uses: list[summary.ZoneUse] = []
        if has_identities:
            uses, visits = self._write_zones(name, chains, census)
            row |= visits | self._totals(name, animals, neighbour_px)
        if row.get("jumps", 0) > 0:
            notes.append(f"tracks have sudden jumps ({row['jumps']:,}): proofread them before you trust distance")
        if events := summary.event_columns(animals, uses):
            self.tables["events"].add(events | {"source": name})
        occupancy, trajectories = scene.occupancy_columns(), scene.trajectory_columns()
        self.tables["occupancy"].add(occupancy | {"source": name})
        self.tables["trajectories"].add(trajectories | {"source": name})
        if rank := self._source_ranks.get(name):
            unit = self._scale_of(name)[1] if self.subject.in_world else "px"
            picture, zones = _first_picture(source, census), self.plan.zones.of(name)
            plot_scene(source, picture, trajectories, occupancy, zones, unit, self._chart("scene", rank, name))
            scored = self.plan.scored.get(name, [])
            plot_timeline(name, events, scored, census.watched, self._chart("timeline", rank, name))
        return row

    def _totals(self, name: str, animals: list[Animal], neighbour_px: float) -> Columns:
        row = {"tracks": len(animals), **summary.time_budget(animals, self._anatomy)}
        row |= summary.body_lengths_row(animals, neighbour_px)
        if self.plan.scale.length:
            row["nearest_neighbour"] = row["nearest_neighbour_body_lengths"] * self.plan.scale.length
        return row if self._scale_of(name)[1] else row | {"distance": np.nan}

    def _write_zones(
        self, name: str, chains: list[list[Animal]], census: Census
    ) -> tuple[list[summary.ZoneUse], Columns]:
        """Returns each animal's use of each zone, and the summary's columns on visits."""
        settings, all_uses, rows = self.plan.settings, [], []
        for zone_name, zone in self.plan.zones.of(name).items():
            keys = {"source": name, "zone": zone_name, "keypoint": zone.keypoint or settings.zone_keypoint or ""}
            uses = [summary.zone_use(zone_name, chain, census.watched, settings) for chain in chains]
            for use in uses:
                animal = {"track": use.tracks[0].track, "track_name": use.tracks[0].name}
                self.tables["track_zones"].add(keys | animal | summary.zone_row([use], census.first_time))
            rows.append(summary.zone_row(uses, census.first_time))
            self.tables["zones"].add(keys | rows[-1])
            all_uses += uses
        if not rows:
            return [], {}
        return all_uses, {
            "visits": sum(row.get("visits", np.nan) for row in rows),
            "visit_seconds": sum(row.get("seconds", np.nan) for row in rows),
            "zone_coverage": min(row["coverage"] for row in rows),
        }

    def _measure(self, source: Source, number: int, track: StoredTrack, scene: SceneMap) -> tuple[Animal, str]:
        """Writes the track's motion and chart. Returns it, and why the camera's motion cost it any speeds."""
        name, plan, camera = source.name, self.plan, self.subject.camera(source.name)
        if track.repeats and number != NO_TRACK:
            log.warning(f"{name}, track {number}: {track.repeats:,} frames repeat a time, and get no speed")
        interval, build = self.censuses[name].interval, self._build(source, self.store.sample(track), camera)
        pixel_size, unit = self._scale_of(name)
        pixel_size = plan.scale.length / build.length if plan.scale.length else pixel_size
        keys: Columns = {"source": name, "track": number, "unit": _per_second(unit) if np.isfinite(pixel_size) else ""}
        measurer = TrackMeasurer(plan.zones.of(name), plan.settings, self.subject.in_world)
        notes, charted = set(), None
        for rows, core in self.store.windows(track, int(np.clip(_CONTEXT_S / interval, *_CONTEXT_ROWS))):
            window = Window(rows, core, interval, camera, self._anatomy, build, plan.settings)
            if number == NO_TRACK:
                measurer.add_presence(window)
                continue
            motion = motion_columns(window, pixel_size) | keys
            self.tables["motion"].add(motion)
            notes.update(motion["note"].tolist())
            measurer.add(window, motion)
            scene.add(number, window)
            charted = charted or (window, motion)
        animal = Animal(
            number, track.name, track.first_time, track.last_time, track.count, build, pixel_size, measurer.result()
        )
        if charted and (rank := self._track_ranks.get((name, number))):
            plot_track(*charted, animal.analysis.bouts, plan.joints, self._chart("analysis", rank, name, number))
        return animal, "; ".join(f"no speed where {note}" for note in sorted(notes - {"", ALONE, UNSEEN}))

    def _build(self, source: Source, rows: np.ndarray, camera: CameraMotion) -> Build:
        points, frames = rows["points"], rows["frame"]
        to_edge = np.full(points.shape[:2], np.inf)
        if source.width and source.height:
            x, y = points[..., 0], points[..., 1]
            to_edge = np.minimum(np.minimum(x, source.width - 1 - x), np.minimum(y, source.height - 1 - y))
        zoom = np.linalg.norm(np.diff(camera.to_scene(frames, np.tile(np.eye(2), (len(rows), 1, 1))), axis=1), axis=2)
        zoom = 1.0 if camera.is_fixed else zoom / np.sqrt(2)  # (T, 1) the scene's pixels in one of the frame's
        scaled = points * np.expand_dims(zoom, -1), rows["box"] * zoom, to_edge * zoom
        return measure_build(*scaled, self._anatomy, self.plan.between)

    def _chart(self, kind: str, rank: int, source: str, track: int | None = None) -> Path:
        name = chart_name(kind, rank)
        self.charts.append(
            {"file": name, "kind": "track" if kind == "analysis" else kind, "source": source, "track": track}
        )
        return self.folder / name


def chart_name(kind: str, rank: int) -> str:
    return f"{kind}-{rank:02d}.png"


def _ranks(sizes: Mapping[Any, float], most: int) -> dict[Any, int]:
    return {key: rank for rank, key in enumerate(nlargest(most, sizes, sizes.__getitem__), 1)}


def _per_second(unit: str) -> str:
    return unit and f"{unit}/s"


def _describe(camera: CameraMotion, census: Census) -> str:
    if not camera.is_measured:
        return f"{camera.basis} fixed"
    if camera.is_fixed:
        return "fixed"
    known = camera.is_known(camera.frames[camera.frames > census.first_frame])
    return "moving" if known.all() else "partly unknown" if known.any() else "unknown"


def _first_picture(source: Source, census: Census) -> np.ndarray | None:
    """None where the footage is no longer at hand."""
    try:
        return FrameSeeker(source.path).read(int(census.first_frame)).image if source.path else None
    except (AlulaError, OSError):
        return None
