"""The `auto` ranking: verified pictures first, then the rest by likeness and keypoints together.

Keypoints find the same thing and likeness finds the same kind. Among pictures of one kind, keypoint
scores are mostly chance, so they count only where they stand out from it.
"""

from collections.abc import Sequence

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.shards import Ranked, best_of
from lookalike.retrieval.hits import Hit, rows_of
from lookalike.retrieval.look.similarity import with_feedback
from lookalike.retrieval.look.space import LOOK
from lookalike.retrieval.match.matching import MATCH_SCORE, Matches
from lookalike.retrieval.ranking import Search

# The similarity that one standard deviation of keypoint score is worth. From 0.03 to 0.06,
# ukbench moves by 0.01, and wang and corel11 by 0.001.
_KEYPOINT_WEIGHT = 0.04
# The best scores that chance gives grow with the log of the collection: 2.8 at 1,000 pictures.
_CHANCE = 0.4
# Beside an embedding, weaker ones than this do harm: they tie one brand's products to each other.
_LEAST_BESIDE_MODEL = 4
# It hardly tells a yellow pepper from an orange one, so the look vectors' cosine scales its score.
_LOOK_BESIDE_MODEL = 0.3
# Past about this many deviations a score counts ever less. If it meant more, it would be verified.
_SATURATION = 8
# The postings know only a picture's strongest keypoints, so this many of the most alike are scored
# by all of theirs. The two together raise ukbench among 1,000,000 by 0.02.
_RESCORED = 48
# The query is averaged with this many verified views. Ten gain 0.005 on buildings over three.
_EXAMPLES = 10
# Several verified views show that the collection is rich in the query's subject, such as a
# landmark. From this many on, keypoint scores count in full even where chance could explain them.
_ENOUGH_VIEWS = 3


def examples(matches: Matches) -> Array:
    """The rows of the best other views of the query, whose looks are worth adding to its own."""
    return rows_of([hit for hit in matches.hits if hit.verdict == "match"][:_EXAMPLES])


def fuse(search: Search, matches: Matches, alike: Sequence[Hit]) -> list[Hit]:
    """What follows the verified hits, with scores that fall from below theirs to at least 0.

    `alike` holds the rows that look most alike, and those of `matches.standing`.
    """
    shards, options = search.corpus.shards, search.options
    similar = Ranked(rows_of(alike), np.array([hit.score for hit in alike], np.float32))
    standing = np.zeros(len(similar), np.float32)
    others = np.setdiff1d(similar.rows[:_RESCORED], matches.standing.rows)
    for known in (matches.standing, matches.standing_of(others) if len(others) else Ranked()):
        _, ours, theirs = np.intersect1d(similar.rows, known.rows, return_indices=True)
        standing[ours] = known.scores[theirs]
    scores, chance = similar.scores, _CHANCE * np.log(matches.among)
    if any(LOOK.column not in hit.reasons for hit in alike):
        look = with_feedback(shards, LOOK, search.query.look, options.like, options.unlike)
        scores = scores * (1 + _LOOK_BESIDE_MODEL * LOOK.of(shards, similar.rows) @ look)
        chance = max(chance, _LEAST_BESIDE_MODEL)
    excess = np.maximum(standing - chance, 0)
    scores = scores + _KEYPOINT_WEIGHT * _SATURATION * np.log1p(excess / _SATURATION)
    confidence = np.clip((len(examples(matches)) - 1) / (_ENOUGH_VIEWS - 1), 0, 1)
    scores += confidence * _KEYPOINT_WEIGHT * np.maximum(standing, 0)
    best = best_of(shards, [Ranked(similar.rows, scores)], options.limit)
    reasons = {
        h.row: h.reasons + ("keypoints",) * bool(e) for h, e in zip(alike, excess, strict=True)
    }
    pairs = zip(best.rows.tolist(), (MATCH_SCORE * np.tanh(best.scores)).tolist(), strict=True)
    return [Hit(row, score, reasons=reasons[row]) for row, score in pairs]
