"""A manifest's rows on their way in, in bounded memory."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from unicodedata import normalize

from lookalike.schemas import Metadata
from lookalike.sources.joining import Target, file_name, join
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore

_PAGE = 1000


class KeptRow(NamedTuple):
    """A line of a plan, or of a bundle's content."""

    name: str
    fields: Metadata | None
    """None for a row that has been applied with its file."""
    shown: Target | None = None
    """Where a plan has it go."""

    def write(self, file: IO[bytes]) -> None:
        file.write(json.dumps([self.name, self.fields, *(self.shown or ())]).encode() + b"\n")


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
                KeptRow(image_id, fields).write(spare)
        # A picture that has a row by its id takes no other row by a part of its path.
        for image_id in joined if spare.tell() else ():
            KeptRow(image_id, None).write(spare)
        spare.flush()
        yield SortedRows(joined, spare if spare.tell() else None)


def kept_rows(content: IO[bytes], start: int = 0) -> Iterator[KeptRow]:
    content.seek(0)
    for name, fields, *shown in map(json.loads, islice(content, start, None)):
        yield KeptRow(name, fields, Target(*shown) if shown else None)


def join_rows(
    names: Callable[[], Iterable[str]], files: Collection[str], collection: CollectionStore | None
) -> Callable[[str], Target]:
    """Where each of a manifest's rows goes, among the files and the collection's pictures.

    A row that gives a picture's very id is not held in memory, unless something contests it.
    """
    added, contested, unknown = set(map(file_name, files)), set[str](), set[str]()
    others = (name for name in names() if name not in files)
    while chunk := list(islice(others, _PAGE)):
        records = Catalog(collection).peek(chunk) if collection else [None] * len(chunk)
        for name, record in zip(chunk, records, strict=True):
            if not (record and record.uploads):
                unknown.add(name)
            if name in unknown or file_name(name) in added:
                contested.add(file_name(name))
    rows = [name for name in names() if file_name(name) in contested]
    # The list of searchable pictures lacks those that are still queued.
    named = (name for name in rows if name not in unknown)
    stored = chain(FieldStore(collection).ids(), named) if collection else ()
    others_join = any(file_name(name) not in contested for name in names())
    targets = join(rows, files, stored, others_join=others_join) if rows else {}
    return lambda name: targets.get(name) or Target("file" if name in files else "stored", name)
