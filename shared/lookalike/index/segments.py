"""Segments: immutable batches of encoded files, as inverted files plus columns.

A segment does not know what its arrays mean. Each ranking method encodes a picture into named
arrays and reads them back by name, so building and merging are the same for all of them.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import getitem
from typing import Any, TypeVar

import numpy as np

from lookalike.compute.arrays import Array, Arrays

T = TypeVar("T")


@dataclass(frozen=True)
class Posted:
    """The words that one picture is listed under, and perhaps what each posting carries."""

    words: Array
    payloads: Array | None = None


@dataclass(frozen=True)
class Encoded:
    """One picture, or one method's share of it, ready to be a row of a segment."""

    postings: Mapping[str, Posted] = field(default_factory=dict)
    """By inverted file."""
    columns: Arrays = field(default_factory=dict)
    """Arrays with the same shape for every picture."""
    lists: Arrays = field(default_factory=dict)
    """Arrays whose first axis differs between pictures, such as keypoints and objects."""

    @classmethod
    def join(cls, *shares: "Encoded") -> "Encoded":
        return cls(
            {name: posted for share in shares for name, posted in share.postings.items()},
            {name: array for share in shares for name, array in share.columns.items()},
            {name: array for share in shares for name, array in share.lists.items()},
        )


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
    """The positions of the rows under `words[i]` are `rows[offsets[i]:offsets[i + 1]]`.

    A row that is posted twice under one word stands there twice in a row.
    """

    words: Array
    offsets: Array
    rows: Array
    payloads: Array | None = None

    @classmethod
    def invert(cls, words: Array, rows: Array, payloads: Sequence[Array | None]) -> "Postings":
        """Sort postings by word. Their `payloads` may come in several pieces."""
        # NumPy sorts numbers of two bytes by radix, several times faster than longer ones.
        words = _narrowed(words)
        order = np.argsort(words, kind="stable")
        ordered = words[order]
        starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:1] + 1))
        pieces = [piece for piece in payloads if piece is not None]
        return cls(
            ordered[starts].astype(np.int32 if words.max(initial=0) < 2**31 else np.int64),
            np.append(starts, len(words)).astype(np.int32),
            _narrowed(rows)[order],
            np.concatenate(pieces)[order] if pieces else None,
        )

    def slices(self, words: Array) -> list[slice]:
        """Where each word's list lies. The words may be hashes."""
        bounds = (self.offsets[self.words.searchsorted(words, side)] for side in ("left", "right"))
        return list(map(slice, *(each.tolist() for each in bounds)))

    def spans(self, words: Array) -> tuple[Array, Array]:
        """Where each word's list starts and ends, for words that are numbered from 0."""
        return self._starts.take(words, mode="clip"), self._starts.take(words + 1, mode="clip")

    @cached_property
    def _starts(self) -> Array:
        """By word, whether any row has it or not."""
        return np.repeat(
            self.offsets, np.diff(self.words, prepend=-1, append=self.words.max(initial=-1) + 1)
        )


@dataclass(frozen=True)
class Sketch:
    """Short codes for vectors: see `sketches.py`. The last two have one item for each vector."""

    order: Array
    codebook: Array
    codes: Array
    owners: Array
    """The position of the vector's row."""

    def of_rows(self, keep: Array) -> "Sketch":
        kept, moved = keep[self.owners], np.cumsum(keep, dtype=np.int32) - 1
        return replace(self, codes=self.codes[kept], owners=moved[self.owners[kept]])


@dataclass(frozen=True, eq=False)
class Segment:
    """Position i of every array is part `parts[i]` of the file with the entry `entries[i]`.

    Rows are in the order of their entries, and then of their parts.
    """

    entries: Array
    parts: Array
    written: Array
    """A number that is higher for a later encoding of the same entry. Merging keeps it."""
    postings: Mapping[str, Postings]
    columns: Arrays
    lists: Mapping[str, Ragged]
    sketches: Mapping[str, Sketch] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def memo(self) -> dict[str, Any]:
        """Small things that a method derives from this segment, kept as long as it is open."""
        return {}

    def only(self, names: Collection[str]) -> "Segment":
        """With these postings, columns and lists alone."""

        def named(arrays: Mapping[str, T]) -> dict[str, T]:
            return {name: each for name, each in arrays.items() if name in names}

        arrays = named(self.postings), named(self.columns), named(self.lists), named(self.sketches)
        return Segment(self.entries, self.parts, self.written, *arrays)


