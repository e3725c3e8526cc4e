"""Carrying out bundles: archives, imports, deletions, and what is asked of the bin."""

from lookalike.schemas import Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import Lease
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Turn
from lookalike_workers.deletion import purging, records
from lookalike_workers.extract import bin_jobs, unpacking
from lookalike_workers.extract.manifest_rows import FILES_LOST

_STAGES = {
    "archive": unpacking.stages,
    "import": unpacking.stages,
    "deletion": records.stages,
    "emptying": purging.emptying_stages,
    "restore": bin_jobs.restore_stages,
    "undo": bin_jobs.undo_stages,
    "resolve": bin_jobs.resolve_stages,
    "label": bin_jobs.label_stages,
}


def carry_out(collection: CollectionStore, lease: Lease) -> None:
    bundles, turn = Bundles(collection), Turn(collection, lease)
    bundle = bundles.get(int(lease.items[0]))
    stages = [] if turn.job.state().cancelled else _STAGES[bundle.kind](bundle)
    turn.take(stages, lambda tx: bundles.close(tx, bundle))


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    lease.check(tx)
    bundles, job = Bundles(collection), JobStore(collection.store, lease.lane.job)
    bundle = bundles.get(int(lease.items[0]))
    if bundle.kind == "archive" and not job.is_cancelled(tx):
        # It fails as a file of its job, and what came out of it before the fault stays.
        named = Error(code=error.code, message=f"{bundle.name}: {error.message}")
        job.record(
            tx, FileOutcome(id=bundle.name, status="failed", error=named), f"{bundle.name}\0"
        )
        tx.set(job.key, FILES_LOST, "1")
    elif not job.is_cancelled(tx):
        job.complete(tx, 0, error)
    bundles.close(tx, bundle)
