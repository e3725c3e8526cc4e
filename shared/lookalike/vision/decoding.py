"""Bytes to upright sRGB pixels."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from lookalike.errors import LookalikeError
from lookalike.vision.picture import Box, Picture

WORKING_SIDE = 1024


def decode(file: BinaryIO, *, box: Box | None = None, max_pixels: int = 300_000_000) -> Picture:
    try:
        opened = Image.open(file)
        image = ImageOps.exif_transpose(opened).convert("RGB")
    except OSError as error:
        raise LookalikeError("not_an_image", str(error)) from error
    width, height = image.size
    x, y, w, h = box = box or (0, 0, width, height)
    picture = Picture(np.array(image.crop((x, y, x + w, y + h))), width, height, box, opened.format)
    return picture.resized(min(picture.side, WORKING_SIDE))
