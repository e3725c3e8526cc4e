"""Scans of a whole collection, for duplicates and for copies."""

from lookalike.schemas import Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import Lease
from lookalike.storage.scans.history import ScanStore
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike_workers.scans import copies, duplicates
from lookalike_workers.scans.steps import take_step

_STAGES = {"duplicates": duplicates.STAGES, "copies": copies.STAGES}


def scan(collection: CollectionStore, lease: Lease) -> None:
    stored = ScanStore(collection, lease.lane.job)
    take_step(stored, lease, _STAGES[stored.subject().kind])


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    JobStore(collection.store, lease.lane.job).complete(tx, len(lease.items), error)
    ScanStore(collection, lease.lane.job).discard(tx)
