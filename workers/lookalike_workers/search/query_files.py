"""The file that a query was made with, and which of its results are that file's duplicates."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import takewhile
from typing import IO, cast

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.duplicates.confirming import Original, confirm
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.matching import as_confirmed
from lookalike.schemas import Part
from lookalike.service.settings import Settings
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import digest
from lookalike.storage.search.queries import Query, uploaded_picture
from lookalike.vision.decoding import Media
from lookalike.vision.picture import Box, Picture
from lookalike_workers.files.stored import StoredUpload, open_guarded, unless_unreadable


@dataclass(frozen=True)
class SentFile:
    """A file that came with the request."""

    file: IO[bytes]
    name: str
    settings: Settings

    @property
    def sha256(self) -> str:
        self.file.seek(0)
        return hashlib.file_digest(cast(BufferedIOBase, self.file), "sha256").hexdigest()

    def open(self) -> AbstractContextManager[Media]:
        return open_guarded(self.file, self.settings)

    def picture(self, position: Part | None = None, box: Box | None = None) -> Picture:
        try:
            with self.open() as media:
                return media.still(position).picture(box)
        except LookalikeError as error:
            raise LookalikeError(error.code, f"{self.name or 'The query'}: {error}") from None


QueryFile = SentFile | StoredUpload


@contextmanager
def query_file(
    collection: CollectionStore, query: Query, image_id: str | None
) -> Iterator[QueryFile]:
    if image_id:
        yield StoredUpload(collection, digest(image_id), Catalog(collection).current(image_id))
        return
    with uploaded_picture(collection.store, query) as file:
        yield SentFile(file, query.name, collection.store.settings)


def page_count(file: QueryFile) -> int | None:
    if isinstance(file, StoredUpload):
        return file.upload.details.pages if file.upload.details else None
    with file.open() as media:
        return media.details.pages


def settle_duplicates(
    file: QueryFile, hits: Sequence[Hit], others: Mapping[int, QueryFile], deadline: float
) -> tuple[list[Hit], bool]:
    """The hits with their final verdicts, and whether time ran out. `others` goes by entry.

    Originals are fetched only for those that thumbnails could not tell from the query.
    """
    if not any(hit.evidence for hit in hits):
        return list(hits), False
    sha256, late = file.sha256, False
    same = {entry for entry, other in others.items() if other.sha256 == sha256}
    proposed = [hit.entry for hit in hits if hit.verdict == "duplicate" and hit.entry in others]

    def in_time() -> bool:
        nonlocal late
        return not (late := late or time.monotonic() > deadline)

    if proposed := [entry for entry in proposed if entry not in same]:
        with unless_unreadable(), file.open() as media:
            ours = Original(media)
            for entry in takewhile(lambda _: in_time(), proposed):
                with unless_unreadable(), others[entry].open() as theirs:
                    same |= {entry} if confirm(ours, Original(theirs), in_time) else set()
    settled = [as_confirmed(hit, hit.entry in same) if hit.evidence else hit for hit in hits]
    return sorted(settled, key=lambda hit: -hit.score), late
