"""The stored form of descriptors with values from -1 to 1: a two's complement byte each."""

import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array

# The length of a SIFT descriptor, so that a bandwidth is of the same order for every descriptor.
_NORM = 512
_STEPS = 127


def to_bytes(values: Array) -> Array:
    """uint8 of the same shape. Negating such a byte negates its value."""
    return np.asarray(np.rint(np.clip(values, -1, 1) * _STEPS).astype(np.int8).view(np.uint8))


def from_bytes(descriptors: Array, preset: Preset) -> Array:
    """float32 (n, d), where a unit vector has length 512.

    Except under `paper` they are signed square roots, which damp large values as in RootSIFT.
    """
    values = descriptors.view(np.int8).astype(np.float32) / _STEPS
    if preset != "paper":
        totals = np.maximum(np.abs(values).sum(axis=1, keepdims=True), 1 / _STEPS)
        values = np.sign(values) * np.sqrt(np.abs(values) / totals)
    return values * _NORM
