"""The aggregated selective match kernel (Tolias, Avrithis and Jégou, 2013).

A picture has one posting for each of its words, however many of its keypoints fall there, so a
repeated pattern votes once. The posting carries the signature of their summed residuals.
"""

import numba
import numpy as np
from scipy.sparse import csr_array

from lookalike.compute.arrays import Array
from lookalike.compute.intrinsics import count_ones, prefetch
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, Segment
from lookalike.learning.signatures import LANE, selectivity, sign

_WORTH = selectivity(LANE)
# Signatures this near are a strong vote. A word's strong votes are damped once they add up to more
# than `_COMMON` perfect ones.
_STRONG, _COMMON = 16, 2.0
# Keeps a picture with a handful of words from winning on one lucky vote.
_FEWEST_WORDS = 50
# How many lists ahead of the scan are being fetched. From 2 to 8, the time moves by a tenth.
_AHEAD = 4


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

    def poll(segment: Segment, span: slice) -> Array:
        postings = segment.postings
        lists = postings.words, postings.offsets, postings.rows, postings.payloads["signature"]
        return np.asarray(_vote(*lists, words, signatures, totals[span], span.start))

    voters, slots, distances = np.concatenate([np.empty((0, 3), np.int32), *index.scan(poll)]).T
    votes = _WORTH[distances] * index.alive[slots]
    damping = np.sqrt(np.maximum(np.bincount(voters, votes) / _COMMON, 1), dtype=np.float32)
    np.add.at(totals, slots, votes / damping[voters])
    sizes = np.maximum(index.column("signed_words"), _FEWEST_WORDS, dtype=np.float32)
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
