"""Reading an index that lies on shards in other processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.partition import shard_of
from lookalike.index.rows import Index, entry_of
from lookalike.index.shards import Shard
from lookalike.index.wire import Lookup, copy_rows, read_answer, write_request
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.search.index import IndexStore
from lookalike.storage.search.shards import Layout, ShardRequest, ask_shards, index_changed

P = ParamSpec("P")
R = TypeVar("R")

# Keeps a message to a few megabytes, so that training's sample does not stall the broker.
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class RemoteShards:
    collection: CollectionStore
    state: State
    layout: Layout
    request: ShardRequest
    owners: Callable[[Array], Array]

    def ask(
        self, function: Callable[Concatenate[Shard, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[R]:
        return self._ask(self.layout.present, function, *args, **kwargs)

    def fetch(self, rows: Array, names: Sequence[str]) -> tuple[Index, Array]:
        holders = shard_of(entry_of(rows), self.layout.shards)
        reachable, segments = np.isin(holders, self.layout.present), []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            run = slice(start, start + _ROWS_AT_ONCE)
            numbers = np.unique(holders[run][reachable[run]]).tolist()
            segments += self._ask(numbers, copy_rows, rows[run], np.array(names))
        index = Index.of(*filter(None, segments))
        slots, version = index.slots(rows), (self.state.epoch, self.state.version)
        # A row that a shard has just found can since have been deleted and merged away.
        if (slots[reachable] < 0).any() and IndexStore(self.collection).version() != version:
            raise index_changed()
        return index, slots

    def _ask(
        self, numbers: Sequence[int], function: Lookup, *args: Any, **kwargs: Any
    ) -> list[Any]:
        name, arguments = write_request(function, *args, **kwargs)
        request = self.request.model_copy(update={"lookup": name})
        answers = ask_shards(self.collection.store, self.layout, numbers, request, arguments)
        return [read_answer(function, answer) for answer in answers]
