"""SIFT (Lowe, 2004), compared as RootSIFT (Arandjelović and Zisserman, 2012)."""

import cv2
import numpy as np

from lookalike.arrays import Array
from lookalike.names import Preset
from lookalike.vision.keypoints import Keypoints

LENGTH = 128

# A descriptor is 4 rows by 4 columns by 8 directions, in a frame that turns with the keypoint.
# A mirror keeps that frame's x axis and reverses its y axis, so rows and directions run backwards.
_MIRRORED = np.arange(LENGTH).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def extract(grey: Array, limit: int | None) -> Keypoints:
    if limit is None:
        return _detect(grey, 0, 0.04)
    return _detect(grey, limit, 0.01).take(slice(limit))


def vectors(descriptors: Array, preset: Preset) -> Array:
    raw = descriptors.astype(np.float32)
    if preset != "paper":
        raw /= np.maximum(raw.sum(axis=1, keepdims=True), 1)
        np.sqrt(raw, out=raw)
    return raw


def mirror(descriptors: Array) -> Array:
    return descriptors[:, _MIRRORED]


def _detect(grey: Array, limit: int, contrast: float) -> Keypoints:
    """The strongest keypoints first; a limit of 0 keeps all."""
    sift = cv2.SIFT.create(limit, 3, contrast, 10, 1.6, cv2.CV_8U)
    found, descriptors = sift.detectAndCompute(grey, None)
    if not found:
        return Keypoints.none(LENGTH)
    table = np.array([(*k.pt, k.size, k.angle, k.response) for k in found], np.float32)
    # OpenCV counts from the first pixel's centre, less a quarter pixel lost in doubling the picture.
    table[:, :2] += 0.25
    return Keypoints(table[:, :4], descriptors).take(np.argsort(-table[:, 4], kind="stable"))
