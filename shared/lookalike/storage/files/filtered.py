"""A collection as a key with a filter sees it. This is the one place that hides the other pictures.

The gateway and the search workers open a collection through `filtered`. The catalog, the fields,
the index and the signals' coverage pass what they read through the handle that they are given.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.fields.conditions import Has, compile_filter
from lookalike.fields.narrowed import NarrowedTable
from lookalike.fields.table import Table
from lookalike.schemas import Collection
from lookalike.storage.collections import CollectionStore, KeyFilter, State
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore

# How many keys' tables a process keeps for each collection.
_KEPT_TABLES = 32


def filtered(collection: CollectionStore, key_filter: KeyFilter | None) -> CollectionStore:
    return _Filtered(collection.store, collection.uid, key_filter) if key_filter else collection


@dataclass(frozen=True)
class _Filtered(CollectionStore):
    key_filter: KeyFilter = field()

    def narrow_table(self, table: Table) -> Table:
        if not (found := table.narrowed.get(self.key_filter)):
            if len(table.narrowed) >= _KEPT_TABLES:
                table.narrowed.clear()
            found = table.narrowed[self.key_filter] = NarrowedTable(table, self._passing(table))
        return found

    def narrow_entries(self, entries: Sequence[int]) -> set[int]:
        mask = self._table().mask
        return {entry for entry in entries if entry < len(mask) and mask[entry]}

    def narrow_bitmap(self, bitmap: bytes) -> bytes:
        ours = np.packbits(self._table().mask).tobytes()
        both = int.from_bytes(bitmap, "little") & int.from_bytes(ours, "little")
        return both.to_bytes(len(bitmap), "little")

    def narrow_state(self, state: State) -> State:
        images = int(np.count_nonzero(self._table().mask))
        return state.model_copy(update={"images": images, "building": None, "error": None})

    def describe(self) -> Collection:
        """Without what would tell of work on other pictures, or of their labels."""
        found = super().describe()
        filled_in = sum(signal.images for signal in found.signals.values())
        fingerprint = FieldStore(self).read(lambda table: cast(NarrowedTable, table).fingerprint)
        found.revision, found.idle = f"{fingerprint:x}-{filled_in}", True
        if found.model:
            found.model = found.model.model_copy(update={"groups": {}, "sweep": []})
        return found

    def _table(self) -> NarrowedTable:
        return cast(NarrowedTable, FieldStore(self).read(lambda table: table))

    def _passing(self, table: Table) -> Array:
        if not (pictures := self.key_filter.pictures):
            return table.passing(compile_filter(json.loads(self.key_filter.conditions)))
        alive, entries = table.passing(Has("id")), [each.entry for each in pictures]
        # One that has come back from the bin has a new entry. So has another that took its id.
        gone = [each for each in pictures if each.entry >= len(alive) or not alive[each.entry]]
        records = Catalog(self.whole).by_digest([each.image for each in gone])
        for each, record in zip(gone, records, strict=True):
            if record.current and record.current.identity == each.identity:
                entries.append(record.current.number)
        return np.isin(np.arange(len(alive)), entries)
