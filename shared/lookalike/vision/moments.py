"""A video as tiny grey frames, one for each change, and which of them a picture shows."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.vision.picture import Picture

_SIDE = 32
# Levels of 255 by which some cell must change. Each is the mean of many pixels, so noise is low.
_NOISE_LEVELS = 6
# As one less the correlation. A frame that differs by more is not the one in the picture.
_MOST_DIFFERENCE = 0.2
# Another moment must differ by at most this share of what the part's own frame does.
_CLEAR_LEAD = 0.8
# A picture is laid on a frame with this many pixels to a cell's side, and then averaged.
_FINE = 8


@dataclass
class Timeline:
    """Frame i is what the video shows from `seconds[i]` on."""

    seconds: list[float] = field(default_factory=list)
    frames: list[Array] = field(default_factory=list)

    def add(self, pixels: Array, seconds: float) -> None:
        """Nothing is kept of a frame that looks like the one before."""
        frame = _tiny(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        if not self.frames or (
            seconds > self.seconds[-1] and cv2.absdiff(frame, self.frames[-1]).max() > _NOISE_LEVELS
        ):
            self.seconds.append(seconds)
            self.frames.append(frame)

    def dump(self) -> bytes:
        """As the changes from frame to frame, which compress well."""
        file, frames = io.BytesIO(), np.array(self.frames)
        changes = np.diff(frames, axis=0, prepend=np.uint8(0))
        np.savez_compressed(file, seconds=self.seconds, changes=changes)
        return file.getvalue()

    @classmethod
    def load(cls, content: bytes) -> "Timeline":
        with np.load(io.BytesIO(content)) as file:
            return cls(file["seconds"].tolist(), list(file["changes"].cumsum(0, np.uint8)))


class View(NamedTuple):
    """A picture as a tiny frame, and a mask of the cells that it covers."""

    cells: Array
    covered: Array

    @classmethod
    def whole(cls, picture: Picture) -> "View":
        return cls(_tiny(picture.in_grey().pixels), np.ones((_SIDE, _SIDE), bool))

    @classmethod
    def laid(cls, picture: Picture, ours: Array, theirs: Array) -> "View":
        """With four or more of its points on a frame's. Both are shares of width and height."""
        square = (_FINE * _SIDE,) * 2
        grey = cv2.resize(picture.in_grey().pixels, square, interpolation=cv2.INTER_AREA)
        transform = cv2.findHomography(ours * square - 0.5, theirs * square - 0.5)[0]
        if transform is None:
            return cls.whole(picture)
        laid, mask = (
            _tiny(cv2.warpPerspective(each, transform, square))
            for each in (grey, np.full_like(grey, 255))
        )
        return cls(laid, mask == 255) if mask.max() == 255 else cls.whole(picture)

    def differences(self, timeline: Timeline) -> Array:
        """One less the correlation with each frame, which ignores brightness and contrast."""
        cells = np.array([self.cells, *timeline.frames])[:, self.covered].astype(np.float32)
        cells -= cells.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(cells, axis=1).clip(1)
        return np.asarray(1 - cells[1:] @ cells[0] / lengths[1:] / lengths[0]).clip(0)


class Moment(NamedTuple):
    """The frame that is most like one of a picture's views."""

    seconds: float | None
    """None unless it is clearly that frame which the view shows, and not the part's own."""
    view: View
    difference: float


def find_moment(timelines: Sequence[Timeline], views: Sequence[View], start: float) -> Moment:
    """`start` is the second of the part that has been found."""
    seconds = np.concatenate([each.seconds for each in timelines])
    table = np.array([np.concatenate([v.differences(each) for each in timelines]) for v in views])
    own = table[:, max(0, int(np.searchsorted(seconds, start, "right")) - 1)].min()
    view, frame = divmod(int(table.argmin()), len(seconds))
    least = min(float(table.min()), _MOST_DIFFERENCE)
    is_clear = least < min(_CLEAR_LEAD * own, _MOST_DIFFERENCE)
    return Moment(float(seconds[frame]) if is_clear else None, views[view], least)


def _tiny(grey: Array) -> Array:
    return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
