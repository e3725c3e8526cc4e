"""A few pictures that cover a collection: the one in the middle of each k-means cluster."""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.learning.vectors import principal_axes

POOL = 20_000
"""They are chosen from at most this many."""
_AXES, _ROWS_FOR_AXES, _PASSES = 96, 1000, 10


def covering(vectors: Array, count: int) -> tuple[Array, Array]:
    """Positions among vectors in a random order, and how many each stands for, the most first.

    There are fewer than `count` only if there are fewer different vectors.
    """
    # Only those who ask for a sample pay for loading scikit-learn.
    from sklearn.cluster import KMeans

    points = vectors @ principal_axes(vectors[:_ROWS_FOR_AXES], _AXES).T
    count = min(count, len(np.unique(points.round(4), axis=0)))
    means = KMeans(count, max_iter=_PASSES, random_state=0).fit(points)
    order = np.argsort(np.linalg.norm(points - means.cluster_centers_[means.labels_], axis=1))
    _, nearest, sizes = np.unique(means.labels_[order], return_index=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")
    return order[nearest[largest]], sizes[largest]
