"""The aggregated selective match kernel (Tolias, Avrithis and Jégou, 2013).

A picture has one posting for each of its words, however many of its keypoints fall there, so a
repeated pattern votes once. The posting carries the signature of their summed residuals.
"""

import numba
import numpy as np
from scipy.sparse import csr_array

from lookalike.arrays import Array
from lookalike.learning.signatures import LANE, selectivity, sign
from lookalike.retrieval.index import Index
from lookalike.retrieval.intrinsics import count_ones, prefetch
from lookalike.retrieval.segments import Encoded

_WORTH = selectivity(LANE)
# Signatures this near are a strong vote. A word's strong votes are damped once they add up to more
# than `_COMMON` perfect ones.
_STRONG, _COMMON = 16, 2.0
# Keeps a picture with a handful of words from winning on one lucky vote.
_FEWEST_WORDS = 50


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
    return Encoded(words, {"signature": signatures}, {"signed_words": np.array(len(words), "i4")})


def asmk_scores(index: Index, words: Array, signatures: Array) -> Array:
    """Each slot's similarity to aggregated query words: float32, from 0 to about 1.

    In place of idf, which is zero in a collection of one picture and blind to signatures, a word
    is damped by the votes that it really casts (Jégou, Douze and Schmid's inter-image burstiness,
    2009). A logo on a thousand pictures then weighs less than the photo under it.
    """
    totals = np.zeros(len(index), np.float32)
    sizes = np.empty(len(index), np.float32)
    ballots = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))]
    for segment, span in index.spans():
        postings = segment.postings
        lists = postings.words, postings.offsets, postings.rows, postings.payloads["signature"]
        voters, rows, distances = _vote(*lists, words, signatures, totals[span]).T
        ballots.append((voters, rows + span.start, distances))
        sizes[span] = segment.columns["signed_words"]
    voters, slots, distances = map(np.concatenate, zip(*ballots, strict=True))
    votes = _WORTH[distances] * index.alive[slots]
    damping = np.sqrt(np.maximum(np.bincount(voters, votes) / _COMMON, 1))
    totals += np.bincount(slots, votes / damping[voters], len(index))
    totals /= np.sqrt(np.maximum(sizes, _FEWEST_WORDS) * max(len(words), 1))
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
) -> Array:
    """Add the weak votes to each row's total. Return the strong: query word, row and distance."""
    spans = np.zeros((len(words), 2), np.int64)
    position = length = 0
    for voter, word in enumerate(words):
        while position < len(listed) and listed[position] < word:
            position += 1
        if position < len(listed) and listed[position] == word:
            spans[voter, 0], spans[voter, 1] = offsets[position], offsets[position + 1]
            length += offsets[position + 1] - offsets[position]

    strong = np.empty((length, 3), np.int32)
    count = 0
    for voter, signature in enumerate(signatures):
        # Lists are short and far apart. Asking for one early halves the time at 100,000 pictures.
        start, end = spans[min(voter + 2, len(words) - 1)]
        for ahead in range(start, min(end, start + 128), 8):
            prefetch(stored, ahead)
            prefetch(rows, ahead)
        for posting in range(spans[voter, 0], spans[voter, 1]):
            distance = count_ones(stored[posting] ^ signature)
            if distance > _STRONG:
                totals[rows[posting]] += _WORTH[distance]
            else:
                strong[count, 0], strong[count, 1] = voter, rows[posting]
                strong[count, 2] = distance
                count += 1
    return strong[:count].copy()
