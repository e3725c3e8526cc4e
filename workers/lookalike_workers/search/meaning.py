"""Embedding a query, and saying so when not all of a collection could be compared by meaning."""

from lookalike.api.errors import LookalikeError
from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.arrays import Array
from lookalike.compute.cores import CORES
from lookalike.retrieval.search import Corpus
from lookalike.schemas import Coverage, SearchRequest
from lookalike.vision.embedding import CannotReadError, Embedder
from lookalike.vision.picture import Picture
from lookalike_workers.files.embedders import find_embedder, request_model
from lookalike_workers.mirror.view import CollectionView

# One picture's matrices are too small for more.
_THREADS = min(CORES, 4)


def embed_picture(view: CollectionView, picture: Picture) -> Array | None:
    embedder = _embedder(view)
    return embedder.embed_pictures([picture])[0] if embedder else None


def embed_text(view: CollectionView, corpus: Corpus, text: str) -> Array:
    embedder, name = _embedder(view), view.state.record.name
    remedy = f"`lookalike collections {name} --set embedding_model={DEFAULT_MODEL}`"
    wanted = None if embedder else view.collection.state().record.settings.embedding_model
    if not (embedder or wanted):
        message = f"{name} has no embedding model, which a search by text needs. Add one with"
        raise LookalikeError("no_embedding_model", f"{message} {remedy}.")
    if not embedder or 0 < view.state.images <= corpus.unembedded:
        message = f"{name} cannot be searched by text yet. {_reason(view)}"
        raise LookalikeError("model_not_ready", message)
    try:
        return embedder.embed_text(text)
    except CannotReadError:
        model = view.generation.settings.embedding_model
        message = f"The embedding model of {name}, {model}, reads no text. Replace it with"
        raise LookalikeError("no_embedding_model", f"{message} {remedy}.") from None


def coverage(view: CollectionView, corpus: Corpus, request: SearchRequest) -> Coverage | None:
    """None if every file was compared by meaning, or if none was meant to be."""
    images, model = view.state.images, view.generation.settings.embedding_model
    if not (model and images and request.mode in ("auto", "similar")):
        return None
    by_text = request.text is not None
    compared = images - corpus.unembedded
    if not by_text and not (corpus.model.space.is_meaning and _embedder(view)):
        compared = 0
    if compared >= images:
        return None
    rest = "were not searched" if by_text else "were ranked by look"
    message = f"{images - compared:,} of {images:,} pictures {rest}. {_reason(view)}"
    return Coverage(images=compared, of=images, message=message)


def _embedder(view: CollectionView) -> Embedder | None:
    model = view.generation.settings.embedding_model
    return find_embedder(view.collection.store.settings, model, _THREADS)


def _reason(view: CollectionView) -> str:
    state = view.collection.state()
    model = view.generation.settings.embedding_model or state.record.settings.embedding_model
    here = request_model(view.collection.store.settings, model)
    if progress := here.progress if here else state.model_progress:
        return progress.explanation
    if state.error:
        return f"Filling in their vectors has stopped, until a retrain. {state.error.message}"
    return "The embedding model's vectors are being filled in."
