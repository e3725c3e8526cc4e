"""Which of two duplicates has more real detail. Pixels and bytes may both be mere padding."""

import cv2
import numpy as np
from scipy.fft import dctn

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.sameness import Rendering
from lookalike.retrieval.match.tiles import TILE, blurred, busiest

_SAMPLED_ROWS = 16
# Rounding to whole levels leaves coefficients below this.
_LEAST_COEFFICIENT = 1.5
# What JPEG at quality 50 adds to an enlargement, as a standard deviation in levels.
_GRAIN = 2


def richness(rendering: Rendering) -> float:
    """Orders duplicates of one size, by their share of cosine coefficients that are not zero.

    Compression zeroes the faint ones, and saving again, even as PNG, does not bring them back.
    """
    pixels = rendering.pixels
    rows, columns = (length // TILE for length in pixels.shape[:2])
    if not rows * columns:
        return 0
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[: rows * TILE, : columns * TILE]
    blocks = grey.reshape(rows, TILE, columns, TILE)[:: 1 + rows // _SAMPLED_ROWS]
    coefficients = dctn(blocks.astype(np.float32), axes=(1, 3), norm="ortho")
    # Palettes, and codecs with other blocks, make coefficients of their own.
    inflation = max(1, rendering.rounding) ** 1.5
    return float(np.mean(np.abs(coefficients) > _LEAST_COEFFICIENT) / inflation)


def is_enlargement(large: Array, small: Array) -> bool:
    """Whether `small` has all the detail of its duplicate `large`, and has it sharper.

    Resizing weakens the finest detail, either way. So the source has more of it than the result.
    """
    large, small = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in (large, small))
    scale = np.sqrt(large.size / small.size)
    enlarged = cv2.resize(small, large.shape[::-1], interpolation=cv2.INTER_LANCZOS4)
    window = busiest(enlarged)
    samples = [grey[window].astype(np.float32) for grey in (large, enlarged)]

    def detail(variance: float) -> list[Array]:
        return [each - blurred(each, variance * scale**2) for each in samples]

    (ours, theirs), (our_coarse, their_coarse) = detail(0.5), detail(8)
    if np.mean(theirs**2) < np.mean(ours**2):
        return False
    # A plain enlargement adds nothing to the finest detail. A blurry one has none, but only grain.
    return _explained(ours, theirs) > 0.97 or _explained(our_coarse, their_coarse) > 1.1


def _explained(ours: Array, theirs: Array) -> float:
    """How strongly they have our detail: 1 if just as we do. Their noise does not raise it."""
    return float(np.mean(ours * theirs) / max(np.mean(ours**2), _GRAIN**2))
