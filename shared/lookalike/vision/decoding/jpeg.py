"""JPEG files: decoded at a fraction of their size, even if a little of the end is missing."""

import io
import re
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source

# How much of its height a picture may lack. The last row of blocks is always forgiven.
_MOST_MISSING = 0.1
_BLOCK_ROWS = 16
_END_OF_IMAGE = b"\xff\xd9"
# The header of a progressive scan that reaches the last coefficient of a single component.
_FINEST_SCAN = rb"\xff\xda\x00\x08\x01%s..\x3f"


def open_jpeg(file: BinaryIO, _: Limits) -> Container:
    image = JpegImageFile(file)  # An MPO is a JPEG with more pictures after its end.
    notes: list[str] = []
    source = Source.from_pillow(image, lambda reduction: Raster(read_jpeg(file, reduction, notes)))
    container = Container.of_picture(source, lambda: camera.from_exif(image.getexif))
    return replace(container, notes=notes)


def read_jpeg(file: BinaryIO, reduction: int, notes: list[str]) -> JpegImageFile:
    """The picture, up to `reduction` times smaller. It is reopened, as Pillow scales it once."""
    file.seek(0)
    image = JpegImageFile(file)
    height = image.height
    try:
        return _load(image, reduction)
    except OSError as error:
        if "truncated" not in str(error):
            raise

    # Pillow's own switch for this is global, and would forgive any loss in any format.
    file.seek(0)
    data = file.read() + _END_OF_IMAGE
    whole = io.BytesIO(data)
    image = JpegImageFile(whole)
    first_scan = whole.tell()
    missing = _blank_share(_load(image, reduction))
    if missing > max(_MOST_MISSING, min(_BLOCK_ROWS / height, 0.5)):
        raise _cut_short(f"{missing:.0%} of the picture is missing")
    luma = re.escape(bytes([image.layer[0][0]]))
    finest = re.compile(_FINEST_SCAN % luma, re.S)
    if image.info.get("progressive") and not finest.search(data, first_scan):
        raise _cut_short("only a blurred first pass of the picture is there")
    if missing > _BLOCK_ROWS / height:
        notes.append("The file is cut short, and the bottom of the picture is missing.")
    return image


def _load(image: JpegImageFile, reduction: int) -> JpegImageFile:
    image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
    image.load()
    return image


def _blank_share(image: JpegImageFile) -> float:
    """The share of rows, at the bottom, in the mid grey that libjpeg gives blocks with no data."""
    edge = np.asarray(image.crop((0, 0, min(image.width, 64), image.height)), dtype=int)
    drawn = np.flatnonzero((np.abs(edge - 128) > 1).reshape(image.height, -1).any(axis=1))
    return float(1 - (drawn[-1] + 1) / image.height) if len(drawn) else 1.0


def _cut_short(loss: str) -> LookalikeError:
    return LookalikeError("damaged_image", f"The JPEG file is cut short: {loss}.")
