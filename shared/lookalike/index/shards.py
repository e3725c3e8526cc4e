"""How rankers read the index, whether it lies in their own process or on many machines.

A ranker runs where the query is. Whatever must look at all rows it does in a *lookup*: a function
that runs on each shard, and gives a small answer, such as that shard's best rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np

from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS, Index, entry_of

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

LOOKUPS: dict[str, Callable[..., Any]] = {}


def lookup(function: F) -> F:
    """Let shards run this by name. It takes and gives what `compute.arrays` can store."""
    LOOKUPS[f"{function.__module__}.{function.__name__}"] = function
    return function


@dataclass(frozen=True)
class Ranked:
    """Rows with their scores, best first."""

    rows: Array = field(default_factory=lambda: NO_ROWS)
    scores: Array = field(default_factory=lambda: np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Array | slice) -> "Ranked":
        return Ranked(self.rows[positions], self.scores[positions])


class Shards(Protocol):
    """The rows that one query may find."""

    def ask(
        self, function: Callable[Concatenate["Shard", P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[R]:
        """Each shard's answer to a lookup."""

    def fetch(self, rows: Array, names: Sequence[str]) -> tuple[Index, Array]:
        """An index with these columns and lists of rows that were found, and the rows' slots."""

    def owners(self, rows: Array) -> Array:
        """A number for each row. Of the rows that share one, only the best is a result."""


@dataclass(frozen=True, eq=False)
class Shard:
    """The rows in this process. Where they are all that there are, it serves as `Shards` itself."""

    index: Index
    allowed: Array
    """A mask of the slots that may be results."""
    owners_by_entry: Array | None = None
    """Without it, a row's owner is its file."""
    place: Callable[[GroupKind, Array], Array] = lambda _, slots: np.zeros(len(slots), np.int32)
    """The groups of some slots, for a kind that the model has a grouping of."""
    passing: Array | None = None
    """The mask by entry that `allowed` was made from, unless it allows all that are alive."""
    entries_with: Callable[[list[int]], list[Array]] = lambda keys: [NO_ROWS] * len(keys)
    """For each key of a search by words, the files on any shard whose id or fields have it."""

    @classmethod
    def of(cls, index: Index) -> "Shard":
        return cls(index, index.alive)

    def ask(
        self, function: Callable[Concatenate["Shard", P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[R]:
        return [function(self, *args, **kwargs)]

    def rows_with(self, name: str) -> "Shard":
        """The rows among which to look for a signal's postings, column or list."""
        if name not in self.index.backfilled:
            return self
        index = self.index.backfilled[name]
        allowed = index.alive if self.passing is None else index.mask(self.passing)
        return Shard(index, allowed, self.owners_by_entry)

    def fetch(self, rows: Array, names: Sequence[str]) -> tuple[Index, Array]:
        self.index.read_ahead(names, slots := self.index.slots(rows))
        return self.index, slots

    def owners(self, rows: Array) -> Array:
        owners = entry_of(rows)
        if self.owners_by_entry is not None:
            known = owners < len(self.owners_by_entry)
            owners[known] = self.owners_by_entry[owners[known]]
        return owners

    def best(self, slots: Array, scores: Array, limit: int, each: int = 1) -> Ranked:
        """Of slots with these scores, the best `each` rows of the best `limit` owners."""
        count = limit
        while True:
            top = highest(scores, count)
            ranked = Ranked(self.index.rows(slots[top]), scores[top])
            best = best_of(self, [ranked], limit, each)
            if len(top) == len(slots) or count_owners(self, best.rows) == limit:
                return best
            count *= 4


def best_of(shards: Shards, parts: Sequence[Ranked], limit: int, each: int = 1) -> Ranked:
    """The best `each` rows of the best `limit` owners. Ties go to the lower row, on any shard."""
    rows = np.concatenate([part.rows for part in parts])
    scores = np.concatenate([part.scores for part in parts])
    ranked = Ranked(rows, scores).take(np.lexsort((rows, -scores)))
    return ranked.take(leaders(shards.owners(ranked.rows), limit, each))


def leaders(owners: Array, limit: int, each: int = 1) -> Array:
    """The positions of the first `each` occurrences of the first `limit` owners."""
    order = np.argsort(owners, kind="stable")
    firsts = np.searchsorted(owners[order], owners[order])
    last = np.sort(order[np.unique(firsts)])[:limit].max(initial=-1)
    return np.sort(order[(np.arange(len(order)) - firsts < each) & (order[firsts] <= last)])


def count_owners(shards: Shards, rows: Array) -> int:
    return len(np.unique(shards.owners(rows)))


def highest(scores: Array, count: int) -> Array:
    """The positions of the `count` highest scores, and of those that tie with the last of them."""
    if count >= len(scores) or not count:
        return np.arange(min(count, len(scores)))
    return np.flatnonzero(scores >= np.partition(scores, -count)[-count])
