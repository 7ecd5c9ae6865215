"""Events of BORIS, the program in which people score behaviour: its projects, and its exported tables."""

import csv
import gzip
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate, islice
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from alula.core.errors import AlulaError
from alula.formats.run import Source
from alula.formats.text import open_text

MAX_BYTES = 200_000_000

_HEADER_WITHIN = 200  # lines; older exports list the observation's variables first
_PLAYERS = [str(number) for number in range(1, 9)]
_NO_SUBJECT = "No focal subject"
_STATE, _POINT = "State event", "Point event"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BorisEvent:
    """One scored event.

    Attributes:
        observation: The observation's id.
        media: The video's path as BORIS has it, or "" in a live observation.
        subject: The animal, or "".
        behavior: Its code in the ethogram.
        start: Seconds into that video, as a player shows them.
        end: The same as `start` for a point event. NaN for a state that was never stopped.
        modifiers: Joined by "|".
        comment: The scorer's.
    """

    observation: str
    media: str
    subject: str
    behavior: str
    start: float
    end: float
    modifiers: str = ""
    comment: str = ""


class _Timeline(NamedTuple):
    """BORIS plays an observation's videos one after the other, and adds an offset to all times."""

    media: Sequence[str]
    lengths: Sequence[float]
    offset: float

    def place(self, event: BorisEvent) -> Iterator[BorisEvent]:
        """The event in its video's own time. One that runs on into the next video is cut in two."""
        start, end = event.start - self.offset, event.end - self.offset
        if len(self.media) < 2:
            yield replace(event, media=next(iter(self.media), event.media), start=start, end=end)
            return
        if len(self.lengths) != len(self.media):
            raise ValueError(f"{event.observation} has several videos and lacks their lengths; use the .boris project")
        begins = [0.0, *accumulate(self.lengths[:-1])]
        for media, begin, stop in zip(self.media, begins, [*begins[1:], math.inf], strict=True):
            if start < stop and (start >= begin or end > begin or not begin):
                own_start = max(start, begin) if begin else start
                yield replace(event, media=media, start=own_start - begin, end=min(end, stop) - begin)


class _Mark(NamedTuple):
    """A key press: a point event, or a state's start or stop."""

    event: BorisEvent
    status: str  # POINT, START or STOP; TOGGLE where only the order tells; STATE for a whole one
    timeline: _Timeline


