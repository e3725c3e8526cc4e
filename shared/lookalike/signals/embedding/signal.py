"""The embedding as a signal."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from lookalike.api.errors import LookalikeError
from lookalike.api.names import DEFAULT_MODEL
from lookalike.api.values import has_digits
from lookalike.compute.arrays import Array
from lookalike.index.segments import Encoded
from lookalike.index.vectors import encode_vector
from lookalike.retrieval.ranking import Ranker
from lookalike.schemas import CollectionSettings
from lookalike.signals.embedding.model import CannotReadError
from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.signals.embedding.model.checks import CheckedModel, intact_manifest
from lookalike.signals.embedding.ranking import COLUMN, dct_rotate, dct_unrotate, rank_by_text
from lookalike.signals.signal import ModelStatus, Row, Setup, Signal
from lookalike.vision.picture import Picture

# A thumbnail's vector has a cosine of about 0.95 with its original's.
_THUMBNAIL_COSINE = 0.9
# `a dog` is as broad as `dog`, though the model puts it much further from an empty text.
_AFTER_ARTICLE = re.compile(r"\s*(?:an?|the)\s+(\S+)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Vector:
    vector: Array
    weights: str = ""
    """The hash of the weights that made it. Empty if they were not checked."""
    breadth: float | None = None
    """For a text, its cosine with an empty one: how little it says."""


class Embedding(Signal[Vector]):
    name, value_type = "embedding", Vector
    arrays, space, reads_text = (COLUMN,), COLUMN, True
    accepts_thumbnails = True

    def version(self, settings: CollectionSettings) -> str | None:
        model = settings.embedding_model
        return hashlib.sha256(model.encode()).hexdigest()[:12] if model else None

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> list[Vector]:
        model = _open(setup)
        return [Vector(each, model.manifest.weights) for each in model.embed_pictures(pictures)]

    def encode(self, value: Vector, row: Row) -> Encoded:
        return encode_vector(COLUMN, self.vector(value))

    def describe_text(self, text: str, setup: Setup) -> Vector:
        try:
            model = _open(setup)
            vector = model.embed_text(text)
            bare = model.embed_text(noun[1]) if (noun := _AFTER_ARTICLE.fullmatch(text)) else vector
            # A number or a code says little to the model, but asks for one particular thing.
            breadth = 0 if has_digits(text) else float(bare @ _empty_text(model))
            return Vector(vector, breadth=breadth)
        except CannotReadError:
            raise no_text_model(
                f"The model {setup.settings.embedding_model} reads no text"
            ) from None

    def text_ranker(self, query: Vector) -> Ranker:
        return partial(rank_by_text, query.vector, query.breadth or 0)

    def vector(self, value: Vector) -> Array:
        return dct_rotate(value.vector)

    def exported(self, vectors: Array) -> Array:
        return dct_unrotate(vectors)

    def model_name(self, settings: CollectionSettings) -> str | None:
        return settings.embedding_model

    def model_status(self, setup: Setup) -> ModelStatus:
        model = _cached(setup)
        if attempt := model.request():
            return ModelStatus(progress=attempt.progress, failures=attempt.failures)
        manifest = intact_manifest(model.ready)
        return ModelStatus(weights=manifest.weights if manifest else "")

    def is_sound(self, value: Vector, status: ModelStatus) -> bool:
        return value.weights == status.weights

    def is_near(self, value: Vector, of_thumbnail: Vector) -> bool:
        return bool(value.vector @ of_thumbnail.vector >= _THUMBNAIL_COSINE)


def no_text_model(cause: str, collection: str = "NAME") -> LookalikeError:
    remedy = f"lookalike collections {collection} --set embedding_model={DEFAULT_MODEL}"
    message = f"{cause}. A search by meaning needs an embedding model such as this: `{remedy}`."
    return LookalikeError("no_embedding_model", message, 409)


@lru_cache(maxsize=2)
def _empty_text(model: CheckedModel) -> Array:
    return model.embed_text("")


def _cached(setup: Setup) -> CachedModel:
    return CachedModel(setup.model_cache, setup.settings.embedding_model or "")


def _open(setup: Setup) -> CheckedModel:
    return _cached(setup).open(setup.threads)


SIGNAL = Embedding()
