"""`sync` and `folders`."""

from functools import partial
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike_cli.changes import confirmed_plan, show_dry_run, wait_for_sync
from lookalike_cli.options import (
    SECONDS,
    AsJson,
    CollectionName,
    NoWait,
    Yes,
    parse_seconds,
    refuse,
)
from lookalike_cli.output import confirm, plural, say, show_json, show_table
from lookalike_cli.progress import conclude, follow


def sync(
    collection: CollectionName,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the changes, and make none.")
    ] = False,
    readmit: Annotated[
        bool, typer.Option("--readmit", help="Take back files that you removed from it.")
    ] = False,
    every: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Set a schedule instead: 30m, 6h, 1d, 1w or never."),
    ] = None,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Follow what is new, changed, moved or deleted in the folders that were added --in-place.

    A deleted file's picture goes to the bin. No file is ever written, moved or deleted.
    """
    if every is not None:
        if dry_run or readmit:
            raise refuse("--every sets a schedule, and goes with neither --dry-run nor --readmit.")
        seconds = _parse_interval(every)
        Client().schedule_sync(collection, seconds)
        return say(_describe_schedule(collection, seconds))
    client = Client()

    start = partial(client.sync, collection, readmit=readmit, wait=False)
    if dry_run:
        return show_dry_run(client, start(dry_run=True))
    job = start(plan=None if yes else confirmed_plan(client, partial(start, dry_run=True)))
    if no_wait:
        return say(job.id)
    raise typer.Exit(0 if wait_for_sync(client, job, pruned=True).status == "succeeded" else 1)


def folders(
    collection: CollectionName,
    remove: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Drop this folder and its pictures. Its files stay."),
    ] = None,
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """List the folders that a collection indexes in place, or drop one."""
    client = Client()
    if remove is not None:
        confirm(f"Drop {remove}, and move its pictures to the bin?", yes=yes)
        job = follow(client, client.remove_folder(collection, remove, wait=False))
        if job.status != "succeeded":
            return conclude(client, job)
        return say(
            f"Dropped {remove}. {plural(job.binned, 'picture')} went to the bin. "
            "If you add the folder again, they get their labels back."
        )
    state = client.folders(collection)
    if as_json:
        return show_json(state)
    if not state.folders:
        return say(f"{collection} has no folders in place. `lookalike add --in-place` adds one.")
    rows = ((folder.name, folder.location, f"{folder.files:,}") for folder in state.folders)
    show_table(("Name", "Location", "Files"), rows)
    return say(_describe_schedule(collection, state.every_seconds))


def _parse_interval(text: str) -> int | None:
    if text == "never":
        return None
    if not (seconds := parse_seconds(text)):
        raise refuse("--every takes a time such as 30m, 6h, 1d or 1w, or `never`.")
    return seconds


def _describe_schedule(collection: str, seconds: int | None) -> str:
    if seconds is None:
        return f"{collection} is synced only when you run `lookalike sync`."
    unit = next(unit for unit in reversed(SECONDS) if seconds % SECONDS[unit] == 0)
    return f"{collection} is synced every {seconds // SECONDS[unit]}{unit}."
