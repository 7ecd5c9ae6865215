"""Reading YAML and JSON settings (skeletons, recipes, cards) into validated objects."""

import json
import math
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from alula.core.encodings import text_encoding
from alula.core.errors import AlulaError
from alula.core.limits import MAX_NESTING, MAX_SETTINGS_BYTES

Settings = TypeVar("Settings", bound=BaseModel)

MAX_YAML_VALUES = 200_000
_LOOKS_LIKE_A_NAME = re.compile(r"yes|no|on|off|0\d+|\d+_\d+", re.IGNORECASE)


def read_settings(path: Path) -> dict[str, Any]:
    """The mapping in a YAML or JSON file."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise AlulaError(f"{path}: larger than the limit of {MAX_SETTINGS_BYTES:,} bytes")
    try:
        text = path.read_text(text_encoding(path))
        data = json.loads(text) if path.suffix.lower() == ".json" else _parse_yaml(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error
    if not isinstance(data, dict):
        raise AlulaError(f"{path}: expected lines of the form 'name: value'")
    return data


def validate(kind: type[Settings], data: Any, source: object) -> Settings:
    """Build `kind` from `data`, or raise an error that names `source` and each faulty field."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise AlulaError(f"{source}: {describe_faults(error)}") from None


class CheckedSettings(BaseModel):
    """Settings that users make in Python. They cannot be changed, and a bad value raises `AlulaError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise AlulaError(describe_faults(error)) from None


def describe_faults(error: ValidationError) -> str:
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
        for fault in error.errors()[:5]
    )


class _Loader(yaml.CSafeLoader):
    """Without two of YAML's quiet surprises."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: '{name}' is given twice")
            seen.add(name)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        for item in node.value:  # in a list of names, `no` and `01` are names
            if isinstance(item, yaml.ScalarNode) and _LOOKS_LIKE_A_NAME.fullmatch(item.value):
                item.tag = "tag:yaml.org,2002:str"
        return super().construct_sequence(node, deep)


def _parse_yaml(text: str) -> Any:
    try:
        _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tab = "; indent with spaces, not tabs" if "\t" in "".join(text.splitlines()[line : line + 1]) else ""
        raise ValueError(f"line {line + 1}: {error.problem}{tab}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"not plain text ({error.reason})") from None


def _check_limits(text: str) -> None:
    """Count the values as if each alias were written out, before anything is built."""
    count, sizes = 0.0, dict[str | None, float]()
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = math.inf  # until it closes, so that it cannot contain itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_NESTING:
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")
        if count > MAX_YAML_VALUES:
            raise ValueError(f"more values than the limit of {MAX_YAML_VALUES:,}, counting aliases in full")
