"""The embedding in the index, and ranking by a text, alone or together with pictures."""

from dataclasses import replace

import numpy as np
from scipy.fft import dct, idct

from lookalike.compute.arrays import Array
from lookalike.index.vectors import as_stored, nearest, vectors_at
from lookalike.learning.vectors import unit
from lookalike.retrieval.hits import rows_of
from lookalike.retrieval.look.similarity import as_scores, with_feedback
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.ranking import Ranking, Search, scored

COLUMN = "meaning"
"""As stored segments and models name it."""
# Beside the text's 1. Cosines among pictures spread several times as far as those with a text.
# Asking for a bus or a flower in another colour, 0.05 loses the kind, and 0.5 half of the colour.
PICTURE_WEIGHT = 0.15
# Something fits a text if the best cosine reaches a bar. The model gives a broad word such as
# "food" about 0.09 with its pictures, and "garlic" 0.15, so the bar falls with a text's breadth.
# It rises again for what the model cannot tell from an empty text, which gets 0.1 with documents.
_BREADTHS, _BARS = (0.855, 0.895, 0.91, 0.93), (0.12, 0.098, 0.098, 0.12)
# Once one has reached it, others fit that are this near to both the bar and the best.
_BELOW_BAR, _BELOW_BEST = 0.02, 0.04


def dct_rotate(embedding: Array) -> Array:
    """A model's vector as the index holds it: rotated, which keeps every cosine.

    SigLIP's have two numbers ten times the size of the rest. Spread out, they round more finely.
    """
    return np.asarray(dct(embedding, norm="ortho"), np.float32)


def dct_unrotate(vectors: Array) -> Array:
    return np.asarray(idct(vectors, norm="ortho"), np.float32)


def rank_by_text(text: Array, breadth: float, search: Search) -> Ranking:
    """The text is compared as the model was trained to: with uncentred vectors, and no neighbours.

    The query's picture and its feedback steer it. Only files that have an embedding are found, and
    what earlier rankers found is scored too. `breadth` is the text's cosine with an empty one.
    """
    shards, space, options = search.corpus.shards, search.corpus.model.space, search.options
    if space.column != COLUMN:
        space = Space(COLUMN, np.zeros_like(text))
    start = search.picture.vector_in(space) if search.picture else np.zeros_like(text)
    pictures = with_feedback(shards, space, start, options.like, options.unlike)
    steered = unit(dct_rotate(text) + PICTURE_WEIGHT * pictures)
    earlier = [rows_of(each.hits) for each in search.earlier]
    rows = np.unique(
        np.concatenate([nearest(shards, COLUMN, steered, options.limit).rows, *earlier])
    )
    index, slots = shards.fetch(rows, [COLUMN])
    if not index.has(COLUMN):
        return Ranking([])
    vectors = vectors_at(index, COLUMN, slots)
    order = np.argsort(-(vectors @ as_stored(steered)), kind="stable")
    order = order[vectors[order].any(axis=1)]
    hits = scored(rows[order], as_scores(vectors[order] @ as_stored(steered)), COLUMN).hits
    cosines = vectors[order] @ dct_rotate(text)
    best = cosines.max(initial=-1)
    # What a filter leaves is judged beside the best of all.
    if (everything := search.corpus.unfiltered) and _is_in_doubt(cosines, breadth):
        best = nearest(everything, COLUMN, dct_rotate(text), 1).scores.max(initial=best)
    fit = fitting(cosines, best, breadth).tolist()
    return Ranking([replace(hit, fits=fits) for hit, fits in zip(hits, fit, strict=True)])


def fitting(cosines: Array, best: float, breadth: float) -> Array:
    bar = np.interp(breadth, _BREADTHS, _BARS)
    return np.asarray(
        (best >= bar) & (cosines >= np.clip(best - _BELOW_BEST, bar - _BELOW_BAR, bar))
    )


def _is_in_doubt(cosines: Array, breadth: float) -> bool:
    """Whether any would fit beside some best ones, and not beside others."""
    bar = np.interp(breadth, _BREADTHS, _BARS)
    return bool(((cosines >= bar - _BELOW_BAR) & (cosines < bar)).any())
