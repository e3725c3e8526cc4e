"""A process's mirror of a collection's index, checked against Redis whenever it is used."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array, bit_mask
from lookalike.index.rows import Index, entry_of, part_of
from lookalike.index.segments import Segment
from lookalike.index.shards import Shard, Shards
from lookalike.index.vectors import vectors_at
from lookalike.retrieval.look.space import learn_space
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.grouping import place
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus
from lookalike.schemas import Filter
from lookalike.service.shares import WHOLE, Share
from lookalike.signals import optional, space_signal
from lookalike.signals.signal import Signal
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.generations import Generation
from lookalike.storage.search.index import IndexStore, SegmentInfo, Snapshot
from lookalike.storage.search.shards import Layout, ShardRequest, current_layout, is_sharded
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.vision.features import Extract
from lookalike.vision.picture import Picture
from lookalike_workers.files.stored import stored_uploads
from lookalike_workers.mirror.fetching import open_segment
from lookalike_workers.mirror.remote import RemoteShards
from lookalike_workers.mirror.stored_arrays import load_model
from lookalike_workers.signals.running import Runner

_CENTRE_SAMPLE = 500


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
    """The rows in this process: all, one shard's, or none."""
    live: Array
    """A mask by entry."""
    layout: Layout | None = None
    """The shards to ask, unless this process has the rows itself."""
    _lacking: dict[Signal[Any], int] = field(default_factory=dict)

    def seen_through(self, collection: CollectionStore) -> "CollectionView":
        """With only the pictures that a handle's key filter passes."""
        live = self.live & FieldStore(collection).passing(None, len(self.live))
        state = collection.narrow_state(self.state)
        return replace(self, collection=collection, state=state, live=live, _lacking={})

    def corpus(self, selection: Selection = EVERYTHING) -> Corpus:
        signal = space_signal(settings := self.generation.settings)
        lacking = self.lacking(signal) if signal else 0
        model, embed = self._ranking_model, Runner(self.collection.store, settings).vector
        shards, name = self.shards(selection), settings.embedding_model
        unfiltered = self.shards() if selection.filter else None
        return Corpus(shards, model, self.preview, lacking, name, embed, unfiltered)

    def lacking(self, signal: Signal[Any]) -> int:
        """How many living files lack it, whatever a query's filter."""
        if signal not in self._lacking:
            kind = optional(self.generation.settings)[signal]
            self._lacking[signal] = (
                self.collection.coverage(self.generation.encoder, kind).gaps().count
            )
        return self._lacking[signal]

    @cached_property
    def _ranking_model(self) -> Model:
        """Until the centre of a signal's vectors is learned, that of a few files stands in."""
        if self.generation.space or not (signal := space_signal(self.generation.settings)):
            return self.model
        entries = np.flatnonzero(self.live)
        sample = entries[:: 1 + len(entries) // _CENTRE_SAMPLE]
        index, slots = self.shards().fetch(sample, signal.arrays)
        return replace(self.model, space=learn_space(index, signal.space, slots[slots >= 0]))

    def shards(self, selection: Selection = EVERYTHING) -> Shards:
        if self.layout is None:
            return self.shard(selection)
        request = ShardRequest(
            uid=self.collection.uid,
            key_filter=self.collection.key_filter,
            lookup="",
            selection=selection.model_dump_json(),
            components=self.generation.components,
            draft=self.generation is not self.state.serving,
        )
        owners = self.shard(Selection(group_by=selection.group_by)).owners
        return RemoteShards(self.collection, self.state, self.layout, request, owners)

    def shard(self, selection: Selection) -> Shard:
        """The rows in this process."""
        fields, size, allowed = FieldStore(self.collection), len(self.live), self.index.alive
        passing = None
        if selection.filter or selection.without or self.collection.key_filter:
            passing = fields.passing(selection.filter, size) if selection.filter else self.live
            passing = passing.copy()
            passing[[entry for entry in selection.without if entry < size]] = False
            allowed = self.index.mask(passing)
        owners = fields.owners(selection.group_by, size) if selection.group_by else None
        return Shard(self.index, allowed, owners, self._place, passing, fields.entries_with)

    def indexed(self, rows: Sequence[int]) -> Array:
        """Those of the rows that the index holds: all but the very newest."""
        asked = np.array(rows, np.int64)
        return asked[self.shards().fetch(asked, [])[1] >= 0] if rows else asked

    def query_of(
        self, row: int, extract: Extract, whole: Callable[[], Array | None]
    ) -> QueryPicture:
        """A stored picture as a query. It has its look vector already, unless it is very new."""
        query = QueryPicture.stored(self.model.encoder, extract, whole)
        index, slots = self.shards().fetch(np.array([row]), ["look"])
        if slots[0] >= 0:
            query.look = vectors_at(index, "look", slots)[0]
        return query

    def label_numbers(self, entries: Array, labels: Sequence[str]) -> Array:
        """Each entry's place in `labels`, or -1."""
        return FieldStore(self.collection).numbered("label", labels, entries)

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
    """Holds one `share` of the rows. Without one, it holds all of an index that has no shards."""

    def __init__(self, collection: CollectionStore, share: Share | None = None) -> None:
        self._collection = collection
        self._share = share or (None if is_sharded(collection.store) else WHOLE)
        self._view: CollectionView | None = None
        self._segments: dict[int, Segment | None] = {}

    def view(self, *, partial: bool = False) -> CollectionView:
        """What is being served now. While nothing changes, this costs one round trip.

        A shard that is down is an error, unless the caller takes a `partial` view and says so.
        """
        if self._collection.key_filter:
            whole = _kept_mirror(self._collection.whole, self._share)
            return whole.view(partial=partial).seen_through(self._collection)
        view = self._view
        if not view or IndexStore(self._collection).version() != (
            view.state.epoch,
            view.state.version,
        ):
            view = self._view = self._open(lambda state: state.serving)
        return self._with_layout(view, partial)

    def draft_view(self) -> CollectionView:
        """The generation that is being built."""
        view = self._open(lambda state: state.building.draft if state.building else None)
        return self._with_layout(view, partial=False)

    def _with_layout(self, view: CollectionView, partial: bool) -> CollectionView:
        if self._share:
            return view
        layout = current_layout(self._collection.store)
        if not (partial and layout.present):
            layout.require_all()
        return replace(view, layout=layout)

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
            self._segments = {}
        self._segments = {
            number: self._segments[number]
            if number in self._segments
            else open_segment(collection, snapshot, number, self._share)
            for number, info in snapshot.segments.items()
            if self._share and info.encoder == generation.encoder
        }
        live = bit_mask(snapshot.live)
        held = [(snapshot.segments[n], segment) for n, segment in self._segments.items() if segment]
        index = _index_of(held, optional(generation.settings), live)
        model = load_model(collection, generation, networks=generation is state.serving)
        return CollectionView(collection, state, generation, model, index, live)


def _index_of(
    segments: Sequence[tuple[SegmentInfo, Segment]], kinds: Mapping[Signal[Any], str], live: Array
) -> Index:
    """A signal gets an index of its own if some of it came late, or some is of another version."""
    backfilled: dict[str, Index] = {}
    for signal, kind in kinds.items():
        holders = [(info, each) for info, each in segments if signal.name in info.signals]
        if any(info.is_backfill or info.signals[signal.name] != kind for info, _ in holders):
            shares = [
                each.memo.setdefault(f"only {signal.name}", each.only(signal.arrays))
                for info, each in holders
                if info.signals[signal.name] == kind
            ]
            backfilled |= dict.fromkeys(signal.arrays, Index.open(shares, live))
    whole = Index.open([each for info, each in segments if not info.is_backfill], live)
    return replace(whole, backfilled=backfilled)


def mirror_of(collection: CollectionStore) -> Mirror:
    """This process's way to all of a collection's rows."""
    return mirror_of_share(collection, None if is_sharded(collection.store) else WHOLE)


def mirror_of_share(collection: CollectionStore, share: Share | None) -> Mirror:
    """One for a key with a filter holds nothing itself, and so need not be kept."""
    return (Mirror if collection.key_filter else _kept_mirror)(collection, share)


_kept_mirror = lru_cache(maxsize=16)(Mirror)


def _not_ready(state: State) -> LookalikeError:
    reason = (
        f"Learning from its pictures has failed. {state.error.message}"
        if state.error
        else "It has to learn from its first pictures. If you are adding some, try again soon."
    )
    message = f"{state.record.name} cannot be searched yet. {reason}"
    return LookalikeError("model_not_ready", message)
