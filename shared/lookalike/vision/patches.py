"""Dense descriptors of a miniature: unlike keypoints, they also cover skies, walls and fur."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike.compute.arrays import Array

CELL = 4
DIRECTIONS = 8
# Contrast is normalised, but not so far that noise in a flat patch becomes a pattern.
FAINT_GRADIENT = 10.0
FAINT_VARIANCE = 50.0


@dataclass(frozen=True)
class Patches:
    descriptors: Array
    """float32, shape (n, d)."""
    places: Array
    """Shape (n, 2): distance from the vertical midline (0 to 1) and height (-1 to 1)."""

    @classmethod
    def join(cls, parts: Sequence["Patches"]) -> "Patches":
        return cls(
            np.concatenate([part.descriptors for part in parts]),
            np.concatenate([part.places for part in parts]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> "Patches":
        """A sample of exactly `count`, with replacement. Where there are none, blank patches."""
        if not len(self.descriptors):
            blank = ((0, count), (0, 0))
            return Patches(np.pad(self.descriptors, blank), np.pad(self.places, blank))
        rows = rng.integers(len(self.descriptors), size=count)
        return Patches(self.descriptors[rows], self.places[rows])


def describe_patches(miniature: Array) -> dict[str, Patches]:
    """Three views of the same uint8 RGB pixels, whose sides are multiples of 8 and at least 32."""
    pixels = miniature.astype(np.float32)
    lab = cv2.cvtColor(pixels / 255, cv2.COLOR_RGB2Lab)
    lightness = np.ascontiguousarray(lab[..., 0])
    fine = _shrink(directed_gradients(lightness), CELL)
    coarse = _shrink(directed_gradients(_shrink(lightness, 2)), CELL)
    return {
        "surfaces": _surfaces(fine, _shrink(lab, CELL)),
        "shapes": _shapes([fine, coarse]),
        "patterns": _patterns([pixels, _shrink(pixels, 2)]),
    }


def directed_gradients(grey: Array) -> Array:
    """Each pixel's gradient, shared between its two nearest directions: (rows, columns, 8)."""
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    strength, angle = (array.ravel() for array in cv2.cartToPolar(across, down))
    share, lower = np.modf(angle * (DIRECTIONS / (2 * np.pi)))
    direction = lower.astype(np.intp)
    starts = np.arange(0, grey.size * DIRECTIONS, DIRECTIONS)
    gradients = np.zeros(grey.size * DIRECTIONS, np.float32)
    gradients[starts + direction % DIRECTIONS] = strength * (1 - share)
    gradients[starts + (direction + 1) % DIRECTIONS] = strength * share
    return gradients.reshape(*grey.shape, DIRECTIONS)


def balanced_colours(lab: Array) -> Array:
    """Lab in units like those of rooted gradients. The root spreads out the common, pale tints."""
    tints = np.sign(lab[..., 1:]) * np.sqrt(np.abs(lab[..., 1:]))
    return np.concatenate([lab[..., :1] / 20, 0.3 * tints], axis=-1)


def _surfaces(gradients: Array, lab: Array) -> Patches:
    """Colour and texture together, of 2 x 2 cells: tells grass from a green wall."""
    return _windows([np.dstack([np.sqrt(gradients), balanced_colours(lab)])], side=2, step=1)


def _shapes(gradients: Sequence[Array]) -> Patches:
    """Upright RootSIFT of 4 x 4 cells."""
    found = _windows(gradients, side=4, step=1)
    totals = found.descriptors.sum(axis=1, keepdims=True) + FAINT_GRADIENT
    return Patches(np.sqrt(found.descriptors / totals), found.places)


def _patterns(pixels: Sequence[Array]) -> Patches:
    """6 x 6 pixels as they are, less their brightness and contrast."""
    found = _windows(pixels, side=6, step=3)
    centred = found.descriptors - found.descriptors.mean(axis=1, keepdims=True)
    variances = np.einsum("ij,ij->i", centred, centred)[:, None] / centred.shape[1]
    return Patches(centred / np.sqrt(variances + FAINT_VARIANCE), found.places)


def _windows(grids: Sequence[Array], side: int, step: int) -> Patches:
    found = []
    for grid in grids:
        windows = sliding_window_view(grid, (side, side, grid.shape[2]))[::step, ::step]
        rows, columns = windows.shape[:2]
        across, down = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
        # Sky is above and grass below, but left and right mean the same.
        places = np.column_stack([np.abs(across.ravel()), down.ravel()]).astype(np.float32)
        found.append(Patches(windows.reshape(rows * columns, -1), places))
    return Patches.join(found)


def _shrink(grid: Array, factor: int) -> Array:
    size = (grid.shape[1] // factor, grid.shape[0] // factor)
    return cv2.resize(grid, size, interpolation=cv2.INTER_AREA)
