"""A picture's keypoints: where they lie and what they look like."""

from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Array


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
