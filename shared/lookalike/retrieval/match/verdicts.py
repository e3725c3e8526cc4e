"""From an alignment to a verdict: `duplicate`, `match`, or nothing confirmed.

Inliers alone make no verdict, since a shared banner has hundreds. Where they show the very same
pixels, the pictures are either copies or share an overlay, and the remaining pixels tell which.
Two photographs of a solid object never align pixel by pixel, so there geometry has to decide.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookalike.api.names import Verdict
from lookalike.compute.arrays import Array
from lookalike.retrieval.match import transforms
from lookalike.retrieval.match.comparison import Overlay
from lookalike.retrieval.match.correspondences import SignedKeypoints
from lookalike.retrieval.match.sameness import may_be_same, turned
from lookalike.retrieval.match.transforms import area, corners, inside, move_points
from lookalike.retrieval.match.verification import Alignment
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import THUMBNAIL_SIDE

# The overlap must be this share of one picture. Less is one's banner laid on the other's.
_LEAST_OVERLAP = 0.25
# And this share of the other, or too few of its thumbnail's pixels are left to compare.
_LEAST_PART = 0.002
# The middle of the overlap, as a share of its width and height.
_MIDDLE = 0.6
# Geometry alone confirms a match with this much. The best of 1,000 unrelated pairs of photos had a
# support of 1.7 from 9 inliers; 98 in 100 phone photos of covers had 9 from 25.
_SURE_SUPPORT, _SURE_INLIERS = 3.0, 9
# Pages in one typeface reach that too, but from at most 0.05 of their pairs' weight, where views of
# one object have 0.09 or more.
_SURE_SHARE = 0.08
# The inliers' hull, as a share of the overlap, and how many lie in its middle. Covers with the same
# Blu-ray banner reach 0.04, and have none there.
_SURE_SPREAD, _SURE_MIDDLE = 0.04, 3
# So many keypoints in the middle, and no inlier, settle it without a look at the pixels.
_BUSY_MIDDLE = 30
# Shared banners and watermarks reach one of these agreements at times, but not both.
_DETAIL, _LAYOUT = 0.5, 0.4
# How far, in unit coordinates, a corner may seem to lie from where a whole copy would have it.
_CORNER_SLACK = 0.03
# Inliers spread over this share of the overlap stand for all of it in the outlines.
_FILLED = 0.3


@dataclass(frozen=True)
class Finding:
    """A confirmed relation. `outline` is the shared part, in the query's unit coordinates."""

    verdict: Verdict
    transform: Array
    outline: Array
    inliers: int = 0
    support: float = 0
    copy: bool = True

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform) < 0)


@dataclass(frozen=True)
class Trial:
    """One query and one candidate, whose thumbnail is fetched only if it is needed."""

    query: Picture
    stored: SignedKeypoints
    preview: Callable[[], Picture]

    @cached_property
    def thumbnail(self) -> Picture:
        return self.preview()

    @cached_property
    def frame(self) -> Array:
        return np.asarray(np.divide(self.query.box[2:], max(self.query.box[2:])))

    @cached_property
    def symmetries(self) -> Array:
        return transforms.symmetries(self.frame, self.stored.frame)

    def judge_copy(self, turn: int) -> Finding | None:
        """Whether the query is the whole candidate, laid on it by one of the 8 symmetries."""
        transform, whole = self.symmetries[turn], corners(self.frame)
        small = self.query.resized(min(self.query.side, THUMBNAIL_SIDE))
        if may_be_same(turned(small.pixels, turn), self.thumbnail.pixels):
            return Finding("duplicate", transform, whole)
        detail, layout = Overlay.of(self.query, self.thumbnail, transform, whole).agreement()
        if detail >= _DETAIL and layout >= _LAYOUT:
            return Finding("match", transform, whole)
        return None

    def judge(self, alignment: Alignment, transform: Array) -> Finding | None:
        """`transform` is the alignment's, after any mirroring of the query."""
        shared = transforms.overlap(transform, self.frame, self.stored.frame)
        target = move_points(transform, shared)
        shares = area(shared) / self.frame.prod(), area(target) / self.stored.frame.prod()
        if max(shares) < _LEAST_OVERLAP or min(shares) < _LEAST_PART:
            return None
        points = alignment.inliers.stored[:, :2]
        middle = transforms.shrunk(target, _MIDDLE)
        central = np.count_nonzero(inside(middle, points))
        if not central and inside(middle, self.stored.geometry[:, :2]).sum() >= _BUSY_MIDDLE:
            return None
        counts = len(points), alignment.support

        turn = self._as_whole(transform)
        if turn is not None and (whole := self.judge_copy(turn)) and whole.verdict == "duplicate":
            return replace(whole, inliers=len(points), support=alignment.support)

        reached = transforms.hull(points)
        spread = area(reached) / area(target)
        if (
            not alignment.exact
            and alignment.support >= _SURE_SUPPORT
            and len(points) >= _SURE_INLIERS
            and alignment.share >= _SURE_SHARE
            and spread >= _SURE_SPREAD
            and central >= max(_SURE_MIDDLE, 0.1 * len(points))
        ):
            if spread < _FILLED:
                shared = move_points(np.linalg.inv(transform), reached)
            return Finding("match", transform, shared, *counts, copy=False)
        detail, layout = Overlay.of(self.query, self.thumbnail, transform, shared).agreement()
        if detail >= _DETAIL and layout >= _LAYOUT:
            return Finding("match", transform, shared, *counts, copy=alignment.exact)
        return None

    def _as_whole(self, transform: Array) -> int | None:
        """The symmetry that a whole copy would have, if this transform comes close to any."""
        ours = corners(self.frame)
        placed = ours @ self.symmetries[:, :2, :2].mT + self.symmetries[:, None, :2, 2]
        misses = np.abs(placed - move_points(transform, ours)).max(axis=(1, 2))
        return int(misses.argmin()) if misses.min() < _CORNER_SLACK else None
