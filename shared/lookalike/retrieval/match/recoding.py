"""Shrinking and saving a picture as its copy was, so that the copy's error need not be guessed.

Pixels lie as the file stores them, so that its blocks begin at their top left corner.
"""

import io
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from scipy.fft import dct

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.tiles import TILE, resized
from lookalike.vision.decoding.source import Quantisation

_COSINES = dct(np.eye(TILE, dtype=np.float32), axis=0, norm="ortho")
_BAND_ROWS = 32 * TILE
# The first row of FFmpeg's tables is 8, and then these times an eighth of its `-q:v`.
_FFMPEG_STEPS = np.array([16, 19, 22, 26, 27, 29, 34])
# FFmpeg rounds away from zero only from 5/8 of a step on, which is so much later than others.
_FFMPEG_SHORTFALL = 1 / 8
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_TO_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_FROM_LIGHT = np.rint(np.interp(np.linspace(0, 1, 2**16), _TO_LIGHT, range(256))).astype(np.uint8)
# For the formats that do not say how they were saved, the commonest settings first.
_SETTINGS: dict[str, list[dict[str, int]]] = {
    "WEBP": [{"quality": q, "method": m} for q in (80, 75, 90, 85, 70, 60) for m in (4, 6, 0)],
    "GIF": [{}],
}
# Trying settings takes about a second for so many pixels.
_MOST_TRIED_PIXELS = 8_000_000


def _by_pillow(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def _by_ffmpeg(pixels: Array, size: tuple[int, int]) -> Array:
    frames = (
        av.VideoFrame.from_ndarray(np.asarray(p, np.uint8), "gray") for p in cv2.split(pixels)
    )
    return cv2.merge([f.reformat(*size, interpolation="BICUBIC").to_ndarray() for f in frames])


def _in_linear_light(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    planes = [_by_pillow(method, cv2.LUT(plane, _TO_LIGHT), size) for plane in cv2.split(pixels)]
    return np.asarray(_FROM_LIGHT[np.rint(65535 * cv2.merge(planes).clip(0, 1)).astype(np.uint16)])


SHRINKINGS: list[Callable[..., Array]] = [
    resized,
    *(
        partial(cv2.resize, interpolation=each)
        for each in (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)
    ),
    *(partial(_by_pillow, each) for each in Image.Resampling),
    _by_ffmpeg,
    *(partial(_in_linear_light, Image.Resampling[each]) for each in ("BOX", "BICUBIC", "LANCZOS")),
]
"""The common ways. Each takes grey or RGB pixels, and their new width and height."""


def recoded(pixels: Array, quantisation: Quantisation | None) -> Array:
    """Grey or RGB pixels, after being saved with these tables by the encoder that uses them."""
    if quantisation is None:
        return pixels
    image, (tables, subsampling) = Image.fromarray(pixels), quantisation
    if coarseness := _ffmpeg_coarseness(quantisation):
        file = io.BytesIO(_saved_by_ffmpeg(image, coarseness, subsampling))
        return np.asarray(JpegImageFile(file).convert(image.mode))
    image.save(file := io.BytesIO(), "JPEG", qtables=tables, subsampling=subsampling)
    file.seek(0)
    return np.asarray(JpegImageFile(file))


def _ffmpeg_coarseness(quantisation: Quantisation) -> int:
    """Its option `-q:v`, or 0 if the tables are not FFmpeg's."""
    table = quantisation.tables[0]
    coarseness = table[1] // 2
    is_own = coarseness < 32 and list(table[:TILE]) == [8, *(_FFMPEG_STEPS * coarseness // 8)]
    return coarseness if is_own else 0


def _saved_by_ffmpeg(image: Image.Image, coarseness: int, subsampling: int) -> bytes:
    codec = av.CodecContext.create("mjpeg", "w")
    codec.width, codec.height = image.size
    codec.pix_fmt = {0: "yuvj444p", 1: "yuvj422p"}.get(subsampling, "yuvj420p")
    codec.time_base, codec.thread_count = Fraction(1), 1
    codec.qmin = codec.qmax = coarseness
    luma, red, blue = cv2.split(cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2YCrCb))
    frame = av.VideoFrame.from_ndarray(np.array([luma, blue, red], np.uint8), "yuvj444p")
    return b"".join(map(bytes, codec.encode(frame)))


def is_saved_from(
    copy: Array, sources: Iterable[Array], format: str, quantisation: Quantisation | None
) -> bool:
    """Whether its tables, or common settings of its format, make just `copy` of a source.

    The likeliest source comes first, and chooses the settings for the others.
    """

    def error(source: Array, settings: dict[str, int]) -> float:
        Image.fromarray(source).save(file := io.BytesIO(), format, **settings)
        return cv2.norm(copy, np.asarray(Image.open(file, formats=[format]).convert("RGB")))

    if not (tried := _SETTINGS.get(format, [])[: _MOST_TRIED_PIXELS // copy[..., 0].size]):
        return any(np.array_equal(copy, recoded(source, quantisation)) for source in sources)
    others, errors = iter(sources), list[float]()
    first = next(others)
    for settings in tried:
        errors.append(error(first, settings))
        if not errors[-1]:
            return True
    return any(not error(other, tried[int(np.argmin(errors))]) for other in others)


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
        centres: Array | float = 0
        if _ffmpeg_coarseness(quantisation):
            before = source[top : top + _BAND_ROWS].reshape(band.shape) - np.float32(128)
            centres = -_FFMPEG_SHORTFALL * steps * np.sign(_transformed(before, _COSINES))
        rounded = np.clip(_transformed(band, _COSINES), centres - steps / 2, centres + steps / 2)
        band -= _transformed(rounded, _COSINES.T)
    return np.asarray(left[:rows, :columns])


def _transformed(band: Array, basis: Array) -> Array:
    """Each block of a band of shape (n, 8, columns), down and then across."""
    return np.asarray((basis @ band).reshape(-1, TILE) @ basis.T).reshape(band.shape)
