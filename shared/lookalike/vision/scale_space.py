"""A picture at ever coarser scales, and the blobs in it (Lowe, 2004, sections 3 and 4)."""

import math
import threading

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import float_kernel, kernel

LAYERS = 3
"""Blurs that are searched in each octave. It has three more, for their neighbours."""
ZOOM = 1.5
"""Of the first octave. Lowe's 2 has the same scales, 3% more right matches, and twice the cost."""
BLUR = 0.8 * ZOOM
"""Of an octave's first layer, in its own pixels."""

# A picture is taken to have half a pixel of blur.
_BLURS = np.array([ZOOM / 2, *(BLUR * 2 ** (np.arange(LAYERS + 3) / LAYERS))])
_STEPS = np.sqrt(np.diff(_BLURS**2))
_BORDER = 5
_EDGE_RATIO = 10
_MOST_MOVES = 5

_kept = threading.local()


def octaves(grey: Array) -> list[Array]:
    """float32 (LAYERS + 3, rows, columns) each. The first is `ZOOM` times as long as `grey`.

    They last until this thread's next call, since fresh memory takes longer to get than to fill.
    """
    start: Array = cv2.resize(grey.astype(np.float32), (0, 0), fx=ZOOM, fy=ZOOM)
    if len(room := getattr(_kept, "room", ())) < (most := 2 * len(_STEPS) * start.size):
        room = _kept.room = np.empty(most, np.float32)
    found: list[Array] = []
    while min(start.shape) > 2 * _BORDER:
        shape = len(_STEPS), *start.shape
        layers, room = np.split(room, [math.prod(shape)])
        layers = layers.reshape(shape)
        for number, step in enumerate(_STEPS):
            if found and not number:
                layers[0] = start
            else:
                width = 2 * round(3 * step) + 1
                source = layers[number - 1] if number else start
                cv2.GaussianBlur(source, (width, width), step, dst=layers[number])
        found.append(layers)
        start = layers[LAYERS, ::2, ::2]
    return found


@kernel
def find_blobs(layers: Array, contrast: float) -> Array:
    """An octave's extrema with this `contrast` in levels, as rows of x, y, layer and contrast."""
    _, rows, columns = layers.shape
    # Room for far more than any picture has. The pages that stay empty cost nothing.
    blobs, count = np.empty((rows * columns // 4, 4), np.float32), 0
    taken = np.zeros((LAYERS + 1, rows, columns), np.bool_)
    peaks = np.zeros(-(-columns // 8) * 8, np.uint8)
    eights = peaks.view(np.uint64)
    for y in range(_BORDER, rows - _BORDER):
        for layer in range(1, LAYERS + 1):
            _mark_peaks(layers, layer, y, np.float32(contrast / 2), peaks)
            for eight in range(len(eights)):
                for x in range(8 * eight, 8 * eight + 8 * (eights[eight] != 0)):
                    if peaks[x] and count < len(blobs) and _is_extremum(layers, layer, y, x):
                        count += _refine(layers, layer, y, x, contrast, taken, blobs[count])
    return blobs[:count].copy()


@float_kernel
def _mark_peaks(layers: Array, layer: int, y: int, least: np.float32, peaks: Array) -> None:
    """Which of a row's samples beat 10 of their 26 neighbours. This loop is vectorised."""
    fine, coarse = layers[layer], layers[layer + 1]
    finer, coarser = layers[layer - 1, y], layers[layer + 2, y]
    # Unsigned, which spares the loop Numba's test for negative indices.
    start = np.uint64(_BORDER - 1)
    for step in range(np.uint64(fine.shape[1] - 2 * _BORDER)):
        middle = start + step + np.uint64(1)
        here, highest, lowest = coarse[y, middle] - fine[y, middle], least, -least
        for row in (y - 1, y, y + 1):
            for x in (middle - np.uint64(1), middle, middle + np.uint64(1)):
                value = coarse[row, x] - fine[row, x]
                highest, lowest = max(highest, value), min(lowest, value)
        below, above = fine[y, middle] - finer[middle], coarser[middle] - coarse[y, middle]
        highest, lowest = max(highest, below, above), min(lowest, below, above)
        peaks[middle] = (here >= highest) | (here <= lowest)


@kernel
def _difference(layers: Array, layer: int, y: int, x: int) -> float:
    return float(layers[layer + 1, y, x] - layers[layer, y, x])


@kernel
def _is_extremum(layers: Array, layer: int, y: int, x: int) -> bool:
    here = _difference(layers, layer, y, x)
    for other in range(layer - 1, layer + 2, 2):
        beaten = False
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                beaten |= (_difference(layers, other, row, column) - here) * here > 0
        if beaten:
            return False
    return True


@kernel
def _refine(
    layers: Array, layer: int, y: int, x: int, contrast: float, taken: Array, blob: Array
) -> bool:
    """Fill in `blob` from the sample that is nearest to its peak. False if it is not kept."""
    for _ in range(_MOST_MOVES):
        up, down, across, peak = _fit_peak(layers, layer, y, x)
        if max(abs(up), abs(down), abs(across)) < 0.5:
            if peak < contrast or taken[layer, y, x]:
                return False
            taken[layer, y, x] = True
            blob[0], blob[1], blob[2], blob[3] = x + across, y + down, layer + up, peak
            return True
        if not (
            0.5 < layer + up < LAYERS + 0.5
            and _BORDER <= y + down <= layers.shape[1] - _BORDER - 1
            and _BORDER <= x + across <= layers.shape[2] - _BORDER - 1
        ):
            return False
        layer, y, x = layer + round(up), y + round(down), x + round(across)
    return False


@kernel
def _fit_peak(layers: Array, layer: int, y: int, x: int) -> tuple[float, float, float, float]:
    """The way to the peak of a parabola through the samples, and its height: 0 on an edge."""
    here = _difference(layers, layer, y, x)
    left, right = _difference(layers, layer, y, x - 1), _difference(layers, layer, y, x + 1)
    above, below = _difference(layers, layer, y - 1, x), _difference(layers, layer, y + 1, x)
    fine, coarse = _difference(layers, layer - 1, y, x), _difference(layers, layer + 1, y, x)
    dx, dy, ds = (right - left) / 2, (below - above) / 2, (coarse - fine) / 2
    xx, yy, ss = right + left - 2 * here, below + above - 2 * here, coarse + fine - 2 * here
    xy = xs = ys = 0.0
    for i in (-1, 1):
        for j in (-1, 1):
            xy += i * j * _difference(layers, layer, y + i, x + j) / 4
            xs += i * j * _difference(layers, layer + i, y, x + j) / 4
            ys += i * j * _difference(layers, layer + i, y + j, x) / 4
    # The Hessian's cofactors, for Cramer's rule.
    cxx, cyy, css = yy * ss - ys * ys, xx * ss - xs * xs, xx * yy - xy * xy
    cxy, cxs, cys = xs * ys - xy * ss, xy * ys - xs * yy, xy * xs - xx * ys
    determinant = xx * cxx + xy * cxy + xs * cxs
    if abs(determinant) < 1e-12:
        return 0.0, 0.0, 0.0, 0.0
    across = -(cxx * dx + cxy * dy + cxs * ds) / determinant
    down = -(cxy * dx + cyy * dy + cys * ds) / determinant
    up = -(cxs * dx + cys * dy + css * ds) / determinant
    is_round = (xx + yy) ** 2 * _EDGE_RATIO < (_EDGE_RATIO + 1) ** 2 * css
    return up, down, across, is_round * abs(here + (dx * across + dy * down + ds * up) / 2)
