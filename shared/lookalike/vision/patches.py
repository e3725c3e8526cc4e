"""Dense descriptors of a miniature: unlike keypoints, they also cover skies, walls and fur."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import float_kernel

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
    return _share_out(*cv2.cartToPolar(across, down))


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
    _standardise(found.descriptors)
    return found


def _windows(grids: Sequence[Array], side: int, step: int) -> Patches:
    places = [_places(*((n - side) // step + 1 for n in grid.shape[:2])) for grid in grids]
    ends = np.cumsum([len(each) for each in places])
    descriptors = np.empty((ends[-1], side * side * grids[0].shape[2]), np.float32)
    for grid, own in zip(grids, np.split(descriptors, ends[:-1]), strict=True):
        windows = sliding_window_view(grid, (side, side, grid.shape[2]))[::step, ::step]
        own.reshape(windows.shape)[:] = windows
    return Patches(descriptors, np.concatenate(places))


@lru_cache(256)
def _places(rows: int, columns: int) -> Array:
    across, down = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    # Sky is above and grass below, but left and right mean the same.
    return np.column_stack([np.abs(across.ravel()), down.ravel()]).astype(np.float32)


def _shrink(grid: Array, factor: int) -> Array:
    size = (grid.shape[1] // factor, grid.shape[0] // factor)
    return cv2.resize(grid, size, interpolation=cv2.INTER_AREA)


@float_kernel
def _share_out(strengths: Array, angles: Array) -> Array:
    rows, columns = strengths.shape
    gradients = np.zeros((rows, columns, DIRECTIONS), np.float32)
    for y in range(rows):
        for x in range(columns):
            place = angles[y, x] * (DIRECTIONS / (2 * np.pi))
            lower, share = int(place), place - int(place)
            gradients[y, x, lower % DIRECTIONS] = strengths[y, x] * (1 - share)
            gradients[y, x, (lower + 1) % DIRECTIONS] = strengths[y, x] * share
    return gradients


@float_kernel
def _standardise(rows: Array) -> None:
    for number in range(len(rows)):
        row, total, squares = rows[number], np.float32(0), np.float32(0)
        for i in range(len(row)):
            total += row[i]
        for i in range(len(row)):
            row[i] -= total / np.float32(len(row))
            squares += row[i] * row[i]
        scale = np.float32(1 / np.sqrt(squares / len(row) + FAINT_VARIANCE))
        for i in range(len(row)):
            row[i] *= scale
