"""Lookups and their answers as bytes, for shards in other processes. Type hints give the form."""

from collections.abc import Callable
from dataclasses import make_dataclass, replace
from functools import cache
from inspect import signature
from typing import Any, get_type_hints

import numpy as np

from lookalike.compute import arrays
from lookalike.compute.arrays import Array
from lookalike.index.rows import row_of
from lookalike.index.segments import Ragged, Segment, merge_segments
from lookalike.index.shards import LOOKUPS, Shard, lookup

Lookup = Callable[..., Any]


def write_request(function: Lookup, *args: Any, **kwargs: Any) -> tuple[str, bytes]:
    """A lookup's name, and its arguments after the shard."""
    bound = signature(function).bind(None, *args, **kwargs)
    bound.apply_defaults()
    (name,) = (name for name, known in LOOKUPS.items() if known is function)
    return name, arrays.dump(bound.arguments)


def answer_request(shard: Shard, name: str, arguments: bytes) -> bytes:
    given = arrays.load(_forms(LOOKUPS[name])[0], arguments)
    return arrays.dump({"value": LOOKUPS[name](shard, **vars(given))})


def read_answer(function: Lookup, answer: bytes) -> Any:
    return arrays.load(_forms(function)[1], answer).value


@lookup
def copy_rows(shard: Shard, rows: Array, names: Array) -> Segment | None:
    """These columns and lists of those of the rows that this shard has."""
    index, slots = shard.fetch(rows, names.tolist())
    late, segments, masks = index.backfilled.keys() & names.tolist(), [], []
    for segment, _, at in index.split(slots[slots >= 0]):
        segments.append(replace(segment.only(set(names.tolist()) - late), sketches={}))
        masks.append(np.bincount(at, minlength=len(segment)) > 0)
    if not segments:
        return None
    copy = merge_segments(segments, masks)
    slots = index.slots(row_of(copy.entries, copy.parts.astype(np.int64)))
    columns = {name: index.take(name, slots) for name in late if index.has(name)}
    lists = dict(copy.lists)
    for name in late - columns.keys():
        found = index.lists(name, slots)
        like = max(found, key=len)
        lists[name] = Ragged.of([each if len(each) else like[:0] for each in found])
    return replace(copy, columns={**copy.columns, **columns}, lists=lists)


@cache
def _forms(function: Lookup) -> tuple[type[Any], type[Any]]:
    _, *parameters, (_, result) = get_type_hints(function).items()
    return make_dataclass("Arguments", parameters), make_dataclass("Answer", [("value", result)])
