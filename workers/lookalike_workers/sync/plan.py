"""The first half of a sync: comparing the folders with the collection. A dry run ends here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import islice

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Changes
from lookalike.sources.changes import (
    REMOVED,
    STRAY,
    Difference,
    FolderComparison,
    HeldFile,
    Readers,
)
from lookalike.sources.folders import ListedFile
from lookalike.sources.in_place import LINK, judged
from lookalike.sources.sidecars import SidecarFinder, is_sidecar
from lookalike.storage.adding.admission import held_elsewhere
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import FolderRecord, ImageRecord, Origin
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.mounts import OpenFile, mount
from lookalike.storage.files.originals import sha256_of
from lookalike.storage.files.stamps import Stamps, is_remembered
from lookalike.storage.files.twins import Twins
from lookalike.storage.in_place.syncs import SyncJob, SyncStep
from lookalike.storage.ledger import Lease
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.files.extracts import or_error
from lookalike_workers.files.stored import unless_unreadable
from lookalike_workers.sync.steps import end, groups_to_carry_out, source_of

_BATCH, _READS = 500, 32
# A NAS may have to spin up its disks, one after the other.
_WAKING_SECONDS = 120


class Planning:
    def __init__(self, collection: CollectionStore, lease: Lease, sync: SyncJob) -> None:
        self._collection, self._lease, self._sync = collection, lease, sync
        self._store, self._catalog = collection.store, Catalog(collection)
        self._options, record = sync.options(), collection.state().record
        if self._options.added and self._options.request.dry_run:
            record = record.with_folder(self._options.added)
        self._folders = {folder.name: folder for folder in record.folders}
        self._looked_at: list[FolderRecord] = []
        self._counts = Counter[str]()
        self._unwritten: list[SyncStep] = []

    def run(self) -> None:
        self._store.transact(self._begin)
        with closing(FolderComparison()) as comparison:
            for folder in self._folders.values():
                if self._options.leaving == folder.name:
                    comparison.add(folder.name, [], self._held(folder), ())
                elif not self._options.leaving:
                    self._compare(comparison, folder)
            readers = Readers(self._describe, self._digests, self._existed)
            # A real sync reads such files later, in turns.
            found = comparison.differences(readers, verify=self._options.request.dry_run)
            while batch := list(islice(found, _BATCH)):
                records = self._catalog.peek([each.file.id for each in batch])
                for difference, record in zip(batch, records, strict=True):
                    self._consider(difference, record)
            self._counts["unchanged"] = comparison.unchanged
        for folder in self._looked_at:
            if (folder.name, folder.prefix) in comparison.away:
                message = f"{folder.location} has none of its pictures, as if it were not mounted."
                self._fail(f"{folder.name}/", LookalikeError("folder_empty", message))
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
        files = map(partial(_with_sidecars, source.sidecars()), files)
        self._looked_at.append(folder)
        return comparison.add(folder.name, files, held, gaps, partial(self._wanted, gaps))

    def _held(self, folder: FolderRecord) -> Iterator[list[str]]:
        """On request, the files that were removed are forgotten, and so count as new."""
        forgets = self._options.request.readmit or self._options.leaving
        for file_id, stamp, flag in Stamps(self._collection).of(folder.name):
            if forgets and flag == REMOVED:
                origin = Origin.of(folder.name, "", stamp, "")
                self._note(SyncStep(kind="deleted", id=file_id, origin=origin, hidden=True))
            else:
                yield [file_id, stamp, flag]

    def _wanted(self, gaps: set[str], file: ListedFile) -> bool:
        file = judged(file, self._store.settings.max_file_bytes)
        if file.error:
            self._fail(file.id, file.error)
        # A link in a folder's place is not followed, and may well lead to its files.
        if file.error or file.skipped == LINK:
            gaps.add(f"{file.id}/")
        self._counts["skipped"] += bool(file.skipped)
        return not (file.skipped or file.error)

    def _describe(self, ids: Sequence[str]) -> Iterator[HeldFile | None]:
        for record in self._catalog.peek(ids):
            file, added = record.synced, (record.latest or record).number
            yield HeldFile(file.bytes, file.sha256, file.origin.inode, added) if file else None

    def _open(self, name: str, file: ListedFile) -> AbstractContextManager[OpenFile]:
        source = mount(self._store.settings, self._folders[name])
        return source.open(self._origin(name, file).file_path)

    def _existed(self, name: str, file: ListedFile, stamp: str) -> bool:
        with unless_unreadable(), self._open(name, file) as opened:
            return opened.existed_at(Origin.of(name, "", stamp, "").stamp)
        return False

    def _digests(self, files: Iterator[tuple[str, ListedFile]]) -> Iterator[tuple[str, str, str]]:
        def read(name: str, file: ListedFile) -> str:
            with self._open(name, file) as opened:
                return sha256_of(opened)

        job = self._sync.job
        while (batch := list(islice(files, _READS))) and not job.is_cancelled(self._store.reader):
            found = in_parallel(lambda each: or_error(partial(read, *each)), batch)
            for (name, file), sha256 in zip(batch, found, strict=True):
                if isinstance(sha256, str):
                    yield name, file.id, sha256

    def _consider(self, found: Difference, record: ImageRecord) -> None:
        kind, name, file = found.kind, found.source, found.file
        if kind == "removed" and not record.removed and self._was_here(found):
            kind = "new"
        added = self._options.added
        may_take = self._options.replace and added and added.name == name
        if kind == "new" and not may_take and (fault := held_elsewhere(record, name)):
            return self._fail(file.id, fault)
        if kind == "new" and record.latest and not record.synced:
            kind = "changed"
        origin, held = self._origin(name, file), record.synced
        if kind == "unchanged" and held and held.origin.sidecars != origin.sidecars:
            kind = "changed"
        step = SyncStep(
            **{field: getattr(found, field) for field in ("sha256", "was", "was_sha256", "sure")},
            kind=kind,
            id=file.id,
            origin=origin,
            stray=found.flag == STRAY,
            hidden=kind == "unchanged" or (found.flag == REMOVED and kind != "new"),
        )
        if kind == "removed":
            self._note(SyncStep(kind=kind, id=file.id))
        if found.is_noted or is_remembered(file.id) or (step.hidden and kind == "kept"):
            return None
        return self._note(step)

    def _was_here(self, found: Difference) -> bool:
        """Whether a file with a removed one's bytes had a picture of its own, and was wanted."""
        source, sha256 = source_of(found.source), found.sha256 or ""
        entries = Twins(self._collection).binned_as(source, sha256, found.file.id)
        binned = Bin(self._collection).read(self._store.reader, entries)
        return any(each.reason != "requested" for each in binned)

    def _origin(self, name: str, file: ListedFile) -> Origin:
        path = file.path.removeprefix(self._folders[name].location.rstrip("/") + "/")
        return Origin.of(name, path, file.stamp, str(file.inode))

    def _fail(self, file_id: str, error: LookalikeError) -> None:
        shown = file_id.replace("\0", "")
        self._note(SyncStep(kind="failed", id=shown, code=error.code, reason=error.message))

    def _note(self, step: SyncStep) -> None:
        self._counts[step.group] += 1
        self._counts["steps"] += step.group in groups_to_carry_out(self._options)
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
        if self._options.request.dry_run:
            return self._end(tx)
        # A file whose stamp is brought up to date is counted then.
        unchanged = changes.unchanged - self._counts["hidden unchanged"]
        job.tally(tx, unchanged=unchanged, skipped=changes.skipped + changes.removed)
        if not (self._counts["steps"] or self._options.leaving):
            return self._end(tx)
        tx.do("HSET", job.key, "steps", self._counts["steps"])
        job.add_pending(tx, self._counts["steps"])
        return self._lease.postpone(tx)

    def _end(self, tx: Transaction) -> None:
        end(tx, self._collection, self._sync.job)
        self._lease.finish(tx)


def _with_sidecars(finder: SidecarFinder, file: ListedFile) -> ListedFile:
    """A picture counts as changed when a sidecar of it has come, changed or gone."""
    found = finder.beside(file.path) if file.stamp and not is_sidecar(file.id) else None
    return file._replace(stamp=f"{file.stamp}|{Origin.listing(found)}") if found else file
