"""From pixels to lines: where they are, which way up, what they say, and in what order."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.vision.picture import Line, Picture
from lookalike.vision.thumbnails import shrunk_to_thumbnail

if TYPE_CHECKING:
    from lookalike.signals.text.models import Models

# In how many pixels the detector looks: at a thumbnail, at an original, and again for small print.
_GLANCE_AREA, _USUAL_AREA, _MOST_AREA = 65_000, 600_000, 3_000_000
# Heights of a line: below the first the detector merges or misses lines, and the second suits it.
_LEAST_HEIGHT, _GOOD_HEIGHT = 11, 18
_LEAST_CONFIDENCE, _SURE = 0.6, 0.95
SAMPLE_LINES = 3
# Of a line that holds enough letters to tell which way up it is, and is still quick to read.
_SAMPLE_ASPECT = 6


def may_have_print(picture: Picture, models: "Models") -> bool:
    """By a view as small as a thumbnail."""
    thumbnail = shrunk_to_thumbnail(picture).pixels
    if _has_fine_marks(thumbnail):
        return True
    outlines = models.detect(thumbnail, min(_GLANCE_AREA, math.prod(thumbnail.shape[:2])))
    if len(outlines) != 1:
        return len(outlines) > 1
    # The detector takes many a photo's subject for one large letter.
    text, confidence = models.spell(thumbnail, outlines[0])
    return len(text) > 1 and confidence >= _LEAST_CONFIDENCE


def _has_fine_marks(pixels: Array) -> bool:
    """Print that is too small for the detector still shows, as thin marks on a plain ground."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    for shades in (grey, cv2.bitwise_not(grey)):
        ground = cv2.morphologyEx(shades, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
        is_plain = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, np.ones((15, 15), np.uint8)) <= 8
        marks = np.count_nonzero(is_plain & (cv2.subtract(ground, shades) > 12))
        # Twigs and wires against the sky are such marks too, but come with much that is not plain.
        if marks > 10 + np.count_nonzero(~is_plain) / 20:
            return True
    return False


def read_lines(picture: Picture, models: "Models") -> list[Line]:
    """In reading order."""
    pixels, corner = _without_margins(picture)
    whole = math.prod(pixels.shape[:2])
    area = min(_USUAL_AREA, 2 * whole)
    outlines = models.detect(pixels, area)
    if len(outlines):
        height = np.quantile(sides(outlines).min(axis=1), 0.25) * math.sqrt(area / whole)
        if height < _LEAST_HEIGHT:
            outlines = models.detect(pixels, min(area * (_GOOD_HEIGHT / height) ** 2, _MOST_AREA))
    found = _spell_all(pixels, outlines, models)
    return [(text, picture.to_original(outline + corner).tolist()) for text, outline in found]


def _without_margins(picture: Picture) -> tuple[Array, Array]:
    """Its pixels, and their top left corner. The detector overlooks a few words in a wide blank."""
    small = shrunk_to_thumbnail(picture).in_grey()
    edges = cv2.morphologyEx(small.pixels, cv2.MORPH_GRADIENT, np.ones((21, 21), np.uint8))
    box = np.array(cv2.boundingRect((edges > 6).astype(np.uint8))) * picture.side / small.side
    x, y, width, height = box.round().astype(int)
    pixels = picture.pixels[y : y + height, x : x + width]
    return (pixels, np.array([x, y])) if pixels.size else (picture.pixels, np.zeros(2))


def _spell_all(pixels: Array, outlines: Array, models: "Models") -> list[tuple[str, Array]]:
    if not len(outlines):
        return []
    found = []
    for corners in _in_reading_order(turned_upright(pixels, outlines, models)):
        text, confidence = models.spell(pixels, corners)
        if confidence >= _LEAST_CONFIDENCE and text.strip():
            found.append((text.strip(), corners))
    return found


def turned_upright(pixels: Array, outlines: Array, models: "Models") -> Array:
    """The same outlines, each starting at the corner that is the top left to a person reading."""
    widths, heights = sides(outlines).T
    if heights.sum() > widths.sum():
        outlines, widths, heights = np.roll(outlines, -1, axis=1), heights, widths
    sample = np.argsort(np.abs(np.log(widths / heights / _SAMPLE_ASPECT)))[:SAMPLE_LINES]

    def confidence(turned: Array) -> float:
        each = [models.spell(pixels, corners).confidence for corners in turned[sample]]
        # By their lengths, as an icon may pass for one letter either way up.
        return float(np.average(each, weights=(widths / heights)[sample]))

    as_it_is, upside_down = confidence(outlines), np.roll(outlines, 2, axis=1)
    return upside_down if as_it_is < _SURE and confidence(upside_down) > as_it_is else outlines


def _in_reading_order(outlines: Array) -> Array:
    """Row by row, along the slant of the print."""
    x, y = (outlines[:, 1] - outlines[:, 0]).sum(axis=0)
    along, down = np.array([[x, y], [-y, x]]) @ outlines.mean(axis=1).T / math.hypot(x, y)
    order = np.argsort(down)
    is_new_row = np.diff(down[order], prepend=0) > sides(outlines)[order].min(axis=1) / 3
    return outlines[order[np.lexsort((along[order], np.cumsum(is_new_row)))]]


def sides(outlines: Array) -> Array:
    """The width and height of each, shape (n, 2)."""
    return np.asarray(np.linalg.norm(outlines[:, [1, 3]] - outlines[:, :1], axis=2))
