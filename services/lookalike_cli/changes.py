"""Showing what has changed in a folder, and waiting for a sync."""

import json
import shlex
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import get_args

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.schemas import ChangeKind, Changes, DeletionPreview, Job
from lookalike_cli.output import confirm, note, plural, say
from lookalike_cli.progress import conclude, follow, report

EXAMPLES = 10
TITLES: dict[ChangeKind, str] = {
    "new": "New",
    "changed": "Changed",
    "moved": "Moved",
    "deleted": "Deleted",
    "kept": "Not found but kept, as their folder is away or unreadable",
    "removed": "Left out, as they were removed from the collection",
    "failed": "Would fail",
}


def show_dry_run(client: Client, job: Job) -> None:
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


def confirmed_plan(client: Client, dry_run: Callable[[], Job]) -> Job | None:
    """At a terminal, a sync's dry run, once its deletions have been shown and agreed to."""
    if not sys.stdin.isatty():
        return None
    job = follow(client, dry_run())
    if job.changes is None:
        conclude(client, job)
    elif job.changes.deleted:
        _list(client, job, "deleted", EXAMPLES)
        confirm(f"Move {plural(job.changes.deleted, 'picture')} to the bin?")
    return job


def confirm_selection(
    question: str, shown: DeletionPreview, preview: Callable[[], DeletionPreview]
) -> None:
    """A filter may come to select other pictures while the question waits."""
    confirm(question)
    now = preview() if sys.stdin.isatty() else shown
    if now.model_dump(exclude={"of"}) != shown.model_dump(exclude={"of"}):
        message = "Other pictures fit by now, so nothing was done. Run the command again."
        raise LookalikeError("collection_changing", message)


def wait_for_sync(client: Client, job: Job, *, pruned: bool) -> Job:
    """Wait for a sync, and report it."""
    job = follow(client, job)
    changes = job.changes or Changes()
    kinds = changes.model_dump(include={"new", "changed", "moved", "deleted"})
    if found := ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count):
        say(f"Found {found}.")
    report(client, job)
    if changes.deleted and not pruned:
        note(f"`lookalike sync {job.collection}` moves the deleted files' pictures to the bin.")
    if changes.kept:
        note_kept(job.collection, changes.kept, next(client.changes(job, "kept")).id)
    if job.counts.skipped > changes.skipped + changes.removed:
        note(f"Some changes were not made: `lookalike jobs {job.id} --items skipped` says why.")
    return job


def note_kept(collection: str, count: int, example: str) -> None:
    folder = shlex.quote(json.dumps({"id": {"prefix": example[: example.rfind("/") + 1]}}))
    note(
        f"Kept {plural(count, 'picture')}, such as {example}, whose folder has none of its known "
        "files, as if its disk were not mounted. If they are gone for good, delete the folder, or "
        f"move them to the bin: lookalike bin {collection} --add --filter {folder}"
    )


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
