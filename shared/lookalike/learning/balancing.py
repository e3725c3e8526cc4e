"""From mean shift's modes to words that are used about equally often.

In 128 dimensions a flat kernel finds a few giant modes and a crowd of lone points. A giant word
tells no pictures apart and has a posting list as long as the collection; a lone one is never hit.
"""

import numpy as np
from scipy import sparse

from lookalike.compute.arrays import Array
from lookalike.learning.mean_shift import sample_rows
from lookalike.learning.nearest import CentreIndex, k_means, learn_quantiser

# A mode is split in two rounds when it gets more words than this, which is many times faster.
_ONE_ROUND = 256
# The most words for a branch of the first round. Only identical points, which stay together,
# could ask for more.
_MAX_SHARE = 2048
_POINTS_PER_BRANCH = 64
_BLOCK = 16_384


def balance(modes: Array, points: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` centres: each mode is split in proportion to its points, or dropped."""
    groups = _share_out(modes, points, np.arange(len(points)), count)
    centres = np.concatenate([_split(points, rows, share, rng) for rows, share in groups])
    # Splitting cannot move a point across the border of its mode. One of Lloyd's passes can.
    nearest = CentreIndex(centres, learn_quantiser(centres, rng)).nearest(points)
    return _means(points, nearest[:, 0])


def _split(points: Array, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Centres for `points[rows]`. A giant mode holds most points, so those are never copied."""
    if count <= _ONE_ROUND:
        return k_means(points[rows], count, rng)
    branches = round(np.sqrt(count))
    parents = k_means(points[sample_rows(rows, branches * _POINTS_PER_BRANCH, rng)], branches, rng)
    groups = _share_out(parents, points, rows, count)
    return np.concatenate(
        [k_means(points[group], min(share, _MAX_SHARE), rng) for group, share in groups]
    )


def _share_out(parents: Array, points: Array, rows: Array, count: int) -> list[tuple[Array, int]]:
    """The `rows` nearest to each parent with their share of `count`, where that is one or more."""
    index = CentreIndex(parents)
    blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
    owners = np.concatenate([index.nearest(points[block])[:, 0] for block in blocks])
    ends = np.cumsum(np.bincount(owners))
    groups = np.split(rows[np.argsort(owners, kind="stable")], ends[:-1])
    # Rounding the running total keeps the sum exact.
    shares = np.diff(ends * count // len(rows), prepend=0).tolist()
    return [(group, share) for group, share in zip(groups, shares, strict=True) if share]


def _means(points: Array, words: Array) -> Array:
    """The mean of the points of each word that has any."""
    _, words, sizes = np.unique(words, return_inverse=True, return_counts=True)
    weights = (1 / sizes[words]).astype(np.float32)
    return np.asarray(sparse.csr_array((weights, (words, np.arange(len(points))))) @ points)
