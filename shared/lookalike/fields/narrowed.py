"""A table that holds only some of another's files."""

import zlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lookalike.api.values import Kind
from lookalike.compute.arrays import Array
from lookalike.fields.column import BLOCK
from lookalike.fields.conditions import Condition
from lookalike.fields.table import Piece, Table


class NarrowedTable(Table):
    """The others are cut out of each column, so nothing that reads columns can tell of them."""

    def __init__(self, whole: Table, mask: Array) -> None:
        super().__init__(whole._blocks)
        self._whole, self.mask = whole, mask & whole._alive

    @cached_property
    def names(self) -> set[str]:
        return {"id"} | {
            name
            for name in self._whole.names
            if any(len(column.places) for _, column in self._gather(name, "type"))
        }

    @cached_property
    def fingerprint(self) -> int:
        """It changes with these files and their fields, and not with how they are stored."""
        total = 0
        for name in self.names:
            for first, column in self._gather(name, "path" if name == "id" else "text"):
                entries = first + column.places.astype(np.int64)
                cells = np.repeat(column.terms.hashes, column.counts) * (2 * entries + 1)
                total += int(cells.sum()) * (2 * zlib.crc32(name.encode()) + 1)
        return total % 2**64

    def passing(self, condition: Condition) -> Array:
        return np.asarray(super().passing(condition) & self.mask)

    def _gather(self, name: str, kind: Kind) -> Iterator[Piece]:
        for first, column in self._whole.pieces(name, kind):
            yield first, column.without(~self.mask[first : first + BLOCK])
