"""`search` and `segment`."""

import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from lookalike.api.names import Mode
from lookalike.client import Client
from lookalike.client.connection import given
from lookalike.client.searches import Searched
from lookalike_cli.options import (
    AsCsv,
    AsJson,
    AsJsonLines,
    CollectionName,
    FilterText,
    Groups,
    parse_box,
    parse_examples,
    parse_filter,
    refuse,
)
from lookalike_cli.output import note, say, show_json, show_table
from lookalike_cli.results import Form, show_results, show_searches, spell_box, with_progress

Picture = Annotated[Path | None, typer.Argument(help="The picture's file.", readable=False)]
StoredId = Annotated[str | None, typer.Option("--id", help="A stored picture, in place of a file.")]
PageNumber = Annotated[int | None, typer.Option(help="The page to use, of a PDF or a TIFF.")]
Seconds = Annotated[float | None, typer.Option(help="The moment to use, of a video.")]


def search(
    collection: CollectionName,
    pictures: Annotated[
        list[Path] | None,
        typer.Argument(help="A picture's file; or many files and folders.", readable=False),
    ] = None,
    image_id: StoredId = None,
    holder: Annotated[
        str | None, typer.Option("--from", metavar="COLLECTION", help="Where --id is stored.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            metavar="WORDS", help="A name, words or a description; quotes ask for a phrase."
        ),
    ] = None,
    page: PageNumber = None,
    seconds: Seconds = None,
    mode: Annotated[Mode, typer.Option(help="How to rank.")] = "auto",
    limit: Annotated[int, typer.Option(help="How many results.")] = 20,
    offset: Annotated[int, typer.Option(help="How many results to pass over first.")] = 0,
    min_score: Annotated[float | None, typer.Option(help="Stop before a lower score.")] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Only the best for each value of a field.")
    ] = None,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Search with this area only.")
    ] = None,
    number: Annotated[
        int | None, typer.Option("--object", help="For --mode object: a number from `segment`.")
    ] = None,
    groups: Groups = None,
    where: FilterText = None,
    like: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A good result, or a part such as ID#page=3. Repeatable."),
    ] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A bad result. Repeatable.")
    ] = None,
    timeout_ms: Annotated[int | None, typer.Option(help="How long verification may take.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    as_lines: AsJsonLines = False,
    open_page: Annotated[
        bool, typer.Option("--open", help="Also show this search on the web page.")
    ] = False,
) -> None:
    """Find pictures by a text, or like one: verified matches first, then the most similar."""
    image = pictures[0] if pictures else None
    if text is None or image:
        _check_query(image, image_id, " Or search with --text WORDS.")
    fields: dict[str, Any] = given(
        id=image_id,
        from_=holder,
        text=text,
        part=given(page=page, seconds=seconds) or None,
        mode=mode,
        limit=limit,
        offset=offset or None,
        min_score=min_score,
        group_by=group_by,
        box=parse_box(box),
        object=number,
        groups=groups,
        filter=parse_filter(where),
        like=parse_examples(like),
        unlike=parse_examples(unlike),
    )
    if holder and open_page:
        raise refuse("--open does not go with --from.")
    client = Client()
    form: Form = "csv" if as_csv else "lines" if as_lines else "json" if as_json else "table"
    if pictures and (pictures[1:] or pictures[0].is_dir()):
        if open_page:
            raise refuse("--open shows one query.")
        found = client.search_many(collection, pictures, timeout_ms=timeout_ms, **fields)
        failures = show_searches(with_progress(found, pictures), form, offset, mode, group_by)
        raise typer.Exit(1 if failures else 0)
    answer = client.search(collection, image, timeout_ms=timeout_ms, **fields)
    if form == "table":
        show_results(answer, offset, group_by)
    elif form == "json":
        show_json(answer)
    else:
        searched = Searched(image.name if image else image_id or text or "", answer)
        show_searches([searched], form, offset, mode, group_by)
    if open_page:
        query = image.read_bytes() if image else None
        link = client.sign_in_link(query, view="search", collection=collection, **fields)
        if not webbrowser.open(link):
            note(f"Open this link, which works once: {link}")


def segment(
    collection: CollectionName,
    image: Picture = None,
    image_id: StoredId = None,
    page: PageNumber = None,
    seconds: Seconds = None,
    as_json: AsJson = False,
) -> None:
    """List a picture's objects, most prominent first, for `search --mode object --object N`."""
    _check_query(image, image_id)
    part = given(page=page, seconds=seconds) or None
    answer = Client().segment(collection, image, id=image_id, part=part)
    if as_json:
        return show_json(answer)
    show_table(
        ("Object", "Box"), ((found.number, spell_box(found.box)) for found in answer.objects)
    )
    return say(f"The picture has {answer.width} x {answer.height} pixels.")


def _check_query(image: Path | None, image_id: str | None, hint: str = "") -> None:
    if (image is None) == (image_id is None):
        raise refuse(f"Give either a picture's file, or a stored picture's --id.{hint}")
