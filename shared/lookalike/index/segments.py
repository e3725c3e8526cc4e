"""Segments: immutable batches of encoded pictures, as an inverted index plus columns.

A segment does not know what its arrays mean. Each ranking method encodes a picture into named
arrays and reads them back by name, so building and merging are the same for all of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lookalike.compute.arrays import Array, Arrays

# Bounds the memory and time of one merge, and lets a posting name its row in two bytes.
MAX_ROWS = 4096


@dataclass(frozen=True)
class Encoded:
    """One picture, or one method's share of it, ready for a segment."""

    words: Array = field(default_factory=lambda: np.empty(0, np.int32))
    """The distinct words that it is posted under, ascending."""
    payloads: Arrays = field(default_factory=dict)
    """What each posting carries: arrays with one row for each of `words`."""
    columns: Arrays = field(default_factory=dict)
    """Arrays with the same shape for every picture."""
    lists: Arrays = field(default_factory=dict)
    """Arrays whose first axis differs between pictures, such as keypoints and objects."""

    @classmethod
    def join(cls, *shares: "Encoded") -> "Encoded":
        """Combine shares. A payload is zero under the words that its own share lacks."""
        words = np.unique(np.concatenate([share.words for share in shares])).astype(np.int32)
        payloads = {}
        for share in shares:
            for name, values in share.payloads.items():
                payloads[name] = np.zeros((len(words), *values.shape[1:]), values.dtype)
                payloads[name][np.searchsorted(words, share.words)] = values
        columns = {name: array for share in shares for name, array in share.columns.items()}
        lists = {name: array for share in shares for name, array in share.lists.items()}
        return cls(words, payloads, columns, lists)


@dataclass(frozen=True)
class Ragged:
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    values: Array

    @classmethod
    def of(cls, rows: Sequence[Array]) -> "Ragged":
        return cls(np.cumsum([0, *map(len, rows)]), np.concatenate(rows))

    def __getitem__(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]


@dataclass(frozen=True)
class Postings:
    """The pictures under `words[i]` are `rows[offsets[i]:offsets[i + 1]]`, ascending."""

    words: Array
    offsets: Array
    rows: Array
    payloads: Arrays

    @classmethod
    def invert(cls, words: Array, rows: Array, payloads: Arrays) -> "Postings":
        """Sort (word, row, payload) triples by word."""
        order = np.argsort(words, kind="stable")
        lengths = np.bincount(words)
        distinct = np.flatnonzero(lengths)
        return cls(
            distinct.astype(np.int32),
            np.concatenate([[0], np.cumsum(lengths[distinct])]).astype(np.int32),
            rows.astype(np.uint16)[order],
            {name: values[order] for name, values in payloads.items()},
        )

    def expanded_words(self) -> Array:
        """The word of every posting."""
        return np.repeat(self.words, np.diff(self.offsets))


@dataclass(frozen=True, eq=False)
class Segment:
    """Row i of every column and list belongs to the picture with the number `entries[i]`."""

    entries: Array
    postings: Postings
    columns: Arrays
    lists: Mapping[str, Ragged]

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def memo(self) -> dict[str, Any]:
        """Small things that a method derives from this segment, kept as long as it is open."""
        return {}


def build_segment(pictures: Mapping[int, Encoded]) -> Segment:
    """A segment of one or more pictures, given by entry number."""
    rows = list(pictures.values())
    first = rows[0]
    postings = Postings.invert(
        np.concatenate([row.words for row in rows]),
        np.repeat(np.arange(len(rows)), [len(row.words) for row in rows]),
        {name: np.concatenate([row.payloads[name] for row in rows]) for name in first.payloads},
    )
    return Segment(
        np.fromiter(pictures, np.int64),
        postings,
        {name: np.stack([row.columns[name] for row in rows]) for name in first.columns},
        {name: Ragged.of([row.lists[name] for row in rows]) for name in first.lists},
    )


def merge_segments(segments: Sequence[Segment], keep: Sequence[Array]) -> Segment:
    """One segment of the rows that `keep`, a mask for each segment, selects: at least one."""
    parts = list(zip(segments, keep, strict=True))
    first = segments[0]
    kept = [mask[segment.postings.rows] for segment, mask in parts]
    starts = np.cumsum([0, *(mask.sum() for mask in keep)])

    def gather(arrays: Sequence[Array], masks: Sequence[Array]) -> Array:
        return np.concatenate([array[mask] for array, mask in zip(arrays, masks, strict=True)])

    renumbered = [
        (start + np.cumsum(mask) - 1).astype(np.uint16)[segment.postings.rows]
        for start, (segment, mask) in zip(starts, parts, strict=False)
    ]
    postings = Postings.invert(
        gather([segment.postings.expanded_words() for segment in segments], kept),
        gather(renumbered, kept),
        {
            name: gather([segment.postings.payloads[name] for segment in segments], kept)
            for name in first.postings.payloads
        },
    )
    rows = [(segment, int(row)) for segment, mask in parts for row in np.flatnonzero(mask)]
    return Segment(
        gather([segment.entries for segment in segments], keep),
        postings,
        {name: gather([s.columns[name] for s in segments], keep) for name in first.columns},
        {name: Ragged.of([s.lists[name][row] for s, row in rows]) for name in first.lists},
    )
