"""Uploads that are extracted, and wait for their collection's first model."""

import json

from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import AT_FRONT, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore


def park(tx: Transaction, collection: CollectionStore, job: JobStore, image_id: str) -> None:
    tx.set(collection.key("waiting"), json.dumps([job.id, image_id]), "")
    tx.do("HINCRBY", job.key, "waiting", 1)
    collection.put(tx, error=None)
    collection.lane(Work.PLAN).enqueue(tx)


def parked(collection: CollectionStore) -> list[tuple[str, str]]:
    """The job and id of each."""
    fields = collection.store.redis("HKEYS", collection.key("waiting"))
    return sorted((job, image_id) for job, image_id in map(json.loads, fields))


def resume(tx: Transaction, collection: CollectionStore, uploads: list[tuple[str, str]]) -> None:
    """Queue them again, at the front. They have their features, and only need to be encoded."""
    for job, image_id in uploads:
        tx.set(collection.key("waiting"), json.dumps([job, image_id]), None)
        tx.do("HINCRBY", JobStore(collection.store, job).key, "waiting", -1)
        collection.lane(Work.EXTRACT, job).enqueue(tx, [image_id], delay=AT_FRONT)
