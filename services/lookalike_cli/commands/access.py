"""`keys` and `sessions`."""

from typing import Annotated

import typer

from lookalike.api.names import Role
from lookalike.client import Client
from lookalike_cli.options import AsJson, refuse
from lookalike_cli.output import moment, note, say, show_json, show_table

keys = typer.Typer()
sessions = typer.Typer()


@keys.callback(invoke_without_command=True)
def _keys(context: typer.Context, as_json: AsJson = False) -> None:
    """Make, list and revoke API keys. With no command, list them."""
    if context.invoked_subcommand is None:
        list_keys(as_json)


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    found = list(Client().keys())
    if as_json:
        return show_json(found)
    if not found:
        return say("There are no keys but the admin's. `lookalike keys create` makes one.")
    rows = ((k.id, k.name, k.role, k.collection or "all", moment(k.created_at)) for k in found)
    return show_table(("Id", "Name", "Role", "Collection", "Created"), rows)


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "",
    role: Annotated[Role, typer.Option(help="What it may do.")] = "search",
    collection: Annotated[str | None, typer.Option(help="Limit it to this collection.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print its secret."""
    key = Client().create_key(name, role=role, collection=collection)
    if as_json:
        return show_json(key)
    note(f"Made the {key.role} key {key.id}. Its secret is shown this once:")
    return say(key.key)


@keys.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID", help="From the list.")]) -> None:
    """Make a key stop working."""
    Client().revoke_key(key_id)
    say(f"Revoked {key_id}.")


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
