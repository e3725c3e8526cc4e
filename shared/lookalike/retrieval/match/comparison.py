"""Comparing the pixels of two aligned pictures, for what keypoints cannot tell.

Keypoints show that something is shared. Pixels show whether the rest is.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.transforms import area, move_points
from lookalike.vision.picture import Picture

# Levels are of 255 throughout.
_FINE_TILES, _COARSE_TILES, _COARSE_SIDE = 8, 4, 40
# Tiles of two pages in one typeface pass this one time in 100; those of a copy nearly always.
_CORRELATED = 0.55
# A tile whose gradients reach this many levels a pixel counts in full.
_TEXTURED = 2.0
# Below this many, gradients that run one way may be mere noise.
_FAINT = 0.5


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
        """The share of the overlay that shows the same thing: in detail, and in layout.

        Pages in one typeface agree only in layout, and pictures under one watermark only in
        detail.
        """
        planes = [grey_of(self.query), grey_of(self.stored), self.mask.astype(np.float32)]
        shrink = min(1, _COARSE_SIDE / np.sqrt(self.mask.size))
        size = [max(1, round(n * shrink)) for n in self.mask.shape[::-1]]
        small = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
        return _agreement(planes, _FINE_TILES), _agreement(small, _COARSE_TILES)


def _to_pixels(picture: Picture) -> Array:
    """From unit coordinates to OpenCV's, in which the first pixel's centre is (0, 0)."""
    across, down = np.array(picture.pixels.shape[1::-1]) / picture.box[2:] * max(picture.box[2:])
    return np.array([[across, 0, -0.5], [0, down, -0.5], [0, 0, 1]])


def grey_of(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32, copy=False)


def blur(pixels: Array, sigma: int) -> Array:
    return cv2.GaussianBlur(pixels, (4 * sigma + 1,) * 2, sigma)


def _agreement(planes: list[Array], tiles: int) -> float:
    """The weighted share of tiles whose gradients correlate, given two greys and a mask."""
    *greys, mask = planes
    columns, rows = (int(np.clip(n // 8, 1, tiles)) for n in mask.shape[::-1])
    height, width = mask.shape[0] // rows * rows, mask.shape[1] // columns * columns

    def by_tile(values: Array) -> Array:
        return cv2.resize(values[:height, :width], (columns, rows), interpolation=cv2.INTER_AREA)

    greys = [blur(grey, 1) for grey in greys]
    sums = []
    for direction in ((1, 0), (0, 1)):
        a, b = (cv2.Sobel(grey, -1, *direction, scale=1 / 8) * mask for grey in greys)
        sums.append([by_tile(a * a), by_tile(b * b), by_tile(a * b)])
    ours, theirs, both = np.swapaxes(sums, 0, 1) + 1e-6
    # Any two pages correlate across their lines, so each direction with a say must agree.
    energy = np.sqrt(ours * theirs)
    minor = energy < np.minimum(0.03 * energy.sum(axis=0) + _FAINT**2, 0.15 * energy.sum(axis=0))
    agrees = ((both > _CORRELATED * energy) | minor).all(axis=0)

    fainter, stronger = np.sort(np.sqrt([ours.sum(axis=0), theirs.sum(axis=0)]), axis=0)
    # A tile with detail in one picture alone, as under a caption, counts half.
    weights = (np.minimum(fainter / _TEXTURED, 1) + np.minimum(stronger / _TEXTURED, 1)) / 2
    # Banners and frames keep to the edges, and subjects to the middle.
    weights *= np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1])
    return float(weights[agrees & (fainter > 0.05)].sum() / weights.sum())
