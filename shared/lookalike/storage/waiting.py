"""Uploads that are extracted, and wait for their collection's first model."""

import json

from lookalike.storage.collections import Shelf
from lookalike.storage.jobs import JobFile
from lookalike.storage.ledger import Work
from lookalike.storage.transaction import Transaction


def park(tx: Transaction, shelf: Shelf, job: JobFile, image_id: str) -> None:
    tx.set(shelf.key("waiting"), json.dumps([job.id, image_id]), "")
    tx.do("HINCRBY", job.key, "waiting", 1)
    shelf.put(tx, error=None)
    shelf.lane(Work.PLAN).enqueue(tx)


def parked(shelf: Shelf) -> list[tuple[str, str]]:
    """The job and id of each."""
    fields = shelf.store.redis("HKEYS", shelf.key("waiting"))
    return sorted((job, image_id) for job, image_id in map(json.loads, fields))


def resume(tx: Transaction, shelf: Shelf, uploads: list[tuple[str, str]]) -> None:
    """Queue them again. The extract pool finds their features, and goes straight to encoding."""
    for job, image_id in uploads:
        tx.set(shelf.key("waiting"), json.dumps([job, image_id]), None)
        tx.do("HINCRBY", JobFile(shelf.store, job).key, "waiting", -1)
        shelf.lane(Work.EXTRACT, job).enqueue(tx, [image_id])
