"""`bin`."""

from functools import partial
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.schemas import BinItem
from lookalike_cli.changes import confirm_selection
from lookalike_cli.options import (
    AsCsv,
    AsJson,
    CollectionName,
    FilterText,
    NoWait,
    Yes,
    parse_filter,
    refuse,
)
from lookalike_cli.output import confirm, moment, plural, say, show_csv, show_json, show_table
from lookalike_cli.progress import conclude

_COLUMNS = ("id", "version", "reason", "left_at", "expires_at", "label", "bytes", "location", "job")


def bin(
    collection: CollectionName,
    ids: Annotated[list[str] | None, typer.Argument(help="With --restore or --add.")] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Bring back the latest version of these ids.")
    ] = False,
    versions: Annotated[
        list[int] | None, typer.Option("--version", help="With --restore: this one, as listed.")
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Move these ids, or a --filter's pictures, to the bin.")
    ] = False,
    where: FilterText = None,
    empty: Annotated[bool, typer.Option("--empty", help="Erase all that it holds.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """List the pictures that a sync, a prune, a resolve or a replacement has taken out."""
    selection = parse_filter(where)
    if restore + add + empty > 1:
        raise refuse("Give only one of --restore, --add and --empty.")
    if versions and not restore:
        raise refuse("--version goes with --restore.")
    if selection and not add:
        raise refuse("--filter goes with --add.")
    if ids and not (restore or add):
        raise refuse("Say what to do with these ids: --restore or --add.")
    if restore and not (ids or versions):
        raise refuse(
            "Give the ids to restore. `lookalike jobs JOB --undo` restores all of a job's."
        )
    if add and bool(ids) == bool(selection):
        raise refuse("Give either the ids of the pictures to move to the bin, or a --filter.")
    client = Client()
    if restore:
        job = client.restore_from_bin(collection, ids or (), versions=versions or (), wait=False)
    elif add:
        preview = partial(client.preview_removal, collection, ids or None, filter=selection)
        found = preview()
        if found.unknown:
            raise LookalikeError(
                "image_not_found", f"{collection} has no picture {found.unknown[0]}."
            )
        if selection and not yes:
            confirm_selection(f"Move {plural(found.images, 'picture')} to the bin?", found, preview)
        job = client.move_to_bin(collection, ids or None, filter=selection, wait=False)
    elif empty:
        if not (newest := next(client.bin(collection), None)):
            return say(f"The bin of {collection} is empty.")
        if not yes:
            confirm(f"Erase {_size(client, collection)} for good, with all labels?")
        job = client.empty_bin(collection, through=newest.version, wait=False)
    else:
        return _list(client, collection, as_csv=as_csv, as_json=as_json)
    return conclude(client, job, no_wait)


def _list(client: Client, collection: str, *, as_csv: bool, as_json: bool) -> None:
    items = client.bin(collection)
    if as_json:
        return show_json(list(items))
    if as_csv:
        records = (item.model_dump(mode="json") for item in items)
        return show_csv(_COLUMNS, ([record[name] for name in _COLUMNS] for record in records))
    if rows := list(map(_row, items)):
        show_table(("Id", "Version", "Label", "Reason", "Left", "Kept until"), rows)
    return say(f"The bin of {collection} holds {_size(client, collection)}.")


def _row(item: BinItem) -> tuple[object, ...]:
    until = moment(item.expires_at) if item.expires_at else "emptied"
    return item.id, item.version, item.label, item.reason, moment(item.left_at), until


def _size(client: Client, collection: str) -> str:
    count, size = client.bin_size(collection)
    return plural(count, "picture") + (f" ({decimal(size)})" if size else "")
