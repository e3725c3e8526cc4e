"""Objects in the index: how they are written to a segment, and read back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.compute.arrays import Array, as_bytes
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded
from lookalike.learning.vectors import unit
from lookalike.vision.objects import Objects

PICTURES_AT_ONCE = 512


@dataclass(frozen=True)
class ObjectTable:
    """The objects of several pictures, picture after picture. Each has at least one."""

    vectors: Array
    """Unit float32, one row an object."""
    weights: Array
    counts: Array
    """How many objects each picture has."""

    @classmethod
    def of(cls, objects: Objects) -> "ObjectTable":
        """One picture's objects, rounded as the stored ones were."""
        return cls(unit(as_bytes(objects.vectors)), objects.weights, np.array([len(objects)]))

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.counts) - self.counts)

    @property
    def pictures(self) -> Array:
        """Each object's picture, by its position in the table."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def influence(self) -> Array:
        """Each object's weight: the root of its prominence, so that background still counts."""
        return np.sqrt(self.weights)

    def sum(self, values: Array) -> Array:
        """Add up one row an object into one row a picture."""
        return np.add.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)


def encode_objects(objects: Objects) -> Encoded:
    # Outlines are traced in a picture of 120 pixels, so a byte is fine enough for a coordinate.
    step = np.array(max(objects.corners.max(), 1) / 255, np.float32)
    return Encoded(
        columns={"outline_step": step},
        lists={
            "objects": as_bytes(objects.vectors),
            "object_weights": objects.weights,
            "outlines": np.rint(objects.corners.clip(0) / step).astype(np.uint8),
            "outline_ends": np.cumsum(np.bincount(objects.owners)).astype(np.int32),
        },
    )


def object_table(index: Index, slots: Array) -> ObjectTable:
    """The objects of one or more ascending slots."""
    vectors, weights, counts = [], [], []
    for segment, span in index.spans():
        rows = slots[slice(*np.searchsorted(slots, [span.start, span.stop]))] - span.start
        stored = segment.lists["objects"]
        firsts, sizes = stored.offsets[rows], stored.offsets[rows + 1] - stored.offsets[rows]
        places = np.repeat(firsts + sizes - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        vectors.append(stored.values[places])
        weights.append(segment.lists["object_weights"].values[places])
        counts.append(sizes)
    return ObjectTable(unit(np.concatenate(vectors)), *map(np.concatenate, (weights, counts)))


def batches(slots: Array) -> list[Array]:
    """Slots in runs whose objects, as floats, still fit the processor's cache."""
    return np.split(slots, range(PICTURES_AT_ONCE, len(slots), PICTURES_AT_ONCE))


def stored_outline(index: Index, slot: int, number: int) -> Array:
    """An object's outline in pixels of the upright original, shape (m, 2)."""
    outlines = np.split(index.list_at("outlines", slot), index.list_at("outline_ends", slot))
    return np.asarray(outlines[number] * index.take("outline_step", np.array([slot])))
