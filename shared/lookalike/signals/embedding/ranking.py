"""The embedding in the index, and ranking by a text, alone or together with pictures."""

import numpy as np
from scipy.fft import dct, idct

from lookalike.compute.arrays import Array
from lookalike.index.vectors import nearest
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.similarity import as_scores, with_feedback
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.ranking import Ranking, Search, scored

COLUMN = "meaning"
"""As stored segments and models name it."""
# Beside the text's 1. Cosines among pictures spread several times as far as those with a text.
# Asking for a bus or a flower in another colour, 0.05 loses the kind, and 0.5 half of the colour.
PICTURE_WEIGHT = 0.15


def dct_rotate(embedding: Array) -> Array:
    """A model's vector as the index holds it: rotated, which keeps every cosine.

    SigLIP's have two numbers ten times the size of the rest. Spread out, they round more finely.
    """
    return np.asarray(dct(embedding, norm="ortho"), np.float32)


def dct_unrotate(vectors: Array) -> Array:
    return np.asarray(idct(vectors, norm="ortho"), np.float32)


def rank_by_text(text: Array, search: Search) -> Ranking:
    """The text is compared as the model was trained to: with uncentred vectors, and no neighbours.

    The query's picture and its feedback steer it. Only files that have an embedding are found.
    """
    shards, space, options = search.corpus.shards, search.corpus.model.space, search.options
    if space.column != COLUMN:
        space = Space(COLUMN, np.zeros_like(text))
    start = search.picture.vector_in(space) if search.picture else np.zeros_like(text)
    pictures = with_feedback(shards, space, start, options.like, options.unlike)
    found = nearest(
        shards, COLUMN, unit(dct_rotate(text) + PICTURE_WEIGHT * pictures), options.limit
    )
    return scored(found.rows, as_scores(found.scores), COLUMN)
