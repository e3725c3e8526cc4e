"""Stored uploads as pictures and as features. This is the one place where files are decoded."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO, cast

from lookalike.api.errors import LookalikeError
from lookalike.compute import arrays
from lookalike.compute.arrays import Array
from lookalike.schemas import CollectionSettings
from lookalike.service.settings import MB, Settings
from lookalike.storage.collections import CollectionStore
from lookalike.storage.layout import Place, digest
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.vision.decoding import Limits, decode
from lookalike.vision.embedding import embed
from lookalike.vision.features import Extract, Features, extract_features
from lookalike.vision.picture import Box, Picture
from lookalike.vision.thumbnails import make_thumbnail


@dataclass(frozen=True)
class Embedding:
    vector: Array


@dataclass(frozen=True)
class StoredUpload:
    collection: CollectionStore
    image: str
    """The digest of its id."""
    number: int

    def get(self, kind: str) -> bytes:
        return self.collection.store.blobs.get(self._path(kind))

    def put(self, kind: str, content: bytes) -> None:
        self.collection.store.blobs.put(self._path(kind), content)

    def picture(self, box: Box | None = None) -> Picture:
        with SpooledTemporaryFile(16 * MB) as file:
            self.collection.store.blobs.download(self._path("original"), file)
            return read_picture(file, self.collection.store.settings, box)

    def _path(self, kind: str) -> str:
        return Place(self.collection.uid, "images", self.image).path(self.number, kind)


def read_picture(file: IO[bytes], settings: Settings, box: Box | None = None) -> Picture:
    with _on_pain_of_death(settings.decode_seconds):
        return decode(cast(BinaryIO, file), box=box, limits=Limits(settings.max_pixels))


@contextmanager
def _on_pain_of_death(seconds: int) -> Iterator[None]:
    """Nothing gentler stops a loop in C. The pool replaces the process; the ledger, the work."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def feature_kinds(settings: CollectionSettings) -> list[str]:
    """The names of the objects that these settings need: features, and perhaps an embedding."""
    model = settings.embedding_model
    embedding = [f"embedding-{digest(model)[:12]}"] if model else []
    return [f"features-{settings.preset}-{settings.descriptor}", *embedding]


def obtain_extracts(
    uploads: Sequence[StoredUpload], settings: CollectionSettings
) -> list[Extract | LookalikeError]:
    """Each upload's extract, or why it has none. What is not stored yet is made and stored.

    The whole batch is read at once and written at once, so that the store's delays overlap.
    """
    features_kind, *embedding_kinds = feature_kinds(settings)
    kinds = [features_kind, "thumbnail", *embedding_kinds]
    results: list[Extract | LookalikeError] = []
    unembedded: dict[int, tuple[Extract, Picture]] = {}
    made: list[tuple[StoredUpload, str, bytes]] = []
    for upload, held in zip(uploads, in_parallel(partial(_held, kinds), uploads), strict=True):
        try:
            picture = upload.picture() if len(held) < len(kinds) else None
            if picture and "thumbnail" not in held:
                features = extract_features(picture, settings.descriptor, settings.preset)
                extract = Extract(features, make_thumbnail(picture))
                made.append((upload, features_kind, arrays.dump(features)))
                made.append((upload, "thumbnail", extract.thumbnail))
            else:
                extract = _load(*held.values())
        except LookalikeError as error:
            if error.temporary:
                raise
            results.append(error)
            continue
        if picture and embedding_kinds:
            unembedded[len(results)] = extract, picture
        results.append(extract)
    if unembedded and settings.embedding_model:
        vectors = embed([picture for _, picture in unembedded.values()], settings.embedding_model)
        for (position, (extract, _)), vector in zip(unembedded.items(), vectors, strict=True):
            made.append((uploads[position], kinds[-1], arrays.dump(Embedding(vector))))
            results[position] = replace(extract, embedding=vector)
    in_parallel(lambda each: StoredUpload.put(*each), made)
    return results


def obtain_extract(upload: StoredUpload, settings: CollectionSettings) -> Extract:
    (result,) = obtain_extracts([upload], settings)
    if isinstance(result, LookalikeError):
        raise result
    return result


def _held(kinds: Sequence[str], upload: StoredUpload) -> dict[str, bytes]:
    """An upload's objects of these kinds, up to the first that is missing."""
    held = {}
    with suppress(MissingBlobError):
        for kind in kinds:
            held[kind] = upload.get(kind)
    return held


def _load(features: bytes, thumbnail: bytes, embedding: bytes | None = None) -> Extract:
    vector = arrays.load(Embedding, embedding).vector if embedding else None
    return Extract(arrays.load(Features, features), thumbnail, vector)
