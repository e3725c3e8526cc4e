"""Titles, captions, dates and places from XMP and from Google Takeout's JSON.

A value that makes no sense is left out. A reader raises ValueError for what it cannot read at all.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, ParseError, SubElement, TreeBuilder, XMLParser, tostring

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from lookalike.schemas import MAX_NAME_LENGTH, MAX_NAMES, MAX_TEXT_LENGTH, Description, Sidecar

MAX_BYTES = 4 << 20
"""Of an XMP packet or a sidecar."""

Texts = Mapping[str, Sequence[str]]
"""By the fields of a `Description`."""

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DC, _EXIF = "{http://purl.org/dc/elements/1.1/}", "{http://ns.adobe.com/exif/1.0/}"
_PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_MWG = "{http://www.metadataworkinggroup.com/schemas/regions/}"
_WINDOWS = "{http://ns.microsoft.com/photo/1.2/"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# For each field, its properties from the best on. A second name is one within the first.
_PROPERTIES = {
    "title": [f"{_DC}title", f"{_PHOTOSHOP}Headline"],
    "caption": [f"{_DC}description"],
    "keywords": [f"{_DC}subject"],
    "people": [
        f"{_IPTC}PersonInImage",
        f"{_MWG}Regions {_MWG}Name",
        f"{_WINDOWS}}}RegionInfo {_WINDOWS}t/Region#}}PersonDisplayName",
    ],
    "creator": [f"{_DC}creator"],
    "rights": [f"{_DC}rights"],
    "rating": ["{http://ns.adobe.com/xap/1.0/}Rating"],
    "taken": [f"{_PHOTOSHOP}DateCreated", f"{_EXIF}DateTimeOriginal"],
    "latitude": [f"{_EXIF}GPSLatitude"],
    "longitude": [f"{_EXIF}GPSLongitude"],
    "city": [f"{_PHOTOSHOP}City", f"{_IPTC}LocationShown {_IPTC}City"],
    "region": [f"{_PHOTOSHOP}State", f"{_IPTC}LocationShown {_IPTC}ProvinceState"],
    "country": [f"{_PHOTOSHOP}Country", f"{_IPTC}LocationShown {_IPTC}CountryName"],
}
_PACKET = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n{}\n<?xpacket end="w"?>\n'
_LISTS = {"keywords": "Bag", "people": "Bag", "creator": "Seq"}
_LISTS |= dict.fromkeys(["title", "caption", "rights"], "Alt")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What cameras write where a caption belongs.
_STOCK = re.compile(
    r"[A-Z ]*DIGITAL CAMERA|SONY DSC|SAMSUNG( CAMERA PICTURES)?|<.*Samsung.*>|DCIM[\\/].*"
    r"|(?i:exif_jpeg_\w+)|default"
)
# What a clock that was never set says: the start of QuickTime's time, and of Unix's.
_UNSET = (datetime(1904, 1, 1), datetime(1970, 1, 1))
_YEARS = range(1826, 3000)  # From the first photograph on.


def from_texts(texts: Texts, notes: list[str]) -> Description:
    """`notes` gets a sentence for each field that had to be cut."""
    found: dict[str, Any] = {}
    for name, given in texts.items():
        lines = ("\n".join(text.splitlines()) for text in given)
        cleaned = (_UNPRINTABLE.sub("", text).strip() for text in lines)
        if name in ("title", "caption"):
            cleaned = (text for text in cleaned if not _STOCK.fullmatch(text[:MAX_NAME_LENGTH]))
        if not (values := list(dict.fromkeys(filter(None, cleaned)))):
            continue
        if name in ("keywords", "people"):
            whole: Sequence[str] = values
            found[name] = [value[:MAX_NAME_LENGTH] for value in values[:MAX_NAMES]]
            limit = f"{MAX_NAMES} entries of {MAX_NAME_LENGTH}"
        else:
            whole = "; ".join(values) if name == "creator" else values[0]
            found[name], limit = whole[:MAX_TEXT_LENGTH], f"{MAX_TEXT_LENGTH:,}"
        if found[name] != whole:
            notes.append(f"file.{name} was cut to the limit of {limit} characters.")
    rating = re.fullmatch(r"(-1|[0-5])(\.\d*)?", found.get("rating", ""))
    found |= {"rating": rating and int(rating[1]), "taken": read_taken(found.get("taken", ""))}
    found |= position(*(_degrees(found.get(name, "")) for name in ("latitude", "longitude")))
    return Description(**found)


def from_tags(tags: Mapping[str, str], notes: list[str]) -> Description:
    """For formats whose keywords are one text."""
    texts = {name: re.split("[,;]", t) if name == "keywords" else [t] for name, t in tags.items()}
    return from_texts(texts, notes)


def decoded(value: bytes | None) -> str:
    """Many programs write UTF-8 into IPTC and EXIF, and do not mark it."""
    try:
        return (value or b"").decode()
    except UnicodeDecodeError:
        return (value or b"").decode("cp1252", "replace")


def read_taken(text: str) -> datetime | str | None:
    """From `2019:06:29 12:30:00` or ISO 8601, as the clock read, whatever its zone.

    A date with no day stays a text, `1950` or `1950-06`. IPTC writes these as `19500600`.
    """
    if not (date := re.match(r"(\d{4})(?:[-:]?(\d\d)(?:[-:]?(\d\d))?)?", text)):
        return None
    year, month, day = map(int, date.groups("0"))
    try:
        time = datetime.fromisoformat(
            f"{year:04}-{month or 1:02}-{day or 1:02}{text[date.end() :]}"
        )
    except ValueError:
        return None
    if year not in _YEARS:
        return None
    if not (month and day):
        return f"{time:%Y-%m}" if month else str(year)
    time = time.replace(tzinfo=None, microsecond=0)
    return None if time in _UNSET else time


def position(latitude: float, longitude: float) -> dict[str, Any]:
    # A receiver with no fix writes zeros.
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
        return {"latitude": round(latitude, 7), "longitude": round(longitude, 7)}
    return {"latitude": None, "longitude": None}


def _degrees(text: str) -> float:
    """From `48,51.5N`, `48,51,30N` or `48.858`. NaN if it cannot be read."""
    with suppress(ValueError):
        parts = map(float, text.rstrip("NSEW").split(",", 2))
        degrees = sum(number / 60**place for place, number in enumerate(parts))
        return -abs(degrees) if text.endswith(("S", "W")) else degrees
    return math.nan


def from_xmp(packet: bytes, notes: list[str]) -> Description:
    check_length(packet)
    # A packet within a file is often padded with zeros. In UTF-16, they are part of the text.
    packet = packet if b"\0" in packet[:4] else packet.strip(b"\0 \t\r\n")
    parser = XMLParser(target=_WithoutEntities())
    try:
        parser.feed(packet)
        root = next(parser.close().iter(f"{_RDF}RDF"), None)
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    if root is None:
        raise ValueError("it is XML, but not XMP")
    texts = {
        name: next(filter(any, (list(_property(root, *path.split())) for path in paths)), [])
        for name, paths in _PROPERTIES.items()
    }
    for name in ("latitude", "longitude"):  # Apple's Photos gives the hemisphere apart.
        side = next(_property(root, f"{_PROPERTIES[name][0]}Ref"), "")
        texts[name] = [text + side for text in texts[name]]
    return from_texts(texts, notes)


def check_length(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is longer than the limit of {MAX_BYTES:,} bytes")


class _WithoutEntities(TreeBuilder):
    """XMP has none, and they could make a short packet fill the memory."""

    def doctype(self, *_: object) -> NoReturn:
        raise ValueError("XMP may have no DOCTYPE")


def _property(root: Element, name: str, within: str = "") -> Iterator[str]:
    """Only the file's own: deeper down, the same names describe the files it was made from."""
    holders = list(root)
    if within:
        holders, name = [e for each in root.iterfind(f"*/{name}") for e in each.iter()], within
    for holder in holders:
        if name in holder.attrib:
            yield holder.attrib[name]
        for element in holder.iterfind(name):
            items = element.findall(f"*/{_RDF}li") or [element]
            items.sort(key=lambda item: item.get(_LANGUAGE) != "x-default")
            yield from (item.text or "" for item in items)


