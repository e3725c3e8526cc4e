"""Which format a file is in, by its first bytes. Only the formats listed here reach a codec."""

import re
from typing import BinaryIO

from lookalike.api.errors import LookalikeError

# Named as Pillow names them. AVIF comes before HEIF, whose generic brands it may also carry.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "PPM": rb"P[1-6]\s+[#\d]",
}
# What turns up among pictures, or under a picture's name.
_OTHERS = {
    "PostScript or EPS": rb"%!|\xc5\xd0\xd3\xc6",
    "a PDF document": rb"%PDF",
    "a Photoshop document": rb"8BPS",
    "a JPEG XL picture": rb"\xff\x0a|....JXL ",
    "a JPEG 2000 picture": rb"\xff\x4f\xff\x51|....jP  ",
    "a camera's raw file": rb"....ftypcrx |FUJIFILM|IIR[OS]|IIU\0",
    "a video": rb"....(ftyp|moov)|RIFF....AVI |\x1a\x45\xdf\xa3",
    "an archive or an office document": rb"PK\x03\x04|\x1f\x8b|Rar!|7z\xbc\xaf",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a web page, SVG or other markup": rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]",
    "blank at its start, as after a failed copy": rb"\0{16}",
}


def identify(file: BinaryIO) -> str:
    """The format's name. Raises `empty_file` or `not_an_image`."""
    file.seek(0)
    head = file.read(64)
    file.seek(0)
    if not head:
        raise LookalikeError("empty_file", "The file is empty.")
    if format := _match(_SIGNATURES, head):
        return format
    raise LookalikeError(
        "not_an_image",
        f"The file is {_match(_OTHERS, head) or 'not a picture in a known format'}. "
        "Lookalike reads JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC, AVIF and PNM.",
    )


def _match(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, start in signatures.items() if re.match(start, head, re.S)), None)
