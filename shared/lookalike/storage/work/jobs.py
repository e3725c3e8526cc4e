"""Jobs, and the outcome of each file in them.

A job's status is never stored. It follows from its counters, which change in the same transactions
as the work that they count, so a job cannot be left unfinished or miscounted by a crash.
"""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from pydantic import Json

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    Changes,
    Counts,
    Error,
    ItemStatus,
    Job,
    JobItem,
    JobKind,
    JobStatus,
    Metadata,
    Page,
)
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord, Frozen, Origin
from lookalike.storage.layout import COUNTERS, JOBS, UNREPORTED, digest, job_key
from lookalike.storage.ledger import Work
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Reader, Transaction
from lookalike.storage.webhooks.records import Event, emit

_COUNTED_JOBS = 32

_POLLED_JOBS = 500
CANCELLED = Error(code="cancelled", message="The job was cancelled.")
# Put before an id, it sorts an item with a note ahead of the others.
_NOTED = "\0"


class Landing(Frozen):
    """What an undo needs to know of a picture that a job has indexed."""

    identity: int
    replaced: bool = False
    """It put another picture in the bin."""
    moved_from: str | None = None
    origin: Origin | None = None
    """Where it lay under that id."""


class FileOutcome(Frozen):
    """A file's outcome within a job."""

    id: str
    status: str
    """A public status, or `unmatched`: a manifest's row whose file may yet come."""
    error: Error | None = None
    note: str | None = None
    sha256: str | None = None
    fields: Metadata | None = None
    landing: Landing | None = None
    identity: int | None = None
    """Of the picture that was `updated`. By this an undo finds it under any later id."""


class JobState(Counts):
    """A job's hash in Redis. Times are seconds since 1970."""

    id: str
    kind: JobKind
    collection: str
    uid: str
    created: float
    touched: float
    started: float | None = None
    open_until: float | None = None
    cancelled: float | None = None
    error: Json[Error] | None = None
    stage: str | None = None
    dry_run: bool = False
    changes: Json[Changes] | None = None
    planned: int = 0
    """Steps of work ever planned: files, bundles, pictures to encode."""
    pending: int = 0
    """Steps not yet done."""
    waiting: int = 0
    """Those of them that wait for the collection's first model."""
    unmatched: int = 0
    unsent: int = 0
    noted: int = 0
    binned: int = 0
    selected: int | None = None
    labels_from_folders: bool = False
    continued_by: str | None = None

    @property
    def is_open(self) -> bool:
        return self.open_until is not None and self.open_until > time.time()

    @property
    def ended(self) -> bool:
        return bool(self.cancelled) or not (self.is_open or self.pending)

    @property
    def is_adding(self) -> bool:
        kinds = ("ingest", "import", "sync", "restore", "undo", "rebuild")
        return self.kind in kinds and not self.dry_run

    @property
    def is_reversible(self) -> bool:
        kinds = ("ingest", "import", "sync", "bin", "restore", "resolve", "label", "undo")
        return self.kind in kinds and not self.dry_run

    def describe(self) -> Job:
        counts = self._counts()
        status = self._status(counts)
        finished = self.cancelled or max(self.touched, self.open_until or 0)
        done = self.planned - self.pending
        seconds = (finished if self.ended else time.time()) - (self.started or self.created)
        rate = (done + self.waiting) / seconds if self.planned > 1 and seconds > 0 else 0
        changed, error = counts.indexed + counts.updated + counts.deleted, self.error
        if status == "failed" and not error:
            error = Error(
                code="all_files_failed", message="Every file failed; see the job's items."
            )
        return Job(
            id=self.id,
            kind=self.kind,
            collection=self.collection,
            status=status,
            stage=self._stage(),
            counts=counts,
            dry_run=self.dry_run,
            changes=self.changes,
            unsent=self.unsent,
            noted=self.noted,
            binned=self.binned,
            undoable=self.ended and self.is_reversible and changed > 0,
            selected=self.selected,
            labels_from_folders=self.labels_from_folders,
            continued_by=self.continued_by,
            progress=1 if self.ended else done / max(self.planned, 1),
            rate=round(rate, 2) or None,
            seconds_left=round(self.pending / rate, 1) if rate and not self.ended else None,
            created_at=_time(self.created),
            started_at=_time(self.started or finished) if self.started or self.ended else None,
            finished_at=_time(finished) if self.ended else None,
            error=error,
        )

    def _counts(self) -> Counts:
        counts = Counts(**self.model_dump(include=set(Counts.model_fields)))
        if self.ended:
            counts.failed += self.unmatched
            # Those of a cancelled job, which can no longer be indexed.
            counts.skipped, counts.queued = counts.skipped + counts.queued, 0
        else:
            counts.queued += self.unmatched
        return counts

    def _status(self, counts: Counts) -> JobStatus:
        if self.cancelled:
            return "cancelled"
        if not self.ended:
            return "running" if self.started else "queued"
        # A retraining lists only the pictures that it passed over.
        none_left = counts.failed + counts.skipped == counts.total and self.kind != "retrain"
        if self.error or (counts.failed and none_left):
            return "failed"
        return "partial" if counts.failed or self.unsent else "succeeded"

    def _stage(self) -> str:
        if self.ended:
            return "done"
        if self.waiting and self.waiting == self.pending and not self.is_open:
            return "learning the first model"
        return self.stage or ("receiving" if self.is_open and not self.pending else "queued")


