"""Regions of a picture, by Felzenszwalb and Huttenlocher's graph-based segmentation."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from lookalike.compute.arrays import Array
from lookalike.vision.graphs import segment_graph

# Time is linear in pixels: 3 ms at this longer side, where a photo gives about six regions.
SIDE = 120
# Chosen by eye, as the setting that most often leaves an animal or a flower in one piece.
SCALE = 260  # In 255ths.
SMOOTHING = 0.5
SMALLEST_SHARE = 0.02
# Lightness counts for less than tint, so that shading does not cut an object in two.
LAB_UNITS = (400.0, 160.0, 160.0)
# A region that lies almost wholly on its own border is the blur along an edge.
LEAST_INTERIOR = 0.25
# How far, as a share of each side, the weight of the picture's middle reaches.
CENTRE_REACH = 0.3
OUTLINE_TOLERANCE = 0.8
# Every pixel has an edge to the one beside it, the one below, and those on both diagonals.
_NEIGHBOURS = (
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[1:], np.s_[:-1]),
    (np.s_[1:, 1:], np.s_[:-1, :-1]),
    (np.s_[1:, :-1], np.s_[:-1, 1:]),
)


def find_regions(pixels: Array) -> Array:
    """The region of each RGB pixel, numbered from 0. The same pixels give the same regions.

    They are those of scikit-image's `felzenszwalb`, which takes more than twice as long.
    """
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) / LAB_UNITS
    smallest = max(1, round(SMALLEST_SHARE * pixels.shape[0] * pixels.shape[1]))
    lab = gaussian_filter(lab, (SMOOTHING, SMOOTHING, 0))
    numbers = np.arange(lab[..., 0].size, dtype=np.int32).reshape(lab.shape[:2])
    ends, weights = [], []
    for here, there in _NEIGHBOURS:
        steps = lab[here] - lab[there]
        weights.append(np.sqrt(np.einsum("ijk,ijk->ij", steps, steps)).ravel())
        ends.append(np.column_stack([numbers[here].ravel(), numbers[there].ravel()]))
    graph = np.concatenate(ends), np.concatenate(weights)
    lowest = segment_graph(*graph, numbers.size, SCALE / 255, smallest)
    return np.asarray(np.cumsum(lowest == numbers.ravel())[lowest] - 1).reshape(numbers.shape)


def are_solid(regions: Array) -> Array:
    """For each region, whether it has a body and is more than a sliver."""
    labels, cross = regions.astype(np.uint16), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    inside = cv2.erode(labels, cross) == cv2.dilate(labels, cross)
    interiors = np.bincount(regions.ravel(), inside.ravel())
    return np.asarray(interiors >= LEAST_INTERIOR * np.bincount(regions.ravel()))


def prominence(regions: Array) -> Array:
    """For each region, a positive weight: high if large and central, low if it is background.

    Background is what runs along the frame, by Zhu et al.'s boundary connectivity (2014): the
    length of frame that a region touches, over the root of its area.
    """
    down, across = (
        np.exp(-0.5 * (np.linspace(-0.5, 0.5, n) / CENTRE_REACH) ** 2) for n in regions.shape
    )
    central_areas = np.bincount(regions.ravel(), np.outer(down, across).ravel())
    frame = np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    areas = np.bincount(regions.ravel())
    connectivity = np.bincount(frame, minlength=len(areas)) / np.sqrt(areas)
    return np.asarray(central_areas / (1 + connectivity**2))


def trace_outline(mask: Array) -> Array:
    """The outer border of a region, as x and y of at least three pixel corners, shape (m, 2)."""
    # Contours run through pixel centres. On the grid of pixel corners they enclose whole pixels.
    corners = cv2.dilate(np.pad(mask, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea)
    simplified = cv2.approxPolyDP(contour, OUTLINE_TOLERANCE, closed=True)
    return np.asarray(simplified if len(simplified) >= 3 else contour)[:, 0]
