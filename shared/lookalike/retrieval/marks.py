"""Where the model alone can tell that two pictures show the same thing: logos and other marks.

A cosine cannot say so in general. Two different elephants or receipts reach 0.95, and a logo and a
photo that holds it about 0.8. But a mark has no kind apart from itself. So two pictures fit if one
is a mark, and they are nearer to each other than both are to marks that stand for nothing.
"""

from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.arrays import Array, load
from lookalike.retrieval.hits import rows_of
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.ranking import Ranking, Search

# The cosine with `Marks.text`. 19 in 20 logos have more, and 99 in 100 other pictures less.
_IS_MARK = 0.07
# By how much they must be nearer. At 0.1, 4 in 100 more photos miss their logo.
_MARGIN = 0.08
# Two photos may both be far from any nameless mark. They must beat what any two photos reach.
_LEAST_CHANCE = 0.55


@dataclass(frozen=True)
class Marks:
    """Vectors of the default model, as the index holds them. `scripts/learn_marks.py` made them."""

    text: Array
    """Of the words "a brand logo"."""
    nameless: Array
    """Of a typical made-up word, emblem and sign, shape (3, d)."""

    def fit(self, query: Array, stored: Array) -> Array:
        """Which of the stored unit vectors show the query's mark, or are a mark that it shows."""
        is_mark = np.maximum(query @ self.text, stored @ self.text) >= _IS_MARK
        chance = np.minimum(query @ self.nameless.T, stored @ self.nameless.T)
        return np.asarray(
            is_mark & (stored @ query >= chance.max(1, initial=_LEAST_CHANCE) + _MARGIN)
        )


@cache
def known_marks() -> Marks:
    return load(Marks, resources.files(__package__).joinpath("marks.npz").read_bytes())


def with_fits(search: Search, ranking: Ranking) -> Ranking:
    """It goes by two vectors alone, and so by nothing that a collection has taught."""
    corpus, hits = search.corpus, ranking.hits
    if corpus.embedding_model != DEFAULT_MODEL or corpus.model.space.is_look or not hits:
        return ranking
    if (query := search.query.whole) is None:
        return ranking
    uncentred = Space(corpus.model.space.column, np.zeros_like(query))
    fits = known_marks().fit(query, uncentred.of(corpus.shards, rows_of(hits))).tolist()
    return replace(ranking, hits=[replace(h, fits=f) for h, f in zip(hits, fits, strict=True)])
