"""The features, thumbnail and embedding of each part of a file: made once, and then read back."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from lookalike.api.errors import LookalikeError
from lookalike.compute import arrays
from lookalike.compute.arrays import Array
from lookalike.schemas import CollectionSettings
from lookalike.storage.documents import Contents, PartRecord
from lookalike.storage.layout import digest
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.vision.decoding import Media, Still
from lookalike.vision.embedding.checks import CheckedModel
from lookalike.vision.features import Extract, Features, extract_features
from lookalike.vision.packing import pack_features, unpack_features
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import check_thumbnail, make_thumbnail
from lookalike_workers.files.stored import StoredUpload, unless_unreadable

T = TypeVar("T")

# A turn ends after this long, or once its files have this many parts to encode, so that no batch
# and no long file keeps other jobs waiting.
TURN_SECONDS, _TURN_PARTS = 3, 256
_WORK_PER_RUN_UP = 2
_PARTS_PER_READ, _PARTS_PER_EMBEDDING = 32, 16


@dataclass(frozen=True)
class Embedding:
    vector: Array
    weights: str = ""
    """The hash of the weights that made it. Empty if they were not checked."""


def load_embedding(upload: StoredUpload, kind: str, part: int) -> Embedding:
    with upload.parsing(kind, part):
        return arrays.load(Embedding, upload.get(kind, part))


def feature_kinds(settings: CollectionSettings) -> list[str]:
    """The names of the objects that these settings need: features, and perhaps an embedding."""
    model = settings.embedding_model
    embedding = [f"embedding-{digest(model)[:12]}"] if model else []
    return [f"features-{settings.preset}-{settings.descriptor}", *embedding]


def obtain_extract(upload: StoredUpload, settings: CollectionSettings, part: int = 0) -> Extract:
    """Features that are lacking are made. It has an embedding only if that is stored."""
    return Extraction(settings, None, math.inf).obtain(upload, part)


def obtain_features(
    parts: Sequence[tuple[StoredUpload, int]], settings: CollectionSettings
) -> list[Features | LookalikeError]:
    """The features of each upload's part, or why it has none."""
    kind = feature_kinds(settings)[0]

    def stored(upload: StoredUpload, part: int) -> Features | None:
        with suppress(MissingBlobError), upload.parsing(kind, part):
            return unpack_features(upload.get(kind, part))
        return None

    def made(upload: StoredUpload, part: int) -> Features:
        return obtain_extract(upload, settings, part).features

    found = in_parallel(lambda each: stored(*each), parts)
    return [f or or_error(partial(made, *each)) for f, each in zip(found, parts, strict=True)]


