"""Pixels in tiles of 8 x 8, and the few filters that comparing them takes."""

from collections.abc import Sequence

import cv2
import numpy as np

from lookalike.compute.arrays import Array

TILE = 8

_SAMPLE_SIDE = 192


def resized(pixels: Array, size: Sequence[int]) -> Array:
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def blurred(pixels: Array, variance: float) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), np.sqrt(variance))


def tile_means(pixels: Array) -> Array:
    below, right = (-length % TILE for length in pixels.shape[:2])
    pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT)
    rows, columns = pixels.shape[:2]
    # Halving first keeps the floats few, and the means precise to a small part of a level.
    halved = resized(pixels, (columns // 2, rows // 2)).astype(np.float32)
    return resized(halved, (columns // TILE, rows // TILE))


def tile_maxima(grey: Array) -> Array:
    maxima = cv2.dilate(grey, np.ones((TILE, TILE), np.uint8), anchor=(0, 0))
    return maxima[::TILE, ::TILE].astype(np.float32)


def tile_contrasts(grey: Array) -> Array:
    """The range of levels in each tile and the eight around it."""
    around = np.ones((3, 3), np.uint8)
    highest, lowest = (cv2.dilate(tile_maxima(each), around) for each in (grey, ~grey))
    return np.asarray(highest + lowest - 255)


def busiest(grey: Array) -> tuple[slice, slice]:
    """The rows and columns of the square that has the most detail."""
    detail = tile_means(cv2.absdiff(grey, cv2.blur(grey, (3, 3))))
    summed = cv2.blur(detail, (_SAMPLE_SIDE // TILE,) * 2, borderType=cv2.BORDER_CONSTANT)
    centre = np.array(np.unravel_index(summed.argmax(), summed.shape)) * TILE
    top, left = np.maximum(centre - _SAMPLE_SIDE // 2, 0).tolist()
    return slice(top, top + _SAMPLE_SIDE), slice(left, left + _SAMPLE_SIDE)
