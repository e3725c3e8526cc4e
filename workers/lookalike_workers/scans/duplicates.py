"""The scan for duplicates: each picture is a query of the index, so no pair is tried blindly."""

import time

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.search import Options, search
from lookalike.schemas import MAX_RESULTS, Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.duplicates import add_pairs, unpaired
from lookalike.storage.jobs import JobStore
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.vision.features import Extract
from lookalike_workers.files.extracts import obtain_extracts
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.mirror.stored_arrays import living_entries
from lookalike_workers.mirror.view import CollectionView, Selection, mirror_of

_ENTRIES_PER_STEP = 2000
_SECONDS_PER_PICTURE = 30


def scan(collection: CollectionStore, lease: Lease) -> None:
    """An item is an entry to search with, or `+N`, which queues the entries from N on."""
    job, started = JobStore(collection.store, lease.lane.job), time.time()
    items = [] if job.state().cancelled else lease.items
    entries = [int(item) for item in items if item.isdigit()]
    further = [
        each for item in items if not item.isdigit() for each in _next_items(collection, item)
    ]
    pairs = _find_pairs(mirror_of(collection).view(), entries) if entries else []

    def commit(tx: Transaction) -> None:
        if not job.is_cancelled(tx):
            add_pairs(tx, collection, pairs)
            lease.lane.enqueue(tx, further)
            job.owe(tx, len(further))
            job.report(tx, "comparing pictures", started)
        job.settle(tx, len(lease.items))
        collection.lane(Work.PLAN).enqueue(tx)
        lease.finish(tx)

    collection.store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    JobStore(collection.store, lease.lane.job).settle(tx, len(lease.items), error)


def _next_items(collection: CollectionStore, item: str) -> list[str]:
    entries = living_entries(collection)
    entries = entries[entries >= int(item)]
    rest = [f"+{entries[_ENTRIES_PER_STEP]}"] if len(entries) > _ENTRIES_PER_STEP else []
    return [*map(str, entries[:_ENTRIES_PER_STEP]), *rest]


def _find_pairs(view: CollectionView, entries: list[int]) -> list[tuple[int, int]]:
    """A picture that has been found as a copy need not search: its copies were found with it."""
    images = stored_uploads(view.collection, unpaired(view.collection, entries))
    uploads = [(upload, 0) for upload in images.values()]
    pairs: list[tuple[int, int]] = []
    for entry, found in zip(
        images, obtain_extracts(uploads, view.generation.settings), strict=True
    ):
        if not isinstance(found, LookalikeError) and all(entry != copy for _, copy in pairs):
            pairs += [(entry, copy) for copy in _copies(view, entry, found)]
    return pairs


def _copies(view: CollectionView, entry: int, extract: Extract) -> list[int]:
    deadline = time.monotonic() + _SECONDS_PER_PICTURE
    query = view.query_of(entry, extract)
    hits = search(
        view.corpus(Selection(without=[entry])), query, Options("match", MAX_RESULTS, deadline)
    ).hits
    return [hit.entry for hit in hits if hit.verdict == "duplicate"]
