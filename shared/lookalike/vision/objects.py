"""A picture's objects: its regions, each described by one vector (Anh et al., sections 2 and 3)."""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.vision import segmentation
from lookalike.vision.appearance import COLOURS, quantise_colours
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Box, Picture

# Bounds a picture's share of the index. A photo has about six.
MOST_OBJECTS = 10
# A neighbour counts as different from this many grey levels on: once for grain, once for edges.
TEXTURE_STEPS = (2, 12)
TEXTURES = 45
_NEIGHBOURS = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
_CANVAS_SIDE = 256


@dataclass(frozen=True)
class Objects:
    """At least one object, the most prominent first. Places are in the upright original."""

    vectors: Array
    """float32 with no negative numbers, shape (n, d)."""
    weights: Array
    """Each object's share of the picture's prominence."""
    boxes: Array
    """x, y, width and height, shape (n, 4)."""
    corners: Array
    """The points of all outlines, shape (m, 2)."""
    owners: Array
    """The object that each of `corners` belongs to."""

    def __len__(self) -> int:
        return len(self.vectors)

    def outline(self, number: int) -> Array:
        return np.asarray(self.corners[self.owners == number])

    def at(self, box: Box) -> int:
        """The object whose outline fits the box best, by intersection over union.

        A tiny box, like a click, so picks the smallest object around it. One that touches no
        object picks the nearest.
        """
        start = np.array(box[:2])
        end = start + box[2:]
        scale = _CANVAS_SIDE / self.corners.max(axis=0)
        (left, top), (right, bottom) = (
            np.maximum(corner * scale, 0).astype(int) for corner in (start, end)
        )
        fits = np.empty(len(self))
        for number in range(len(self)):
            shape = np.zeros((_CANVAS_SIDE + 1, _CANVAS_SIDE + 1), np.uint8)
            cv2.fillPoly(shape, [np.rint(self.outline(number) * scale).astype(np.int32)], (1,))
            shared = int(shape[top : bottom + 1, left : right + 1].sum())
            boxed = (bottom + 1 - top) * (right + 1 - left)
            fits[number] = shared / (int(shape.sum()) + boxed - shared)
        if fits.any():
            return int(fits.argmax())
        return int(self.owners[np.linalg.norm(self.corners - (start + end) / 2, axis=1).argmin()])


def find_objects(picture: Picture, keypoints: Keypoints, preset: Preset) -> Objects:
    """Segment a picture and describe its regions. The same picture gives the same objects."""
    small = picture.resized(segmentation.SIDE)
    regions = segmentation.find_regions(small.pixels)
    keypoint_regions = _regions_at(keypoints, small, regions)
    vectors = mean_descriptors(keypoints.descriptors, keypoint_regions, regions.max() + 1)
    if preset != "paper":
        vectors = _with_surface(vectors, small, regions)

    weights = segmentation.prominence(regions)
    order = np.argsort(-weights, kind="stable")
    # Under the paper preset, a region without keypoints has no vector.
    usable = segmentation.are_solid(regions) & vectors.any(axis=1)
    kept = order[usable[order]][:MOST_OBJECTS] if usable.any() else order[:1]
    outlines = [small.to_original(segmentation.trace_outline(regions == region)) for region in kept]
    return Objects(
        vectors[kept].astype(np.float32),
        (weights[kept] / weights[kept].sum()).astype(np.float32),
        np.array([[*outline.min(axis=0), *np.ptp(outline, axis=0)] for outline in outlines]),
        np.concatenate(outlines),
        np.repeat(np.arange(len(kept), dtype=np.uint8), [len(outline) for outline in outlines]),
    )


def mean_descriptors(descriptors: Array, regions: Array, count: int) -> Array:
    """Equation 1 for each of `count` regions, given each descriptor's. Zero for one with none."""
    members = (np.arange(count)[:, None] == regions).astype(np.float32)
    return np.asarray(members @ descriptors / np.maximum(members.sum(axis=1, keepdims=True), 1))


def _regions_at(keypoints: Keypoints, small: Picture, regions: Array) -> Array:
    size = np.array(regions.shape[::-1])
    places = (keypoints.geometry[:, :2] - small.box[:2]) / small.box[2:] * size
    columns, rows = np.clip(places.astype(int), 0, size - 1).T
    return np.asarray(regions[rows, columns])


def _with_surface(means: Array, small: Picture, regions: Array) -> Array:
    """Rooted shares of mean descriptor, colours and textures, side by side."""
    grey = small.in_grey().pixels
    textures = [_histograms(regions, _textures(grey, step), TEXTURES) for step in TEXTURE_STEPS]
    colours = _histograms(regions, quantise_colours(small.pixels), COLOURS)
    parts = [means, colours, np.hstack(textures)]
    return np.hstack([np.sqrt(p / np.maximum(p.sum(axis=1, keepdims=True), 1)) for p in parts])


def _textures(grey: Array, step: int) -> Array:
    """Each pixel's number of brighter and of darker neighbours, as one of `TEXTURES` codes."""
    rows, columns = grey.shape
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.int16)
    rises = np.stack([padded[y : y + rows, x : x + columns] for y, x in _NEIGHBOURS]) - grey
    darker = (rises <= -step).sum(axis=0, dtype=np.uint8)
    different = darker + (rises >= step).sum(axis=0, dtype=np.uint8)
    return np.asarray(different * (different + 1) // 2 + darker)


def _histograms(regions: Array, codes: Array, bins: int) -> Array:
    counts = np.bincount((regions * bins + codes).ravel(), minlength=(regions.max() + 1) * bins)
    return counts.reshape(-1, bins)
