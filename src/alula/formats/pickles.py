"""Reading a pickle as data. No name in it is imported and nothing is called."""

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("INT", "LONG", "FLOAT", "UNICODE", "STRING", "BYTES", "BYTEARRAY")


class Call(dict[Any, Any]):
    """Stands for the object that the pickle would make. Items set on it are kept, so mappings read as mappings."""

    def __init__(self, name: Any, arguments: Any) -> None:
        self.name, self.arguments = name, arguments


@dataclass
class Pickle:
    value: Any = None
    references: list[Any] = field(default_factory=list)  # to data kept outside the pickle


def read_pickle(file: IO[bytes]) -> Pickle:
    """The next pickle in a file. Classes and functions become their dotted names."""
    result = Pickle()
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(file):
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name == "BINPERSID":
            result.references.append(stack[-1])
        elif name == "STOP":
            result.value = stack.pop()
        elif name == "POP":
            stack.pop()
        elif name == "POP_MARK":
            del stack[marks.pop() :]
        elif name not in ("PROTO", "FRAME", "READONLY_BUFFER"):
            takes = opcode.stack_before
            marked = pickletools.markobject in takes
            start = marks.pop() - takes.index(pickletools.markobject) if marked else len(stack) - len(takes)
            stack[start:] = [_value(name, argument, stack[start:])]
    return result


def _value(name: str, argument: Any, operands: list[Any]) -> Any:
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if any(kind in name for kind in _LITERALS):
        return argument
    if "TUPLE" in name or name in ("LIST", "EMPTY_LIST", "EMPTY_SET", "FROZENSET"):
        return operands
    match name, operands:
        case "EMPTY_DICT", _:
            return {}
        case "GLOBAL", _:
            return argument.replace(" ", ".")
        case "STACK_GLOBAL", [str(module), str(attribute)]:
            return f"{module}.{attribute}"
        case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX", [function, arguments, *_]:
            return Call(function, arguments)
        case "SETITEM" | "SETITEMS", [dict(target), *items]:
            target.update(pair for pair in zip(items[::2], items[1::2], strict=True) if isinstance(pair[0], str | int))
            return target
        case "APPEND" | "APPENDS" | "ADDITEMS", [list(sequence), *items]:
            sequence.extend(items)
            return sequence
        case "APPEND" | "APPENDS" | "BUILD", [unchanged, *_]:
            return unchanged
    raise ValueError(f"unexpected pickle operation {name}")
