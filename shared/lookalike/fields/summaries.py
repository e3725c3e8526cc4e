"""What a field holds, and which folders the ids lie in."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import cast

import numpy as np

from lookalike.api.values import Kind, term_number, term_text, text_term
from lookalike.fields.column import Column
from lookalike.fields.conditions import Has
from lookalike.fields.table import Table
from lookalike.schemas import FieldSummary, FieldType, FieldValue

_KINDS: dict[FieldType, Kind] = {"number": "number", "date": "day", "boolean": "truth"}
# The commonest values are chosen among each block's commonest, of which we take this many extra.
# A value is missed only if it makes that list in no block.
_SPARE_CANDIDATES = 100


def summarize(table: Table, name: str, values: int, containing: str = "") -> FieldSummary | None:
    """With up to `values` of the commonest values. None if no file has the field."""
    types: Counter[FieldType] = Counter()
    for each, count in sorted(table.types(name).items(), reverse=True):
        types[cast(FieldType, "text" if each == "code" else each)] += count
    if not types:
        return None
    ((commonest, _),) = types.most_common(1)
    images = int(np.count_nonzero(table.passing(Has(name))))
    # Where all values are of one type, those that are equal count as one, however they are spelled.
    kind = _KINDS.get(commonest, "text") if len(types) == 1 and not containing else "text"
    found = _commonest([c for _, c in table.pieces(name, kind)], values + 1, text_term(containing))
    least, greatest = _extremes(table, name, commonest)
    return FieldSummary(
        name=name,
        type=commonest,
        types={each: min(count, images) for each, count in types.most_common()},
        images=images,
        values=[FieldValue(value=term_text(kind, t), images=n) for t, n in found[:values]],
        more_values=len(found) > values or name == "id",
        min=least,
        max=greatest,
    )


def subfolders(table: Table, prefix: str, after: str | None, limit: int) -> list[tuple[str, int]]:
    """The first folders directly within a prefix of ids, each with how many files lie below it."""
    start, counts = text_term(prefix), Counter[bytes]()
    low = max(start, text_term(after) + b"\xff" if after else b"")
    for _, column in table.pieces("id", "path"):
        counts.update(dict(islice(_folders(column, start, low), limit)))
    return [(folder.decode(), count) for folder, count in sorted(counts.items())[:limit]]


def text_counts(table: Table, name: str) -> dict[str, int]:
    """Every value of a field, in order, with how many files have it."""
    counts = Counter[str]()
    for _, column in table.pieces(name, "text"):
        for number in np.flatnonzero(column.counts).tolist():
            counts[term_text("text", column.terms[number])] += column.counts.item(number)
    return dict(sorted(counts.items()))


def _commonest(columns: list[Column], limit: int, containing: bytes) -> list[tuple[bytes, int]]:
    totals, complete = Counter[bytes](), True
    for column in columns:
        counts = column.counts.astype(np.int64) * column.terms.contain(containing)
        numbers = np.flatnonzero(counts)
        best = numbers[np.argsort(-counts[numbers], kind="stable")[: limit + _SPARE_CANDIDATES]]
        totals.update({column.terms[number]: counts.item(number) for number in best.tolist()})
        complete &= len(best) == len(numbers)
    found = sorted(totals.items(), key=_by_count)[:limit]
    if not complete:
        found = [(t, sum(len(c.between(t, t + b"\0")) for c in columns)) for t, _ in found]
    return sorted(found, key=_by_count)


def _by_count(item: tuple[bytes, int]) -> tuple[int, bytes]:
    return -item[1], item[0]


def _extremes(table: Table, name: str, of: FieldType) -> list[float | str | None]:
    if of not in ("number", "date"):
        return [None, None]
    ends = [
        column.terms[number]
        for _, column in table.pieces(name, _KINDS[of])
        if len(column.places)
        for number in column.owners(np.array([0, len(column.places) - 1])).tolist()
    ]
    both = min(ends), max(ends)
    return [term_number(term) if of == "number" else term_text("day", term) for term in both]


def _folders(column: Column, prefix: bytes, low: bytes) -> Iterator[tuple[bytes, int]]:
    """Skips from folder to folder, and past the files that lie directly within the prefix."""
    number, end = column.terms.find(low), column.terms.find(prefix + b"\xff")
    if number >= end:
        return
    offsets = column.terms.offsets[number : end + 1]
    letters = np.frombuffer(column.terms.text, np.uint8)[offsets[0] : offsets[-1]]
    slashes = np.add.reduceat(letters == ord("/"), offsets[:-1] - offsets[0], dtype=np.uint16)
    deeper = number + np.flatnonzero(slashes > prefix.count(b"/"))
    while (position := deeper.searchsorted(number)) < len(deeper):
        first = deeper.item(position)
        term = column.terms[first]
        folder = term[: term.index(b"/", len(prefix)) + 1]
        number = column.terms.find(folder + b"\xff")
        if count := column.starts.item(number) - column.starts.item(first):
            yield folder, count
