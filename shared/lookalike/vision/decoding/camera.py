"""When, where and with what a picture was taken. A value that makes no sense is left out."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, BinaryIO
from zoneinfo import ZoneInfo

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.sources.descriptions import decoded, from_tags, position, read_taken

_MAX_NAME_LENGTH = 100
_ISO_6709 = re.compile(r"([+-]\d+(?:\.\d*)?)([+-]\d+(?:\.\d*)?)")
# For each field, the tags of EXIF from the best on. Windows copies its title into the description.
_EXIF_TAGS = {
    "title": (Base.XPTitle,),
    "caption": (Base.XPComment, Base.ImageDescription),
    "keywords": (Base.XPKeywords,),
    "creator": (Base.Artist, Base.XPAuthor),
    "rights": (Base.Copyright,),
}
# For each field, a video's tags from the best on.
_VIDEO_TAGS = {
    "title": ("title", "displayname"),
    "caption": ("description", "comment"),
    "keywords": ("keywords",),
    "creator": ("artist", "author"),
    "rights": ("copyright",),
}


def from_exif_bytes(find: Callable[[], bytes | None]) -> FileDetails:
    def read() -> Image.Exif:
        exif = Image.Exif()
        exif.load(find() or b"")
        return exif

    return from_exif(read)


def from_tiff(file: BinaryIO) -> FileDetails:
    return from_exif(lambda: tiff_directory(file))


def tiff_directory(file: BinaryIO) -> Image.Exif:
    """The tags of a TIFF's first page. Most raw files are laid out in the same way."""
    exif = Image.Exif()
    file.seek(0)
    exif.load_from_fp(file)
    return exif


def from_exif(read: Callable[[], Image.Exif], *, unedited: bool = False) -> FileDetails:
    """The time of the last change counts only in an `unedited` file, as editors set it."""
    fields = [Base.DateTimeOriginal, Base.DateTimeDigitized] + [Base.DateTime] * unedited
    main = read_tags(read, [Base.Make, Base.Model, *fields])
    shot = read_tags(lambda: read().get_ifd(IFD.Exif), fields)
    place = read_tags(lambda: read().get_ifd(IFD.GPSInfo), GPS)
    said = {name: _exif_text(read, tags) for name, tags in _EXIF_TAGS.items()}
    times = map((main | shot).get, fields)
    return _details(
        next(filter(None, map(_time, times)), None),
        main.get(Base.Make),
        main.get(Base.Model),
        _degrees(place.get(GPS.GPSLatitude), place.get(GPS.GPSLatitudeRef)),
        _degrees(place.get(GPS.GPSLongitude), place.get(GPS.GPSLongitudeRef)),
    ).overlaid(from_tags(said, []))


def _exif_text(read: Callable[[], Image.Exif], tags: Iterable[int]) -> str:
    """The first that has a text. Pillow gives Windows' tags as bytes, and others as Latin-1."""
    for value in read_tags(read, tags).values():
        if isinstance(value, bytes):
            text = value.decode("utf-16-le", "replace").partition("\0")[0]
        else:
            text = decoded(value.encode("latin-1", "replace")) if isinstance(value, str) else ""
        if text := text.replace("\0", " ").strip():
            return text
    return ""


def from_video_tags(tags: Mapping[str, str], notes: list[str]) -> FileDetails:
    """Makers prefix the same names in their own ways: `com.apple.quicktime.make`."""
    named = {re.sub(r"^com\.(apple\.quicktime|android)\.", "", k.lower()): tags[k] for k in tags}
    place = _ISO_6709.match(named.get("location.iso6709") or named.get("location", ""))
    latitude, longitude = map(float, place.groups()) if place else (math.nan, math.nan)
    make, model = named.get("make") or named.get("manufacturer"), named.get("model")
    # The first two go by the camera's clock. Most cameras give only the last, which is in UTC.
    local, dated, utc = (_time(named.get(key)) for key in ("creationdate", "date", "creation_time"))
    said = {name: next(filter(None, map(named.get, k)), "") for name, k in _VIDEO_TAGS.items()}
    found = _details(local or dated or utc, make, model, latitude, longitude)
    found = found.overlaid(from_tags(said, notes))
    if utc and not (local or dated) and (zone := _zone(named, found)):
        with suppress(OverflowError):
            taken = utc.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None)
            return found.model_copy(update={"taken": taken})
    return found


def _zone(tags: Mapping[str, str], found: FileDetails) -> tzinfo | None:
    """The camera's time zone: from a tag, or else from its position."""
    for offset in (tags[key] for key in tags if key.endswith("utc_offset")):
        with suppress(ValueError):
            return datetime.strptime(offset, "%z").tzinfo
    if found.latitude is None or found.longitude is None:
        return None
    from tzfpy import get_tz  # Its map takes memory, which few processes need to spend.

    with suppress(KeyError, ValueError):  # The system may not know a new zone's name.
        return ZoneInfo(get_tz(found.longitude, found.latitude))
    return None


def read_tags(read: Callable[[], Mapping[int, Any]], wanted: Iterable[int]) -> dict[int, Any]:
    """Only the `wanted` tags: Pillow converts each that is read, and some in a DNG are huge."""
    try:
        tags = read()
        return {tag: tags[tag] for tag in wanted if tag in tags}
    except LookalikeError:
        raise
    except Exception:  # However EXIF is broken, the pixels are still good.
        return {}


def _details(
    taken: datetime | None, make: object, model: object, latitude: float, longitude: float
) -> FileDetails:
    place = position(latitude, longitude)
    return FileDetails(taken=taken, make=_text(make), model=_text(model), **place)


def _text(value: object) -> str | None:
    text = value.partition("\0")[0] if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, text)).strip()[:_MAX_NAME_LENGTH] or None


def _time(value: object) -> datetime | None:
    """Only a full date. A video's year is that of its release, and a camera's zeros are blanks."""
    taken = read_taken(_text(value) or "")
    return taken if isinstance(taken, datetime) else None


def _degrees(sexagesimal: Any, side: object) -> float:
    """Degrees, minutes and seconds as signed degrees, or NaN if they cannot be read."""
    try:
        whole, *rest = map(float, sexagesimal)
        # Receivers that give decimal minutes write the seconds as 0/0, which reads as NaN.
        degrees = whole + sum(n / 60**place for place, n in enumerate(rest, 1) if not math.isnan(n))
    except (TypeError, ValueError, OverflowError, ZeroDivisionError):
        return math.nan
    return -abs(degrees) if _text(side) in ("S", "W") else degrees
