"""The aggregated selective match kernel (Tolias, Avrithis and Jégou, 2013).

A picture has one posting for each of its words, however many of its keypoints fall there, so a
repeated pattern votes once. The posting carries the signature of their summed residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numba
import numpy as np
from scipy.sparse import csr_array

from lookalike.compute.arrays import Array
from lookalike.compute.intrinsics import count_ones, prefetch
from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded, Posted, Segment
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup
from lookalike.learning.signatures import LANE, selectivity, sign

_WORTH = selectivity(LANE)
# Signatures this near are a strong vote. A word's strong votes are damped once they add up to more
# than `_COMMON` perfect ones.
_STRONG, _COMMON = 16, 2.0
# Keeps a picture with a handful of words from winning on one lucky vote.
_FEWEST_WORDS = 50
# How many lists ahead of the scan are being fetched. From 2 to 8, the time moves by a tenth.
_AHEAD = 4
# The part of a file that scores best is not always the one that geometry confirms.
_ROWS_PER_OWNER = 4


def aggregate(words: Array, residuals: Array) -> tuple[Array, Array]:
    """The distinct words, ascending, and for each a uint64 that signs its summed residuals."""
    distinct, groups = np.unique(words, return_inverse=True)
    members = csr_array(
        (np.ones(len(words), np.float32), (groups, np.arange(len(words)))),
        shape=(len(distinct), len(words)),
    )
    return distinct.astype(np.int32), sign(members @ residuals[:, :LANE])[:, 0]


def encode_signatures(words: Array, signatures: Array) -> Encoded:
    """A picture's postings, from what `aggregate` returns."""
    return Encoded({"signed": Posted(words, signatures)}, {"signed_words": np.array([len(words)])})


class SignedWords(Protocol):
    """What `aggregate` makes of one view of a query."""

    @property
    def words(self) -> Array: ...

    @property
    def signatures(self) -> Array: ...


@dataclass(frozen=True)
class Candidates:
    """The rows whose keypoints are most like the query's, best first."""

    rows: Array
    by_view: Array
    """Their scores, from 0 to about 1, shape (views, len(rows))."""
    typical: float
    deviation: float
    """What any row scores by chance, and how much that varies."""
    among: int
    """The number of rows that were searched."""

    @property
    def scores(self) -> Array:
        return np.asarray(self.by_view.max(axis=0))

    def plus(self, other: "Candidates") -> "Candidates":
        """These rows, with what they scored for another query added."""
        added = np.full(len(self.rows), other.typical, np.float32)
        _, ours, theirs = np.intersect1d(self.rows, other.rows, return_indices=True)
        added[ours] = other.scores[theirs]
        scores = self.scores + added
        order = np.argsort(-scores, kind="stable")
        chance = self.typical + other.typical, self.deviation + other.deviation
        return Candidates(self.rows[order], scores[None, order], *chance, self.among)


def find_candidates(
    shards: Shards, views: Sequence[SignedWords], limit: int, also: Array = NO_ROWS
) -> Candidates:
    """A few rows of each of the best `limit` owners, and the rows named `also`."""
    words = np.concatenate([view.words for view in views])
    signatures = np.concatenate([view.signatures for view in views])
    ends = np.cumsum([len(view.words) for view in views])
    parts = shards.ask(_candidates, words, signatures, ends, limit, also)
    rows = np.concatenate([part.rows for part in parts])
    by_view = np.hstack([part.by_view for part in parts])
    best = best_of(shards, [Ranked(rows, by_view.max(axis=0))], limit, _ROWS_PER_OWNER).rows
    kept = np.flatnonzero(np.isin(rows, best) | np.isin(rows, also))
    kept = kept[np.lexsort((rows[kept], -by_view.max(axis=0)[kept]))]
    among = sum(part.among for part in parts)
    return Candidates(rows[kept], by_view[:, kept], parts[0].typical, parts[0].deviation, among)


