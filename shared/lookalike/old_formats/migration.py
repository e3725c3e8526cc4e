"""From formats 1 and 2 to today's.

One transaction begins it for every collection, and the rest is work in the ledger, so a kill at any
point loses nothing.
"""

import json
from functools import partial

from lookalike.api.stored_format import FORMAT
from lookalike.old_formats import format_1, format_2
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.documents import CollectionRecord
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore, described
from lookalike.storage.files.records import parse_record
from lookalike.storage.files.twins import Twins
from lookalike.storage.generations import Generation
from lookalike.storage.layout import FORMAT_PATH, INSTALLATION
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore, active_jobs
from lookalike.storage.work.turns import Stage, Turn


def begin_migration(store: Store) -> None:
    """If Redis is in an earlier format."""

    def change(tx: Transaction) -> None:
        if (found := tx.ask("GET", INSTALLATION)) in ("1", "2"):
            tx.do("SET", INSTALLATION, FORMAT)
            for uid in collection_uids(store).values():
                _upgrade(tx, CollectionStore(store, uid), int(found))

    # An earlier release would take the objects of the bin for leftovers, and erase them.
    store.blobs.put(FORMAT_PATH, str(FORMAT).encode())
    store.transact(change)


def _upgrade(tx: Transaction, collection: CollectionStore, found: int) -> None:
    stored, served, built = tx.read(collection.key(), ["record", "serving", "building"])
    if not (stored and tx.get(collection.key(), "uid")):
        return  # Redis has lost it, and a rebuild makes it in today's format.
    record = CollectionRecord.model_validate_json(stored).but(format=FORMAT)
    serving = Generation.model_validate_json(served).but(format=FORMAT) if served else None
    # A worker of the older release reads one of these before it writes a segment, and so stops.
    collection.put(tx, record=record, serving=serving)
    # What a running scan has noted so far is of another kind now.
    ended = [
        job.id for job in active_jobs(collection) if job.kind == "duplicates" and not job.ended
    ]
    build, generations = json.loads(built or "null"), [serving] if serving else []
    # The plan starts a build again by itself, if the model is still behind.
    if build and (found == 1 or format_2.FILLING_STAGE in build["stages"]):
        collection.put(tx, building=None)
        ended += build["jobs"]
    elif build:
        generations.append(Generation.model_validate(build["draft"]))
    for job in ended:
        _cancel(tx, collection, JobStore(collection.store, job))
    format_1.hand_over_rows(tx, collection)
    if found == 1:
        format_1.upgrade(tx, collection)
    else:
        format_2.upgrade(tx, collection, record, generations)
    collection.lane(Work.UPGRADE_RECORDS).enqueue(tx)
    collection.lane(Work.PLAN).enqueue(tx)


def _cancel(tx: Transaction, collection: CollectionStore, job: JobStore) -> None:
    job.cancel(tx)
    tx.do("HSET", job.key, "pending", 0)
    for kind in (Work.SCAN, Work.ENCODE):
        collection.lane(kind, job.id).erase(tx)


def upgrade_records(collection: CollectionStore, lease: Lease) -> None:
    """Give each picture what both formats lacked, while the collection stays in use.

    It is listed by its bytes and by its words, and queued to have its XMP and IPTC read.
    """
    catalog = Catalog(collection)

    def note(images: list[str], tx: Transaction) -> None:
        collection.check(tx)
        records = map(parse_record, tx.read(collection.key("records"), images))
        named = [(record.id, record.current) for record in records if record.current]
        for image_id, upload in named:
            Twins(collection).list_living(tx, upload, listed=True)
            FieldStore(collection).note(tx, upload.number, described(image_id, upload))
        collection.changed(tx)
        unread = [upload.number for _, upload in named if not upload.has_description]
        collection.lane(Work.REREAD).enqueue(tx, unread)

    def step(position: str) -> str | None:
        cursor, records = catalog.scan(position or "0")
        collection.store.transact(partial(note, list(records)))
        return cursor

    Turn(collection, lease).take([Stage("", lambda turn: turn.repeat(step))])
