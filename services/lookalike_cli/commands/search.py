"""`search` and `segment`."""

import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from lookalike.api.names import Mode
from lookalike.client import Client
from lookalike.client.connection import given
from lookalike.schemas import Box, Result, SearchAnswer
from lookalike_cli.options import (
    AsJson,
    CollectionName,
    FilterText,
    Groups,
    parse_box,
    parse_filter,
    refuse,
)
from lookalike_cli.output import note, plural, say, show_json, show_table

Picture = Annotated[Path | None, typer.Argument(help="The picture's file.", readable=False)]
StoredId = Annotated[str | None, typer.Option("--id", help="A stored picture, in place of a file.")]


def search(
    collection: CollectionName,
    image: Picture = None,
    image_id: StoredId = None,
    mode: Annotated[Mode, typer.Option(help="How to rank.")] = "auto",
    limit: Annotated[int, typer.Option(help="How many results.")] = 20,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Search with this part only.")
    ] = None,
    number: Annotated[
        int | None, typer.Option("--object", help="For --mode object: a number from `segment`.")
    ] = None,
    groups: Groups = None,
    where: FilterText = None,
    like: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A good result. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A bad result. Repeatable.")
    ] = None,
    timeout_ms: Annotated[int | None, typer.Option(help="How long verification may take.")] = None,
    as_json: AsJson = False,
    open_page: Annotated[
        bool, typer.Option("--open", help="Also show this search on the web page.")
    ] = False,
) -> None:
    """Find pictures that match or resemble one: verified matches first, then the most similar."""
    _check_query(image, image_id)
    fields: dict[str, Any] = given(
        id=image_id,
        mode=mode,
        limit=limit,
        box=parse_box(box),
        object=number,
        groups=groups,
        filter=parse_filter(where),
        like=like,
        unlike=unlike,
    )
    client = Client()
    answer = client.search(collection, image, timeout_ms=timeout_ms, **fields)
    if as_json:
        show_json(answer)
    else:
        show_results(answer)
    if open_page:
        query = image.read_bytes() if image else None
        link = client.sign_in_link(query, view="search", collection=collection, **fields)
        if not webbrowser.open(link):
            note(f"Open this link, which works once: {link}")


def segment(
    collection: CollectionName,
    image: Picture = None,
    image_id: StoredId = None,
    as_json: AsJson = False,
) -> None:
    """List a picture's objects, most prominent first, for `search --mode object --object N`."""
    _check_query(image, image_id)
    answer = Client().segment(collection, image, id=image_id)
    if as_json:
        return show_json(answer)
    show_table(("Object", "Box"), ((found.number, _box(found.box)) for found in answer.objects))
    return say(f"The picture has {answer.width} x {answer.height} pixels.")


def _check_query(image: Path | None, image_id: str | None) -> None:
    if (image is None) == (image_id is None):
        raise refuse("Give either a picture's file, or a stored picture's --id.")


def show_results(answer: SearchAnswer) -> None:
    results = answer.results
    columns: dict[str, list[object]] = {
        "#": list(range(1, len(results) + 1)),
        "Score": [f"{result.score:.3f}" for result in results],
        "Verdict": [result.verdict for result in results],
        "Id": [result.id for result in results],
        "Label": [result.label for result in results],
        "Evidence": [_evidence(result) for result in results],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    if results:
        show_table(list(columns), zip(*columns.values(), strict=True))
    if group := answer.group:
        say(f"Predicted group: {group.name} ({group.kind}, confidence {group.confidence:.0%}).")
    say(f"{plural(len(results), 'result')} in {answer.took_ms:,.0f} ms.")
    if answer.truncated:
        note("Verification was cut short. A longer --timeout-ms may confirm more matches.")


def _evidence(result: Result) -> str:
    if evidence := result.evidence:
        return plural(evidence.inliers, "inlier") + (", mirrored" if evidence.mirrored else "")
    return f"object {result.object.number} at {_box(result.object.box)}" if result.object else ""


def _box(box: Box) -> str:
    return ",".join(f"{value:.0f}" for value in box)
