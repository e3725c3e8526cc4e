"""Converts a program's pictures and values to what the API takes.

NumPy is known by its protocols alone, and Pillow is imported only for a picture in memory.
"""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

from pydantic_core import to_jsonable_python

from lookalike.api.errors import LookalikeError

FilePath = str | os.PathLike[str]

_PNG_MODES = {"1", "L", "LA", "I;16", "P", "RGB", "RGBA"}


class Pixels(Protocol):
    """A PIL image, or an array of shape (rows, columns) or (rows, columns, RGB or RGBA)."""

    @property
    def __array_interface__(self) -> Any: ...


GivenPicture = FilePath | bytes | IO[bytes] | Pixels


@contextmanager
def as_upload(picture: GivenPicture) -> Iterator[tuple[str, IO[bytes] | bytes]]:
    """A name for messages, and content that can be sent more than once."""
    if not isinstance(picture, str | os.PathLike):
        yield "query", _resendable(picture)
        return
    with Path(picture).open("rb") as file:
        yield Path(picture).name.encode(errors="replace").decode(), _resendable(file)


def _resendable(picture: Any) -> IO[bytes] | bytes:
    """Only a plain file is streamed. For one such as gzip's, httpx would send the packed size."""
    on_disk = isinstance(getattr(picture, "raw", None), io.FileIO) and picture.seekable()
    if not on_disk:
        return as_bytes(picture)
    file: IO[bytes] = picture
    file.seek(0)  # This also flushes what has just been saved into it.
    return file


def as_bytes(picture: object) -> bytes:
    """A picture in memory, or all of an open file, as a file's bytes. No detail is lost."""
    if isinstance(picture, bytes | bytearray | memoryview):
        return bytes(picture)
    if isinstance(picture, io.TextIOBase):
        raise _refused("Open the picture's file in binary mode, with 'rb'.")
    if hasattr(picture, "read"):
        file: Any = picture
        # A buffer that a picture has just been saved into is positioned at its end.
        if getattr(file, "seekable", bool)():
            file.seek(0)
        return bytes(file.read())
    return _encoded(picture)


def plain(value: Any) -> Any:
    """A value as JSON holds it. NaN and NaT, which stand for a table's empty cells, become None."""
    if isinstance(value, Mapping):
        return {str(name): plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "shape", None):
        return [plain(member) for member in value]
    if not isinstance(value, str) and str(value) in ("nan", "NaN", "NaT", "<NA>"):
        return None
    if hasattr(value, "dtype"):
        # `item` would turn a time into nanoseconds, and a float32's 0.1 into 0.10000000149.
        if value.dtype.kind == "M":
            return str(value)
        return plain(float(str(value)) if value.dtype.kind == "f" else value.item())
    try:
        return to_jsonable_python(value)
    except ValueError:
        raise _refused(f"A {type(value).__name__} cannot be sent as JSON.") from None


def _encoded(pixels: Any) -> bytes:
    from PIL import Image, ImageOps

    if isinstance(pixels, Image.Image):
        image = ImageOps.exif_transpose(pixels)
    elif not hasattr(pixels, "__array_interface__"):
        raise _refused(
            "A picture is a path, bytes, an open file, a PIL image or a NumPy array, "
            f"not a {type(pixels).__name__}."
        )
    else:
        image = Image.fromarray(_as_uint8(pixels))
    file = io.BytesIO()
    format = "PNG" if image.mode in _PNG_MODES else "TIFF"
    image.save(file, format, compress_level=1, icc_profile=image.info.get("icc_profile"))
    return file.getvalue()


def _as_uint8(array: Any) -> Any:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim not in (2, 3) or array.shape[2:] not in ((), (3,), (4,)):
        raise _refused(
            f"An array has the shape (rows, columns) or (rows, columns, 3 or 4), not {array.shape}."
        )
    if array.dtype.kind in "fb" and array.min() >= 0 and array.max() <= 1:
        return (array * 255.0).round().astype("uint8")
    if array.dtype != "uint8":
        raise _refused(f"An array holds uint8, or floats from 0 to 1. This one has {array.dtype}.")
    return array


def _refused(message: str) -> LookalikeError:
    return LookalikeError("invalid_request", message)
