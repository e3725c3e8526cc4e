"""The `auto` ranking: verified pictures first, then the rest by look and keypoints together."""

import numpy as np

from lookalike.arrays import Array
from lookalike.retrieval.index import Hit, best_slots
from lookalike.retrieval.matching import MATCH_SCORE, Matches


def fuse(matches: Matches, similarities: Array, allowed: Array, limit: int) -> list[Hit]:
    """Up to `limit` hits, with falling scores from 0 to 1."""
    hits = matches.hits[:limit]
    rest = allowed.copy()
    rest[[hit.slot for hit in hits]] = False
    scores = similarities * MATCH_SCORE
    slots = best_slots(scores, rest, limit - len(hits))
    return hits + [Hit(int(slot), float(scores[slot])) for slot in slots]