def as_xmp(description: Description) -> bytes:
    """A sidecar that `from_xmp` and other programs read."""
    # Other programs know XMP by its first bytes, and so need this very prefix.
    root = Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/", "x:xmptk": "Lookalike"})
    about = SubElement(SubElement(root, f"{_RDF}RDF"), f"{_RDF}Description", {f"{_RDF}about": ""})
    values = description.model_dump(mode="json", include=set(_PROPERTIES), exclude_none=True)
    for name, value in values.items():
        element = SubElement(about, _PROPERTIES[name][0])
        if kind := _LISTS.get(name):
            holder = SubElement(element, f"{_RDF}{kind}")
            language = {_LANGUAGE: "x-default"} if kind == "Alt" else {}
            for text in value if kind == "Bag" else [value]:
                SubElement(holder, f"{_RDF}li", language).text = text
        elif sides := {"latitude": "NS", "longitude": "EW"}.get(name):
            element.text = f"{int(abs(value))},{abs(value) % 1 * 60:.8f}{sides[value < 0]}"
        else:
            element.text = str(value)
    return _PACKET.format(tostring(root, "unicode")).encode()


def is_own_xmp(packet: bytes) -> bool:
    """Whether `as_xmp` wrote it. A program that saves a packet puts its own name there."""
    return b'xmptk="Lookalike"' in packet


class _Takeout(BaseModel):
    """Its `title` is only the file's name."""

    title: str = ""
    description: str = ""
    photoTakenTime: dict[str, str | int]
    geoData: dict[str, object] = {}
    people: list[dict[str, str]] = []


def from_takeout(content: bytes, notes: list[str]) -> Description | None:
    """None for any other JSON. The time is in UTC."""
    check_length(content)
    try:
        found = from_json(content.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"it is not well-formed JSON ({error})") from None
    if not (isinstance(found, dict) and "photoTakenTime" in found):
        return None
    try:
        photo = _Takeout(**{name: value for name, value in found.items() if value is not None})
    except ValidationError as error:
        raise ValueError(f"its {error.errors()[0]['loc'][0]} is not as Google writes it") from None
    known = position(*(_degrees(str(photo.geoData.get(n))) for n in ("latitude", "longitude")))
    with suppress(ValueError, OverflowError, OSError):
        if seconds := int(photo.photoTakenTime.get("timestamp", 0)):
            known["taken"] = datetime.fromtimestamp(seconds, UTC)
    texts = {"caption": [photo.description], "people": [p.get("name", "") for p in photo.people]}
    said = vars(from_texts(texts, notes)) | known
    return Sidecar(name="", picture=photo.title[:MAX_TEXT_LENGTH] or None, **said)
