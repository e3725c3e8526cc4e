"""Reading images' records, so that no one of them can break a collection."""

import json
import logging

from pydantic import JsonValue

from lookalike.api.nesting import depth
from lookalike.storage.documents import ImageRecord

log = logging.getLogger(__name__)

# Format 1 had no limit on nesting. Near 200 levels, a record or an answer can no longer be parsed.
_READABLE_DEPTH = 128


def read_record(text: str | bytes) -> ImageRecord:
    """Raises ValueError for what is no record. A field that nests too deep is read as text."""
    text = text.decode() if isinstance(text, bytes) else text
    if text.count("[") + text.count("{") > _READABLE_DEPTH:
        try:
            text = json.dumps(json.loads(text, object_hook=_flattened))
        except RecursionError:
            raise ValueError("it nests too deep") from None
    return ImageRecord.model_validate_json(text)


def parse_record(text: str | None) -> ImageRecord:
    """A record from Redis. One that is absent or cannot be read is blank, and so passed over."""
    try:
        return read_record(text) if text else ImageRecord()
    except ValueError:
        log.error("A record in Redis cannot be read. `lookalike rebuild` restores it.")
        return ImageRecord()


def _flattened(holder: dict[str, JsonValue]) -> dict[str, JsonValue]:
    metadata = holder.get("metadata")
    if "sha256" not in holder or not isinstance(metadata, dict):
        return holder
    deep = {k: json.dumps(v) for k, v in metadata.items() if depth(v) > _READABLE_DEPTH}
    return holder | {"metadata": metadata | deep}
