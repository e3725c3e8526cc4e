"""A column: the terms of one field and kind in sorted order, each with the entries that have it.

So a value, a range and a prefix are each one slice of the entries, found by bisection.
"""

import hashlib
import struct
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from lookalike.api.values import folded, read_span
from lookalike.compute.arrays import Array

BLOCK = 1 << 16
"""A column covers this many entry numbers, so a place within it takes two bytes."""

_HEADER = struct.Struct("<II2s2s4x")
# A bisection takes as long as reading this many terms in a row.
_TERMS_PER_BISECTION = 50
_LONGEST_SPAN = len("circa 1920 - 1925?")


@dataclass(frozen=True, eq=False)
class Terms:
    """Sorted byte strings, end to end."""

    text: bytes
    lengths: Array

    @classmethod
    def of(cls, terms: Sequence[bytes]) -> "Terms":
        return cls(b"".join(terms), _lengths(terms))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, number: int) -> bytes:
        return self.text[self.offsets.item(number) : self.offsets.item(number + 1)]

    def __iter__(self) -> Iterator[bytes]:
        return iter([self.text[start:end] for start, end in pairwise(self.offsets.tolist())])

    @cached_property
    def offsets(self) -> Array:
        """Where each term starts in `text`, and where the last one ends."""
        return _running(self.lengths)

    @cached_property
    def hashes(self) -> Array:
        """A negative int64 for each term, the same in every process."""
        digests = b"".join(hashlib.blake2b(term, digest_size=8).digest() for term in self)
        return np.asarray(np.frombuffer(digests, "<i8") | np.iinfo(np.int64).min)

    @cached_property
    def spans(self) -> Array:
        """The start and the end of each term that is a span of days, or NaN. Shape (2, terms)."""
        spans = np.full((2, len(self)), np.nan)
        for number in np.flatnonzero(self.lengths <= _LONGEST_SPAN).tolist():
            if span := read_span(self[number].decode(errors="replace")):
                spans[:, number] = span
        return spans

    def find(self, term: bytes) -> int:
        """The number of the first term that is not below this one."""
        return bisect_left(self, term)

    def contain(self, term: bytes) -> Array:
        """Which terms hold this one, in any letter case."""
        if not (wanted := folded(term)):
            return np.ones(len(self), bool)
        offsets, found = self._folded.offsets, np.zeros(len(self), bool)
        hits = _occurrences(self._folded.text, wanted)
        owners = _owners(offsets, hits)
        found[owners[hits + len(wanted) <= offsets[owners + 1]]] = True
        return found

    @cached_property
    def _folded(self) -> "Terms":
        if self.text.isascii():
            return Terms(self.text.lower(), self.lengths)
        return Terms.of([term.lower() if term.isascii() else folded(term) for term in self])


