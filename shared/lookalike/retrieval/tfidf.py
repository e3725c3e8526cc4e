"""Ranking by TF-IDF (Grycuk et al., equations 4 to 6 and Algorithm 2).

A posting is one occurrence of a word and holds no weight, so idf can follow adds and deletes
without rewriting a segment. Equation 5's denominator scales a whole vector: the cosine cancels it.
"""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import kernel
from lookalike.index.segments import Encoded, Posted, Segment
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup

# Equation 6 is zero for a word that all pictures share, and so for every word of a collection of
# one. This floor lets such words decide only where nothing else does.
MIN_IDF = 1e-4

# A picture's norm changes with every add and delete. Up to this many pictures all are recomputed
# each time; beyond, only once this share of the collection has changed.
EXACT_NORMS = 4096
_NORM_LAG = 0.05


@dataclass(frozen=True)
class DocumentFrequencies:
    """How many living pictures have each word. The other fields tell when the counts are stale."""

    by_word: Array
    pictures: int
    newest_entry: int

    @property
    def idf(self) -> Array:
        """Equation 6: float32 by word, 0 where no picture has the word."""
        idf = np.log(max(self.pictures, 1) / np.maximum(self.by_word, 1))
        return np.where(self.by_word > 0, np.maximum(idf, MIN_IDF), 0).astype(np.float32)

    def is_close_to(self, current: "DocumentFrequencies") -> bool:
        """Whether norms that were computed from these counts may still be used."""
        added = abs(current.newest_entry - self.newest_entry)
        changes = added + abs(current.pictures - self.pictures)
        if current.pictures > EXACT_NORMS:
            return changes <= _NORM_LAG * current.pictures
        return not changes and np.array_equal(self.by_word, current.by_word)


def encode_counts(words: Array) -> Encoded:
    """A picture's postings, from every occurrence of its words."""
    return Encoded({"occurrences": Posted(words)})


def rank_tfidf(shards: Shards, words: Array, limit: int) -> Ranked:
    """By the cosine of TF-IDF vectors, among the pictures that share a word with the query.

    `words` are all occurrences in the query. One that no picture has is ignored.
    """
    return best_of(shards, shards.ask(_rank, count_documents(shards), words, limit), limit)


def count_documents(shards: Shards) -> DocumentFrequencies:
    return _added_up(shards.ask(_count_shard))


@lookup
def _count_shard(shard: Shard) -> DocumentFrequencies:
    index = shard.index
    if "frequencies" not in index.memo:
        by_segment = index.scan(lambda segment, span: _count_segment(segment, index.alive[span]))
        index.memo["frequencies"] = _added_up(by_segment)
    frequencies: DocumentFrequencies = index.memo["frequencies"]
    return frequencies


@lookup
def _rank(shard: Shard, frequencies: DocumentFrequencies, words: Array, limit: int) -> Ranked:
    idf = frequencies.idf
    words, counts = np.unique(words[words < len(idf)], return_counts=True)
    weights = counts * idf[words]
    if not weights.any():
        return Ranked()
    factors = (weights / np.linalg.norm(weights) * idf[words]).astype(np.float32)

    def cosines(segment: Segment, _: slice) -> Array:
        used, norms = segment.memo.get("norms", (None, None))
        if used is None or not used.is_close_to(frequencies):
            squares = _weighted_sums(segment, np.arange(len(idf)), idf * idf, squared=True)
            norms = np.sqrt(np.where(squares, squares, np.inf))
            segment.memo["norms"] = frequencies, norms
        return np.asarray(_weighted_sums(segment, words, factors, squared=False) / norms)

    scores = np.concatenate([np.empty(0, np.float32), *shard.index.scan(cosines)])
    slots = np.flatnonzero(shard.allowed & (scores > 0))
    # A norm that lags, or rounding, can push a cosine just past 1.
    return shard.best(slots, np.minimum(scores[slots], 1), limit)


def _added_up(parts: list[DocumentFrequencies]) -> DocumentFrequencies:
    by_word = np.zeros(max((len(part.by_word) for part in parts), default=0), np.int32)
    for part in parts:
        by_word[: len(part.by_word)] += part.by_word
    newest = max((part.newest_entry for part in parts), default=0)
    return DocumentFrequencies(by_word, sum(part.pictures for part in parts), newest)


def _count_segment(segment: Segment, alive: Array) -> DocumentFrequencies:
    counted, by_word = segment.memo.get("frequencies", (None, None))
    if not np.array_equal(counted, alive):
        postings = segment.postings["occurrences"]
        by_word = np.zeros(postings.words.max(initial=-1) + 1, np.int32)
        by_word[postings.words] = _count_alive(postings.offsets, postings.rows, alive)
        segment.memo["frequencies"] = alive.copy(), by_word
    return DocumentFrequencies(by_word, int(alive.sum()), int(segment.entries[-1]))


def _weighted_sums(segment: Segment, words: Array, factors: Array, *, squared: bool) -> Array:
    """By row, the sum over `words` of each one's factor times its count, or its count squared."""
    postings, sums = segment.postings["occurrences"], np.zeros(len(segment), np.float32)
    _accumulate(*postings.spans(words), postings.rows, factors, 2 * squared, sums)
    return sums


@kernel
def _accumulate(
    starts: Array, ends: Array, rows: Array, factors: Array, step: int, sums: Array
) -> None:
    """Each repeat of a row adds `step` more than the last: 1 + 3 + 5 is the square of 3."""
    for i in range(len(starts)):
        before, times = -1, 1
        for row in rows[starts[i] : ends[i]]:
            before, times = row, times + step if row == before else 1
            sums[row] += factors[i] * np.float32(times)


@kernel
def _count_alive(offsets: Array, rows: Array, alive: Array) -> Array:
    lengths = np.zeros(len(offsets) - 1, np.int32)
    for i in range(len(lengths)):
        before, length = -1, 0
        for row in rows[offsets[i] : offsets[i + 1]]:
            before, length = row, length + (alive[row] & (row != before))
        lengths[i] = length
    return lengths
