"""The index that a query sees: some segments, and which of their rows are alive."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from lookalike.api.names import Verdict
from lookalike.compute.arrays import Array
from lookalike.compute.cores import side_by_side
from lookalike.index.segments import Segment

T = TypeVar("T")

# A scan mostly waits for memory, and threads wait side by side. Each gets two segments' worth.
_SLOTS_PER_THREAD = 8192
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class Index:
    """A *slot* numbers the rows of all segments in order; scores and masks have one value a slot.

    Slots mean something within one index only. Entry numbers are what lasts.
    """

    segments: Sequence[Segment]
    alive: Array

    @classmethod
    def of(cls, *segments: Segment) -> "Index":
        """An index in which every row is alive."""
        return cls(segments, np.ones(sum(map(len, segments)), bool))

    def __len__(self) -> int:
        return len(self.alive)

    @cached_property
    def memo(self) -> dict[str, Any]:
        """What a method derives from this index. Every add or delete makes a new index."""
        return {}

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *map(len, self.segments)])

    @cached_property
    def entries(self) -> Array:
        return np.concatenate([np.empty(0, np.int64), *(s.entries for s in self.segments)])

    def spans(self) -> Iterator[tuple[Segment, slice]]:
        """Each segment, with its slots."""
        for segment, start in zip(self.segments, self.starts.tolist(), strict=False):
            yield segment, slice(start, start + len(segment))

    def scan(self, work: Callable[[Segment, slice], T]) -> list[T]:
        """What `work` makes of each span: on several cores if the index is large."""
        threads = min(len(self) // _SLOTS_PER_THREAD, _MOST_THREADS)
        return side_by_side([partial(work, *span) for span in self.spans()], threads)

    def locate(self, slot: int) -> tuple[Segment, int]:
        number = int(np.searchsorted(self.starts, slot, side="right")) - 1
        return self.segments[number], int(slot - self.starts[number])

    def column(self, name: str) -> Array:
        """A column of one number a picture, by slot."""
        columns = [segment.columns[name] for segment in self.segments]
        return np.concatenate(columns) if columns else np.empty(0, np.float32)

    def take(self, column: str, slots: Array) -> Array:
        """A column's rows at these slots."""
        like = self.segments[0].columns[column]
        taken = np.empty((len(slots), *like.shape[1:]), like.dtype)
        numbers = np.searchsorted(self.starts, slots, side="right") - 1
        for number in np.unique(numbers):
            here = numbers == number
            taken[here] = self.segments[number].columns[column][slots[here] - self.starts[number]]
        return taken

    def list_at(self, name: str, slot: int) -> Array:
        segment, row = self.locate(slot)
        return segment.lists[name][row]


@dataclass(frozen=True)
class SharedArea:
    """Why two pictures match. Outlines have shape (n, 2), in pixels of each upright original."""

    inliers: int
    mirrored: bool
    query_outline: Array
    image_outline: Array


@dataclass(frozen=True)
class Hit:
    """One result. `object` is the number of its best object, in the object modes."""

    slot: int
    score: float
    verdict: Verdict = "similar"
    evidence: SharedArea | None = None
    object: int | None = None


def best_slots(scores: Array, allowed: Array, limit: int) -> Array:
    """The allowed slots with the highest scores, best first."""
    slots = np.flatnonzero(allowed)
    if len(slots) > limit:
        slots = np.sort(slots[np.argpartition(-scores[slots], limit)[:limit]])
    return slots[np.argsort(-scores[slots], kind="stable")]
