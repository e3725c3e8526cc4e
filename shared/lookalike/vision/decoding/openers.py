"""The opener of each format."""

import io
import warnings
from collections.abc import Callable
from typing import BinaryIO

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding import avif
from lookalike.vision.decoding.colour import CodePoints
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.jpeg import load_jpeg
from lookalike.vision.decoding.png import open_png
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import HUGE_PIXELS, Source, check_size, content, orientation
from lookalike.vision.decoding.tiff import open_tiff

MAX_PIXELS = 300_000_000

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_source(file: BinaryIO, format: str, max_pixels: int) -> Source:
    # Pillow fills a canvas for some animations while it opens them, so its own limit must stay.
    # That limit is twice this number, and the whole process shares it.
    Image.MAX_IMAGE_PIXELS = (max(max_pixels, MAX_PIXELS) + 1) // 2
    try:
        source = open_png(file, max_pixels) if format == "PNG" else _OPENERS[format](file)
    except Image.DecompressionBombError:
        raise LookalikeError(
            "too_large", f"The picture has more than the limit of {max_pixels:,} pixels."
        ) from None
    check_size(source.frame.size, max_pixels)
    return source


def _open_jpeg(file: BinaryIO) -> Source:
    image = JpegImageFile(file)  # An MPO is a JPEG with more pictures after its end.
    return Source.from_pillow(image, lambda reduction: Raster(load_jpeg(image, file, reduction)))


def _open_webp(file: BinaryIO) -> Source:
    image = WebPImageFile(file)
    if image.width * image.height < HUGE_PIXELS or image.is_animated:
        return Source.from_pillow(image)
    return Source.from_pillow(image, lambda _: Raster(imagecodecs.webp_decode(content(file))))


def _open_avif(file: BinaryIO) -> Source:
    data = bytearray(file.read())
    avif.hide_exif(data)
    image = AvifImageFile(io.BytesIO(data))
    properties = avif.primary_properties(data)

    def load(_: int) -> Raster:
        if image.width * image.height < HUGE_PIXELS:
            return Raster(image)
        samples = imagecodecs.avif_decode(data, index=0)
        if samples.dtype == np.uint16:
            samples <<= 16 - avif.bit_depth(properties)
        return Raster(samples)

    # Pillow reports the file's turn and mirroring as an EXIF orientation.
    frame = Frame(image.size, orientation(image), avif.crop(properties, image.size))
    return Source(frame, image.info.get("icc_profile") or avif.code_points(properties), load)


def _open_heif(file: BinaryIO) -> Source:
    # libheif crops, turns and mirrors. EXIF only repeats what it has done.
    image = pillow_heif.open_heif(file)
    profile = image.info.get("icc_profile")
    if not profile and (space := image.info.get("nclx_profile")):
        profile = CodePoints(space["color_primaries"], space["transfer_characteristics"])
    return Source(
        Frame(image.size),
        profile,
        lambda _: Raster(np.asarray(image), premultiplied=image.premultiplied_alpha),
    )


_OPENERS: dict[str, Callable[[BinaryIO], Source]] = {
    "JPEG": _open_jpeg,
    "TIFF": open_tiff,
    "WEBP": _open_webp,
    "AVIF": _open_avif,
    "HEIF": _open_heif,
    "GIF": lambda file: Source.from_pillow(GifImageFile(file)),
    "BMP": lambda file: Source.from_pillow(BmpImageFile(file)),
    "PPM": lambda file: Source.from_pillow(PpmImageFile(file)),
}
