"""Averaging pictures with their neighbours, so that a kind counts as a whole.

It is query expansion (Chum et al., 2007) and database-side augmentation (Arandjelović and
Zisserman, 2012) in one step, on a query's shortlist alone, so nothing of it is stored.
"""

import numpy as np

from lookalike.compute.arrays import Array

# Kinds of ten pictures gain most from about 10 neighbours, and kinds of fifty from 30.
NEIGHBOURS = 16
# Among few pictures, sixteen would reach across kinds.
LARGEST_SHARE = 0.25
ROUNDS = 2
# Keeps a vector whose neighbours are all its copies, and so have no weight.
_OWN_WEIGHT = 1e-3


def averaged_cosines(vectors: Array) -> Array:
    """The cosines between unit vectors, once each is moved towards those nearest to it.

    A neighbour weighs as much as it is nearer than the first that is left out. So a picture with
    three close views listens to those three, and one in a crowd to all sixteen.
    """
    left_out = -1 - min(NEIGHBOURS, int(LARGEST_SHARE * len(vectors)))
    cosines = vectors @ vectors.T
    for _ in range(ROUNDS):
        floors = np.partition(cosines, left_out, axis=1)[:, [left_out]].clip(0)
        weights = (cosines - floors).clip(0) + _OWN_WEIGHT * np.eye(len(vectors), dtype=np.float32)
        products = weights @ cosines @ weights.T
        lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
        cosines = products / lengths / lengths[:, None]
    return np.asarray(cosines)
