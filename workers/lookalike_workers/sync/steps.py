"""The second half of a sync: carrying out its changes, in turns, so that other jobs get theirs."""

import time
from functools import partial
from itertools import groupby

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Changes, Error, IngestOptions
from lookalike.service.settings import MB
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.intake import CHUNK, Intake, error_of
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import FileOutcome, ImageRecord, SyncedFile
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.originals import sha256_of
from lookalike.storage.in_place.folders import unregister
from lookalike.storage.in_place.mounts import mount
from lookalike.storage.in_place.syncs import SyncJob, SyncStep
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike.storage.work.ledger import Lease, Work
from lookalike_workers.files.extracts import or_error

CARRIED_OUT = ("failed", "hidden", "moved", "deleted", "changed", "new")
"""The groups of steps, in order."""

_TURN_SECONDS, _PAUSE_SECONDS = 3, 0.5
_CHUNK_BYTES = 256 * MB
# Reading keeps this far ahead of extraction, which then finds the files in the system's cache.
_FILES_AHEAD = 512


def end(tx: Transaction, collection: CollectionStore, lease: Lease) -> None:
    job = JobStore(collection.store, lease.lane.job)
    job.settle(tx, 1 + int(tx.get(job.key, "steps") or 0))
    collection.lane(Work.PLAN).enqueue(tx)
    lease.finish(tx)


class Execution:
    def __init__(
        self, collection: CollectionStore, lease: Lease, sync: SyncJob, changes: Changes
    ) -> None:
        self._collection, self._lease, self._sync, self._changes = collection, lease, sync, changes
        self._store, self._job, self._catalog = collection.store, sync.job, Catalog(collection)
        self._orders, self._record = sync.orders(), collection.state().record

    def take_turn(self) -> None:
        deadline = time.monotonic() + _TURN_SECONDS
        queued = self._collection.lane(Work.EXTRACT, self._job.id)
        while not (ahead := queued.size(self._store) > _FILES_AHEAD):
            if not (steps := self._next_steps()):
                return self._store.transact(self._finish)
            touched = self._carry_out(steps)
            self._store.transact(partial(self._advance, steps, touched))
            if time.monotonic() > deadline:
                break
        return self._store.transact(lambda tx: self._lease.postpone(tx, ahead * _PAUSE_SECONDS))

    def _next_steps(self) -> list[SyncStep]:
        group, after = self._store.reader.read(self._job.key, ["group", "after"])
        for each in CARRIED_OUT[CARRIED_OUT.index(group) if group else 0 :]:
            steps = self._sync.steps(each, after if each == group else None, CHUNK)
            if steps and (each != "deleted" or self._orders.request.prune):
                return _readable_at_once(steps)
        return []

    def _advance(self, steps: list[SyncStep], touched: list[SyncStep], tx: Transaction) -> None:
        job, last = self._job, steps[-1]
        self._lease.check(tx)
        tx.do("HSET", job.key, "group", "hidden" if last.hidden else last.kind, "after", last.id)
        # Those that were queued are owed anew, as files.
        tx.do("HINCRBY", job.key, "steps", -len(steps))
        job.owe(tx, -len(steps))
        changes = Changes.model_validate_json(tx.get(job.key, "changes") or "")
        changes.changed -= len(touched)
        changes.unchanged += len(touched)
        tx.set(job.key, "changes", changes.model_dump_json())
        for step in touched:
            self._sync.discard(tx, step)

    def _finish(self, tx: Transaction) -> None:
        if self._orders.leaving:
            unregister(tx, self._collection, self._orders.leaving)
        end(tx, self._collection, self._lease)

    def _carry_out(self, steps: list[SyncStep]) -> list[SyncStep]:
        """Returns those whose files turned out to have only a new time."""
        first = steps[0]
        if first.hidden or first.kind in ("deleted", "failed"):
            act = self._report if first.kind == "failed" else self._revise
            self._store.transact(partial(act, steps))
            return []
        arrivals = in_parallel(self._arrival, steps)
        held = (record.synced for record in self._catalog.peek([step.id for step in steps]))
        touched = [
            step
            for step, arrival, file in zip(steps, arrivals, held, strict=True)
            if step.kind == "changed" and file and file.sha256 == arrival.sha256
        ]
        for name, pairs in groupby(zip(steps, arrivals, strict=True), lambda p: _folder(p[0])):
            added = self._orders.added
            options = IngestOptions(
                source=f"in-place:{name}",
                replace=self._orders.replace and added is not None and added.name == name,
                labels_from_folders=self._record.folder(name).labels_from_folders,
            )
            Intake(self._catalog, self._job, options).admit(arrival for _, arrival in pairs)
        return touched

    def _arrival(self, step: SyncStep) -> Incoming:
        found = or_error(partial(self._read, step))
        if isinstance(found, LookalikeError):
            return Incoming(step.id, error=error_of(found))
        return Incoming(
            step.id,
            sha256=found.sha256,
            moved_from=step.was,
            keep_old=not step.sure,
            in_place=found,
            readmit=self._orders.request.readmit,
        )

    def _read(self, step: SyncStep) -> SyncedFile:
        """The file as it is now, which may be long after it was listed."""
        assert step.origin
        source = mount(self._store.settings, self._record.folder(step.origin.folder))
        with source.open(step.origin.file_path) as file:
            known = step.sha256 if file.stamp == step.origin.stamp else None
            origin = step.origin.but(stamp=file.stamp, inode=file.inode)
            sha256 = known or sha256_of(file)
            return SyncedFile(id=step.id, sha256=sha256, bytes=file.size, origin=origin)

    def _report(self, steps: list[SyncStep], tx: Transaction) -> None:
        self._lease.check(tx)
        for step in steps:
            error = Error(code=step.code or "", message=step.reason or "")
            self._job.record(tx, FileOutcome(id=step.id, status="failed", error=error))

    def _revise(self, steps: list[SyncStep], tx: Transaction) -> None:
        """Drop the records of deleted files, and follow the files that are to stay out."""
        self._lease.check(tx)
        revisions = []
        for step in [] if self._job.is_cancelled(tx) else steps:
            old, new = self._catalog.read(tx, [step.was or step.id, step.id])
            file = old.synced
            assert step.origin
            if not file or (file is old.removed) != step.hidden:
                continue
            if step.kind == "deleted":
                if (file.origin.folder, file.origin.stamp) == (_folder(step), step.origin.stamp):
                    revisions.append(Revision(step.id, _without_file(old)))
                    if not step.hidden:
                        self._job.record(tx, FileOutcome(id=step.id, status="deleted"))
            elif not new.uploads:
                removed = file.but(id=step.id, origin=step.origin)
                revisions.append(Revision(step.id, new.but(removed=removed)))
                if step.was and step.sure:
                    revisions.append(Revision(step.was, _without_file(old)))
        self._catalog.write(tx, revisions)


def _without_file(record: ImageRecord) -> ImageRecord:
    """An upload of the same id, which replaces the file or was to be replaced by it, stays."""
    rest = record.revised(lambda upload: None if upload.origin else upload).but(removed=None)
    return rest if rest.uploads else ImageRecord()


def _folder(step: SyncStep) -> str:
    return step.origin.folder if step.origin else ""


def _readable_at_once(steps: list[SyncStep]) -> list[SyncStep]:
    """The first few, if their files are large. A stamp begins with the file's size."""
    size = 0
    for count, step in enumerate(steps, 1):
        if step.origin and step.kind in ("new", "changed"):
            size += int(step.origin.stamp.partition(":")[0])
        if size > _CHUNK_BYTES:
            return steps[:count]
    return steps