class Extraction:
    """One turn of making and storing the objects that files lack.

    A batch is read at once and written at once, so that the store's delays overlap. Without an
    `embedder`, no part counts as lacking its embedding.
    """

    def __init__(
        self,
        settings: CollectionSettings,
        embedder: CheckedModel | None,
        seconds: float = TURN_SECONDS,
    ) -> None:
        self._settings, self._embedder = settings, embedder
        self._deadline = time.monotonic() + seconds
        features, *embeddings = feature_kinds(settings)
        self._kinds = [features, "thumbnail", *embeddings]
        self._needed = self._kinds if embedder else self._kinds[:2]
        self._objects: dict[str, bytes] = {}
        """What this turn has read or made, by path."""
        self._listed: set[str] = set()
        self._unwritten: list[tuple[StoredUpload, str, bytes, int]] = []
        self._unembedded: list[tuple[StoredUpload, int, Picture]] = []

    def complete(self, uploads: Sequence[StoredUpload]) -> list[Contents | LookalikeError | None]:
        """What each file holds, once all its parts are stored. None if it needs another turn.

        The first file always gets further.
        """
        found: list[Contents | LookalikeError | None] = []
        parts = 0
        for upload, known in zip(uploads, in_parallel(self._take_stock, uploads), strict=True):
            waits = found and (self._is_over() or parts >= _TURN_PARTS)
            result = None if waits else or_error(partial(self._complete, upload, known))
            parts += len(result.parts) if isinstance(result, Contents) else 0
            found.append(result)
        self._write()
        return found

    def extracts(self, upload: StoredUpload, contents: Contents) -> Iterator[Extract]:
        """Of all parts of a file that is complete, in order. Few are in memory at a time."""
        for start in range(0, len(contents.parts), _PARTS_PER_READ):
            numbers = range(len(contents.parts))[start : start + _PARTS_PER_READ]
            yield from in_parallel(partial(self._load, upload), numbers)

    def obtain(self, upload: StoredUpload, part: int) -> Extract:
        self._read(upload, part)
        if self._lacking(upload, part):
            position = known.parts[part].position if (known := upload.contents()) else None
            with upload.open() as media:
                self._make(upload, part, media.still(position))
            self._write()
        return self._load(upload, part)

    def _take_stock(self, upload: StoredUpload) -> Contents | None:
        """Find out which objects exist. Those of a long file's later parts are only listed."""
        self._read(upload, 0)
        is_new = not upload.upload.format and upload.path(self._kinds[0]) not in self._objects
        known = None if is_new else upload.contents()
        if known and len(known.parts) > 1:
            blobs = upload.collection.store.blobs.walk(upload.path(""))
            self._listed.update([blob.path for blob in blobs])
        return known

    def _read(self, upload: StoredUpload, part: int) -> None:
        """A part's objects, up to the first that is missing."""
        with suppress(MissingBlobError):
            for kind in self._kinds:
                self._objects[upload.path(kind, part)] = upload.get(kind, part)

    def _lacking(self, upload: StoredUpload, part: int) -> list[str]:
        paths = {kind: upload.path(kind, part) for kind in self._needed}
        return [
            k for k, path in paths.items() if not (path in self._objects or path in self._listed)
        ]

    def _is_over(self) -> bool:
        return time.monotonic() > self._deadline

    def _complete(self, upload: StoredUpload, known: Contents | None) -> Contents | None:
        lacking = [n for n in range(len(known.parts) if known else 0) if self._lacking(upload, n)]
        if known and not lacking and known.resume is None:
            return known
        kinds = {kind for number in lacking for kind in self._lacking(upload, number)}
        if known and upload.upload.format and kinds == {*self._kinds[2:]}:
            return known if self._fill_in(upload, lacking) else None
        with upload.open() as media:
            contents = known or self._begin(upload, media)
            for number in lacking:
                self._make(upload, number, media.still(contents.parts[number].position))
                if number != lacking[-1] and self._is_over():
                    return None
            if contents.resume is not None:
                contents = self._go_on(upload, media, contents)
            contents = contents.but(notes=tuple(dict.fromkeys([*contents.notes, *media.notes])))
        if contents != known:
            self._keep(upload, "parts", contents.dump())
        return contents if contents.resume is None else None

    def _fill_in(self, upload: StoredUpload, parts: Sequence[int]) -> bool:
        """Embed parts of an indexed file. False if the turn ends first.

        A thumbnail's vector has a cosine of only 0.95 with the original's. But an original that was
        left in place may be gone, and must not stop the rest.
        """

        def embed(picture_of: Callable[[int], Picture]) -> bool:
            for number in parts:
                self._embed_soon(upload, number, picture_of(number))
                if number != parts[-1] and self._is_over():
                    return False
            return True

        with unless_unreadable(), upload.open() as media:
            return embed(lambda number: media.still(upload.upload.part(number).position).picture())
        return embed(upload.thumbnail)

    def _begin(self, upload: StoredUpload, media: Media) -> Contents:
        media.limits.check_length(media.details, 1)
        first = media.still()
        # What format 1 stored for these shows something else: a small preview, or a blank frame.
        if media.format == "RAW" or first.seconds:
            for kind in self._kinds:
                self._objects.pop(upload.path(kind), None)
        self._make(upload, 0, first)
        part = _record(first)
        resume = first.offset if part.position else None
        return Contents(
            file_format=media.format, details=media.details, parts=(part,), resume=resume
        )

    def _go_on(self, upload: StoredUpload, media: Media, contents: Contents) -> Contents:
        """Find further parts until the file or the turn ends."""
        assert contents.resume is not None
        parts, started = list(contents.parts), time.monotonic()
        steps = media.walk(media.still(parts[-1].position), contents.resume)
        for step, (still, begins) in enumerate(steps):
            if step == 0:
                # Some files can only be read from their start. Working for longer than it took to
                # get here keeps that a small share of the whole.
                now = time.monotonic()
                self._deadline = max(self._deadline, now + _WORK_PER_RUN_UP * (now - started))
            if begins:
                media.limits.check_length(contents.details, len(parts) + 1)
                self._make(upload, len(parts), still)
                parts.append(_record(still))
            if self._is_over():
                return contents.but(parts=tuple(parts), resume=still.offset)
        return contents.but(parts=tuple(parts), resume=None)

    def _make(self, upload: StoredUpload, part: int, still: Still) -> None:
        """Whichever of a part's objects are lacking. The embedding waits for the batch."""
        if not (lacking := self._lacking(upload, part)):
            return
        picture, settings = still.picture(), self._settings
        for kind in lacking:
            if kind == "thumbnail":
                self._keep(upload, kind, make_thumbnail(picture), part)
            elif kind == self._kinds[0]:
                features = extract_features(picture, settings.descriptor, settings.preset)
                packed = pack_features(features, settings.descriptor, settings.preset)
                self._keep(upload, kind, packed, part)
            else:
                self._embed_soon(upload, part, picture)

    def _embed_soon(self, upload: StoredUpload, part: int, picture: Picture) -> None:
        self._unembedded.append((upload, part, picture))
        if len(self._unembedded) == _PARTS_PER_EMBEDDING:
            self._embed()

    def _keep(self, upload: StoredUpload, kind: str, content: bytes, part: int = 0) -> None:
        self._objects[upload.path(kind, part)] = content
        self._unwritten.append((upload, kind, content, part))

    def _embed(self) -> None:
        if self._unembedded and self._embedder:
            vectors = self._embedder.embed_pictures([picture for *_, picture in self._unembedded])
            for (upload, part, _), vector in zip(self._unembedded, vectors, strict=True):
                embedding = Embedding(vector, self._embedder.manifest.weights)
                self._keep(upload, self._kinds[-1], arrays.dump(embedding), part)
        self._unembedded = []

    def _write(self) -> None:
        self._embed()
        in_parallel(lambda each: StoredUpload.put(*each), self._unwritten)
        self._unwritten = []

    def _load(self, upload: StoredUpload, part: int) -> Extract:
        def get(kind: str) -> bytes:
            return self._objects.get(upload.path(kind, part)) or upload.get(kind, part)

        features, thumbnail, *embeddings = self._kinds
        vector = None
        for kind in embeddings:
            with suppress(MissingBlobError), upload.parsing(kind, part):
                vector = arrays.load(Embedding, get(kind)).vector
        with upload.parsing(thumbnail, part):
            check_thumbnail(jpeg := get(thumbnail))
        with upload.parsing(features, part):
            return Extract(unpack_features(get(features)), jpeg, vector)


def _record(still: Still) -> PartRecord:
    return PartRecord(*still.size, still.page, still.seconds)


def or_error(work: Callable[[], T]) -> T | LookalikeError:
    """A fault of one file is its own result. An outage stops the whole batch."""
    try:
        return work()
    except LookalikeError as error:
        if error.temporary:
            raise
        return error
