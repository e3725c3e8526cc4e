"""The vectors by which whole pictures are compared: the look vector's, or a signal's."""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.shards import Ranked, Shards
from lookalike.index.vectors import nearest, vectors_at
from lookalike.learning.vectors import unit

# The mean of a few pictures is mostly those pictures, so this many zero vectors are added.
_CENTRE_PRIOR = 10
# The cosine of a typical good result. See `Space.probe`.
_GOOD_COSINE = 0.6


@dataclass(frozen=True, eq=False)
class Space:
    """A column of vectors, seen from their `centre`. A row that has none gives zeros.

    A model's vectors all point much the same way. Without the collection's mean, cosines tell what
    sets a picture apart, which raises precision on logos from 0.73 to 0.84.
    """

    column: str = "look"
    centre: Array | None = None
    """Look vectors are centred as they are made."""

    @property
    def is_look(self) -> bool:
        return self.centre is None

    def centred(self, vectors: Array) -> Array:
        if self.centre is None:
            return vectors
        return np.asarray(unit(vectors - self.centre) * vectors.any(axis=-1, keepdims=True))

    def uncentred(self, vectors: Array) -> Array:
        """The unit vectors that `centred` made these from."""
        if self.centre is None:
            return vectors
        along = np.asarray(vectors @ self.centre)[..., None]
        lengths = np.sqrt(along**2 + 1 - self.centre @ self.centre) - along
        return np.asarray((self.centre + lengths * vectors) * vectors.any(axis=-1, keepdims=True))

    def at(self, index: Index, slots: Array) -> Array:
        """Unit float32 vectors, shape (len(slots), d)."""
        if self.centre is not None and not index.has(self.column):
            return np.zeros((len(slots), len(self.centre)), np.float32)
        return self.centred(vectors_at(index, self.column, slots))

    def of(self, shards: Shards, rows: Array) -> Array:
        return self.at(*shards.fetch(rows, [self.column]))

    def probe(self, vector: Array) -> Array:
        """What to compare the stored, uncentred vectors with, to find those near a centred one.

        It is the gradient of the centred cosine, at a good result.
        """
        if self.centre is None:
            return vector
        spread = np.sqrt(max(1 - float(self.centre @ self.centre), 0))
        return unit(spread * unit(vector) + _GOOD_COSINE * self.centre)

    def nearest(self, shards: Shards, vector: Array, limit: int) -> Ranked:
        return nearest(shards, self.column, self.probe(vector), limit)


LOOK = Space()


def learn_space(index: Index, column: str | None, slots: Array) -> Space:
    """That of a signal's column, if most of a sample of slots have its vector. Otherwise look."""
    if not (column and index.has(column)):
        return LOOK
    vectors = vectors_at(index, column, slots)
    present = np.count_nonzero(vectors.any(axis=1))
    if 2 * present <= len(slots):
        return LOOK
    return Space(column, vectors.sum(axis=0) / np.float32(present + _CENTRE_PRIOR))
