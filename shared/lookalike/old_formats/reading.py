"""Stored values of earlier formats, as today's code needs them. Today's pass unchanged."""

import json

import numpy as np
from pydantic import AliasChoices, JsonValue

from lookalike.api.nesting import depth
from lookalike.compute.arrays import Array

CLEARED = AliasChoices("cleared", "sent")
BARRIERS = AliasChoices("barriers", "stamps")
"""Fields of a record, each with the name that it had in format 1 or 2."""

# Near 200 levels, a record or an answer can no longer be parsed.
_READABLE_DEPTH = 128


def shallow_record(text: str) -> str:
    """Format 1 had no limit on nesting. A field that nests too deep is read as text."""
    if text.count("[") + text.count("{") <= _READABLE_DEPTH:
        return text
    try:
        return json.dumps(json.loads(text, object_hook=_flattened))
    except RecursionError:
        raise ValueError("it nests too deep") from None


def _flattened(holder: dict[str, JsonValue]) -> dict[str, JsonValue]:
    metadata = holder.get("metadata")
    if "sha256" not in holder or not isinstance(metadata, dict):
        return holder
    deep = {k: json.dumps(v) for k, v in metadata.items() if depth(v) > _READABLE_DEPTH}
    return holder | {"metadata": metadata | deep}


def are_plain_arrays(features: bytes) -> bool:
    """Format 1 stored features as they are in memory, and not packed and compressed."""
    return not features.startswith(b"\x1f\x8b")


def centred_look(described: Array, mean: Array) -> Array:
    """A mean of format 1 may end with a model's vector, which is now a column of its own."""
    centred = np.zeros_like(mean)
    centred[: len(described)] = described - mean[: len(described)]
    return centred


def signature_axes(projection: Array, bits: int) -> Array:
    """A projection of format 1 has more columns than a signature has bits."""
    return projection[:, :bits]


def is_same_stamp(stored: str, now: str) -> bool:
    """A file's stamp of format 2 lacks its last part."""
    return f"{now}:".startswith(f"{stored}:")


def had_other_first_part(file_format: str, seconds: float | None) -> bool:
    """Format 1 indexed a raw file's small preview, and a video's first frame even if blank."""
    return file_format == "RAW" or bool(seconds)


def is_moved_picture(entry: int, moved_entry: int, moved_record: int) -> bool:
    """A move of format 2 gives the number that the id's record had, in place of an entry."""
    return entry == moved_entry or entry <= moved_record
