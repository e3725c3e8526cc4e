"""The visual words of a collection (Grycuk et al., Algorithm 1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.learning.balancing import balance
from lookalike.learning.bandwidth import sweep_bandwidths
from lookalike.learning.mean_shift import mean_shift, sample_rows
from lookalike.learning.nearest import CentreIndex, Quantiser, learn_quantiser

MAX_WORDS = 65_536

# Mean shift is quadratic, so it sees samples. Modes that are split afterwards need fewer points.
_SWEEP_SAMPLE = {"default": 1000, "paper": 2000}
_MEAN_SHIFT_SAMPLE = {"default": 2000, "paper": 10_000}
# About 8,000 words for 1,000 pictures. Twice as many take twice as long to learn, and TF-IDF then
# finds the same object 1% more often but the same kind 4% less.
_WORDS_PER_ROOT_PICTURE = 256
_POINTS_PER_WORD = 40
# A word learned from a few points lies so near them that their signatures are mostly noise.
_MIN_POINTS_PER_WORD = 12


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Word i stands for the descriptors that are nearest to `centres[i]`."""

    centres: Array
    """float32 (words, d), with at least one word."""
    bandwidth: float
    """Mean shift's h, in the units of the descriptor vectors."""
    sweep_bandwidths: Array
    """The values of h that the estimate tried: none if h was fixed."""
    sweep_clusters: Array
    """The number of clusters that each of them gave, in a sample."""
    quantiser: Quantiser | None = None

    def nearest(self, vectors: Array, k: int = 1) -> Array:
        """Each vector's nearest words, nearest first: int32 (n, min(k, words)).

        Approximate in a large vocabulary, but the same for the same vector every time.
        """
        return self._index.nearest(vectors, min(k, len(self.centres)))

    @cached_property
    def _index(self) -> CentreIndex:
        return CentreIndex(self.centres, self.quantiser)


def learn_vocabulary(
    vectors: Array,
    *,
    preset: Preset,
    bandwidth: float | None,
    expected: int,
    rng: np.random.Generator,
) -> Vocabulary:
    """Words for a collection of `expected` pictures, from descriptor vectors, float32 (n, d).

    Under `paper` the words are mean shift's modes. Otherwise the modes are split and balanced to a
    number that suits the collection. Without a `bandwidth`, it is estimated.
    """
    if not len(vectors):
        vectors = np.zeros((1, vectors.shape[1]), np.float32)
    tried, clusters = np.empty(0), np.empty(0, np.int64)
    if bandwidth is None:
        sweep = sweep_bandwidths(sample_rows(vectors, _SWEEP_SAMPLE[preset], rng))
        bandwidth, tried, clusters = sweep.estimate, sweep.bandwidths, sweep.clusters
    centres = mean_shift(sample_rows(vectors, _MEAN_SHIFT_SAMPLE[preset], rng), bandwidth)
    if preset != "paper":
        count = max(1, min(_word_count(expected), len(vectors) // _MIN_POINTS_PER_WORD))
        centres = balance(centres, sample_rows(vectors, count * _POINTS_PER_WORD, rng), count, rng)
    return Vocabulary(centres, bandwidth, tried, clusters, learn_quantiser(centres, rng))


def points_needed(expected: int) -> int:
    """A vocabulary for so many pictures is learned from no more descriptors than this."""
    return max(_word_count(expected) * _POINTS_PER_WORD, *_MEAN_SHIFT_SAMPLE.values())


def _word_count(pictures: int) -> int:
    return min(round(_WORDS_PER_ROOT_PICTURE * pictures**0.5), MAX_WORDS)
