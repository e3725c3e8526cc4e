"""Encoding entries for a generation: the work of retraining, of backfills and of a rebuild."""

from lookalike.api.errors import LookalikeError
from lookalike.index.segments import Encoded, build_segment
from lookalike.schemas import Error
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.documents import Generation
from lookalike.storage.jobs import JobStore
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.files.pictures import StoredUpload, obtain_extracts
from lookalike_workers.generations.builds import fail_build
from lookalike_workers.mirror.stored_arrays import load_model, save_segment


def encode(collection: CollectionStore, lease: Lease) -> None:
    catalog, generation = Catalog(collection), _generation(collection.state(), lease.lane.job)
    images = catalog.digests(list(map(int, lease.items))) if generation else {}
    uploads = [StoredUpload(collection, image, entry) for entry, image in images.items()]
    results: dict[int, Encoded | LookalikeError] = {}
    if generation:
        model = load_model(collection, generation)
        for entry, found in zip(images, obtain_extracts(uploads, generation.settings), strict=True):
            results[entry] = found if isinstance(found, LookalikeError) else model.encode(found)

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        living, rows = catalog.living(tx, list(images)), {}
        for entry, result in results.items():
            if entry not in living:
                collection.lane(Work.ERASE).enqueue(tx, [images[entry]])
            elif isinstance(result, LookalikeError):
                _report(tx, collection, lease, _named(catalog, entry, result))
            else:
                rows[entry] = result
        if generation and rows:
            save_segment(tx, collection, generation.encoder, build_segment(rows))
        _settle(tx, collection, lease)
        lease.finish(tx)

    collection.store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    _report(tx, collection, lease, error)
    _settle(tx, collection, lease)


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


def _settle(tx: Transaction, collection: CollectionStore, lease: Lease) -> None:
    collection.lane(Work.PLAN).enqueue(tx)
    if lease.lane.job:
        JobStore(collection.store, lease.lane.job).settle(tx, len(lease.items))
