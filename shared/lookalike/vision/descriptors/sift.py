"""SIFT (Lowe, 2004), compared as RootSIFT (Arandjelović and Zisserman, 2012)."""

from collections.abc import Sequence

import cv2
import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.vision.keypoints import Keypoints, most_useful

LENGTH = 128

_NORM = 512
_BLUR = 1.6
_LOWE_CONTRAST = 0.04
# Skies, fog and studio shots have next to no keypoints at the customary threshold. Faint keypoints
# are chosen last, so a low one costs textured pictures nothing.
_LOW_CONTRAST = 0.006

# A descriptor is 4 rows by 4 columns by 8 directions, in a frame that turns with the keypoint.
# A mirror keeps that frame's x axis and reverses its y axis, so rows and directions run backwards.
_MIRRORED = np.arange(LENGTH).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def extract(grey: Array, limit: int | None) -> Keypoints:
    if limit is None:
        found, descriptors = _sift(_LOWE_CONTRAST).detectAndCompute(grey, None)
        return Keypoints(_tabulate(found)[:, :4], descriptors) if found else Keypoints.none(LENGTH)
    found = _sift(_LOW_CONTRAST).detect(grey)
    if not found:
        return Keypoints.none(LENGTH)
    table = _tabulate(found)
    chosen = most_useful(table[:, :4], table[:, 4])[:limit]
    return Keypoints(table[chosen, :4], _describe_at_half_rate(grey, [found[i] for i in chosen]))


def vectors(descriptors: Array, preset: Preset) -> Array:
    raw = descriptors.astype(np.float32)
    if preset != "paper":
        # Raw SIFT's norm is kept, so that a bandwidth means much the same under both presets.
        raw *= _NORM**2 / np.maximum(raw.sum(axis=1, keepdims=True), 1)
        np.sqrt(raw, out=raw)
    return raw


def mirror(descriptors: Array) -> Array:
    return descriptors[:, _MIRRORED]


def _sift(contrast: float, blur: float = _BLUR) -> cv2.SIFT:
    return cv2.SIFT.create(0, 3, contrast, 10, blur, descriptorType=cv2.CV_8U)


def _tabulate(found: Sequence[cv2.KeyPoint]) -> Array:
    """x, y, size, angle and response, shape (n, 5)."""
    table = np.array([(*k.pt, k.size, k.angle, k.response) for k in found], np.float32)
    # OpenCV counts from the first pixel's centre, and adds a quarter pixel in doubling the picture.
    table[:, :2] += 0.25
    return table


def _describe_at_half_rate(grey: Array, found: list[cv2.KeyPoint]) -> Array:
    """Descriptors from a pyramid with the same blur as the detector's but a quarter of its pixels.

    On pairs of photos this keeps 94% of the right matches, in 27% of the time.
    """
    for keypoint in found:
        x, y = keypoint.pt
        keypoint.pt = (x - 0.25, y - 0.25)
        # The lowest byte is the octave, where -1 is the doubled picture; the next is the layer.
        keypoint.octave = keypoint.octave & 0xFF00 | (keypoint.octave + 1) & 0xFF
    return _sift(0, _BLUR / 2).compute(grey, found)[1]
