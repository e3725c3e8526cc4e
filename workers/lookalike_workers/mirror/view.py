"""A process's mirror of a collection's index, checked against Redis whenever it is used."""

import json
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.api.filters import compile_filter
from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index, entry_of, part_of
from lookalike.index.segments import Segment
from lookalike.index.shards import Shard, Shards
from lookalike.index.vectors import vectors_at
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.ranking import place
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.search import Corpus
from lookalike.schemas import Filter, Metadata
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.documents import Generation
from lookalike.storage.index import IndexStore, Snapshot
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.vision.features import Extract
from lookalike.vision.picture import Picture
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.mirror.cache import open_segment
from lookalike_workers.mirror.stored_arrays import live_mask, load_model

_UNKNOWN = np.iinfo(np.int32).min
_KEPT_DERIVATIONS = 16
_RECORDS_PER_READ = 2000


class Fields:
    """Labels and metadata by entry, read when first needed, and numbers derived from them."""

    def __init__(self, catalog: Catalog, edits: int) -> None:
        self._catalog, self._edits = catalog, edits
        self._fields: dict[int, tuple[str | None, Metadata]] = {}
        self._derived: OrderedDict[str, Array] = OrderedDict()

    def catch_up(self, edits: int, live: Array) -> None:
        if edits > self._edits:
            self._edits, edited = self._catalog.edits_since(self._edits)
            self._forget(list(self._fields) if edited is None else edited)
        if len(self._fields) > live.sum():
            self._forget([entry for entry in self._fields if not live[entry : entry + 1].any()])

    def derive(self, name: str, entries: Array, of: Callable[[str | None, Metadata], int]) -> Array:
        """A function's value for each entry. It is kept under `name` until the entry is edited."""
        values = self._derived.pop(name, np.empty(0, np.int32))
        room = max(0, entries.max(initial=0) + 1 - len(values))
        self._derived[name] = values = np.append(values, np.full(room, _UNKNOWN, np.int32))
        if len(self._derived) > _KEPT_DERIVATIONS:
            self._derived.popitem(last=False)
        unknown = entries[values[entries] == _UNKNOWN].tolist()
        self._read([entry for entry in unknown if entry not in self._fields])
        values[unknown] = [of(*self._fields.get(entry, (None, {}))) for entry in unknown]
        return values[entries]

    def _read(self, entries: Sequence[int]) -> None:
        for start in range(0, len(entries), _RECORDS_PER_READ):
            found = self._catalog.by_entry(entries[start : start + _RECORDS_PER_READ])
            self._fields |= {e: (upload.label, upload.metadata) for e, (_, upload) in found.items()}

    def _forget(self, entries: Sequence[int]) -> None:
        for entry in entries:
            self._fields.pop(entry, None)
        for values in self._derived.values():
            values[[entry for entry in entries if entry < len(values)]] = _UNKNOWN


class Selection(BaseModel):
    """Which files a query may find. `without` holds entries."""

    filter: Filter | None = None
    without: list[int] = []
    group_by: str | None = None


EVERYTHING = Selection()


