"""`fields`."""

from textwrap import shorten
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike.schemas import FieldSummary
from lookalike_cli.options import AsJson, CollectionName
from lookalike_cli.output import say, show_json, show_table

_IN_A_ROW, _OF_ONE_FIELD = 3, 100


def fields(
    collection: CollectionName,
    name: Annotated[str | None, typer.Argument(help="List this field's values.")] = None,
    values: Annotated[int | None, typer.Option(help="How many of the commonest values.")] = None,
    contains: Annotated[str | None, typer.Option(help="Only values with this text.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the fields that --filter and --group-by can use, with their types and values."""
    most = values if values is not None else _OF_ONE_FIELD if name else _IN_A_ROW
    found = list(Client().fields(collection, name, values=most, contains=contains))
    if as_json:
        return show_json(found)
    if not found:
        return say(f"No picture has the field {name!r}." if name else f"{collection} is empty.")
    if name:
        rows = ((each.value, f"{each.images:,}") for each in found[0].values)
        return show_table(("Value", "Pictures"), rows)
    return show_table(
        ("Field", "Type", "Pictures", "Values"),
        (
            (each.name, " and ".join(each.types), f"{each.images:,}", _summary(each))
            for each in found
        ),
    )


def _summary(field: FieldSummary) -> str:
    if field.min is not None:
        return f"{field.min}" if field.min == field.max else f"{field.min} to {field.max}"
    shown = [f"{shorten(v.value, 40, placeholder='...')} ({v.images:,})" for v in field.values]
    return ", ".join(shown + ["..."] * bool(shown and field.more_values))
