"""`images` and `export`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.api.values import spelling
from lookalike.client import Client
from lookalike.client.exports import Exported
from lookalike.schemas import Image
from lookalike_cli.options import (
    AsCsv,
    AsJson,
    AsJsonLines,
    CollectionName,
    FilterText,
    parse_filter,
)
from lookalike_cli.output import (
    command_line,
    note,
    plural,
    say,
    show_csv,
    show_json,
    show_json_line,
    show_table,
)
from lookalike_cli.progress import Bars

_COLUMNS = ("id", "label", "width", "height", "bytes", "format", "sha256")


def images(
    collection: CollectionName,
    where: FilterText = None,
    sort: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Such as price, or -file.taken to reverse.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
    as_lines: AsJsonLines = False,
) -> None:
    """List a collection's records, in order of id or of a field."""
    found = Client().images(collection, filter=parse_filter(where), sort=sort)
    if as_json:
        show_json(list(found))
    elif as_lines:
        for image in found:
            show_json_line(image)
    elif as_csv:
        rows = (
            [*(getattr(i, name) for name in _COLUMNS), json.dumps(i.metadata, ensure_ascii=False)]
            for i in found
        )
        show_csv((*_COLUMNS, "metadata"), rows)
    else:
        shown = {sort.removeprefix("-")} - {"id", "label"} if sort else set()
        show_table(
            ("Id", "Label", "Pixels", "Size", *shown),
            (
                (
                    i.id,
                    i.label,
                    f"{i.width} x {i.height}",
                    decimal(i.bytes),
                    *(_value(i, name) for name in shown),
                )
                for i in found
            ),
        )


def _value(image: Image, name: str) -> str:
    own = {f"file.{key}": value for key, value in image.file.model_dump(mode="json").items()}
    source = {"label_source": image.label_source} if image.label_source else {}
    value = (own | image.metadata | source | image.signals).get(name)
    return "" if value is None else spelling(value)


def export(
    collection: CollectionName,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder, or an earlier export.")],
    where: FilterText = None,
    vectors: Annotated[bool, typer.Option("--vectors", help="Also write vectors.npz.")] = False,
) -> None:
    """Write the originals under their ids, with a manifest. Run it again to resume or update."""
    client, selection = Client(), parse_filter(where)
    most = client.collection(collection).images
    with Bars() as bars:

        def show(done: Exported) -> None:
            bars.show("Exporting", done.total, most, plural(done.total, "file"))

        done = client.export(
            collection, folder, filter=selection, vectors=vectors, on_progress=show
        )
    for image_id, error in done.failed.items():
        note(f"Error: {image_id}: {error}")
    say(f"{done.written:,} written, {done.unchanged:,} unchanged, {len(done.failed):,} failed.")
    say(f"To read it into a new collection: {command_line('add', f'{collection}-copy', folder)}")
    raise typer.Exit(1 if done.failed else 0)