@lookup
def _candidates(
    shard: Shard, words: Array, signatures: Array, ends: Array, limit: int, also: Array
) -> Candidates:
    index, views = (
        shard.index,
        zip(*(np.split(a, ends[:-1]) for a in (words, signatures)), strict=True),
    )
    by_view = np.stack([asmk_scores(index, *view) for view in views])
    scores = by_view.max(axis=0)
    slots = np.flatnonzero(shard.allowed & (scores > 0))
    rows = np.union1d(shard.best(slots, scores[slots], limit, _ROWS_PER_OWNER).rows, also)
    slots = index.slots(rows)
    # Quantiles, since the matches themselves would inflate a mean and a deviation.
    typical, high = np.quantile([0, *scores[:: 1 + len(scores) // 4096]], [0.5, 0.84]).tolist()
    found = rows[slots >= 0], by_view[:, slots[slots >= 0]]
    return Candidates(*found, typical, high - typical, max(len(index), 1))


def asmk_scores(index: Index, words: Array, signatures: Array) -> Array:
    """Each slot's similarity to aggregated query words: float32, from 0 to about 1.

    In place of idf, which is zero in a collection of one picture and blind to signatures, a word
    is damped by the votes that it really casts (Jégou, Douze and Schmid's inter-image burstiness,
    2009). A logo on a thousand pictures then weighs less than the photo under it.
    """
    totals = np.zeros(len(index), np.float32)

    def poll(segment: Segment, span: slice) -> Array:
        postings = segment.postings["signed"]
        lists = postings.words, postings.offsets, postings.rows, postings.payloads
        return np.asarray(_vote(*lists, words, signatures, totals[span], span.start))

    voters, slots, distances = np.concatenate([np.empty((0, 3), np.int32), *index.scan(poll)]).T
    votes = _WORTH[distances] * index.alive[slots]
    damping = np.sqrt(np.maximum(np.bincount(voters, votes) / _COMMON, 1), dtype=np.float32)
    np.add.at(totals, slots, votes / damping[voters])
    sizes = np.concatenate([NO_ROWS, *(s.columns["signed_words"][:, 0] for s in index.segments)])
    sizes = np.maximum(sizes, _FEWEST_WORDS, dtype=np.float32)
    totals /= np.sqrt(sizes * max(len(words), 1))
    return totals


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _vote(
    listed: Array,
    offsets: Array,
    rows: Array,
    stored: Array,
    words: Array,
    signatures: Array,
    totals: Array,
    first_slot: int,
) -> Array:
    """Add the weak votes to each row's total. Return the strong: query word, slot and distance."""
    # Unsigned, which spares the inner loop Numba's test for negative indices.
    starts, ends = np.zeros((2, len(words) + _AHEAD), np.uint32)
    unlisted = length = 0
    for voter, word in enumerate(words):
        # A word stands at its own number, less the words before it that the segment lacks.
        position = min(word - unlisted, len(listed) - 1)
        while position >= 0 and listed[position] > word:
            position -= 1
        unlisted = word - position
        if position >= 0 and listed[position] == word:
            starts[voter], ends[voter] = offsets[position], offsets[position + 1]
            length += offsets[position + 1] - offsets[position]

    strong = np.empty((length, 3), np.int32)
    count = 0
    for voter, signature in enumerate(signatures):
        # Lists are short and far apart, so each is asked for early, a cache line at a time.
        start, end = np.int64(starts[voter + _AHEAD]), np.int64(ends[voter + _AHEAD])
        for ahead in range(start, end + 7, 8):
            prefetch(stored, ahead)
        for ahead in range(start, end + 31, 32):
            prefetch(rows, ahead)
        for posting in range(starts[voter], ends[voter]):
            distance = np.uint8(count_ones(stored[posting] ^ signature))
            if distance > _STRONG:
                totals[rows[posting]] += _WORTH[distance]
            else:
                strong[count, 0], strong[count, 1] = voter, first_slot + rows[posting]
                strong[count, 2] = distance
                count += 1
    return strong[:count].copy()
