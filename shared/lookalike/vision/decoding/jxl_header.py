"""The header of a JPEG XL stream, by ISO/IEC 18181-1. The codec passes none of it on."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from lookalike.vision.decoding.colour import LINEAR, SRGB, CodePoints
from lookalike.vision.decoding.geometry import Frame, Size

# The shapes that a header may name in place of a width.
_RATIOS = [Fraction(ratio) for ratio in ("1", "6/5", "4/3", "3/2", "16/9", "5/4", "2")]
_ENUM = (0, 0), (1, 0), (2, 4), (18, 6)
_ALPHA, _GREY, _CUSTOM = 0, 1, 2
# JPEG XL names P3 by the number that H.273 keeps for its cinema form.
_CINEMA_P3, _DISPLAY_P3 = 11, 12


class Header(NamedTuple):
    frame: Frame
    is_animated: bool = False
    depth: int = 16
    """The most bits that a sample has."""
    colours: CodePoints = SRGB
    """Of the samples that the codec gives."""


@dataclass
class _Bits:
    """Read from the least significant on."""

    rest: int

    def take(self, count: int) -> int:
        self.rest, taken = divmod(self.rest, 1 << count)
        return taken

    def number(self, *forms: tuple[int, int]) -> int:
        """Two bits choose among four forms, each a least value and a count of bits to add to it."""
        least, count = forms[self.take(2)]
        return least + self.take(count)


def read_header(head: bytes) -> Header:
    bits = _Bits(int.from_bytes(head, "little"))
    frame, is_animated = Frame(_size(bits)), False
    if bits.take(1):  # All fields have their defaults.
        return Header(frame)
    if bits.take(1):
        frame = Frame(frame.size, orientation=bits.take(3) + 1)
        if bits.take(1):  # A size to show it at.
            _size(bits)
        if bits.take(1):  # A preview's height, and then its shape or else its width.
            counts = (0, 0, 5, 9) if bits.take(1) else (6, 8, 10, 12)
            bits.take(counts[bits.take(2)])
            if not bits.take(3):
                bits.take(counts[bits.take(2)])
        if is_animated := bool(bits.take(1)):  # Its rate as a fraction, its loops, and a flag.
            bits.number((100, 0), (1000, 0), (1, 10), (1, 30))
            bits.number((1, 0), (1001, 0), (1, 8), (1, 10))
            bits.take((0, 3, 16, 32)[bits.take(2)] + 1)
    depth = _depth(bits)
    bits.take(1)
    for _ in range(bits.number((0, 0), (1, 0), (2, 4), (1, 12))):  # The extra channels.
        if not bits.take(1):
            if bits.number(*_ENUM) != _ALPHA:
                return Header(frame, is_animated, depth)
            _depth(bits)
            bits.number((0, 0), (3, 0), (4, 0), (1, 3))
            bits.take(8 * bits.number((0, 0), (0, 4), (16, 5), (48, 10)) + 1)  # A name and a flag.
    return Header(frame, is_animated, depth, _colours(bits))


def _size(bits: _Bits) -> Size:
    is_small = bits.take(1)

    def length() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.take((9, 13, 18, 30)[bits.take(2)]) + 1

    height, ratio = length(), bits.take(3)
    return int(height * _RATIOS[ratio - 1]) if ratio else length(), height


def _depth(bits: _Bits) -> int:
    is_float = bits.take(1)
    depth = bits.number((8, 0), (10, 0), (12, 0), (1, 6))
    bits.take(4 * is_float)
    return 32 if is_float else depth


def _colours(bits: _Bits) -> CodePoints:
    def named(coordinates: int) -> int:
        if (name := bits.number(*_ENUM)) == _CUSTOM:
            for _ in range(coordinates):
                bits.take((19, 19, 20, 21)[bits.take(2)])
        return name

    is_lossy = bits.take(1)
    if bits.take(1):
        return SRGB
    if bits.take(1):  # An ICC profile, in place of which a lossy file is decoded to linear sRGB.
        return CodePoints(SRGB.primaries, LINEAR) if is_lossy else SRGB
    is_grey = bits.number(*_ENUM) == _GREY
    named(2)  # The white point.
    primaries = SRGB.primaries if is_grey else named(6)
    transfer = SRGB.transfer if bits.take(1) else bits.number(*_ENUM)  # A gamma counts as sRGB's.
    return CodePoints(_DISPLAY_P3 if primaries == _CINEMA_P3 else primaries, transfer)
