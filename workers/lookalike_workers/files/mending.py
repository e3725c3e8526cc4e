"""Finding the stored embeddings that a damaged model may have made."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from lookalike.schemas import CollectionSettings
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.vision.embedding.checks import CheckedModel
from lookalike_workers.files.extracts import feature_kinds, load_embedding
from lookalike_workers.files.stored import StoredUpload, unless_unreadable

# A thumbnail's vector typically has a cosine of 0.95 with its original's.
_LEAST_THUMBNAIL_COSINE = 0.9


def erase_doubtful_embeddings(
    uploads: Sequence[StoredUpload], settings: CollectionSettings, model: CheckedModel
) -> None:
    """Those that do not name this model's weights, so that encoding makes them again."""
    kind = feature_kinds(settings)[-1]

    def is_doubtful(upload: StoredUpload) -> bool:
        # Parts are embedded in order. A file whose last is missing is being embedded right now.
        with suppress(MissingBlobError):
            ends = {0, upload.upload.part_count - 1}
            made_by = {load_embedding(upload, kind, part).weights for part in ends}
            return made_by != {model.manifest.weights}
        return False

    def can_improve(upload: StoredUpload) -> bool:
        with unless_unreadable(), upload.open():
            return True
        # Only the thumbnail is left to embed, which would make a good vector worse.
        with suppress(MissingBlobError):
            rough = model.embed_pictures([upload.thumbnail()])[0]
            stored = load_embedding(upload, kind, 0).vector
            return not (stored.shape == rough.shape and stored @ rough >= _LEAST_THUMBNAIL_COSINE)
        return False

    for upload, doubtful in zip(uploads, in_parallel(is_doubtful, uploads), strict=True):
        if doubtful and can_improve(upload):
            paths = map(partial(upload.path, kind), range(upload.upload.part_count))
            upload.collection.store.blobs.remove(paths)
