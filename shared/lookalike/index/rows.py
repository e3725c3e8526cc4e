"""Rows, and the index that one process sees: some segments, and which of their rows are alive.

A *row* is one part of one entry, named by a single number that means the same everywhere.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.cores import side_by_side
from lookalike.index.segments import Segment

T = TypeVar("T")
Numbers = TypeVar("Numbers", int, Array)

NO_ROWS = np.empty(0, np.int64)

_ENTRY_BITS = 40
# A scan mostly waits for memory, and threads wait side by side.
_SLOTS_PER_THREAD = 32_768
_MOST_THREADS = 8


def row_of(entry: Numbers, part: Numbers | int = 0) -> Numbers:
    """The row of a file's first part is its entry's own number."""
    return entry + (part << _ENTRY_BITS)


def entry_of(row: Numbers) -> Numbers:
    return row & (1 << _ENTRY_BITS) - 1


def part_of(row: Numbers) -> Numbers:
    return row >> _ENTRY_BITS


@dataclass(frozen=True, eq=False)
class Index:
    """A *slot* is a position among the rows of all its segments. It means nothing elsewhere."""

    segments: Sequence[Segment]
    alive: Array
    """A mask by slot."""

    @classmethod
    def of(cls, *segments: Segment) -> "Index":
        """An index in which every row is alive."""
        return cls(segments, np.ones(sum(map(len, segments)), bool))

    @classmethod
    def open(cls, segments: Sequence[Segment], live: Array) -> "Index":
        """The entries that `live`, a mask by entry, holds alive, each in its latest encoding."""
        masks = [by_row(live, segment) & ~_replaced(segment, segments) for segment in segments]
        return cls(segments, np.concatenate([np.empty(0, bool), *masks]))

    def __len__(self) -> int:
        return len(self.alive)

    @cached_property
    def memo(self) -> dict[str, Any]:
        """What a method derives from this index. Every add or delete makes a new index."""
        return {}

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *map(len, self.segments)])

    def spans(self) -> Iterator[tuple[Segment, slice]]:
        """Each segment, with its slots."""
        for segment, start in zip(self.segments, self.starts.tolist(), strict=False):
            yield segment, slice(start, start + len(segment))

    def scan(self, work: Callable[[Segment, slice], T]) -> list[T]:
        """What `work` makes of each span: on several cores if the index is large."""
        threads = min(len(self) // _SLOTS_PER_THREAD, _MOST_THREADS)
        return side_by_side([partial(work, *span) for span in self.spans()], threads)

    def mask(self, by_entry: Array) -> Array:
        """A mask by entry, as one of the living slots."""
        masks = [by_row(by_entry, segment) for segment in self.segments]
        return np.asarray(self.alive & np.concatenate([np.empty(0, bool), *masks]))

    def slots(self, rows: Array) -> Array:
        """Each row's slot, a living one if it has one, or -1."""
        slots, entries, parts = np.full(len(rows), -1), entry_of(rows), part_of(rows)
        for segment, span in self.spans():
            at = segment.positions(entries, parts)
            found = (at >= 0) & (self.alive[span][at] | (slots < 0))
            slots[found] = span.start + at[found]
        return slots

    def rows(self, slots: Array) -> Array:
        rows = np.empty(len(slots), np.int64)
        for segment, here, at in self.split(slots):
            rows[here] = row_of(segment.entries[at], segment.parts[at].astype(np.int64))
        return rows

    def split(self, slots: Array) -> Iterator[tuple[Segment, Array, Array]]:
        """Each segment that holds some of the slots, which of them, and where in it they are."""
        numbers = np.searchsorted(self.starts, slots, side="right") - 1
        order = np.argsort(numbers, kind="stable")
        held, firsts = np.unique(numbers[order], return_index=True)
        for number, here in zip(held.tolist(), np.split(order, firsts[1:]), strict=False):
            yield self.segments[number], here, slots[here] - self.starts[number]

    def locate(self, slot: int) -> tuple[Segment, int]:
        number = int(np.searchsorted(self.starts, slot, side="right")) - 1
        return self.segments[number], int(slot - self.starts[number])

    def take(self, column: str, slots: Array) -> Array:
        """A column at these slots, with zeros where a segment lacks it. One at least has it."""
        like = next(each.columns[column] for each in self.segments if column in each.columns)
        taken = np.zeros((len(slots), *like.shape[1:]), like.dtype)
        for segment, here, at in self.split(slots):
            if column in segment.columns:
                taken[here] = segment.columns[column][at]
        return taken

    def list_at(self, name: str, slot: int) -> Array:
        segment, row = self.locate(slot)
        return segment.lists[name][row]


def by_row(by_entry: Array, segment: Segment) -> Array:
    """A mask by entry, for a segment's rows. Entries past its end are left out."""
    mask, within = np.zeros(len(segment), bool), np.searchsorted(segment.entries, len(by_entry))
    mask[:within] = by_entry[segment.entries[:within]]
    return mask


def _replaced(segment: Segment, others: Sequence[Segment]) -> Array:
    """A mask of the rows whose entry has been encoded again. Each pair is compared only once."""
    if "replaced" not in segment.memo:
        segment.memo["replaced"] = WeakSet([segment]), np.zeros(len(segment), bool)
    compared, replaced = segment.memo["replaced"]
    for other in others:
        if other not in compared:
            compared.add(other)
            shared = slice(*np.searchsorted(segment.entries, other.entries[[0, -1]] + (0, 1)))
            entries = segment.entries[shared]
            at = np.searchsorted(other.entries, entries)
            later = other.written[at] > segment.written[shared]
            replaced[shared] |= later & (other.entries[at] == entries)
    return np.asarray(replaced)
