"""A stored upload and the objects beside it. This is the one place where files are decoded."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, BinaryIO, cast

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails, Part
from lookalike.service.settings import Settings
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import Contents, Upload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.originals import open_original
from lookalike.storage.layout import Place, digest
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.vision.decoding import WORKING_SIDE, Limits, Media, open_media
from lookalike.vision.picture import Box, Picture
from lookalike.vision.thumbnails import open_thumbnail


@dataclass(frozen=True)
class StoredUpload:
    collection: CollectionStore
    image: str
    """The digest of its id."""
    upload: Upload

    @property
    def number(self) -> int:
        return self.upload.number

    @property
    def sha256(self) -> str:
        return self.upload.sha256

    def path(self, kind: str, part: int = 0) -> str:
        return Place(self.collection.uid, "images", self.image).path(self.number, kind, part)

    def get(self, kind: str, part: int = 0) -> bytes:
        return self.collection.store.blobs.get(self.path(kind, part))

    def put(self, kind: str, content: bytes, part: int = 0) -> None:
        self.collection.store.blobs.put(self.path(kind, part), content)

    def contents(self) -> Contents | None:
        """What is known of its file: from the record once it is indexed. None if it is unread."""
        if (upload := self.upload).format:
            parts, details = upload.parts or (upload.part(0),), upload.details or FileDetails()
            known = Contents(file_format=upload.format, details=details, parts=parts)
            return known.but(
                has_description=upload.has_description, has_timeline=upload.has_timeline
            )
        with suppress(MissingBlobError, ValidationError):
            return Contents.model_validate_json(self.get("parts"))
        return None

    def thumbnail(self, part: int = 0) -> Picture:
        content = self.get("thumbnail", part)
        with self.parsing("thumbnail", part):
            return self.refinable(open_thumbnail(content, *self.upload.part(part).box[2:]), part)

    def refinable(self, thumbnail: Picture, part: int) -> Picture:
        """A part's thumbnail, which can now turn to the original for a closer look."""

        def finer() -> Picture:
            with unless_unreadable(), self.open() as media:
                return media.still(self.upload.part(part).position).indexed()
            return thumbnail

        return replace(thumbnail, finer=finer, is_region=bool(self.upload.part(part).region))

    @contextmanager
    def parsing(self, kind: str, part: int) -> Iterator[None]:
        """A derived object that cannot be parsed is erased, so that the next try makes it anew."""
        try:
            yield
        except (LookalikeError, MemoryError):
            raise
        except Exception as error:  # Each library has errors of its own for bad bytes.
            self.collection.store.blobs.remove([path := self.path(kind, part)])
            raise LookalikeError("unavailable", f"{path} was damaged: {error}") from error

    def picture(
        self, position: Part | None = None, box: Box | None = None, side: int = WORKING_SIDE
    ) -> Picture:
        """This page or region, or the part that holds this second, decoded from the original."""
        part = self.upload.part(self.upload.find_part(position))
        part = part._replace(region=position.region if position and part.seconds is None else None)
        with self.open() as media:
            return media.still(part.position).picture(box, side)

    @contextmanager
    def open(self) -> Iterator[Media]:
        with (
            open_original(self.collection, self.image, self.upload) as file,
            open_guarded(file, self.collection.store.settings) as media,
        ):
            yield media


def stored_uploads(collection: CollectionStore, entries: Sequence[int]) -> dict[int, StoredUpload]:
    """Those of the entries that are alive, in the order given."""
    return {
        entry: StoredUpload(collection, digest(image_id), upload)
        for entry, (image_id, upload) in Catalog(collection).by_entry(entries).items()
    }


def open_guarded(file: IO[bytes], settings: Settings) -> AbstractContextManager[Media]:
    """Any file, under the service's limits, and with each step of decoding timed."""
    guard = partial(_kill_after, settings.decode_seconds)
    return open_media(cast(BinaryIO, file), Limits(settings.max_pixels), guard)


@contextmanager
def unless_unreadable() -> Iterator[None]:
    """Pass over a file that cannot be had or decoded, but not over an outage."""
    try:
        yield
    except LookalikeError as error:
        if error.temporary or isinstance(error, CollectionGoneError):
            raise


@contextmanager
def _kill_after(seconds: int) -> Iterator[None]:
    """Nothing gentler stops a loop in C. The pool replaces the process; the ledger, the work."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
