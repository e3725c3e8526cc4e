"""The `auto` ranking: verified pictures first, then the rest by look and keypoints together.

Keypoints find the same thing and look finds the same kind. Among pictures of one kind, keypoint
scores are mostly chance, so they count only where they stand out from it.
"""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import Hit, best_slots
from lookalike.retrieval.match.matching import MATCH_SCORE, Matches

# The similarity that one standard deviation of keypoint score is worth. From 0.03 to 0.06,
# ukbench moves by 0.01, and wang and corel11 by 0.001.
_WORTH = 0.04
# The best scores that chance gives grow with the log of the collection: 2.8 at 1,000 pictures.
_CHANCE = 0.4
_EXAMPLES = 3


def examples(matches: Matches) -> Array:
    """The slots of the best other views of the query, whose looks are worth adding to its own."""
    return np.array([hit.slot for hit in matches.hits if hit.verdict == "match"][:_EXAMPLES], int)


def fuse(matches: Matches, similarities: Array, allowed: Array, limit: int) -> list[Hit]:
    """Up to `limit` hits, with scores that fall from at most 1 to at least 0."""
    hits = matches.hits[:limit]
    rest = allowed.copy()
    rest[[hit.slot for hit in hits]] = False
    scores = similarities + _WORTH * np.maximum(matches.scores - _CHANCE * np.log(len(rest)), 0)
    # Several verified views say that the query is of a thing that the collection is rich in, such
    # as a landmark. Then faint traces of it count too.
    conviction = max(len(examples(matches)) - 1, 0) / (_EXAMPLES - 1)
    scores += conviction * _WORTH * np.maximum(matches.scores, 0)
    slots = best_slots(scores, rest, limit - len(hits))
    return hits + [Hit(int(slot), MATCH_SCORE * float(np.tanh(scores[slot]))) for slot in slots]
