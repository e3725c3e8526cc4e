"""The two ways to compare whole pictures: by the look vector, and by a pretrained model's."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct

from lookalike.compute.arrays import Array
from lookalike.index.rows import Index, entry_of
from lookalike.index.segments import Encoded, Segment
from lookalike.index.shards import Ranked, Shard, Shards, lookup
from lookalike.index.vectors import encode_vector, nearest, vectors_at
from lookalike.learning.vectors import unit

MEANING = "meaning"
"""The column of the model's vectors. Segments that share an encoder hold those of one model."""
_EMBEDDED = "embedded"
"""Whether a row has one, so that counting them does not read them."""

# The mean of a few pictures is mostly those pictures, so it counts as if this many had been zero.
_CENTRE_DOUBT = 10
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
    def is_meaning(self) -> bool:
        return self.column == MEANING

    def centred(self, vectors: Array) -> Array:
        if self.centre is None:
            return vectors
        return np.asarray(unit(vectors - self.centre) * vectors.any(axis=-1, keepdims=True))

    def at(self, index: Index, slots: Array) -> Array:
        """Unit float32 vectors, shape (len(slots), d)."""
        if self.centre is not None and not any(self.column in s.columns for s in index.segments):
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


def turned(embedding: Array) -> Array:
    """A model's vector as the index holds it: rotated, which keeps every cosine.

    SigLIP's have two numbers ten times the size of the rest. Spread out, they round more finely.
    """
    return np.asarray(dct(embedding, norm="ortho"), np.float32)


def turned_back(vectors: Array) -> Array:
    return np.asarray(idct(vectors, norm="ortho"), np.float32)


def learn_space(index: Index, slots: Array) -> Space:
    """Meaning, if most of a sample of slots have an embedding. Otherwise look."""
    if not any(MEANING in segment.columns for segment in index.segments):
        return LOOK
    vectors = vectors_at(index, MEANING, slots)
    embedded = np.count_nonzero(vectors.any(axis=1))
    if 2 * embedded <= len(slots):
        return LOOK
    return Space(MEANING, vectors.sum(axis=0) / np.float32(embedded + _CENTRE_DOUBT))


def encode_look(vector: Array) -> Encoded:
    return encode_vector(LOOK.column, vector)


def encode_meaning(embedding: Array | None) -> Encoded:
    if embedding is None:
        return Encoded()
    return Encoded.join(
        encode_vector(MEANING, turned(embedding)), Encoded(columns={_EMBEDDED: np.asarray(True)})
    )


def unembedded_entries(segment: Segment) -> Array:
    """The files with a part that lacks the model's vector."""
    return np.unique(segment.entries[_unembedded(segment)])


def count_unembedded(shards: Shards) -> int:
    """How many living files a search by meaning cannot wholly see, whatever its filter."""
    return sum(shards.ask(_count_unembedded_here))


@lookup
def _count_unembedded_here(shard: Shard) -> int:
    index = shard.index
    if "unembedded" not in index.memo:
        lacking = [span.start + _unembedded(segment) for segment, span in index.spans()]
        slots = np.concatenate([np.empty(0, np.int64), *lacking])
        index.memo["unembedded"] = len(np.unique(entry_of(index.rows(slots[index.alive[slots]]))))
    return int(index.memo["unembedded"])


def _unembedded(segment: Segment) -> Array:
    return np.flatnonzero(~segment.columns.get(_EMBEDDED, np.zeros(len(segment), bool)))
