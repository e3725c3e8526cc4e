"""PNG files. Like browsers, we ignore optional chunks that are broken."""

import io
import struct
import zlib
from typing import BinaryIO

import imagecodecs
from PIL import PngImagePlugin
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile

from lookalike.vision.decoding.animation import picture_or_animation
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import HUGE_PIXELS, Container, Limits, Source, content

# Photoshop's editing history outgrows Pillow's 1 MB for one text chunk. The total stays bounded.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

_SIGNATURE_BYTES = 8


def open_png(file: BinaryIO, limits: Limits) -> Container:
    try:
        PngImageFile(file)
    except SyntaxError:
        file = io.BytesIO(_without_broken_chunks(content(file)))

    def describe(image: ImageFile) -> Source:
        layout = str(image.tile[0].args) if image.tile else ""
        # Pillow keeps only the high byte of 16-bit colour, which is nearly black for 12-bit data.
        if layout in ("RGB;16B", "RGBA;16B", "LA;16B") and image.width * image.height < HUGE_PIXELS:
            return Source.from_pillow(
                image, lambda _: Raster(imagecodecs.png_decode(content(file)))
            )
        # EXIF may follow the pixels, so this is the one format that is loaded at once.
        limits.check_size(image.size)
        image.load()
        # Pillow brings shallow greys to 8 bits, but not the one that is marked transparent.
        if layout in ("L;2", "L;4") and "transparency" in image.info:
            image.info["transparency"] *= 85 if layout == "L;2" else 17
        return Source.from_pillow(image)

    return picture_or_animation(file, limits, PngImageFile, describe)


def _without_broken_chunks(data: bytes) -> bytes:
    """Drop the optional chunks before the pixels (EXIF, text, profile) whose checksum is wrong."""
    at = _SIGNATURE_BYTES
    kept = bytearray(data[:at])
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT" or not kind.isalpha():
            break
        chunk = data[at : at + length + 12]
        if kind[:1].isupper() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
        at += len(chunk)
    return b"".join([kept, memoryview(data)[at:]])