def load_boris(path: str | Path) -> list[BorisEvent]:
    """Read the events that a person scored in BORIS.

    Args:
        path: A project (`.boris`, `.boris.gz`), or a tabular or aggregated export as CSV or TSV.

    Returns:
        The events, in order of observation, video and start. Observations of still images have no times, and are
        left out.

    Raises:
        AlulaError: If the file is none of these, is damaged, or is over 200 MB.
    """
    path = Path(path)
    if not path.is_file():
        raise AlulaError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise AlulaError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes")
    is_project = path.name.lower().endswith((".boris", ".boris.gz", ".json"))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".html"):
        raise AlulaError(f"{path}: export the events from BORIS as CSV or TSV, or give the .boris project")
    try:
        events = list(_paired(_project_marks(path) if is_project else _table_marks(path), path))
    except AlulaError:
        raise
    except KeyError as error:
        raise AlulaError(f"{path}: is no BORIS project: it lacks the entry {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OSError, EOFError, RecursionError) as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error
    return sorted(events, key=lambda event: (event.observation, event.media, event.start))


def match_source(event: BorisEvent, sources: Sequence[Source]) -> Source | None:
    """The one video whose path ends most like the event's, or else that is named like its observation."""

    def parts(path: str) -> list[str]:
        return [part.casefold() for part in reversed(PureWindowsPath(path).parts)]  # which splits at both slashes

    def likeness(source: Source) -> float:
        shared = [own == other for own, other in zip(parts(source.path or source.name), wanted, strict=False)]
        by_stem = PureWindowsPath(source.name).stem.casefold() in stems or source.name == event.observation
        return [*shared, False].index(False) or 0.5 * by_stem

    wanted = parts(event.media)
    stems = {PureWindowsPath(event.media).stem.casefold()} if event.media else {event.observation.casefold()}
    scores = [likeness(source) for source in sources]
    best = max(scores, default=0)
    return sources[scores.index(best)] if best and scores.count(best) == 1 else None


def boris_project(events: Iterable[BorisEvent], videos: Sequence[Source], description: str) -> str:
    """The text of a project with an observation for each video. Each event's `observation` is its video's name."""
    now = datetime.now().isoformat(timespec="seconds")
    observations = {video.name: _observation(video, now) for video in videos}
    ethogram: dict[str, tuple[str, set[str]]] = {}
    subjects: dict[str, None] = {}
    for event in events:
        code, is_state = event.behavior.replace("|", "/"), event.end > event.start  # BORIS keeps "|" for modifiers
        ethogram.setdefault(code, (_STATE if is_state else _POINT, set()))[1].add(event.modifiers)
        subjects[event.subject] = None
        start = round(event.start, 3)
        marks = observations[event.observation]["events"]
        marks.append([start, event.subject, code, event.modifiers, event.comment])
        if is_state:
            marks.append([max(round(event.end, 3), round(start + 0.001, 3)), event.subject, code, event.modifiers, ""])
    for observation in observations.values():
        observation["events"].sort(key=lambda mark: mark[:3])
        # BORIS's exports drop whatever does not lie before the video's end, and a run may have read only a part.
        lengths, last = observation["media_info"]["length"], max((mark[0] for mark in observation["events"]), default=0)
        lengths.update({path: max(length, round(last + 0.001, 3)) for path, length in lengths.items()})
    project = {
        "project_format_version": "7.0",
        "project_name": "Alula",
        "project_date": now,
        "project_description": description,
        "time_format": "s",
        "subjects_conf": {str(at): {"key": "", "name": name, "description": ""} for at, name in enumerate(subjects)},
        "behaviors_conf": {str(at): _behavior(code, *ethogram[code]) for at, code in enumerate(sorted(ethogram))},
        "observations": observations,
        **{name: [] for name in ("behavioral_categories", "behaviors_coding_map")},
        **{name: {} for name in ("behavioral_categories_config", "independent_variables", "coding_map", "converters")},
    }
    return json.dumps(project)  # in ASCII, since BORIS reads it in the system's encoding


def _behavior(code: str, kind: str, modifiers: set[str]) -> dict[str, Any]:
    values = sorted(modifiers - {""})
    sets = {"0": {"name": "direction", "description": "", "type": 0, "values": values}} if values else {}
    blanks = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    return {"type": kind, "code": code, "modifiers": sets, **blanks}


def _observation(video: Source, date: str) -> dict[str, Any]:
    path, fps = video.path or video.name, (video.fps or 0) * video.time_scale
    facts = {"length": round(video.frames / fps, 3) if fps else 0, "fps": fps, "hasVideo": True, "hasAudio": False}
    return {
        "type": "MEDIA",
        "file": {player: [path] if player == "1" else [] for player in _PLAYERS},
        "media_info": {name: {path: value} for name, value in facts.items()} | {"offset": {"1": 0.0}},
        "date": date,
        "description": "",
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "independent_variables": {},
        **dict.fromkeys(("visualize_spectrogram", "visualize_waveform", "close_behaviors_between_videos"), False),
        "events": [],
    }


def _project_marks(path: Path) -> Iterator[_Mark]:
    with gzip.open(path, "rt", encoding="utf-8") if path.suffix.lower() == ".gz" else open_text(path) as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise AlulaError(f"{path}: unpacks to more than the limit of {MAX_BYTES:,} bytes")
    project = json.loads(text)
    states = {each["code"] for each in project["behaviors_conf"].values() if each["type"].lower().startswith("state")}
    for name, observation in project["observations"].items():
        if observation["type"] == "IMAGES":
            continue
        media = (observation.get("file") or {}).get("1", [])
        lengths = observation.get("media_info", {}).get("length", {})
        offset = float(observation.get("time offset") or 0)
        timeline = _Timeline(media, [float(lengths[file]) for file in media if file in lengths], offset)
        for time, *texts in sorted(observation["events"], key=lambda mark: float(mark[0])):
            subject, code, modifiers, comment = map(str, texts[:4])
            event = BorisEvent(name, "", subject, code, float(time), float(time), modifiers, comment)
            yield _Mark(event, "TOGGLE" if code in states else "POINT", timeline)


def _table_marks(path: Path) -> Iterator[_Mark]:
    with open_text(path) as file:
        separator = _separator(islice(file, _HEADER_WITHIN), path)
        file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        above: dict[str, str] = {}  # older tabular exports state the observation above the header
        for cells in reader:
            if _is_header(header := [_title(cell) for cell in cells]):
                break
            if len(cells) > 1:
                above[header[0]] = cells[1].strip()
        for cells in reader:
            if any(cell.strip(" \x1a") for cell in cells) and not _is_header([_title(cell) for cell in cells]):
                try:
                    if len(cells) > len(header) and any(cells[len(header) :]):
                        raise ValueError("has more cells than the header")
                    yield from _row_mark(above | dict(zip(header, map(str.strip, cells), strict=False)), separator)
                except ValueError as error:
                    raise AlulaError(f"{path}, line {reader.line_num}: {error}") from None


def _separator(lines: Iterable[str], path: Path) -> str:
    for line in lines:
        for separator in "\t,;|":
            if _is_header([_title(cell) for cell in next(csv.reader([line], delimiter=separator), [])]):
                return separator
    raise AlulaError(f"{path}: is no export of BORIS: it has no header with Behavior, and Time or Start (s)")


def _title(cell: str) -> str:
    return re.sub(r"[\s_-]+", " ", cell).strip(' "').lower().replace("behaviour", "behavior")


def _is_header(titles: Sequence[str]) -> bool:
    return "behavior" in titles and ("time" in titles or "start (s)" in titles)


def _row_mark(row: dict[str, str], separator: str) -> Iterator[_Mark]:
    def cell(*titles: str) -> str:
        return next((row[title] for title in titles if row.get(title, "") not in ("", "NA")), "")

    if "images" in cell("observation type").lower():
        return
    status = cell("behavior type", "status").upper()
    if "start (s)" in row:
        start, end = _seconds(row["start (s)"], separator), math.nan
        if cell("stop (s)"):
            end = _seconds(row["stop (s)"], separator)
        status, end = "STATE", start if status == "POINT" else end
    else:
        start = end = _seconds(row.get("time", ""), separator)
        if status not in ("POINT", "START", "STOP"):
            raise ValueError(f"its Behavior type or Status is {status!r}, not POINT, START or STOP")
    if not row.get("behavior") or end < start:
        raise ValueError("needs a behavior, and a start that is not after its stop")
    first_player = re.match(r"player #1:([^|]*)", cell("source"), re.IGNORECASE)
    media = first_player[1].strip().split(";") if first_player else []
    lengths = cell("media duration (s)").split("|")[0].split(";") if len(media) > 1 else []
    offset = _seconds(cell("time offset (s)") or "0", separator)
    event = BorisEvent(
        cell("observation id"),
        cell("media file name", "media file path", "media file"),
        "" if cell("subject") == _NO_SUBJECT else cell("subject"),
        row["behavior"],
        start,
        end,
        "|".join(value for title, value in row.items() if title.startswith("modifier") and value),
        cell("comment", "comment start"),
    )
    yield _Mark(event, status, _Timeline(media, [_seconds(length, separator) for length in lengths], offset))


def _seconds(text: str, separator: str) -> float:
    """From `83.5`, `00:01:23.500`, or `83,5` where commas part no cells."""
    try:
        parts = [float(part) for part in (text if separator == "," else text.replace(",", ".")).split(":")]
    except ValueError:
        parts = [math.nan]
    if not all(map(math.isfinite, parts)):
        raise ValueError(f"{text!r} is no time in seconds")
    seconds = sum(abs(part) * 60**place for place, part in enumerate(reversed(parts)))
    return -seconds if text.startswith("-") else seconds


def _paired(marks: Iterable[_Mark], path: Path) -> Iterator[BorisEvent]:
    """As in BORIS, a state is stopped by the next mark with its subject, code and modifiers."""
    running: dict[tuple[str, ...], _Mark] = {}
    first_media: dict[str, str] = {}
    unpaired = []
    for mark in marks:
        event = mark.event
        # Older exports give no video's length, while their times run on from one video to the next.
        if not mark.timeline.media and first_media.setdefault(event.observation, event.media) != event.media:
            raise ValueError(f"{event.observation} has several videos and lacks their lengths; use the .boris project")
        key = event.observation, event.subject, event.behavior, event.modifiers
        if mark.status in ("POINT", "STATE"):
            yield from mark.timeline.place(event)
        elif key in running and mark.status != "START":
            begun = running.pop(key)
            if event.start < begun.event.start:
                raise ValueError(f"{event.behavior} stops at {event.start:g} s, before it starts; sort rows by time")
            yield from begun.timeline.place(replace(begun.event, end=event.start))
        elif mark.status == "STOP":
            log.warning(f"{path}: {event.behavior} stops at {event.start:g} s without a start, and is left out")
        else:
            unpaired += [running[key]] if key in running else []
            running[key] = mark
    for mark in [*unpaired, *running.values()]:
        log.warning(f"{path}: {mark.event.behavior} starts at {mark.event.start:g} s and never stops")
        yield from mark.timeline.place(replace(mark.event, end=math.nan))
