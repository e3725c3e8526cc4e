"""Listing files in the order of a field, from its columns.

Numbers come first, then dates, then text, and last the files with none of these. A descending order
is reversed within each of the three, and files with equal values are in order of id. A cursor
holds a value and an id, so it keeps its place whatever is edited.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize
from weakref import WeakKeyDictionary

import numpy as np
import regex
from anyascii import anyascii

from lookalike.api.errors import LookalikeError
from lookalike.api.values import Kind, text_term, time_term
from lookalike.compute.arrays import Array
from lookalike.fields.column import BLOCK, Terms
from lookalike.fields.conditions import ALWAYS, Combined
from lookalike.fields.table import Piece, Table

_KINDS: tuple[Kind, ...] = ("number", "time", "text", "path")
# Only so much of a text counts, so that a cursor fits into an address.
_TEXT_BYTES = 255
_ACCENTED = regex.compile(r"[\p{Latin}--\p{ASCII}]", regex.V1)
_NO_FILE = Combined([], needs_all=False)
# It takes a pass over a column's texts, so it is kept for as long as the column is.
_ALPHABETICAL = WeakKeyDictionary[Terms, tuple[Terms, Array]]()


class SortKey(NamedTuple):
    kind: int
    """Its place in `_KINDS`. For a file that lacks the field, the one after the last."""
    term: bytes
    id: str

    @property
    def cursor(self) -> str:
        packed = bytes([self.kind, len(self.term)]) + self.term + self.id.encode()
        return urlsafe_b64encode(packed).decode()

    @classmethod
    def of(cls, cursor: str) -> "SortKey":
        try:
            kind, length, *_ = packed = urlsafe_b64decode(cursor)
            if kind <= len(_KINDS) and len(packed) > 2 + length:
                return cls(kind, packed[2 : 2 + length], packed[2 + length :].decode())
        except ValueError:
            pass
        raise LookalikeError("invalid_request", "The cursor is not from a sorted listing.")


class _Run(NamedTuple):
    """The files of one column, each with the number of the term that it is sorted by."""

    terms: Terms
    entries: Array
    numbers: Array

    def compared(self, term: bytes) -> Array:
        """For each file, -1 if its term is below this one, 0 if it is equal, and otherwise 1."""
        above = self.numbers >= self.terms.find(term + b"\0")
        below = self.numbers < self.terms.find(term)
        return above.astype(np.int8) - below


def sorted_keys(
    table: Table, mask: Array, sort: str, cursor: str | None, limit: int
) -> list[SortKey]:
    """The first files after a cursor that a mask passes. `sort` is a field, or `-` and a field."""
    after = SortKey.of(cursor) if cursor else None
    name, step = sort.removeprefix("-"), -1 if sort.startswith("-") else 1
    found, left = list[SortKey](), mask.copy()
    # Taken out first, so that a year is not sorted as a number.
    spans = list(_span_runs(table, name, left, step))
    for number, kind in enumerate(_KINDS):
        runs = [*_runs(table, name, kind, left, step), *(spans if kind == "time" else ())]
        if not after or after.kind <= number:
            start = after if after and after.kind == number else None
            keys = _in_order(table, runs, start, step, limit - len(found))
            found += [SortKey(number, *key) for key in islice(keys, limit - len(found))]
        if len(found) == limit:
            return found
    last_id = after.id if after and after.kind == len(_KINDS) else None
    lacking = table.in_order(left, last_id, limit - len(found))
    return found + [SortKey(len(_KINDS), b"", each) for each in lacking]


def _runs(table: Table, name: str, kind: Kind, left: Array, step: int) -> Iterator[_Run]:
    """Takes their files out of `left`."""
    for first, column in table.pieces(name, kind) if (name == "id") == (kind == "path") else ():
        if kind in ("number", "time"):
            yield _take((first, column), column.terms, np.arange(len(column.terms)), left, step)
        elif left[first:].take(column.places).any():
            yield _take((first, column), *_alphabetical(column.terms), left, step)


def _span_runs(table: Table, name: str, left: Array, step: int) -> Iterator[_Run]:
    """Values such as `1950-06`, by their first days. Beside other numbers, `1950` is no year."""
    if not {"date", "code"} & set(table.types(name)):
        return
    spans, numbers = table.spans_within(name, [ALWAYS]), table.of_types(name, {"number"})
    if (numbers & ~spans).any():
        spans &= ~numbers
    among = left & spans
    left &= ~spans
    for first, column in table.pieces(name, "text") if among.any() else ():
        days, day_numbers = np.unique(column.terms.spans[0], return_inverse=True)
        starts = (datetime.fromordinal(int(day)) for day in days[~np.isnan(days)])
        terms = Terms.of([time_term(start.replace(tzinfo=UTC))[1] for start in starts])
        yield _take((first, column), terms, day_numbers, among, step)


def _take(piece: Piece, terms: Terms, numbers: Array, left: Array, step: int) -> _Run:
    """`numbers` says where each of the column's terms stands among `terms`, or is past them."""
    first, column = piece
    cells, least = np.repeat(numbers, column.counts), np.full(BLOCK, len(terms))
    # A list goes by the element that comes first.
    np.minimum.at(least, column.places, np.where(cells < len(terms), step * cells, cells))
    places = np.flatnonzero((least < len(terms)) & left[first : first + BLOCK])
    left[first + places] = False
    return _Run(terms, first + places, step * least[places])


