"""Between the stores' bytes and the library's arrays: segments and model parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from lookalike import arrays
from lookalike.arrays import Array, Arrays
from lookalike.retrieval.model import Encoder, Model
from lookalike.retrieval.objects import Grouping
from lookalike.retrieval.segments import Postings, Ragged, Segment
from lookalike.storage.collections import Shelf
from lookalike.storage.documents import Generation
from lookalike.storage.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.transaction import Transaction

T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """Words that Algorithm 3 added together."""

    centres: Array


@dataclass(frozen=True)
class Clusters:
    """The discovered group of each entry in a sample."""

    entries: Array
    groups: Array


@dataclass(frozen=True)
class _Columns:
    """The half of a segment that is too bulky for Redis."""

    entries: Array
    columns: Arrays
    lists: Mapping[str, Ragged]


def save_segment(tx: Transaction, shelf: Shelf, encoder: int, segment: Segment) -> None:
    columns = arrays.dump(_Columns(segment.entries, segment.columns, segment.lists))
    postings = arrays.dump(segment.postings)
    IndexStore(shelf).add_segment(tx, encoder, segment.entries.tolist(), postings, columns)


def load_segment(shelf: Shelf, number: int, info: SegmentInfo) -> Segment:
    index = IndexStore(shelf)
    postings = arrays.load(Postings, index.postings(number, info))
    bulk = arrays.load(_Columns, index.read(number, "columns"))
    return Segment(bulk.entries, postings, bulk.columns, bulk.lists)


def save_part(tx: Transaction, shelf: Shelf, part: object) -> int:
    return IndexStore(shelf).write(tx, "model", arrays.dump(part))


def load_part(shelf: Shelf, kind: type[T], number: int) -> T:
    part: T = _load_part(shelf, kind, number)  # type: ignore[arg-type]
    return part


@lru_cache(maxsize=32)
def _load_part(shelf: Shelf, kind: type[Any], number: int) -> Any:
    return arrays.load(kind, IndexStore(shelf).read(number, "model"))


def load_model(shelf: Shelf, generation: Generation, *, networks: bool = False) -> Model:
    encoder = load_part(shelf, Encoder, generation.encoder)
    blocks = [load_part(shelf, Block, number).centres for number in generation.blocks]
    numbers = generation.groupings if networks else {}
    return Model(
        encoder,
        np.concatenate([encoder.vocabulary.centres[:0], *blocks]),
        {kind: load_part(shelf, Grouping, number) for kind, number in numbers.items()},
    )


def live_mask(snapshot: Snapshot) -> Array:
    """By entry number."""
    return np.unpackbits(np.frombuffer(snapshot.live, np.uint8)).view(bool)


def living_entries(shelf: Shelf) -> Array:
    """Their numbers as of now, ascending."""
    return np.flatnonzero(live_mask(IndexStore(shelf).snapshot()))
