"""Fisher vectors: how a picture's patches differ from the collection's (Perronnin et al., 2010)."""

from dataclasses import dataclass
from functools import cached_property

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
        powers = np.vstack([points, points**2, np.ones_like(points[:1])])
        # Each component's posterior probability for each point.
        shares = self._log_densities @ powers
        shares -= shares.max(axis=0)
        np.exp(np.maximum(shares, LEAST_LOG_SHARE, out=shares), out=shares)
        shares /= shares.sum(axis=0)
        sums, squares, counts = np.hsplit(shares @ powers.T, [len(points), 2 * len(points)])
        by_mean = (sums - counts * self.means) / np.sqrt(self.variances)
        spread = squares - 2 * self.means * sums + counts * self.means**2
        by_variance = (spread / self.variances - counts) / 2**0.5
        gradients = np.hstack([by_mean, by_variance]) / np.sqrt(self.weights)[:, None]
        return np.asarray(np.sign(gradients) * np.sqrt(np.abs(gradients))).ravel()

    @cached_property
    def _log_densities(self) -> Array:
        """Each component's, as the factors of x, x squared and 1."""
        costs = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1) / 2
        factors = self.means / self.variances, -0.5 / self.variances, np.log(self.weights) - costs
        return np.column_stack(factors)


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
    ).fit(_reduce(sample, centre, axes).T.astype(np.float64))
    parts = (fitted.means_, fitted.covariances_, fitted.weights_)
    return Mixture(centre, axes, *(part.astype(np.float32) for part in parts))


def _reduce(patches: Patches, centre: Array, axes: Array) -> Array:
    """A column for each patch, so that sums over components run along contiguous memory."""
    return np.vstack([axes.T @ patches.descriptors.T - (centre @ axes)[:, None], patches.places.T])
