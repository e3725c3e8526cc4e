"""Each format's header, read before any memory is spent on its pixels.

Pillow decodes, with libheif for HEIC. OpenCV stands in where Pillow would clip deep colour, or
hold three or four copies of a huge picture.
"""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ExifTags import IFD, Base
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike.errors import LookalikeError
from lookalike.vision.decoding import avif
from lookalike.vision.decoding.colour import CodePoints, Profile
from lookalike.vision.decoding.geometry import Frame, Size
from lookalike.vision.decoding.jpeg import load_jpeg
from lookalike.vision.decoding.raster import Raster

MAX_PIXELS = 300_000_000
# Pillow takes 16 bytes a pixel for WebP and 12 for AVIF, where OpenCV takes about 5.
_HUGE_PIXELS = 40_000_000
# OpenCV holds the file and all its samples at their full depth.
_MAX_DEEP_BYTES = 600_000_000

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Source:
    """An opened file. `load(n)` decodes it, and may make it up to n times smaller each way."""

    frame: Frame
    profile: Profile
    load: Callable[[int], Raster]


def open_source(file: BinaryIO, format: str, max_pixels: int) -> Source:
    # Pillow fills a canvas for some animations while it opens them, so its own limit must stay.
    # That limit is twice this number, and the whole process shares it.
    Image.MAX_IMAGE_PIXELS = (max(max_pixels, MAX_PIXELS) + 1) // 2
    try:
        source = _OPENERS[format](file, max_pixels)
    except Image.DecompressionBombError:
        raise LookalikeError(
            "too_large", f"The picture has more than the limit of {max_pixels:,} pixels."
        ) from None
    _check_size(source.frame.size, max_pixels)
    return source


def _check_size(size: Size, max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise LookalikeError(
            "too_large",
            f"The picture has {size[0]:,} x {size[1]:,} pixels, and the limit is {max_pixels:,}.",
        )


def _open_jpeg(file: BinaryIO, max_pixels: int) -> Source:
    image = JpegImageFile(file)  # An MPO is a JPEG with more pictures after its end.
    return _source(image, lambda reduction: Raster(load_jpeg(image, file, reduction)))


def _open_png(file: BinaryIO, max_pixels: int) -> Source:
    image = PngImageFile(file)
    _check_size(image.size, max_pixels)
    stored = str(image.tile[0].args)
    image.load()  # EXIF may follow the pixels.
    # Pillow brings the pixels to 8 bits, but not the one colour that is marked transparent.
    if key := image.info.get("transparency"):
        if stored == "RGB;16B":
            image.info["transparency"] = tuple(sample >> 8 for sample in key)
        elif stored in ("L;2", "L;4"):
            image.info["transparency"] = key * (85 if stored == "L;2" else 17)
    if stored == "RGB;16B" and _needs_low_bytes(image):
        return _source(image, lambda _: _load_with_opencv(file))
    return _source(image, lambda _: Raster(image))


def _open_tiff(file: BinaryIO, max_pixels: int) -> Source:
    try:
        image = TiffImageFile(file)
    except SyntaxError as error:
        if "unknown pixel mode" not in str(error):
            raise
        return _open_deep_tiff(file, max_pixels)
    tags = image.tag_v2
    frame = Frame((tags[Base.ImageWidth], tags[Base.ImageLength]), _orientation(image))

    def load(_: int) -> Raster:
        # Left to itself, Pillow turns a second full-size copy upright, and trips on broken EXIF.
        for tag in (Base.Orientation, IFD.Exif, IFD.GPSInfo, IFD.Interop):
            image.getexif().pop(tag, None)
        image._size = frame.size
        image.load()
        deep = tags.get(Base.BitsPerSample) == (16, 16, 16)
        if deep and frame.orientation == 1 and _needs_low_bytes(image):
            return _load_with_opencv(file)
        return Raster(image, negative=tags.get(Base.PhotometricInterpretation) == 0)

    return Source(frame, image.info.get("icc_profile"), load)


def _open_deep_tiff(file: BinaryIO, max_pixels: int) -> Source:
    """Colour in floats, and other samples for which Pillow has no mode."""
    file.seek(0)
    header = file.read(16)
    tags = ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
    file.seek(tags.next or 0)
    tags.load(file)
    size = tags[Base.ImageWidth], tags[Base.ImageLength]
    bits = max(tags[Base.BitsPerSample]) * tags.get(Base.SamplesPerPixel, 1)
    _check_size(size, min(max_pixels, _MAX_DEEP_BYTES * 8 // bits))
    upright = Frame(size, tags.get(Base.Orientation, 1)).upright_size  # OpenCV always turns a TIFF.
    return Source(
        Frame(upright), tags.get(Base.InterColorProfile), lambda _: _load_with_opencv(file)
    )


def _open_webp(file: BinaryIO, max_pixels: int) -> Source:
    image = WebPImageFile(file)
    return _source(image, lambda _: _load_frugally(image, file))


def _open_avif(file: BinaryIO, max_pixels: int) -> Source:
    data = bytearray(file.read())
    avif.hide_exif(data)
    file = io.BytesIO(data)
    image = AvifImageFile(file)
    properties = avif.primary_properties(data)
    frame = Frame(image.size, _orientation(image), avif.crop(properties, image.size))
    profile = image.info.get("icc_profile") or avif.code_points(properties)
    return Source(frame, profile, lambda _: _load_frugally(image, file))


def _open_heif(file: BinaryIO, max_pixels: int) -> Source:
    # libheif crops, turns and mirrors. EXIF only repeats what it has done.
    image = pillow_heif.open_heif(file)
    profile = image.info.get("icc_profile")
    if not profile and (space := image.info.get("nclx_profile")):
        profile = CodePoints(space["color_primaries"], space["transfer_characteristics"])
    return Source(
        Frame(image.size),
        profile,
        lambda _: Raster(np.asarray(image), premultiplied=image.mode == "RGBa"),
    )


def _source(image: Image.Image, load: Callable[[int], Raster] | None = None) -> Source:
    frame = Frame(image.size, _orientation(image))
    return Source(frame, image.info.get("icc_profile"), load or (lambda _: _load(image)))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Base.Orientation, 1))
    except Exception:  # However EXIF is broken, the pixels are still good.
        return 1


def _load(image: Image.Image) -> Raster:
    image.load()
    return Raster(image)


def _load_frugally(image: AvifImageFile | WebPImageFile, file: BinaryIO) -> Raster:
    if image.width * image.height < _HUGE_PIXELS or image.is_animated:
        return _load(image)
    return _load_with_opencv(file)


def _load_with_opencv(file: BinaryIO) -> Raster:
    file.seek(0)
    samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("its pixels cannot be decoded")
    return Raster(samples, bgr=True)


def _needs_low_bytes(image: Image.Image) -> bool:
    """Pillow keeps the high byte of 16-bit colour, which is nearly black for 12-bit data."""
    if image.width * image.height * 6 > _MAX_DEEP_BYTES // 2:
        return False
    return bool(np.max(image.getextrema()) < 64)


_OPENERS: dict[str, Callable[[BinaryIO, int], Source]] = {
    "JPEG": _open_jpeg,
    "PNG": _open_png,
    "TIFF": _open_tiff,
    "WEBP": _open_webp,
    "AVIF": _open_avif,
    "HEIF": _open_heif,
    "GIF": lambda file, _: _source(GifImageFile(file)),
    "BMP": lambda file, _: _source(BmpImageFile(file)),
    "PPM": lambda file, _: _source(PpmImageFile(file)),
}
