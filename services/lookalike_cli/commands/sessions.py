"""`sessions`."""

from typing import Annotated

import typer

from lookalike.client import Client
from lookalike_cli.options import AsJson, refuse
from lookalike_cli.output import moment, say, show_json, show_table

sessions = typer.Typer()


@sessions.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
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


@sessions.command()
def revoke(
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
