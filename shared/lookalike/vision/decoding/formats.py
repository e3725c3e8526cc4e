"""Which format a file is in, by its first bytes. Only the formats listed here reach a codec."""

import re
from typing import BinaryIO

from PIL.ExifTags import Base

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding import camera

_HEAD_BYTES = 1024
# A colour filter array, and linear raw data.
_SENSOR_COLOURS = (32803, 34892)

# The first that fits counts. AVIF, HEIF and Canon's raw files are laid out as MP4 is, and may carry
# each other's generic brands.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "RAW": rb"....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|II\x1a\0\0\0HEAPCCDR|\0MRM|FOVb"
    rb"|II\*\0....(CR\x02|IIII.waR)",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "PPM": rb"P[1-6]\s+[#\d]",
    "JXL": rb"\xff\x0a|....JXL ",
    "JPEG2000": rb"\xff\x4f\xff\x51|....jP  ",
    "PSD": rb"8BPS",
    "MOV": rb"....ftypqt  |(?=.{0,3}[^\t-~])....(moov|mdat|wide|free|skip)",
    "MP4": rb"....ftyp",
    "WEBM": rb"\x1a\x45\xdf\xa3.{1,64}\x42\x82.{1,8}webm",
    "MKV": rb"\x1a\x45\xdf\xa3",
    "AVI": rb"RIFF....AVI ",
    "MPEG": rb"\0\0\x01\xba",
    "MPEGTS": rb"(G.{187}){3}G|(....G.{187}){3}....G",
    "WMV": rb"0&\xb2u\x8ef\xcf\x11",
    "FLV": rb"FLV\x01",
    "OGG": rb"OggS",
    "PDF": rb"%PDF-",
}
# What turns up among pictures, or under a picture's name.
_OTHERS = {
    "PostScript or EPS": rb"%!|\xc5\xd0\xd3\xc6",
    "an archive or an office document": rb"PK\x03\x04|\x1f\x8b|Rar!|7z\xbc\xaf|.{257}ustar",
    "a Git LFS pointer": rb"version https://git-lfs",
    # No page begins with <b> or <br>, but PHP's warnings do, in front of a PDF.
    "a web page, SVG or other markup": rb"(\xef\xbb\xbf)?\s*<(?!br?\b)[!?a-zA-Z]",
    "blank at its start, as after a failed copy": rb"\0{16}",
}


def identify(file: BinaryIO) -> str:
    """The format's name. Raises `empty_file` or `not_an_image`."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if not head:
        raise LookalikeError("empty_file", "The file is empty.")
    if format := _match(_SIGNATURES, head):
        return "RAW" if format == "TIFF" and _holds_sensor_data(file) else format
    # Viewers pass over what a server or a mailer has put in front of a PDF.
    if not (other := _match(_OTHERS, head)) and b"%PDF-" in head:
        return "PDF"
    raise LookalikeError(
        "not_an_image",
        f"The file is {other or 'not a picture in a known format'}. "
        "Lookalike reads JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC, AVIF, PNM, JPEG XL, JPEG 2000, "
        "PSD, camera raw files, PDF and video.",
    )


def _holds_sensor_data(file: BinaryIO) -> bool:
    """Most raw files are TIFFs. Their first picture is that data, or a camera's thumbnail."""
    kind = Base.NewSubfileType, Base.ImageWidth, Base.PhotometricInterpretation
    wanted = *kind, Base.DNGVersion, Base.Make, Base.SubIFDs
    tags = camera.read_tags(lambda: camera.tiff_directory(file), wanted)
    is_thumbnail = tags.get(Base.NewSubfileType) == 1 or Base.ImageWidth not in tags
    return (
        Base.DNGVersion in tags
        or tags.get(Base.PhotometricInterpretation) in _SENSOR_COLOURS
        or (is_thumbnail and Base.Make in tags and Base.SubIFDs in tags)
    )


def _match(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, start in signatures.items() if re.match(start, head, re.S)), None)
