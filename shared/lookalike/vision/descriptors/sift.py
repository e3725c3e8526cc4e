"""SIFT (Lowe, 2004), compared as RootSIFT (Arandjelović and Zisserman, 2012)."""

import cv2
import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.vision.gradients import NORM, describe, find_directions
from lookalike.vision.keypoints import Keypoints, most_useful
from lookalike.vision.scale_space import BLUR, LAYERS, ZOOM, find_blobs, octaves

LENGTH = 128

# In levels of 255, where Lowe asks for 3.4. Skies, fog and studio shots then have next to no blobs.
# Faint ones are chosen last, so a low one costs textured pictures nothing.
_LOW_CONTRAST = 0.5

# A descriptor is 4 rows by 4 columns by 8 directions, in a frame that turns with the keypoint.
# A mirror keeps that frame's x axis and reverses its y axis, so rows and directions run backwards.
_MIRRORED = np.arange(LENGTH).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def extract(grey: Array, limit: int | None) -> Keypoints:
    return _by_opencv(grey) if limit is None else _most_useful(grey, limit)


def vectors(descriptors: Array, preset: Preset) -> Array:
    raw = descriptors.astype(np.float32)
    if preset != "paper":
        # Raw SIFT's norm is kept, so that a bandwidth means much the same under both presets.
        raw *= NORM**2 / np.maximum(raw.sum(axis=1, keepdims=True), 1)
        np.sqrt(raw, out=raw)
    return raw


def mirror(descriptors: Array) -> Array:
    return descriptors[:, _MIRRORED]


def _by_opencv(grey: Array) -> Keypoints:
    """All keypoints at Lowe's thresholds, as the papers found them."""
    sift = cv2.SIFT.create(0, LAYERS, 0.04, 10, 1.6, descriptorType=cv2.CV_8U)
    found, descriptors = sift.detectAndCompute(grey, None)
    geometry = np.array([(*k.pt, k.size, k.angle) for k in found], np.float32).reshape(-1, 4)
    # OpenCV counts from the first pixel's centre, and adds a quarter pixel in doubling the picture.
    geometry[:, :2] += 0.25
    return Keypoints(geometry, descriptors) if found else Keypoints.none(LENGTH)


def _most_useful(grey: Array, limit: int) -> Keypoints:
    """Blobs are chosen before anything is spent on them, which OpenCV's SIFT does not allow."""
    pyramid = octaves(grey)
    by_octave = [find_blobs(layers, _LOW_CONTRAST) for layers in pyramid]
    if not sum(counts := list(map(len, by_octave))):
        return Keypoints.none(LENGTH)
    blobs, octave_of = np.concatenate(by_octave), np.repeat(np.arange(len(pyramid)), counts)
    growth = np.exp2(octave_of, dtype=np.float32)[:, None]
    sizes = BLUR * np.exp2(blobs[:, 2:3] / LAYERS) * growth
    geometry = np.hstack([blobs[:, :2] * growth + 0.5, 2 * sizes]) / ZOOM
    chosen = most_useful(geometry, blobs[:, 3])[:limit]

    # A blob gives a keypoint for each of its directions.
    found = []
    for octave, layers in enumerate(pyramid):
        own = np.flatnonzero(octave_of[chosen] == octave)
        owners, turns = find_directions(layers, blobs[chosen[own]])
        found.append((own[owners], turns))
    ranks, angles = map(np.concatenate, zip(*found, strict=True))
    kept = np.argsort(ranks, kind="stable")[:limit]
    rows, angles = chosen[ranks[kept]], angles[kept]

    descriptors = np.empty((len(rows), LENGTH), np.uint8)
    for octave, layers in enumerate(pyramid):
        own = octave_of[rows] == octave
        descriptors[own] = describe(layers, blobs[rows[own]], angles[own])
    return Keypoints(np.column_stack([geometry[rows], 360 * angles]), descriptors)
