"""The opener of each format."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.vision.decoding import avif, camera
from lookalike.vision.decoding.animation import picture_or_animation
from lookalike.vision.decoding.colour import CodePoints
from lookalike.vision.decoding.embedded import read_embedded
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.jpeg import open_jpeg
from lookalike.vision.decoding.jxl import open_jxl
from lookalike.vision.decoding.pdf import open_pdf
from lookalike.vision.decoding.png import open_png
from lookalike.vision.decoding.psd import open_psd
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.raw import open_raw
from lookalike.vision.decoding.source import (
    HUGE_PIXELS,
    Container,
    Limits,
    Source,
    content,
    orientation,
)
from lookalike.vision.decoding.tiff import open_tiff
from lookalike.vision.decoding.video import DEMUXERS, open_video

# As many as encoders provide for by default.
_JPEG_2000_HALVINGS = 5
# Videos and PDFs are read a piece at a time. Any other file may be held in memory.
_MAX_WHOLE_BYTES = 2 << 30

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_container(file: BinaryIO, format: str, limits: Limits) -> Container:
    size = file.seek(0, io.SEEK_END)
    if size > _MAX_WHOLE_BYTES and format not in ("PDF", *DEMUXERS):
        message = (
            f"The file has {size:,} bytes, and the limit for {format} is {_MAX_WHOLE_BYTES:,}."
        )
        raise LookalikeError("too_large", message)
    file.seek(0)
    # Pillow fills a canvas for some animations while it opens them, so its own limit must stay.
    # That limit is twice this number, and the whole process shares it.
    Image.MAX_IMAGE_PIXELS = (max(limits.pixels, Limits.pixels) + 1) // 2
    try:
        opened = _OPENERS[format](file, limits)
    except Image.DecompressionBombError:
        raise LookalikeError(
            "too_large", f"The picture has more than the limit of {limits.pixels:,} pixels."
        ) from None

    def details() -> FileDetails:
        return opened.details().overlaid(*read_embedded(file, format, opened.notes))

    return replace(opened, details=details)


def _open_webp(file: BinaryIO, limits: Limits) -> Container:
    def describe(image: ImageFile) -> Source:
        if image.width * image.height < HUGE_PIXELS:
            return Source.from_pillow(image)
        return Source.from_pillow(image, lambda _: Raster(imagecodecs.webp_decode(content(file))))

    return picture_or_animation(file, limits, WebPImageFile, describe)


def _open_avif(file: BinaryIO, limits: Limits) -> Container:
    data = bytearray(file.read())
    avif.hide_exif(data)
    properties = avif.primary_properties(data)

    def describe(image: ImageFile) -> Source:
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

    def details() -> FileDetails:
        found = camera.from_exif(lambda: AvifImageFile(io.BytesIO(content(file))).getexif())
        return found.model_copy(update={"seconds": container.details().seconds})

    container = picture_or_animation(io.BytesIO(data), limits, AvifImageFile, describe)
    return replace(container, details=details)


def _open_heif(file: BinaryIO, _: Limits) -> Container:
    data = file.read()
    whole = pillow_heif.open_heif(data)
    order = sorted(range(len(whole)), key=lambda index: index != whole.primary_index)

    def page(index: int) -> Source:
        # libheif crops, turns and mirrors. EXIF only repeats what it has done. A picture keeps its
        # pixels once it is decoded, so each further one is opened anew.
        image = (pillow_heif.open_heif(data) if index else whole)[order[index]]
        profile = image.info.get("icc_profile")
        if not profile and (space := image.info.get("nclx_profile")):
            profile = CodePoints(space["color_primaries"], space["transfer_characteristics"])
        return Source(
            Frame(image.size),
            profile,
            lambda _: Raster(np.asarray(image), premultiplied=image.premultiplied_alpha),
        )

    def details() -> FileDetails:
        return camera.from_exif_bytes(lambda: whole.info.get("exif"))

    if len(order) == 1:
        return Container.of_picture(page(0), details)
    return Container.of_pages(len(order), page, details)


def _open_jpeg_2000(file: BinaryIO, _: Limits) -> Container:
    def read(halvings: int) -> Raster:
        file.seek(0)
        image = Jpeg2KImageFile(file)
        image.reduce = halvings
        image.load()
        return Raster(image._new(image.im))  # Its `reduce` would hide the method of that name.

    def load(reduction: int) -> Raster:
        if reduction > 1:
            with suppress(OSError):  # The file may have fewer resolutions.
                return read(min(reduction.bit_length() - 1, _JPEG_2000_HALVINGS))
        return read(0)

    return Container.of_picture(Source.from_pillow(Jpeg2KImageFile(file), load), FileDetails)


_OPENERS: dict[str, Callable[[BinaryIO, Limits], Container]] = {
    "JPEG": open_jpeg,
    "PNG": open_png,
    "TIFF": open_tiff,
    "WEBP": _open_webp,
    "AVIF": _open_avif,
    "HEIF": _open_heif,
    "GIF": partial(picture_or_animation, kind=GifImageFile),
    "BMP": partial(picture_or_animation, kind=BmpImageFile),
    "PPM": partial(picture_or_animation, kind=PpmImageFile),
    "JXL": open_jxl,
    "JPEG2000": _open_jpeg_2000,
    "PSD": open_psd,
    "RAW": open_raw,
    "PDF": open_pdf,
    **{format: partial(open_video, demuxer=demuxer) for format, demuxer in DEMUXERS.items()},
}
