"""The one test for duplicates: two files show the same in every page and frame, at full resolution.

Searches, scans and comparisons all come here. What cannot be confirmed is not a duplicate.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice, zip_longest
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.pixels.detail import richness
from lookalike.retrieval.pixels.sameness import Rendering, likely_turns, miniature, residue
from lookalike.vision.decoding import Media, Still
from lookalike.vision.decoding.extras import DEPTH, read_extras

# For the lossy formats that do not say how coarse they are.
_ROUNDINGS = {"WEBP": 2, "AVIF": 2, "HEIF": 2, "JXL": 2, "JPEG2000": 2, "GIF": 3}
# The turn by which each of EXIF's orientations makes stored pixels upright.
_UPRIGHTINGS = {2: (4,), 3: (2,), 4: (6,), 5: (5,), 6: (3,), 7: (7,), 8: (1,)}
# GIF counts a frame's time in hundredths of a second.
_TIMING_SLACK = 0.011
# A comparison holds about 30 bytes for each pixel.
_MOST_PIXELS = 110_000_000
# The closest of several candidates must leave at most this share of the next one's residue.
_CLEAR_LEAD = 0.8


@dataclass(frozen=True)
class Duplication:
    """Two files that are confirmed duplicates: the first page of each, turned the same way."""

    turn: int
    """What lays theirs on ours, as `sameness.TURNS` numbers it."""
    ours: Rendering
    theirs: Rendering
    residue: float
    """The largest `sameness.residue` of any page."""


class Traits(NamedTuple):
    """What is measured of one file. The greatest is tried first as the one to keep."""

    pixels: int
    merit: tuple[float, ...]
    """It ends with a checksum, so that no tie is left to names or to the order of uploads."""
    extras: dict[str, str]
    """What it holds besides its pixels, as `read_extras` gives it."""


@dataclass(frozen=True)
class Original:
    """An opened file, whose first page is decoded only once however often it is compared."""

    media: Media

    @cached_property
    def first(self) -> Rendering:
        return self._render(next(self.media.stills()))

    def traits(self, file: IO[bytes]) -> Traits:
        """`file` is the one that was opened."""
        first, format = self.first, self.media.format
        file.seek(0)
        data = file.read()
        with self.media.decoding():
            extras = read_extras(data, format)
        shown = {DEPTH: first.deep is not None, "transparency": first.transparent}
        extras |= {kind: kind for kind in shown if shown[kind]}
        # Palettes, and codecs with other blocks than JPEG's, make coefficients of their own.
        rich = richness(first.pixels) / _ROUNDINGS.get(format, 1) ** 1.5
        # Cameras write HEIF, and hardly anything converts to it. Of two files with the very same
        # pixels, the lossy one is the source of the other.
        hints = format == "HEIF", round(rich, 3), bool(first.rounding)
        merit = len(extras), *hints, -len(data), zlib.crc32(data)
        return Traits(math.prod(first.pixels.shape[:2]), merit, extras)

    def pages(self) -> Iterator[Rendering]:
        """Every page or frame, at full resolution."""
        return chain([self.first], map(self._render, islice(self.media.stills(), 1, None)))

    def _render(self, still: Still) -> Rendering:
        if math.prod(still.size) > _MOST_PIXELS:
            raise LookalikeError("too_large", "The picture is too large to be compared whole.")
        source = replace(still.source, load=cache(still.source.load))
        picture = replace(still, source=source).picture(side=None)
        samples = source.load(1).samples
        is_deep = (
            samples.mode[0] in "IF" if isinstance(samples, Image.Image) else samples.itemsize > 1
        )
        rounding: float = _ROUNDINGS.get(self.media.format, 0)
        if quantisation := source.quantisation:
            # A table's first step is that of a block's mean, in eighths of a level.
            rounding = max(table[0] for table in quantisation.tables) / 16
        turns = _UPRIGHTINGS.get(source.frame.orientation, ())
        saving = quantisation, turns, np.asarray(samples) if is_deep else None
        return Rendering(picture.pixels, rounding, picture.transparent, source.lasts, *saving)


def confirm(
    ours: Original, theirs: Original, in_time: Callable[[], bool] = lambda: True
) -> Duplication | None:
    """Compare two files whose bytes differ, asking `in_time` before each page.

    A file that holds more than its pixels show, such as a raw file or a video, never passes.
    """
    if ours.media.holds_more or theirs.media.holds_more:
        return None
    turns = likely_turns(miniature(ours.first.pixels), miniature(theirs.first.pixels))
    worst = dict.fromkeys(turns, 0.0)
    for one, other in zip_longest(ours.pages(), theirs.pages()):
        if not (one and other and in_time()) or abs(one.lasts - other.lasts) > _TIMING_SLACK:
            return None
        # One turn must serve all pages, or an animation would equal its mirrored frames.
        found = {turn: residue(one, other.turned(turn)) for turn in worst}
        worst = {turn: max(worst[turn], left) for turn, left in found.items() if left is not None}
        if not worst:
            return None
    turn = min(worst, key=worst.__getitem__)
    return Duplication(turn, ours.first, theirs.first.turned(turn), worst[turn])


def closest(candidates: Iterable[tuple[int, Duplication | None]]) -> tuple[int, Duplication] | None:
    """The candidate that a file matches clearly better than all the others, if there is one.

    A small copy can pass for each of several pictures that differ in a digit.
    """
    best, residues = None, [math.inf]
    for candidate, found in candidates:
        if found is None:
            continue
        if not found.residue:
            return candidate, found
        if found.residue < min(residues):
            best = candidate, found
        residues.append(found.residue)
    return best if best and best[1].residue <= _CLEAR_LEAD * sorted(residues)[1] else None
