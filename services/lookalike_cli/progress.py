"""Shows a job as it runs, and how it ended."""

import sys
import time
from contextlib import suppress
from itertools import islice, takewhile
from typing import Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.schemas import Collection, Job, JobItem
from lookalike_cli.output import duration, note, plural, printable, say

LOG_SECONDS, ASK_SECONDS = 10, 1
SHOWN_FAILURES = 10


class Bars:
    """Named progress bars on a terminal. A log gets a line now and then instead."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._tasks: dict[str, TaskID] = {}
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bars.stop()

    def show(self, name: str, done: float, total: float, detail: str) -> None:
        if name not in self._tasks:
            self._tasks[name] = self._bars.add_task(name, detail="")
        self._bars.update(self._tasks[name], completed=done, total=total, detail=printable(detail))
        if not self._live and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            note("; ".join(f"{t.description}: {t.fields['detail']}" for t in self._bars.tasks))

    def hide(self, *names: str) -> None:
        for name in self._tasks.keys() & names:
            self._bars.remove_task(self._tasks.pop(name))


class CollectionProgress(Bars):
    """Shows each signal's model as it is fetched, and then the pictures that have the signal."""

    def show_signals(self, collection: Collection) -> None:
        for name, status in collection.signals.items():
            title = name.capitalize()
            if status.state in ("ready", "unavailable"):
                self.hide(title)
            elif status.state == "filling":
                done, total = status.images, collection.images
                self.show(title, done, total, f"{done:,}/{total:,}")
            else:
                self.show(
                    title, status.downloaded or 0, status.download_size or 1, status.explanation
                )


class JobProgress(CollectionProgress):
    """Shows a job. Given how many files an upload is `expected` to send, it shows that too."""

    def __init__(self, client: Client, expected: int = 0) -> None:
        super().__init__()
        self._client, self._expected, self._asked = client, expected, 0.0

    def __call__(self, job: Job) -> None:
        indexing = job.kind in ("ingest", "import", "sync")
        if indexing and time.monotonic() - self._asked > ASK_SECONDS:
            self._asked = time.monotonic()
            with suppress(LookalikeError):
                self.show_signals(self._client.collection(job.collection))
        found = sum(job.changes.model_dump(exclude={"kept"}).values()) if job.changes else 0
        known, total = job.counts.total, max(job.counts.total, self._expected, found)
        if self._expected:
            self.show("Sending", known, total, f"{known:,}/{total:,}")
        done = known - job.counts.queued
        details = [f"{done:,}/{total:,}"] if total else []
        # The service's estimate knows nothing of the files that are still to be sent.
        left = (total - done) / job.rate if job.rate and known < total else job.seconds_left
        if job.rate:
            details.append(f"{job.rate:.1f}/s")
        if left:
            details.append(f"{duration(left)} left")
        share = job.progress * (known / total if self._expected else 1)
        self.show("Indexing" if indexing else "Working", share, 1, ", ".join([*details, job.stage]))


def follow(client: Client, job: Job, expected: int = 0) -> Job:
    """Wait for a job, showing its progress. Ctrl-C leaves it running."""
    try:
        with JobProgress(client, expected) as progress:
            return client.wait(job, check=False, on_progress=progress)
    except KeyboardInterrupt:
        note(f"The job goes on. `lookalike jobs {job.id}` shows it, and --cancel stops it.")
        raise


def conclude(client: Client, job: Job, no_wait: bool = False, expected: int = 0) -> None:
    """Wait for a job and report it, exiting with 1 unless it succeeded."""
    if no_wait:
        return say(job.id)
    job = follow(client, job, expected)
    report(client, job)
    raise typer.Exit(0 if job.status == "succeeded" else 1)


def report(client: Client, job: Job) -> None:
    took = (job.finished_at - job.created_at).total_seconds() if job.finished_at else None
    status = job.status if took is None else f"{job.status} after {duration(took)}"
    counts = f": {outcomes(job)}" if job.counts.total else ""
    say(f"Job {job.id} ({job.kind}, {job.collection}) {status}{counts}.")
    if job.error:
        note(f"Error: {job.error.message}")
    if job.kind in ("ingest", "import") and job.counts.indexed:
        with suppress(LookalikeError):
            _warn_of_model(client.collection(job.collection))
    if job.binned:
        say(
            f"{plural(job.binned, 'picture')} went to the bin. "
            f"`lookalike jobs {job.id} --undo` takes this job back."
        )
    if job.kind in ("undo", "restore") and job.counts.skipped:
        say(f"{plural(job.counts.skipped, 'picture')} had been changed or erased since:")
        for item in islice(client.job_items(job, "skipped"), SHOWN_FAILURES):
            say(f"  {item.id}")
    if job.noted:
        say(f"{plural(job.noted, 'file')} could be read only in part:")
        lists = (client.job_items(job, status) for status in ("indexed", "updated", "unchanged"))
        noted = (item for items in lists for item in takewhile(lambda each: each.note, items))
        for item in islice(noted, SHOWN_FAILURES):
            say(f"  {describe_item(item)}")
        if job.noted > SHOWN_FAILURES:
            say(f"  `lookalike jobs {job.id} --items indexed` lists them all, before the others.")
    if job.counts.failed:
        for item in islice(client.job_items(job, "failed"), SHOWN_FAILURES):
            say(f"  {describe_item(item)}")
        if (more := job.counts.failed - SHOWN_FAILURES) > 0:
            say(f"  `lookalike jobs {job.id} --failures` lists {plural(more, 'other')} too.")


def _warn_of_model(collection: Collection) -> None:
    for name, status in collection.signals.items():
        if status.error:
            note(f"The pictures' {name} must wait, as must any search by it. {status.explanation}")


def outcomes(job: Job) -> str:
    counts = job.counts.model_dump(exclude={"total"})
    words = {"deleted": "binned"} if job.kind in ("bin", "undo", "resolve") else {}
    return ", ".join(f"{n:,} {words.get(name, name)}" for name, n in counts.items() if n)


def describe_item(item: JobItem) -> str:
    cause = item.error.message if item.error else item.note or item.status
    return cause if cause.startswith(item.id) else f"{item.id}: {cause}"
