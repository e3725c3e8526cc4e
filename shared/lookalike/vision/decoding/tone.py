"""Samples of 16 or 32 bits, integer or float, scaled to 8 bits."""

import math

import numpy as np

from lookalike.compute.arrays import Array

# What white is by convention: in floats, in 8-bit data stored in a wider type, and in 16 bits.
_WHITES = (1, 255, 65535)
# Maps mark "no data" with the largest float there is.
_LARGEST_SAMPLE = 1e30


def finite_extremes(samples: Array) -> tuple[float, float]:
    """The least and the greatest sample that is a measurement: (inf, -inf) if none is."""
    if samples.dtype.kind == "f":
        samples = samples[np.abs(samples) < _LARGEST_SAMPLE]
    if not samples.size:
        return math.inf, -math.inf
    return float(samples.min()), float(samples.max())


def choose_range(low: float, high: float) -> tuple[float, float]:
    """The samples to show as black and white, in a picture whose extremes are `low` and `high`.

    A photo keeps its tones. Instruments fill a small part of the range (12 or 14 bits of 16, or a
    narrow band of temperatures), which would come out black or flat, so that part is stretched.
    """
    if low >= high:
        return 0, next((white for white in _WHITES if high <= white), high)
    for white in _WHITES:
        if low >= 0 and white / 4 < high <= white and high - low > white / 16:
            return 0, white
    return low, high


def to_bytes(samples: Array, black: float, white: float) -> Array:
    """Scale linearly to uint8. NaN becomes black."""
    scaled = (np.clip(samples.astype(np.float64), black, white) - black) * (255 / (white - black))
    return np.asarray(np.nan_to_num(scaled, copy=False) + 0.5, dtype=np.uint8)
