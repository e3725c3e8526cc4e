"""The client's methods for jobs."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import Connection, route
from lookalike.schemas import ItemStatus, Job, JobItem, Page

OnProgress = Callable[[Job], None]


class JobError(LookalikeError):
    """A job ended `failed`, `partial` or `cancelled`. The code is `job_` and that status."""

    def __init__(self, job: Job, cause: str) -> None:
        super().__init__(f"job_{job.status}", f"Job {job.id} ended as {job.status}: {cause}")
        self.job = job
        self.args = (job, cause)


class JobMethods:
    url: str
    _connection: Connection

    def jobs(self, collection: str | None = None) -> Iterator[Job]:
        """Newest first."""
        return self._connection.pages(Page[Job], route("jobs"), collection=collection)

    def job(self, job: Job | str) -> Job:
        return self._connection.call(Job, "GET", _route(job))

    def job_items(self, job: Job | str, status: ItemStatus | None = None) -> Iterator[JobItem]:
        """What became of each file."""
        return self._connection.pages(Page[JobItem], _route(job, "items"), status=status)

    def cancel(self, job: Job | str) -> Job:
        return self._connection.call(Job, "POST", _route(job, "cancel"))

    def retry(self, job: Job | str) -> Job:
        """Run the failed files again."""
        return self._connection.call(Job, "POST", _route(job, "retry"), repeatable=False)

    def undo(self, job: Job | str, *, wait: bool = True) -> Job:
        """Take back what a job did. What has been changed since is skipped."""
        return self._start_job("POST", _route(job, "undo"), wait, repeatable=False)

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float = math.inf,
        check: bool = True,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """The job once it has ended. With `check`, one that did not succeed raises JobError."""
        deadline = time.monotonic() + timeout
        while True:
            hold = math.ceil(max(0, min(1 if on_progress else 5, deadline - time.monotonic())))
            job = self._connection.call(
                Job, "GET", _route(job), params={"wait": hold}, patient=timeout == math.inf
            )
            if on_progress:
                on_progress(job)
            if job.ended:
                break
            if time.monotonic() >= deadline:
                message = f"Job {job.id} is still {job.status} after {timeout:g} s ({job.stage})."
                raise LookalikeError("timeout", message)
        if check and job.status != "succeeded":
            raise JobError(job, self._cause(job))
        return job

    def _start_job(self, method: str, path: str, wait: bool, **options: Any) -> Job:
        job = self._connection.call(Job, method, path, **options)
        return self.wait(job) if wait else job

    def _cause(self, job: Job) -> str:
        if job.error:
            return job.error.message
        first = next(self.job_items(job, "failed"), None) if job.counts.failed else None
        if first and first.error:
            share = f"{job.counts.failed:,} of {job.counts.total:,} files failed"
            return f"{share}, such as {first.id!r} ({first.error.message})"
        return "its work was not finished."


def _route(job: Job | str, *parts: str) -> str:
    return route("jobs", job if isinstance(job, str) else job.id, *parts)
