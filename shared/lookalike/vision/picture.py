"""A decoded picture, and the way back from its pixels to those of the upright original."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lookalike.compute.arrays import Array

Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the upright original."""
Line = tuple[str, Sequence[Sequence[float]]]
"""A line of text, and its four corners in pixels of the upright original."""


@dataclass(frozen=True)
class Picture:
    """Upright sRGB pixels, shape (rows, columns, 3), that show `box` of the original.

    `width` and `height` are the upright original's; the pixels are usually far fewer.
    """

    pixels: Array
    width: int
    height: int
    box: Box
    format: str = ""
    transparent: bool = False
    """Whether any of it was see-through, before it was laid on a background."""
    is_region: bool = False
    """It stands as a picture of its own, but is cut from a longer or larger one."""
    finer: Callable[[], "Picture"] | None = None
    """For a thumbnail: fetches the same view with more pixels, for the rare closer look."""
    own_lines: Sequence[Line] | None = None
    """For a page of a PDF, as a deferred signal gets it: the text that the file holds."""
    own_values: Sequence[Line] = ()
    """Likewise, what is typed into its fields and onto it, each with the outline of its box."""

    @classmethod
    def from_pixels(cls, pixels: Array) -> "Picture":
        height, width = pixels.shape[:2]
        return cls(pixels, width, height, (0, 0, width, height))

    @property
    def side(self) -> int:
        """The longer side of the pixels."""
        return int(max(self.pixels.shape[:2]))

    def finest(self) -> "Picture":
        return self.finer() if self.finer else self

    def in_grey(self) -> "Picture":
        """The same view with one channel, and no third axis."""
        return replace(self, pixels=cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    def resized(self, side: int) -> "Picture":
        """The same view, shrunk or enlarged until its longer side is `side`."""
        if side == self.side:
            return self
        rows, columns = (max(1, round(n * side / self.side)) for n in self.pixels.shape[:2])
        return replace(self, pixels=resize(self.pixels, columns, rows))

    def to_original(self, points: Array) -> Array:
        """Map x and y, shape (n, 2), to the original. In both, (0, 0) is the top left corner."""
        x, y, width, height = self.box
        scale = np.array([width, height]) / self.pixels.shape[1::-1]
        return np.asarray(points * scale + (x, y), dtype=np.float32)

    def from_original(self, points: Array) -> Array:
        scale = np.array(self.pixels.shape[1::-1]) / self.box[2:]
        return np.asarray((points - self.box[:2]) * scale, dtype=np.float32)


def resize(pixels: Array, columns: int, rows: int) -> Array:
    """Averaged where it shrinks, and bicubic where it only grows."""
    height, width = pixels.shape[:2]
    if height <= rows and width <= columns:
        return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_CUBIC)
    # Going to a multiple and halving that is quicker than OpenCV's own averaging.
    halvings = max(1, math.ceil(math.log2(max(height / rows, width / columns))) - 1)
    for left in range(halvings, -1, -1):
        pixels = cv2.resize(pixels, (columns << left, rows << left))
    return pixels
