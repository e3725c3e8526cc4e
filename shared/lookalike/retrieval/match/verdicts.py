"""From an alignment to a verdict: a copy, another photograph, or nothing confirmed.

Inliers alone make no verdict, since a shared banner has hundreds. Where they show the very same
pixels, the pictures are either copies or share an overlay, and the remaining pixels tell which.
Two photographs of a solid object never align pixel by pixel, so there geometry has to decide.
A handful of inliers can arise by chance, and so need the embedding as a second witness.
The figures beside the thresholds are from the pictures that docs/matching.md names as tuned on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from lookalike.api.names import Verdict
from lookalike.compute.arrays import Array
from lookalike.retrieval.match import transforms
from lookalike.retrieval.match.comparison import Agreement, Overlay, cut_out
from lookalike.retrieval.match.correspondences import SignedKeypoints
from lookalike.retrieval.match.transforms import area, corners, inside, move_points
from lookalike.retrieval.match.verification import FEWEST_INLIERS, Alignment
from lookalike.retrieval.pixels.sameness import may_be_same, turned
from lookalike.retrieval.pixels.sheets import ON_PAPER, Print, own_content
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail, open_thumbnail, shrunk_to_thumbnail

# The overlap must be this share of one picture. A smaller one may be just a shared banner.
_LEAST_OVERLAP = 0.25
# And this share of the other, or too few of its thumbnail's pixels are left to compare.
_LEAST_PART = 0.002
# Geometry alone confirms a match with this much. The best of 1,000 unrelated pairs of photos had a
# support of 1.7 from 9 inliers; 98 in 100 phone photos of covers had 9 from 25.
_SURE_SUPPORT, _SURE_INLIERS = 3.0, 9
# The middle of the overlap, as a share of its width and height, and how well it must be matched
# beside the whole. Two people before one wall reach 0.4, and 19 in 20 views of one thing more.
_MIDDLE, _CENTRED = 0.35, 0.42
# Agreement of pixels. Shared walls, frames and watermarks stay below this, and edited copies above.
_SAME_THING = 0.6
# The most `Alignment.roughness` that a copy may have, when it is level and when it is slanted by a
# third of a degree or more. A second photograph is usually both rough and slanted, while an edit is
# at most one of the two. The allowance shrinks where part of the layout differs.
_COPY_SLANTS, _COPY_ROUGHNESSES = (0, 0.005), (0.21, 0.115)
# The agreement needed where few inliers or none speak for a match, and for a thin one to be a copy.
_SAME_PIXELS, _COPIED_PIXELS = 0.7, 0.88
# The cosine at which the embedding confirms thin evidence. Copies have 0.95, and chance up to 0.9.
_SAME_EMBEDDING = 0.93
# Rescans have up to 0.0002 of content of their own, and other receipts from 0.016.
_OWN_CONTENT = 0.004
# The share of a printed query that a region must hold. Two sheets may differ just beyond it.
_WITHIN_REGION = 0.7
# How far, in unit coordinates, a corner may seem to lie from where a whole copy would have it.
_CORNER_SLACK = 0.03
# Inliers spread over this share of the overlap stand for all of it in the outlines.
_FILLED = 0.3

Embed = Callable[[Picture], Array | None]
"""Gives a picture's embedding as a unit vector, or None if there is no model to ask."""


@dataclass(frozen=True)
class Finding:
    """A confirmed relation. `outline` is the shared part, in the query's unit coordinates.

    A `duplicate` is one only as far as thumbnails can tell.
    """

    verdict: Verdict
    transform: Array
    outline: Array
    copy: bool = True
    inliers: int = 0
    support: float = 0

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform) < 0)


@dataclass(frozen=True)
class Probe:
    """A query's picture, with what all its trials need to know of it."""

    picture: Picture

    @cached_property
    def frame(self) -> Array:
        return np.asarray(np.divide(self.picture.box[2:], max(self.picture.box[2:])))

    @cached_property
    def thumbnail(self) -> Picture:
        return shrunk_to_thumbnail(self.picture)

    @cached_property
    def as_stored(self) -> Array:
        """The pixels of the thumbnail that the index would have of it."""
        return open_thumbnail(make_thumbnail(self.thumbnail), 0, 0).pixels

    @cached_property
    def finest(self) -> Picture:
        return self.picture.finest()

    @cached_property
    def _print(self) -> Print:
        return Print.of(self.thumbnail.in_grey().pixels)

    def prepare(self) -> None:
        """Work out now what most trials ask for."""
        _ = self.as_stored, self._print

    def is_printed(self, outline: Array) -> bool:
        mask = np.zeros(self.thumbnail.pixels.shape[:2], np.uint8)
        cv2.fillConvexPoly(mask, np.rint(outline * self.thumbnail.side).astype(np.int32), 1)
        return self._print.on_paper(mask) >= ON_PAPER


