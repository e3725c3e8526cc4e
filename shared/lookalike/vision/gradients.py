"""The gradients around a blob: its directions and its SIFT descriptor (Lowe, sections 5 and 6).

Both read a square grid of samples that grows and turns with the blob, in place of every pixel near
it. Each sample then has the same weights for every blob, and the loops over them are vectorised.
"""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import float_kernel
from lookalike.vision.scale_space import BLUR, LAYERS

NORM = 512
"""The length of a descriptor."""

_HALF, _ONE = np.float32(0.5), np.float32(1)
_SIDE = 16
_SAMPLES = _SIDE * _SIDE
_OFFSETS = np.arange(_SIDE) - (_SIDE - 2) / 2
_ACROSS, _ALONG = np.indices((_SIDE, _SIDE), np.float32).reshape(2, -1) - (_SIDE - 1) / 2
# A gradient lies amid four samples, so the last row and column have none.
_HAS_GRADIENT = np.arange(_SIDE) < _SIDE - 1

# Spacings are in units of the blob's blur.
_ANGLE_SPACING, _ANGLE_REACH, _ANGLE_BINS = 0.55, 1.5, 36
_ANGLE_WINDOW = np.exp(-0.5 * (_OFFSETS * _ANGLE_SPACING / _ANGLE_REACH) ** 2) * _HAS_GRADIENT
_ANGLE_WEIGHTS = np.outer(_ANGLE_WINDOW, _ANGLE_WINDOW).ravel().astype(np.float32)
_ANGLE_SMOOTHINGS, _RIVAL_PEAK = 4, 0.8

_CELLS, _CELL_SIDE, _DIRECTIONS = 4, 3, 8
_TENTS = np.maximum(1 - abs(_OFFSETS / _CELL_SIDE - np.linspace(-1.5, 1.5, _CELLS)[:, None]), 0)
_WINDOWS = _TENTS * np.exp(-0.5 * (_OFFSETS / (2 * _CELL_SIDE)) ** 2)
_POOLING = np.kron(_WINDOWS, _WINDOWS).astype(np.float32)
_LARGEST_SHARE = 0.2


