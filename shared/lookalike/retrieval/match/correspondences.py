"""Tentative pairs of keypoints between two pictures, found from words and signatures alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import count_ones, kernel
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded
from lookalike.learning.signatures import selectivity

# Windows, tiles and letters repeat, so the nearest signature is often not the right one.
_PARTNERS = 3
_SELECTIVITY = selectivity(least=0.34)
_BUCKETS = 4096
# A keypoint's x, y, log2 of its diameter, and angle are packed into 32 bits: so many for each,
# over a range that starts and is as long as given here.
_BITS = np.array([10, 10, 6, 6])
_STARTS, _LENGTHS = np.array([[0, 0, -11, 0], [1, 1, 11, 2 * np.pi]], np.float32)
_SHIFTS, _STEPS = np.cumsum(_BITS) - _BITS, (_LENGTHS / 2**_BITS).astype(np.float32)


@dataclass(frozen=True)
class SignedKeypoints:
    """Keypoints as verification sees them, in *unit coordinates*: the longer side is 1 long."""

    frame: Array
    """The picture's width and height."""
    geometry: Array
    """float32 (n, 4): x, y, diameter, and the angle in radians."""
    words: Array
    """int32 (n, k): the nearest words. A stored picture has one, and -1 stands for none."""
    signatures: Array
    """uint64 (n, k): the signature under each of those words."""

    def __len__(self) -> int:
        return len(self.geometry)

    def encode(self, size: tuple[int, int]) -> Encoded:
        """14 bytes a keypoint, and the `size` in pixels of the upright original."""
        values = self.geometry.copy()
        values[:, 2], values[:, 3] = np.log2(values[:, 2]), values[:, 3] % (2 * np.pi)
        steps = np.clip((values - _STARTS) // _STEPS, 0, 2**_BITS - 1).astype(np.int64)
        return Encoded(
            columns={"original_size": np.array(size, np.int32)},
            lists={
                "keypoint_geometry": (steps << _SHIFTS).sum(axis=1).astype(np.uint32),
                "keypoint_words": self.words.astype(np.uint16),
                "keypoint_signatures": self.signatures,
            },
        )

    @classmethod
    def stored(cls, index: Index, slot: int) -> "SignedKeypoints":
        segment, row = index.locate(slot)
        size = segment.columns["original_size"][row]
        # Copies, so that Numba compiles for one kind of array, memory-mapped or not.
        return cls(
            size / size.max(),
            _unpack(segment.lists["keypoint_geometry"][row].copy()),
            segment.lists["keypoint_words"][row].astype(np.int32),
            segment.lists["keypoint_signatures"][row].copy(),
        )

    def extended(self, others: Sequence["SignedKeypoints"]) -> "SignedKeypoints":
        """These and stored keypoints that have been moved into this frame."""
        spare = ((0, 0), (0, self.words.shape[1] - 1))
        words = [np.pad(other.words, spare, constant_values=-1) for other in others]
        signatures = [np.pad(other.signatures, spare) for other in others]
        return SignedKeypoints(
            self.frame,
            np.concatenate([self.geometry, *(other.geometry for other in others)]),
            np.concatenate([self.words, *words]),
            np.concatenate([self.signatures, *signatures]),
        )


@dataclass(frozen=True)
class QueryView:
    """A query as it stands, or mirrored: its keypoints, and their aggregated words."""

    keypoints: SignedKeypoints
    words: Array
    signatures: Array
    from_query: Array
    """The transform from the query's unit coordinates to this view's."""


@dataclass(frozen=True)
class Correspondences:
    """Row i pairs two keypoints, given by their geometry, shape (n, 4)."""

    query: Array
    stored: Array
    weights: Array
    """Up to 1, for identical descriptors that resemble nothing else in the other picture."""
    among: tuple[int, int]
    """How many keypoints the query and the stored picture have."""

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array) -> "Correspondences":
        return Correspondences(self.query[rows], self.stored[rows], self.weights[rows], self.among)


def correspond(query: SignedKeypoints, stored: SignedKeypoints) -> Correspondences:
    """Pair each query keypoint with the few most alike that share one of its words."""
    ours, theirs, weights = _pair(query.words, query.signatures, stored.words, stored.signatures)
    among = len(query), len(stored)
    return Correspondences(query.geometry[ours], stored.geometry[theirs], weights, among)


@kernel
def _unpack(packed: Array) -> Array:
    geometry = np.empty((len(packed), 4), np.float32)
    for i, bits in enumerate(packed):
        for j in range(4):
            step = bits >> _SHIFTS[j] & (1 << _BITS[j]) - 1
            geometry[i, j] = (step + 0.5) * _STEPS[j] + _STARTS[j]
        geometry[i, 2] = np.exp2(geometry[i, 2])
    return geometry


@kernel
def _pair(
    words: Array, signatures: Array, stored_words: Array, stored_signatures: Array
) -> tuple[Array, Array, Array]:
    # A chained hash table of the stored keypoints, by word.
    first = np.full(_BUCKETS, -1, np.int32)
    following = np.empty(len(stored_words), np.int32)
    for j in range(len(stored_words)):
        bucket = stored_words[j, 0] % _BUCKETS
        following[j], first[bucket] = first[bucket], j

    ours = np.empty(len(words) * _PARTNERS, np.int32)
    theirs = np.empty(len(words) * _PARTNERS, np.int32)
    weights = np.empty(len(words) * _PARTNERS, np.float32)
    our_totals = np.zeros(len(words), np.float32)
    their_totals = np.zeros(len(stored_words), np.float32)
    count = 0
    for i in range(len(words)):
        start = count
        for k in range(words.shape[1]):
            candidate = first[words[i, k] % _BUCKETS]
            while candidate >= 0:
                j, candidate = candidate, following[candidate]
                if stored_words[j, 0] != words[i, k]:
                    continue
                weight = _SELECTIVITY[count_ones(signatures[i, k] ^ stored_signatures[j, 0])]
                if weight == 0:
                    continue
                our_totals[i] += weight
                their_totals[j] += weight
                place = count
                if count - start < _PARTNERS:
                    count += 1
                else:
                    place = start
                    for other in range(start + 1, count):
                        if weights[other] < weights[place]:
                            place = other
                    if weights[place] >= weight:
                        continue
                ours[place], theirs[place], weights[place] = i, j, weight

    # Intra-image burstiness (Jégou, Douze and Schmid, 2009): a pair is worth less for each rival.
    for pair in range(count):
        share = weights[pair] / max(our_totals[ours[pair]], their_totals[theirs[pair]])
        weights[pair] = np.sqrt(weights[pair]) * share
    return ours[:count], theirs[:count], weights[:count]
