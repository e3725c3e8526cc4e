"""A picture's keypoints: where they lie and what they look like."""

from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array

_GRID = 6
# A cell's 16th keypoint must be twice as strong as another cell's first to go before it.
_CROWDING = 0.25


@dataclass(frozen=True)
class Keypoints:
    """Row i of both arrays describes the same keypoint."""

    geometry: Array
    """float32 (n, 4): x, y and diameter in pixels of the upright original, whose top left corner
    is (0, 0), and the angle in degrees, clockwise from the x axis as seen on a screen."""
    descriptors: Array
    """uint8 (n, d), in the descriptor's own stored form."""

    @classmethod
    def none(cls, length: int) -> "Keypoints":
        """What a blank picture has, for descriptors of this length."""
        return cls(np.empty((0, 4), np.float32), np.empty((0, length), np.uint8))

    def __len__(self) -> int:
        return len(self.geometry)

    @property
    def points(self) -> Array:
        """x and y, shape (n, 2)."""
        return self.geometry[:, :2]

    def take(self, rows: Array | slice) -> "Keypoints":
        return Keypoints(self.geometry[rows], self.descriptors[rows])


def most_useful(geometry: Array, responses: Array) -> Array:
    """The order in which to keep detections when there are too many.

    By response alone, a caption or one busy corner takes every place, and all at the finest
    scale, which a shrunk copy no longer has. So large ones and those in sparse areas gain.
    """
    strength = responses * geometry[:, 2]
    column, row = (geometry[:, :2] * _GRID // (geometry[:, :2].max(axis=0) + 1)).T
    cells = row * _GRID + column
    order = np.lexsort((-strength, cells))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.argsort(-strength[order] / (1 + rank_in_cell) ** _CROWDING, kind="stable")]
