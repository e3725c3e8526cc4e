"""Rows, and the index that one process sees: some segments, and which of their rows are alive.

A *row* is one part of one entry, named by a single number that means the same everywhere.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from lookalike.compute.arrays import Array, read_ahead
from lookalike.compute.cores import side_by_side
from lookalike.compute.kernels import kernel
from lookalike.index.segments import Segment

T = TypeVar("T")
Numbers = TypeVar("Numbers", int, Array)

NO_ROWS = np.empty(0, np.int64)

_ENTRY_BITS = 40
# A scan mostly waits for memory, and threads wait side by side.
_SLOTS_PER_THREAD = 32_768
_MOST_THREADS = 8
# A smaller segment is soon in memory, whole.
_READ_AHEAD_ROWS = 4096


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
    backfilled: Mapping[str, "Index"] = field(default_factory=dict)
    """By an array's name, the index that has it instead, since some of it was filled in later."""

    @classmethod
    def of(cls, *segments: Segment, backfilled: Mapping[str, "Index"] | None = None) -> "Index":
        """An index in which every row is alive."""
        return cls(segments, np.ones(sum(map(len, segments)), bool), backfilled or {})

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
        return np.asarray(_find(self._rows, self.starts, self.alive, rows.astype(np.int64)))

    def rows(self, slots: Array) -> Array:
        return np.asarray(self._rows[slots])

    @cached_property
    def _rows(self) -> Array:
        for segment in self.segments:
            if "rows" not in segment.memo:
                segment.memo["rows"] = row_of(segment.entries, segment.parts.astype(np.int64))
        return np.concatenate([NO_ROWS, *(segment.memo["rows"] for segment in self.segments)])

    def split(self, slots: Array) -> Iterator[tuple[Segment, Array, Array]]:
        """Each segment that holds some of the slots, which of them, and where in it they are."""
        numbers = np.searchsorted(self.starts, slots, side="right") - 1
        order = np.argsort(numbers, kind="stable")
        ends, positions = (
            np.cumsum(np.bincount(numbers)).tolist(),
            (slots - self.starts[numbers])[order],
        )
        for segment, start, end in zip(self.segments, [0, *ends], ends, strict=False):
            if end > start:
                yield segment, order[start:end], positions[start:end]

    def locate(self, slot: int) -> tuple[Segment, int]:
        number = int(self.starts.searchsorted(slot, side="right")) - 1
        return self.segments[number], int(slot - self.starts[number])

    def has(self, column: str) -> bool:
        return any(column in each.columns for each in self.backfilled.get(column, self).segments)

    def take(self, column: str, slots: Array) -> Array:
        """A column that it `has` at these slots, with zeros where a row lacks it."""
        if column in self.backfilled:
            other = self.backfilled[column]
            found = other.slots(self.rows(slots))
            taken = other.take(column, found.clip(0))
            taken[found < 0] = 0
            return taken
        like = next(each.columns[column] for each in self.segments if column in each.columns)
        taken = np.zeros((len(slots), *like.shape[1:]), like.dtype)
        for segment, here, at in self.split(slots):
            if column in segment.columns:
                taken[here] = segment.columns[column][at]
        return taken

    def lists(self, name: str, slots: Array) -> list[Array]:
        """A list at each of these slots. It is empty where a row lacks it."""
        if (other := self.backfilled.get(name)) is not None:
            theirs = other.slots(self.rows(slots))
            held = iter(other.lists(name, theirs[theirs >= 0]))
            return [next(held) if slot >= 0 else NO_ROWS for slot in theirs.tolist()]
        found = [NO_ROWS] * len(slots)
        for segment, here, at in self.split(slots):
            if (ragged := segment.lists.get(name)) is None:
                continue
            bounds = ragged.offsets[at].tolist(), ragged.offsets[at + 1].tolist()
            for place, start, end in zip(here.tolist(), *bounds, strict=True):
                found[place] = ragged.values[start:end]
        return found

    def read_ahead(self, names: Collection[str], slots: Array) -> None:
        """Before lists are read at these slots. Most of an index is lists, which stay on disk."""
        if not any(name in each.lists for each in self.segments for name in names):
            return
        for segment, _, at in self.split(slots[slots >= 0]):
            if len(segment) < _READ_AHEAD_ROWS:
                continue
            for name in segment.lists.keys() & names:
                ragged = segment.lists[name]
                read_ahead(ragged.values, ragged.offsets[at], ragged.offsets[at + 1])

    def list_at(self, name: str, slot: int) -> Array:
        segment, row = self.locate(slot)
        return segment.lists[name][row]


@kernel
def _find(held: Array, starts: Array, alive: Array, rows: Array) -> Array:
    """A binary search in each segment, whose rows are in the order of entry and then of part."""
    slots, mask = np.full(len(rows), -1), (1 << _ENTRY_BITS) - 1
    for segment in range(len(starts) - 1):
        first, last = starts[segment], starts[segment + 1] - 1
        for i, row in enumerate(rows):
            if held[first] & mask <= row & mask <= held[last] & mask:
                low, high = first, last
                while low < high:
                    middle = (low + high) // 2
                    if (held[middle] & mask, held[middle]) < (row & mask, row):
                        low = middle + 1
                    else:
                        high = middle
                if held[low] == row and (alive[low] or slots[i] < 0):
                    slots[i] = low
    return slots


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
