"""TIFF files. Pillow reads most; tifffile reads deep colour, and huge compressed pictures."""

import io
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import IFD, Base
from PIL.JpegImagePlugin import zigzag_index
from PIL.TiffImagePlugin import TiffImageFile

from lookalike.api.errors import too_large
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import (
    HUGE_PIXELS,
    Container,
    Limits,
    Quantisation,
    Source,
    content,
    orientation,
)

# As much as Pillow takes for the largest picture that is allowed.
_MAX_ARRAY_BYTES = 1_200_000_000
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
# Thumbnails, a pyramid's smaller levels and masks are no pages.
_DERIVED = tifffile.FILETYPE.REDUCEDIMAGE | tifffile.FILETYPE.MASK
_JPEG_TABLE = re.compile(rb"\xff\xdb\x00\x43.(.{64})", re.S)
_LONGEST_JPEG_SIDE = 65_500


def open_tiff(file: BinaryIO, limits: Limits) -> Container:
    if not _has_descriptor(file):  # Pillow would read all of it again for every page.
        file = io.BytesIO(content(file))
    image = _if_mode_is_known(lambda: TiffImageFile(file))

    @cache
    def directories() -> tifffile.TiffPages:
        file.seek(0)
        return tifffile.TiffFile(file, name="picture", is_ome=False).pages

    indices: Sequence[int] = range(1 if image and not image.is_animated else len(directories()))
    if 1 < len(indices) <= limits.parts:
        kinds = (directories().get(index).aspage().subfiletype for index in indices)
        indices = [index for index, kind in enumerate(kinds) if not (index and kind & _DERIVED)]

    @cache
    def page(number: int) -> Source:
        index = indices[number]
        found = image and _if_mode_is_known(lambda: _at_page(image, index))
        if found and not _is_better_as_array(found):
            return _open_with_pillow(found, index)
        return _open_as_array(directories().get(index).aspage())

    details, notes = partial(camera.from_tiff, file), []
    if not image or image.is_animated:
        # The list of pages ends with an offset of 0.
        file.seek(directories().next_page_offset or 0)
        if any(file.read(4)):
            notes.append(f"Nothing could be read after page {len(indices):,}.")
    if len(indices) == 1:
        return replace(Container.of_picture(page(0), details), notes=notes)
    return replace(Container.of_pages(len(indices), page, details), notes=notes)


def _has_descriptor(file: BinaryIO) -> bool:
    with suppress(OSError):
        return file.fileno() >= 0
    return False


def _if_mode_is_known(open_page: Callable[[], TiffImageFile]) -> TiffImageFile | None:
    try:
        return open_page()
    except SyntaxError as error:
        if "unknown pixel mode" not in str(error):
            raise
        return None


def _at_page(image: TiffImageFile, index: int) -> TiffImageFile:
    image.seek(index)
    return image


def _open_with_pillow(image: TiffImageFile, index: int) -> Source:
    tags = image.tag_v2
    frame = Frame((tags[Base.ImageWidth], tags[Base.ImageLength]), orientation(image))

    def load(_: int) -> Raster:
        # Left to itself, Pillow turns a second full-size copy upright, and trips on broken EXIF.
        exif = _at_page(image, index).getexif()
        for tag in {Base.Orientation, IFD.Exif, IFD.GPSInfo, IFD.Interop} & set(exif):
            del exif[tag]
        image._size = frame.size
        image.load()
        return Raster(image, negative=tags.get(Base.PhotometricInterpretation) == _WHITE_IS_ZERO)

    return Source(frame, tags.get(Base.InterColorProfile), load, quantisation=_quantisation(image))


def _quantisation(image: TiffImageFile) -> Quantisation | None:
    shared = image.tag_v2.get(Base.JPEGTables)
    if image.info["compression"] != "jpeg" or not isinstance(shared, bytes):
        return None
    tables = [[found[i] for i in zigzag_index] for found in _JPEG_TABLE.findall(shared)[:3]]
    if not tables or max(image.size) > _LONGEST_JPEG_SIDE:
        return None
    # A single table serves grey or RGB, and neither is subsampled.
    return Quantisation(tables, -1 if len(tables) > 1 else 0)


def _is_better_as_array(image: TiffImageFile) -> bool:
    bits = max(image.tag_v2.get(Base.BitsPerSample, (1,)))
    channels = image.tag_v2.get(Base.SamplesPerPixel, 1)
    pixels = image.width * image.height
    # Pillow keeps only the high byte of 16-bit colour, which is nearly black for 12-bit data.
    deep_colour = bits > 8 and channels > 1
    huge = bits >= 8 and pixels >= HUGE_PIXELS and image.info["compression"] != "raw"
    return (
        (deep_colour or huge)
        and image.tag_v2.get(Base.PhotometricInterpretation) in (_BLACK_IS_ZERO, _RGB)
        and pixels * channels * bits // 8 <= _MAX_ARRAY_BYTES
    )


def _open_as_array(page: tifffile.TiffPage) -> Source:
    if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        raise OSError(f"{page.bitspersample}-bit samples in colour model {page.photometric}")
    # A tile can claim to be larger than its picture.
    needed = max(page.nbytes, math.prod(page.chunks) * page.bitspersample // 8)
    if needed > _MAX_ARRAY_BYTES:
        raise too_large(f"The picture's samples take {needed:,} bytes", f"{_MAX_ARRAY_BYTES:,}")
    colours = 3 if page.photometric == _RGB else 1
    alpha = page.extrasamples[0] if page.extrasamples else None
    channels = colours + (alpha in (_PREMULTIPLIED, _STRAIGHT_ALPHA))

    def load(_: int) -> Raster:
        # The axes are planes, depth, rows, columns and samples. Planes or samples has length 1.
        stack = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 24)[:, 0]
        samples = stack[0] if len(stack) == 1 else np.moveaxis(stack[..., 0], 0, -1)
        return Raster(
            samples[..., 0] if channels == 1 else samples[..., :channels],
            premultiplied=alpha == _PREMULTIPLIED,
            negative=page.photometric == _WHITE_IS_ZERO,
        )

    frame = Frame((page.imagewidth, page.imagelength), page.tags.valueof("Orientation", 1))
    return Source(frame, page.iccprofile, load)
