"""Words for what a vocabulary has not seen, without a rebuild (Grycuk et al., Algorithm 3).

As printed, the algorithm adds every cluster of every new picture, so the vocabulary grows as fast
as the collection. Here a new word needs the support of several pictures, and growth is bounded.
New words are postings beside the base words, so nothing that is already indexed changes.
"""

from collections.abc import Sequence

import faiss
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.learning.mean_shift import mean_shift, sample_rows
from lookalike.learning.vocabulary import Vocabulary

MAX_BLOCK = 64
# Each picture and query is compared with all new words; this many cost about a millisecond.
MAX_ADDED = 512
MIN_PICTURES = 3

_EXAMINED = 50_000
_MEAN_SHIFT_SAMPLE = 3000


def find_new_words(
    vocabulary: Vocabulary, added: Array, pictures: Sequence[Array], rng: np.random.Generator
) -> Array:
    """The next block of centres, float32 (b, d), best supported first. It is often empty.

    `added` holds all earlier blocks, and `pictures` the descriptor vectors of each new picture.
    """
    nothing = vocabulary.centres[:0]
    room = min(MAX_BLOCK, MAX_ADDED - len(added))
    if room <= 0 or len(pictures) < MIN_PICTURES:
        return nothing
    samples = [sample_rows(vectors, _EXAMINED // len(pictures), rng) for vectors in pictures]
    vectors = np.concatenate(samples)
    sources = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    far = np.flatnonzero(_is_far_from_words(vocabulary, added, vectors))
    if not len(far):
        return nothing
    sample = vectors[sample_rows(far, _MEAN_SHIFT_SAMPLE, rng)]
    modes = mean_shift(sample, vocabulary.bandwidth)
    # Mean shift's own rule: a mode within h of another is the same cluster.
    modes = modes[_is_far_from_words(vocabulary, added, modes)]
    if not len(modes):
        return nothing
    distances, owners = _nearest(modes, vectors[far])
    inside = distances <= vocabulary.bandwidth
    supported = np.zeros((len(modes), len(pictures)), bool)
    supported[owners[inside], sources[far[inside]]] = True
    support = supported.sum(axis=1)
    best = np.argsort(-support, kind="stable")[:room]
    return np.asarray(modes[best[support[best] >= MIN_PICTURES]])


def assign_new_words(vocabulary: Vocabulary, added: Array, vectors: Array, words: Array) -> Array:
    """An occurrence of a new word for each vector that is nearer to one than to its base word.

    `words`, shape (n,), are the base words. New ones are numbered on from the last of those.
    """
    if not len(added):
        return np.empty(0, np.int32)
    distances, nearest = _nearest(added, vectors)
    from_base = np.linalg.norm(vectors - vocabulary.centres[words], axis=1)
    claimed = (distances < from_base) & (distances <= vocabulary.bandwidth)
    return np.asarray(len(vocabulary.centres) + nearest[claimed], np.int32)


def _is_far_from_words(vocabulary: Vocabulary, added: Array, vectors: Array) -> Array:
    """Which vectors lie further than h from every word."""
    base = vocabulary.centres[vocabulary.nearest(vectors)[:, 0]]
    distances = np.linalg.norm(vectors - base, axis=1)
    if len(added):
        distances = np.minimum(distances, _nearest(added, vectors)[0])
    return np.asarray(distances > vocabulary.bandwidth)


def _nearest(centres: Array, vectors: Array) -> tuple[Array, Array]:
    """The distance to each vector's nearest centre, and that centre's number."""
    squares, numbers = faiss.knn(vectors, centres, 1)
    return np.sqrt(squares[:, 0]), numbers[:, 0]