@dataclass(frozen=True)
class CollectionView:
    """A collection at one version."""

    collection: CollectionStore
    state: State
    generation: Generation
    model: Model
    index: Index
    live: Array
    """A mask by entry."""
    fields: Fields

    def corpus(self, selection: Selection = EVERYTHING) -> Corpus:
        return Corpus(self.shards(selection), self.model, self.preview)

    def shards(self, selection: Selection = EVERYTHING) -> Shards:
        return self.shard(selection)

    def shard(self, selection: Selection) -> Shard:
        """The rows in this process."""
        allowed = self.index.alive
        if selection.filter or selection.without:
            passing = self.passing(selection.filter)
            passing[[entry for entry in selection.without if entry < len(passing)]] = False
            allowed = self.index.mask(passing)
        return Shard(self.index, allowed, None, self._place)

    def indexed(self, rows: Sequence[int]) -> Array:
        """Those of the rows that the index holds: all but the very newest."""
        asked = np.array(rows, np.int64)
        return asked[self.shards().fetch(asked, [])[1] >= 0] if rows else asked

    def query_of(self, row: int, extract: Extract) -> QueryPicture:
        """A stored picture as a query. It has its look vector already, unless it is very new."""
        query = QueryPicture.stored(self.model.encoder, extract)
        index, slots = self.shards().fetch(np.array([row]), ["look"])
        if slots[0] >= 0:
            query.look = vectors_at(index, "look", slots)[0]
        return query

    def passing(self, conditions: Filter | None) -> Array:
        """A new mask of the living entries that meet a filter."""
        mask = self.live.copy()
        if conditions:
            name, entries = json.dumps(conditions, sort_keys=True), np.flatnonzero(mask)
            mask[entries] = self.fields.derive(name, entries, compile_filter(conditions)) > 0
        return mask

    def label_numbers(self, entries: Array, labels: Sequence[str]) -> Array:
        """Each entry's place in `labels`, or -1."""
        numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
        name = json.dumps(labels)
        return self.fields.derive(name, entries, lambda label, _: numbers.get(label, -1))

    def _place(self, kind: GroupKind, slots: Array) -> Array:
        grouping, known = self.model.groupings[kind], None
        if kind == "labels":
            known = self.label_numbers(entry_of(self.index.rows(slots)), grouping.names.tolist())
        return place(self.index, grouping, slots, known)

    def preview(self, row: int) -> Picture:
        entry = entry_of(row)
        try:
            return stored_uploads(self.collection, [entry])[entry].thumbnail(part_of(row))
        except (KeyError, MissingBlobError):
            # Deleted during the query. Whatever is made of it, it will not be among the results.
            return Picture.from_pixels(np.zeros((1, 1, 3), np.uint8))


class Mirror:
    def __init__(self, collection: CollectionStore) -> None:
        self._collection = collection
        self._view: CollectionView | None = None
        self._segments: dict[int, Segment] = {}

    def view(self) -> CollectionView:
        """What is being served now. While nothing changes, this costs one round trip."""
        view = self._view
        if not view or IndexStore(self._collection).version() != (
            view.state.epoch,
            view.state.version,
        ):
            view = self._view = self._open(lambda state: state.serving)
        return view

    def draft_view(self) -> CollectionView:
        """The generation that is being built."""
        return self._open(lambda state: state.building.draft if state.building else None)

    def _open(self, choose: Callable[[State], Generation | None]) -> CollectionView:
        for _ in range(5):
            snapshot = IndexStore(self._collection).snapshot()
            if (generation := choose(snapshot.state)) is None:
                raise _not_ready(snapshot.state)
            # A merge may erase a segment between the snapshot and its fetching.
            with suppress(MissingBlobError, FileNotFoundError):
                return self._assemble(snapshot, generation)
        raise LookalikeError("unavailable", "Part of the index cannot be fetched.")

    def _assemble(self, snapshot: Snapshot, generation: Generation) -> CollectionView:
        collection, state, before = self._collection, snapshot.state, self._view
        if before is None or before.state.epoch != state.epoch:
            self._segments, fields = {}, Fields(Catalog(collection), state.edits)
        else:
            fields = before.fields
        self._segments = {
            number: self._segments.get(number) or open_segment(collection, snapshot, number)
            for number, info in snapshot.segments.items()
            if info.encoder == generation.encoder
        }
        live = live_mask(snapshot)
        fields.catch_up(state.edits, live)
        index = Index.open(list(self._segments.values()), live)
        model = load_model(collection, generation, networks=generation is state.serving)
        return CollectionView(collection, state, generation, model, index, live, fields)


@lru_cache(maxsize=16)
def mirror_of(collection: CollectionStore) -> Mirror:
    return Mirror(collection)


def _not_ready(state: State) -> LookalikeError:
    reason = (
        f"it could not be learned. {state.error.message}"
        if state.error
        else "it is learned from the first pictures that are added. Wait for their job to end."
    )
    return LookalikeError("model_not_ready", f"{state.record.name} has no model yet: {reason}")
