"""The one test for duplicates: two files show the same in every page and frame, at full resolution.

Searches, scans and comparisons all come here. What cannot be confirmed is not a duplicate.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.match.detail import is_enlargement, richness
from lookalike.retrieval.match.sameness import Rendering, likely_turns, residue, sketch
from lookalike.vision.decoding import Media, Still

# For the lossy formats that do not say how coarse they are.
_ROUNDINGS = {"WEBP": 2, "AVIF": 2, "HEIF": 2, "JXL": 2, "JPEG2000": 2, "GIF": 3}
# The turn by which each of EXIF's orientations makes stored pixels upright.
_UPRIGHTINGS = {2: (4,), 3: (2,), 4: (6,), 5: (5,), 6: (3,), 7: (7,), 8: (1,)}
# GIF counts a frame's time in hundredths of a second.
_TIMING_SLACK = 0.011
# A comparison holds about 30 bytes for each pixel.
_MOST_PIXELS = 110_000_000
# The closest of several rivals must leave at most this share of the next one's residue.
_CLEARLY = 0.8


@dataclass(frozen=True)
class Duplication:
    """That two files are duplicates, with the first page of each, laid the same way."""

    turn: int
    """What lays theirs on ours, as `sameness.TURNS` numbers it."""
    ours: Rendering
    theirs: Rendering
    residue: float
    """Of the page that has most, as `sameness.residue` gives it."""


@dataclass(frozen=True)
class Original:
    """An opened file, whose first page is decoded only once however often it is compared."""

    media: Media

    @cached_property
    def first(self) -> Rendering:
        return self._render(next(self.media.stills()))

    @property
    def merit(self) -> tuple[float, ...]:
        """Its pixels, and what else orders duplicates. Only `covers` can tell an enlargement."""
        first = self.first
        # Palettes, and codecs with other blocks than JPEG's, make coefficients of their own.
        rich = richness(first.pixels) / _ROUNDINGS.get(self.media.format, 1) ** 1.5
        details = self.media.details
        # Of two with the very same pixels, the lossy one is the source of the other.
        provenance = bool(details.taken or details.make), bool(first.rounding)
        return math.prod(first.pixels.shape[:2]), first.transparent, round(rich, 3), *provenance

    def pages(self) -> Iterator[Rendering]:
        """Every page or frame, at full resolution."""
        return chain([self.first], map(self._render, islice(self.media.stills(), 1, None)))

    def _render(self, still: Still) -> Rendering:
        if math.prod(still.size) > _MOST_PIXELS:
            raise LookalikeError("too_large", "The picture is too large to be compared whole.")
        picture, source = still.picture(side=None), still.source
        rounding: float = _ROUNDINGS.get(self.media.format, 0)
        if quantisation := source.quantisation:
            # A table's first step is that of a block's mean, in eighths of a level.
            rounding = max(table[0] for table in quantisation.tables) / 16
        turns = _UPRIGHTINGS.get(source.frame.orientation, ())
        saving = quantisation, turns, self.media.format
        return Rendering(picture.pixels, rounding, picture.transparent, source.lasts, *saving)


def confirm(
    ours: Original, theirs: Original, in_time: Callable[[], bool] = lambda: True
) -> Duplication | None:
    """Compare two files whose bytes differ, asking `in_time` before each page.

    Pixels cannot speak for a file that holds more than it shows, such as a raw file or a video.
    """
    if ours.media.holds_more or theirs.media.holds_more:
        return None
    turns = likely_turns(sketch(ours.first.pixels), sketch(theirs.first.pixels))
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


def closest(rivals: Iterable[tuple[int, Duplication | None]]) -> tuple[int, Duplication] | None:
    """Of the files that one was compared with, that which it clearly comes from, if any.

    A small copy can pass for each of several pictures that differ in a digit.
    """
    best, second = None, math.inf
    for rival, found in rivals:
        if found and not found.residue:
            return rival, found
        if found and best and found.residue >= best[1].residue:
            second = min(second, found.residue)
        elif found:
            best, second = (rival, found), best[1].residue if best else second
    return best if best and best[1].residue <= _CLEARLY * second else None


def covers(kept: Rendering, spare: Rendering) -> bool:
    """Whether one of two duplicates has all the real detail of the other, and its transparency."""
    if spare.transparent and not kept.transparent:
        return False
    if kept.pixels.size > spare.pixels.size:
        return not is_enlargement(kept.pixels, spare.pixels)
    return kept.pixels.size == spare.pixels.size or is_enlargement(spare.pixels, kept.pixels)
