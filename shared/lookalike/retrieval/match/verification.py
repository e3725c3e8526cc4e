"""Geometric verification: the transform that most correspondences agree on.

One pair of keypoints fixes a shift, a scale and a turn, so the likeliest pairs are tried in turn
with no sampling (Philbin et al., 2007). That takes microseconds and dismisses most candidates.
What survives is refined to an affine map, and to a homography where the inliers can carry one.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import kernel
from lookalike.retrieval.match.correspondences import Correspondences
from lookalike.retrieval.match.transforms import linear_part, move_keypoints

FEWEST_INLIERS = 6
"""Fewer are thin evidence, and carry no affine map. Unrelated logos have reached five."""

# In unit coordinates. Wide enough for the parallax of a solid object.
_TOLERANCE = 0.02
_MAX_TURN = np.radians(30)
_MAX_GROWTH = 1.7
_FEW_KEYPOINTS = 110
_SEEDS = 24
# One keypoint's scale and angle are rough, so its predictions worsen with distance at this rate.
_DRIFT = 0.25
_FOR_HOMOGRAPHY = 12
_MAX_STRETCH = 3.5
# Keypoints of the same pixels land within this share of their diameter of each other.
_PRECISION = 0.2
_MAX_SHEAR = np.radians(1.5)


@dataclass(frozen=True)
class Consensus:
    """The pairs that roughly agree with the best single pair, and their total weight."""

    pairs: Correspondences
    members: Array
    weight: float

    @cached_property
    def scale(self) -> float:
        growths = self.pairs.stored[self.members, 2] / self.pairs.query[self.members, 2]
        return _median(growths) if len(growths) else 1

    @property
    def needed(self) -> int:
        """Two pairs will do where few can agree: one picture is plain, or small in the other."""
        ours, theirs = self.pairs.among
        comparable = min(ours / max(self.scale, 1) ** 2, theirs * min(self.scale, 1) ** 2)
        return 2 if comparable < _FEW_KEYPOINTS else FEWEST_INLIERS


@dataclass(frozen=True)
class Alignment:
    """A transform from the query's unit coordinates to a stored picture's, and its inliers."""

    transform: Array
    inliers: Correspondences
    """At most one in any spot, so that a tight cluster counts for little."""
    exact: bool
    """Whether the inliers show the same pixels, scaled and turned, and not another photograph."""

    @property
    def support(self) -> float:
        return float(self.inliers.weights.sum())

    @property
    def roughness(self) -> float:
        """By how much of its diameter a typical inlier misses its partner."""
        return _median(_errors(self.transform, self.inliers) / self.inliers.stored[:, 2])

    @property
    def slant(self) -> float:
        """The radians between its turn and the nearest quarter turn."""
        turn = np.arctan2(self.transform[1, 0], self.transform[0, 0])
        return float(abs((turn + np.pi / 4) % (np.pi / 2) - np.pi / 4))


def find_consensus(pairs: Correspondences) -> Consensus:
    seeds = np.argsort(-pairs.weights)[:_SEEDS].copy()
    members, weight = _agree(pairs.query, pairs.stored, pairs.weights, seeds)
    return Consensus(pairs, members, weight)


def align(consensus: Consensus) -> Alignment | None:
    """Refine a consensus. None if it is too small, or no plausible transform explains it."""
    pairs, inliers = consensus.pairs, consensus.pairs.take(consensus.members)
    if len(inliers) < consensus.needed:
        return None
    tolerance = _TOLERANCE * min(1, np.sqrt(consensus.scale))
    transform = _fit_affine(inliers, tolerance)
    fitted = 0
    while transform is not None:
        inliers = _inliers(transform, pairs, tolerance)
        if len(inliers) < consensus.needed or not _plausible(transform, inliers):
            return None
        if len(inliers) < _FOR_HOMOGRAPHY or len(inliers) < 1.1 * fitted:
            return _simplest_alignment(transform, inliers)
        fitted = len(inliers)
        transform, _ = cv2.findHomography(*_points(inliers))
        if transform is not None:
            # Depth is to be positive on the inliers' side of the horizon.
            transform *= np.sign(transform[2] @ (*inliers.query[0, :2], 1))
    return None


def unexplained(pairs: Correspondences, alignment: Alignment) -> Correspondences:
    """The pairs that an alignment leaves over, among which another may be found."""
    return pairs.take(_errors(alignment.transform, pairs) > 2 * _TOLERANCE)


def _simplest_alignment(transform: Array, inliers: Correspondences) -> Alignment:
    """Prefer a map with no shear or perspective, if it fits to a fraction of a keypoint."""
    reach = _PRECISION * inliers.stored[:, 2]
    needed = max(0.5, 0.85 * float(np.mean(_errors(transform, inliers) < reach)))
    for stretch in (False, True):
        flat = _fit_affine(inliers, _median(reach), stretch=stretch)
        if flat is None or np.mean(_errors(flat, inliers) < reach) < needed:
            continue
        across, down = flat[:2, :2].T
        square = abs(across @ down) < _MAX_SHEAR * np.linalg.norm(across) * np.linalg.norm(down)
        if square and _plausible(flat, inliers):
            return Alignment(flat, inliers, exact=True)
    return Alignment(transform, inliers, exact=False)


def _median(values: Array) -> float:
    """The upper one. NumPy's own takes ten times as long for so few."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _points(pairs: Correspondences) -> tuple[Array, Array]:
    return pairs.query[:, :2].copy(), pairs.stored[:, :2].copy()