@dataclass(frozen=True)
class JobStore:
    """Where one job is kept."""

    store: Store
    id: str

    @property
    def key(self) -> str:
        return job_key(self.id, "state")

    def state(self) -> JobState:
        fields = self.store.redis.fields(self.key)
        if "id" not in fields:
            raise LookalikeError("job_not_found", "There is no such job. It may have expired.")
        return JobState.model_validate(fields)

    def is_cancelled(self, tx: Reader) -> bool:
        return tx.get(self.key, "cancelled") is not None

    def cancel(self, tx: Transaction) -> None:
        tx.do("HSETNX", self.key, "cancelled", time.time())

    def add_pending(self, tx: Transaction, steps: int = 1) -> None:
        tx.do("HINCRBY", self.key, "planned", steps)
        tx.do("HINCRBY", self.key, "pending", steps)

    def complete(self, tx: Transaction, steps: int = 1, error: Error | None = None) -> None:
        tx.do("HINCRBY", self.key, "pending", -steps)
        tx.do("HSET", self.key, "touched", time.time())
        if error:
            tx.do("HSET", self.key, "error", error.model_dump_json())

    def report(self, tx: Transaction, stage: str, since: float | None = None) -> None:
        tx.do("HSETNX", self.key, "started", since or time.time())
        tx.do("HSET", self.key, "stage", stage)

    def hold_open(self, tx: Transaction) -> None:
        """Let further requests join, for a while. One that was abandoned opens again."""
        if self.is_cancelled(tx) or tx.get(self.key, "closed"):
            raise LookalikeError("job_closed", f"Job {self.id} takes no more files.")
        until = time.time() + self.store.settings.open_job_seconds
        tx.do("HSET", self.key, "open_until", until, "touched", time.time())

    def close(self, tx: Transaction) -> None:
        if not tx.get(self.key, "closed"):
            tx.do("HSET", self.key, "closed", 1, "touched", time.time())
            tx.do("HDEL", self.key, "open_until")

    def items(self, tx: Reader, keys: Sequence[str]) -> list[FileOutcome | None]:
        found = tx.read(job_key(self.id, "items"), keys)
        return [FileOutcome.model_validate_json(text) if text else None for text in found]

    def record(self, tx: Transaction, item: FileOutcome, key: str | None = None) -> None:
        """Set a file's outcome, and with it the counters. It is stored under `key`, or its id."""
        key = key or item.id
        (before,) = self.items(tx, [key])
        order = job_key(self.id, "order")
        if before:
            tx.do("ZREM", order, _rank(before, key))
        tx.do("ZADD", order, 0, _rank(item, key))
        tx.do("HINCRBY", self.key, before.status if before else "total", -1 if before else 1)
        tx.do("HINCRBY", self.key, item.status, 1)
        if noted := bool(item.note) - bool(before and before.note):
            tx.do("HINCRBY", self.key, "noted", noted)
        tx.set(job_key(self.id, "items"), key, item.model_dump_json(exclude_none=True))
        # Only a queued file counts as a step. Unchanged files would inflate the rate.
        was_queued = before is not None and before.status == "queued"
        if item.status == "queued":
            self.add_pending(tx, int(not was_queued))
        else:
            self.complete(tx, int(was_queued))
        if item.status == "failed":
            tx.do("HINCRBY", COUNTERS, "failed_files", 1)

    def tally(self, tx: Transaction, **counts: int) -> None:
        """Count files by outcome that get no item, as the many that a sync leaves alone."""
        for status, count in counts.items():
            tx.do("HINCRBY", self.key, status, count)
            tx.do("HINCRBY", self.key, "total", count)

    def page(self, status: ItemStatus | None, cursor: str | None, limit: int) -> Page[JobItem]:
        items, cursor = self.outcomes(status, cursor, limit)
        shown = [JobItem.model_validate(dict(item, status=_shown(item))) for item in items]
        return Page(items=shown, next_cursor=cursor)

    def outcomes(
        self, status: ItemStatus | None, cursor: str | None, limit: int
    ) -> tuple[list[FileOutcome], str | None]:
        """By status and id, with the cursor to go on from. Those with a note lead their status."""
        # What a cancelled job has queued counts as skipped. The two statuses are adjacent.
        cancelled = self.is_cancelled(self.store.reader)
        if cancelled and status == "queued":
            return [], None
        lowest = "queued" if cancelled and status == "skipped" else status
        first, last = (f"[{lowest}\0", f"({status}\1") if status else ("-", "+")
        start = f"({cursor}" if cursor and cursor >= (lowest or "") else first
        order = job_key(self.id, "order")
        ranks = self.store.redis("ZRANGE", order, start, last, "BYLEX", "LIMIT", 0, limit + 1)
        keys = [rank.partition("\0")[2].removeprefix(_NOTED) for rank in ranks[:limit]]
        items = [
            item.but(status="skipped", error=CANCELLED)
            if cancelled and item.status == "queued"
            else item
            for item in filter(None, self.items(self.store.reader, keys))
        ]
        return items, ranks[limit - 1] if len(ranks) > limit else None

    def enlist(self, tx: Transaction, collection: CollectionStore) -> None:
        """List it, until it expires."""
        tx.do("ZADD", JOBS, 0, self.id)
        tx.do("ZADD", collection.key("jobs"), 0, self.id)
        retention = self.store.settings.job_retention_seconds
        collection.lane(Work.EXPIRE).enqueue(tx, [self.id], retention)

    def forget(self, tx: Transaction, collection: CollectionStore) -> None:
        tx.do("UNLINK", self.key, job_key(self.id, "items"), job_key(self.id, "order"))
        tx.do("UNLINK", job_key(self.id, "unsent"), job_key(self.id, "changes"))
        tx.do("UNLINK", job_key(self.id, "sidecars"), job_key(self.id, "stems"))
        tx.do("ZREM", JOBS, self.id)
        tx.do("SREM", UNREPORTED, self.id)
        tx.do("ZREM", collection.key("jobs"), self.id)
        tx.do("SREM", collection.key("active"), self.id)


