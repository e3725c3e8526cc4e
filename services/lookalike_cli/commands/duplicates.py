"""`duplicates`."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.client import Client
from lookalike.client.duplicates import ScanWarning
from lookalike.schemas import DuplicateGroup, Image, Resolution, ScanKind
from lookalike_cli.options import AsJson, CollectionName, NoWait, Yes, refuse
from lookalike_cli.output import confirm, note, plural, say, show_csv, show_json, show_table
from lookalike_cli.progress import conclude, follow

_COLUMNS = ("group", "id", "width", "height", "bytes", "label", "role", "collection", "location")


def duplicates(
    collection: CollectionName,
    copies: Annotated[
        bool, typer.Option("--copies", help="Look for edited copies, which are only listed.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="OTHER", help="Look for copies in this collection.")
    ] = None,
    keep_best: Annotated[
        bool, typer.Option("--keep-best", help="Move every certain spare to the bin.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --keep-best: say what it would do.")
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
        raise refuse("Copies differ from each other, so --keep-best takes only duplicates.")
    if (keep_best and no_wait) or (dry_run and not keep_best):
        raise refuse("--dry-run goes with --keep-best, and --no-wait does not.")
    client = Client()
    if not no_scan:
        job = client.scan_duplicates(collection, kind=kind, against=against, wait=False)
        if no_wait:
            return say(job.id)
        client.wait(follow(client, job))  # Raises unless the scan succeeded.
    # Asked first: if another scan ends in between, the service refuses to resolve this one.
    scan = client.complete_scan(collection) if keep_best else None
    with warnings.catch_warnings(record=True, category=ScanWarning, action="always") as notices:
        groups = list(client.duplicates(collection, scan=False, kind=kind, against=against))
    if as_json:
        show_json(groups)
    elif as_csv:
        show_csv((*_COLUMNS, "doubt", "score"), _records(groups))
    else:
        _show(groups, kind)
    for notice in notices:
        note(f"There may be more. {notice.message}")
    if scan and groups:
        _keep_best(client, collection, scan, groups, dry_run=dry_run, yes=yes)
    return None


def _records(groups: list[DuplicateGroup]) -> Iterator[tuple[object, ...]]:
    for number, image, role, home in _members(groups):
        size, group = (image.width, image.height, image.bytes), groups[number - 1]
        more = (
            (None, None)
            if image is group.images[0]
            else (group.doubts.get(image.id), group.scores.get(image.id))
        )
        yield number, image.id, *size, image.label, role, home, image.location, *more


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
    for spare, doubt in (each for group in groups for each in group.doubts.items()):
        say(f"In doubt: {spare}. {doubt}")
    say(f"{plural(len(groups), 'group')} of {kind}, with {plural(len(rows), 'picture')}.")
    if any(image.location for group in groups for image in group.images):
        note(
            "Files in place, shown by path, are not deleted for you. "
            "Delete the spares that are not in doubt, and then sync."
        )


def _keep_best(
    client: Client,
    collection: str,
    scan: str,
    groups: list[DuplicateGroup],
    *,
    dry_run: bool,
    yes: bool,
) -> None:
    taken = in_place = 0
    for group in groups:
        certain = [image for image in group.images[1:] if image.id not in group.doubts]
        if certain and group.doubts and (group.gains or group.conflicts):
            # The group's own list counts in the fields of the spares that stay.
            without = group.model_copy(update={"images": [group.images[0], *certain]})
            _note_fields(group.ids[0], client.resolve_duplicates(collection, without, dry_run=True))
        elif certain:
            _note_fields(group.ids[0], group)
        taken += sum(not image.location for image in certain)
        in_place += sum(bool(image.location) for image in certain)
    if doubtful := sum(len(group.doubts) for group in groups):
        note(f"Leaving {plural(doubtful, 'spare')} in doubt. The web page shows each group.")
    if in_place:
        note(f"Leaving {plural(in_place, 'spare')} in place: such files are never deleted.")
    if dry_run:
        return note(f"Would move {plural(taken, 'spare')} to the bin.")
    if taken:
        confirm(f"Move {plural(taken, 'spare')} of {collection} to the bin?", yes=yes)
    with redirect_stdout(sys.stderr):  # Standard output has the groups, perhaps as JSON.
        return conclude(client, client.resolve_all_duplicates(collection, scan, wait=False))


def _note_fields(kept_id: str, group: DuplicateGroup | Resolution) -> None:
    def spelled(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    for field, value in group.gains.items():
        note(f"{kept_id} gains {field} {spelled(value)}.")
    for conflict in group.conflicts:
        for spare, value in conflict.lost.items():
            kept = f"{kept_id} keeps {conflict.field} {spelled(conflict.kept)}"
            note(f"Conflict: {kept}, and {spelled(value)} goes to the bin with {spare}.")
