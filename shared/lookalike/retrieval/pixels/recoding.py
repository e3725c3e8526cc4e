"""Resizing and saving a picture as its copy was, so that the copy's error need not be guessed.

Pixels lie as the file stores them, so that its blocks begin at their top left corner.
"""

import io
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from scipy.fft import dct

from lookalike.compute.arrays import Array
from lookalike.retrieval.pixels.tiles import TILE, resized
from lookalike.vision.decoding.source import Quantisation

_COSINES = dct(np.eye(TILE, dtype=np.float32), axis=0, norm="ortho")
_BAND_ROWS = 32 * TILE
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_TO_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_FROM_LIGHT = np.rint(np.interp(np.linspace(0, 1, 2**16), _TO_LIGHT, range(256))).astype(np.uint8)


def _by_pillow(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def _in_linear_light(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    planes = [_by_pillow(method, cv2.LUT(plane, _TO_LIGHT), size) for plane in cv2.split(pixels)]
    return np.asarray(_FROM_LIGHT[np.rint(65535 * cv2.merge(planes).clip(0, 1)).astype(np.uint16)])


RESIZINGS: list[Callable[..., Array]] = [
    resized,
    *(
        partial(cv2.resize, interpolation=each)
        for each in (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)
    ),
    *(partial(_by_pillow, each) for each in Image.Resampling),
    *(partial(_in_linear_light, Image.Resampling[each]) for each in ("BOX", "BICUBIC", "LANCZOS")),
]
"""The common ways. Each takes grey or RGB pixels, and their new width and height."""


def recoded(pixels: Array, quantisation: Quantisation | None) -> Array:
    """Grey or RGB pixels, after being saved with these tables."""
    if quantisation is None:
        return pixels
    image, (tables, subsampling) = Image.fromarray(pixels), quantisation
    image.save(file := io.BytesIO(), "JPEG", qtables=tables, subsampling=subsampling)
    file.seek(0)
    return np.asarray(JpegImageFile(file))


def unexplained(copy: Array, source: Array, quantisation: Quantisation | None) -> Array:
    """What is left of the difference of two grey pictures, once rounding has taken its share.

    Saving moves each cosine coefficient of a block by half a step at most, or nearly so.
    """
    if quantisation is None:
        return np.asarray(np.subtract(copy, source, dtype=np.float32))
    rows, columns = copy.shape
    below, right = -rows % TILE, -columns % TILE
    if below or right:
        # The last blocks are cut off in the copy. What they held beyond its edges is made again.
        source = cv2.copyMakeBorder(source, 0, below, 0, right, cv2.BORDER_REPLICATE)
        whole = recoded(source, quantisation).copy()
        whole[:rows, :columns] = copy
        copy = whole
    left = np.subtract(copy, source, dtype=np.float32)
    table = np.array(quantisation.tables[0], np.float32).reshape(TILE, TILE)
    steps = np.tile(table, left.shape[1] // TILE)
    for top in range(0, rows, _BAND_ROWS):
        band = left[top : top + _BAND_ROWS].reshape(-1, *steps.shape)
        rounded = np.clip(_transformed(band, _COSINES), -steps / 2, steps / 2)
        band -= _transformed(rounded, _COSINES.T)
    return np.asarray(left[:rows, :columns])


def _transformed(band: Array, basis: Array) -> Array:
    """Each block of a band of shape (n, 8, columns), down and then across."""
    return np.asarray((basis @ band).reshape(-1, TILE) @ basis.T).reshape(band.shape)
