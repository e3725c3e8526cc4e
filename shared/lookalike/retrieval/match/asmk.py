"""The aggregated selective match kernel (Tolias, Avrithis and Jégou, 2013), in two steps.

A picture has one posting for each word of its strongest keypoints, however many fall there, so a
repeated pattern votes once. The posting carries the signature of their summed residuals. Postings
only propose candidates, which are then scored by all their keypoints.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import count_ones, kernel, prefetch
from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded, Posted, Segment
from lookalike.index.shards import Ranked, Shard, Shards, best_of, lookup
from lookalike.learning.signatures import selectivity, sign
from lookalike.retrieval.match.correspondences import QueryView

_SELECTIVITY = selectivity()
# A picture gets postings for all but its 600 weakest words, and for no fewer than 256. Of 104 small
# details of large pictures, a quarter of the words proposed 75, and three quarters 99.
POSTED_WORDS, _UNPOSTED_WORDS = 256, 600
# The index is asked for this share of a query's words, but for no fewer than this many.
_ASKED_SHARE, _ASKED_WORDS = 0.5, 256
# To read no more postings than this, a shard skips the commonest of those words, up to half.
# Among a million pictures, the skipped words held three fifths of the postings.
_MOST_POSTINGS = 4_000_000
# The furthest that two signatures may be for a vote: in the index, and among the candidates.
_NEAR, _FAR = 20, 26
# Signatures this near are a strong vote. A word's strong votes are damped once they add up to more
# than `_COMMON` perfect ones.
_STRONG, _COMMON = 16, 2.0
# Keeps a picture with a handful of words from winning on one lucky vote.
_FEWEST_WORDS = 50
# How many lists ahead of the scan are being fetched. From 2 to 8, the time moves by a tenth.
_PREFETCH_AHEAD = 4
# The part of a file that scores best is not always the one that geometry confirms.
_ROWS_PER_OWNER = 4
# This many arbitrary rows are scored beside the candidates, as a baseline of chance scores.
_BASELINE_ROWS = 64
# A picture's other keypoints may match where its postings do not. So where a shard has no more
# allowed rows than this, even those without a vote can be candidates.
_FEW_ROWS = 4096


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


@dataclass(frozen=True)
class _ShardVotes:
    """One shard's best rows, with all that is needed to score them as one index would."""

    rows: Array
    sizes: Array
    votes: Array
    """int32 (n, 3): the query's word, the position in `rows`, and the signatures' distance."""
    strong: Array
    """By the query's word, the summed weight of its strong votes for any living row."""
    baseline: Array
    living: int


def aggregate(words: Array, residuals: Array) -> tuple[Array, Array]:
    """The distinct words as they first occur, and for each the signs of its summed residuals."""
    distinct, sums = _add_up(words.astype(np.int32), np.ascontiguousarray(residuals, np.float32))
    return distinct, sign(sums)[:, 0]


def encode_signatures(words: Array, signatures: Array) -> Encoded:
    """A picture's postings, from what `aggregate` makes of its keypoints, the strongest first."""
    posted = slice(max(POSTED_WORDS, len(words) - _UNPOSTED_WORDS))
    sizes = np.array([len(words[posted]), len(words)], np.int32)
    return Encoded({"signed": Posted(words[posted], signatures[posted])}, {"word_counts": sizes})


def find_candidates(
    shards: Shards, views: Sequence[QueryView], limit: int, also: Array = NO_ROWS, size: float = 1
) -> Candidates:
    """A few rows of each of the best `limit` owners, and the rows named `also`.

    `size` scales the share of the query's words that the index is asked for.
    """
    asked = [slice(max(_ASKED_WORDS, int(size * _ASKED_SHARE * len(v.words)))) for v in views]
    words = np.concatenate([view.words[few] for view, few in zip(views, asked, strict=True)])
    signatures = np.concatenate([v.signatures[few] for v, few in zip(views, asked, strict=True)])
    order = np.argsort(words, kind="stable")
    parts = shards.ask(_collect_votes, words[order], signatures[order], limit)
    strong = np.sum([part.strong for part in parts], axis=0)
    proposed = [Ranked(part.rows, _sum_votes(part.votes, strong, part.sizes)) for part in parts]
    found = np.union1d(best_of(shards, proposed, limit, _ROWS_PER_OWNER).rows, also)
    baseline = _arbitrary(np.concatenate([part.baseline for part in parts]))
    if not len(rows := np.union1d(found, baseline)):
        return Candidates(NO_ROWS, np.zeros((len(views), 0)), 0, 0, 1)

    by_view = score_keypoints(shards, views, rows)
    scores = by_view.max(axis=0)
    # Quantiles, since the matches themselves would inflate a mean and a deviation.
    typical, high = np.quantile(scores[np.isin(rows, baseline)], [0.5, 0.84]).tolist()
    best = np.argsort(-scores, kind="stable")
    best = best[np.isin(rows[best], found) & (scores[best] > 0)]
    living = sum(part.living for part in parts)
    return Candidates(rows[best], by_view[:, best], typical, high - typical, living)


