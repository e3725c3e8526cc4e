"""Registering the folders whose files a collection indexes in place, and their schedule."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import FolderRequest, SourceFolder, SyncState
from lookalike.service.settings import Settings
from lookalike.sources.folders import as_id
from lookalike.sources.in_place import is_within
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord, FolderRecord
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.mounts import BUCKET, mount
from lookalike.storage.files.originals import sha256_of
from lookalike.storage.files.stamps import Stamps
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction

# To recognise a moved folder, the smallest of a sample of its files are read.
_SAMPLE_FILES, _FILES_READ = 32, 8


def asked_folder(settings: Settings, request: FolderRequest) -> FolderRecord:
    """The folder that a request names, once it is known to be allowed and readable."""
    given = request.location
    in_bucket = given.startswith(BUCKET)
    location = given.removesuffix("/") if in_bucket else os.path.realpath(given)
    if as_id(location).count("\\x") > location.count("\\x"):
        raise LookalikeError("invalid_request", f"The path {as_id(location)} is not UTF-8.")
    name = request.name or PurePosixPath(os.path.normpath(given)).name
    name = normal_id(name or "root")
    # As in an import, a bucket's ids start after the last slash of what was given.
    bare = in_bucket and not request.name and (given.endswith("/") or given.count("/") == 2)
    folder = FolderRecord(
        name=name,
        location=location,
        prefix="" if bare else f"{name}/",
        labels_from_folders=request.labels_from_folders,
    )
    mount(settings, folder).check()
    return folder


def folder_to_register(
    collection: CollectionStore, asked: FolderRecord, replace: bool
) -> FolderRecord:
    """A known folder that contains `asked` or has moved there, or else `asked` itself."""
    folders = collection.state().record.folders
    labelled = {"labels_from_folders": True} if asked.labels_from_folders else {}
    if holders := [known for known in folders if is_within(asked.location, known.location)]:
        return max(holders, key=lambda known: len(known.location)).but(**labelled)
    for known in sorted(folders, key=lambda known: known.name != asked.name):
        moved, same_name = known.but(location=asked.location, **labelled), known.name == asked.name
        if same_name and (replace or not Stamps(collection).count(known.name)):
            return moved
        if here := _sample_stamps(collection, moved):
            if not (there := _sample_stamps(collection, known)):
                return moved
            # One folder under two names: in another letter case, or a share mounted twice.
            if here == there and not asked.location.startswith(BUCKET):
                return known.but(**labelled)
    for known in folders:
        if known.name == asked.name:
            raise LookalikeError(
                "folder_name_taken",
                f"The collection has a folder named {known.name}, at {known.location}. Give this "
                "one another name (--name), or let it take that one's place (--replace).",
                409,
            )
    return asked


def register(tx: Transaction, collection: CollectionStore, folder: FolderRecord) -> None:
    _revise(tx, collection, lambda record: record.with_folder(folder))


def unregister(tx: Transaction, collection: CollectionStore, name: str) -> None:
    def without(record: CollectionRecord) -> CollectionRecord:
        return record.but(folders=tuple(each for each in record.folders if each.name != name))

    _revise(tx, collection, without)


def schedule(collection: CollectionStore, seconds: int | None) -> None:
    def change(tx: Transaction) -> None:
        _revise(tx, collection, lambda record: record.but(sync_seconds=seconds))
        collection.lane(Work.SCHEDULE).enqueue(tx)

    collection.store.transact(change, grows=True)


def describe_sync(collection: CollectionStore) -> SyncState:
    state, stamps = collection.state(), Stamps(collection)
    folders = [
        SourceFolder(**folder.model_dump(exclude={"prefix"}), files=stamps.count(folder.name))
        for folder in state.record.folders
    ]
    return SyncState(folders=folders, every_seconds=state.record.sync_seconds, last_job=state.sync)


def _revise(
    tx: Transaction,
    collection: CollectionStore,
    change: Callable[[CollectionRecord], CollectionRecord],
) -> None:
    collection.check(tx)
    before = CollectionRecord.model_validate_json(tx.get(collection.key(), "record") or "")
    if (record := change(before)) != before:
        collection.write_record(tx, collection.numbers()[0], record)
        collection.put(tx, record=record)
        collection.changed(tx)


def _sample_stamps(collection: CollectionStore, folder: FolderRecord) -> list[str]:
    """The stamps of some of a folder's files, if half of them are at its location."""
    records = Catalog(collection).peek(Stamps(collection).sample(folder.name, _SAMPLE_FILES))
    files = sorted(filter(None, (record.synced for record in records)), key=lambda f: f.bytes)
    source, found = mount(collection.store.settings, folder), []
    for file in files[:_FILES_READ]:
        with suppress(LookalikeError), source.open(file.origin.file_path) as opened:
            same = opened.stamp == file.origin.stamp and opened.inode == file.origin.inode
            if same or (opened.size == file.bytes and sha256_of(opened) == file.sha256):
                found.append(opened.stamp)
    return found if 2 * len(found) >= len(files[:_FILES_READ]) else []
