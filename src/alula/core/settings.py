"""Reading YAML and JSON settings (skeletons, recipes, cards) into validated objects."""

import json
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from alula.core.errors import AlulaError
from alula.core.limits import MAX_NESTING, MAX_SETTINGS_BYTES

Settings = TypeVar("Settings", bound=BaseModel)


def read_settings(path: Path) -> dict[str, Any]:
    """The mapping in a YAML or JSON file."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise AlulaError(f"{path}: larger than the limit of {MAX_SETTINGS_BYTES:,} bytes")
    try:
        data = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else _parse_yaml(path.read_bytes())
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
        faults = [
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
            for fault in error.errors()[:5]
        ]
        raise AlulaError(f"{source}: {'; '.join(faults)}") from None


def _parse_yaml(text: bytes) -> Any:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")
    return yaml.safe_load(text)
