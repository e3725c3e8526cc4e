"""What an AVIF file says about its picture that Pillow does not pass on: crop and colour space."""

import struct

from lookalike.vision.decoding.boxes import boxes
from lookalike.vision.decoding.colour import CodePoints
from lookalike.vision.decoding.geometry import Rectangle, Size

Properties = list[tuple[bytes, memoryview]]
"""The type and content of ISO/IEC 14496-12 boxes."""


def primary_properties(data: bytearray) -> Properties:
    """The properties of the primary item. A bare image sequence has none."""
    meta = _meta(data)
    if b"pitm" not in meta or b"iprp" not in meta:
        return []
    primary = int.from_bytes(meta[b"pitm"][4:])
    found = dict(boxes(meta[b"iprp"]))
    properties = list(boxes(found[b"ipco"]))
    return [properties[number - 1] for number in _associations(found[b"ipma"], primary) if number]


def hide_exif(data: bytearray) -> None:
    """Rename the EXIF item, in place.

    libavif and Pillow refuse a file for its broken EXIF, and orientation is not kept there.
    """
    if items := _meta(data).get(b"iinf"):
        items[:] = bytes(items).replace(b"Exif", b"skip")


def crop(properties: Properties, size: Size) -> Rectangle | None:
    """The clean aperture: a width, a height and its centre's offset, each as a fraction."""
    aperture = dict(properties).get(b"clap")
    if aperture is None:
        return None
    numbers = struct.unpack_from(">8i", aperture)
    if 0 in numbers[1::2]:
        return None
    width, height, x, y = (a / b for a, b in zip(numbers[::2], numbers[1::2], strict=True))
    left, top = int(x + (size[0] - width) / 2), int(y + (size[1] - height) / 2)
    right, bottom = left + round(width), top + round(height)
    fits = 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
    return Rectangle(left, top, right, bottom) if fits else None


def bit_depth(properties: Properties) -> int:
    """Bits per sample. Early encoders do not always say, and then it counts as 10."""
    channels = dict(properties).get(b"pixi")
    return channels[5] if channels else 10


def code_points(properties: Properties) -> CodePoints | None:
    for kind, content in properties:
        if kind == b"colr" and bytes(content[:4]) == b"nclx":
            return CodePoints(*struct.unpack_from(">HH", content, 4))
    return None


def _meta(data: bytearray) -> dict[bytes, memoryview]:
    for kind, content in boxes(memoryview(data)):
        if kind == b"meta":
            return dict(boxes(content[4:]))  # After a version and flags.
    return {}


def _associations(table: memoryview, item: int) -> list[int]:
    """The numbers, from 1, of an item's properties. Each has a flag in its top bit."""
    item_bytes = 4 if table[0] else 2
    code, width, mask = ("H", 2, 0x7FFF) if table[3] & 1 else ("B", 1, 0x7F)
    at = 8
    while at + item_bytes < len(table):
        owner, count = int.from_bytes(table[at : at + item_bytes]), table[at + item_bytes]
        at += item_bytes + 1
        if owner == item:
            return [number & mask for number in struct.unpack_from(f">{count}{code}", table, at)]
        at += count * width
    return []
