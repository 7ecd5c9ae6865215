"""The encoding of a text file that a person or another program saved."""

from itertools import islice
from pathlib import Path

# Short names give too little evidence to tell one Windows code page from another, so only the Western one is tried.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_BLOCK = 1 << 16
_BLOCKS = 4096  # 256 MB, more than a spreadsheet saves


def text_encoding(path: Path) -> str:
    """The name to give `open`. Every reader of text asks here."""
    import chardet

    # ASCII fits every encoding, and a table's only accent may come late.
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
        sample = next((block for block in islice(blocks, _BLOCKS) if not block.isascii()), b"")
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
