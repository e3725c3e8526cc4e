"""Decoded samples of any depth and layout, shrunk to 8 bits a band of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from lookalike.compute.arrays import Array
from lookalike.vision.decoding.colour import from_linear
from lookalike.vision.decoding.geometry import Rectangle, Size
from lookalike.vision.decoding.tone import choose_range, finite_extremes, to_bytes

_BAND_PIXELS = 1 << 22


@dataclass(frozen=True)
class Raster:
    """A Pillow image, or an array of grey (with no third axis), grey and alpha, RGB or RGBA.

    `premultiplied` describes an array, and so does `linear`: its samples measure light, with no
    curve. `negative` says that deep samples count from white.
    """

    samples: Image.Image | Array
    premultiplied: bool = False
    negative: bool = False
    linear: bool = False

    @property
    def size(self) -> Size:
        if isinstance(self.samples, Image.Image):
            return self.samples.size
        return self.samples.shape[1], self.samples.shape[0]

    @property
    def has_alpha(self) -> bool:
        if isinstance(self.samples, Image.Image):
            return self.samples.has_transparency_data
        return self.samples.shape[2:] in ((2,), (4,))

    def shrink(self, part: Rectangle, side: int) -> Array:
        """`part` as uint8, averaged down to at most `side` pixels each way.

        The channels are premultiplied RGBA if `has_alpha`, so that hidden colours never bleed into
        visible ones. Otherwise they are grey (with no third axis), RGB or CMYK.
        """
        scale = min(1, side / max(part.size))
        width, height = (max(1, round(length * scale)) for length in part.size)
        bands = [_resize(self._read(band), width, band.size[1]) for band in _bands(part)]
        return _resize(np.concatenate(bands), width, height)

    def _read(self, part: Rectangle) -> Array:
        is_bytes = isinstance(self.samples, np.ndarray) and self.samples.dtype == np.uint8
        if is_bytes and not (self.has_alpha or self.linear):
            return self._array(part)
        image = self._eight_bit(part)
        if self.has_alpha:
            return np.asarray(image.convert("RGBA") if self.premultiplied else _premultiply(image))
        if image.mode in ("L", "RGB", "CMYK"):
            return np.asarray(image)
        return np.asarray(image.convert("L" if image.mode == "1" else "RGB"))

    def _eight_bit(self, part: Rectangle) -> Image.Image:
        key = None
        if isinstance(self.samples, Image.Image):
            if self.samples.mode[0] not in "IF":
                return self.samples if part.size == self.size else self.samples.crop(part)
            key = self.samples.info.get("transparency")
        samples = self._array(part)
        if samples.dtype == np.uint8 and not self.linear:
            return Image.fromarray(samples)
        full = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        pixels = from_linear(samples / full) if self.linear else to_bytes(samples, *self._range)
        if self.negative:
            pixels = 255 - pixels
        if key is not None:
            pixels = np.dstack([pixels, np.uint8(255) * (samples != key)])
        elif self.has_alpha:
            pixels[..., -1] = to_bytes(samples[..., -1], 0, full)
        return Image.fromarray(pixels)

    def _array(self, part: Rectangle) -> Array:
        if isinstance(self.samples, Image.Image):
            return np.asarray(self.samples.crop(part))
        return self.samples[part.top : part.bottom, part.left : part.right]

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The deep samples that become black and white, the same for every part."""
        arrays = map(self._array, _bands(Rectangle(0, 0, *self.size)))
        colours = (a[..., :-1] if a.ndim == 3 and self.has_alpha else a for a in arrays)
        lows, highs = zip(*map(finite_extremes, colours), strict=True)
        return choose_range(min(lows), max(highs))


def _bands(part: Rectangle) -> Iterator[Rectangle]:
    rows = max(1, _BAND_PIXELS // part.size[0])
    for top in range(part.top, part.bottom, rows):
        yield part._replace(top=top, bottom=min(top + rows, part.bottom))


def _premultiply(image: Image.Image) -> Image.Image:
    if image.mode == "La":
        image = image.convert("LA")  # The only way out of it that Pillow has.
    return image.convert("RGBA").convert("RGBa")


def _resize(pixels: Array, width: int, height: int) -> Array:
    if pixels.shape[:2] == (height, width):
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
