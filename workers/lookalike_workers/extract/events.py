"""The one event of an ingest: pictures have become searchable."""

from collections.abc import Callable
from dataclasses import dataclass

from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.watches.watches import concerning


@dataclass(frozen=True)
class Indexed:
    collection: CollectionStore
    job: str
    entries: list[int]


def _plan(tx: Transaction, event: Indexed) -> None:
    """The model may have fallen behind, and a signal may have to be filled in."""
    event.collection.lane(Work.PLAN).enqueue(tx)


def _screen(tx: Transaction, event: Indexed) -> None:
    """A rebuild indexes pictures that are not new, and sees to their screening itself."""
    collection = event.collection
    if event.entries and event.job != tx.get(collection.key(), "rebuild"):
        for watching in concerning(tx, collection):
            watching.queue(tx, collection, event.entries)


LISTENERS: list[Callable[[Transaction, Indexed], None]] = [_plan, _screen]
"""They run within the commit, so each hears of a picture exactly once. They only queue work."""


def publish(tx: Transaction, event: Indexed) -> None:
    for listener in LISTENERS:
        listener(tx, event)
