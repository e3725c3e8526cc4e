"""Comparing the pixels of two aligned pictures, for what keypoints cannot tell.

Keypoints show that something is shared. Pixels show whether the rest is.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.tiles import blurred, resized
from lookalike.retrieval.match.transforms import area, move_points
from lookalike.vision.picture import Picture

_COARSE_SIDE = 40
# A slope of this many levels of 255 a pixel counts in full.
_STEEP = 2
# Two slopes agree when the cosine between them is this high. By chance, 18 in 100 do.
_PARALLEL = 0.85


@dataclass(frozen=True)
class Overlay:
    """The part that two pictures share, as RGB pixels of one shape, and where both are valid."""

    query: Array
    stored: Array
    mask: Array

    @classmethod
    def of(cls, query: Picture, stored: Picture, transform: Array, shared: Array) -> "Overlay":
        """Warp the query's polygon `shared` onto `stored`, at the coarser of their resolutions."""
        target = move_points(transform, shared)
        scale = np.sqrt(area(target) / area(shared))
        side = min(stored.side, query.side / scale)
        stored = stored.resized(max(1, round(side)))
        query = query.resized(max(1, round(side * scale)))
        to_pixels = _to_pixels(stored)
        outline = move_points(to_pixels, target)
        last = np.array(stored.pixels.shape[1::-1]) - 1
        left, top = np.clip(np.rint(outline.min(axis=0)), 0, last).astype(int)
        right, bottom = np.clip(np.rint(outline.max(axis=0)), 0, last).astype(int)
        to_pixels[:2, 2] -= left, top
        warped = cv2.warpPerspective(
            query.pixels,
            to_pixels @ transform @ np.linalg.inv(_to_pixels(query)),
            (right - left + 1, bottom - top + 1),
            borderMode=cv2.BORDER_REPLICATE,
        )
        mask = np.zeros(warped.shape[:2], np.uint8)
        cv2.fillConvexPoly(mask, np.rint(outline - (left, top)).astype(np.int32), 1)
        if min(mask.shape) > 32:
            # Near the outline, blurring mixes in whatever lies beyond it.
            mask = cv2.erode(mask, np.ones((7, 7), np.uint8), borderValue=0).astype(np.uint8)
        return cls(warped, stored.pixels[top : bottom + 1, left : right + 1], mask)

    def agreement(self) -> tuple[float, float]:
        """How much of one picture the other shows too, from 0 to 1: in detail, and in layout.

        Pages in one typeface agree only in layout, and smooth pictures under one watermark only in
        detail.
        """
        greys = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in (self.query, self.stored))
        planes = [plane.astype(np.float32) for plane in (*greys, self.mask)]
        shrink = min(1, _COARSE_SIDE / np.sqrt(self.mask.size))
        size = [max(1, round(n * shrink)) for n in self.mask.shape[::-1]]
        return _agreement(*planes), _agreement(*(resized(plane, size) for plane in planes))


def _to_pixels(picture: Picture) -> Array:
    """From unit coordinates to OpenCV's, in which the first pixel's centre is (0, 0)."""
    across, down = np.array(picture.pixels.shape[1::-1]) / picture.box[2:] * max(picture.box[2:])
    return np.array([[across, 0, -0.5], [0, down, -0.5], [0, 0, 1]])


def _agreement(ours: Array, theirs: Array, mask: Array) -> float:
    """The share of one picture's slopes that the other has too, for the one with the higher share.

    So a caption or a watermark costs a copy only what it hides, and a new tone curve nothing.
    """
    slopes = [_slopes(grey) for grey in (ours, theirs)]
    lengths = cv2.magnitude(*slopes[0]) * cv2.magnitude(*slopes[1])
    agree = (slopes[0] * slopes[1]).sum(axis=0) > _PARALLEL * lengths
    # Banners, frames and backgrounds keep to the edges, and subjects to the middle.
    rows, columns = (np.hanning(n + 2)[1:-1].astype(np.float32) ** 2 for n in mask.shape)
    middle, shares = mask * rows[:, None] * columns, []
    for slope in slopes:
        weights = np.minimum(np.square(slope / _STEEP), 1) * middle
        sums = np.array([(weights * agree).sum(axis=(1, 2)), weights.sum(axis=(1, 2))])
        # Any two horizons or lines of text agree across them, so the worse direction decides.
        agreeing, whole = sums + 0.03 * sums.sum(axis=1, keepdims=True)
        shares.append(float(min(agreeing / (whole + 1e-6))))
    return max(shares)


def _slopes(grey: Array) -> Array:
    """Across and down, shape (2, rows, columns)."""
    soft = blurred(grey, 1)
    return np.array([cv2.Sobel(soft, -1, *way, scale=1 / 8) for way in ((1, 0), (0, 1))])
