"""Running the ledger's work: claims, leases, retries, logs and timings, for every kind alike."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from lookalike.api.errors import LookalikeError, is_disk_full
from lookalike.schemas import Error
from lookalike.service.logs import log_context
from lookalike.storage import ledger
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.deletion.erasure import doom, is_doomed
from lookalike.storage.files.bin import with_bins
from lookalike.storage.ledger import Lease, LeaseLostError, Work
from lookalike.storage.recovery.installation import check_installation
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.measurements import observe
from lookalike.storage.work.turns import TURN_SECONDS, forget_position

log = logging.getLogger(__name__)

_OUTAGE_SECONDS, _MAX_BACKOFF_SECONDS = 1, 30
_CRASHED = Error(code="worker_crashed", message="It crashed or hung a worker at every attempt.")


@dataclass(frozen=True)
class Handler:
    run: Callable[[CollectionStore, Lease], None]
    """Does the work, and ends the lease in the transaction that lands its effect."""
    give_up: Callable[[Transaction, CollectionStore, Lease, Error], None] | None = None
    """Records that the work has failed for good. Without this, it is tried without end."""


def run_due_work(store: Store, pool: str, handlers: Mapping[Work, Handler]) -> None:
    # A task goes on claiming for this long, which bounds the wait of a graceful shutdown.
    deadline = time.monotonic() + TURN_SECONDS
    try:
        check_installation(store)
        while time.monotonic() < deadline and (lease := ledger.claim(store, pool)):
            if ledger.is_due(store, pool):
                store.announce(pool)
            _run(store, lease, handlers[lease.lane.kind])
    except LookalikeError as error:
        log.warning("No work can be claimed: %s", error)
        time.sleep(_OUTAGE_SECONDS)


def _run(store: Store, lease: Lease, handler: Handler) -> None:
    lane, started, outcome = lease.lane, time.monotonic(), "done"
    kind = lane.kind.value.label
    with log_context(work=kind, collection=lane.uid, job=lane.job or None), _renewing(store, lease):
        try:
            _attempt(CollectionStore(store, lane.uid), lease, handler)
        except LeaseLostError:
            log.warning("Another worker has taken over")
        except Exception as error:
            outage = error.temporary if isinstance(error, LookalikeError) else is_disk_full(error)
            cause = with_bins(store, error) if isinstance(error, LookalikeError) else error
            log.warning("The work will be tried again: %s", cause, exc_info=not outage)
            delay = _OUTAGE_SECONDS if outage else min(2**lease.attempt, _MAX_BACKOFF_SECONDS)
            _persist(store, lambda tx: lease.surrender(tx, delay, at_fault=not outage))
            outcome = "retry"
        seconds = time.monotonic() - started
        fields = {"items": len(lease.items), "seconds": round(seconds, 3), "outcome": outcome}
        level = logging.DEBUG if lane.kind is Work.PLAN else logging.INFO
        log.log(level, "Work ended", extra={"fields": fields})
    observe(store, "work" if outcome == "done" else "retry", kind, seconds)


def _attempt(collection: CollectionStore, lease: Lease, handler: Handler) -> None:
    def fail(tx: Transaction) -> None:
        if handler.give_up and failure:
            handler.give_up(tx, collection, lease, failure)
        forget_position(tx, collection, lease)
        lease.finish(tx)

    def drop(tx: Transaction) -> None:
        lease.finish(tx)
        # What this work wrote may have missed the erasure of its collection.
        if is_doomed(collection):
            doom(tx, collection)

    try:
        if failure := _failure(collection, lease, handler):
            log.error("The work has failed for good: %s", failure.message)
            collection.store.transact(fail)
    except CollectionGoneError:
        collection.store.transact(drop)


def _failure(collection: CollectionStore, lease: Lease, handler: Handler) -> Error | None:
    """Run the work. Gives the reason if there is no point in running it again."""
    if handler.give_up and lease.attempt > lease.lane.kind.value.attempts:
        return _CRASHED
    try:
        handler.run(collection, lease)
    except LookalikeError as error:
        if error.temporary or isinstance(error, CollectionGoneError) or not handler.give_up:
            raise
        return Error.of(error)
    return None


def _persist(store: Store, change: Callable[[Transaction], None]) -> None:
    """Outwait an outage of Redis, so that it is not held against the work as an attempt."""
    deadline = time.monotonic() + _MAX_BACKOFF_SECONDS
    while time.monotonic() < deadline:
        with suppress(LookalikeError):
            return store.transact(change)
        time.sleep(_OUTAGE_SECONDS)
    return None


@contextmanager
def _renewing(store: Store, lease: Lease) -> Iterator[None]:
    seconds, ended = store.settings.lease_seconds, threading.Event()

    def renew() -> None:
        while not ended.wait(seconds / 5):
            with suppress(LookalikeError):
                store.transact(lambda tx: lease.renew(tx, seconds))

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
