"""What `lookalike images` lists, read back as a manifest: only labels and metadata can change."""

import re
from collections.abc import Collection

from lookalike.schemas import Image, Metadata
from lookalike.sources.spreadsheets import unguarded

FILE_COLUMNS = frozenset({"width", "height", "bytes", "format", "sha256"})
COLUMNS = frozenset({"sha256", "metadata"})
"""A table is a listing if it has both. Its owner may have deleted others, or added some."""

# How the command line spells out characters that could steer a terminal.
_SPELLED_OUT = r"\\(?:x([0189][0-9a-f]|7f)|u(202[89a-e]|206[6-9]))"


def notes(columns: Collection[str]) -> list[str]:
    """How a table is read, if it may be a listing."""
    if not (lacking := COLUMNS.difference(columns)):
        left_out = ", ".join(name for name in columns if name in FILE_COLUMNS)
        return [
            f"This is a listing, so what it says of the files ({left_out}) is left out. "
            "To remove a field, set it to null in 'metadata'."
        ]
    return [
        f"Every column is stored, {name!r} too. A listing needs {min(lacking)!r} as well."
        for name in COLUMNS - lacking
    ]


def restored(cell: str) -> str:
    """A cell as it was before it was made safe to show."""

    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2]
        return chr(int(code, 16)) if code else found[0]

    # In JSON, a pair of backslashes begins no escape.
    return re.sub(rf"\\\\|{_SPELLED_OUT}", character, unguarded(cell))


def from_cells(row: Metadata) -> Metadata:
    """A column that was added to a listing counts where it is filled in."""
    metadata = row.pop("metadata", None)
    filled = {name: cell for name, cell in row.items() if cell is not None or name == "label"}
    return (metadata if isinstance(metadata, dict) else {}) | filled


def split_record(record: Metadata) -> tuple[Metadata, Metadata]:
    """A line of JSON as what it says itself and, if it is a listing's, the metadata within it."""
    metadata = record.get("metadata")
    if not isinstance(metadata, dict) or not record.keys() >= {"sha256", "thumbnail_url"}:
        return record, {}
    left_out = Image.model_fields.keys() - {"id", "label"}
    return {name: value for name, value in record.items() if name not in left_out}, metadata
