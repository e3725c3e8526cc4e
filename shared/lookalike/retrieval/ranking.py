"""The contract of a ranker: from a search to hits, each with the reasons for it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.shards import Shards
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.matching import Matches
from lookalike.retrieval.match.verdicts import Embed
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.grouping import Judgement
from lookalike.retrieval.query import QueryPicture
from lookalike.vision.picture import Picture


@dataclass(frozen=True)
class Corpus:
    """What is searched."""

    shards: Shards
    """The rows that the query may find."""
    model: Model
    preview: Callable[[int], Picture]
    """Opens a row's thumbnail."""
    lacking: int = 0
    """How many files have no vector in the model's space."""
    embedding_model: str | None = None
    embed: Embed = lambda _: None
    unfiltered: Shards | None = None
    """If the query has a filter, the rows that its key could find without one."""


@dataclass(frozen=True)
class Options:
    limit: int = 20
    deadline: float = math.inf
    """When verification stops, on the clock of `time.monotonic`."""
    like: Array = field(default_factory=lambda: NO_ROWS)
    unlike: Array = field(default_factory=lambda: NO_ROWS)
    groups: GroupKind = "discovered"
    object: int | None = None
    """The query's object in `mode=object`."""
    matches: Matches | None = None
    """What verification has found already. With it, nothing more is verified."""


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    """Best first. A file may have several, until the rankings of a mode are merged."""
    truncated: bool = False
    kind: GroupKind = "discovered"
    group: Judgement | None = None
    """In the object modes, the query's group, of that `kind`."""
    matches: Matches | None = None
    """What verification found."""


@dataclass(frozen=True)
class Search:
    corpus: Corpus
    picture: QueryPicture | None
    options: Options
    earlier: Sequence[Ranking] = ()
    """What the mode's rankers before this one have found."""

    @property
    def query(self) -> QueryPicture:
        """For a ranker that needs a picture."""
        assert self.picture
        return self.picture


Ranker = Callable[[Search], Ranking]
"""Gives hits for at least the best `options.limit` files, if there are so many."""


def scored(rows: Array, scores: Array, reason: str) -> Ranking:
    pairs = zip(rows.tolist(), scores.tolist(), strict=True)
    return Ranking([Hit(row, score, reasons=(reason,)) for row, score in pairs])
