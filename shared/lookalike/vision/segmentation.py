"""Regions of a picture, by Felzenszwalb and Huttenlocher's graph-based segmentation."""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from lookalike.arrays import Array

SCALE = 300
SMOOTHING = 0.8
SMALLEST_SHARE = 0.02
OUTLINE_TOLERANCE = 0.8


def find_regions(pixels: Array) -> Array:
    """The region of each pixel, numbered from 0. The same pixels give the same regions."""
    smallest = max(1, round(SMALLEST_SHARE * pixels.shape[0] * pixels.shape[1]))
    return np.asarray(felzenszwalb(pixels, scale=SCALE, sigma=SMOOTHING, min_size=smallest))


def trace_outline(mask: Array) -> Array:
    """The outer border of a region, as x and y of at least three pixel corners, shape (m, 2)."""
    # Contours run through pixel centres. On the grid of pixel corners they enclose whole pixels.
    corners = cv2.dilate(np.pad(mask, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea)
    simplified = cv2.approxPolyDP(contour, OUTLINE_TOLERANCE, closed=True)
    return np.asarray(simplified if len(simplified) >= 3 else contour)[:, 0]
