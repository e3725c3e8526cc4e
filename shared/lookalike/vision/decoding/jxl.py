"""JPEG XL files. The codec tells nothing before it decodes, so the header is read here."""

import io
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import BinaryIO

import imagecodecs
import numpy as np

from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.boxes import boxes
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.jpeg import open_jpeg
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, content

_BARE = b"\xff\x0a"
# From ISO/IEC 18181-1: the shapes that a header may name in place of a width.
_RATIOS = [Fraction(ratio) for ratio in ("1", "6/5", "4/3", "3/2", "16/9", "5/4", "2")]
_MAX_EXIF_BYTES = 1 << 20


def open_jxl(file: BinaryIO, limits: Limits) -> Container:
    data = content(file)
    found = (
        [(b"jxlc", memoryview(data))] if data.startswith(_BARE) else list(boxes(memoryview(data)))
    )
    # A stream may come in pieces, each of which begins with its number.
    pieces = (
        body[4 * (kind == b"jxlp") :][:64] for kind, body in found if kind in (b"jxlc", b"jxlp")
    )
    frame, is_plain = _header(b"".join(pieces)[len(_BARE) : 64])
    limits.check_size(frame.size)
    if any(kind == b"jbrd" for kind, _ in found):
        # Made from a JPEG, which can be had back. Only that way does the codec give a profile.
        jpeg = open_jpeg(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1)), limits)
        return Container.of_picture(replace(next(jpeg.sources(0)), frame=frame), jpeg.details)

    def load(_: int) -> Raster:
        samples = imagecodecs.jpegxl_decode(data, index=0, keeporientation=True, numthreads=1)
        if samples.dtype == np.uint16 and Raster(samples).has_alpha:
            # 10 or 12 bits come unscaled, and what is opaque would pass for nearly invisible.
            samples <<= 16 - max(10, int(samples.max()).bit_length())
        return Raster(samples)

    def exif() -> bytes:
        for kind, body in found:
            if kind == b"brob" and bytes(body[:4]) == b"Exif":
                unpacked = imagecodecs.brotli_decode(bytes(body[4:]), out=_MAX_EXIF_BYTES)
                kind, body = b"Exif", memoryview(unpacked)
            if kind == b"Exif":
                return bytes(body[4 + int.from_bytes(body[:4]) :])
        return b""

    def details() -> FileDetails:
        return camera.from_exif_bytes(exif)

    return Container(lambda _: iter([Source(frame, None, load)]), details, holds_more=not is_plain)


@dataclass
class _Bits:
    """Read from the least significant on."""

    rest: int

    def take(self, count: int) -> int:
        self.rest, taken = divmod(self.rest, 1 << count)
        return taken


def _header(head: bytes) -> tuple[Frame, bool]:
    """The frame, and whether the file is surely no animation."""
    bits = _Bits(int.from_bytes(head, "little"))
    is_small = bits.take(1)

    def length() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.take((9, 13, 18, 30)[bits.take(2)]) + 1

    height, ratio = length(), bits.take(3)
    size = int(height * _RATIOS[ratio - 1]) if ratio else length(), height
    if bits.take(1) or not bits.take(1):  # All fields are the defaults, or the rare ones are.
        return Frame(size), True
    # After the orientation come the flags for a size to show it at, a preview and an animation.
    return Frame(size, bits.take(3) + 1), not bits.take(3)
