"""When, where and with what a picture was taken. A value that makes no sense is left out."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails

_MAX_NAME_LENGTH = 100
# What a clock that was never set says: the start of QuickTime's time, and of Unix's.
_UNSET = (datetime(1904, 1, 1), datetime(1970, 1, 1))


def from_image(image: Image.Image) -> FileDetails:
    return from_exif(image.getexif)


def from_exif_bytes(data: bytes | None) -> FileDetails:
    def read() -> Image.Exif:
        exif = Image.Exif()
        exif.load(data or b"")
        return exif

    return from_exif(read)


def from_tiff(file: BinaryIO) -> FileDetails:
    """Of a TIFF's first page. Most raw files are laid out in the same way."""

    def read() -> Image.Exif:
        exif = Image.Exif()
        file.seek(0)
        exif.load_from_fp(file)
        return exif

    return from_exif(read)


def from_exif(read: Callable[[], Image.Exif]) -> FileDetails:
    main = _tags(read)
    shot, place = (
        _tags(lambda: read().get_ifd(IFD.Exif)),
        _tags(lambda: read().get_ifd(IFD.GPSInfo)),
    )
    # The main directory's DateTime is left aside: every editor sets it when it saves.
    times = ((main | shot).get(tag) for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized))
    return _details(
        next(filter(None, map(_time, times)), None),
        main.get(Base.Make),
        main.get(Base.Model),
        _degrees(place.get(GPS.GPSLatitude), place.get(GPS.GPSLatitudeRef)),
        _degrees(place.get(GPS.GPSLongitude), place.get(GPS.GPSLongitudeRef)),
    )


def _tags(read: Callable[[], Mapping[int, Any]]) -> dict[int, Any]:
    try:
        return dict(read())
    except LookalikeError:
        raise
    except Exception:  # However EXIF is broken, the pixels are still good.
        return {}


def _details(
    taken: datetime | None, make: object, model: object, latitude: float, longitude: float
) -> FileDetails:
    # A receiver with no fix writes zeros.
    placed = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return FileDetails(
        taken=taken,
        make=_text(make),
        model=_text(model),
        latitude=round(latitude, 7) if placed else None,
        longitude=round(longitude, 7) if placed else None,
    )


def _text(value: object) -> str | None:
    text = value.partition("\0")[0] if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, text)).strip()[:_MAX_NAME_LENGTH] or None


def _time(value: object) -> datetime | None:
    """From `2019:06:29 12:30:00` or ISO 8601, as the clock read, whatever its zone."""
    with suppress(ValueError):
        time = datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", _text(value) or ""))
        time = time.replace(tzinfo=None, microsecond=0)
        return None if time in _UNSET else time
    return None


def _degrees(sexagesimal: Any, side: object) -> float:
    """NaN where there are none."""
    try:
        degrees = sum(float(number) / 60**place for place, number in enumerate(sexagesimal))
    except (TypeError, ValueError, OverflowError, ZeroDivisionError):
        return math.nan
    return -abs(degrees) if _text(side) in ("S", "W") else degrees
