"""What every format's opener returns: a header, read before any memory is spent on pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from PIL import Image
from PIL.ExifTags import Base

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding.colour import Profile
from lookalike.vision.decoding.geometry import Frame, Size
from lookalike.vision.decoding.raster import Raster

# From this size on, decoders that fill one array stand in for Pillow's, which hold several copies
# of a WebP or an AVIF, and map the whole of a compressed TIFF.
HUGE_PIXELS = 40_000_000


@dataclass(frozen=True)
class Source:
    """An opened file. `load(n)` decodes it, and may make it up to n times smaller each way."""

    frame: Frame
    profile: Profile
    load: Callable[[int], Raster]

    @classmethod
    def from_pillow(
        cls, image: Image.Image, load: Callable[[int], Raster] | None = None
    ) -> "Source":
        frame = Frame(image.size, orientation(image))
        return cls(frame, image.info.get("icc_profile"), load or (lambda _: Raster(image)))


def orientation(image: Image.Image) -> int:
    try:
        # The PNG class's own method would decode the pixels, and their faults would be lost here.
        return int(Image.Image.getexif(image).get(Base.Orientation, 1))
    except Exception:  # However EXIF is broken, the pixels are still good.
        return 1


def check_size(size: Size, max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise LookalikeError(
            "too_large",
            f"The picture has {size[0]:,} x {size[1]:,} pixels, and the limit is {max_pixels:,}.",
        )


def content(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()
