"""The second half of a sync: carrying out its changes, in turns, so that other jobs get theirs."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Changes, Error, IngestOptions
from lookalike.service.settings import MB
from lookalike.sources.sidecars import read_beside
from lookalike.storage.adding.admission import Incoming, held_elsewhere
from lookalike.storage.adding.intake import CHUNK, Intake
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import ImageRecord, SyncedFile
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.mounts import head_of, mount
from lookalike.storage.files.originals import sha256_of
from lookalike.storage.files.pairing import pair_departures
from lookalike.storage.files.stamps import remembered
from lookalike.storage.in_place.folders import unregister
from lookalike.storage.in_place.syncs import SyncJob, SyncOptions, SyncStep
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import FileOutcome, JobStore
from lookalike.storage.work.turns import Turn
from lookalike_workers.files.extracts import or_error
from lookalike_workers.upkeep.rereading import UNREAD_IN_PLACE

# In order. A removed file that has left frees its id before any other file comes for it.
_GROUPS = (
    *("failed", "hidden deleted", "hidden removed", "hidden unchanged"),
    *("moved", "deleted", "changed", "new"),
)
_NOT_PLANNED = Error(
    code="not_planned", message="The plan did not have this change. It is left to the next sync."
)
_PAUSE_SECONDS = 0.5
_CHUNK_BYTES = 256 * MB
# Reading keeps this far ahead of extraction, which then finds the files in the system's cache.
_FILES_AHEAD = 512


def groups_to_carry_out(options: SyncOptions) -> list[str]:
    return [group for group in _GROUPS if group != "deleted" or options.request.prune]


def source_of(folder: str) -> str:
    return f"in-place:{folder}"


def end(
    tx: Transaction, collection: CollectionStore, job: JobStore, error: Error | None = None
) -> None:
    job.complete(tx, 1 + int(tx.get(job.key, "steps") or 0), error)
    collection.lane(Work.PLAN).enqueue(tx)
    if tx.get(collection.key(), UNREAD_IN_PLACE) and not job.state().dry_run:
        tx.set(collection.key(), UNREAD_IN_PLACE, None)
        collection.lane(Work.UPGRADE_RECORDS).enqueue(tx)


class Execution:
    def __init__(self, turn: Turn, sync: SyncJob) -> None:
        self._collection, self._lease, self._sync = turn.collection, turn.lease, sync
        self._store, self._job, self._catalog = sync.job.store, sync.job, Catalog(turn.collection)
        self._options, self._record = sync.options(), turn.collection.state().record

    def run(self, turn: Turn) -> None:
        """The position is the group and the id of the last step."""
        queued = self._collection.lane(Work.EXTRACT, self._job.id)
        while queued.size(self._store) <= _FILES_AHEAD:
            if not (steps := self._steps_after(turn.position)):
                return
            touched = self._carry_out(steps)
            turn.advance(f"{steps[-1].group}:{steps[-1].id}", partial(self._count, steps, touched))
        turn.wait(_PAUSE_SECONDS)

    def finish(self, tx: Transaction) -> None:
        if self._options.leaving:
            unregister(tx, self._collection, self._options.leaving)
        end(tx, self._collection, self._job)

    def _steps_after(self, position: str) -> list[SyncStep]:
        group, _, after = position.partition(":")
        groups = groups_to_carry_out(self._options)
        for each in groups[groups.index(group) if group else 0 :]:
            if steps := self._sync.steps(each, after if each == group else None, CHUNK):
                return _readable_at_once(steps)
        return []

    def _count(self, steps: list[SyncStep], touched: list[SyncStep], tx: Transaction) -> None:
        job = self._job
        # Those that were queued count as pending again, as files.
        tx.do("HINCRBY", job.key, "steps", -len(steps))
        job.add_pending(tx, -len(steps))
        changes = Changes.model_validate_json(tx.get(job.key, "changes") or "")
        changes.changed -= len(touched)
        changes.unchanged += len(touched)
        tx.set(job.key, "changes", changes.model_dump_json())
        for step in touched:
            self._sync.discard(tx, step)

    def _carry_out(self, steps: list[SyncStep]) -> list[SyncStep]:
        """Returns those whose files turned out to have only a new time."""
        first = steps[0]
        if first.kind == "failed":
            self._store.transact(partial(self._report, steps))
        elif first.kind == "deleted":
            self._store.transact_each(self._take_out, self._planned(steps))
        elif first.kind == "removed":
            arrivals = in_parallel(self._arrival, self._planned(steps))
            self._store.transact_each(self._keep_out, [a.in_place for a in arrivals if a.in_place])
        else:
            return self._admit(steps)
        return []

    def _admit(self, steps: list[SyncStep]) -> list[SyncStep]:
        records = self._catalog.peek([step.id for step in steps])
        held = {step: each.synced for step, each in zip(steps, records, strict=True) if each.synced}
        found = in_parallel(lambda step: self._arrival(step, held.get(step)), steps)
        arrivals = dict(zip(steps, found, strict=True))
        same = [step for step, file in held.items() if file.sha256 == arrivals[step].sha256]
        # Of these, only the times are new.
        touched = [
            step
            for step, record in zip(steps, records, strict=True)
            if step in same
            and record.uploads[-1:]
            and record.uploads[-1].sidecars == arrivals[step].sidecars
        ]
        wanted = {*same, *self._planned([step for step in steps if step not in same])}
        for name, group in groupby((step for step in steps if step in wanted), _folder):
            added, own = self._options.added, list(group)
            options = IngestOptions(
                source=source_of(name),
                replace=self._options.replace and added is not None and added.name == name,
                labels_from_folders=self._record.folder(name).labels_from_folders,
                away=[step.id for step in own if step.stray],
            )
            Intake(self._catalog, self._job, options).admit(arrivals[step] for step in own)
        return [step for step in touched if step.kind == "changed"]

    def _planned(self, steps: list[SyncStep]) -> list[SyncStep]:
        """Those that the confirmed plan has, if there is one. The others are reported."""
        if not (name := self._options.request.plan):
            return steps
        plan = SyncJob(JobStore(self._store, name))
        # Of the hidden steps, only a removed file's can take a picture's place.
        planned = [s for s in steps if (s.hidden and s.kind != "removed") or plan.lists(s)]
        for step in set(steps).difference(planned):
            item = FileOutcome(id=step.id, status="skipped", error=_NOT_PLANNED)
            self._store.transact(partial(self._job.record, item=item))
        return planned

    def _arrival(self, step: SyncStep, held: SyncedFile | None = None) -> Incoming:
        found = or_error(partial(self._read, step, held))
        if isinstance(found, LookalikeError):
            return Incoming(step.id, error=Error.of(found))
        source = mount(self._store.settings, self._record.folder(found.origin.folder))
        origin, unread = found.origin, set[str]()

        def head(path: str, count: int) -> bytes:
            unread.add(path)
            content = head_of(source, path, count)
            unread.remove(path)
            return content

        sidecars = read_beside(origin.file_path, origin.listed_sidecars, head)
        if unread:  # The next sync tries again.
            found = found.but(origin=origin.but(sidecars=""))
        return Incoming(
            step.id,
            sha256=found.sha256,
            moved_from=step.was,
            moved_sha256=step.was_sha256,
            keep_old=not step.sure,
            in_place=found,
            sidecars=sidecars,
        )

    def _read(self, step: SyncStep, held: SyncedFile | None) -> SyncedFile:
        """The file as it is now, which may be long after it was listed."""
        assert step.origin
        source = mount(self._store.settings, self._record.folder(step.origin.folder))
        with source.open(step.origin.file_path) as file:
            known = step.sha256 if file.stamp == step.origin.stamp else None
            origin = step.origin.but(stamp=file.stamp, inode=file.inode)
            if held and held.origin.but(sidecars=origin.sidecars) == origin:
                known = held.sha256  # Only a sidecar has changed.
            sha256 = known or sha256_of(file)
            return SyncedFile(id=step.id, sha256=sha256, bytes=file.size, origin=origin)

    def _report(self, steps: list[SyncStep], tx: Transaction) -> None:
        self._lease.check(tx)
        for step in steps:
            error = Error(code=step.code or "", message=step.reason or "")
            self._job.record(tx, FileOutcome(id=step.id, status="failed", error=error))

    def _take_out(self, tx: Transaction, steps: Sequence[SyncStep]) -> None:
        """Bin the pictures of deleted files. A removed file that is gone is remembered."""
        self._lease.check(tx)
        draft = Draft(tx, self._catalog, self._job)
        for step in [] if self._job.is_cancelled(tx) else steps:
            record = draft.record(step.id)
            file = record.synced
            assert step.origin
            if not file or (file is record.removed) != step.hidden:
                continue
            if (file.origin.folder, file.origin.stamp) != (_folder(step), step.origin.stamp):
                continue
            draft.put(Revision(step.id, _without_file(record)), "deleted")
            if not step.hidden:
                self._job.record(tx, FileOutcome(id=step.id, status="deleted"))
            elif step.sha256:
                _remember(draft, file)
        pair_departures(draft)
        draft.write()

    def _keep_out(self, tx: Transaction, files: Sequence[SyncedFile]) -> None:
        """Note where the files that a user has removed are now."""
        self._lease.check(tx)
        draft = Draft(tx, self._catalog, self._job)
        for file in [] if self._job.is_cancelled(tx) else files:
            record = draft.record(file.id)
            if record.removed and record.removed.sha256 != file.sha256:
                _remember(draft, record.removed)
            if not held_elsewhere(record, file.origin.folder):
                draft.put(Revision(file.id, _without_file(record).but(removed=file)), "replaced")
        pair_departures(draft)
        draft.write()


def _remember(draft: Draft, removed: SyncedFile) -> None:
    file = remembered(removed)
    draft.put(Revision(file.id, ImageRecord(removed=file)), None)


def _without_file(record: ImageRecord) -> ImageRecord:
    """An upload of the same id, which replaces the file or was to be replaced by it, stays."""
    return record.revised(lambda upload: None if upload.origin else upload).but(removed=None)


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
