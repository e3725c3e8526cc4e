"""Comparing the pixels of two aligned pictures, for what keypoints cannot tell.

Keypoints show that something is shared. Pixels show whether the rest is.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import float_kernel
from lookalike.retrieval.match.transforms import area, move_points
from lookalike.retrieval.pixels.tiles import blurred, resized
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import THUMBNAIL_SIDE

_COARSE_SIDE = 40
# A slope of this many levels of 255 a pixel counts in full.
_STEEP = 2
# Two slopes agree when the cosine between them is this high. By chance, 18 in 100 do.
_PARALLEL = 0.85
# From this level on, glare may have washed a picture out.
_GLARE = 200
_REFINING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


@dataclass(frozen=True)
class Agreement:
    """How much of one picture the other shows too, from 0 to 1.

    Pages in one typeface agree only in layout, and smooth pictures under one watermark only in
    detail.
    """

    detail: float
    layout: float

    @property
    def whole(self) -> float:
        return float(np.sqrt(self.detail * self.layout))


@dataclass(frozen=True)
class Overlay:
    """The part that two pictures share, as grey pixels of one shape, and where both are valid."""

    query: Array
    stored: Array
    mask: Array
    placement: Array
    """From the stored picture's unit coordinates to these pixels."""

    @classmethod
    def of(cls, query: Picture, stored: Picture, transform: Array, shared: Array) -> "Overlay":
        """Warp the query's polygon `shared` onto `stored`, at the coarser of their resolutions."""
        target = move_points(transform, shared)
        scale = np.sqrt(area(target) / area(shared))
        side = min(stored.side, query.side / scale)
        stored = stored.in_grey().resized(max(1, round(side)))
        query = query.in_grey().resized(max(1, round(side * scale)))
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
        return cls(warped, stored.pixels[top : bottom + 1, left : right + 1], mask, to_pixels)

    def correction(self) -> Array:
        """What to follow the transform with, so that the pixels fit best.

        Evangelidis and Psarakis's enhanced correlation (2008), with a shift, a scale and a shear.
        """
        back = np.eye(3, dtype=np.float32)
        with suppress(cv2.error):  # It does not converge.
            _, back[:2] = cv2.findTransformECC(
                self.stored, self.query, back[:2].copy(), cv2.MOTION_AFFINE, _REFINING, self.mask, 5
            )
        return np.asarray(np.linalg.inv(back @ self.placement) @ self.placement)

    def without_glare(self) -> "Overlay":
        brighter = np.maximum(blurred(self.query, 6), blurred(self.stored, 6))
        return replace(self, mask=self.mask * (brighter < _GLARE))

    def agreement(self) -> Agreement:
        planes = self.query, self.stored, self.mask
        shrink = min(1, _COARSE_SIDE / np.sqrt(self.mask.size))
        size = np.maximum(np.rint(np.multiply(self.mask.shape[::-1], shrink)), 1).astype(int)

        def coarse(plane: Array) -> Array:
            # Thin strokes, such as a watermark's, are no part of the layout.
            plain = cv2.medianBlur(resized(plane, (3 * size).tolist()), 5)
            return resized(plain.astype(np.float32), size.tolist())

        fine = (plane.astype(np.float32) for plane in planes)
        return Agreement(_agreement(*fine), _agreement(*map(coarse, planes)))


def cut_out(picture: Picture, transform: Array, shared: Array) -> Picture:
    """What it shows of the query's polygon `shared`, as a square. `transform` leads from there."""
    low, extent = shared.min(axis=0), np.ptp(shared, axis=0)
    to_query = np.diag([*extent / THUMBNAIL_SIDE, 1])
    to_query[:2, 2] = low
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    to_picture = _to_pixels(picture) @ transform @ to_query
    pixels = cv2.warpPerspective(
        picture.pixels, to_picture, size, None, flags, cv2.BORDER_REPLICATE
    )
    outline = np.rint((shared - low) / extent * THUMBNAIL_SIDE).astype(np.int32)
    return Picture.from_pixels(
        pixels * cv2.fillConvexPoly(np.zeros_like(pixels), outline, (1, 1, 1))
    )


def _to_pixels(picture: Picture) -> Array:
    """From unit coordinates to OpenCV's, in which the first pixel's centre is (0, 0)."""
    across, down = np.array(picture.pixels.shape[1::-1]) / picture.box[2:] * max(picture.box[2:])
    return np.array([[across, 0, -0.5], [0, down, -0.5], [0, 0, 1]])


def _agreement(ours: Array, theirs: Array, mask: Array) -> float:
    """The share of one picture's slopes that the other has too, for the one with the higher share.

    So a caption or a watermark costs a copy only what it hides, and a new tone curve nothing.
    """
    # Banners, frames and backgrounds keep to the edges, and subjects to the middle.
    rows, columns = (np.hanning(n + 2)[1:-1].astype(np.float32) ** 2 for n in mask.shape)
    sums = _weigh(*_slopes(ours), *_slopes(theirs), (mask * rows[:, None] * columns).ravel())
    # Any two horizons or lines of text agree across them, so the worse direction decides.
    agreeing, whole = sums + 0.03 * sums.sum(axis=2, keepdims=True)
    return float((agreeing / (whole + 1e-6)).min(axis=1).max())


def _slopes(grey: Array) -> tuple[Array, Array]:
    """Across and down, flat, and in units of `_STEEP`."""
    soft = blurred(grey, 1)
    across, down = (cv2.Sobel(soft, -1, *way, scale=1 / 8 / _STEEP) for way in ((1, 0), (0, 1)))
    return across.ravel(), down.ravel()


@float_kernel
def _weigh(our_x: Array, our_y: Array, their_x: Array, their_y: Array, weights: Array) -> Array:
    """The slopes that agree, and all: shape (2, picture, direction)."""
    agree, sums = np.empty_like(weights), np.empty((2, 2, 2))
    for i in range(len(weights)):
        lengths = (our_x[i] ** 2 + our_y[i] ** 2) * (their_x[i] ** 2 + their_y[i] ** 2)
        along = our_x[i] * their_x[i] + our_y[i] * their_y[i]
        agree[i] = along > np.float32(_PARALLEL) * np.sqrt(lengths)
    for number, slopes in enumerate((our_x, our_y, their_x, their_y)):
        agreeing = whole = np.float32(0)
        for i in range(len(weights)):
            weight = weights[i] * min(slopes[i] ** 2, np.float32(1))
            agreeing, whole = agreeing + weight * agree[i], whole + weight
        sums[0, number // 2, number % 2], sums[1, number // 2, number % 2] = agreeing, whole
    return sums
