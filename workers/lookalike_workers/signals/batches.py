"""Computing signals for parts as they are decoded: in batches, and a long file's on threads."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, NamedTuple

from lookalike.api.errors import LookalikeError
from lookalike.compute.cores import CORES
from lookalike.signals.signal import Signal
from lookalike.vision.picture import Picture
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.signals.running import Runner

log = logging.getLogger(__name__)

_PARTS_PER_BATCH = 16
# One thread decodes the file, and cannot keep more than these busy.
_THREADS = min(CORES, 4)
_TASKS_PER_THREAD = 4


class DecodedPart(NamedTuple):
    upload: StoredUpload
    number: int
    picture: Picture
    is_thumbnail: bool = False


Work = Callable[[Signal[Any], Sequence[DecodedPart]], None]


class Batches:
    """Gives each value to `keep`, perhaps from another thread.

    First parts are computed in this thread, in batches, since other processes are at work on other
    files. But nobody else can help with the rest of a file, so each further part starts at once.
    """

    def __init__(
        self, runner: Runner, keep: Callable[[Signal[Any], DecodedPart, Any], None]
    ) -> None:
        self._runner, self._keep = runner, keep
        self._batches: dict[Signal[Any], list[DecodedPart]] = defaultdict(list)
        self._threads = ThreadPoolExecutor(_THREADS)
        self._running: set[Future[None]] = set()
        self.failed: set[tuple[int, Signal[Any]]] = set()
        """Entries, each with a signal that is not tried for their further parts."""

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Whatever starts within this block has ended after it, and its errors are raised there."""
        try:
            yield
        finally:
            ended, self._running = wait(self._running).done, set()
        for each in ended:
            each.result()

    def add(self, part: DecodedPart, signals: Iterable[Signal[Any]]) -> None:
        """Essential signals are never put off, since their faults are the file's."""
        for signal in signals:
            if part.number:
                self._start(self._run if signal.is_essential else self._try, signal, part)
            elif signal.is_essential:
                self._run(signal, [part])
            else:
                self._batches[signal].append(part)
                if len(self._batches[signal]) == _PARTS_PER_BATCH:
                    self._try(signal, self._batches.pop(signal))

    def finish(self) -> None:
        """Compute the batches that are not full, and wait for the threads."""
        with self.joined():
            while self._batches:
                self._try(*self._batches.popitem())

    def _start(self, work: Work, signal: Signal[Any], part: DecodedPart) -> None:
        # Decoding waits here, so that few pictures are in memory.
        if len(self._running) > _TASKS_PER_THREAD * _THREADS:
            ended, self._running = wait(self._running, return_when=FIRST_COMPLETED)
            for each in ended:
                each.result()
        self._running.add(self._threads.submit(copy_context().run, work, signal, [part]))

    def _try(self, signal: Signal[Any], parts: Sequence[DecodedPart]) -> None:
        try:
            self._run(signal, parts)
        except Exception as error:
            if isinstance(error, LookalikeError) and error.temporary:
                raise
            if len(parts) > 1:
                for part in parts:
                    self._try(signal, [part])
            elif (failure := (parts[0].upload.number, signal)) not in self.failed:
                log.exception("The %s of entry %d failed", signal.name, parts[0].upload.number)
                self.failed.add(failure)

    def _run(self, signal: Signal[Any], parts: Sequence[DecodedPart]) -> None:
        values = self._runner.pictures(signal, [part.picture for part in parts])
        for part, value in zip(parts, values, strict=True):
            self._keep(signal, part, value)
