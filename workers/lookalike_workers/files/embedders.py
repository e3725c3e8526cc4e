"""A collection's embedding model, as this machine has it."""

from lookalike.service.settings import Settings
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.servers.store import Store
from lookalike.vision.embedding.cache import Attempt, CachedModel
from lookalike.vision.embedding.checks import CheckedModel


def request_model(settings: Settings, model: str | None) -> Attempt | None:
    """What stands between this machine and the model, if anything. It is set on its way."""
    return CachedModel(settings.model_cache, model).request() if model else None


def request_models_in_use(store: Store) -> None:
    """So that a search machine has them before its first query."""
    states = [CollectionStore(store, uid).state() for uid in collection_uids(store).values()]
    for model in {state.record.settings.embedding_model for state in states}:
        request_model(store.settings, model)


def find_embedder(settings: Settings, model: str | None, threads: int = 1) -> CheckedModel | None:
    """None without a model, and while it is not ready."""
    if not model or request_model(settings, model):
        return None
    return CachedModel(settings.model_cache, model).open(threads)
