"""Ridge regression from a picture's vector to its class, which can leave examples out at will."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.compute.arrays import Array, as_bytes
from lookalike.learning.vectors import unit

# The penalty shrinks a class's scores the more, the fewer examples it has. Multiplied by
# 1 + _SHRINKAGE / examples, a member scores about 1 whatever the size of its class.
_PENALTY, _SHRINKAGE = 1, 3
# Distances, as shares of the usual one within a class. A crop or a re-save lies within the first.
# So do some other pictures, which only a picture's own label can afford to go without.
_COPY_SHARE, _SAME_SHARE = 0.45, 0.1
_MOST_COPIES = 32
# Between two examples of a class.
_USUAL_COSINE, _LEAST_COSINE = 0.5, 0.02


@dataclass(frozen=True, eq=False)
class Ridge:
    codes: Array
    """The examples' vectors, at a byte a number, in the order of their classes."""
    classes: Array
    """Each example's class. No number is skipped."""
    inverse: Array
    """Of the examples' scatter matrix with the penalty added, shape (d, d)."""
    weights: Array
    """Shape (d, classes)."""
    spread: float
    """The usual distance, as 1 - cosine, between two examples of a class."""
    sums: Array
    cohesion: Array
    """Each class's sum of examples, and the cosine that two of its members are expected to have."""

    @classmethod
    def of(cls, vectors: Array, classes: Array) -> "Ridge":
        """From examples in the order of their classes."""
        codes, counts = as_bytes(vectors), np.bincount(classes)
        examples = unit(codes)
        sums = np.add.reduceat(examples, np.cumsum(counts) - counts)
        scatter = examples.T @ examples + _PENALTY * np.eye(examples.shape[1])
        inverse = np.linalg.inv(scatter).astype(np.float32)
        cosines = (np.vecdot(sums, sums) - counts) / (counts * (counts - 1)).clip(1)
        usual = float(np.median(cosines[counts > 1])) if counts.max() > 1 else _USUAL_COSINE
        cohesion = (((counts - 1) * cosines + usual) / counts).clip(_LEAST_COSINE)
        return cls(codes, classes, inverse, inverse @ sums.T, max(1 - usual, 0.01), sums, cohesion)

    @cached_property
    def examples(self) -> Array:
        return unit(self.codes)

    @property
    def same_cosine(self) -> float:
        """Above this, an example is the picture that is asked about."""
        return 1 - self.spread * _SAME_SHARE

    def scores(self, vectors: Array, own: Array | None = None) -> Array:
        """About 1 for a vector's class and 0 for the others, shape (len(vectors), classes).

        With `own`, each vector's class or -1, it is scored as if neither it nor its copies had been
        examples. A class that is then left with none scores minus infinity.
        """
        scores = vectors @ self.weights
        counts = np.tile(np.bincount(self.classes).astype(np.float32), (len(vectors), 1))
        for row, cosines in enumerate(() if own is None else vectors @ self.examples.T):
            assert own is not None
            if len(copies := self._copies(cosines, own[row])):
                scores[row] -= self._influence(copies, vectors[row])
                np.subtract.at(counts[row], self.classes[copies], 1)
        return np.where(counts > 0, scores * (1 + _SHRINKAGE / counts.clip(1)), -np.inf)

    def fits(self, vectors: Array, scores: Array, own: Array | None = None) -> Array:
        """How well each vector fits its best class: about 1 for a member, and less for a stranger.

        Among few classes even a stranger scores well for one, but it lies far from their examples.
        `own` is for vectors that are examples themselves, and gives their classes.
        """
        best = scores.argmax(axis=1)
        itself, counts = best == own, np.bincount(self.classes)[best]
        cosines = (np.vecdot(vectors, self.sums[best]) - itself) / (counts - itself)
        return np.asarray(np.minimum(scores.max(axis=1), cosines / self.cohesion[best]))

    def _copies(self, cosines: Array, own: int) -> Array:
        least = self.same_cosine if own < 0 else 1 - self.spread * _COPY_SHARE
        near = np.flatnonzero(cosines > least)
        near = near[np.argsort(-cosines[near])]
        if own >= 0:
            return np.asarray(near[self.classes[near] == own][:_MOST_COPIES])
        # A catalogue's only picture of a product still names that product when it is sent in.
        classes = self.classes[near]
        has_others = np.bincount(self.classes)[classes] > np.bincount(classes)[classes]
        return np.asarray(near[has_others][:_MOST_COPIES])

    def _influence(self, left_out: Array, vector: Array) -> Array:
        """What some examples add to a vector's scores, by the Woodbury identity."""
        examples = self.examples[left_out]
        whitened = examples @ self.inverse
        unexplained = np.eye(len(left_out), dtype=np.float32) - whitened @ examples.T
        shares = np.linalg.solve(unexplained, whitened @ vector)
        targets = np.bincount(self.classes[left_out], shares, self.weights.shape[1])
        return np.asarray(targets - shares @ examples @ self.weights)
