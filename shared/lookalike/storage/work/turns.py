"""A long job, done in turns of a few seconds so that other jobs get theirs.

Such a job is a list of stages. A stage is a plain loop that starts at `turn.position` and calls
`turn.advance` after each step. That stores the position, and ends the turn when its time is up. The
next turn, on any worker, calls the stage again. After a crash the last step is taken twice, so each
step must bear that.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import Lease
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore

Change = Callable[[Transaction], object]

TURN_SECONDS = 3
WORK_PER_SEEK = 3
"""Where getting back to a position takes time, a turn then works for this many times as long."""


class Stage(NamedTuple):
    name: str
    """What the job shows meanwhile. If empty, that stays as it is."""
    run: Callable[["Turn"], None]


class _TurnEndedError(Exception):
    def __init__(self, delay: float) -> None:
        self.delay = delay


class Turn:
    def __init__(self, collection: CollectionStore, lease: Lease) -> None:
        self.collection, self.lease = collection, lease
        self.job = JobStore(collection.store, lease.lane.job)
        cursor = collection.store.reader.get(collection.key("cursors"), _field(lease)) or "0 "
        stage, _, self.position = cursor.partition(" ")
        self._stage, self._name = int(stage), ""
        self._began = self._step_began = time.time()
        self._deadline = self._began + TURN_SECONDS

    def advance(self, position: str, change: Change | None = None) -> None:
        """A step is done. Its `change` is committed with the position, and so only once."""
        self.position = position
        self._save(change)
        self._step_began = time.time()
        if time.time() > self._deadline:
            raise _TurnEndedError(0)

    def repeat(self, step: Callable[[str], str | None]) -> None:
        """For a step that takes a position and gives the next, or None at the end."""
        while (position := step(self.position)) is not None:
            self.advance(position)

    def wait(self, seconds: float) -> NoReturn:
        """End the turn. The next starts from the same position."""
        raise _TurnEndedError(seconds)

    def extend_after_seek(self) -> None:
        """Call it once the position is reached. A longer turn keeps the whole job linear."""
        now = time.time()
        self._deadline = max(self._deadline, now + WORK_PER_SEEK * (now - self._step_began))

    def take(self, stages: Sequence[Stage], finish: Change | None = None) -> None:
        """`finish` is committed after the last stage, with the end of the lease."""

        def end(tx: Transaction) -> None:
            self.lease.finish(tx)
            forget_position(tx, self.collection, self.lease)
            if finish:
                finish(tx)

        try:
            for stage in stages[self._stage :]:
                self._name = stage.name
                stage.run(self)
                self._stage, self.position = self._stage + 1, ""
                # `finish` may erase what the last stage reads, so that must not run again.
                if finish or self._stage < len(stages):
                    self._save()
        except _TurnEndedError as ended:
            delay = ended.delay
            return self._save(lambda tx: self.lease.postpone(tx, delay))
        return self.collection.store.transact(end)

    def _save(self, change: Change | None = None) -> None:
        def commit(tx: Transaction) -> None:
            self.lease.check(tx)
            self.collection.check(tx)
            cursor = f"{self._stage} {self.position}"
            tx.set(self.collection.key("cursors"), _field(self.lease), cursor)
            if self._name:
                self.job.report(tx, self._name, self._began)
            if change:
                change(tx)

        self.collection.store.transact(commit)


def forget_position(tx: Transaction, collection: CollectionStore, lease: Lease) -> None:
    tx.set(collection.key("cursors"), _field(lease), None)


def _field(lease: Lease) -> str:
    return " ".join([str(lease.lane), *lease.items])
