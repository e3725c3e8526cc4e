"""Fisher vectors: how a picture's patches differ from the collection's (Perronnin et al., 2010)."""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.vision.patches import Patches

COMPONENTS = 32
DIMENSIONS = 32
# Floors on a component's variance, and on the descriptors' own before they are scaled to one. They
# keep a mixture usable that was learned from a single flat picture.
COMPONENT_VARIANCE = 0.01
DESCRIPTOR_VARIANCE = 1e-3
# Smaller shares would become denormal numbers, which make matrix products very slow.
LEAST_LOG_SHARE = -30


@dataclass(frozen=True)
class Mixture:
    """Gaussians with diagonal covariance, over the patches' principal components and places."""

    centre: Array
    axes: Array
    means: Array
    variances: Array
    weights: Array

    def fisher_vector(self, patches: Patches) -> Array:
        """Signed roots of the gradients by mean and by variance. Zero when there are no patches."""
        points = _reduce(patches, self.centre, self.axes)
        powers = np.hstack([points, points**2])
        shares = self._shares(powers)
        counts = shares.sum(axis=0)[:, None]
        sums, squares = np.hsplit(shares.T @ powers, 2)
        by_mean = (sums - counts * self.means) / np.sqrt(self.variances)
        spread = squares - 2 * self.means * sums + counts * self.means**2
        by_variance = (spread / self.variances - counts) / 2**0.5
        gradients = np.hstack([by_mean, by_variance]) / np.sqrt(self.weights)[:, None]
        return np.asarray(np.sign(gradients) * np.sqrt(np.abs(gradients))).ravel()

    def _shares(self, powers: Array) -> Array:
        """Each component's posterior probability, for points given as (x, x squared)."""
        slopes = np.hstack([self.means, np.full_like(self.means, -0.5)]) / np.tile(
            self.variances, 2
        )
        costs = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1) / 2
        # With components as rows, the reductions below run along contiguous memory.
        logs = slopes @ powers.T + (np.log(self.weights) - costs)[:, None]
        odds = np.exp(np.maximum(logs - logs.max(axis=0), LEAST_LOG_SHARE))
        return np.asarray(odds / odds.sum(axis=0)).T


def learn_mixture(sample: Patches, rng: np.random.Generator) -> Mixture:
    """Fit a mixture to at least `COMPONENTS` patches, which need not differ."""
    # Loading scikit-learn would double the time that a worker takes to start, and few ever learn.
    from sklearn.mixture import GaussianMixture

    centre = sample.descriptors.mean(axis=0)
    spreads, directions = np.linalg.eigh(np.cov(sample.descriptors, rowvar=False))
    scale = np.sqrt(spreads[-DIMENSIONS:].mean() + DESCRIPTOR_VARIANCE)
    axes = (directions[:, -DIMENSIONS:] / scale).astype(np.float32)
    fitted = GaussianMixture(
        COMPONENTS,
        covariance_type="diag",
        tol=0.05,
        reg_covar=COMPONENT_VARIANCE,
        init_params="k-means++",
        random_state=int(rng.integers(2**31)),
    ).fit(_reduce(sample, centre, axes).astype(np.float64))
    parts = (fitted.means_, fitted.covariances_, fitted.weights_)
    return Mixture(centre, axes, *(part.astype(np.float32) for part in parts))


def _reduce(patches: Patches, centre: Array, axes: Array) -> Array:
    return np.hstack([patches.descriptors @ axes - centre @ axes, patches.places])
