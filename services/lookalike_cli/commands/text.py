"""`text`."""

import json
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike_cli.options import AsCsv, AsJson, CollectionName
from lookalike_cli.output import note, say, show_csv, show_json


def text(
    collection: CollectionName,
    id: Annotated[str, typer.Argument(help="The picture's id.")],
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show what is printed in a picture, or in each part of a file. Exits 1 if any is unread."""
    parts = list(Client().texts(collection, id))
    if as_json:
        show_json(parts)
    elif as_csv:
        lines = ((str(each.part or ""), line) for each in parts for line in each.lines)
        rows = ((part, line.text, json.dumps(line.outline)) for part, line in lines)
        show_csv(("part", "text", "outline"), rows)
    else:
        wholes: dict[int | None, str] = {}
        for each in parts:
            texts, page = [line.text for line in each.lines], each.part.page if each.part else None
            if each.part and each.part.region:
                texts = [line for line in texts if line not in wholes[page]]
            else:
                wholes[page] = "\n".join(texts)
            if each.part and texts:
                say(f"[{each.part}]")
            for line in texts:
                say(line)
    if not all(each.read for each in parts):
        command = f"lookalike collections {collection}"
        if Client().collection(collection).read_text:
            note(f"{id} has not been read yet. `{command}` shows why.")
        else:
            note(f"Reading is off. `{command} --set read_text=true` switches it on.")
        raise typer.Exit(1)
