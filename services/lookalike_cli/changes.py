"""Showing what has changed in a folder, and seeing a sync through."""

import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import get_args

import typer

from lookalike.client import Client
from lookalike.schemas import ChangeKind, Changes, Job
from lookalike_cli.output import confirm, note, plural, say
from lookalike_cli.progress import conclude, follow, report

EXAMPLES = 10
TITLES: dict[ChangeKind, str] = {
    "new": "New",
    "changed": "Changed",
    "moved": "Moved",
    "deleted": "Deleted",
    "kept": "Not found but kept, as their folder is missing, empty or unreadable",
    "removed": "Left out, as they were removed from the collection",
    "failed": "Would fail",
}


def rehearse(client: Client, job: Job) -> None:
    """Wait for a dry run, and list each kind of change. A pipe gets every line."""
    job = follow(client, job)
    if job.changes is None:
        return conclude(client, job)
    most = EXAMPLES if sys.stdout.isatty() else None
    for kind in get_args(ChangeKind):
        _list(client, job, kind, most)
    say(f"Unchanged: {job.changes.unchanged:,}")
    if job.changes.skipped:
        say(f"Skipped, as they are not pictures: {job.changes.skipped:,}")
    return say("This was a dry run: nothing has changed.")


def ask_before_pruning(client: Client, start: Callable[[bool], Job]) -> None:
    """`start` begins a sync, or its dry run. Only a terminal is asked."""
    if sys.stdin.isatty():
        job = follow(client, start(True))
        if job.changes and job.changes.deleted:
            _list(client, job, "deleted", EXAMPLES)
            pictures = plural(job.changes.deleted, "picture")
            if not confirm(f"Drop {pictures}, with labels and metadata, from the collection?"):
                raise typer.Abort


def see_through(client: Client, job: Job, *, pruned: bool) -> Job:
    """Wait for a sync, and report it."""
    job = follow(client, job)
    changes = job.changes or Changes()
    kinds = changes.model_dump(include={"new", "changed", "moved", "deleted"})
    if found := ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count):
        say(f"Found {found}.")
    report(client, job)
    if changes.deleted and not pruned:
        note(f"`lookalike sync {job.collection}` drops the pictures of the deleted files.")
    if changes.kept:
        note(
            f"Kept {plural(changes.kept, 'picture')} whose folder is missing, empty or "
            f"unreadable, such as {next(client.changes(job, 'kept')).id}."
        )
        if not changes.failed:
            note("If that folder is meant to be empty, delete it and sync again.")
    return job


def show_some(title: str, count: int, lines: Iterable[str], most: int | None = EXAMPLES) -> None:
    if count:
        say(f"{title}: {count:,}")
        for line in islice(lines, most):
            say(f"  {line}")
        if most and count > most:
            say(f"  and {count - most:,} more")


def _list(client: Client, job: Job, kind: ChangeKind, most: int | None) -> None:
    lines = (
        f"{each.was} -> {each.id}" if each.was else ": ".join(filter(None, [each.id, each.reason]))
        for each in client.changes(job, kind)
    )
    show_some(TITLES[kind], getattr(job.changes, kind), lines, most)
