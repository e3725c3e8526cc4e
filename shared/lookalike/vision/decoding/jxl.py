"""JPEG XL files."""

import io
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np

from lookalike.vision.decoding import camera
from lookalike.vision.decoding.boxes import boxes
from lookalike.vision.decoding.colour import LINEAR
from lookalike.vision.decoding.jpeg import open_jpeg
from lookalike.vision.decoding.jxl_header import read_header
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, content

_BARE = b"\xff\x0a"
_HEADER_BYTES = 256
_MAX_EXIF_BYTES = 1 << 20


def open_jxl(file: BinaryIO, limits: Limits) -> Container:
    data = content(file)
    view = memoryview(data)
    found = [(b"jxlc", view)] if data.startswith(_BARE) else list(boxes(view))
    # A stream may come in pieces, each of which begins with its number.
    pieces = (body[4 * (kind == b"jxlp") :] for kind, body in found if kind in (b"jxlc", b"jxlp"))
    head = b"".join(piece[:_HEADER_BYTES] for piece in pieces)
    frame, is_animated, depth, colours = read_header(head[len(_BARE) : _HEADER_BYTES])
    limits.check_size(frame.size)
    if any(kind == b"jbrd" for kind, _ in found):
        # Made from a JPEG, which can be had back. Only that way does the codec give a profile.
        jpeg = open_jpeg(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1)), limits)
        return Container.of_picture(replace(next(jpeg.sources(0)), frame=frame), jpeg.details)

    def load(_: int) -> Raster:
        samples = imagecodecs.jpegxl_decode(data, index=0, keeporientation=True, numthreads=1)
        # Depths such as 10 or 12 bits come unscaled, and a lossy file's samples overshoot.
        white = 1 if samples.dtype.kind == "f" else 2 ** min(depth, 8 * samples.itemsize) - 1
        np.clip(samples, 0, white, out=samples)
        if samples.dtype.kind == "u":
            samples *= np.iinfo(samples.dtype).max // white
        return Raster(samples, linear=colours.transfer == LINEAR)

    def exif() -> bytes:
        for kind, body in found:
            if kind == b"brob" and bytes(body[:4]) == b"Exif":
                unpacked = imagecodecs.brotli_decode(bytes(body[4:]), out=_MAX_EXIF_BYTES)
                kind, body = b"Exif", memoryview(unpacked)
            if kind == b"Exif":
                return bytes(body[4 + int.from_bytes(body[:4]) :])
        return b""

    notes = ["Only the first frame of a JPEG XL animation is read."] if is_animated else []
    first = Container.of_picture(Source(frame, colours, load), lambda: camera.from_exif_bytes(exif))
    return replace(first, holds_more=is_animated, notes=notes)
