"""`keys`, `share`, `shares` and `sessions`."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

import typer

from lookalike.api.names import Role
from lookalike.client import Client
from lookalike.schemas import Key
from lookalike_cli.options import (
    AsCsv,
    AsJson,
    CollectionName,
    FilterText,
    parse_filter,
    parse_seconds,
    refuse,
)
from lookalike_cli.output import moment, note, plural, say, show_csv, show_json, show_table

Expires = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="After 12h, 30d or 2w, or at a date such as 2031-07-14."),
]

keys = typer.Typer()
sessions = typer.Typer()


@keys.callback(invoke_without_command=True)
def _keys(context: typer.Context, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """Make, list and revoke API keys. With no command, list them."""
    if context.invoked_subcommand is None:
        list_keys(as_json, as_csv)


@keys.command("list")
def list_keys(as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """List the keys and shares, without their secrets."""
    none = "There are no keys but the admin's. `lookalike keys create` makes one."
    _show_keys(list(Client().keys()), none, as_json, as_csv)


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "",
    role: Annotated[Role, typer.Option(help="What it may do.")] = "search",
    collection: Annotated[
        list[str] | None, typer.Option(help="Limit it to this collection. Repeatable.")
    ] = None,
    filter_text: FilterText = None,
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print its secret. With a filter it sees only the pictures that pass."""
    conditions, ends = parse_filter(filter_text), _parse_expiry(expires)
    key = Client().create_key(
        name, role=role, collections=collection or None, filter=conditions, expires_at=ends
    )
    if as_json:
        return show_json(key)
    note(f"Made the {key.role} key {key.id}. Its secret is shown this once:")
    return say(key.key)


@keys.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID", help="From the list.")]) -> None:
    """Make a key stop working."""
    Client().revoke_key(key_id)
    say(f"Revoked {key_id}.")


def share(
    collection: CollectionName,
    ids: Annotated[list[str] | None, typer.Argument(help="The pictures, or give --filter.")] = None,
    filter_text: FilterText = None,
    name: Annotated[str, typer.Option(help="What the share is for.")] = "",
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Print a link that shows some pictures, and no others. It works for 30 days by default."""
    conditions, ends = parse_filter(filter_text), _parse_expiry(expires)
    made = Client().share(collection, ids or None, filter=conditions, name=name, expires_at=ends)
    if as_json:
        return show_json(made)
    note(f"Made the share {made.id}, until {moment(made.expires_at)}. Its link is shown this once:")
    return say(made.url)


def shares(
    collection: CollectionName,
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="End this share.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List a collection's shares, or end one."""
    if revoke:
        Client().revoke_share(collection, revoke)
        return say(f"Revoked {revoke}.")
    return _show_keys(list(Client().shares(collection)), "Nothing is shared.", as_json, as_csv)


@sessions.callback(invoke_without_command=True)
def _sessions(context: typer.Context, as_json: AsJson = False) -> None:
    """List the browsers that are signed in, or sign them out. With no command, list them."""
    if context.invoked_subcommand is None:
        list_sessions(as_json)


@sessions.command("list")
def list_sessions(as_json: AsJson = False) -> None:
    """List the sessions, oldest first."""
    found = sorted(Client().sessions(), key=lambda session: session.created_at)
    if as_json:
        return show_json(found)
    if not found:
        return say("No browser is signed in.")
    rows = (
        (s.id, s.key, s.role, s.collection or "all", moment(s.created_at), moment(s.expires_at))
        for s in found
    )
    return show_table(("Id", "Key", "Role", "Collection", "Signed in", "Ends"), rows)


@sessions.command("revoke")
def revoke_session(
    session: Annotated[str | None, typer.Argument(metavar="ID", help="From the list.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Sign every browser out.")] = False,
) -> None:
    """End a session."""
    if every == (session is not None):
        raise refuse("Give a session's id, or --all.")
    if session is None:
        Client().revoke_all_sessions()
        return say("Every browser is signed out.")
    Client().revoke_session(session)
    return say(f"Revoked {session}.")


def _show_keys(found: Sequence[Key], none: str, as_json: bool, as_csv: bool) -> None:
    if as_json:
        return show_json(found)
    if not (found or as_csv):
        return say(none)
    header = ("Id", "Name", "Role", "Collections", "Filter", "Created", "Ends")
    rows = []
    for key in found:
        chosen = plural(key.images, "picture") if key.images else ""
        conditions = json.dumps(key.filter, ensure_ascii=False) if key.filter else chosen
        sees = " ".join(key.collections or ["all"]), conditions
        rows += [
            (key.id, key.name, key.role, *sees, moment(key.created_at), moment(key.expires_at))
        ]
    return show_csv(list(map(str.lower, header)), rows) if as_csv else show_table(header, rows)


def _parse_expiry(text: str | None) -> datetime | None:
    """A date or a time without a zone goes by this machine's clock."""
    if text is None:
        return None
    try:
        if seconds := parse_seconds(text):
            return datetime.now().astimezone() + timedelta(seconds=seconds)
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise refuse("--expires takes a time such as 12h, 30d or 2w, or a date.") from None
