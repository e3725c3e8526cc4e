"""From mean shift's modes to words that are used about equally often.

In 128 dimensions a flat kernel finds a few giant modes and a crowd of lone points. A giant word
tells no pictures apart and has a posting list as long as the collection; a lone one is never hit.
"""

import numpy as np
from scipy import sparse

from lookalike.arrays import Array
from lookalike.learning.nearest import index_centres, k_means, learn_quantiser

# A split into more words than this is made in two rounds, which is many times faster.
_MAX_BRANCHES = 256
_LLOYD_PASSES = 2
_BLOCK = 16_384


def balance(modes: Array, points: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` centres: each mode is split in proportion to its points, or dropped."""
    centres = _split(modes, points, np.arange(len(points)), count, rng)
    # Splitting cannot move a point across the border of its mode. These passes can.
    quantiser = learn_quantiser(centres, rng)
    for _ in range(_LLOYD_PASSES):
        words = index_centres(centres, quantiser).search(points, 1)[1][:, 0]
        centres = _means(points, words)
    return centres


def _split(
    parents: Array, points: Array, rows: Array, count: int, rng: np.random.Generator
) -> Array:
    """Share `count` centres among the parents of `points[rows]`."""
    owners = _owners(parents, points, rows)
    sizes = np.bincount(owners, minlength=len(parents))
    # Rounding the running total keeps the sum exact.
    shares = np.diff(np.cumsum(sizes) * count // len(rows), prepend=0)
    families = np.split(rows[np.argsort(owners, kind="stable")], np.cumsum(sizes)[:-1])
    centres = []
    for family, share in zip(families, shares.tolist(), strict=True):
        if share > _MAX_BRANCHES:
            branches = round(np.sqrt(share))
            sample = rng.choice(family, min(len(family), 64 * branches), replace=False)
            children = k_means(points[sample], branches, rng)
            centres.append(_split(children, points, family, share, rng))
        elif share:
            centres.append(k_means(points[family], share, rng))
    return np.concatenate(centres)


def _owners(centres: Array, points: Array, rows: Array) -> Array:
    index = index_centres(centres)
    blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
    return np.concatenate([index.search(points[block], 1)[1][:, 0] for block in blocks])


def _means(points: Array, words: Array) -> Array:
    """The mean of the points of each word that has any."""
    _, words, sizes = np.unique(words, return_inverse=True, return_counts=True)
    weights = (1 / sizes[words]).astype(np.float32)
    return np.asarray(sparse.csr_array((weights, (words, np.arange(len(points))))) @ points)
