"""The XMP and IPTC within a file."""

import io
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO

import imagecodecs
import pillow_heif
import pypdfium2
from PIL.AvifImagePlugin import AvifImageFile
from PIL.IptcImagePlugin import getiptcinfo
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Description
from lookalike.sources.descriptions import MAX_BYTES, decoded, from_tags, from_texts, from_xmp
from lookalike.vision.decoding.boxes import boxes

_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {
    "JPEG": JpegImageFile,
    "TIFF": TiffImageFile,
    "PNG": PngImageFile,
    "WEBP": WebPImageFile,
    "AVIF": AvifImageFile,
    "HEIF": pillow_heif.open_heif,
}
# Where no library gives the packet, it is found by its tags, as XMP is designed to be. It lies
# before the pixels or after them.
_SCANNED = ("PNG", "TIFF", "GIF", "JPEG2000", "JXL", "PSD", "RAW", "MP4", "MOV", "AVI")
_START, _END = b"<x:xmpmeta", b"</x:xmpmeta>"
_SCAN_BYTES = 1 << 20
# The numbers of IPTC's record 2.
_DATASETS = {
    105: "title",
    5: "title",
    120: "caption",
    25: "keywords",
    80: "creator",
    116: "rights",
    90: "city",
    95: "region",
    101: "country",
    55: "taken",
    60: "time",
}
_PDF_KEYS = {"Title": "title", "Subject": "caption", "Author": "creator", "Keywords": "keywords"}


def read_embedded(file: BinaryIO, format: str, notes: list[str]) -> list[Description]:
    """A later one overrules an earlier one. `notes` gets a sentence for what cannot be read."""
    place, found = file.tell(), []
    image = _reopened(file, format)
    readers = {"IPTC": partial(_iptc, image), "XMP": partial(_xmp, file, format, image)}
    for kind, read in ({"title": partial(_pdf, file)} if format == "PDF" else readers).items():
        try:
            found.append(read(notes))
        except LookalikeError:
            raise
        except Exception as error:  # However it is broken, the pixels are still good.
            notes.append(f"The file's {kind} was not read: {str(error).rstrip('.')}.")
    file.seek(place)
    keywords = [word for each in reversed(found) for word in each.keywords or ()]
    return [*found, from_texts({"keywords": keywords}, notes)]


def _reopened(file: BinaryIO, format: str) -> Any:
    file.seek(0)
    try:
        return _OPENERS[format](file)
    except LookalikeError:
        raise
    except Exception:  # Some files have pixels that only another library reads.
        return None


def _xmp(file: BinaryIO, format: str, image: Any, notes: list[str]) -> Description:
    packet = image and image.info.get("xmp")
    if not packet and format == "JXL":
        packet = _compressed_packet(file)
    if not packet and format in _SCANNED:
        packet = _scanned_packet(file)
    packet = packet.encode() if isinstance(packet, str) else packet
    return from_xmp(bytes(packet), notes) if packet else Description()


def _compressed_packet(file: BinaryIO) -> bytes | None:
    file.seek(0)
    for kind, body in boxes(memoryview(file.read())):
        if kind == b"brob" and bytes(body[:4]) == b"xml ":
            return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=MAX_BYTES))
    return None


def _scanned_packet(file: BinaryIO) -> bytes | None:
    for start in (0, max(0, file.seek(0, io.SEEK_END) - _SCAN_BYTES)):
        file.seek(start)
        if (at := file.read(_SCAN_BYTES).find(_START)) >= 0:
            file.seek(start + at)
            return b"".join(file.read(MAX_BYTES + 1).partition(_END)[:2])
    return None


def _iptc(image: Any, notes: list[str]) -> Description:
    found, texts = getiptcinfo(image) or {}, {}
    for number, name in _DATASETS.items():
        if values := found.get((2, number)):
            texts[name] = [decoded(v) for v in (values if isinstance(values, list) else [values])]
    if (time := texts.pop("time", None)) and "taken" in texts:
        texts["taken"] = [f"{texts['taken'][0]}T{time[0]}"]
    return from_texts(texts, notes)


def _pdf(file: BinaryIO, notes: list[str]) -> Description:
    with closing(pypdfium2.PdfDocument(file)) as document:
        tags = {name: document.get_metadata_value(key) for key, name in _PDF_KEYS.items()}
    return from_tags(tags, notes)
