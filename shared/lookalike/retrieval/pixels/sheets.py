"""Telling one sheet from another on the same template: receipts, forms, screens of text.

Nearly all keypoints of two such sheets agree. What differs is a few words or digits, where each has
ink that the other lacks. A stamp, a signature or a bolder scan adds ink to only one of them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.retrieval.pixels.tiles import blurred, resized

# A window of pixels that is wider than a stroke, and about as wide as a letter.
_LETTER = np.ones((11, 11), np.uint8)
# As shares of the ground's brightness: the faintest print, and how much even ground may vary.
_FAINT, _EVEN = 0.16, 0.12
# In shares of the nearby ink's strength. Scans of one sheet differ by under 0.1 nearly everywhere.
_OWN_INK = 0.25
# Print reaches this along the middle of its strokes. The soft shadows of a misty photo do not.
_CORE = 0.8
# Receipts and forms have over 0.9 of their thin strokes on even ground, and most photos under 0.7.
ON_PAPER = 0.8
# Along a word of this width and height, a stroke so many levels deep begins at this share of the
# pixels. Time stamps reach 0.15, and 9 in 10 photos stay below 0.07.
_WORD, _BOLD, _DENSE = (64, 12), 100, 0.1


@dataclass(frozen=True)
class Print:
    """A picture as thin strokes on a ground, whether dark on light or light on dark."""

    ink: Array
    """From 0 to 1, where 1 is the strongest nearby."""
    even: Array
    """Where the ground is even, as paper is."""

    @classmethod
    def of(cls, grey: Array, *, light: bool | None = None) -> "Print":
        """With `light`, as light strokes on a dark ground. By default, as the picture suggests."""
        light = _has_light_strokes(grey) if light is None else light
        grey = blurred(~grey if light else grey, 0.7)
        closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _LETTER)
        ground = closed.astype(np.float32) + 1
        ink = (closed - grey) / ground
        strongest = cv2.blur(cv2.dilate(ink, _LETTER), (7, 7))
        slope = cv2.morphologyEx(closed, cv2.MORPH_GRADIENT, _LETTER)
        return cls(ink / np.maximum(strongest, _FAINT), slope < _EVEN * ground)

    def on_paper(self, mask: Array) -> float:
        """The share of the ink within `mask` that lies on even ground."""
        inked = (self.ink > 0.5) & (mask > 0)
        return _share(self.even, inked)


def _has_light_strokes(grey: Array) -> bool:
    """Strokes are few and far from the mean around them, on the side that tells their kind."""
    relief = cv2.subtract(blurred(grey, 0.7), cv2.blur(grey, (15, 15)), dtype=cv2.CV_32F)[::2, ::2]
    return bool(np.sum(relief * relief * relief) > 0)


def has_print(grey: Array, scale: float) -> bool:
    """Whether it is a sheet, or bears a line of text that is small once it is shrunk by `scale`."""
    size = np.ceil(np.multiply(grey.shape[::-1], min(3 * scale, 1))).astype(int)
    grey = resized(grey, size.tolist())
    for each in (blurred(grey, 0.5), blurred(~grey, 0.5)):
        ground = cv2.morphologyEx(each, cv2.MORPH_CLOSE, _LETTER)
        ink = ground - each > _BOLD
        even = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, _LETTER) < _EVEN * 255
        for axis, window in ((1, _WORD), (0, _WORD[::-1])):
            starts = ink & even & ~np.roll(ink, 1, axis)
            if cv2.blur(starts.astype(np.float32), window).max() >= _DENSE:
                return True
    return Print.of(grey).on_paper(np.ones_like(grey)) >= ON_PAPER


def own_content(one: Array, other: Array, mask: Array) -> float:
    """The share of two aligned grey pictures' print in which each has ink that the other lacks."""
    if min(mask.shape) < 64:
        return 0
    light = _has_light_strokes(one)
    ours, theirs = Print.of(one, light=light), Print.of(other, light=light)
    # Paper curls, so each patch is moved into place: patches too large to bend a letter.
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    flow.setPatchSize(16)
    flow.setPatchStride(8)
    first, second = (cv2.convertScaleAbs(each.ink, alpha=255) for each in (ours, theirs))
    moves = flow.calc(first, second, np.zeros((*mask.shape, 2), np.float32))
    rows, columns = np.indices(mask.shape, np.float32)
    ink = cv2.remap(theirs.ink, columns + moves[..., 0], rows + moves[..., 1], cv2.INTER_LINEAR)
    apart = blurred(ours.ink - ink, 0.7)
    only_ours = (apart > _OWN_INK) & (ours.ink > _CORE)
    only_theirs = (apart < -_OWN_INK) & (ink > _CORE)
    near = (cv2.dilate(each.view(np.uint8), _LETTER) for each in (only_ours, only_theirs))
    own = np.logical_and(*near)
    printed = (cv2.dilate(np.minimum(ours.ink, ink), _LETTER) > 0.5) & (mask > 0)
    return _share(own & ours.even & theirs.even, printed)


def _share(part: Array, whole: Array) -> float:
    return float(part[whole].mean()) if whole.any() else 0
