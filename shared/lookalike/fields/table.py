"""The fields of a collection's files, by entry number. This is the one place where filters run.

Entry numbers are cut into blocks. A block has stored columns, and *notes* on the entries that
have changed since they were made. A note overrules the columns until it is folded into them.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from lookalike.api.values import (
    Kind,
    Span,
    Term,
    number_term,
    term_text,
    terms_equal_to,
    terms_of,
    text_term,
    year_or_month,
)
from lookalike.compute.arrays import Array
from lookalike.fields.column import BLOCK, Column
from lookalike.fields.conditions import (
    Combined,
    Condition,
    Contains,
    Has,
    Near,
    Not,
    OneOf,
    Prefix,
    Range,
)
from lookalike.fields.distances import entries_near
from lookalike.fields.words import file_hashes
from lookalike.schemas import Metadata

ColumnName = tuple[str, Kind]
Piece = tuple[int, Column]
"""A column, with the first entry number of its block."""

_TEXTS: tuple[Kind, ...] = ("text", "path")
_WORDS: ColumnName = ("id", "words")
_NO_COLUMN = Column.of({})


class Described(NamedTuple):
    """All that a filter can ask about one file."""

    id: str
    source: str | None
    fields: Metadata


@dataclass(frozen=True)
class Block:
    stored: Mapping[ColumnName, str] = field(default_factory=dict)
    """The key of each stored column."""
    notes: Mapping[int, Described | None] = field(default_factory=dict)
    """By place within the block. None is a file that is gone."""

    @cached_property
    def noted(self) -> Array:
        mask = np.zeros(BLOCK, bool)
        mask[list(self.notes)] = True
        return mask

    @cached_property
    def names(self) -> set[str]:
        return {"id", *(name for name, _ in self.stored), *self._values}

    @cached_property
    def _values(self) -> dict[str, dict[int, JsonValue]]:
        """The notes, by field and then by place."""
        values: dict[str, dict[int, JsonValue]] = defaultdict(dict)
        for place, file in self.notes.items():
            for name, value in file.fields.items() if file else ():
                values[name][place] = value
        return values

    @cached_property
    def noted_words(self) -> Column:
        """Apart from the other columns, so that a filter never waits for it."""
        places: dict[bytes, list[int]] = defaultdict(list)
        for place, file in self.notes.items():
            for key in file_hashes(file.id, file.fields) if file else ():
                places[key.to_bytes(8)].append(place)
        return Column.of(places)

    def noted_columns(self, name: str) -> dict[Kind, Column]:
        """The columns of one field, made from the notes alone."""
        cells: dict[Kind, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
        for places, terms in self._noted_values(name):
            for kind, term in terms:
                cells[kind][term] += places
        return {kind: Column.of(places) for kind, places in cells.items()}

    def folded(self, columns: Mapping[str, Column]) -> Iterator[tuple[ColumnName, Column | None]]:
        """Given the stored columns by key, those that the notes change. None is an empty one."""
        new = {(n, kind): c for n in self.names for kind, c in self.noted_columns(n).items()}
        new[_WORDS] = self.noted_words
        for name in {*self.stored, *new}:
            old = columns[self.stored[name]] if name in self.stored else _NO_COLUMN
            kept, added = old.without(self.noted), new.get(name, _NO_COLUMN)
            same_size = len(kept.places) + len(added.places) == len(old.places)
            if not (same_size and old.cells(self.noted) == added.cells(self.noted)):
                merged = kept.merged(added)
                yield name, merged if len(merged.places) else None

    def _noted_values(self, name: str) -> Iterator[tuple[list[int], set[Term]]]:
        """Each distinct value is read once: its places, and its terms."""
        plain: dict[tuple[type, str | float], list[int]] = defaultdict(list)
        for place, file in self.notes.items() if name == "id" else ():
            if file:
                source = text_term(file.source or "")
                yield [place], {("path", text_term(file.id)), ("source", source)}
        for place, value in self._values.get(name, {}).items():
            if isinstance(value, str | int | float):
                plain[type(value), value].append(place)
            elif value is not None:
                elements = value if isinstance(value, list) else [value]
                yield [place], {t for each in elements if each is not None for t in terms_of(each)}
        for (_, scalar), places in plain.items():
            yield places, set(terms_of(scalar))


class Table:
    """The blocks at one moment. `load` gives stored columns by key, and only those are read."""

    def __init__(
        self, blocks: Sequence[Block], load: Callable[[list[str]], list[Column]] = lambda _: []
    ) -> None:
        self._blocks, self._load = blocks, load
        self._noted: dict[str, list[dict[Kind, Column]]] = {}
        self._pieces: dict[ColumnName, list[Piece]] = {}
        self._owners: tuple[str, Array] | None = None
        self._types: dict[str, dict[str, int]] = {}
        self.narrowed: dict[Hashable, Table] = {}
        """What keys with a filter see of it. Kept here, so that they go when it does."""

    @classmethod
    def of(cls, files: Sequence[Described]) -> "Table":
        """A table of just these files, numbered from 0."""
        starts = range(0, len(files), BLOCK)
        return cls([Block(notes=dict(enumerate(files[n : n + BLOCK]))) for n in starts])

    @cached_property
    def names(self) -> set[str]:
        """Every field that some file has, and perhaps some whose last file has just gone."""
        return set().union(*(block.names for block in self._blocks))

    def pieces(self, name: str, kind: Kind) -> list[Piece]:
        if name not in self.names:
            return []
        if (name, kind) not in self._pieces:
            self._pieces[name, kind] = list(self._gather(name, kind))
        return self._pieces[name, kind]

    def types(self, name: str) -> dict[str, int]:
        """How many files have a value of each type in a field. Empty if no file has the field."""
        if name in self.names and name not in self._types:
            counts: dict[str, int] = defaultdict(int)
            for _, column in self.pieces(name, "type"):
                for term, count in zip(column.terms, column.counts.tolist(), strict=True):
                    counts[term.decode()] += count
            if name == "id":
                counts["text"] = int(np.count_nonzero(self._alive))
            self._types[name] = {each: count for each, count in counts.items() if count}
        return self._types.get(name, {})

    def passing(self, condition: Condition) -> Array:
        """A new mask by entry number. It may also pass numbers that are no living file's.

        Whether a file passes never depends on the others, since a deletion asks about a few.
        """
        match condition:
            case Not(opposite):
                mask = self.passing(opposite)
                return np.logical_not(mask, out=mask)
            case Combined([], needs_all):
                return np.full(len(self._blocks) * BLOCK, needs_all)
            case Combined(conditions, needs_all):
                combine = np.logical_and if needs_all else np.logical_or
                mask = self.passing(conditions[0])
                for each in conditions[1:]:
                    combine(mask, self.passing(each), out=mask)
                return mask
            case Has("id"):
                return self._alive.copy()
            case Has(name):
                return self.marked(name, ["type"], lambda _, column: column.places)
            case Range(name, kind, low, high, days):
                mask = self.marked(name, [kind], lambda _, column: column.between(low, high))
                if days:
                    within = self.dates_or_spans_within if kind == "number" else self.spans_within
                    mask |= within(name, [days])
                return mask
            case Near():
                pieces = (self.pieces(f"file.{n}", "number") for n in ("latitude", "longitude"))
                mask = np.zeros(len(self._blocks) * BLOCK, bool)
                mask[entries_near(condition, *pieces)] = True
                return mask
            case Prefix(name, term):
                return self.marked(name, _TEXTS, lambda _, c: c.between(term, term + b"\xff"))
            case Contains(name, term):
                return self.marked(name, _TEXTS, lambda _, column: column.containing(term))
            case OneOf(name, options):
                wanted: dict[Kind, set[bytes]] = defaultdict(set)
                for option in options:
                    for kind, term in terms_equal_to(option):
                        wanted[kind].add(term)
                mask = self.marked(name, list(wanted), lambda k, column: column.among(wanted[k]))
                if spans := set(filter(None, map(year_or_month, options))):
                    mask |= self.dates_or_spans_within(name, spans)
                return mask

    def dates_or_spans_within(self, name: str, spans: Collection[Span]) -> Array:
        """The files whose date or span lies within one of these.

        Numbers are left out, even 20190714, since a year is compared with them as a number.
        """
        bounds = [(number_term(start), number_term(end)) for start, end in spans]
        mask = self.marked(name, ["day"], lambda _, c: np.hstack([c.between(*b) for b in bounds]))
        if "code" in self.types(name):
            mask |= self.spans_within(name, spans)
        return mask & ~self.of_types(name, {"number"})

    def spans_within(self, name: str, spans: Collection[Span]) -> Array:
        """The files whose value is a span, such as a year, that lies wholly within one of these."""
        return self.spans_passing(
            name, lambda start, end: reduce(or_, ((a <= start) & (end <= b) for a, b in spans))
        )

    def spans_passing(self, name: str, test: Callable[[Array, Array], Array]) -> Array:
        """The files whose value is a span, with a start and an end that pass a test."""
        kinds: list[Kind] = ["text"] if {"number", "code"} & set(self.types(name)) else []
        return self.marked(name, kinds, lambda _, c: c.places_of(test(*c.terms.spans)))

    def of_types(self, name: str, types: Collection[str]) -> Array:
        if name == "id" and "text" in types:
            return self._alive.copy()
        terms = {each.encode() for each in types}
        return self.marked(name, ["type"], lambda _, column: column.among(terms))

    def marked(
        self, name: str, kinds: Sequence[Kind], choose: Callable[[Kind, Column], Array]
    ) -> Array:
        """A mask by entry number of the places that are chosen from a field's columns."""
        mask = np.zeros(len(self._blocks) * BLOCK, bool)
        for kind in kinds:
            for first, column in self.pieces(name, kind):
                mask[first : first + BLOCK][choose(kind, column).astype(np.intp)] = True
        return mask

    def entries_with(self, keys: list[int]) -> list[Array]:
        """For each hashed key of `words.py`, the files whose id or fields are listed under it."""
        terms, found = np.array(keys, ">u8").view("S8"), [[np.empty(0, np.int64)] for _ in keys]
        for first, column in self.pieces(*_WORDS):
            for pieces, places in zip(found, column.places_of_each(terms), strict=True):
                pieces.append(places + np.int64(first))
        return list(map(np.concatenate, found))

    def living(self, mask: Array) -> int:
        """How many of a mask's entries are files."""
        return int(np.count_nonzero(mask & self._alive))

    def numbered(self, name: str, texts: Sequence[str], entries: Array) -> Array:
        """Where each entry's value of a field stands among `texts`, or -1."""
        numbers = {text_term(text): number for number, text in enumerate(texts)}
        found, blocks = np.full(len(entries), -1, np.int32), entries // BLOCK
        for first, column in self.pieces(name, "text"):
            asked = np.flatnonzero(blocks == first // BLOCK)
            terms = column.by_place[entries[asked] - first] if len(asked) else asked
            distinct, inverse = np.unique(terms[terms >= 0], return_inverse=True)
            known = [numbers.get(column.terms[term], -1) for term in distinct.tolist()]
            found[asked[terms >= 0]] = np.array(known, np.int32)[inverse]
        return found

    def owners(self, name: str) -> Array:
        """A key to group by, for each entry: a negative hash of its value, or else its own number.

        A list counts as its greatest element.
        """
        if not (kept := self._owners) or kept[0] != name:
            found = np.arange(len(self._blocks) * BLOCK)
            for kind in ("text", "truth", "time", "number"):
                for first, column in self.pieces(name, kind):
                    hashes = np.repeat(column.terms.hashes, column.counts)
                    found[first : first + BLOCK][column.places] = hashes
            self._owners = kept = name, found
        return kept[1]

    def text_of(self, name: str, entry: int) -> str | None:
        """One of an entry's values, as it is spelled."""
        for kind in _TEXTS:
            for first, column in self.pieces(name, kind):
                if first <= entry < first + BLOCK and column.by_place[entry - first] >= 0:
                    return term_text(kind, column.terms[column.by_place[entry - first]])
        return None

    def in_order(self, mask: Array, after: str | None, limit: int) -> list[str]:
        """The first ids that a mask passes."""
        low = text_term(after) + b"\0" if after else b""
        runs = [_passing_ids(piece, mask, low, limit) for piece in self.pieces("id", "path")]
        return [term.decode() for term in islice(heapq.merge(*runs), limit)]

    @cached_property
    def _alive(self) -> Array:
        return self.marked("id", ["source"], lambda _, column: column.places)

    def _gather(self, name: str, kind: Kind) -> Iterator[Piece]:
        keys = {n: key for n, b in enumerate(self._blocks) if (key := b.stored.get((name, kind)))}
        for number, column in zip(keys, self._load(list(keys.values())), strict=True):
            block = self._blocks[number]
            yield number * BLOCK, column.without(block.noted) if block.notes else column
        if (name, kind) == _WORDS:
            yield from ((n * BLOCK, b.noted_words) for n, b in enumerate(self._blocks) if b.notes)
            return
        if name not in self._noted:
            self._noted[name] = [block.noted_columns(name) for block in self._blocks]
        for number, columns in enumerate(self._noted[name]):
            if kind in columns:
                yield number * BLOCK, columns[kind]


def _passing_ids(piece: Piece, mask: Array, low: bytes, limit: int) -> Iterator[bytes]:
    first, column = piece
    passes = mask[first : first + BLOCK]
    if not (count := np.count_nonzero(passes)):
        return
    # Each step looks about as far ahead as a page of this filter needs.
    step = max(limit, 16) * len(column.places) // count + 1
    for start in range(column.position(low) if low else 0, len(column.places), step):
        positions = start + np.flatnonzero(passes.take(column.places[start : start + step]))
        yield from map(column.terms.__getitem__, column.owners(positions).tolist())
