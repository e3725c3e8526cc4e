"""The aggregated selective match kernel (Tolias, Avrithis and Jégou, 2013).

A picture has one posting for each of its words, however many of its keypoints fall there, so a
repeated pattern votes once. The posting carries the signature of their summed residuals.
"""

import numba
import numpy as np
from scipy.sparse import csr_array

from lookalike.arrays import Array
from lookalike.learning.signatures import sign
from lookalike.retrieval.hamming import SELECTIVITY, count_ones
from lookalike.retrieval.index import Index
from lookalike.retrieval.segments import Encoded

# A word's votes are damped once they add up to more than this many perfect ones.
_COMMON = 1.0
# Keeps a picture with a handful of words from winning on one lucky vote.
_FEWEST_WORDS = 50


def aggregate(words: Array, residuals: Array) -> tuple[Array, Array]:
    """The distinct words, ascending, and for each the signature of its summed residuals."""
    distinct, groups = np.unique(words, return_inverse=True)
    members = csr_array(
        (np.ones(len(words), np.float32), (groups, np.arange(len(words)))),
        shape=(len(distinct), len(words)),
    )
    return distinct.astype(np.int32), sign(members @ residuals)


def encode_signatures(words: Array, signatures: Array) -> Encoded:
    """A picture's postings, from what `aggregate` returns."""
    return Encoded(words, {"signature": signatures}, {"signed_words": np.array(len(words), "i4")})


def asmk_scores(index: Index, words: Array, signatures: Array) -> Array:
    """Each slot's similarity to aggregated query words: float32, from 0 to about 1.

    In place of idf, which is zero in a collection of one picture and blind to signatures, a word
    is damped by the votes that it really casts (Jégou, Douze and Schmid's inter-image burstiness,
    2009). A logo on a thousand pictures then weighs less than the photo under it.
    """
    cast = np.zeros(len(words))
    ballots = []
    for segment, span in index.spans():
        postings = segment.postings
        lists = postings.words, postings.offsets, postings.rows, postings.payloads["signature"]
        ballots.append(_vote(*lists, index.alive[span], words, signatures, cast))
    damping = 1 / np.sqrt(np.maximum(cast / _COMMON, 1))
    scores = np.empty(len(index), np.float32)
    for (segment, span), (voters, rows, votes) in zip(index.spans(), ballots, strict=True):
        sizes = np.maximum(segment.columns["signed_words"], _FEWEST_WORDS)
        totals = np.bincount(rows, votes * damping[voters], len(segment))
        scores[span] = totals / np.sqrt(sizes * float(max(len(words), 1)))
    return scores


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _vote(
    listed: Array,
    offsets: Array,
    rows: Array,
    stored: Array,
    alive: Array,
    words: Array,
    signatures: Array,
    cast: Array,
) -> tuple[Array, Array, Array]:
    """Which query word votes for which row, and how much. Adds each word's total to `cast`."""
    # All lists are located first, so that the scan's loads do not wait for one another.
    spans = np.zeros((len(words), 2), np.int64)
    position = longest = 0
    for voter, word in enumerate(words):
        while position < len(listed) and listed[position] < word:
            position += 1
        if position < len(listed) and listed[position] == word:
            spans[voter, 0], spans[voter, 1] = offsets[position], offsets[position + 1]
            longest += offsets[position + 1] - offsets[position]

    voters = np.empty(longest, np.int32)
    voted = np.empty(longest, np.int32)
    votes = np.empty(longest, np.float32)
    count = 0
    for voter in range(len(words)):
        low, high = signatures[voter, 0], signatures[voter, 1]
        for posting in range(spans[voter, 0], spans[voter, 1]):
            distance = count_ones(stored[posting, 0] ^ low) + count_ones(stored[posting, 1] ^ high)
            vote = SELECTIVITY[distance]
            if vote > 0 and alive[rows[posting]]:
                voters[count], voted[count], votes[count] = voter, rows[posting], vote
                cast[voter] += vote
                count += 1
    return voters[:count].copy(), voted[:count].copy(), votes[:count].copy()
