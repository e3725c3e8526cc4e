"""The first half of a sync: comparing the folders with the collection. A dry run ends here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Changes
from lookalike.sources.changes import Difference, FolderComparison, HeldFile
from lookalike.sources.folders import ListedFile
from lookalike.sources.in_place import judged
from lookalike.storage.adding.admission import held_elsewhere
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import FolderRecord, ImageRecord, Origin
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.originals import sha256_of
from lookalike.storage.in_place.mounts import mount
from lookalike.storage.in_place.stamps import Stamps
from lookalike.storage.in_place.syncs import SyncJob, SyncStep
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.ledger import Lease
from lookalike_workers.files.extracts import or_error
from lookalike_workers.sync.steps import CARRIED_OUT, end

_BATCH, _READS = 500, 32
# A NAS may have to spin up its disks, one after the other.
_WAKING_SECONDS = 120


class Planning:
    def __init__(self, collection: CollectionStore, lease: Lease, sync: SyncJob) -> None:
        self._collection, self._lease, self._sync = collection, lease, sync
        self._store, self._catalog = collection.store, Catalog(collection)
        self._orders, record = sync.orders(), collection.state().record
        if self._orders.added and self._orders.request.dry_run:
            record = record.with_folder(self._orders.added)
        self._folders = {folder.name: folder for folder in record.folders}
        self._counts = Counter[str]()
        self._unwritten: list[SyncStep] = []

    def run(self) -> None:
        self._store.transact(self._begin)
        with closing(FolderComparison()) as comparison:
            for folder in self._folders.values():
                if self._orders.leaving == folder.name:
                    comparison.add(folder.name, [], Stamps(self._collection).of(folder.name), ())
                elif not self._orders.leaving:
                    self._compare(comparison, folder)
            # A real sync reads such files later, in turns.
            verify = self._orders.request.dry_run
            found = comparison.differences(self._describe, self._digests, verify=verify)
            while batch := list(islice(found, _BATCH)):
                records = self._catalog.peek([each.was or each.file.id for each in batch])
                for difference, record in zip(batch, records, strict=True):
                    self._consider(difference, record)
            self._counts["unchanged"] = max(0, comparison.unchanged - self._counts["removed"])
        self._write()
        self._store.transact(self._conclude)

    def _begin(self, tx: Transaction) -> None:
        self._lease.check(tx)
        self._sync.clear(tx)
        self._sync.job.report(tx, "comparing")

    def _compare(self, comparison: FolderComparison, folder: FolderRecord) -> None:
        source, held = mount(self._store.settings, folder), self._held(folder)
        if fault := or_error(partial(source.check, _WAKING_SECONDS)):
            self._fail(f"{folder.name}/", fault)
            return comparison.add(folder.name, [], held, {""})
        files, gaps = source.files([each.location for each in self._folders.values()])
        comparison.add(folder.name, files, held, gaps, partial(self._wanted, gaps))
        if folder.prefix in gaps and Stamps(self._collection).count(folder.name):
            message = f"{folder.location} has no pictures, as if its disk were not mounted."
            self._fail(f"{folder.name}/", LookalikeError("folder_empty", message))
        return None

    def _held(self, folder: FolderRecord) -> Iterator[list[str]]:
        for file in Stamps(self._collection).of(folder.name):
            if not file[2]:
                yield file
            elif not self._orders.request.readmit:
                self._note(SyncStep(kind="removed", id=file[0]))
                yield file

    def _wanted(self, gaps: set[str], file: ListedFile) -> bool:
        file = judged(file, self._store.settings.max_file_bytes)
        if file.error:
            gaps.add(f"{file.id}/")
            self._fail(file.id, file.error)
        self._counts["skipped"] += bool(file.skipped)
        return not (file.skipped or file.error)

    def _describe(self, ids: Sequence[str]) -> Iterator[HeldFile | None]:
        for file in (record.synced for record in self._catalog.peek(ids)):
            yield HeldFile(file.bytes, file.sha256, file.origin.inode) if file else None

    def _digests(self, files: Iterator[tuple[str, ListedFile]]) -> Iterator[tuple[str, str, str]]:
        def read(name: str, file: ListedFile) -> str:
            path = self._origin(name, file).file_path
            with mount(self._store.settings, self._folders[name]).open(path) as opened:
                return sha256_of(opened)

        job = self._sync.job
        while (batch := list(islice(files, _READS))) and not job.is_cancelled(self._store.reader):
            found = in_parallel(lambda each: or_error(partial(read, *each)), batch)
            for (name, file), sha256 in zip(batch, found, strict=True):
                if isinstance(sha256, str):
                    yield name, file.id, sha256

    def _consider(self, difference: Difference, record: ImageRecord) -> None:
        """`record` is that of the id which the file had, or else of the one that it has."""
        kind, name, file, sha256, was, sure = difference
        added, request = self._orders.added, self._orders.request
        may_take = self._orders.replace and added and added.name == name
        if kind == "new" and not may_take and (fault := held_elsewhere(record, name)):
            return self._fail(file.id, fault)
        hidden = kind != "new" and record.removed is not None and record.synced is record.removed
        if kind == "kept":
            return None if hidden else self._note(SyncStep(kind=kind, id=file.id))
        origin = self._origin(name, file)
        step = SyncStep(kind=kind, id=file.id, origin=origin, sha256=sha256, was=was, sure=sure)
        self._note(step.but(hidden=hidden))
        carried_out = kind in CARRIED_OUT and (kind != "deleted" or request.prune)
        self._counts["steps"] += hidden or carried_out
        return None

    def _origin(self, name: str, file: ListedFile) -> Origin:
        path = file.path.removeprefix(self._folders[name].location.rstrip("/") + "/")
        return Origin.of(name, path, file.stamp, str(file.inode))

    def _fail(self, file_id: str, error: LookalikeError) -> None:
        shown = file_id.replace("\0", "")
        self._note(SyncStep(kind="failed", id=shown, code=error.code, reason=error.message))
        self._counts["steps"] += 1

    def _note(self, step: SyncStep) -> None:
        self._counts[step.kind] += not step.hidden
        self._unwritten.append(step)
        if len(self._unwritten) == _BATCH:
            self._write()

    def _write(self) -> None:
        def write(tx: Transaction) -> None:
            self._lease.check(tx)
            self._sync.add(tx, self._unwritten)

        self._store.transact(write, grows=True)
        self._unwritten = []

    def _conclude(self, tx: Transaction) -> None:
        job, changes = self._sync.job, Changes(**self._counts)
        tx.do("HSET", job.key, "changes", changes.model_dump_json())
        if self._orders.request.dry_run:
            return end(tx, self._collection, self._lease)
        job.tally(tx, unchanged=changes.unchanged, skipped=changes.skipped + changes.removed)
        if not (self._counts["steps"] or self._orders.leaving):
            return end(tx, self._collection, self._lease)
        tx.do("HSET", job.key, "steps", self._counts["steps"])
        job.owe(tx, self._counts["steps"])
        return self._lease.postpone(tx)
