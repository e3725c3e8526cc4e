"""What a file holds besides the pixels that it shows, and what would be lost with it."""

import hashlib
import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree

import pillow_heif
from PIL import Image
from PIL.ExifTags import IFD, TAGS
from PIL.ImageFile import ImageFile
from PIL.IptcImagePlugin import getiptcinfo
from PIL.JpegImagePlugin import JpegImageFile

from lookalike.vision.decoding import avif
from lookalike.vision.decoding.boxes import boxes

DEPTH = "more than 8 bits for each colour"
_CAMERA, _CAPTION, _FURTHER = "camera data", "a caption or other text", "a further picture or clip"
# EXIF's main directory is also where a TIFF lays out its pixels, so only these tags count there.
_MAIN_TAGS = {
    _CAMERA: "Make|Model|DateTime(Original|Digitized)|Model(Tiepoint|Transformation)Tag",
    _CAPTION: "ImageDescription|DocumentName|Artist|Copyright|Rating|XP.*",
}
_LAYERS_TAG = 37724
# The entries that only say how, when and by which program the file itself was saved: by their
# names, and among comments, which have none, by their whole texts.
_BOOKKEEPING = re.compile(
    r"Exif(Version|Image|Interop)|FlashPixVersion|ColorSpace|Components|CompressedBits|Software$"
    r"|date:(create|modify|timestamp)$|XML:com.adobe.xmp|\{adobe:ns:meta/"
    r"|\{http://ns.adobe.com/xap/1.0/(mm|sType)/|.*\}(about|lang|parseType|format|CreatorTool"
    r"|ModifyDate|MetadataDate|Orientation|.*Resolution.*|Pixel.Dimension|Image(Width|Length))$"
)
_ENCODER_COMMENT = re.compile(r"(Lavc[\d.]+|CREATOR: gd-jpeg .*|Created with GIMP)[\0\s]*")
# Phones hide a position by writing zeros over it.
_BLANK = re.compile(r"(nan|[\0\s0.,:()])*")
# In the index of a HEIF or an AVIF: a gain map, or an auxiliary picture other than transparency.
_AUXILIARY = re.compile(rb"tmap|auxC\0{4}(?!urn:mpeg:(hevc:2015:auxid:1|[\w:]+:alpha))")


def read_extras(data: bytes, format: str) -> dict[str, str]:
    """The kind of each extra in words, by a digest that is equal in any file that has it too."""
    try:
        found = list(_extras(data, format))
    except Exception:  # However metadata is broken, the pixels are still good.
        found = [("metadata that cannot be read", _digest(data))]
    return {_digest(repr(each).encode()) if each[1] else each[0]: each[0] for each in found}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _extras(data: bytes, format: str) -> Iterator[tuple[str, object]]:
    if format in ("HEIF", "AVIF"):
        parts = dict(boxes(memoryview(data)))
        if _AUXILIARY.search(parts.get(b"meta", b"")) or parts.keys() & {b"moov", b"mpvd", b"sefd"}:
            yield _FURTHER, _digest(data)
    if format == "AVIF" and avif.bit_depth(avif.primary_properties(bytearray(data))) > 8:
        yield DEPTH, None
    if format == "HEIF":
        image = Image.Image()
        image.info = {k: v for k, v in pillow_heif.open_heif(data).info.items() if v}
        if image.info["bit_depth"] > 8:
            yield DEPTH, None
    elif format == "JPEG":
        # Opening stops where the coded pixels begin, and they never hold the marker for the end.
        image = JpegImageFile(file := io.BytesIO(data))
        if trailer := file.read().partition(b"\xff\xd9")[2].strip(b"\0\xff\r\n"):
            yield _FURTHER, _digest(trailer)
    else:
        image = Image.open(io.BytesIO(data), formats=[format])
    for kind, name, value in _metadata(image):
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        is_bookkeeping = _BOOKKEEPING.match(name) if name else _ENCODER_COMMENT.fullmatch(text)
        if not (is_bookkeeping or _BLANK.fullmatch(text)):
            yield kind, (name, text.strip("\0 \t\r\n"))


def _metadata(image: Image.Image) -> Iterator[tuple[str, str, object]]:
    """The kind, name and value of each entry in EXIF, XMP, IPTC and comments."""
    exif = image.getexif()
    for kind, wanted in _MAIN_TAGS.items():
        yield from ((kind, TAGS[t], exif[t]) for t in exif if re.fullmatch(wanted, TAGS.get(t, "")))
    for directory in (IFD.Exif, IFD.GPSInfo):
        yield from ((_CAMERA, TAGS.get(t, str(t)), v) for t, v in exif.get_ifd(directory).items())
    yield _FURTHER, "layers", exif.get(_LAYERS_TAG, "")
    yield _CAPTION, "", image.info.get("comment", "")
    yield from ((_CAPTION, name, text) for name, text in getattr(image, "text", {}).items())
    if isinstance(image, ImageFile):
        # Dataset 0 of a record is its version, and record 1 is an envelope.
        datasets = (getiptcinfo(image) or {}).items()
        yield from ((_CAPTION, str(key), v) for key, v in datasets if key[0] > 1 and key[1])
    if packet := image.info.get("xmp"):
        yield from _xmp_values(ElementTree.fromstring(packet.strip(b"\0 \n")))


def _xmp_values(element: ElementTree.Element, name: str = "") -> Iterator[tuple[str, str, object]]:
    """A value may be an attribute or an element. Those in RDF's lists go by the list's name."""
    name = name if "rdf-syntax-ns#}" in element.tag else element.tag
    for each, value in [(name, element.text or ""), *element.attrib.items()]:
        yield _CAPTION, each, value
    for child in element:
        yield from _xmp_values(child, name)
