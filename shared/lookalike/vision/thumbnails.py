"""Small previews, which people look at and verification reads back."""

import io

import cv2
import numpy as np
from PIL import Image

from lookalike.vision.picture import Picture

THUMBNAIL_SIDE = 384
QUALITY = 80


def shrunk_to_thumbnail(picture: Picture) -> Picture:
    return picture.resized(min(picture.side, THUMBNAIL_SIDE))


def make_thumbnail(picture: Picture) -> bytes:
    """A JPEG of the picture, with no metadata, at most THUMBNAIL_SIDE on its longer side."""
    file = io.BytesIO()
    Image.fromarray(shrunk_to_thumbnail(picture).pixels).save(file, "JPEG", quality=QUALITY)
    return file.getvalue()


def open_thumbnail(data: bytes, width: int, height: int) -> Picture:
    """A thumbnail as a view of its whole upright original, which is `width` by `height`."""
    check_thumbnail(data)
    # OpenCV takes half of Pillow's time to get the same pixels into an array.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise ValueError("it cannot be decoded")
    return Picture(pixels, width, height, (0, 0, width, height), "JPEG")


def check_thumbnail(data: bytes) -> None:
    """Raise if it is no JPEG or is cut short. It is not decoded."""
    if not (data.startswith(b"\xff\xd8") and b"\xff\xd9" in data[-64:]):
        raise ValueError("it is not a whole JPEG")
