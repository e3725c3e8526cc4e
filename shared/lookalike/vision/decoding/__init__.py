"""A file's bytes to upright sRGB pixels. docs/files.md describes what is read, and how.

Shrinking comes first, and colour and orientation after it, so that the only full-size copy of a
picture is the one that its codec makes.
"""

import math
from typing import BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.vision.decoding.colour import choose_background, flatten, to_srgb
from lookalike.vision.decoding.formats import identify
from lookalike.vision.decoding.geometry import Rectangle
from lookalike.vision.decoding.openers import MAX_PIXELS, open_source
from lookalike.vision.decoding.source import Source
from lookalike.vision.picture import Box, Picture

WORKING_SIDE = 1024
# A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size. Settling for a little under WORKING_SIDE
# lets the commonest photos, 4,000 or 4,032 pixels wide, take 1/4 and need no resizing.
_ENOUGH_SIDE = 960


def decode(file: BinaryIO, *, box: Box | None = None, max_pixels: int = MAX_PIXELS) -> Picture:
    """The picture in a seekable file, or its part in `box`, at most WORKING_SIDE pixels long.

    A box is rounded to whole pixels and clipped to the picture. Raises LookalikeError with the code
    `empty_file`, `not_an_image`, `damaged_image`, `too_large` or `invalid_box`.
    """
    format = identify(file)
    try:
        return _render(open_source(file, format, max_pixels), format, box)
    except LookalikeError:
        raise
    except MemoryError as error:
        raise LookalikeError("too_large", "The picture does not fit in memory.") from error
    except Exception as error:  # Codecs report bad bytes with nearly every built-in type.
        cause = str(error).strip().rstrip(".") or type(error).__name__
        raise LookalikeError(
            "damaged_image", f"The {format} file is damaged, or of a kind not supported: {cause}."
        ) from error


def _render(source: Source, format: str, box: Box | None) -> Picture:
    frame = source.frame
    width, height = frame.upright_size
    whole = Rectangle(0, 0, width, height)
    part = whole if box is None else _clip(box, width, height)
    raster = source.load(max(1, max(part.size) // _ENOUGH_SIDE))

    def view(rectangle: Rectangle) -> Array:
        return raster.shrink(frame.locate(rectangle, raster.size), WORKING_SIDE)

    pixels = view(part)
    if raster.has_alpha:
        # The whole picture decides the background, so that a part looks as it does in the index.
        pixels = flatten(pixels, choose_background(pixels if part == whole else view(whole)))
    pixels = frame.turn_upright(to_srgb(pixels, source.profile))
    return Picture(pixels, width, height, (part.left, part.top, *part.size), format)


def _clip(box: Box, width: int, height: int) -> Rectangle:
    x, y, w, h = box
    shown = ",".join(f"{number:g}" for number in box)
    if not all(map(math.isfinite, box)) or w <= 0 or h <= 0:
        raise LookalikeError("invalid_box", f"The box {shown} needs a positive width and height.")
    left, right = (round(min(max(edge, 0), width)) for edge in (x, x + w))
    top, bottom = (round(min(max(edge, 0), height)) for edge in (y, y + h))
    if left == right or top == bottom:
        raise LookalikeError(
            "invalid_box",
            f"The box {shown} covers no pixel of the picture, which is {width} x {height}. "
            "A box is x,y,width,height in pixels.",
        )
    return Rectangle(left, top, right, bottom)
