"""Which inputs a run already holds. They are known by their content, whatever they are called now."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache

from alula.core.errors import AlulaError
from alula.formats.run.journal import Entry
from alula.media.discovery import Input, name_from, printable


@dataclass
class Plan:
    todo: list[Input] = field(default_factory=list)  # under the names that they have, or will have, in the run
    outdated: list[Entry] = field(default_factory=list)  # sources among those whose rows show an earlier content
    moved: dict[Input, Entry] = field(default_factory=dict)  # sources with a new path or time of change


def plan_inputs(inputs: list[Input], entries: Iterable[Entry]) -> Plan:
    """What remains to do. Files that were skipped are tried again."""
    matcher = _Matcher(inputs, entries)
    # The surest evidence goes first, for all inputs, so that two files that swapped names are both recognised.
    untouched = matcher.claim(matcher.untouched)
    moved = matcher.claim(matcher.touched) | matcher.claim(matcher.renamed)
    changed = matcher.claim(matcher.at_same_path) | matcher.claim(matcher.grown) | matcher.claim(matcher.skipped)

    plan = Plan(outdated=[entry for entry in changed.values() if entry.frames], moved=moved)
    taken = set(matcher.names)
    for item in inputs:
        if item in changed:
            plan.todo.append(Input(item.path, changed[item].name))
        elif item not in untouched and item not in moved:
            plan.todo.append(Input(item.path, name := _free_name(item, taken)))
            taken.add(name)
    return plan


class _Matcher:
    """Pairs inputs with entries, one to one. Each rule gives the entries that an input may be, likeliest first."""

    def __init__(self, inputs: list[Input], entries: Iterable[Entry]) -> None:
        self._unclaimed = {entry.name: entry for entry in entries}
        self.names = list(self._unclaimed)
        self._stamps = {item: item.stamp() for item in inputs}  # of those not yet paired
        self._digest = cache(Input.digest)
        self._index()

    def claim(self, rule: Callable[[Input], Iterable[Entry]]) -> dict[Input, Entry]:
        pairs = {}
        for item in list(self._stamps):
            if entry := next((each for each in rule(item) if each.name in self._unclaimed), None):
                pairs[item] = self._unclaimed.pop(entry.name)
                del self._stamps[item]
        self._index()
        return pairs

    def at_same_path(self, item: Input) -> list[Entry]:
        return self._by_path.get(printable(item.path), [])

    def untouched(self, item: Input) -> Iterable[Entry]:
        return (entry for entry in self.at_same_path(item) if entry.frames and entry.stamp == self._stamps[item])

    def touched(self, item: Input) -> Iterable[Entry]:
        read = (entry for entry in self.at_same_path(item) if entry.frames and entry.digest)
        return (entry for entry in read if entry.digest == self._digest(item))

    def renamed(self, item: Input) -> Iterable[Entry]:
        stamp, namesake = self._stamps[item], self._unclaimed.get(item.name)
        if stamp.size not in self._sizes:  # which spares reading new files
            return
        if namesake and namesake.frames and namesake.digest and namesake.digest == self._digest(item):
            yield namesake
        yield from self._by_digest.get(self._digest(item) or "", ())
        # An earlier release recorded only the size and the time of change.
        for entry in [*self._by_stamp.get(stamp, ()), *([namesake] if namesake else [])]:
            if entry.frames and not entry.digest and entry.stamp[0] == stamp.size and not os.path.exists(entry.path):
                yield entry

    def grown(self, item: Input) -> Iterable[Entry]:
        namesakes = self._by_file_name.get(item.path.name, ())
        shorter = (entry for entry in namesakes if entry.kind == "video" and entry.stamp[0] < self._stamps[item].size)
        return (entry for entry in shorter if entry.digest and entry.digest == item.digest(entry.stamp[0]))

    def skipped(self, item: Input) -> Iterable[Entry]:
        """A file that could not be read, and has moved since."""
        entry = self._unclaimed.get(item.name)
        return [entry] if entry and not entry.frames and not os.path.exists(entry.path) else []

    def _index(self) -> None:
        """Look-ups for the unclaimed entries, since a season can have a hundred thousand photos of one size."""
        read = [entry for entry in self._unclaimed.values() if entry.frames]
        self._sizes = {entry.stamp[0] for entry in read}
        self._by_path = _grouped(self._unclaimed.values(), lambda entry: entry.path)
        self._by_digest = _grouped(read, lambda entry: entry.digest)
        self._by_stamp = _grouped(read, lambda entry: entry.stamp)
        self._by_file_name = _grouped(read, lambda entry: os.path.basename(entry.path))


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Hashable]) -> dict[Hashable, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _free_name(item: Input, taken: set[str]) -> str:
    """The input's name, lengthened by the folders above it if an earlier command used that name."""
    longer = (name_from(item.path, level) for level in reversed(range(len(item.path.parts))))
    name = next((name for name in longer if len(name) >= len(item.name) and name not in taken), None)
    if name is None:
        raise AlulaError(f"{item.path}: the run already has another source of this name. Choose another folder")
    return name
