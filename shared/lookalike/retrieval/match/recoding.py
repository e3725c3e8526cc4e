"""What a JPEG file's own tables do to a picture, so that its error need not be guessed.

Pixels lie as the file stores them, so that its blocks begin at their top left corner.
"""

import io

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from scipy.fft import dct

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.tiles import TILE
from lookalike.vision.decoding.source import Quantisation

_COSINES = dct(np.eye(TILE, dtype=np.float32), axis=0, norm="ortho")
_BAND_ROWS = 32 * TILE


def recoded(pixels: Array, quantisation: Quantisation | None) -> Array:
    """Grey or RGB pixels, after being saved with these tables."""
    if quantisation is None:
        return pixels
    file = io.BytesIO()
    tables, subsampling = quantisation
    Image.fromarray(pixels).save(file, "JPEG", qtables=tables, subsampling=subsampling)
    file.seek(0)
    return np.asarray(JpegImageFile(file))


def unexplained(apart: Array, quantisation: Quantisation | None) -> Array:
    """What is left of a float32 difference in brightness, once rounding has taken its share.

    Saving moves each cosine coefficient of a block by half a step at most.
    """
    if quantisation is None:
        return apart
    rows, columns = apart.shape
    left = cv2.copyMakeBorder(apart, 0, -rows % TILE, 0, -columns % TILE, cv2.BORDER_REPLICATE)
    steps = np.array(quantisation.tables[0], np.float32).reshape(TILE, TILE)
    halves = np.tile(steps / 2, left.shape[1] // TILE)
    for top in range(0, rows, _BAND_ROWS):
        band = left[top : top + _BAND_ROWS].reshape(-1, *halves.shape)
        band -= _transformed(np.clip(_transformed(band, _COSINES), -halves, halves), _COSINES.T)
    return left[:rows, :columns]


def _transformed(band: Array, basis: Array) -> Array:
    """Each block of a band of shape (n, 8, columns), down and then across."""
    return np.asarray((basis @ band).reshape(-1, TILE) @ basis.T).reshape(band.shape)
