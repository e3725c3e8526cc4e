"""What a picture looks like as a whole, described without any learned model."""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.vision.picture import Picture, resize

# About 140 x 96 pixels: the kind of a picture shows at this size, and describing it takes 6 ms.
MINIATURE_AREA = 13_000
# Sides are whole blocks, and at least four of them, so that even a strip holds every patch.
BLOCK = 8
MOST_ELONGATED = 8
# Distances, in the miniature's pixels, at which the correlogram compares colours.
REACHES = (1, 3, 7)
# A colour with fewer pixels than this says little about how it is spread.
FEW_PIXELS = 20
HUES, SATURATIONS, VALUES = 12, 4, 4
COLOURS = HUES * SATURATIONS * VALUES


@dataclass(frozen=True)
class Appearance:
    miniature: Array
    """The picture as uint8 RGB of a fixed area, from which patches are cut."""
    histogram: Array
    """How much there is of each colour."""
    correlogram: Array
    """Whether each colour comes in specks or in areas (Huang et al., 1997)."""


def describe_appearance(picture: Picture) -> Appearance:
    miniature = make_miniature(picture.pixels)
    colours = quantise_colours(miniature)
    counts = np.bincount(colours.ravel(), minlength=COLOURS)
    repeats = np.array([_repeats(colours, r) + _repeats(colours.T, r) for r in REACHES])
    # Roots keep one large area, such as a sky or a table top, from outweighing the rest.
    return Appearance(
        miniature,
        np.cbrt(counts / colours.size).astype(np.float32),
        np.sqrt(repeats / (counts + FEW_PIXELS)).astype(np.float32).ravel(),
    )


def make_miniature(pixels: Array) -> Array:
    aspect = np.clip(pixels.shape[1] / pixels.shape[0], 1 / MOST_ELONGATED, MOST_ELONGATED)
    width, height = (
        BLOCK * round(np.sqrt(MINIATURE_AREA * ratio) / BLOCK) for ratio in (aspect, 1 / aspect)
    )
    return resize(pixels, width, height)


def quantise_colours(pixels: Array) -> Array:
    """Each pixel's cell of an HSV grid, from 0 to `COLOURS`."""
    hue, saturation, value = np.moveaxis(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL), 2, 0)
    # Rounding puts pure red, yellow, green and blue in the middle of a cell and not on its edge.
    sector = (hue.astype(np.int32) * HUES + 128) // 256 % HUES
    coarse = sector * SATURATIONS + saturation // (256 // SATURATIONS)
    return np.asarray(coarse * VALUES + value // (256 // VALUES))


def _repeats(colours: Array, reach: int) -> Array:
    """For each colour, how many of its pixels have the same colour `reach` rows further down."""
    above, below = colours[:-reach], colours[reach:]
    return np.bincount(above[above == below], minlength=COLOURS)
