"""A sync job's options, and the changes that it has found and then carries out."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Change, ChangeKind, Page, SyncRequest
from lookalike.schemas.base import first_page
from lookalike.storage.adding.requests import check_backlog
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import FolderRecord, Frozen, Origin
from lookalike.storage.in_place.folders import register
from lookalike.storage.layout import job_key
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore, start_job

# A dry run reads more files, and so may know that one which seems new or changed has moved.
_COVERED_BY = {"new": ("new", "changed", "moved"), "changed": ("changed", "moved")}


class SyncOptions(Frozen):
    request: SyncRequest = SyncRequest()
    added: FolderRecord | None = None
    """The folder that was registered with this sync, or on a dry run would have been."""
    replace: bool = False
    """Whether that folder may take other pictures' ids."""
    leaving: str | None = None
    """The name of a folder to drop, with its pictures. No other is looked at."""


class SyncStep(Frozen):
    """One change, with what it takes to carry it out."""

    kind: ChangeKind | Literal["unchanged"]
    id: str
    origin: Origin | None = None
    """The file as it was listed. For a deleted file, only its folder and its stored stamp."""
    sha256: str | None = None
    was: str | None = None
    was_sha256: str | None = None
    sure: bool = True
    stray: bool = False
    code: str | None = None
    reason: str | None = None
    hidden: bool = False
    """Not shown to users: it only updates what we note of a `removed` or `unchanged` file."""

    @property
    def group(self) -> str:
        return f"hidden {self.kind}" if self.hidden else self.kind


@dataclass(frozen=True)
class SyncJob:
    job: JobStore

    def options(self) -> SyncOptions:
        return SyncOptions.model_validate_json(self.job.store.redis("HGET", self.job.key, "orders"))

    def clear(self, tx: Transaction) -> None:
        tx.do("UNLINK", self._key)

    def add(self, tx: Transaction, steps: Iterable[SyncStep]) -> None:
        for step in steps:
            tx.do("ZADD", self._key, 0, _member(step))

    def discard(self, tx: Transaction, step: SyncStep) -> None:
        tx.do("ZREM", self._key, _member(step))

    def steps(self, group: str, after: str | None, limit: int) -> list[SyncStep]:
        """By id."""
        start = f"({group}\0{after}\1" if after else f"({group}\0"
        found = self.job.store.redis(
            "ZRANGE", self._key, start, f"({group}\1", "BYLEX", "LIMIT", 0, limit
        )
        return list(map(_step, found))

    def lists(self, step: SyncStep) -> bool:
        """Whether this job too has found that change, or one that does more to the same id."""
        for kind in _COVERED_BY.get(step.kind, (step.kind,)):
            ends = f"({kind}\0{step.id}\0", f"({kind}\0{step.id}\1"
            found = map(_step, self.job.store.redis("ZRANGE", self._key, *ends, "BYLEX"))
            if any(step.kind != "moved" or step.was == each.was for each in found):
                return True
        return False

    def page(self, kind: ChangeKind, cursor: str | None, limit: int) -> Page[Change]:
        steps = self.steps(kind, cursor, limit + 1)
        items = [Change(**step.model_dump(include=set(Change.model_fields))) for step in steps]
        return first_page(items, limit, lambda change: change.id)

    @property
    def _key(self) -> str:
        return job_key(self.job.id, "changes")


def accept_sync(collection: CollectionStore, options: SyncOptions) -> JobStore:
    record = collection.state().record
    if options.request.plan:
        plan = JobStore(collection.store, options.request.plan).state()
        if not (plan.uid == collection.uid and plan.dry_run and plan.changes):
            message = "`plan` must be a dry run of a sync of this collection, and have ended."
            raise LookalikeError("invalid_request", message)
    if options.leaving:
        record.folder(options.leaving)
    elif options.added or record.folders:
        check_backlog(collection.store)
    else:
        message = f"{record.name} has no folder to sync. Add one with `lookalike add --in-place`."
        raise LookalikeError("no_folders", message, 409)
    return collection.store.transact(lambda tx: start_sync(tx, collection, options), grows=True)


def start_sync(tx: Transaction, collection: CollectionStore, options: SyncOptions) -> JobStore:
    job = start_job(tx, collection, "sync")
    if not options.request.dry_run:
        if options.added:
            register(tx, collection, options.added)
        # Syncs take turns: two at once would read the same files.
        tx.do("HSET", job.key, "follows", tx.get(collection.key(), "sync") or "")
        collection.put(tx, sync=job.id, synced=str(time.time()))
    tx.do("HSET", job.key, "orders", options.model_dump_json())
    tx.do("HSET", job.key, "dry_run", int(options.request.dry_run))
    job.add_pending(tx)
    collection.lane(Work.SYNC, job.id).enqueue(tx)
    return job


def _step(member: str) -> SyncStep:
    return SyncStep.model_validate_json(member.rpartition("\0")[2])


def _member(step: SyncStep) -> str:
    return "\0".join([step.group, step.id, step.model_dump_json(exclude_defaults=True)])
