"""Where a video or an animation shows something new, judged from tiny copies of its frames."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field

import cv2
import numpy as np

from lookalike.compute.arrays import Array

SMALL_SIDE = 64

# Levels of 255 by which a cell must differ to have changed: above a codec's noise.
_NOISE_LEVELS = 16
# Shares of the frame. Once half has changed, the last part is a poor likeness. A slide or a screen
# that has come to rest needs far less: a new title on the same template.
_LARGE_CHANGE, _SMALL_CHANGE = 0.5, 0.015
# A view is at rest if less than this share changes in a second, or if one frame is held this long.
_RESTING, _HELD_SECONDS = 0.005, 0.5
# The least seconds between parts when the view drifts, and when it has come to rest.
_DRIFT_SECONDS, _REST_SECONDS = 2, 1
# Something has happened within a shot when this share of the frame is like none of the latest
# parts. Someone who only moves about in one place soon stops making new ones.
_NEW_SHARE, _REMEMBERED, _EVENT_SECONDS = 0.03, 8, 1.5
# In a view that is always busy it takes more: twice the share after so many parts in a minute,
# and at most this many times.
_BUSY_PARTS, _MOST_FACTOR = 4, 3
_WINDOW = cv2.createHanningWindow((SMALL_SIDE, SMALL_SIDE), cv2.CV_32F)


@dataclass(frozen=True)
class SmallFrame:
    """A frame squeezed into a small square of RGB cells, when it appears, and for how long."""

    cells: Array
    seconds: float
    lasts: float

    @classmethod
    def of(cls, pixels: Array, seconds: float, lasts: float) -> "SmallFrame":
        square = (SMALL_SIDE, SMALL_SIDE)
        return cls(cv2.resize(pixels, square, interpolation=cv2.INTER_AREA), seconds, lasts)

    @property
    def is_blank(self) -> bool:
        return bool(np.ptp(self.cells) < 1.5 * _NOISE_LEVELS)


@dataclass
class Seen:
    """What a walk remembers of a file's parts so far."""

    seconds: list[float] = field(default_factory=list)
    """In order."""
    earlier: bytes = b""
    """The cells of the few before the last."""

    def add(self, last: SmallFrame, frame: SmallFrame) -> None:
        if frame.seconds not in self.seconds:
            insort(self.seconds, frame.seconds)
        self.earlier = (self.earlier + last.cells.tobytes())[-_REMEMBERED * last.cells.size :]


def begins_shot(last: SmallFrame, previous: SmallFrame, frame: SmallFrame, pace: float) -> bool:
    """Whether `frame` deserves a part, after the part `last` and the frame `previous`.

    Frames are looked at every `pace` seconds. Waiting for two of them after a part keeps a flash or
    a swing of the camera from making a part of each.
    """
    waited, step = frame.seconds - last.seconds, _changed(previous.cells, frame.cells)
    has_settled = waited >= _REST_SECONDS and step < _RESTING * (frame.seconds - previous.seconds)
    is_at_rest = has_settled or frame.lasts >= _HELD_SECONDS
    if is_at_rest and _changed(last.cells, frame.cells) > _SMALL_CHANGE:
        return not frame.is_blank
    # A cut that came during that wait counts as soon as it is over.
    before = last if previous.seconds - last.seconds < 2 * pace else previous
    due = waited >= _DRIFT_SECONDS or (waited >= 2 * pace and _differ(before, frame))
    return due and not frame.is_blank and _differ(last, frame)


def ends_pan(last: SmallFrame, frame: SmallFrame, following: SmallFrame | None) -> bool:
    """Whether a shot ends here, too soon to have got a part for the view that it has reached."""
    is_end = following is None or _differ(frame, following)
    return is_end and not frame.is_blank and _differ(last, frame)


def shows_event(last: SmallFrame, frame: SmallFrame, seen: Seen) -> bool:
    """Whether something has come into a view that has otherwise stayed."""
    if frame.seconds - last.seconds < _EVENT_SECONDS or frame.is_blank:
        return False
    new = _changes(last.cells, frame.cells)
    for cells in np.frombuffer(seen.earlier, np.uint8).reshape(-1, *frame.cells.shape):
        new &= _changes(cells, frame.cells)
    start, end = (bisect_left(seen.seconds, frame.seconds - ago) for ago in (60, 0))
    needed = _NEW_SHARE * min(1 + (end - start) / _BUSY_PARTS, _MOST_FACTOR)
    if new.mean() > needed:
        new &= _changes(_followed(last, frame, frame.cells.copy()), frame.cells)
    # A shake or a zoom changes only the cells along edges.
    solid = cv2.morphologyEx(new.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return bool(solid.mean() > needed) and not _differ(last, frame)


def _differ(first: SmallFrame, second: SmallFrame) -> bool:
    """Whether most of the view is another, even after following a pan or a shake."""
    if _changed(first.cells, second.cells) <= _LARGE_CHANGE:
        return False
    # What has come into view is left as the opposite of itself, and so counts as changed.
    return _changed(_followed(first, second, second.cells ^ 128), second.cells) > _LARGE_CHANGE


def _followed(first: SmallFrame, second: SmallFrame, ground: Array) -> Array:
    """The first, shifted as the camera has moved until the second, and drawn on `ground`."""
    greys = (cv2.cvtColor(g.cells, cv2.COLOR_RGB2GRAY).astype(np.float32) for g in (first, second))
    (x, y), _ = cv2.phaseCorrelate(next(greys), next(greys), _WINDOW)
    shift = np.array([[1, 0, x], [0, 1, y]], np.float32)
    cv2.warpAffine(first.cells, shift, _WINDOW.shape, ground, borderMode=cv2.BORDER_TRANSPARENT)
    return ground


def _changed(first: Array, second: Array) -> float:
    return float(_changes(first, second).mean())


def _changes(first: Array, second: Array) -> Array:
    """A mask of the cells that differ noticeably in any colour."""
    alike = cv2.inRange(cv2.absdiff(first, second), np.zeros(3), np.full(3, _NOISE_LEVELS, float))
    return np.asarray(alike == 0)
