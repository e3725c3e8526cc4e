"""What a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.api.names import Verdict
from lookalike.compute.arrays import Array
from lookalike.index.rows import entry_of, part_of
from lookalike.index.shards import Shards, leaders
from lookalike.schemas import Found


@dataclass(frozen=True)
class SharedArea:
    """Why two pictures match. Outlines have shape (n, 2), in pixels of each upright original."""

    inliers: int
    mirrored: bool
    copy: bool
    query_outline: Array
    image_outline: Array


@dataclass(frozen=True)
class Hit:
    """One result. The object modes give the number of its best `object`, and its `outline`."""

    row: int
    score: float
    verdict: Verdict = "similar"
    evidence: SharedArea | None = None
    object: int | None = None
    outline: Array | None = None
    seconds: float | None = None
    """The moment that the query shows, where that is not the part's own."""
    reasons: tuple[str, ...] = ()
    """What speaks for it, as `Result.reasons` names it."""
    fits: bool = False
    """It really answers the query, and is not just among the nearest that there are."""
    found: Sequence[Found] = ()
    """Where the words of the query's text stand."""

    @property
    def entry(self) -> int:
        return entry_of(self.row)

    @property
    def part(self) -> int:
        return part_of(self.row)


def rows_of(hits: Sequence[Hit]) -> Array:
    return np.array([hit.row for hit in hits], np.int64)


def collapse(shards: Shards, hits: Sequence[Hit], limit: int) -> list[Hit]:
    """The first hit of each of the first `limit` owners."""
    return [hits[position] for position in leaders(shards.owners(rows_of(hits)), limit)]
