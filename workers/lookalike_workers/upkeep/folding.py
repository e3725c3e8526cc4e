"""Folding the notes on changed entries into the columns on which filters run."""

from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.fields import FOLD_SECONDS, FieldStore
from lookalike.storage.ledger import Lease


def fold(collection: CollectionStore, lease: Lease) -> None:
    fields, block = FieldStore(collection), int(lease.items[0])
    # A change during a fold asks for the next one at once, so a stream of them would never pause.
    if 0 < (left := FOLD_SECONDS - fields.seconds_since_fold(block)) <= FOLD_SECONDS:
        return collection.store.transact(lambda tx: lease.postpone(tx, left))
    fields.fold_block(block)
    return collection.store.transact(lease.finish)
