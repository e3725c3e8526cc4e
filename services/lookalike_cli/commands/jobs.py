"""`jobs`."""

from itertools import islice
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike.schemas import ItemStatus, Job
from lookalike_cli.options import AsJson, Yes, refuse
from lookalike_cli.output import confirm, duration, moment, say, show_csv, show_json, show_table
from lookalike_cli.progress import describe_item, follow, outcomes, report


def jobs(
    job: Annotated[str | None, typer.Argument(help="A job's id. Without one, list jobs.")] = None,
    collection: Annotated[str | None, typer.Option(help="List only this one's jobs.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many jobs to list.")] = 20,
    failures: Annotated[
        bool, typer.Option("--failures", help="List the files that failed, with the cause.")
    ] = False,
    items: Annotated[ItemStatus | None, typer.Option(help="List the files of this status.")] = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print the failures, or the --items, as CSV.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for its end, and exit 1 unless it succeeded.")
    ] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop what is not yet done.")] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Run the failed files again.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back what it did.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs; or show, wait for, cancel, retry or undo one."""
    if cancel + retry + undo > 1:
        raise refuse("Give only one of --cancel, --retry and --undo.")
    status = items or ("failed" if failures or as_csv else None)
    if job is None and (status or wait or cancel or retry or undo):
        raise refuse("Name the job, as in `lookalike jobs JOB`. `lookalike jobs` lists them.")
    client = Client()
    if job is None:
        return _list(list(islice(client.jobs(collection), limit)), as_json)

    found = client.cancel(job) if cancel else client.retry(job) if retry else client.job(job)
    if undo:
        found, wait = _undo(client, found, yes), True
    if wait:
        found = follow(client, found)
    if status:
        _list_items(client, found, status, as_csv, as_json)
    elif as_json:
        show_json(found)
    else:
        report(client, found)
        if not found.ended:
            rate = f", {found.rate:.1f} pictures a second" if found.rate else ""
            left = f", {duration(found.seconds_left)} left" if found.seconds_left else ""
            say(f"  {found.stage}: {found.progress:.0%}{rate}{left}")
    raise typer.Exit(1 if wait and found.status != "succeeded" else 0)


def _undo(client: Client, job: Job, yes: bool) -> Job:
    done = f"the {job.kind} job of {moment(job.created_at)} in {job.collection}"
    added = " What it added goes to the bin." if job.counts.indexed else ""
    confirm(f"Take back {done} ({outcomes(job) or 'no files'})?{added}", yes=yes)
    return client.undo(job, wait=False)


def _list(found: list[Job], as_json: bool) -> None:
    if as_json:
        return show_json(found)
    if not found:
        return say("There are no jobs.")
    rows = (
        (job.id, job.kind, job.collection, _state(job), outcomes(job), moment(job.created_at))
        for job in found
    )
    return show_table(("Job", "Kind", "Collection", "Status", "Files", "Created"), rows)


def _state(job: Job) -> str:
    return f"{job.status} {job.progress:.0%}" if job.status == "running" else job.status


def _list_items(client: Client, job: Job, status: ItemStatus, as_csv: bool, as_json: bool) -> None:
    items = client.job_items(job, status)
    if as_csv:
        rows = (
            (
                item.id,
                item.status,
                item.error and item.error.code,
                item.error.message if item.error else item.note,
            )
            for item in items
        )
        show_csv(("id", "status", "code", "message"), rows)
    elif as_json:
        show_json(list(items))
    else:
        for item in items:
            say(describe_item(item) if item.error or item.note else item.id)