@float_kernel
def find_directions(layers: Array, blobs: Array) -> tuple[Array, Array]:
    """For each strong direction, its blob's number and its angle: in turns, clockwise on a screen.

    `blobs` are an octave's, as `find_blobs` gives them.
    """
    bins, count, scratch = _ANGLE_BINS, 0, _scratch()
    owners = np.empty(len(blobs) * bins // 2, np.int32)
    angles = np.empty(len(owners), np.float32)
    # Neighbouring samples often hit the same bin. Four histograms let their additions overlap.
    partials, votes = np.empty((bins + 2, 4), np.float32), np.empty(3 * bins, np.float32)
    for number in range(len(blobs)):
        _read(layers, blobs[number], 0.0, _ANGLE_SPACING, scratch)
        partials[:] = 0
        for i in range(_SAMPLES):
            place, vote = scratch[1, i] * np.float32(bins), scratch[0, i] * _ANGLE_WEIGHTS[i]
            below, share = np.uint32(place), vote * (place - np.floor(place))
            partials[below, i & 3] += vote - share
            partials[below + 1, i & 3] += share
        for i in range(4):
            partials[0, i] += partials[bins, i]
        # Three times around the circle, so that the middle round has no ends.
        for i in range(bins):
            total = partials[i, 0] + partials[i, 1] + partials[i, 2] + partials[i, 3]
            votes[i] = votes[i + bins] = votes[i + 2 * bins] = total
        for _ in range(_ANGLE_SMOOTHINGS):
            for i in range(len(votes) - 1):
                votes[i] += votes[i + 1]
        first, least = bins - _ANGLE_SMOOTHINGS // 2, np.float32(0)
        for i in range(first, first + bins):
            least = max(least, np.float32(_RIVAL_PEAK) * votes[i])
        for i in range(bins):
            before, peak, after = votes[first + i - 1], votes[first + i], votes[first + i + 1]
            if peak >= least and peak > before and peak >= after:
                place = i + (before - after) / (before - 2 * peak + after) / 2
                owners[count], angles[count] = number, place / bins % 1
                count += 1
    return owners[:count], angles[:count]


def describe(layers: Array, blobs: Array, angles: Array) -> Array:
    """uint8 (n, 128), as OpenCV lays them out: by row, column, and direction anticlockwise."""
    pooled = _pool(layers, blobs, angles).reshape(len(blobs), _DIRECTIONS * _CELLS**2)
    np.minimum(pooled, _LARGEST_SHARE * np.sqrt(np.vecdot(pooled, pooled))[:, None], out=pooled)
    pooled *= NORM / np.sqrt(np.vecdot(pooled, pooled) + 1e-12)[:, None]
    return np.minimum(pooled + 0.5, 255).astype(np.uint8)


@float_kernel
def _pool(layers: Array, blobs: Array, angles: Array) -> Array:
    """Each gradient is shared between its two nearest directions, and its four nearest cells."""
    pooled = np.empty((len(blobs), _CELLS**2, _DIRECTIONS), np.float32)
    scratch, votes = _scratch(), np.empty(_SAMPLES, np.float32)
    for number in range(len(blobs)):
        _read(layers, blobs[number], 2 * np.pi * angles[number], 1.0, scratch)
        for direction in range(_DIRECTIONS):
            _share(scratch[0], scratch[1], np.float32(1 - direction / _DIRECTIONS), votes)
            for cell in range(_CELLS**2):
                total = np.float32(0)
                for i in range(_SAMPLES):
                    total += votes[i] * _POOLING[cell, i]
                pooled[number, cell, direction] = total
    return pooled


@float_kernel
def _share(strengths: Array, angles: Array, towards: np.float32, votes: Array) -> None:
    for i in range(len(votes)):
        apart = _HALF - abs(_HALF - abs(angles[i] - towards))
        votes[i] = strengths[i] * (_ONE - min(apart * np.float32(_DIRECTIONS), _ONE))


@float_kernel
def _scratch() -> Array:
    return np.zeros((6, _SAMPLES), np.float32)


@float_kernel
def _read(layers: Array, blob: Array, angle: float, spacing: float, scratch: Array) -> None:
    """Leave the gradients' strengths in `scratch[0]`, and their angles in turns in `scratch[1]`.

    Beyond the picture's edge they have no strength.
    """
    _, rows, columns = layers.shape
    step = spacing * BLUR * 2 ** (blob[2] / LAYERS)
    cosine, sine = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    xs, ys, inside, values = scratch[2], scratch[3], scratch[4], scratch[5]
    inside[:] = 1
    _lay_out(blob[0], cosine, -sine, np.float32(columns - 1.01), xs, inside)
    _lay_out(blob[1], sine, cosine, np.float32(rows - 1.01), ys, inside)
    _sample(layers[round(blob[2])], xs, ys, values)
    _gradients(values, inside, scratch[0], scratch[1])


@float_kernel
def _lay_out(
    centre: float,
    along: np.float32,
    across: np.float32,
    last: np.float32,
    places: Array,
    inside: Array,
) -> None:
    for i in range(len(places)):
        place = centre + along * _ALONG[i] + across * _ACROSS[i]
        places[i] = min(max(place, np.float32(0)), last)
        inside[i] = inside[i] if places[i] == place else np.float32(0)


@float_kernel
def _sample(pixels: Array, xs: Array, ys: Array, values: Array) -> None:
    one = np.uint64(1)
    for i in range(len(values)):
        x, y = np.uint64(np.uint32(xs[i])), np.uint64(np.uint32(ys[i]))
        right, below = xs[i] - np.floor(xs[i]), ys[i] - np.floor(ys[i])
        upper = pixels[y, x] + right * (pixels[y, x + one] - pixels[y, x])
        lower = pixels[y + one, x] + right * (pixels[y + one, x + one] - pixels[y + one, x])
        values[i] = upper + below * (lower - upper)


@float_kernel
def _gradients(values: Array, inside: Array, strengths: Array, angles: Array) -> None:
    for i in range(len(values) - _SIDE - 1):
        falling, rising = values[i + _SIDE + 1] - values[i], values[i + 1] - values[i + _SIDE]
        dx, dy = falling + rising, falling - rising
        strengths[i] = np.sqrt(dx * dx + dy * dy) * inside[i] * inside[i + _SIDE + 1]
        angles[i] = _turns(dx, dy)


@float_kernel
def _turns(x: np.float32, y: np.float32) -> np.float32:
    """The arc tangent from 0 to 1, within a tenth of a degree (Rajan et al., 2006)."""
    f = np.float32
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), f(1e-9))
    bulge = f(0.2447 / (2 * np.pi)) + f(0.0663 / (2 * np.pi)) * ratio
    angle = ratio * (f(1 / 8) + (f(1) - ratio) * bulge)
    angle = f(1 / 4) - angle if abs(y) > abs(x) else angle
    angle = f(1 / 2) - angle if x < 0 else angle
    return f(1) - angle if y < 0 else angle
