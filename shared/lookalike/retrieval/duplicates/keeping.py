"""Which of two duplicates to keep, and whether it is certain that the other holds nothing more.

Each is rebuilt from the other, by resizing and saving. That reproduces a copy, but not a source.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from imagecodecs import jpeg8_decode, jpeg8_encode

from lookalike.retrieval.duplicates.confirming import Duplication
from lookalike.retrieval.pixels.detail import is_enlargement
from lookalike.retrieval.pixels.recoding import recoded
from lookalike.retrieval.pixels.sameness import Rendering, as_stored, resized_like
from lookalike.retrieval.pixels.tiles import busiest

# In the measure of `_Remake.missing`. Enlargements reach 1.2, and sources of a 0.8 copy about 2.
_OWN_DETAIL = 1.4
# Whatever a file is now, it may have been a JPEG of this quality, whose error is no detail.
_USUAL_QUALITY = 75


class Judgement(NamedTuple):
    prefers_spare: bool
    """The two should change places."""
    doubt: str | None
    """As they stand, why the spare is left to the user."""


class _Remake(NamedTuple):
    """How a picture comes out when its duplicate is resized and saved as it was."""

    picture: Rendering
    exact: bool
    proven: bool
    """It is exact, and the saving did it. A finer re-save also rounds back to its source."""
    missing: float
    """What the resized duplicate lacks of it, in multiples of the error of compression."""


def judge(
    found: Duplication, our_extras: Mapping[str, str], their_extras: Mapping[str, str]
) -> Judgement:
    """Judge keeping ours, with theirs as spare. The extras are those of their `Traits`."""
    ours, theirs = _remake(found.ours, found.theirs), _remake(found.theirs, found.ours)
    is_source = _is_source(ours, theirs)
    holds_more = our_extras.keys() > their_extras.keys()
    lacks_some = our_extras.keys() < their_extras.keys()
    prefers_spare = _reasons_to_keep(theirs, ours, lacks_some) > _reasons_to_keep(
        ours, theirs, holds_more
    )
    doubt = None
    if lacking := sorted({kind for key, kind in their_extras.items() if key not in our_extras}):
        doubt = f"It holds what the kept file lacks: {', '.join(lacking)}."
    elif found.turn:
        doubt = "It is turned or mirrored against the kept file, and either way may be right."
    elif not (is_source or (holds_more and np.array_equal(found.ours.pixels, found.theirs.pixels))):
        doubt = "It cannot be told for certain which of the two is the source of the other."
    return Judgement(prefers_spare, doubt)


def _is_source(ours: _Remake, theirs: _Remake) -> bool:
    """Whether theirs is smaller or coarser, and surely not what ours was made from."""
    one, other = ours.picture, theirs.picture
    if ours.exact or (other.pixels.size, -other.rounding) >= (one.pixels.size, -one.rounding):
        return False
    return theirs.proven or ours.missing > _OWN_DETAIL * max(theirs.missing, 1)


def _reasons_to_keep(ours: _Remake, theirs: _Remake, holds_more: bool) -> tuple[int, ...]:
    """What speaks for keeping ours, the strongest first."""
    one, other, size = ours.picture.pixels, theirs.picture.pixels, 0
    if one.size > other.size:
        size = -1 if ours.exact or is_enlargement(one, other) else 1
    return _is_source(ours, theirs), size, theirs.proven, holds_more, theirs.exact


def _remake(picture: Rendering, duplicate: Rendering) -> _Remake:
    actual, resized = as_stored(picture), resized_like(picture, duplicate)
    exact = np.array_equal(actual, recoded(resized, picture.quantisation))
    actual, resized = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (actual, resized))
    window = busiest(actual)
    apart = cv2.norm(actual[window], resized[window])
    # Moved off the blocks of any JPEG that it comes from, it shows what saving usually costs.
    moved = np.roll(resized[window], (3, 3), (0, 1))
    own = cv2.norm(moved, recoded(moved, picture.quantisation))
    usual = cv2.norm(moved, jpeg8_decode(jpeg8_encode(moved, _USUAL_QUALITY)))
    return _Remake(picture, exact, exact and apart >= own / 2, apart / max(own, usual, 1))
