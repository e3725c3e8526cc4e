"""Real models, in this machine's own cache, so that each is downloaded only once."""

import time

from lookalike.service.settings import Settings
from lookalike.signals.embedding.model.cache import CachedModel


def attempt_at(name, cache):
    """None once the model is ready, or else the attempt that failed."""
    model, started = CachedModel(cache, str(name)), time.time()
    while (attempt := model.request()) and not (attempt.failures and attempt.failed_at > started):
        time.sleep(0.2)
    return attempt


def ready(name):
    cache = Settings().model_cache
    assert attempt_at(name, cache) is None
    return CachedModel(cache, name).open()