@lookup
def _collect_votes(shard: Shard, words: Array, signatures: Array, limit: int) -> _ShardVotes:
    index = shard.index
    voters = _rarest(index, words)
    their_words, their_signatures = words[voters], signatures[voters]

    def vote(segment: Segment, span: slice) -> Array:
        postings = segment.postings["signed"]
        assert postings.payloads is not None
        lists = *postings.spans(their_words), postings.rows, postings.payloads
        return _vote(*lists, their_signatures, index.alive[span], span.start)

    votes = np.concatenate([np.empty((0, 3), np.int32), *index.scan(vote)])
    votes[:, 0] = voters[votes[:, 0]]
    if "asmk" not in index.memo:
        counts = [segment.columns["word_counts"][:, 0] for segment in index.segments]
        sizes = np.concatenate([np.empty(0, np.int32), *counts])
        lowest = (span.start + _lowest_hashes(s, index.alive[span]) for s, span in index.spans())
        some = map(index.rows, lowest)
        living = np.count_nonzero(index.alive)
        index.memo["asmk"] = sizes, _arbitrary(np.concatenate([NO_ROWS, *some])), living
    sizes, baseline, living = index.memo["asmk"]
    strong = _strong_votes(votes, len(words))
    scores = _sum_votes(votes, strong, sizes)
    few = np.count_nonzero(shard.allowed) <= _FEW_ROWS
    slots = np.flatnonzero(shard.allowed if few else shard.allowed & (scores > 0))
    rows = shard.best(slots, scores[slots], limit, _ROWS_PER_OWNER).rows
    positions = np.zeros(len(index), np.int32)
    positions[slots := index.slots(rows)] = np.arange(1, len(rows) + 1)
    votes = votes[np.flatnonzero(positions.take(votes[:, 1]))]
    votes[:, 1] = positions[votes[:, 1]] - 1
    return _ShardVotes(rows, sizes[slots], votes, strong, baseline, living)


