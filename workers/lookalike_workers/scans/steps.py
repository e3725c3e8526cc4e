"""Running a scan as many short steps, so that it holds up no other job and stops when told to.

A scan is a list of stages. Each plans its items, which any number of workers then do, and the next
begins when all are done. A ledger item is `STAGE plan`, `STAGE from N` or `STAGE do ITEM`.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from lookalike.compute.arrays import bit_mask
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.scans.history import FoundGroup, ScanStore, Subject
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore

_TURN_SECONDS = 1
_CHECK_SECONDS = 0.5
_ITEMS_PER_WRITE = 1000


class _StoppedError(Exception):
    """The scan has been cancelled, or has failed elsewhere."""


@dataclass
class Step:
    """One worker's turn at a scan. Its `notes` and `groups` are stored when the turn ends."""

    scan: ScanStore
    lease: Lease
    notes: dict[str, str] = field(default_factory=dict)
    groups: list[FoundGroup] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)
    _checked: float = 0

    @cached_property
    def subject(self) -> Subject:
        return self.scan.subject()

    @property
    def job(self) -> JobStore:
        return JobStore(self.scan.collection.store, self.scan.job)

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self.began + _TURN_SECONDS

    def entries(self) -> list[int]:
        """Those that were alive when the scan began."""
        return list(np.flatnonzero(bit_mask(self.scan.bitmap("seen"))).tolist())

    def check(self) -> None:
        """Long work calls this often. It raises once there is no point in going on."""
        if time.monotonic() > self._checked + _CHECK_SECONDS:
            self._checked = time.monotonic()
            if any(self.job.store.reader.read(self.job.key, ["cancelled", "error"])):
                raise _StoppedError


@dataclass(frozen=True)
class Stage:
    name: str
    plan: Callable[[Step], Iterable[str]]
    do: Callable[[Step, str], bool] = lambda *_: True
    """Says whether the item is finished. If not, it has left notes from which to go on."""


def take_step(scan: ScanStore, lease: Lease, stages: Sequence[Stage]) -> None:
    step, number, started = Step(scan, lease), int(lease.items[0].split()[0]), time.time()
    done, further = list[str](), list[str]()
    try:
        for item in lease.items:
            step.check()
            finished, more = _run(step, stages[number], *item.split(" ", 2)[1:])
            done += [item] if finished else []
            further += [f"{number} {each}" for each in more]
            if step.is_over:
                break
        _store(step)
    except _StoppedError:
        done, further = list(lease.items), []

    def commit(tx: Transaction) -> None:
        *stopped, pending = tx.read(step.job.key, ["cancelled", "error", "pending"])
        following = further
        if any(stopped):
            following = []
            scan.discard(tx)
        elif not further and int(pending or 0) == len(done):
            following = [f"{number + 1} plan"] if number + 1 < len(stages) else []
            if not following:
                scan.publish(tx, step.subject)
        lease.lane.enqueue(tx, following)
        step.job.add_pending(tx, len(following))
        step.job.complete(tx, len(done))
        step.job.report(tx, stages[number].name, started)
        scan.collection.lane(Work.PLAN).enqueue(tx)
        lease.finish(tx, done)

    scan.collection.store.transact(commit)


def _run(step: Step, stage: Stage, verb: str, argument: str = "") -> tuple[bool, list[str]]:
    """Whether a ledger item is finished, and those that follow from it."""
    if verb == "do":
        return stage.do(step, argument), []
    if verb == "plan":
        _store(step, list(stage.plan(step)))
        return True, ["from 0"]
    items = step.scan.items(int(argument), _ITEMS_PER_WRITE)
    rest = [f"from {int(argument) + len(items)}"] if len(items) == _ITEMS_PER_WRITE else []
    return True, [f"do {item}" for item in items] + rest


def _store(step: Step, items: Sequence[str] | None = None) -> None:
    """In pieces, each of which may be written twice."""
    scan, notes, anchored = step.scan, list(step.notes.items()), step.subject.kind == "duplicates"

    def write(piece: slice, tx: Transaction) -> None:
        scan.collection.check(tx)
        step.lease.check(tx)
        scan.add_notes(tx, dict(notes[piece]))
        for group in step.groups[piece]:
            scan.add_group(tx, group, anchored=anchored and len(group.turns) > 1)
        if items is not None:
            scan.replace_items(tx, items[piece], piece.start)

    for start in range(0, max(len(notes), len(step.groups), len(items or ()), 1), _ITEMS_PER_WRITE):
        piece = slice(start, start + _ITEMS_PER_WRITE)
        scan.collection.store.transact(partial(write, piece), grows=True)
    step.notes, step.groups = {}, []
