"""Stored files as rows of the index, one for each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lookalike.api.errors import LookalikeError
from lookalike.index.segments import Encoded
from lookalike.retrieval.model import Model
from lookalike.schemas import CollectionSettings
from lookalike.storage.documents import Contents
from lookalike_workers.files.embedders import find_embedder
from lookalike_workers.files.extracts import Extraction, or_error
from lookalike_workers.files.stored import StoredUpload


@dataclass(frozen=True)
class EncodedFile:
    contents: Contents
    rows: list[Encoded]


def encode_files(
    uploads: Sequence[StoredUpload], settings: CollectionSettings, model: Model | None
) -> dict[int, EncodedFile | LookalikeError]:
    """One turn's work, by entry. A file that is left out needs another turn.

    Without a model the parts are only extracted, and there are no rows. While the embedding model
    is not ready, rows go without its vector.
    """
    if not uploads:
        return {}
    embedder = find_embedder(uploads[0].collection.store.settings, settings.embedding_model)
    extraction = Extraction(settings, embedder)

    def encode(upload: StoredUpload, contents: Contents) -> EncodedFile:
        rows = list(map(model.encode, extraction.extracts(upload, contents))) if model else []
        return EncodedFile(contents, rows)

    return {
        upload.number: or_error(partial(encode, upload, found))
        if isinstance(found, Contents)
        else found
        for upload, found in zip(uploads, extraction.complete(uploads), strict=True)
        if found is not None
    }
