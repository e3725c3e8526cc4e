"""How the pixels that a file stores relate to the upright picture."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2

from lookalike.compute.arrays import Array

Size = tuple[int, int]
"""Width and height."""

# EXIF's orientations, as up to three steps from stored to upright, in this order.
_TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_ACROSS = (2, 3, 6, 7)
_FLIPPED_DOWN = (3, 4, 7, 8)


class Rectangle(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top


@dataclass(frozen=True)
class Frame:
    """Stored pixels of `size` are cut to `crop`, then turned by an EXIF `orientation`."""

    size: Size
    orientation: int = 1
    crop: Rectangle | None = None

    @property
    def upright_size(self) -> Size:
        width, height = self.crop.size if self.crop else self.size
        return (height, width) if self.orientation in _TRANSPOSED else (width, height)

    def locate(self, part: Rectangle, decoded: Size) -> Rectangle:
        """Where `part` of the upright picture lies in the stored pixels, scaled to `decoded`."""
        width, height = self.upright_size
        left, top, right, bottom = part
        if self.orientation in _FLIPPED_ACROSS:
            left, right = width - right, width - left
        if self.orientation in _FLIPPED_DOWN:
            top, bottom = height - bottom, height - top
        if self.orientation in _TRANSPOSED:
            left, top, right, bottom = top, left, bottom, right
        x, y = self.crop[:2] if self.crop else (0, 0)
        left, right = _scale(x + left, x + right, self.size[0], decoded[0])
        top, bottom = _scale(y + top, y + bottom, self.size[1], decoded[1])
        return Rectangle(left, top, right, bottom)

    def turn_upright(self, pixels: Array) -> Array:
        if self.orientation in _TRANSPOSED:
            pixels = cv2.transpose(pixels)
        if self.orientation in _FLIPPED_ACROSS:
            pixels = cv2.flip(pixels, 1)
        if self.orientation in _FLIPPED_DOWN:
            pixels = cv2.flip(pixels, 0)
        return pixels


def _scale(start: int, stop: int, length: int, new_length: int) -> tuple[int, int]:
    """An interval on a scaled axis, at least one pixel long."""
    start = min(round(start * new_length / length), new_length - 1)
    return start, max(round(stop * new_length / length), start + 1)
