"""Camera raw files, through LibRaw: by the camera's own preview, or else developed."""

import io
from contextlib import suppress
from typing import BinaryIO

import rawpy
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.geometry import Frame, Size
from lookalike.vision.decoding.jpeg import read_jpeg
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, content

# EXIF's orientations, by LibRaw's `flip`.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
# A preview is used if it has this share of the width that is wanted, and nearly the sensor's shape.
_MIN_WIDTH_SHARE, _SHAPE_TOLERANCE = 0.75, 0.04


def open_raw(file: BinaryIO, limits: Limits) -> Container:
    data = content(file)

    def reopen() -> rawpy.RawPy:
        """LibRaw can crash if it is asked for the preview after the sensor's data."""
        return rawpy.imread(io.BytesIO(data))

    with reopen() as raw:
        sizes, preview = raw.sizes, _preview(raw)
    size = round(sizes.width * sizes.pixel_aspect), sizes.height
    if preview:
        limits.check_size(preview.size)

    notes: list[str] = []

    def from_preview(reduction: int) -> Raster:
        assert preview
        if not isinstance(preview, JpegImageFile):
            return Raster(preview)
        jpeg = io.BytesIO(preview.info["file"])
        return Raster(read_jpeg(jpeg, max(1, round(reduction * preview.width / size[0])), notes))

    def load(reduction: int) -> Raster:
        if preview and _is_good_enough(preview.size, size, reduction):
            return from_preview(reduction)
        try:
            with reopen() as raw:
                half = reduction > 1
                pixels = raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
                return Raster(pixels.squeeze().copy())  # A monochrome sensor gives one channel.
        except rawpy.LibRawError:  # The newest cameras pack their data in ways that it cannot read.
            if preview:
                notes.append("The sensor's data could not be read, only the camera's preview.")
                return from_preview(reduction)
            raise

    def details() -> FileDetails:
        own = camera.from_tiff(io.BytesIO(data)).model_dump(exclude_none=True)
        # LibRaw gives a preview that has no EXIF what it knows, with the time in another field.
        found = camera.from_exif(preview.getexif, unedited=True) if preview else FileDetails()
        return found.model_copy(update=own)

    source = Source(Frame(size, _ORIENTATIONS[sizes.flip % 8]), None, load)
    return Container(lambda _: iter([source]), details, holds_more=True, notes=notes)


def _preview(raw: rawpy.RawPy) -> Image.Image | None:
    """The largest preview that the camera has embedded."""
    with suppress(rawpy.LibRawError, NotImplementedError, SyntaxError):
        data = raw.extract_thumb().data
        if not isinstance(data, bytes):
            return Image.fromarray(data.squeeze()).copy()
        image = JpegImageFile(io.BytesIO(data))
        image.info["file"] = data
        return image
    return None


def _is_good_enough(preview: Size, sensor: Size, reduction: int) -> bool:
    across, down = preview[0] / sensor[0], preview[1] / sensor[1]
    return across * reduction >= _MIN_WIDTH_SHARE and abs(across / down - 1) <= _SHAPE_TOLERANCE
