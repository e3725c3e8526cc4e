"""The columns on which filters run. They are derived from the records, and kept in Redis.

The transaction that changes a record also leaves a note on its entry, so the very next query
sees it. A few seconds later the extract pool folds a block's notes into its columns.
"""

import hashlib
import json
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.api.values import Kind, text_term
from lookalike.compute.arrays import Array
from lookalike.fields.checks import check_filter
from lookalike.fields.column import BLOCK, Column
from lookalike.fields.conditions import Combined, Has, Range, compile_filter, field_conditions
from lookalike.fields.sorting import sorted_keys
from lookalike.fields.table import Block, ColumnName, Described, Table
from lookalike.schemas import Filter, FilterWarning, Metadata
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import Upload
from lookalike.storage.layout import notes_key
from lookalike.storage.ledger import Work
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.transaction import Transaction

T = TypeVar("T")

FOLD_SECONDS = 5
"""How long notes gather. A fold rewrites whole columns, and a reader reads every note."""

_ATTEMPTS = 10


class _Directory(BaseModel):
    """A block's stored columns: the field, the kind and the key of each."""

    folded_at: float = 0
    columns: list[tuple[str, Kind, str]] = []


class _ReplacedError(Exception):
    """A fold has replaced a column since its directory was read."""


@dataclass
class _Cache:
    """What a process holds of one collection. A column's key is a hash of its content."""

    latest: tuple[list[str | None], Table] | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    directories: dict[str | None, dict[ColumnName, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Listed:
    """A page of the pictures that a filter passes."""

    ids: list[str]
    total: int
    warnings: list[FilterWarning]
    cursors: Sequence[str] = ()
    """In a sorted listing, the one that goes on after each id."""


@dataclass(frozen=True)
class FieldStore:
    collection: CollectionStore

    def note(self, tx: Transaction, entry: int, file: Described | None) -> None:
        """Record an entry's fields, or that it is gone."""
        block, place = divmod(entry, BLOCK)
        tx.do("HSET", notes_key(self.collection.uid, block), place, json.dumps(file))
        self.collection.lane(Work.FOLD).enqueue(tx, [block], delay=FOLD_SECONDS)

    def read(self, use: Callable[[Table], T]) -> T:
        """Use the fields as they are now. While nothing changes, this costs one round trip."""
        for _ in range(_ATTEMPTS):
            with suppress(_ReplacedError):
                return use(self.collection.narrow_table(self._table()))
        raise LookalikeError("unavailable", "The collection's fields cannot be read.")

    def passing(self, conditions: Filter | None, size: int) -> Array:
        """A mask of the first `size` entry numbers. It says nothing of which are alive."""
        if not (conditions or self.collection.key_filter):
            return np.ones(size, bool)
        condition = compile_filter(conditions)
        mask = self.read(lambda table: table.passing(condition))
        return mask[:size] if size <= len(mask) else np.pad(mask, (0, size - len(mask)))

    def numbered(self, name: str, texts: Sequence[str], entries: Array) -> Array:
        """Where each entry's value of a field stands among `texts`, or -1."""
        return self.read(lambda table: table.numbered(name, texts, entries))

    def entries_with(self, keys: list[int]) -> list[Array]:
        return self.read(lambda table: table.entries_with(keys))

    def owners(self, name: str, size: int) -> Array:
        """For the first `size` entry numbers, a number that equal values of a field share."""
        found = self.read(lambda table: table.owners(name))[:size]
        return np.concatenate([found, np.arange(len(found), size)]) if size > len(found) else found

    def check(
        self, conditions: Filter | None, *, group_by: str | None = None
    ) -> list[FilterWarning]:
        """Refuse a filter that is surely a mistake."""
        if not (conditions or group_by):
            return []
        condition = Combined([compile_filter(conditions), *([Has(group_by)] if group_by else [])])
        return self.read(lambda table: check_filter(table, condition, strict=False))

    def check_strictly(self, conditions: Filter | None, elsewhere: Container[str]) -> None:
        """Refuse one that may be a mistake, too. Fields that are known `elsewhere` are none."""

        def use(table: Table) -> None:
            asked = field_conditions(compile_filter(conditions))
            own = [each for each in asked if table.types(each.field) or each.field not in elsewhere]
            check_filter(table, Combined(own), strict=True)

        self.read(use)

    def select(
        self,
        conditions: Filter | None,
        after: str | None,
        limit: int,
        source: str | None = None,
        sort: str | None = None,
    ) -> Listed:
        """The first pictures after an id that pass a filter, and that came from a `source`."""
        asked = condition = compile_filter(conditions)
        if source is not None:
            term = text_term(source)
            condition = Combined([asked, Range("id", "source", term, term + b"\0")])

        def use(table: Table) -> Listed:
            warnings, mask = check_filter(table, asked, strict=False), table.passing(condition)
            if not sort:
                return Listed(table.in_order(mask, after, limit), table.living(mask), warnings)
            warnings += check_filter(table, Has(sort.removeprefix("-")), strict=False)
            keys = sorted_keys(table, mask, sort, after, limit)
            ids, cursors = [key.id for key in keys], [key.cursor for key in keys]
            return Listed(ids, table.living(mask), warnings, cursors)

        return self.read(use)

    def ids(self) -> Iterator[str]:
        """Every searchable picture's id, in no order, without reading its record."""
        for _, column in self.read(lambda table: table.pieces("id", "path")):
            yield from map(bytes.decode, compress(column.terms, column.counts))

    def fold(self) -> None:
        """Fold every note now. No value that was erased before is left in the columns."""
        for block in range(self._blocks(self._state())):
            self.fold_block(block)

    def fold_block(self, block: int) -> None:
        for _ in range(_ATTEMPTS):
            with suppress(_ReplacedError):
                return self._fold(block)
        raise LookalikeError("unavailable", "The collection's fields cannot be brought up to date.")

    def seconds_since_fold(self, block: int) -> float:
        text = self.collection.store.redis("HGET", self.collection.key("blocks"), block)
        return time.time() - _directory(text).folded_at

    def _state(self) -> list[str | None]:
        state: list[str | None] = self.collection.store.redis(
            "HMGET", self.collection.key(), "uid", "epoch", "version", "folds", "numbers"
        )
        if state[0] is None:
            raise CollectionGoneError
        return state

    @staticmethod
    def _blocks(state: list[str | None]) -> int:
        return int(state[-1] or 0) // BLOCK + 1

    def _table(self) -> Table:
        cache, state = _cache_of(self.collection.whole), self._state()
        if (latest := cache.latest) and latest[0][:-1] == state[:-1]:
            return latest[1]
        found, known = self._snapshot(range(self._blocks(state))), cache.directories
        cache.directories = known = {d: known.get(d) or _stored_columns(d) for d, _ in found}
        blocks = [Block(known[directory], _files(notes)) for directory, notes in found]
        keys = {key for block in blocks for key in block.stored.values()}
        cache.columns = {key: each for key, each in cache.columns.copy().items() if key in keys}
        cache.latest = latest = state, Table(blocks, partial(self._load, cache.columns))
        return latest[1]

    def _snapshot(self, blocks: Sequence[int]) -> list[tuple[str | None, dict[str, str]]]:
        """Each block's directory and notes."""
        directories, *notes = self.collection.store.redis.snapshot(
            ["HMGET", self.collection.key("blocks"), *blocks],
            *(["HGETALL", notes_key(self.collection.uid, block)] for block in blocks),
        )
        return list(zip(directories, map(pairs, notes), strict=True))

    def _load(self, known: dict[str, Column], keys: list[str]) -> list[Column]:
        if missing := [key for key in keys if key not in known]:
            found = self.collection.store.binary("HMGET", self.collection.key("columns"), *missing)
            known |= {k: Column.load(c) for k, c in zip(missing, found, strict=True) if c}
            if None in found:
                raise _ReplacedError
        return [known[key] for key in keys]

    def _fold(self, number: int) -> None:
        epoch = self._state()[1] or ""
        ((before, notes),) = self._snapshot([number])
        if not notes:
            return
        block, columns = Block(_stored_columns(before), _files(notes)), dict[str, Column]()
        self._load(columns, list(set(block.stored.values())))
        keys, contents = dict(block.stored), {}
        for name, column in block.folded(columns):
            keys.pop(name, None)
            if column:
                content = column.dump()
                keys[name] = f"{number}:{hashlib.sha256(content).hexdigest()[:24]}"
                contents[keys[name]] = content
        contents |= dict.fromkeys(columns.keys() - keys.values(), b"")
        after = _Directory(folded_at=time.time(), columns=[(*n, key) for n, key in keys.items()])
        key = self.collection.key
        if not self.collection.store.binary.script(
            "fold",
            *(key(), key("blocks"), key("columns"), notes_key(self.collection.uid, number)),
            *(epoch, number, before or "", after.model_dump_json(), json.dumps(notes)),
            *(word for pair in contents.items() for word in pair),
            # A deletion has to end when Redis is full, and a fold frees more than it takes.
            flags="allow-oom",
        ):
            raise _ReplacedError


def described(image_id: str, upload: Upload) -> Described:
    file = upload.file.model_dump(mode="json", exclude_none=True)
    # A field of the metadata with such a name corrects what the file says.
    stated = {f"file.{name}": value for name, value in file.items()}
    label = {} if upload.label is None else {"label": upload.label}
    own: Metadata = {"label_source": upload.label_source} if upload.label_source else {}
    for fields in upload.signal_fields.values():
        own |= fields
    return Described(image_id, upload.source, stated | upload.metadata | own | label)


def meeting(conditions: Filter | None, uploads: Sequence[tuple[str, Upload]]) -> list[bool]:
    """Which of these uploads, each with its id, pass a filter. They need not be searchable."""
    table = Table.of([described(*each) for each in uploads])
    passes: list[bool] = table.passing(compile_filter(conditions))[: len(uploads)].tolist()
    return passes


@lru_cache(maxsize=16)
def _cache_of(_: CollectionStore) -> _Cache:
    return _Cache()


def _directory(text: str | None) -> _Directory:
    return _Directory.model_validate_json(text) if text else _Directory()


def _stored_columns(directory: str | None) -> dict[ColumnName, str]:
    return {(name, kind): key for name, kind, key in _directory(directory).columns}


def _files(notes: dict[str, str]) -> dict[int, Described | None]:
    files = json.loads(f"[{','.join(notes.values())}]")
    return {int(place): file and Described(*file) for place, file in zip(notes, files, strict=True)}
