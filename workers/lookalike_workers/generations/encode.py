"""Encoding entries for a generation: the work of retraining and of a rebuild."""

import logging

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.signals import optional
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Generation
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike_workers.files.encodings import EncodedFile, encode_files, save_rows
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.generations.builds import fail_build
from lookalike_workers.mirror.stored_arrays import load_model
from lookalike_workers.signals.running import Runner
from lookalike_workers.upkeep.rereading import is_unread

log = logging.getLogger(__name__)


def encode(collection: CollectionStore, lease: Lease) -> None:
    catalog, state = Catalog(collection), collection.state()
    generation = _generation(state, lease.lane.job)
    uploads = stored_uploads(collection, list(map(int, lease.items))) if generation else {}
    results: dict[int, EncodedFile | LookalikeError] = {}
    if generation:
        mend = bool(state.building and state.building.requested)
        runner, model = (
            Runner(collection.store, generation.settings),
            load_model(collection, generation),
        )
        results = encode_files(list(uploads.values()), runner, model, mend=mend)
    done = [item for item in lease.items if int(item) in results or int(item) not in uploads]

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        living, rows, faults = catalog.living(tx, list(uploads)), {}, {}
        for entry, upload in uploads.items():
            if entry not in living:
                collection.lane(Work.ERASE).enqueue(tx, [upload.image])
            elif isinstance(result := results.get(entry), LookalikeError):
                faults[entry] = Error.of(result)
            elif result:
                rows[entry] = result
        unread = [entry for entry in rows if is_unread(uploads[entry].upload)]
        collection.lane(Work.REREAD).enqueue(tx, unread)
        if generation:
            save_rows(tx, collection, generation.encoder, generation.settings, rows)
        _pass_over(tx, collection, lease, faults)
        _settle(tx, collection, lease, len(done))
        lease.finish(tx, done)

    return collection.store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    _pass_over(tx, collection, lease, dict.fromkeys(map(int, lease.items), error))
    _settle(tx, collection, lease, len(lease.items))


def _generation(state: State, job: str) -> Generation | None:
    """None for what is left of a build that has been given up."""
    if state.building and state.building.job == job:
        return state.building.draft
    return state.serving if state.rebuild == job else None


def _pass_over(
    tx: Transaction, collection: CollectionStore, lease: Lease, faults: dict[int, Error]
) -> None:
    """Report the entries that cannot be encoded, and go on without them if they are few."""
    if not faults:
        return
    state, job = collection.state(), JobStore(collection.store, lease.lane.job)
    generation, failed = _generation(state, job.id), int(tx.get(job.key, "failed") or 0)
    if generation is None:
        return
    # They have no rows to which a signal could be added.
    for kind in optional(generation.settings).values():
        collection.coverage(generation.encoder, kind).fail(tx, faults)
    for entry, (image_id, _) in Catalog(collection).by_entry(list(faults)).items():
        error = Error(code=faults[entry].code, message=f"{image_id}: {faults[entry].message}")
        log.error("A picture is passed over: %s", faults[entry].message)
        # A rebuild's item for the id may be a later upload, which is to take this picture's place.
        if job.id and not any(i and i.status == "queued" for i in job.items(tx, [image_id])):
            job.record(tx, FileOutcome(id=image_id, status="failed", error=error))
        failed += 1
        if state.building and state.is_too_many(failed):
            fail_build(tx, collection, lease, error)


def _settle(tx: Transaction, collection: CollectionStore, lease: Lease, items: int) -> None:
    collection.lane(Work.PLAN).enqueue(tx)
    if lease.lane.job:
        JobStore(collection.store, lease.lane.job).complete(tx, items)
