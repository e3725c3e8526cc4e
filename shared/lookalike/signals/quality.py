"""How sharp and how bright a picture is. Both come from its thumbnail, so nothing is stored."""

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.schemas import Metadata
from lookalike.signals.essential import THUMBNAIL
from lookalike.signals.signal import Signal
from lookalike.vision.picture import Picture

# Every picture is measured at this size, so that its own does not count.
_SIDE = 256
_BLUR_PIXELS = 1.5
# Keeps the rounding of a flat picture from counting as edges.
_NOISE = 0.1
_STEP = np.array([[-1, 1]], np.float32)


class Quality(Signal[bytes]):
    name, source = "quality", THUMBNAIL

    def fields(self, value: bytes) -> Metadata:
        grey = cv2.imdecode(np.frombuffer(value, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert grey is not None
        grey = Picture.from_pixels(grey).resized(_SIDE).pixels.astype(np.float32)
        brightness = float(grey.mean()) / 255
        return {"sharpness": round(_sharpness(grey), 3), "brightness": round(brightness, 3)}


def _sharpness(grey: Array) -> float:
    """The share of its edges' steepness that a further blur takes away (Crété-Roffet et al., 2007).

    The worse of the two directions counts, since a shake blurs only one.
    """
    blurred = cv2.GaussianBlur(grey, (0, 0), _BLUR_PIXELS)
    kept = max(_steepness(blurred, step) / _steepness(grey, step) for step in (_STEP, _STEP.T))
    return max(1 - kept, 0)


def _steepness(grey: Array, step: Array) -> float:
    """The fourth power lets a sharp subject outweigh a soft background."""
    squares = np.square(cv2.filter2D(grey, -1, step))
    return float((np.square(squares).mean() + _NOISE) ** 0.25)


SIGNAL = Quality()
