"""Between the stores' bytes and the library's arrays: segments and model components."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from lookalike.compute import arrays
from lookalike.compute.arrays import Array, Arrays
from lookalike.index.segments import Postings, Ragged, Segment
from lookalike.retrieval.model import Encoder, Model
from lookalike.retrieval.objects.ranking import Grouping
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Generation
from lookalike.storage.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.servers.transaction import Transaction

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
    parts: Array
    written: Array
    columns: Arrays
    lists: Mapping[str, Ragged]


@dataclass(frozen=True)
class _Postings:
    files: Mapping[str, Postings]


def save_segment(
    tx: Transaction, collection: CollectionStore, encoder: int, segment: Segment
) -> None:
    columns = arrays.dump(
        _Columns(segment.entries, segment.parts, segment.written, segment.columns, segment.lists)
    )
    postings = arrays.dump(_Postings(segment.postings))
    IndexStore(collection).add_segment(tx, encoder, segment.entries.tolist(), postings, columns)


def load_segment(collection: CollectionStore, number: int, info: SegmentInfo) -> Segment:
    index = IndexStore(collection)
    postings = arrays.load(_Postings, index.postings(number, info)).files
    bulk = arrays.load(_Columns, index.read(number, "columns"))
    # A row that has never been merged was written when its segment was.
    written = np.where(bulk.written, bulk.written, number)
    return Segment(bulk.entries, bulk.parts, written, postings, bulk.columns, bulk.lists)


def save_component(tx: Transaction, collection: CollectionStore, part: object) -> int:
    return IndexStore(collection).write(tx, "model", arrays.dump(part))


def load_component(collection: CollectionStore, kind: type[T], number: int) -> T:
    part: T = _load_component(collection, kind, number)  # type: ignore[arg-type]
    return part


@lru_cache(maxsize=64)
def _load_component(collection: CollectionStore, kind: type[Any], number: int) -> Any:
    return arrays.load(kind, IndexStore(collection).read(number, "model"))


def load_model(
    collection: CollectionStore, generation: Generation, *, networks: bool = False
) -> Model:
    encoder = load_component(collection, Encoder, generation.encoder)
    blocks = [load_component(collection, Block, number).centres for number in generation.blocks]
    numbers = generation.groupings if networks else {}
    return Model(
        encoder,
        np.concatenate([encoder.vocabulary.centres[:0], *blocks]),
        {kind: load_component(collection, Grouping, number) for kind, number in numbers.items()},
    )


def live_mask(snapshot: Snapshot) -> Array:
    """By entry number."""
    return np.unpackbits(np.frombuffer(snapshot.live, np.uint8)).view(bool)


def living_entries(collection: CollectionStore) -> Array:
    """Their numbers as of now, ascending."""
    return np.flatnonzero(live_mask(IndexStore(collection).snapshot()))