@dataclass(frozen=True)
class Trial:
    """One query and one candidate, whose pixels are fetched only if they are needed."""

    query: Probe
    stored: SignedKeypoints
    preview: Callable[[], Picture]
    embed: Embed = lambda _: None

    @cached_property
    def thumbnail(self) -> Picture:
        return self.preview()

    @cached_property
    def symmetries(self) -> Array:
        return transforms.symmetries(self.query.frame, self.stored.frame)

    def as_duplicate(self, turn: int) -> Finding | None:
        """Whether thumbnails cannot tell the two apart, under one of the 8 symmetries."""
        theirs = self.thumbnail.pixels
        is_same = not turn and np.array_equal(self.query.as_stored, theirs)
        if is_same or may_be_same(turned(self.query.thumbnail.pixels, turn), theirs):
            return Finding("duplicate", self.symmetries[turn], corners(self.query.frame))
        return None

    def as_copy(self, turn: int) -> Finding | None:
        """Whether the query is an edit of the whole candidate, by pixels alone."""
        found = Finding("match", self.symmetries[turn], corners(self.query.frame))
        if self._agreement(found.transform, found.outline).whole < _SAME_PIXELS:
            return None
        return self._unless_another_sheet(found, found.outline)

    def judge(self, alignment: Alignment, transform: Array) -> Finding | None:
        """`transform` is the alignment's, after any mirroring of the query."""
        if (shared := self._shared(transform)) is None:
            return None
        target, points = move_points(transform, shared), alignment.inliers.stored[:, :2]
        found = Finding("match", transform, shared, False, len(points), alignment.support)
        if (turn := self._as_whole(transform)) is not None and (same := self.as_duplicate(turn)):
            return replace(same, inliers=found.inliers, support=found.support)
        if len(points) < FEWEST_INLIERS:
            return self._if_witnessed(found)
        if (
            not alignment.exact
            and alignment.support >= _SURE_SUPPORT
            and len(points) >= _SURE_INLIERS
            and (self._centred(target, points) >= _CENTRED or self._glares(transform, shared))
        ):
            if area(reached := transforms.hull(points)) < _FILLED * area(target):
                found = replace(found, outline=move_points(np.linalg.inv(transform), reached))
        elif (agreement := self._agreement(transform, shared)).whole >= _SAME_THING:
            allowed = np.interp(alignment.slant, _COPY_SLANTS, _COPY_ROUGHNESSES)
            allowed *= agreement.layout**2
            found = replace(found, copy=alignment.exact and bool(alignment.roughness <= allowed))
        else:
            return None
        return self._unless_another_sheet(found, shared)

    def _if_witnessed(self, found: Finding) -> Finding | None:
        """Thin evidence places a picture only roughly. Pixels do it better, then the model judges.

        The model comes last, since it takes many times as long as all the rest.
        """
        overlay = Overlay.of(self.query.picture, self.thumbnail, found.transform, found.outline)
        if overlay.agreement().whole < _SAME_THING:
            return None
        transform = overlay.correction() @ found.transform
        shared = self._shared(transform)
        if shared is None or (whole := self._agreement(transform, shared).whole) < _SAME_PIXELS:
            return None
        if (ours := self.embed(cut_out(self.query.finest, np.eye(3), shared))) is None:
            return None
        theirs = self.embed(cut_out(self.thumbnail.finest(), transform, shared))
        if theirs is None or ours @ theirs < _SAME_EMBEDDING:
            return None
        found = replace(found, transform=transform, outline=shared, copy=whole >= _COPIED_PIXELS)
        return self._unless_another_sheet(found, shared)

    def _shared(self, transform: Array) -> Array | None:
        """The part of the query that lies in the candidate, if that is enough to judge."""
        ours, theirs = self.query.frame, self.stored.frame
        shared = transforms.overlap(transform, ours, theirs)
        shares = area(shared) / ours.prod(), area(move_points(transform, shared)) / theirs.prod()
        if max(shares) < _LEAST_OVERLAP or min(shares) < _LEAST_PART:
            return None
        # A picture goes on beyond its region, unseen. So there only the query's share counts.
        is_enough = shares[0] >= _WITHIN_REGION or (
            shares[0] >= _LEAST_OVERLAP and not self.query.is_printed(shared)
        )
        return shared if is_enough or not self.thumbnail.is_region else None

    def _agreement(self, transform: Array, shared: Array) -> Agreement:
        return Overlay.of(self.query.picture, self.thumbnail, transform, shared).agreement()

    def _glares(self, transform: Array, shared: Array) -> bool:
        """Whether it is only light that hides the middle, as on a glossy cover."""
        overlay = Overlay.of(self.query.picture, self.thumbnail, transform, shared)
        return overlay.without_glare().agreement().detail >= _SAME_THING

    def _centred(self, target: Array, points: Array) -> float:
        """The inliers in the overlap's middle, over those that an even spread would put there.

        A few would miss a small middle by chance, but they would not all keep to the rim.
        """
        if not inside(transforms.shrunk(target, np.sqrt(_MIDDLE)), points).any():
            return 0
        middle, keypoints = transforms.shrunk(target, _MIDDLE), self.stored.geometry[:, :2]
        matched = len(points) / max(inside(target, keypoints).sum(), 1)
        expected = matched * inside(middle, keypoints).sum()
        return float((inside(middle, points).sum() + 1) / (expected + 1))

    def _unless_another_sheet(self, found: Finding, shared: Array) -> Finding | None:
        """Thumbnails cannot show a digit, so print is read from the originals."""
        if not self.query.is_printed(shared):
            return found
        # A region's thumbnail shows print too large to be told as such.
        theirs, target = self.thumbnail, move_points(found.transform, shared)
        if not (theirs.is_region or Probe(theirs).is_printed(target)):
            return found
        overlay = Overlay.of(self.query.finest, theirs.finest(), found.transform, shared)
        own = own_content(overlay.query, overlay.stored, overlay.mask)
        return found if own < _OWN_CONTENT else None

    def _as_whole(self, transform: Array) -> int | None:
        """The symmetry that a whole copy would have, if this transform comes close to any."""
        ours = corners(self.query.frame)
        placed = ours @ self.symmetries[:, :2, :2].mT + self.symmetries[:, None, :2, 2]
        misses = np.abs(placed - move_points(transform, ours)).max(axis=(1, 2))
        return int(misses.argmin()) if misses.min() < _CORNER_SLACK else None
