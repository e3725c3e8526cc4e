"""Files that an earlier release has indexed gain what it did not read of them.

From format 1 that is their camera data and their further parts, and from both, their XMP and IPTC,
their regions and the moments within their shots. A migration queues them here, and so does encoding
them, as in a rebuild or a restore.
"""

import logging
from dataclasses import replace

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Contents, Upload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.records import parse_record
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.files.encodings import EncodedFile, encode_files, save_rows
from lookalike_workers.files.stored import StoredUpload, stored_uploads, unless_unreadable
from lookalike_workers.mirror.stored_arrays import load_model
from lookalike_workers.signals.running import Runner

log = logging.getLogger(__name__)

UNREAD_IN_PLACE = "unread_in_place"
"""The field of a collection that has the next sync try again, as a disk may have been away."""

# While it must wait, a long queue is looked through no faster than this many files a second.
_PAUSE_SECONDS, _WAITING_RATE = 2, 500


def reread(collection: CollectionStore, lease: Lease) -> None:
    state = collection.state()
    # A build or a rebuild encodes files by their records, which must hold still meanwhile.
    if state.building or state.rebuild or not (serving := state.serving):
        pause = max(_PAUSE_SECONDS, lease.lane.size(collection.store) / _WAITING_RATE)
        return collection.store.transact(lambda tx: lease.postpone(tx, pause))
    files = _unread(collection, lease)
    blank = {entry: _blank(file) for entry, file in files.items() if _may_gain_parts(file.upload)}
    for entry in blank:
        _reopen(files[entry])
    runner = Runner(collection.store, serving.settings)
    found = encode_files(list(blank.values()), runner, None)
    # Most files are one picture, whose row stays as it is.
    if changed := [entry for entry in found if _has_other_parts(files[entry], found[entry])]:
        found = {entry: found[entry] for entry in found if entry not in changed}
        model = load_model(collection, serving)
        found |= encode_files([blank[entry] for entry in changed], runner, model)
    contents = {
        entry: result.contents if isinstance(result, EncodedFile) else _kept(files[entry], result)
        for entry, result in found.items()
    }
    contents |= {
        entry: _with_description(file, contents.get(entry))
        for entry, file in files.items()
        if entry in found or entry not in blank
    }
    rows = {e: each for e, each in found.items() if isinstance(each, EncodedFile) and each.rows}

    def commit(tx: Transaction) -> None:
        if collection.models(tx) != (serving, None):
            return lease.postpone(tx)
        for entry in contents:
            _note(tx, files[entry], contents[entry])
        save_rows(tx, collection, serving.encoder, serving.settings, rows)
        return lease.finish(tx, [i for i in lease.items if int(i) in found or int(i) not in blank])

    return collection.store.transact(commit)


def give_up(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    for file in _unread(collection, lease).values():
        _note(tx, file, _kept(file, error))


def _unread(collection: CollectionStore, lease: Lease) -> dict[int, StoredUpload]:
    files = stored_uploads(collection, list(map(int, lease.items)))
    return {entry: file for entry, file in files.items() if is_unread(file.upload)}


def is_unread(upload: Upload) -> bool:
    return _may_gain_parts(upload) or not upload.has_description


def _may_gain_parts(upload: Upload) -> bool:
    return upload.details is None or upload.lacks_parts


def _reopen(file: StoredUpload) -> None:
    """Have a file that lacks parts read on from those that it has, unless a turn has begun that."""
    if file.upload.lacks_parts and (known := file.contents()):
        stored = _blank(file).contents()
        if stored is None or file.upload.holding(stored).lacks_parts:
            file.put("parts", known.reopened().dump())


def _blank(file: StoredUpload) -> StoredUpload:
    """As if it had never been indexed, so that it goes by the objects that are stored."""
    return replace(file, upload=file.upload.but(format=""))


def _with_description(file: StoredUpload, found: Contents | None) -> Contents:
    """A file that cannot be read now stays as it is."""
    known = found or file.contents()
    assert known
    stored = _blank(file).contents()
    if stored and stored.has_description:
        return known.but(details=stored.details, has_description=True)
    with unless_unreadable(), file.open() as media:
        known = known.but(details=media.details, has_description=True)
        file.put("parts", known.dump())
    return known


def _has_other_parts(file: StoredUpload, found: EncodedFile | LookalikeError) -> bool:
    return isinstance(found, EncodedFile) and (
        found.contents.parts != (file.upload.parts or (file.upload.part(0),))
        or found.contents.file_format == "RAW"
    )


def _kept(file: StoredUpload, error: Error | LookalikeError) -> Contents:
    """A file that cannot be read in full stays the one picture that it was, in a rebuild too."""
    log.warning("Entry %d keeps only its first picture: %s", file.number, error.message)
    contents = file.contents()
    assert contents
    file.put("parts", contents.dump())
    return contents


def _note(tx: Transaction, file: StoredUpload, contents: Contents) -> None:
    """In Redis alone. A rebuild finds the same again, in the list of parts that is stored."""
    collection = file.collection
    record = parse_record(tx.get(collection.key("records"), file.image))
    if record.current and record.current.number == file.number:
        current = record.current.holding(contents)
        if current.origin and not contents.has_description:
            tx.set(collection.key(), UNREAD_IN_PLACE, "1")
        Catalog(collection).apply(tx, file.image, record.but(current=current))
    else:
        collection.lane(Work.ERASE).enqueue(tx, [file.image])
