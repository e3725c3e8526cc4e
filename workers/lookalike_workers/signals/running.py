"""Computing a signal: in this process or, if it has a model and there is a `models` pool, there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import msgpack

from lookalike.api.errors import LookalikeError
from lookalike.compute import arrays
from lookalike.compute.arrays import Array
from lookalike.compute.cores import CORES
from lookalike.schemas import CollectionSettings, Error, ModelProgress
from lookalike.service.queues import URGENT_QUEUE
from lookalike.signals import all_signals, optional, space_signal
from lookalike.signals.signal import ModelStatus, Setup, Signal
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.ledger import Work
from lookalike.storage.servers.calls import Call, call
from lookalike.storage.servers.store import Store
from lookalike.vision.picture import Picture

T = TypeVar("T")

_NO_WORKER = Error(code="model_unavailable", message="No worker of the models pool is running.")


class ModelCall(Call):
    signal: str
    settings: CollectionSettings
    wants: Literal["status", "pictures", "glance", "text"]
    queue: str


@dataclass(frozen=True)
class Runner:
    """For one piece of work, or one query."""

    store: Store
    settings: CollectionSettings
    threads: int = 1
    is_query: bool = False

    @classmethod
    def for_query(cls, store: Store, settings: CollectionSettings) -> "Runner":
        # One picture's matrices are too small for more threads.
        return cls(store, settings, min(CORES, 4), is_query=True)

    def vector(self, picture: Picture) -> Array | None:
        """Its vector in the collection's space. None if that is the look's, or cannot be had."""
        signal = space_signal(self.settings)
        if signal is None or self.status(signal).progress:
            return None
        return signal.vector(self.pictures(signal, [picture])[0])

    def status(self, signal: Signal[Any]) -> ModelStatus:
        """Whether it can be computed now. If its model is missing, this starts to fetch it."""
        if signal not in self._statuses:
            self._statuses[signal] = self._status(signal)
        return self._statuses[signal]

    def pictures(self, signal: Signal[T], pictures: Sequence[Picture]) -> Sequence[T]:
        if not self._is_remote(signal):
            return signal.compute(pictures, self._setup)
        answer = self._call(signal, "pictures", msgpack.packb(list(map(_dump, pictures))))
        return list(map(signal.load, msgpack.unpackb(answer)))

    def glance(self, signal: Signal[T], thumbnail: Picture) -> T | None:
        if not self._is_remote(signal):
            return signal.glance(thumbnail, self._setup)
        answer = msgpack.unpackb(self._call(signal, "glance", _dump(thumbnail)))
        return None if answer is None else signal.load(answer)

    def text(self, signal: Signal[T], text: str) -> T:
        if not self._is_remote(signal):
            return signal.describe_text(text, self._setup)
        return signal.load(self._call(signal, "text", text.encode()))

    def _status(self, signal: Signal[Any]) -> ModelStatus:
        if not self._is_remote(signal):
            return signal.model_status(self._setup)
        if not self.store.broker.workers("models"):
            return ModelStatus(
                progress=ModelProgress(state="unavailable", error=_NO_WORKER), failures=1
            )
        answer = self._call(signal, "status", b"")
        return ModelStatus.model_validate_json(answer)

    def _is_remote(self, signal: Signal[Any]) -> bool:
        return signal.model_name(self.settings) is not None and self._has_pool

    def _call(self, signal: Signal[Any], wants: Any, arguments: bytes) -> bytes:
        workers = self.store.broker.workers("models").keys()

        def check() -> None:
            if not workers or workers - self.store.broker.workers("models").keys():
                raise LookalikeError("unavailable", "A worker of the models pool has stopped.")

        queue = URGENT_QUEUE if self.is_query or wants == "status" else "models"
        asked = ModelCall(signal=signal.name, settings=self.settings, wants=wants, queue=queue)
        return call(self.store, [queue], asked, arguments, check)[0]

    @cached_property
    def _has_pool(self) -> bool:
        return self.store.broker.has_models_pool()

    @cached_property
    def _statuses(self) -> dict[Signal[Any], ModelStatus]:
        return {}

    @property
    def _setup(self) -> Setup:
        return Setup(self.settings, self.store.settings.model_cache, self.threads)


def answer_here(asked: ModelCall, setup: Setup, arguments: bytes) -> bytes:
    """The other end of a `Runner`'s call."""
    (signal,) = (each for each in all_signals() if each.name == asked.signal)
    status = signal.model_status(setup)
    if asked.wants == "status":
        return status.model_dump_json().encode()
    if status.progress:
        raise LookalikeError("unavailable", status.progress.explanation)
    if asked.wants == "text":
        return signal.dump(signal.describe_text(arguments.decode(), setup), setup.settings)
    if asked.wants == "glance":
        value = signal.glance(_load(arguments), setup)
        return bytes(msgpack.packb(None if value is None else signal.dump(value, setup.settings)))
    values = signal.compute(list(map(_load, msgpack.unpackb(arguments))), setup)
    return bytes(msgpack.packb([signal.dump(value, setup.settings) for value in values]))


def request_models(store: Store) -> None:
    """So that a machine has the models that are in use before it is first asked.

    If one turns out to be lacking or damaged, the plan is woken to show that on its collection.
    """
    for uid in collection_uids(store).values():
        collection = CollectionStore(store, uid)
        state = collection.state()
        setup = Setup(state.record.settings, store.settings.model_cache)
        for signal in optional(setup.settings):
            shown = state.signals.get(signal.name)
            if signal.model_status(setup).progress and shown and not shown.progress:
                store.transact(collection.lane(Work.PLAN).enqueue)


def _dump(picture: Picture) -> bytes:
    pixels, box = arrays.dump({"pixels": picture.pixels}), list(map(float, picture.box))
    own = picture.own_lines, picture.own_values
    return bytes(msgpack.packb([pixels, picture.width, picture.height, box, *own]))


def _load(content: bytes) -> Picture:
    dumped, width, height, box, lines, values = msgpack.unpackb(content, use_list=False)
    pixels = arrays.load(dict[str, Array], dumped)["pixels"]
    return Picture(pixels, width, height, box, own_lines=lines, own_values=values)
