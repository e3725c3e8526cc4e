"""Binary signatures, which say where in its word's cell a descriptor lies.

Jégou, Douze and Schmid's Hamming embedding (2008): the signs of a projected residual.
"""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.learning.vocabulary import Vocabulary
from lookalike.old_formats.reading import signature_axes

SIGNATURE_BITS = 64

_SAMPLE = 20_000


@dataclass(frozen=True)
class Signer:
    """`projection` has shape (d, 64); `mean`, shape (d,), is the mean of all descriptors."""

    projection: Array
    mean: Array
    pull: float
    """How far each centre is moved towards `mean`, 0 to 1. The centre of a word with one
    descriptor is that descriptor, whose residual would be zero and its signature noise."""

    def project(self, vectors: Array) -> Array:
        """Shape (n, 64). A vector's residual is this, less its word's `origins`."""
        return np.asarray(vectors @ signature_axes(self.projection, SIGNATURE_BITS))

    def origins(self, centres: Array) -> Array:
        return self.project((1 - self.pull) * centres + self.pull * self.mean)


def sign(residuals: Array) -> Array:
    """Signatures, uint64 (n, bits / 64), of projected residuals, shape (n, bits)."""
    return np.packbits(residuals > 0, axis=1).view(np.uint64)


def selectivity(least: float = 0) -> Array:
    """The weight of two signatures at each Hamming distance, float32 (65,).

    The cube of their cosine, and nothing below the cosine `least` (Tolias et al., 2013).
    """
    cosines = 1 - 2 * np.arange(SIGNATURE_BITS + 1) / SIGNATURE_BITS
    return np.where(cosines >= least, cosines**3, 0).astype(np.float32)


def learn_signer(vectors: Array, vocabulary: Vocabulary, rng: np.random.Generator) -> Signer:
    """Whiten the residuals of `vectors`, shape (n, d), then turn them at random.

    With few vectors, or none, the projection tends to the random turn alone.
    """
    count, length = vectors.shape
    words = len(vocabulary.centres)
    sample = vectors[rng.choice(count, min(count, _SAMPLE), replace=False)]
    residuals = sample - vocabulary.centres[vocabulary.nearest(sample)[:, 0]]
    scatter = residuals.T.astype(np.float64) @ residuals
    # As if `length` more residuals had been seen, pointing every way.
    prior = np.trace(scatter) / max(len(sample), 1) or 1.0
    variances, axes = np.linalg.eigh(scatter + prior * np.eye(length))
    whitening = (axes / np.sqrt(variances))[:, ::-1]
    # On ukbench, the first 64 whitened axes score 3.85, and all 128 as they are, 3.81.
    kept = min(SIGNATURE_BITS, length)
    turn = np.linalg.qr(rng.standard_normal((SIGNATURE_BITS, SIGNATURE_BITS))).Q
    return Signer(
        (whitening[:, :kept] @ turn[:kept]).astype(np.float32),
        sample.sum(axis=0) / np.float32(max(len(sample), 1)),
        words / (words + max(count, words)),
    )