@dataclass(frozen=True, eq=False)
class Column:
    terms: Terms
    counts: Array
    """For each term, how many of `places` are its own. It may be none."""
    places: Array
    """Entry numbers minus the block's first, as uint16, term by term."""

    @classmethod
    def of(cls, places: Mapping[bytes, Sequence[int]]) -> "Column":
        terms = sorted(places)
        found = [places[term] for term in terms]
        flat = np.fromiter(chain.from_iterable(found), np.uint16)
        return cls(Terms.of(terms), _lengths(found), flat)

    @classmethod
    def load(cls, content: bytes) -> "Column":
        terms, places, *types = _HEADER.unpack_from(content)
        arrays, start = [], _HEADER.size
        for name, count in zip([b"u2", *types], [places, terms, terms], strict=True):
            arrays.append(np.frombuffer(content, f"<{name.decode()}", count, start).copy())
            start += arrays[-1].nbytes
        return cls(Terms(content[start:], arrays[1]), arrays[2], arrays[0])

    def dump(self) -> bytes:
        sizes = [a.astype(np.min_scalar_type(a.max())) for a in (self.terms.lengths, self.counts)]
        types = [f"u{array.itemsize}".encode() for array in sizes]
        header = _HEADER.pack(len(self.terms), len(self.places), *types)
        return b"".join([header, *(a.tobytes() for a in (self.places, *sizes)), self.terms.text])

    @cached_property
    def starts(self) -> Array:
        """Where each term's places start, and where the last one's end."""
        return _running(self.counts)

    @cached_property
    def by_place(self) -> Array:
        """The number of each place's last term, or -1."""
        numbers = np.full(BLOCK, -1, np.int32)
        numbers[self.places] = np.repeat(np.arange(len(self.terms)), self.counts)
        return numbers

    def owners(self, positions: Array) -> Array:
        """The numbers of the terms that own these positions of `places`."""
        return _owners(self.starts, positions)

    def position(self, term: bytes) -> int:
        """Where in `places` the terms from this one on begin."""
        return int(self.starts[self.terms.find(term)])

    def between(self, low: bytes, high: bytes) -> Array:
        return self.places[self.position(low) : self.position(high)]

    def among(self, terms: Collection[bytes]) -> Array:
        if len(terms) <= max(2, len(self.terms) / _TERMS_PER_BISECTION):
            return np.concatenate([self.between(term, term + b"\0") for term in terms])
        return self.places_of(np.array([term in terms for term in self.terms], bool))

    def places_of_each(self, keys: Array) -> list[Array]:
        """The places of each key, in a column whose terms all have the keys' fixed length."""
        terms = np.frombuffer(self.terms.text, keys.dtype)
        bounds = (self.starts[terms.searchsorted(keys, side)] for side in ("left", "right"))
        return [self.places[start:end] for start, end in zip(*bounds, strict=True)]

    def containing(self, term: bytes) -> Array:
        """This reads every term, so the last answer is kept for the pages that follow."""
        if (kept := vars(self).get("_contained")) is None or kept[0] != term:
            vars(self)["_contained"] = kept = term, self.places_of(self.terms.contain(term))
        return np.asarray(kept[1])

    def places_of(self, terms: Array) -> Array:
        """The places of the terms that a mask marks."""
        return np.asarray(self.places[np.repeat(terms, self.counts)])

    def cells(self, within: Array) -> set[tuple[bytes, int]]:
        """The places that a mask of the block marks, each with its term."""
        positions = np.flatnonzero(within.take(self.places))
        terms = [self.terms[number] for number in self.owners(positions).tolist()]
        return set(zip(terms, self.places[positions].tolist(), strict=True))

    def without(self, gone: Array) -> "Column":
        """The column without the places that a mask of the block marks."""
        positions = np.flatnonzero(gone.take(self.places))
        if not len(positions):
            return self
        counts = self.counts.copy()
        np.subtract.at(counts, self.owners(positions), 1)
        return Column(self.terms, counts, np.delete(self.places, positions))

    def merged(self, other: "Column") -> "Column":
        """Both columns as one. Terms that no entry has are dropped."""
        both = Terms(
            self.terms.text + other.terms.text,
            np.concatenate([self.terms.lengths, other.terms.lengths]),
        )
        # Hashes and most numbers take eight bytes, and sort many times faster as integers.
        is_fixed = bool((both.lengths == 8).all())
        terms = np.frombuffer(both.text, ">u8") if is_fixed else np.array([*both], object)
        counts = np.concatenate([self.counts, other.counts]).astype(np.intp)
        order = np.flatnonzero(counts)
        # Two sorted runs, which a stable sort merges in one pass.
        order = order[np.argsort(terms[order], kind="stable")]
        is_new = np.ones(len(order), bool)
        is_new[1:] = terms[order[1:]] != terms[order[:-1]]
        numbers = np.zeros(len(terms), np.intp)
        numbers[order] = np.cumsum(is_new) - 1
        cells = np.repeat(numbers, counts) * BLOCK + np.concatenate([self.places, other.places])
        owners, places = np.divmod(np.sort(cells), BLOCK)
        chosen = order[is_new]
        kept = (
            Terms(terms[chosen].tobytes(), both.lengths[chosen])
            if is_fixed
            else Terms.of(terms[chosen].tolist())
        )
        return Column(kept, np.bincount(owners), places.astype(np.uint16))


def _occurrences(text: bytes, wanted: bytes) -> Array:
    """Where `wanted` starts in `text`. Its first and last bytes rule out nearly every position."""
    if len(wanted) > len(text):
        return np.empty(0, np.intp)
    letters, last = np.frombuffer(text, np.uint8), len(wanted) - 1
    ends = (letters[: len(text) - last] == wanted[0]) & (letters[last:] == wanted[last])
    hits = np.flatnonzero(ends)
    for step in range(1, last):
        if not len(hits):
            break
        hits = hits[letters[hits + step] == wanted[step]]
    return hits


def _owners(starts: Array, positions: Array) -> Array:
    return np.asarray(starts.searchsorted(positions.astype(starts.dtype), "right") - 1)


def _lengths(items: Sequence[Collection[int]]) -> Array:
    return np.fromiter(map(len, items), np.uint32, len(items))


def _running(sizes: Array) -> Array:
    totals = np.zeros(len(sizes) + 1, np.uint32)
    totals[1:] = sizes
    return np.cumsum(totals, out=totals)
