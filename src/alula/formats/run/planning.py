"""Which inputs a run already holds. They are known by their content, whatever they are called now."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from alula.core.errors import AlulaError
from alula.formats.run.journal import Entry
from alula.media.discovery import Input, name_from, printable


@dataclass
class Plan:
    todo: list[Input] = field(default_factory=list)  # under the names that they have, or will have, in the run
    outdated: list[Entry] = field(default_factory=list)  # sources among those whose rows show an earlier content
    moved: list[tuple[Entry, Input]] = field(default_factory=list)  # sources with a new path or time of change


def plan_inputs(inputs: list[Input], entries: Iterable[Entry]) -> Plan:
    """What remains to do. Files that were skipped are tried again."""
    unclaimed = {entry.name: entry for entry in entries}
    taken, by_path = set(unclaimed), {entry.path: entry for entry in unclaimed.values()}
    by_size, by_file_name = defaultdict(list), defaultdict(list)
    for entry in unclaimed.values():
        if entry.frames:
            by_size[entry.stamp[0]].append(entry)
            by_file_name[PurePath(entry.path).name].append(entry)
    stamps, digest = {item: item.stamp() for item in inputs}, cache(Input.digest)

    def at_same_path(item: Input) -> list[Entry]:
        return [by_path[path]] if (path := printable(item.path)) in by_path else []

    def untouched(item: Input) -> Iterable[Entry]:
        return (entry for entry in at_same_path(item) if entry.frames and entry.stamp == stamps[item])

    def touched(item: Input) -> Iterable[Entry]:
        return (entry for entry in at_same_path(item) if entry.frames and entry.digest and entry.digest == digest(item))

    def renamed(item: Input) -> Iterable[Entry]:
        equal = (entry for entry in by_size.get(stamps[item].size, ()) if has_same_content(entry, item))
        return sorted(equal, key=lambda entry: entry.name != item.name)

    def has_same_content(entry: Entry, item: Input) -> bool:
        if entry.digest is None:  # an earlier release recorded only the size and the time of change
            return not os.path.exists(entry.path) and (entry.stamp == stamps[item] or entry.name == item.name)
        return entry.digest == digest(item)

    def grown(item: Input) -> Iterable[Entry]:
        shorter = (entry for entry in by_file_name.get(item.path.name, ()) if entry.stamp[0] < stamps[item].size)
        return (entry for entry in shorter if entry.digest and entry.digest == item.digest(entry.stamp[0]))

    def skipped_before_moving(item: Input) -> Iterable[Entry]:
        entry = unclaimed.get(item.name)
        return [entry] if entry and not entry.frames and not os.path.exists(entry.path) else []

    # The surest evidence goes first, for all inputs, so that two files that swapped names are both recognised.
    plan, matched, redo = Plan(), dict[Input, Entry](), set[Input]()
    for candidates in (untouched, touched, renamed, at_same_path, grown, skipped_before_moving):
        for item in (item for item in inputs if item not in matched):
            if (match := next((each for each in candidates(item) if each.name in unclaimed), None)) is None:
                continue
            matched[item] = unclaimed.pop(match.name)
            if candidates in (touched, renamed):
                plan.moved.append((match, item))
            elif candidates is not untouched:
                redo.add(item)
    for item in inputs:
        if item not in matched:
            plan.todo.append(Input(item.path, name := _free_name(item, taken)))
            taken.add(name)
        elif item in redo:
            plan.todo.append(Input(item.path, matched[item].name))
            plan.outdated += [matched[item]] if matched[item].frames else []
    return plan


def _free_name(item: Input, taken: set[str]) -> str:
    """The input's name, lengthened by the folders above it if an earlier command used that name."""
    longer = (name_from(item.path, level) for level in reversed(range(len(item.path.parts))))
    name = next((name for name in longer if len(name) >= len(item.name) and name not in taken), None)
    if name is None:
        raise AlulaError(f"{item.path}: the run already has another source of this name. Choose another folder")
    return name
