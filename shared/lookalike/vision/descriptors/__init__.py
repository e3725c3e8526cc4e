"""Keypoint descriptors: one module each, behind the `Descriptor` contract."""

from importlib import import_module
from typing import Protocol, cast

import numpy as np

from lookalike.api.names import DescriptorName, Preset
from lookalike.compute.arrays import Array
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture

STORED_KEYPOINTS = 1000
QUERY_KEYPOINTS = 1200
MOST_KEYPOINTS = 2500

# From a picture's extent (the square root of its area, in pixels) to the one that it is examined
# at. Tiny pictures are doubled, to reach the scales of their originals. 640 x 480 is examined at
# 448 x 336, which halves the time and, with faint keypoints allowed, gives no fewer right matches.
_WORKING_EXTENTS = {0: 0, 140: 280, 280: 280, 388: 388, 555: 388, 887: 555}
# An original of 2 to 5 megapixels is indexed in ever more detail, so that its parts can be found.
_LARGE_EXTENTS = (1400, 2200)


class Descriptor(Protocol):
    """What a descriptor's module provides. It is named after the descriptor, with `_` for `-`."""

    def extract(self, grey: Array, limit: int | None) -> Keypoints:
        """At most `limit` keypoints of uint8 pixels of any size, in those pixels' coordinates.

        With no limit (the paper preset), the detector runs with its customary thresholds.
        """

    def vectors(self, descriptors: Array, preset: Preset) -> Array:
        """Stored descriptors as float32 vectors to be compared by Euclidean distance."""

    def mirror(self, descriptors: Array) -> Array:
        """The stored descriptors that the same keypoints would have in a mirror image."""


def find_keypoints(
    picture: Picture, descriptor: DescriptorName, preset: Preset, *, query: bool = False
) -> Keypoints:
    """A picture's keypoints, placed in the upright original. Large ones get more."""
    picture, limit = picture.in_grey(), None
    if preset != "paper":
        side, limit = _working_side(picture), QUERY_KEYPOINTS
        if not query:
            extent = np.sqrt(np.prod(picture.box[2:]))
            side = round(np.interp(extent, _LARGE_EXTENTS, (side, max(side, picture.side))))
            limit = round(np.interp(extent, _LARGE_EXTENTS, (STORED_KEYPOINTS, MOST_KEYPOINTS)))
        picture = picture.resized(side)
    found = _module(descriptor).extract(picture.pixels, limit)
    geometry = found.geometry.copy()
    geometry[:, :2] = picture.to_original(found.points)
    geometry[:, 2] *= max(picture.box[2:]) / picture.side
    return Keypoints(geometry, found.descriptors)


def descriptor_vectors(descriptors: Array, descriptor: DescriptorName, preset: Preset) -> Array:
    """Stored descriptors as float32 vectors, shape (n, d): for SIFT, RootSIFT unless `paper`."""
    return _module(descriptor).vectors(descriptors, preset)


def mirror_descriptors(descriptors: Array, descriptor: DescriptorName) -> Array:
    """The stored descriptors that the same keypoints would have in a mirror image."""
    return _module(descriptor).mirror(descriptors)


def _module(descriptor: DescriptorName) -> Descriptor:
    return cast(Descriptor, import_module(f"{__name__}.{descriptor.replace('-', '_')}"))


def _working_side(picture: Picture) -> int:
    extent = np.sqrt(np.prod(picture.pixels.shape[:2]))
    wanted = np.interp(extent, list(_WORKING_EXTENTS), list(_WORKING_EXTENTS.values()))
    return max(1, round(picture.side * wanted / extent))
