"""A manifest's rows on their way in, in bounded memory."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from tempfile import TemporaryFile
from typing import IO
from unicodedata import normalize

from lookalike.schemas import Metadata


@dataclass(frozen=True)
class SortedRows:
    joined: dict[str, Metadata]
    """The rows of the request's own files, by id."""
    spare: IO[bytes] | None
    """The others, as the content of a bundle."""

    def __bool__(self) -> bool:
        return bool(self.joined or self.spare)


@contextmanager
def sort_rows(rows: Iterable[tuple[str, Metadata]], files: Iterable[str]) -> Iterator[SortedRows]:
    """Read a manifest to its end, so that one with a fault is refused before any of it counts."""
    ids, joined = {normalize("NFC", image_id) for image_id in files}, {}
    with TemporaryFile() as spare:
        for image_id, fields in rows:
            if image_id in ids:
                joined[image_id] = fields
            else:
                spare.write(json.dumps([image_id, fields]).encode() + b"\n")
        # A picture that has a row by its id takes no other row by a part of its path.
        for image_id in joined if spare.tell() else ():
            spare.write(json.dumps([image_id, None]).encode() + b"\n")
        spare.flush()
        yield SortedRows(joined, spare if spare.tell() else None)


def spare_rows(content: IO[bytes], start: int = 0) -> Iterator[tuple[str, Metadata]]:
    """The rows of a bundle's content, but for the first `start`."""
    return takewhile(lambda row: row[1] is not None, map(json.loads, islice(content, start, None)))


def row_names(content: IO[bytes]) -> Iterator[str]:
    """What all rows of a bundle's manifest name, those that came with their files included."""
    content.seek(0)
    return (json.loads(line)[0] for line in content)
