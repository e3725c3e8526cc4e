"""A picture in 66 bytes, which proposes copies of pictures too smooth to have keypoints."""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.segments import Encoded
from lookalike.index.shards import Shard, Shards, lookup
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import shrunk_to_thumbnail

_GRID = 8
# In levels of 255. JPEG at quality 15 moves the mean of a block by up to 3.5.
_MAX_DIFFERENCE = 4
# By turn. A symmetric picture fits several ways: upright is preferred, then turned, then mirrored.
_TURN_PENALTIES = np.array([0, 0.5, 0.5, 0.5, 1, 1, 1, 1])


def encode_fingerprint(picture: Picture) -> Encoded:
    tone, layout = _fingerprint(picture)
    return Encoded(columns={"tone": tone, "layout": layout})


@dataclass(frozen=True)
class _Proposals:
    rows: Array
    turns: Array
    differences: Array


def propose_copies(shards: Shards, picture: Picture, limit: int) -> tuple[Array, Array]:
    """The rows that may show the same picture, likeliest first, and how each would be turned.

    A turn is a number of `transforms.symmetries`.
    """
    parts = shards.ask(_propose, *_fingerprint(picture), limit)
    rows = np.concatenate([part.rows for part in parts])
    order = np.lexsort((rows, np.concatenate([part.differences for part in parts])))[:limit]
    return rows[order], np.concatenate([part.turns for part in parts])[order]


@lookup
def _propose(shard: Shard, tone: Array, layout: Array, limit: int) -> _Proposals:
    index = shard.index
    # A grey picture may be the copy of one in any colours.
    grey = (np.abs(tone[1:] - 128.0) <= 1).all()
    slack = np.array([_MAX_DIFFERENCE, *[255.0 if grey else _MAX_DIFFERENCE] * 2])
    bounds = tone - slack, tone + slack
    near = np.empty(len(index), bool)
    for segment, span in index.spans():
        near[span] = cv2.inRange(segment.columns["tone"][None], *bounds)[0]
    slots = np.flatnonzero(near & shard.allowed)
    if not len(slots):
        return _Proposals(NO_ROWS, NO_ROWS, NO_ROWS)
    turned = [np.rot90(side, turn) for side in (layout, np.fliplr(layout)) for turn in range(4)]
    stored = index.take("layout", slots).reshape(len(slots), -1)
    sums, turns = cv2.batchDistance(
        stored, np.reshape(turned, (8, -1)), cv2.CV_32S, normType=cv2.NORM_L1, K=8
    )
    close = sums[:, 0] <= _MAX_DIFFERENCE * layout.size
    slots, turns, differences = slots[close], turns[close], sums[close] / layout.size
    differences += _TURN_PENALTIES[turns.astype(int)] * (0.25 + differences / 2)
    least = differences.min(axis=1)
    rows = index.rows(slots)
    order = np.lexsort((rows, least))[: min(np.count_nonzero(least <= _MAX_DIFFERENCE), limit)]
    return _Proposals(rows[order], turns[order, differences[order].argmin(axis=1)], least[order])


def _fingerprint(picture: Picture) -> tuple[Array, Array]:
    """The mean Y, Cr and Cb, and the Y of each cell of a grid, all uint8."""
    # A query is first made a thumbnail, as the stored pictures were.
    small = shrunk_to_thumbnail(picture)
    # Shrinking by a whole factor is several times faster.
    even = cv2.resize(small.pixels, (_GRID * 32,) * 2, interpolation=cv2.INTER_LINEAR)
    cells = cv2.resize(even, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    cells = cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb)
    return np.rint(cells.mean(axis=(0, 1))).astype(np.uint8), cells[..., 0].copy()
