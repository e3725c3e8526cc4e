"""`collections` and `retrain`."""

from typing import Annotated

import typer

from lookalike.client import Client
from lookalike.schemas import Collection, CollectionSettings
from lookalike_cli.options import (
    AsJson,
    Assignments,
    CollectionName,
    NoWait,
    Yes,
    parse_settings,
    refuse,
)
from lookalike_cli.output import confirm, plural, say, show_json, show_table
from lookalike_cli.progress import CollectionProgress, conclude


def collections(
    name: Annotated[str | None, typer.Argument(help="A collection. Without one, list all.")] = None,
    assignments: Assignments = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait until nothing is queued or being learned.")
    ] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Erase it and its pictures.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """List collections; or show, configure or delete one. --set creates it if need be."""
    settings = parse_settings(assignments)
    if name is None and (settings or wait or delete):
        raise refuse("Name the collection, as in `lookalike collections NAME`.")
    if settings and delete:
        raise refuse("Give either --set or --delete.")
    client = Client()
    if name is None:
        return _list(list(client.collections()), as_json)
    found = client.configure(name, **settings) if settings else client.collection(name)
    if delete:
        confirm(f"Erase {name} and its {plural(found.images, 'picture')}?", yes=yes)
        return conclude(client, client.delete_collection(name, wait=False))
    if wait:
        with CollectionProgress() as progress:
            found = client.wait_until_idle(name, on_progress=progress.show_signals)
    return show_json(found) if as_json else _show(found)


def retrain(collection: CollectionName, no_wait: NoWait = False) -> None:
    """Learn a collection's model anew. Search and ingest go on meanwhile.

    This happens by itself as the collection grows, and when its labels or settings change.
    """
    client = Client()
    conclude(client, client.retrain(collection, wait=False), no_wait)


def _list(found: list[Collection], as_json: bool) -> None:
    if as_json:
        return show_json(found)
    if not found:
        return say("There are no collections. `lookalike add NAME FOLDER` makes one.")
    rows = (
        (each.name, f"{each.images:,}", _state(each), each.model and f"{each.model.words:,}")
        for each in found
    )
    return show_table(("Collection", "Pictures", "State", "Words"), rows)


def _show(found: Collection) -> None:
    facts: dict[str, object] = {"pictures": f"{found.images:,}", "state": _state(found)}
    if found.error:
        facts["error"] = found.error.message
    facts |= {name: getattr(found, name) or "-" for name in CollectionSettings.model_fields}
    for name, status in found.signals.items():
        facts[name] = f"{status.images:,} of {plural(found.images, 'picture')}"
        if status.failed or status.state not in ("ready", "filling"):
            facts[name] = f"{facts[name]}. {status.explanation}"
    if model := found.model:
        facts["model"] = (
            f"generation {model.generation}, {plural(model.words, 'word')}, "
            f"bandwidth {model.bandwidth:.4g}"
        )
        for kind, network in model.groups.items():
            accuracy = (
                "" if network.accuracy is None else f", {network.accuracy:.0%} held-out accuracy"
            )
            facts[kind] = plural(network.groups, "group") + accuracy
    say(found.name)
    for name, value in facts.items():
        say(f"  {name:<17}{value}")


def _state(found: Collection) -> str:
    if found.learning:
        return f"learning ({found.learning})"
    return "learning failed" if found.error else "idle" if found.idle else "busy"
