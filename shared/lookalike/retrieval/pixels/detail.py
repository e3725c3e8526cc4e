"""Which of two duplicates has more real detail. Pixels and bytes may both be mere padding."""

import cv2
import numpy as np
from scipy.fft import dctn

from lookalike.compute.arrays import Array
from lookalike.retrieval.pixels.tiles import TILE, blurred, busiest

_SAMPLED = 32
# Rounding to whole levels leaves coefficients below this. It is no multiple of an eighth, as some
# coefficients always are, or the floats' last bits would count those differently after a turn.
_LEAST_COEFFICIENT = 1.55
# What JPEG at quality 50 adds to an enlargement, as a standard deviation in levels.
_GRAIN = 2


def richness(pixels: Array) -> float:
    """Orders duplicates of one size, by their share of cosine coefficients that are not zero.

    Compression zeroes the faint ones, and saving again, even as PNG, does not bring them back.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    rows, columns = (length // TILE for length in grey.shape)
    if not rows * columns:
        return 0
    shares = []
    # After a turn, the codec's blocks begin at another corner.
    for view in (grey, grey[::-1], grey[:, ::-1], grey[::-1, ::-1]):
        blocks = view[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE)
        sample = blocks[:: 1 + rows // _SAMPLED, :, :: 1 + columns // _SAMPLED]
        coefficients = dctn(sample.astype(np.float32), axes=(1, 3), norm="ortho")
        shares.append(float(np.mean(np.abs(coefficients) > _LEAST_COEFFICIENT)))
    return min(shares)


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
