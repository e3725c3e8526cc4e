"""Jobs."""

import time
from operator import attrgetter

from pydantic import BaseModel, Field

from lookalike.schemas import (
    Change,
    ChangeKind,
    CollectionName,
    ExpectedFiles,
    ItemStatus,
    Job,
    JobItem,
    Page,
    UnsentFile,
)
from lookalike.schemas.base import first_page
from lookalike.storage.adding.bin_requests import accept_undo
from lookalike.storage.adding.requests import cancel_job, retry_job
from lookalike.storage.adding.unsent import expect_files, list_unsent
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.in_place.syncs import SyncJob
from lookalike.storage.work.jobs import JobStore, list_jobs
from lookalike_gateway.context import caller, collection_store, started, store
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import Paging, Routes

routes = Routes("jobs")

_id = attrgetter("id")

_MAX_WAIT_SECONDS, _POLL_SECONDS = 300, 0.1


class JobPath(BaseModel):
    job: str


class JobListing(Paging):
    collection: CollectionName | None = None


class Waiting(BaseModel):
    wait: float = Field(0, ge=0, description="Seconds to wait for its end; at most 300 are used.")


class ItemListing(Paging):
    status: ItemStatus | None = None


class ChangeListing(Paging):
    kind: ChangeKind


@routes("GET /v1/jobs", "write", Page[Job])
def get_jobs(query: JobListing) -> Page[Job]:
    """List jobs, newest first."""
    if query.collection:
        require_scope(query.collection)
    if not (names := [query.collection] if query.collection else caller().collections):
        return list_jobs(store(), None, query.cursor, query.limit)
    uids = collection_uids(store())
    found = (CollectionStore(store(), uids[name]) for name in uids.keys() & names)
    jobs = [j for c in found for j in list_jobs(store(), c, query.cursor, query.limit + 1).items]
    return first_page(sorted(jobs, key=_id, reverse=True), query.limit, _id)


@routes("GET /v1/jobs/<job>", "write", Job)
def get_job(path: JobPath, query: Waiting) -> Job:
    """A job's status."""
    job, deadline = _find(path), time.monotonic() + min(query.wait, _MAX_WAIT_SECONDS)
    while not (state := job.state()).ended and time.monotonic() < deadline:
        # A young job is polled more often, so that polling adds at most 5% to its time.
        time.sleep(min(_POLL_SECONDS, max(0.01, (time.time() - state.created) / 20)))
    return state.describe()


@routes("GET /v1/jobs/<job>/items", "write", Page[JobItem])
def get_items(path: JobPath, query: ItemListing) -> Page[JobItem]:
    """List each file's outcome."""
    return _find(path).page(query.status, query.cursor, query.limit)


@routes("POST /v1/jobs/<job>/unsent", "write", Job, json=ExpectedFiles)
def name_unsent(path: JobPath) -> Job:
    """Name the files that an open upload is still to get, so that it knows if it breaks off."""
    expect_files(job := _find(path), json_body(ExpectedFiles).ids)
    return job.state().describe()


@routes("GET /v1/jobs/<job>/unsent", "write", Page[UnsentFile])
def get_unsent(path: JobPath, query: Paging) -> Page[UnsentFile]:
    """List the files that were expected and have not come."""
    return list_unsent(_find(path), query.cursor, query.limit)


@routes("GET /v1/jobs/<job>/changes", "write", Page[Change])
def get_changes(path: JobPath, query: ChangeListing) -> Page[Change]:
    """List what a sync has found of one kind."""
    return SyncJob(_find(path)).page(query.kind, query.cursor, query.limit)


@routes("POST /v1/jobs/<job>/cancel", "write", Job, 202)
def cancel(path: JobPath) -> Job:
    """Stop what has not been done."""
    cancel_job(job := _find(path))
    return started(job)


@routes("POST /v1/jobs/<job>/retry", "write", Job, 202)
def retry(path: JobPath) -> Job:
    """Run the failed files again."""
    retry_job(job := _find(path))
    return started(job)


@routes("POST /v1/jobs/<job>/undo", "write", Job, 202)
def undo(path: JobPath) -> Job:
    """Take back what a job did, as a new job. What has been changed since stays as it is."""
    job = _find(path)
    return started(accept_undo(collection_store(job.state().collection), job))


def _find(path: JobPath) -> JobStore:
    job = JobStore(store(), path.job)
    require_scope(job.state().collection)
    return job