def _errors(transform: Array, pairs: Correspondences) -> Array:
    return _misses(transform, pairs.query, pairs.stored)


def _fit_affine(pairs: Correspondences, tolerance: float, *, stretch: bool = True) -> Array | None:
    full = stretch and len(pairs) >= FEWEST_INLIERS
    estimate = cv2.estimateAffine2D if full else cv2.estimateAffinePartial2D
    found, _ = estimate(*_points(pairs), ransacReprojThreshold=tolerance, maxIters=100)
    if found is None or not np.isfinite(found).all():
        return None
    return np.vstack([found, (0, 0, 1)])


def _inliers(transform: Array, pairs: Correspondences, tolerance: float) -> Correspondences:
    """The pairs whose place, size and angle all fit: the weightiest in each spot."""
    pairs = pairs.take(np.flatnonzero(_errors(transform, pairs) < tolerance))
    moved = move_keypoints(transform, pairs.query)
    growth = moved[:, 2] / pairs.stored[:, 2]
    rows = np.flatnonzero(
        (np.cos(moved[:, 3] - pairs.stored[:, 3]) > np.cos(_MAX_TURN))
        & (growth < _MAX_GROWTH)
        & (growth > 1 / _MAX_GROWTH)
    )
    rows = rows[np.argsort(-pairs.weights[rows])]
    column, row = (pairs.stored[rows, :2] // tolerance).T
    return pairs.take(rows[np.unique(row / tolerance * 2 + column, return_index=True)[1]])


def _plausible(transform: Array, inliers: Correspondences) -> bool:
    """Whether a camera could do this: nothing is flipped, or squashed nearly flat."""
    linear = linear_part(transform, inliers.query[:, :2].mean(axis=0))
    growth = linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]
    return bool(np.square(linear).sum() < growth * (_MAX_STRETCH + 1 / _MAX_STRETCH))


@kernel
def _misses(transform: Array, query: Array, stored: Array) -> Array:
    misses = np.full(len(query), np.inf)
    for i in range(len(query)):
        x, y = query[i, 0], query[i, 1]
        depth = transform[2, 0] * x + transform[2, 1] * y + transform[2, 2]
        if abs(depth) > 0:
            across = (transform[0, 0] * x + transform[0, 1] * y + transform[0, 2]) / depth
            down = (transform[1, 0] * x + transform[1, 1] * y + transform[1, 2]) / depth
            misses[i] = np.sqrt((across - stored[i, 0]) ** 2 + (down - stored[i, 1]) ** 2)
    return misses


@kernel
def _agree(query: Array, stored: Array, weights: Array, seeds: Array) -> tuple[Array, float]:
    # As complex numbers, each pair's scale and turn are one factor.
    sources = np.empty(len(weights), np.complex128)
    targets, turns = np.empty_like(sources), np.empty_like(sources)
    scales = np.empty(len(weights))
    for i in range(len(weights)):
        sources[i] = complex(query[i, 0], query[i, 1])
        targets[i] = complex(stored[i, 0], stored[i, 1])
        angle = stored[i, 3] - query[i, 3]
        turns[i] = complex(np.cos(angle), np.sin(angle))
        scales[i] = stored[i, 2] / query[i, 2]

    best, members = np.zeros(len(weights), np.bool_), np.zeros(len(weights), np.bool_)
    best_weight = 0.0
    for seed in seeds:
        weight = 0.0
        for i in range(len(weights)):
            members[i] = False
            if (turns[i] * turns[seed].conjugate()).real < np.cos(_MAX_TURN):
                continue
            if not scales[seed] / _MAX_GROWTH < scales[i] < scales[seed] * _MAX_GROWTH:
                continue
            step = (sources[i] - sources[seed]) * turns[seed] * scales[seed]
            miss = targets[i] - targets[seed] - step
            allowed = _TOLERANCE**2 + _DRIFT**2 * (step.real**2 + step.imag**2)
            if miss.real**2 + miss.imag**2 < allowed:
                members[i] = True
                weight += weights[i]
        if weight > best_weight:
            best, members, best_weight = members, best, weight
    return best, best_weight