def build_segment(files: Mapping[int, Encoded | Sequence[Encoded]]) -> Segment:
    """A segment of one or more files, each given by its entry as a picture or a list of parts.

    A row that lacks a column has zeros there, and one that lacks postings or a list has none.
    """
    numbered = [
        (entry, part, row)
        for entry, file in sorted(files.items())
        for part, row in enumerate([file] if isinstance(file, Encoded) else file)
    ]
    entries, parts, rows = zip(*numbered, strict=True)

    def inverted(name: str) -> Postings:
        posted = [row.postings.get(name, Posted(np.empty(0, np.int32))) for row in rows]
        words = Ragged.of([each.words for each in posted])
        positions = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(words.offsets))
        return Postings.invert(words.values, positions, [each.payloads for each in posted])

    def column(name: str, blank: Array) -> Array:
        return np.stack([row.columns.get(name, blank) for row in rows])

    columns = {name: each for row in rows for name, each in row.columns.items()}
    lists = {name: each[:0] for row in rows for name, each in row.lists.items()}
    return Segment(
        np.array(entries, np.int64),
        np.array(parts, np.int32),
        np.zeros(len(rows), np.int64),
        {name: inverted(name) for name in dict.fromkeys(n for row in rows for n in row.postings)},
        {name: column(name, np.zeros_like(like)) for name, like in columns.items()},
        {n: Ragged.of([row.lists.get(n, none) for row in rows]) for n, none in lists.items()},
    )


def merge_segments(segments: Sequence[Segment], keep: Sequence[Array]) -> Segment:
    """One segment of the rows that `keep`, a mask for each segment, selects: at least one.

    What only some of the segments have is filled up as in `build_segment`. Sketches last only
    where there is one segment, since each has its own codebook.
    """
    first, sources = segments[0], list(zip(segments, keep, strict=True))
    order = np.argsort(np.concatenate([s.entries[mask] for s, mask in sources]), kind="stable")
    rows = [(segment, row) for segment, mask in sources for row in np.flatnonzero(mask).tolist()]
    rows = [rows[position] for position in order.tolist()]
    columns = {n: each for s, mask in sources if mask.any() for n, each in s.columns.items()}
    moves = np.split(np.argsort(order), np.cumsum([mask.sum() for mask in keep])[:-1])

    def gathered(arrays: Sequence[Array]) -> Array:
        return np.asarray(np.concatenate(list(map(getitem, arrays, keep)))[order])

    def column(name: str, like: Array) -> Array:
        blanks = [np.zeros((len(segment), *like.shape[1:]), like.dtype) for segment in segments]
        return gathered([s.columns.get(name, b) for s, b in zip(segments, blanks, strict=True)])

    def inverted(name: str) -> Postings:
        words, positions, payloads = [], [], []
        for (segment, mask), move in zip(sources, moves, strict=True):
            if name not in segment.postings:
                continue
            postings, moved = segment.postings[name], np.zeros(len(segment), np.int32)
            kept, moved[mask] = mask[postings.rows], move
            words.append(np.repeat(postings.words, np.diff(postings.offsets))[kept])
            positions.append(moved[postings.rows[kept]])
            payloads.append(None if postings.payloads is None else postings.payloads[kept])
        return Postings.invert(np.concatenate(words), np.concatenate(positions), payloads)

    def listed(name: str, none: Array) -> Ragged:
        return Ragged.of([s.lists[name][row] if name in s.lists else none for s, row in rows])

    posted = dict.fromkeys(name for segment in segments for name in segment.postings)
    lists = {name: each.values[:0] for s in segments for name, each in s.lists.items()}
    return Segment(
        gathered([segment.entries for segment in segments]),
        gathered([segment.parts for segment in segments]),
        gathered([segment.written for segment in segments]),
        {name: inverted(name) for name in posted},
        {name: column(name, like) for name, like in columns.items()},
        {name: listed(name, none) for name, none in lists.items()},
        {name: each.of_rows(keep[0]) for name, each in first.sketches.items() if len(keep) == 1},
    )


def _narrowed(numbers: Array) -> Array:
    """Whole numbers in two bytes, or in more if any needs them."""
    return numbers.astype(np.min_scalar_type(max(numbers.max(initial=0), 2**16 - 1)))