def start_job(tx: Transaction, collection: CollectionStore, kind: JobKind) -> JobStore:
    """A new job. It has ended at once unless the same transaction opens it or adds a step."""
    collection.check(tx)
    name = CollectionRecord.model_validate_json(tx.get(collection.key(), "record") or "").name
    job = new_job(tx, collection, name, kind)
    activate(tx, collection, job)
    return job


def new_job(tx: Transaction, collection: CollectionStore, name: str, kind: JobKind) -> JobStore:
    """A job that is listed but not active. Redis need not have the collection."""
    created = time.time()
    # Ids sort by age, so that a list of jobs needs nothing else.
    job = JobStore(collection.store, f"{int(created * 1000):011x}{secrets.token_hex(5)}")
    tx.do("HSET", job.key, "id", job.id, "kind", kind, "collection", name, "uid", collection.uid)
    tx.do("HSET", job.key, "created", created, "touched", created)
    job.enlist(tx, collection)
    tx.do("SADD", UNREPORTED, job.id)
    return job


def activate(tx: Transaction, collection: CollectionStore, job: JobStore) -> None:
    """The collection is not idle until this job ends, and may try a failed build again."""
    collection.put(tx, error=None)
    tx.do("SADD", collection.key("active"), job.id)
    tx.do("SADD", UNREPORTED, job.id)
    collection.lane(Work.PLAN).enqueue(tx)


