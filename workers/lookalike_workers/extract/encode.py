"""Encoding entries for a generation: the work of retraining, of backfills and of a rebuild."""

from lookalike.errors import LookalikeError
from lookalike.retrieval.segments import Encoded, build_segment
from lookalike.schemas import Error
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import Shelf, State
from lookalike.storage.documents import Generation
from lookalike.storage.jobs import JobFile
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.transaction import Transaction
from lookalike_workers.builds import fail_build
from lookalike_workers.parts import load_model, save_segment
from lookalike_workers.pictures import StoredUpload, obtain_extracts


def encode(shelf: Shelf, lease: Lease) -> None:
    catalog, generation = Catalog(shelf), _generation(shelf.state(), lease.lane.job)
    images = catalog.digests(list(map(int, lease.items))) if generation else {}
    uploads = [StoredUpload(shelf, image, entry) for entry, image in images.items()]
    results: dict[int, Encoded | LookalikeError] = {}
    if generation:
        model = load_model(shelf, generation)
        for entry, found in zip(images, obtain_extracts(uploads, generation.settings), strict=True):
            results[entry] = found if isinstance(found, LookalikeError) else model.encode(found)

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        living, rows = catalog.living(tx, list(images)), {}
        for entry, result in results.items():
            if entry not in living:
                shelf.lane(Work.ERASE).enqueue(tx, [images[entry]])
            elif isinstance(result, LookalikeError):
                _report(tx, shelf, lease, _named(catalog, entry, result))
            else:
                rows[entry] = result
        if generation and rows:
            save_segment(tx, shelf, generation.encoder, build_segment(rows))
        _settle(tx, shelf, lease)
        lease.finish(tx)

    shelf.store.transact(commit)


def give_up(tx: Transaction, shelf: Shelf, lease: Lease, error: Error) -> None:
    _report(tx, shelf, lease, error)
    _settle(tx, shelf, lease)


def _generation(state: State, job: str) -> Generation | None:
    """None for what is left of a build that has been given up."""
    if state.building and state.building.job == job:
        return state.building.draft
    return state.serving if state.rebuild == job else None


def _named(catalog: Catalog, entry: int, error: LookalikeError) -> Error:
    image_id, _ = catalog.by_entry([entry]).get(entry, (entry, None))
    return Error(code=error.code, message=f"{image_id}: {error.message}")


def _report(tx: Transaction, shelf: Shelf, lease: Lease, error: Error) -> None:
    """A generation that lacked a picture would hide it, so it is never served."""
    fail_build(tx, shelf, lease, error)
    if lease.lane.job:
        JobFile(shelf.store, lease.lane.job).settle(tx, 0, error)


def _settle(tx: Transaction, shelf: Shelf, lease: Lease) -> None:
    shelf.lane(Work.PLAN).enqueue(tx)
    if lease.lane.job:
        JobFile(shelf.store, lease.lane.job).settle(tx, len(lease.items))
