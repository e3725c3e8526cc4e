"""Ranking by a text, alone or together with pictures."""

from lookalike.compute.arrays import Array
from lookalike.index.shards import Ranked, Shards
from lookalike.index.vectors import nearest
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.similarity import as_scores
from lookalike.retrieval.look.space import MEANING, turned

# Beside the text's 1. Cosines among pictures spread several times as far as those with a text.
# Asking for a bus or a flower in another colour, 0.05 loses the kind, and 0.5 half of the colour.
PICTURE_WEIGHT = 0.15


def rank_by_text(shards: Shards, text: Array, pictures: Array, limit: int) -> Ranked:
    """`pictures` is a centred unit vector, of the query's picture and its feedback, or zeros.

    The text is compared as the model was trained to: with uncentred vectors, and no neighbours.
    """
    found = nearest(shards, MEANING, unit(turned(text) + PICTURE_WEIGHT * pictures), limit)
    return Ranked(found.rows, as_scores(found.scores))
