"""Listing files in the order of a field, from its columns.

Numbers come first, then dates, then text, and last the files with none of these. A descending order
is reversed within each of the three, and files with equal values are in order of id. A cursor
holds a value and an id, so it keeps its place whatever is edited.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.api.values import Kind
from lookalike.compute.arrays import Array
from lookalike.fields.column import BLOCK, Terms
from lookalike.fields.conditions import Combined
from lookalike.fields.table import Table

_KINDS: tuple[Kind, ...] = ("number", "time", "text", "path")
# Only so much of a value counts, so that a cursor fits into an address.
_TERM_BYTES = 255
_NO_FILE = Combined([], needs_all=False)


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
        past = term + (b"\xff" if len(term) == _TERM_BYTES else b"\0")
        above, below = self.numbers >= self.terms.find(past), self.numbers < self.terms.find(term)
        return above.astype(np.int8) - below


def sorted_keys(
    table: Table, mask: Array, sort: str, cursor: str | None, limit: int
) -> list[SortKey]:
    """The first files after a cursor that a mask passes. `sort` is a field, or `-` and a field."""
    after = SortKey.of(cursor) if cursor else None
    name, step = sort.removeprefix("-"), -1 if sort.startswith("-") else 1
    found, left = list[SortKey](), mask.copy()
    for number, kind in enumerate(_KINDS):
        runs = list(_runs(table, name, kind, left, step))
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
    """Takes their files out of `left`. A list goes by the element that comes first."""
    for first, column in table.pieces(name, kind) if (name == "id") == (kind == "path") else ():
        numbers, owners = np.full(BLOCK, -1), np.repeat(np.arange(len(column.terms)), column.counts)
        # Where a place is repeated, the last assignment stays.
        numbers[column.places[::-step].copy()] = owners[::-step].copy()
        places = np.flatnonzero((numbers >= 0) & left[first : first + BLOCK])
        left[first + places] = False
        yield _Run(column.terms, first + places, numbers[places])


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
        terms = (run.terms[number][:_TERM_BYTES] for number in run.numbers[later].tolist())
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
