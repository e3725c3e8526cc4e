"""Which pictures are also indexed by regions, and where those lie."""

import math

from lookalike.schemas import FileDetails, Region

# The longest phone screens are 2.44 times their width. A small banner loses nothing by shrinking.
_LONG_SHAPE, _LONG_SIDE = 2.5, 1024
# Cameras take up to 108 megapixels, and such a photo is still of one thing.
_LARGE_PIXELS, _LARGE_PHOTO_PIXELS = 40_000_000, 110_000_000
# A region of a large picture has about the pixels of a photo.
_LARGE_SIDE = 3072
# What a tall picture shows spans its width. A panorama has things at any height, so each region is
# at most this share of it, if that leaves it this side.
_WIDE_SHARE, _LEAST_SIDE = 1 / 8, 384
_MOST_REGIONS = 100


def is_long(width: int, height: int) -> bool:
    return max(width, height) > max(_LONG_SHAPE * min(width, height), _LONG_SIDE)


def regions_of(
    width: int, height: int, details: FileDetails, room: int = _MOST_REGIONS
) -> list[Region]:
    """Squares that overlap by half, so that a thing of half their side lies whole in one.

    An ordinary picture has none, and nor has a video. Where there is `room` for fewer, or there
    would be very many, they grow instead.
    """
    shorter, longer = sorted((width, height))
    is_large = width * height > (_LARGE_PHOTO_PIXELS if details.make else _LARGE_PIXELS)
    side = min(shorter, _LARGE_SIDE) if is_large else shorter
    if is_long(width, height) and width > height:
        side = min(side, max(math.isqrt(int(_WIDE_SHARE * width * height)), _LEAST_SIDE))
    while (is_long(width, height) or is_large) and not details.seconds and side < longer:
        lefts, tops = _starts(width, side), _starts(height, side)
        if len(lefts) * len(tops) <= min(room, _MOST_REGIONS):
            return [(x, y, min(side, width), min(side, height)) for y in tops for x in lefts]
        side = math.ceil(1.1 * side)
    return []


def distance(one: Region, other: Region) -> int:
    """How far their edges lie apart, added up."""
    ours, theirs = ((x, y, x + width, y + height) for x, y, width, height in (one, other))
    return sum(abs(a - b) for a, b in zip(ours, theirs, strict=True))


def _starts(length: int, side: int) -> list[int]:
    steps = math.ceil(2 * (length - side) / side)
    return [0, *((length - side) * step // steps for step in range(1, steps + 1))]
