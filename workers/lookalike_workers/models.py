"""The models pool. While there is one, the other pools send it all work for pretrained models."""

import os
from functools import partial

from lookalike.api.errors import LookalikeError
from lookalike.signals.signal import Setup
from lookalike.storage.servers.calls import answer_call, fail_call
from lookalike.storage.servers.store import Store
from lookalike_workers.signals.running import ModelCall, answer_here


def answer(store: Store, worker: str, message: str) -> None:
    asked = ModelCall.model_validate_json(message)
    setup = Setup(asked.settings, store.settings.model_cache, int(os.environ["OMP_NUM_THREADS"]))
    answer_call(store, asked, asked.queue, partial(answer_here, asked, setup))


def report_crash(store: Store, message: str, *, killed: bool) -> None:
    # Not as an outage, even if it was killed: a picture that uses up the memory would do so again.
    error = LookalikeError("worker_crashed", "The model's process died.", 400)
    fail_call(store, ModelCall.model_validate_json(message), error)


def warm_up() -> None:
    """A model is loaded by the first call for it."""