def _rarest(index: Index, words: Array) -> Array:
    """The positions of the words to read: rarest first, as judged by the largest segment."""
    if not index.segments:
        return NO_ROWS
    largest = max(index.segments, key=len)
    starts, ends = largest.postings["signed"].spans(words)
    order = np.argsort(lengths := ends - starts, kind="stable")
    postings = np.cumsum(lengths[order]) * (len(index) / len(largest))
    affordable = np.count_nonzero(postings <= _MOST_POSTINGS)
    return np.sort(order[: max(affordable, (len(words) + 1) // 2)])


def score_keypoints(shards: Shards, views: Sequence[QueryView], rows: Array) -> Array:
    """Each row's similarity to each view, by all keypoints, shape (len(views), len(rows))."""
    index, slots = shards.fetch(rows, ["keypoint_words", "keypoint_signatures", "word_counts"])
    words, signatures = (index.lists(f"keypoint_{name}", slots) for name in ("words", "signatures"))
    ends = np.cumsum([len(each) for each in words])
    stored = np.concatenate(words).ravel(), np.concatenate(signatures).ravel(), ends
    sizes, scores = index.take("word_counts", slots)[:, 1], []
    for view in views:
        votes = _compare(*stored, view.words, view.signatures)
        totals = _sum_votes(votes, _strong_votes(votes, len(view.words)), sizes)
        scores.append(totals / np.sqrt(max(len(view.words), 1), dtype=np.float32))
    return np.stack(scores)


def _lowest_hashes(segment: Segment, alive: Array) -> Array:
    """The positions of a segment's living rows that hash lowest, for `_arbitrary` to pick from."""
    if "by hash" not in segment.memo:
        order = np.argsort(_hashes(Index.of(segment).rows(np.arange(len(segment)))))
        segment.memo["by hash"] = order[: 4 * _BASELINE_ROWS].copy()
    return np.asarray(segment.memo["by hash"][alive[segment.memo["by hash"]]])


def _arbitrary(rows: Array) -> Array:
    """The same few of any set of rows, however it is split among segments and shards."""
    return rows[np.argsort(_hashes(rows))[:_BASELINE_ROWS]]


def _hashes(rows: Array) -> Array:
    """Knuth's multiplicative hash."""
    return rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


@kernel
def _add_up(words: Array, residuals: Array) -> tuple[Array, Array]:
    places = np.full(words.max() + 1 if len(words) else 0, -1, np.int32)
    distinct, sums, count = np.empty_like(words), np.zeros_like(residuals), 0
    for i, word in enumerate(words):
        if places[word] < 0:
            places[word], distinct[count] = count, word
            count += 1
        total = sums[places[word]]
        for bit in range(len(total)):
            total[bit] += residuals[i, bit]
    return distinct[:count], sums[:count]


@kernel
def _strong_votes(votes: Array, voters: int) -> Array:
    strong = np.zeros(voters)
    for i in range(len(votes)):
        strong[votes[i, 0]] += _SELECTIVITY[votes[i, 2]] * (votes[i, 2] <= _STRONG)
    return strong


@kernel
def _sum_votes(votes: Array, strong: Array, sizes: Array) -> Array:
    """Each row's votes, over the root of its number of words.

    In place of idf, which is zero in a collection of one picture and blind to signatures, a word
    is damped by the votes that it really gets (Jégou, Douze and Schmid's inter-image burstiness,
    2009). A logo on a thousand pictures then weighs less than the photo under it.
    """
    totals = np.zeros(len(sizes), np.float32)
    for i in range(len(votes)):
        voter, row, distance = votes[i, 0], votes[i, 1], votes[i, 2]
        damping = max(strong[voter] / _COMMON, 1) if distance <= _STRONG else 1
        totals[row] += _SELECTIVITY[distance] / np.sqrt(damping * max(sizes[row], _FEWEST_WORDS))
    return totals


@kernel
def _vote(
    starts: Array,
    ends: Array,
    rows: Array,
    stored: Array,
    signatures: Array,
    alive: Array,
    first_slot: int,
) -> Array:
    """The votes for one segment's living rows: query word, slot and distance."""
    votes = np.empty(((ends - starts).sum(), 3), np.int32)
    count = 0
    for voter, signature in enumerate(signatures):
        # Lists are short and far apart, so each is asked for early, a cache line at a time.
        coming = min(voter + _PREFETCH_AHEAD, len(signatures) - 1)
        for ahead in range(np.int64(starts[coming]), np.int64(ends[coming]) + 7, 8):
            prefetch(stored, ahead)
        # Unsigned, which spares the loop Numba's test for negative indices.
        for posting in range(np.uint32(starts[voter]), np.uint32(ends[voter])):
            distance = count_ones(stored[posting] ^ signature)
            if distance <= _NEAR:
                votes[count, 0], votes[count, 1], votes[count, 2] = voter, posting, distance
                count += 1
    # Rows are read in a loop of their own, in which the waits for memory overlap.
    kept = 0
    for i in range(count):
        row = rows[votes[i, 1]]
        votes[kept, 0], votes[kept, 1], votes[kept, 2] = votes[i, 0], first_slot + row, votes[i, 2]
        kept += alive[row]
    return votes[:kept].copy()


@kernel
def _compare(
    stored_words: Array, stored: Array, ends: Array, words: Array, signatures: Array
) -> Array:
    """Each query word's one vote for each row, whose keypoints stop at `ends`: for the nearest."""
    voters = np.full(np.int64(words.max() if len(words) else 0) + 2, -1, np.int32)
    voters[words] = np.arange(len(words))
    latest = np.full(len(words), -1, np.int32)
    votes = np.empty((len(stored), 3), np.int32)
    count = start = 0
    for row, end in enumerate(ends):
        first = count
        for keypoint in range(start, end):
            voter = voters[min(int(stored_words[keypoint]), len(voters) - 1)]
            if voter < 0:
                continue
            distance = count_ones(stored[keypoint] ^ signatures[voter])
            if distance <= _FAR and latest[voter] >= first:
                votes[latest[voter], 2] = min(votes[latest[voter], 2], distance)
            elif distance <= _FAR:
                votes[count, 0], votes[count, 1], votes[count, 2] = voter, row, distance
                latest[voter] = count
                count += 1
        start = end
    return votes[:count]
