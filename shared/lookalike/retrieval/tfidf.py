"""Ranking by TF-IDF (Grycuk et al., equations 4 to 6 and Algorithm 2).

A posting holds a word's count in a picture and no weight, so idf can follow adds and deletes
without rewriting a segment. Equation 5's denominator scales a whole vector: the cosine cancels it.
"""

from dataclasses import dataclass

import numba
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, Segment

# Equation 6 is zero for a word that all pictures share, and so for every word of a collection of
# one. This floor lets such words decide only where nothing else does.
MIN_IDF = 1e-4

# A picture's norm changes with every add and delete. Up to this many pictures all are recomputed
# each time; beyond, only once this share of the collection has changed.
EXACT_NORMS = 4096
_NORM_LAG = 0.05

_MAX_COUNT = np.iinfo(np.uint8).max


@dataclass(frozen=True)
class _Weights:
    """Each word's idf, and the state of the collection that it describes."""

    idf: Array
    pictures: int
    newest_entry: int

    def can_stand_in_for(self, current: "_Weights") -> bool:
        added = abs(current.newest_entry - self.newest_entry)
        changes = added + abs(current.pictures - self.pictures)
        return current.pictures > EXACT_NORMS and changes <= _NORM_LAG * current.pictures


def encode_counts(words: Array) -> Encoded:
    """A picture's postings, from every occurrence of its words. Counts stop at 255."""
    distinct, counts = np.unique(words, return_counts=True)
    payloads = {"counts": np.minimum(counts, _MAX_COUNT).astype(np.uint8)}
    return Encoded(distinct.astype(np.int32), payloads)


def tfidf_scores(index: Index, words: Array) -> Array:
    """The cosine between the query's TF-IDF vector and each slot's: float32, 0 for the dead.

    `words` are all occurrences in the query. One that no picture has is ignored.
    """
    scores = np.zeros(len(index), np.float32)
    idf, norms = _statistics(index)
    query = encode_counts(words[words < len(idf)])
    weights = query.payloads["counts"] * idf[query.words]
    if not weights.any():
        return scores
    factors = weights / np.linalg.norm(weights) * idf[query.words]
    for segment, slots in index.spans():
        scores[slots] = _weighted_sums(segment, query.words, factors, squared=False)
    # A norm that lags, or rounding, can push a cosine just past 1.
    return np.minimum(scores / norms, 1)


def inverse_document_frequencies(index: Index) -> Array:
    """Equation 6 over the pictures that are alive: float32 by word, 0 where none has the word."""
    parts = [_frequencies(segment, index.alive[slots]) for segment, slots in index.spans()]
    frequencies = np.zeros(max(map(len, parts), default=0), np.int32)
    for part in parts:
        frequencies[: len(part)] += part
    idf = np.log(max(index.alive.sum(), 1) / np.maximum(frequencies, 1))
    return np.where(frequencies > 0, np.maximum(idf, MIN_IDF), 0).astype(np.float32)


def _statistics(index: Index) -> tuple[Array, Array]:
    """Idf by word and norms by slot. The dead and the wordless get an infinite norm."""
    if "tfidf" not in index.memo:
        idf = inverse_document_frequencies(index)
        weights = _Weights(idf, int(index.alive.sum()), int(index.entries.max(initial=0)))
        norms = np.empty(len(index), np.float32)
        for segment, slots in index.spans():
            norms[slots] = _norms(segment, weights)
        norms[~index.alive | (norms == 0)] = np.inf
        index.memo["tfidf"] = idf, norms
    statistics: tuple[Array, Array] = index.memo["tfidf"]
    return statistics


def _frequencies(segment: Segment, alive: Array) -> Array:
    """By word, how many of a segment's pictures are alive and have it."""
    counted, frequencies = segment.memo.get("tfidf.frequencies", (None, None))
    if not np.array_equal(counted, alive):
        postings = segment.postings
        frequencies = np.zeros(postings.words.max(initial=-1) + 1, np.uint16)
        frequencies[postings.words] = (
            np.diff(postings.offsets)
            if alive.all()
            else _count_alive(postings.offsets, postings.rows, alive)
        )
        segment.memo["tfidf.frequencies"] = alive.copy(), frequencies
    return np.asarray(frequencies)


def _norms(segment: Segment, weights: _Weights) -> Array:
    used, norms = segment.memo.get("tfidf.norms", (None, None))
    if used is None or not used.can_stand_in_for(weights):
        words = segment.postings.words
        norms = np.sqrt(_weighted_sums(segment, words, weights.idf[words] ** 2, squared=True))
        segment.memo["tfidf.norms"] = weights, norms
    return np.asarray(norms)


def _weighted_sums(segment: Segment, words: Array, factors: Array, *, squared: bool) -> Array:
    """By row, the sum over `words` of each one's factor times its count, or its count squared."""
    postings = segment.postings
    sums = np.zeros(len(segment), np.float32)
    if len(postings.words):
        lists = np.searchsorted(postings.words[:-1], words)
        found = postings.words[lists] == words
        counts = postings.payloads["counts"]
        offsets, rows = postings.offsets, postings.rows
        _accumulate(offsets, rows, counts, lists[found], factors[found], squared, sums)
    return sums


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _accumulate(
    offsets: Array,
    rows: Array,
    counts: Array,
    lists: Array,
    factors: Array,
    squared: bool,
    sums: Array,
) -> None:
    for i in range(len(lists)):
        factor = factors[i]
        for posting in range(np.uint32(offsets[lists[i]]), np.uint32(offsets[lists[i] + 1])):
            count = np.float32(counts[posting])
            sums[rows[posting]] += factor * (count * count if squared else count)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _count_alive(offsets: Array, rows: Array, alive: Array) -> Array:
    lengths = np.zeros(len(offsets) - 1, np.uint16)
    for i in range(len(lengths)):
        for row in rows[offsets[i] : offsets[i + 1]]:
            lengths[i] += alive[row]
    return lengths
