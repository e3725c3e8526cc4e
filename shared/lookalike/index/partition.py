"""Which shard holds a file. Its entry number alone decides, so nothing stored depends on it.

Entry numbers are cut into blocks, which are dealt out in turn. Blocks grow with the numbers: a
small collection is still spread evenly, and in a huge one a segment concerns only a few shards.
"""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.segments import Segment, merge_segments
from lookalike.service.shares import Share

# There are 2 ** 6 blocks to each doubling of the numbers, until a block has 2 ** 17 of them.
_BLOCKS_BITS, _LARGEST_BITS = 6, 17


def shard_of(entries: Array, shards: int) -> Array:
    """Each entry's shard, from 1."""
    return np.asarray(_blocks(entries) % shards + 1)


def concerns(share: Share, first: int, last: int) -> bool:
    """Whether a shard may hold any of the entries from `first` to `last`."""
    low, high = _blocks(np.array([first, last])).tolist()
    return bool((share.number - 1 - low) % share.shards <= high - low)


def cut(segment: Segment, share: Share) -> Segment | None:
    """A shard's rows of a segment, if it has any."""
    ours = shard_of(segment.entries, share.shards) == share.number
    if ours.all():
        return segment
    return merge_segments([segment], [ours]) if ours.any() else None


def _blocks(entries: Array) -> Array:
    bits = np.clip(np.frexp(entries)[1] - 1 - _BLOCKS_BITS, 0, _LARGEST_BITS)
    return np.asarray((entries >> bits) + (bits << _BLOCKS_BITS))
