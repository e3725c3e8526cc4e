"""Comparing the pixels of two aligned pictures, for what keypoints cannot tell.

Keypoints show that something is shared. Pixels show whether the rest is.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.arrays import Array
from lookalike.retrieval.transforms import area, move_points
from lookalike.vision.picture import Picture

# Levels are of 255 throughout.
_FINE_TILES, _COARSE_TILES, _COARSE_SIDE = 8, 4, 40
_CORRELATED = 0.55
# A tile whose gradients reach this many levels a pixel counts in full.
_TEXTURED = 2.0

_WINDOW = (7, 7)
# A window has changed when it differs by more than all three: some levels, a share of its own
# contrast, and a multiple of what compression did to the rest of the picture.
_CHANGE_LEVELS, _CHANGE_CONTRAST, _CHANGE_NOISE = 5.0, 0.35, 4.0
_MAX_UNEXPLAINED = 0.35
_SAME_COLOUR = 4.5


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
        """The share of the overlay that shows the same thing: in detail, and in outline.

        Pages in one typeface agree only in outline, and pictures under one watermark only in
        detail.
        """
        planes = [_grey(self.query), _grey(self.stored), self.mask.astype(np.float32)]
        shrink = min(1, _COARSE_SIDE / np.sqrt(self.mask.size))
        size = [max(1, round(n * shrink)) for n in self.mask.shape[::-1]]
        small = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
        return _agreement(planes, _FINE_TILES), _agreement(small, _COARSE_TILES)

    def identical(self) -> bool:
        """Whether nothing differs but colouring, sharpness and the noise of compression."""
        ours, theirs = (_blur(pixels.astype(np.float32), 1) for pixels in (self.query, self.stored))
        contrasts = [_contrast(_grey(pixels)) for pixels in (ours, theirs)]
        valid = self.mask > 0
        if not valid.any():
            return False
        if min(np.mean(contrast[valid] > _CHANGE_LEVELS / 2) for contrast in contrasts) < 0.01:
            # With no detail, colour is all there is to a picture, and a recoloured one is another.
            apart = cv2.cvtColor(ours - theirs, cv2.COLOR_RGB2YCrCb) - np.float32([0, 0.5, 0.5])
            if max(cv2.mean(np.abs(apart), self.mask)) > _SAME_COLOUR:
                return False
            return _unchanged(apart[..., 0], np.maximum(*contrasts), valid)
        for source, target in ((theirs, ours), (ours, theirs)):
            grey = _grey(target)
            residual = _unexplained(source, grey, valid)
            explained = residual[valid].std() < _MAX_UNEXPLAINED * grey[valid].std()
            if explained and _unchanged(residual, _contrast(grey), valid):
                return True
        return False


def _to_pixels(picture: Picture) -> Array:
    """From unit coordinates to OpenCV's, in which the first pixel's centre is (0, 0)."""
    across, down = np.array(picture.pixels.shape[1::-1]) / picture.box[2:] * max(picture.box[2:])
    return np.array([[across, 0, -0.5], [0, down, -0.5], [0, 0, 1]])


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32, copy=False)


def _blur(pixels: Array, sigma: int) -> Array:
    return cv2.GaussianBlur(pixels, (4 * sigma + 1,) * 2, sigma)


def _contrast(grey: Array) -> Array:
    """The standard deviation in the window around each pixel."""
    variance = cv2.blur(grey * grey, _WINDOW) - cv2.blur(grey, _WINDOW) ** 2
    return np.sqrt(np.abs(variance))


def _agreement(planes: list[Array], tiles: int) -> float:
    """The weighted share of tiles whose gradients correlate, given two greys and a mask."""
    *greys, mask = planes
    columns, rows = (int(np.clip(n // 8, 1, tiles)) for n in mask.shape[::-1])
    height, width = mask.shape[0] // rows * rows, mask.shape[1] // columns * columns

    def by_tile(values: Array) -> Array:
        return cv2.resize(values[:height, :width], (columns, rows), interpolation=cv2.INTER_AREA)

    greys = [_blur(grey, 1) for grey in greys]
    sums = []
    for direction in ((1, 0), (0, 1)):
        a, b = (cv2.Sobel(grey, -1, *direction, scale=1 / 8) * mask for grey in greys)
        sums.append([by_tile(a * a), by_tile(b * b), by_tile(a * b)])
    ours, theirs, both = np.swapaxes(sums, 0, 1) + 1e-6
    # Any two pages correlate across their lines, so each direction with a say must agree.
    energy = np.sqrt(ours * theirs)
    minor = energy < 0.15 * energy.sum(axis=0)
    agrees = ((both > _CORRELATED * energy) | minor).all(axis=0)

    fainter, stronger = np.sort(np.sqrt([ours.sum(axis=0), theirs.sum(axis=0)]), axis=0)
    # A tile with detail in one picture alone, as under a caption, counts half.
    weights = (np.minimum(fainter / _TEXTURED, 1) + np.minimum(stronger / _TEXTURED, 1)) / 2
    # Banners and frames keep to the edges, and subjects to the middle.
    weights *= np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1])
    return float(weights[agrees & (fainter > 0.05)].sum() / weights.sum())


def _unexplained(source: Array, target: Array, valid: Array) -> Array:
    """What is left of the grey `target` after the best global recolouring of the RGB `source`."""
    red, green, blue = cv2.split(source / 255 - 0.5)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    square = grey * grey
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    terms = np.stack(
        [np.ones_like(grey), red, green, blue, brightest, darkest]
        + [square, square * grey, _blur(grey, 2)]
    ).reshape(-1, grey.size)
    rows = np.flatnonzero(valid)[:: 1 + grey.size // 4096 * 2]
    sample = terms[:, rows].astype(np.float64)
    normal = sample @ sample.T + 1e-6 * len(rows) * np.eye(len(terms))
    factors = np.linalg.solve(normal, sample @ target.ravel()[rows]).astype(np.float32)
    return np.asarray(target - (factors @ terms).reshape(target.shape))


def _unchanged(residual: Array, contrast: Array, valid: Array) -> bool:
    differences = np.sqrt(np.abs(cv2.blur(residual * residual * valid, _WINDOW)))[valid]
    noise = np.quantile(differences[::7], 0.75)
    floor = max(_CHANGE_LEVELS, _CHANGE_NOISE * noise)
    return bool((differences <= np.maximum(floor, _CHANGE_CONTRAST * contrast[valid])).all())
