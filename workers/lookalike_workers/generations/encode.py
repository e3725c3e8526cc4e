"""Encoding entries for a generation: the work of retraining, of backfills and of a rebuild."""

from lookalike.api.errors import LookalikeError
from lookalike.index.segments import build_segment
from lookalike.schemas import Error
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.documents import Generation
from lookalike.storage.jobs import JobStore
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.files.encodings import EncodedFile, encode_files
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.generations.builds import fail_build
from lookalike_workers.generations.embedding import mark_embedded
from lookalike_workers.mirror.stored_arrays import load_model, save_segment


def encode(collection: CollectionStore, lease: Lease) -> None:
    catalog, generation = Catalog(collection), _generation(collection.state(), lease.lane.job)
    uploads = stored_uploads(collection, list(map(int, lease.items))) if generation else {}
    results: dict[int, EncodedFile | LookalikeError] = {}
    if generation:
        model = load_model(collection, generation)
        results = encode_files(list(uploads.values()), generation.settings, model)
    done = [item for item in lease.items if int(item) in results or int(item) not in uploads]

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        living, rows = catalog.living(tx, list(uploads)), {}
        for entry, upload in uploads.items():
            if entry not in living:
                collection.lane(Work.ERASE).enqueue(tx, [upload.image])
            elif isinstance(result := results.get(entry), LookalikeError):
                _report(tx, collection, lease, _named(catalog, entry, result))
            elif result:
                rows[entry] = result.rows
        unread = [entry for entry in rows if uploads[entry].upload.details is None]
        collection.lane(Work.REREAD).enqueue(tx, unread)
        if generation and rows:
            segment = build_segment(rows)
            save_segment(tx, collection, generation.encoder, segment)
            mark_embedded(tx, collection, generation.encoder, segment)
        _settle(tx, collection, lease, len(done))
        lease.finish(tx, done)

    collection.store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    _report(tx, collection, lease, error)
    _settle(tx, collection, lease, len(lease.items))


def _generation(state: State, job: str) -> Generation | None:
    """None for what is left of a build that has been given up."""
    if state.building and state.building.job == job:
        return state.building.draft
    return state.serving if state.rebuild == job else None


def _named(catalog: Catalog, entry: int, error: LookalikeError) -> Error:
    image_id, _ = catalog.by_entry([entry]).get(entry, (entry, None))
    return Error(code=error.code, message=f"{image_id}: {error.message}")


def _report(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    """A generation that lacked a picture would hide it, so it is never served."""
    fail_build(tx, collection, lease, error)
    if lease.lane.job:
        JobStore(collection.store, lease.lane.job).settle(tx, 0, error)


def _settle(tx: Transaction, collection: CollectionStore, lease: Lease, items: int) -> None:
    collection.lane(Work.PLAN).enqueue(tx)
    if lease.lane.job:
        JobStore(collection.store, lease.lane.job).settle(tx, items)
