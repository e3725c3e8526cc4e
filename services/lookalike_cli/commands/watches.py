"""`watches`, `alerts` and `webhooks`."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Annotated, cast

import typer
from pydantic_core import to_jsonable_python

from lookalike.client import Client
from lookalike.schemas import EventType, Part
from lookalike_cli.options import AsCsv, AsJson, CollectionName, refuse
from lookalike_cli.output import note, plural, say, show_csv, show_json, show_table


def watches(
    collection: CollectionName,
    name: Annotated[str | None, typer.Argument(help="With --against or --delete.")] = None,
    against: Annotated[
        str | None, typer.Option(help="Screen new pictures against this collection.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it, with its alerts.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List a collection's watches; set or delete one."""
    if bool(against) + delete != bool(name):
        raise refuse("Give a watch's name, and either --against LIST or --delete.")
    client = Client()
    if name and delete:
        client.delete_watch(collection, name)
        return say(f"Deleted the watch {name}.")
    if name and against:
        client.watch(collection, name, against=against)
    columns = ("name", "against", "list_missing", "waiting", "failed", "created_at")
    return _list(client.watches(collection), columns, "watches", as_csv=as_csv, as_json=as_json)


def alerts(
    collection: CollectionName,
    after: Annotated[int | None, typer.Option(min=0, help="Only those after this number.")] = None,
    watch: Annotated[str | None, typer.Option(help="Only those of this watch.")] = None,
    dismiss: Annotated[
        list[int] | None, typer.Option(metavar="NUMBER", help="Dismiss this one. Repeatable.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List the pictures that a watch has found, oldest first, or dismiss some."""
    client = Client()
    if dismiss:
        for number in dismiss:
            client.dismiss_alert(collection, number)
        return say(f"Dismissed {plural(len(dismiss), 'alert')}.")
    found = client.alerts(collection, after=after, watch=watch)
    listed = ("against", "listed.id", "listed.part")
    columns = ("number", "id", "part", "verdict", "score", *listed, "watch", "raised_at")
    noun = f"alerts after number {after}" if after else "alerts"
    return _list(found, columns, noun, as_csv=as_csv, as_json=as_json)


def webhooks(
    add: Annotated[str | None, typer.Option(metavar="URL", help="Send events there.")] = None,
    events: Annotated[str, typer.Option(help="With --add: which.")] = "alert,job",
    delete: Annotated[str | None, typer.Option(metavar="ID", help="Delete this one.")] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List the webhooks and their failures; add or delete one."""
    if add and delete:
        raise refuse("Give only one of --add and --delete.")
    client = Client()
    if delete:
        client.delete_webhook(delete)
        return say(f"Deleted the webhook {delete}.")
    if add:
        webhook = client.create_webhook(add, cast(list[EventType], events.split(",")))
        note(f"Added the webhook {webhook.id}. Its secret is shown this once:")
        return show_json(webhook) if as_json else say(webhook.secret)
    found = client.webhooks()
    for each in found:
        if each.disabled:
            note(
                f"The webhook {each.id} is disabled, since its receiver answered 410. "
                "To get it going again, --delete it and --add it anew, which gives a new secret."
            )
    counts = ("pending", "delivered", "failures", "given_up")
    columns = ("id", "url", "disabled", *counts, "last_error")
    return _list(found, columns, "webhooks", as_csv=as_csv, as_json=as_json)


def _list(
    items: Iterable[object], columns: Sequence[str], noun: str, *, as_csv: bool, as_json: bool
) -> None:
    if as_json:
        return show_json(list(items))
    rows = [
        [str(cell) if isinstance(cell, Part) else to_jsonable_python(cell) for cell in row]
        for row in map(attrgetter(*columns), items)
    ]
    if as_csv:
        return show_csv(columns, rows)
    header = [name.replace("_", " ").replace(".", " ").capitalize() for name in columns]
    return show_table(header, rows) if rows else say(f"There are no {noun}.")
