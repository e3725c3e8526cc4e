"""`classify`, `review` and `sample`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.client import Client
from lookalike.client.connection import given
from lookalike.client.searches import Searched, each_picture
from lookalike.schemas import DEFAULT_CONFIDENCE, Filter, ReviewKind, ReviewRequest
from lookalike.sources.spreadsheets import split_names
from lookalike_cli.options import (
    AsCsv,
    AsJson,
    CollectionName,
    FilterText,
    Yes,
    parse_filter,
    refuse,
)
from lookalike_cli.output import confirm, moment, note, plural, say, show_csv, show_json, show_table
from lookalike_cli.progress import conclude, follow, report

ClassNames = Annotated[
    str, typer.Option(metavar="A,B", help="The classes to choose from, in place of all labels.")
]


def classify(
    collection: CollectionName,
    pictures: Annotated[
        list[Path] | None, typer.Argument(help="Files and folders.", readable=False)
    ] = None,
    image_id: Annotated[str | None, typer.Option("--id", help="A stored picture.")] = None,
    classes: ClassNames = "",
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Say which label each picture should have. Nothing is stored."""
    if bool(pictures) == bool(image_id):
        raise refuse("Give either pictures' files, or a stored picture's --id.")
    client, names = Client(), split_names(classes)
    _warn_of_spellings(client, collection, names)
    ask = partial(client.classify, collection, classes=names)
    found = each_picture(ask, pictures) if pictures else [Searched(str(image_id), ask(id=image_id))]
    rows = [
        {"query": each.query, **dict(each.answer or ()), "error": each.error and each.error.message}
        for each in found
    ]
    _show(rows, ("query", "label", "confidence", "error"), as_csv=as_csv, as_json=as_json)
    raise typer.Exit(int(any(row["error"] for row in rows)))


def review(
    collection: CollectionName,
    kind: Annotated[ReviewKind, typer.Argument(help="What to look for.")],
    classes: ClassNames = "",
    where: FilterText = None,
    suggested: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Only the pictures with this suggestion.")
    ] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --apply, 0.9 by default.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Give the suggested labels.")] = False,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="With --apply: only this one. Repeatable.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Suggest labels, or find wrong ones or outliers. The most certain come first."""
    if ids and not apply:
        raise refuse("--id goes with --apply.")
    if apply and kind == "outliers":
        raise refuse("Outliers have no labels to apply. `lookalike bin --add` takes pictures out.")
    if apply and (as_csv or as_json):
        raise refuse("--apply gives no CSV or JSON.")
    client = Client()
    selection = _checked_filter(client, collection, where)
    asked = ReviewRequest(kind=kind, filter=selection, classes=split_names(classes))
    if kind != "outliers":
        _warn_of_spellings(client, collection, asked.classes)
    last = client.review_summary(collection, kind).review
    is_same = last and (last.filter, last.classes) == (asked.filter, asked.classes)
    # A new review would doubt again the labels that a person has checked since the last.
    if last and is_same and apply and (ids or kind == "mislabelled"):
        note(f"This is the review of {moment(last.began_at)}. Without --apply, a new one is made.")
        shown = last.job
    else:
        job = follow(client, client.start_review(collection, **dict(asked), wait=False))
        if job.status != "succeeded":
            report(client, job)
            raise typer.Exit(1)
        shown = job.id
    if apply and not ids and min_confidence is None:
        min_confidence = DEFAULT_CONFIDENCE
    chosen: dict[str, Any] = given(suggested=suggested, min_confidence=min_confidence)
    items = client.review(collection, kind, **chosen)
    if not apply:
        columns = ("id", "label", "suggested", "confidence")
        return _show(list(map(dict, items)), columns, as_csv=as_csv, as_json=as_json)
    planned = {item.id: (item.label, item.suggested) for item in items if item.suggested}
    ids = list(dict.fromkeys(map(normal_id, ids or ())))
    if lacking := [each for each in ids if each not in planned]:
        message = f"The review has no such suggestion for {', '.join(lacking)}. Nothing changed."
        raise LookalikeError("no_suggestion", message)
    changes = Counter(planned[each] for each in ids or planned)
    if not changes:
        return say("There is no such suggestion to apply.")
    show_table(("Label", "Becomes", "Pictures"), ((*each, n) for each, n in changes.most_common()))
    confirm(f"Label {plural(changes.total(), 'picture')}?", yes=yes)
    job = client.apply_review(collection, kind, ids or None, **chosen, review=shown, wait=False)
    note(f"`lookalike jobs {job.id} --undo` takes this back.")
    return conclude(client, job)


def sample(
    collection: CollectionName,
    count: Annotated[int, typer.Argument(help="How many pictures.")],
    where: FilterText = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Choose pictures that cover the collection, as the ones to label first or to keep."""
    client = Client()
    images = client.sample(collection, count, filter=_checked_filter(client, collection, where))
    _show(list(map(dict, images)), ("id", "label", "stands_for"), as_csv=as_csv, as_json=as_json)


def _checked_filter(client: Client, collection: str, where: str | None) -> Filter | None:
    """A listing warns of likely mistakes in a filter, which a review and a sample do not."""
    if selection := parse_filter(where):
        next(client.images(collection, filter=selection), None)
    return selection


def _warn_of_spellings(client: Client, collection: str, classes: Sequence[str]) -> None:
    spellings = defaultdict[str, set[str]](set)
    for name in (*classes, *(label.name for label in client.labels(collection))):
        spellings[name.casefold()].add(name)
    for names in spellings.values():
        if len(names) > 1:
            note(f"Warning: {' and '.join(map(repr, sorted(names)))} count as different classes.")


def _show(
    records: Sequence[dict[str, Any]], columns: Sequence[str], *, as_csv: bool, as_json: bool
) -> None:
    rows = [[record.get(name) for name in columns] for record in records]
    if as_json:
        show_json(records)
    elif as_csv:
        show_csv(columns, rows)
    elif rows:
        cells = ([f"{c:.2f}" if isinstance(c, float) else c for c in row] for row in rows)
        show_table([name.replace("_", " ").capitalize() for name in columns], cells)
    else:
        say("There are none.")
