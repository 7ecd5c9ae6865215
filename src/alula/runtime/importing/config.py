"""MMPose's configs are Python programs. This reads the plain values in one without running it."""

import ast
from contextlib import suppress
from typing import Any

from alula.core.errors import AlulaError
from alula.core.limits import MAX_SETTINGS_BYTES


def parse_config(text: str | bytes, source: object) -> dict[str, Any]:
    """The top-level names. What is not a literal, a `dict(...)` or a reference to an earlier name becomes None."""
    if len(text) > MAX_SETTINGS_BYTES:
        raise AlulaError(f"{source}: its config is larger than the limit of {MAX_SETTINGS_BYTES:,} bytes")
    names: dict[str, Any] = {}
    try:
        for statement in ast.parse(text).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names[name] = _value(value, names)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise AlulaError(f"{source}: its config cannot be read: {error}") from error
    return names


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    match node:
        case ast.Name(id=name):
            return names.get(name)
        case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
            return {keyword.arg: _value(keyword.value, names) for keyword in keywords}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, names) for item in items]
        case ast.Subscript(value=container, slice=ast.Constant(value=key)):
            return look_up(_value(container, names), key)
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return None


def look_up(settings: Any, *path: Any, default: Any = None) -> Any:
    """The value at a path through nested mappings."""
    for key in path:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return default if settings is None else settings
