"""`duplicates`."""

import json
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.client.duplicates import ScanWarning
from lookalike.schemas import DuplicateGroup, Image, Resolution, ScanKind
from lookalike_cli.options import AsJson, CollectionName, NoWait, Yes, refuse
from lookalike_cli.output import confirm, note, plural, say, show_csv, show_json, show_table
from lookalike_cli.progress import conclude, follow

_REFUSALS = ("picture_changed", "not_duplicates", "original_missing", "original_changed")


def duplicates(
    collection: CollectionName,
    copies: Annotated[
        bool, typer.Option("--copies", help="Look for edited copies, which are only listed.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="OTHER", help="Look for copies in this collection.")
    ] = None,
    keep_best: Annotated[
        bool, typer.Option("--keep-best", help="Erase all but the first picture of each group.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --keep-best: say what it would erase.")
    ] = False,
    no_scan: Annotated[
        bool, typer.Option("--no-scan", help="Take the latest complete scan's groups.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, a row a picture.")] = False,
    as_json: AsJson = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Scan a collection for duplicates, and list each group with the picture to keep first."""
    kind: ScanKind = "copies" if copies or against else "duplicates"
    if keep_best and kind == "copies":
        raise refuse("Copies differ from each other, so --keep-best erases only duplicates.")
    if (keep_best and no_wait) or (dry_run and not keep_best):
        raise refuse("--dry-run goes with --keep-best, and --no-wait does not.")
    client = Client()
    if not no_scan:
        job = client.scan_duplicates(collection, kind=kind, against=against, wait=False)
        if no_wait:
            return conclude(client, job, no_wait)
        client.wait(follow(client, job))  # Raises unless the scan succeeded.
    with warnings.catch_warnings(record=True, category=ScanWarning, action="always") as notices:
        groups = list(client.duplicates(collection, scan=False, kind=kind, against=against))
    if as_json:
        show_json(groups)
    elif as_csv:
        header = (
            "group",
            "id",
            "width",
            "height",
            "bytes",
            "label",
            "role",
            "collection",
            "location",
        )
        rows = _members(groups)
        show_csv(
            header,
            ((n, i.id, i.width, i.height, i.bytes, i.label, *r, i.location) for n, i, *r in rows),
        )
    else:
        _show(groups, kind)
    for notice in notices:
        note(f"There may be more. {notice.message}")
    if keep_best and groups:
        _keep_best(client, collection, groups, dry_run=dry_run, ask=not (yes or dry_run))
    return None


def _members(groups: list[DuplicateGroup]) -> Iterator[tuple[int, Image, str, str]]:
    """Each picture with its group's number, its role and its collection."""
    for number, group in enumerate(groups, 1):
        for image, home in zip(group.images, group.collections, strict=True):
            role = "keep" if image is group.images[0] else "spare"
            yield number, image, role if group.reason else "", home


def _show(groups: list[DuplicateGroup], kind: ScanKind) -> None:
    rows = [
        (n, role or home, i.location or i.id, f"{i.width} x {i.height}", decimal(i.bytes))
        for n, i, role, home in _members(groups)
    ]
    if rows:
        second = "Role" if kind == "duplicates" else "Collection"
        show_table(("Group", second, "Id", "Pixels", "Size"), rows)
    say(f"{plural(len(groups), 'group')} of {kind}, with {plural(len(rows), 'picture')}.")
    if any(image.location for group in groups for image in group.images):
        note("Files in place, shown by path, are not deleted for you. Delete them, and then sync.")


def _keep_best(
    client: Client, collection: str, groups: list[DuplicateGroup], *, dry_run: bool, ask: bool
) -> None:
    for group in groups:
        _note_fields(group)
    spares = sum(not image.location for group in groups for image in group.images[1:])
    if ask and spares and not confirm(f"Erase {plural(spares, 'spare')} from {collection}?"):
        raise typer.Abort
    done: list[Resolution] = []
    for group in groups:
        try:
            done.append(client.resolve_duplicates(collection, group, dry_run=dry_run))
        except LookalikeError as error:
            if error.code not in _REFUSALS:
                raise
            note(f"Error: {error}")
    erased = plural(sum(len(each.removed) for each in done), "spare")
    note(f"Would erase {erased}." if dry_run else f"Erased {erased}.")
    if left := sum(len(each.left) for each in done):
        note(f"Left {plural(left, 'spare')}: files that are indexed in place are never deleted.")
    raise typer.Exit(0 if len(done) == len(groups) else 1)


def _note_fields(group: DuplicateGroup) -> None:
    def spelled(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    for field, value in group.gains.items():
        note(f"{group.ids[0]} gains {field} {spelled(value)}.")
    for conflict in group.conflicts:
        for spare, value in conflict.lost.items():
            kept = f"{group.ids[0]} keeps {conflict.field} {spelled(conflict.kept)}"
            note(f"Conflict: {kept}, and {spelled(value)} is lost with {spare}.")