def active_jobs(collection: CollectionStore) -> list[JobState]:
    ids = collection.store.redis("SMEMBERS", collection.key("active"))
    return [JobStore(collection.store, job).state() for job in ids]


def queued_files(collection: CollectionStore) -> int:
    """At least this many are still being added. Few jobs are read, since every query asks."""
    redis = collection.store.redis
    ids = redis("SRANDMEMBER", collection.key("active"), _COUNTED_JOBS)
    found = map(pairs, redis.pipeline(*(["HGETALL", job_key(job, "state")] for job in ids)))
    jobs = [JobState.model_validate(fields) for fields in found if "id" in fields]
    return sum(job.queued for job in jobs if job.is_adding and not job.ended)


def retire(tx: Transaction, collection: CollectionStore, job: JobState) -> None:
    """Take an ended job off the active list, unless it has just begun again."""
    if _is_unchanged(tx, job):
        tx.do("SREM", collection.key("active"), job.id)
        tx.do("UNLINK", job_key(job.id, "sidecars"), job_key(job.id, "stems"))


def report_ended_jobs(store: Store) -> None:
    """Give one event for each end of a job.

    This polls, since a job that is left open ends with no write at all. It takes a sample, so that
    a long queue of jobs makes the events later, and not each call longer.
    """

    def report(job: JobState, tx: Transaction) -> None:
        if tx.ask("SISMEMBER", UNREPORTED, job.id) and _is_unchanged(tx, job):
            tx.do("SREM", UNREPORTED, job.id)
            ended = job.describe()
            assert ended.finished_at
            event_id = f"job_{digest(f'{job.id} {ended.finished_at}')}"
            emit(tx, store, [Event(id=event_id, type="job", at=ended.finished_at, job=ended)])

    keys = [job_key(job, "state") for job in store.redis("SRANDMEMBER", UNREPORTED, _POLLED_JOBS)]
    for fields in map(pairs, store.redis.pipeline(*(("HGETALL", key) for key in keys))):
        if "id" in fields and (job := JobState.model_validate(fields)).ended:
            store.transact(partial(report, job))


def _is_unchanged(tx: Transaction, job: JobState) -> bool:
    planned, open_until = tx.read(job_key(job.id, "state"), ["planned", "open_until"])
    return int(planned or 0) == job.planned and float(open_until or 0) == (job.open_until or 0)


def list_jobs(
    store: Store, collection: CollectionStore | None, cursor: str | None, limit: int
) -> Page[Job]:
    """Newest first."""
    key, start = collection.key("jobs") if collection else JOBS, f"({cursor}" if cursor else "+"
    ids = store.redis("ZRANGE", key, start, "-", "BYLEX", "REV", "LIMIT", 0, limit + 1)
    found = [store.redis.fields(job_key(job, "state")) for job in ids[:limit]]
    return Page(
        items=[JobState.model_validate(fields).describe() for fields in found if "id" in fields],
        next_cursor=ids[limit - 1] if len(ids) > limit else None,
    )


def _shown(item: FileOutcome) -> str:
    return "failed" if item.status == "unmatched" else item.status


def _rank(item: FileOutcome, key: str) -> str:
    return f"{_shown(item)}\0{_NOTED if item.note else ''}{key}"


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
