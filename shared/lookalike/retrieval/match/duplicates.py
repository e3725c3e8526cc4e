"""The one test for duplicates: two files show the same in every page and frame, at full resolution.

Searches, scans and comparisons all come here. What cannot be confirmed is not a duplicate.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from lookalike.retrieval.match.detail import is_enlargement
from lookalike.retrieval.match.sameness import Rendering, likely_turns, same_picture, sketch
from lookalike.vision.decoding import Media

# For the lossy formats that do not say how coarse they are.
_ROUNDINGS = {"WEBP": 2, "AVIF": 2, "HEIF": 2, "JXL": 2, "JPEG2000": 2, "GIF": 3}
# GIF counts a frame's time in hundredths of a second.
_TIMING_SLACK = 0.011


@dataclass(frozen=True)
class Duplication:
    """That two files are duplicates, with the first page of each, laid the same way."""

    turn: int
    """What lays theirs on ours, as `sameness.TURNS` numbers it."""
    ours: Rendering
    theirs: Rendering


def renderings(media: Media) -> Iterator[Rendering]:
    """Every page or frame, at full resolution."""
    for still in media.stills():
        picture, source = still.picture(side=None), still.source
        rounding = source.rounding or _ROUNDINGS.get(media.format, 0)
        yield Rendering(picture.pixels, rounding, picture.transparent, source.lasts)


def confirm(
    ours: Media, theirs: Media, in_time: Callable[[], bool] = lambda: True
) -> Duplication | None:
    """Compare two files whose bytes differ, asking `in_time` before each page.

    Pixels cannot speak for a file that holds more than it shows, such as a raw file or a video.
    """
    if ours.holds_more or theirs.holds_more or not in_time():
        return None
    pages = zip_longest(renderings(ours), renderings(theirs))
    first = one, other = next(pages)
    turns = likely_turns(sketch(one.pixels), sketch(other.pixels))
    for one, other in chain([first], pages):
        if not (one and other and in_time()) or abs(one.lasts - other.lasts) > _TIMING_SLACK:
            return None
        # One turn must serve all pages, or an animation would equal its mirrored frames.
        if not (turns := [turn for turn in turns if same_picture(one, other.turned(turn))]):
            return None
    return Duplication(turns[0], first[0], first[1].turned(turns[0]))


def covers(kept: Rendering, spare: Rendering) -> bool:
    """Whether one of two duplicates has all the real detail of the other, and its transparency."""
    if spare.transparent and not kept.transparent:
        return False
    if kept.pixels.size > spare.pixels.size:
        return not is_enlargement(kept.pixels, spare.pixels)
    return kept.pixels.size == spare.pixels.size or is_enlargement(spare.pixels, kept.pixels)