def _alphabetical(texts: Terms) -> tuple[Terms, Array]:
    """The texts without letter case or accents, sorted, and where each of them stands there."""
    if texts not in _ALPHABETICAL:
        keys = [(t.lower() if t.isascii() else _plain(t))[:_TEXT_BYTES] for t in texts]
        terms, numbers = np.unique(np.array(keys, object), return_inverse=True)
        _ALPHABETICAL[texts] = Terms.of(terms.tolist()), numbers.astype(np.int32)
    return _ALPHABETICAL[texts]


def _plain(term: bytes) -> bytes:
    """Only Latin letters are respelled, so that other alphabets keep their own order."""
    text = normalize("NFKC", term.decode(errors="surrogatepass"))
    return text_term(_ACCENTED.sub(lambda found: anyascii(found[0]), text).casefold())


def _in_order(
    table: Table, runs: list[_Run], after: SortKey | None, step: int, limit: int
) -> Iterator[tuple[bytes, str]]:
    """Terms with ids. A page's first and last terms may have any number of files, unlike others."""

    def with_term(term: bytes, last_id: str | None) -> list[tuple[bytes, str]]:
        mask = table.passing(_NO_FILE)
        for run in runs:
            mask[run.entries[run.compared(term) == 0]] = True
        return [(term, each) for each in table.in_order(mask, last_id, limit)]

    if after:
        yield from with_term(after.term, after.id)
    cells: list[tuple[bytes, int]] = []
    for run in runs:
        later = np.flatnonzero(run.compared(after.term) == step if after else run.numbers >= 0)
        if len(later) > limit:
            later = later[np.argpartition(step * run.numbers[later], limit)[:limit]]
        terms = (run.terms[number] for number in run.numbers[later].tolist())
        cells += zip(terms, run.entries[later].tolist(), strict=True)
    if cells := sorted(cells, reverse=step < 0)[:limit]:
        last = cells[-1][0]
        before = [(term, _id_of(table, entry)) for term, entry in cells if term != last]
        yield from sorted(sorted(before), key=lambda each: each[0], reverse=step < 0)
        yield from with_term(last, None)


def _id_of(table: Table, entry: int) -> str:
    pieces = (piece for piece in table.pieces("id", "path") if piece[0] == entry - entry % BLOCK)
    found = ((column, column.by_place[entry % BLOCK]) for _, column in pieces)
    return next(column.terms[number].decode() for column, number in found if number >= 0)
