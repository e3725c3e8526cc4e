"""Between the stores' bytes and the library's arrays: segments and model components."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from lookalike.compute import arrays
from lookalike.compute.arrays import Array, bit_mask
from lookalike.index.segments import Postings, Segment
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.retrieval.model import Encoder, Model
from lookalike.retrieval.objects.grouping import Grouping
from lookalike.storage.collections import CollectionStore
from lookalike.storage.generations import Generation
from lookalike.storage.search.index import Holding, IndexStore, SegmentInfo
from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.transaction import Transaction

T = TypeVar("T")


@dataclass(frozen=True)
class AddedWords:
    """Words that Algorithm 3 added together."""

    centres: Array


@dataclass(frozen=True)
class Clusters:
    """The discovered group of each entry in a sample."""

    entries: Array
    groups: Array


def save_segment(
    tx: Transaction, collection: CollectionStore, holding: Holding, segment: Segment
) -> None:
    """Its postings go to Redis, and the rest, which is too bulky for that, to the object store."""
    postings, rest = arrays.dump(segment.postings), arrays.dump(replace(segment, postings={}))
    entries = list(zip(segment.entries.tolist(), segment.written.tolist(), strict=True))
    IndexStore(collection).add_segment(tx, holding, entries, postings, rest)


def load_segment(collection: CollectionStore, number: int, info: SegmentInfo) -> Segment:
    index = IndexStore(collection)
    rest = arrays.load(Segment, index.read(number, "columns"))
    postings = arrays.load(dict[str, Postings], index.postings(number, info))
    # A row that has never been merged was written when its segment was.
    return replace(rest, postings=postings, written=np.where(rest.written, rest.written, number))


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
    numbers = generation.groupings if networks else {}
    return Model(
        encoder,
        np.concatenate([encoder.vocabulary.centres[:0], *_blocks(collection, generation.blocks)]),
        {kind: load_component(collection, Grouping, number) for kind, number in numbers.items()},
        load_component(collection, Space, generation.space) if generation.space else LOOK,
    )


@lru_cache(maxsize=16)
def _blocks(collection: CollectionStore, numbers: tuple[int, ...]) -> list[Array]:
    """Kept together, since hundreds of tiny blocks would crowd the other components out."""
    stored = in_parallel(lambda number: IndexStore(collection).read(number, "model"), numbers)
    return [arrays.load(AddedWords, content).centres for content in stored]


def living_entries(collection: CollectionStore) -> Array:
    """Their numbers as of now, ascending."""
    return np.flatnonzero(bit_mask(IndexStore(collection).snapshot().live))
