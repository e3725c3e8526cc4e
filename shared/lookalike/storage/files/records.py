"""Reading images' records, so that no one of them can break a collection."""

import logging

from lookalike.old_formats.reading import shallow_record
from lookalike.storage.documents import ImageRecord

log = logging.getLogger(__name__)


def read_record(text: str | bytes) -> ImageRecord:
    """Raises ValueError for what is no record."""
    text = text.decode() if isinstance(text, bytes) else text
    return ImageRecord.model_validate_json(shallow_record(text))


def parse_record(text: str | None) -> ImageRecord:
    """A record from Redis. One that is absent or cannot be read is blank, and so passed over."""
    try:
        return read_record(text) if text else ImageRecord()
    except ValueError:
        log.error("A record in Redis cannot be read. `lookalike rebuild` restores it.")
        return ImageRecord()
