"""The estimate of mean shift's radius h (Grycuk et al., section 5.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from lookalike.compute.arrays import Array
from lookalike.learning.mean_shift import mean_shift

# The paper's K, for which it names no value. With SIFT, a step is then 13 to 17.
STEPS = 40
# With more clusters a point than this, mean shift has only returned its input.
_UNCLUSTERED = 0.99


@dataclass(frozen=True)
class Sweep:
    """The number of clusters that mean shift finds among some points, at each bandwidth."""

    bandwidths: Array
    clusters: Array
    points: int

    @property
    def estimate(self) -> float:
        """The bandwidth whose number of clusters is the median (step 11).

        That number falls as h grows, so its median over all steps is the middle step whatever the
        data: for SIFT, a handful of clusters. Only the steps that really cluster count here.
        """
        clustering = (self.clusters > 1) & (self.clusters < _UNCLUSTERED * self.points)
        steps = np.flatnonzero(clustering)
        if not len(steps):
            return float(self.bandwidths[0])
        by_clusters = steps[np.argsort(-self.clusters[steps], kind="stable")]
        return float(self.bandwidths[by_clusters[(len(steps) - 1) // 2]])


def sweep_bandwidths(points: Array, steps: int = STEPS) -> Sweep:
    """Run mean shift in even steps between the least and the greatest distance (equations 7, 8).

    Takes a sample of one to a few thousand points: all their distances are held at once.
    """
    distances = pdist(points) if len(points) > 1 else np.zeros(1)
    bandwidths = np.linspace(distances.min(), distances.max(), steps + 1)[1:]
    clusters = np.array([len(mean_shift(points, h)) for h in bandwidths.tolist()])
    return Sweep(bandwidths, clusters, len(points))
