"""Printing the answers of searches: one, or many as they come."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from lookalike.api.names import Mode
from lookalike.client.files import Walk
from lookalike.client.searches import Searched
from lookalike.schemas import Box, Found, Result, SearchAnswer, spell_region
from lookalike_cli.output import note, plural, say, show_csv, show_json, show_json_line, show_table
from lookalike_cli.progress import Bars

_Searched = Searched[SearchAnswer]
Form = Literal["table", "csv", "json", "lines"]
_Columns = dict[str, Callable[[SearchAnswer, Result], object]]

_EXCERPT = 60
_COLUMNS = (
    "query",
    "rank",
    "id",
    "score",
    "verdict",
    "label",
    "inliers",
    "page",
    "seconds",
    "error",
)


def with_progress(searches: Iterable[_Searched], paths: Sequence[Path]) -> Iterator[_Searched]:
    total = sum(not file.skipped for file in Walk(paths))
    with Bars() as bars:
        for done, searched in enumerate(searches, 1):
            bars.show("Searching", done, total, f"{done:,}/{total:,}")
            yield searched


def show_searches(
    searches: Iterable[_Searched], form: Form, offset: int, mode: Mode, group_by: str | None
) -> int:
    """Returns how many of them failed."""
    failures = 0

    def counted() -> Iterator[_Searched]:
        nonlocal failures
        for searched in searches:
            if searched.error:
                failures += 1
                note(f"Error: {searched.query}: {searched.error}")
            elif form == "csv" and searched.answer and searched.answer.coverage:
                note(f"{searched.query}: {searched.answer.coverage.message}")
            yield searched

    if form == "csv":
        more = _more_columns(mode, group_by)
        rows = (row for searched in counted() for row in _rows(searched, offset, more))
        show_csv([*_COLUMNS, *more], rows)
    elif form == "json":
        show_json(list(map(_as_object, counted())))
    else:
        for searched in counted():
            if form == "lines":
                show_json_line(_as_object(searched))
            elif searched.answer:
                say(f"{searched.query}:")
                show_results(searched.answer, offset, group_by)
    return failures


def _as_object(searched: _Searched) -> dict[str, object]:
    error = searched.error and {"code": searched.error.code, "message": searched.error.message}
    return {"query": searched.query, **dict(searched.answer or {"results": []}), "error": error}


def _more_columns(mode: Mode, group_by: str | None) -> _Columns:
    """They come last, so that the others are in the same place in every search."""
    more: _Columns = {
        "fits": lambda _, result: json.dumps(result.fits),
        "found": lambda _, result: "; ".join(f"{each.field}: {each.text}" for each in result.found),
    }
    if mode in ("object", "objects"):
        more["group"] = lambda answer, _: answer.group and answer.group.name
        more["confidence"] = lambda answer, _: answer.group and answer.group.confidence
    if group_by and group_by != "label":
        name = f"metadata.{group_by}" if group_by in (*_COLUMNS, *more, "region") else group_by
        more[name] = lambda _, result: _field(result, group_by)
    return more | {"region": lambda _, result: spell_region(result.region)}


def _field(result: Result, name: str) -> object:
    own = {f"file.{key}": value for key, value in result.file.model_dump(mode="json").items()}
    value = (own | result.metadata).get(name)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value


def _rows(searched: _Searched, offset: int, more: _Columns) -> list[Sequence[object]]:
    """A query with no results has a row too."""
    answer = searched.answer
    problem = _incomplete(answer) if answer and answer.missing_shards else searched.error
    if not answer or not answer.results:
        return [(searched.query, *[None] * (len(_COLUMNS) - 2), problem, *[None] * len(more))]
    return [
        (
            searched.query,
            rank,
            r.id,
            r.score,
            r.verdict,
            r.label,
            r.evidence and r.evidence.inliers,
            r.part and r.part.page,
            r.part and r.part.seconds,
            problem,
            *(cell(answer, r) for cell in more.values()),
        )
        for rank, r in enumerate(answer.results, offset + 1)
    ]


def show_results(answer: SearchAnswer, offset: int = 0, group_by: str | None = None) -> None:
    results = answer.results
    # Otherwise the verdicts say it all.
    has_unverified_fit = any(result.fits and result.verdict == "similar" for result in results)
    columns: dict[str, list[object]] = {
        "#": list(range(offset + 1, offset + len(results) + 1)),
        "Score": [f"{result.score:.3f}" for result in results],
        "Verdict": [result.verdict for result in results],
        "Fits": ["yes" if result.fits and has_unverified_fit else "" for result in results],
        "Id": [result.id for result in results],
        "Part": [result.part and str(result.part) for result in results],
        "Label": [result.label for result in results],
        "Evidence": [_evidence(result) for result in results],
    }
    if group_by:
        columns.setdefault(group_by, [_field(result, group_by) for result in results])
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    if not (offset or any(result.fits for result in results)):
        say("Nothing fits." + (" These are only the nearest:" if results else ""))
    if results:
        show_table(list(columns), zip(*columns.values(), strict=True))
    if group := answer.group:
        say(f"Predicted group: {group.name} ({group.kind}, confidence {group.confidence:.0%}).")
    say(f"{plural(len(results), 'result')} in {answer.took_ms:,.0f} ms.")
    if answer.coverage:
        note(answer.coverage.message)
    if answer.missing_shards:
        note(_incomplete(answer))
    elif answer.truncated:
        note("Verification was cut short. A longer --timeout-ms may confirm more matches.")


def _incomplete(answer: SearchAnswer) -> str:
    shards = ", ".join(map(str, answer.missing_shards))
    return f"Part of the collection was not searched: no worker runs shard {shards}."


def _evidence(result: Result) -> str:
    if result.found:
        return f"{result.found[0].field}: {_excerpt(result.found[0])}"
    if evidence := result.evidence:
        return plural(evidence.inliers, "inlier") + (", mirrored" if evidence.mirrored else "")
    return (
        f"object {result.object.number} at {spell_box(result.object.box)}" if result.object else ""
    )


def _excerpt(found: Found) -> str:
    start = max(0, found.spans[0][0] - _EXCERPT // 4) if found.spans else 0
    start = min(start, max(0, len(found.text) - _EXCERPT))
    text, is_cut = found.text[start : start + _EXCERPT], start + _EXCERPT < len(found.text)
    return "…" * bool(start) + text + "…" * is_cut


def spell_box(box: Box) -> str:
    return ",".join(f"{value:.0f}" for value in box)
