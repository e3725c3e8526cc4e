"""Pictures that belong with nothing else: those whose nearest neighbours are unusually far."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from faiss import METRIC_INNER_PRODUCT, knn
from scipy.special import expit, ndtri

from lookalike.compute.arrays import Array

SAMPLE = 10_000
"""Every picture is compared with this many."""
# With fewer, a handful of strangers vouch for each other. Among few pictures, it is a share.
_NEIGHBOURS, _NEIGHBOURS_SHARE = 16, 1 / 6
# In standard deviations from the usual distance: where the list ends, and where the odds are even.
_LISTED, _EVEN = 1.5, 3
# About this many of a large collection are compared with all of it.
_CHECKED = 2000
_TRIALS = 2000


class Outliers:
    """`sample` holds the vectors of the first of `total` pictures, which are in a random order.

    `search` gives a vector's highest cosines among all of them, as many as it is asked for.
    Vectors are not centred, since that would make all strangers alike.
    """

    def __init__(self, sample: Array, total: int, search: Callable[[Array, int], Array]) -> None:
        self._sample, self._total, self._search = sample, total, search
        self._count = int(np.clip(_NEIGHBOURS_SHARE * len(sample), 1, _NEIGHBOURS))

    def confidences(self, vectors: Array) -> Array:
        """That each of some of the pictures is an outlier. It is 0 where that is far-fetched."""
        if len(self._sample) <= 1 + self._count:
            return np.zeros(len(vectors))
        deviations = self._deviations(self._closeness(vectors))
        if self._total > SAMPLE:
            # The sample may have missed a small kind, whose pictures have neighbours after all.
            worst = np.argsort(-deviations)[: 1 + _CHECKED * len(vectors) // self._total]
            worst, deviations = worst[deviations[worst] > _LISTED], np.zeros(len(vectors))
            found = (self._search(vectors[each], 1 + self._count)[1:].mean() for each in worst)
            deviations[worst] = self._deviations(np.fromiter(found, float))
        return np.where(deviations > _LISTED, expit(deviations - _EVEN), 0)

    def _closeness(self, vectors: Array) -> Array:
        """The nearest is left out, as it may be the picture itself."""
        cosines, _ = knn(vectors, self._sample, 1 + self._count, METRIC_INNER_PRODUCT)
        return np.asarray(cosines[:, 1:].mean(axis=1))

    def _deviations(self, closeness: Array) -> Array:
        # The median absolute deviation, scaled to a normal's. Importing scipy.stats takes 15 MB.
        middle = np.median(self._usual)
        spread = max(np.median(abs(self._usual - middle)) / ndtri(0.75), 1e-3)
        return np.asarray((middle - closeness) / spread)

    @cached_property
    def _usual(self) -> Array:
        return self._closeness(self._sample[:_TRIALS])
