"""PCA-SIFT (Ke and Sukthankar, 2004): the gradient patch of a SIFT keypoint, in an eigenspace.

The eigenspace ships with the package, so a descriptor means the same on every machine.
`scripts/learn_pca_sift.py` made it.
"""

from dataclasses import dataclass
from functools import cache
from importlib import resources

import cv2
import numpy as np

from lookalike.compute.arrays import Array, load
from lookalike.vision.descriptors import sift
from lookalike.vision.descriptors.signed import from_bytes, to_bytes
from lookalike.vision.keypoints import Keypoints

LENGTH = 36
EIGENSPACE_FILE = "pca_sift.npz"

_SIDE = 41
# A patch's width in keypoint diameters: the window of a SIFT descriptor, with its soft edge.
_SPAN = 7.5
_LAYERS = 3
# Keypoints described at once: 12 MB of patches.
_BLOCK = 1024


@dataclass(frozen=True)
class Eigenspace:
    """The mean gradient patch, shape (3042,), and the main axes around it, (3042, LENGTH)."""

    mean: Array
    axes: Array
    mirror_signs: Array
    """A mirror leaves each axis as it is (1) or negates it (-1)."""


def extract(grey: Array, limit: int | None) -> Keypoints:
    geometry = sift.extract(grey, limit).geometry
    space = _eigenspace()
    axes = space.axes.astype(np.float32)
    descriptors = np.empty((len(geometry), LENGTH), np.uint8)
    for start in range(0, len(geometry), _BLOCK):
        rows = slice(start, start + _BLOCK)
        descriptors[rows] = to_bytes((gradient_patches(grey, geometry[rows]) - space.mean) @ axes)
    return Keypoints(geometry, descriptors)


vectors = from_bytes


def mirror(descriptors: Array) -> Array:
    return np.where(_eigenspace().mirror_signs < 0, -descriptors, descriptors)


def gradient_patches(grey: Array, geometry: Array) -> Array:
    """Unit vectors, shape (n, 2 * 39 * 39): gradients along, then across, each keypoint's angle."""
    patches = np.empty((len(geometry), _SIDE, _SIDE), np.float32)
    # A keypoint's blur is half its diameter. As in SIFT, it is rounded to a layer of a pyramid.
    levels = np.rint(_LAYERS * np.log2(np.maximum(geometry[:, 2] / 2, 1))).astype(int)
    octaves: list[Array] = [grey.astype(np.float32)]
    for level in np.unique(levels).tolist():
        octave, layer = divmod(level, _LAYERS)
        while len(octaves) <= octave:
            octaves.append(cv2.pyrDown(octaves[-1]))
        blurred = cv2.GaussianBlur(octaves[octave], (0, 0), 2 ** (layer / _LAYERS))
        patches[levels == level] = _cut_patches(blurred, geometry[levels == level], 2**octave)
    along = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    across = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    gradients = np.stack([along, across], axis=1).reshape(len(geometry), 2 * (_SIDE - 2) ** 2)
    gradients /= np.sqrt(np.vecdot(gradients, gradients))[:, None] + 1e-6
    return gradients


def mirror_patches(gradients: Array) -> Array:
    """A mirror keeps a keypoint's own x axis and reverses its y axis."""
    flipped = gradients.reshape(-1, 2, _SIDE - 2, _SIDE - 2)[:, :, ::-1].copy()
    flipped[:, 1] *= -1
    return flipped.reshape(gradients.shape)


def _cut_patches(image: Array, geometry: Array, shrink: int) -> Array:
    """Turned and scaled patches, shape (n, 41, 41), from a picture shrunk by this factor."""
    x, y, size, angle = geometry.T
    cos, sin = _SPAN * size * [np.cos(np.radians(angle)), np.sin(np.radians(angle))]
    steps = np.linspace(-0.5, 0.5, _SIDE, dtype=np.float32)
    grid = np.stack([np.tile(steps, _SIDE), np.repeat(steps, _SIDE), np.ones(_SIDE**2, np.float32)])
    # OpenCV counts from the first pixel's centre.
    columns = (np.column_stack([cos, -sin, x - 0.5]) / shrink) @ grid
    rows = (np.column_stack([sin, cos, y - 0.5]) / shrink) @ grid
    patches = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return patches.reshape(-1, _SIDE, _SIDE)


@cache
def _eigenspace() -> Eigenspace:
    return load(Eigenspace, resources.files(__package__).joinpath(EIGENSPACE_FILE).read_bytes())
