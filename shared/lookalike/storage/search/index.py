"""A collection's index: its segments, its model components, and which entries are alive."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from lookalike.storage.collections import CollectionGoneError, CollectionStore, State, parse_state
from lookalike.storage.layout import Name, Place
from lookalike.storage.ledger import Work
from lookalike.storage.search.postings import StoredPostings, erase_postings
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.transaction import Transaction


class Holding(BaseModel):
    """What a segment holds. Only segments that agree in this are merged."""

    encoder: int
    signals: dict[str, str] = {}
    """By name, the versions of those that a picture may lack."""
    is_backfill: bool = False
    """It holds just one of them, which was filled in after its rows were indexed."""

    def outdates(self, other: "Holding") -> bool:
        """Whether a row in such a segment makes the same row in an older `other` one needless."""
        has_all = (
            other.signals.items() <= self.signals.items()
            if other.is_backfill
            else not self.is_backfill
        )
        return self.encoder == other.encoder and has_all


class SegmentInfo(Holding):
    rows: int
    pieces: int
    postings_bytes: int
    columns_bytes: int
    in_cluster: bool = False
    first_entry: int = 0
    last_entry: int = 0


@dataclass(frozen=True)
class Snapshot:
    """The index at one moment."""

    state: State
    segments: dict[int, SegmentInfo]
    live: bytes
    """One bit for each entry number, outside all segments: no merge can bring a picture back."""

    def is_alive(self, entry: int) -> bool:
        byte, bit = divmod(entry, 8)
        return byte < len(self.live) and bool(self.live[byte] & 0x80 >> bit)


@dataclass(frozen=True)
class IndexStore:
    collection: CollectionStore

    @property
    def place(self) -> Place:
        return Place(self.collection.uid, "index")

    def version(self) -> tuple[str, int]:
        epoch, version = self.collection.store.redis(
            "HMGET", self.collection.key(), "epoch", "version"
        )
        if epoch is None:
            raise CollectionGoneError
        return epoch, int(version or 0)

    def snapshot(self) -> Snapshot:
        key = self.collection.key
        state, segments, live = self.collection.store.binary.snapshot(
            ["HGETALL", key()], ["HGETALL", key("segments")], ["GET", key("live")]
        )
        found = {int(n): SegmentInfo.model_validate_json(i) for n, i in pairs(segments).items()}
        state = self.collection.narrow_state(parse_state([word.decode() for word in state]))
        live = self.collection.narrow_bitmap(live or b"")
        return Snapshot(state, dict(sorted(found.items())), live)

    def count_alive(self, above: int) -> int:
        return int(
            self.collection.store.redis(
                "BITCOUNT", self.collection.key("live"), above + 1, -1, "BIT"
            )
        )

    def write(self, tx: Transaction, kind: str, content: bytes) -> int:
        """Store an object that the transaction is going to refer to."""
        tx.get(self.collection.key(), "fence")
        (number,) = self.collection.numbers()
        self.collection.store.blobs.put(self.place.path(number, kind), content)
        tx.undo.append(lambda: self.erase([(number, kind)]))
        return number

    def read(self, number: int, kind: str) -> bytes:
        return self.collection.store.blobs.get(self.place.path(number, kind))

    def add_segment(
        self,
        tx: Transaction,
        holding: Holding,
        entries: Sequence[tuple[int, int]],
        postings: bytes,
        columns: bytes,
    ) -> None:
        """`entries` has one item for each row: its entry and when it was written, or 0 for now."""
        number = self.write(tx, "columns", columns)
        stored = self._postings(number, self.collection.store.cluster is not None)
        info = SegmentInfo(
            **holding.model_dump(include=set(Holding.model_fields)),
            rows=len(entries),
            first_entry=entries[0][0],
            last_entry=entries[-1][0],
            pieces=stored.write(
                postings, json.dumps({e: written or number for e, written in entries}).encode()
            ),
            in_cluster=stored.in_cluster,
            postings_bytes=len(postings),
            columns_bytes=len(columns),
        )
        tx.set(self.collection.key("segments"), str(number), info.model_dump_json())
        self.collection.changed(tx)
        self.collection.lane(Work.MERGE).enqueue(tx)

    def drop_segments(self, tx: Transaction, numbers: Iterable[int]) -> None:
        for number in numbers:
            tx.set(self.collection.key("segments"), str(number), None)
        self.collection.changed(tx)

    def entries(self, number: int) -> dict[int, int]:
        """A segment's entries, each with a number that is higher for a later encoding."""
        text = self.collection.store.redis("HGET", self.collection.key("segments"), number)
        info = SegmentInfo.model_validate_json(text)
        found = json.loads(self._postings(number, info.in_cluster).entries())
        return {int(entry): written for entry, written in found.items()}

    def postings(self, number: int, info: SegmentInfo) -> bytes:
        return self._postings(number, info.in_cluster).read(info.pieces)

    def _postings(self, number: int, in_cluster: bool) -> StoredPostings:
        return StoredPostings(self.collection.store, self.collection.uid, number, in_cluster)

    def erase(self, objects: list[tuple[int, str]]) -> None:
        """The object in the store goes last, since it is how the rest would be found again."""
        for number, _ in objects:
            erase_postings(self.collection.store, self.collection.uid, number)
        self.collection.store.blobs.remove(self.place.path(*each) for each in objects)

    def want_purge(self, tx: Transaction) -> int:
        """Ask for dead rows and unused objects to be erased. It is done once `purged` gets here."""
        tx.get(self.collection.key(), "purge_wanted")
        (number,) = self.collection.numbers()
        self.collection.put(tx, purge_wanted=number)
        self.collection.lane(Work.MERGE).enqueue(tx)
        return number

    def erase_unused(self) -> None:
        """Erase old generations, replaced segments, and what crashed writers left.

        Moving the fence makes every write in flight start again with a higher number, so whatever
        lies below it and is not in use never will be.
        """
        (fence,) = self.collection.numbers()
        self.collection.store.transact(lambda tx: self.collection.put(tx, fence=fence))
        names = [Name.of(blob.path) for blob in self.collection.store.blobs.walk(self.place.prefix)]
        snapshot = self.snapshot()
        if snapshot.state.rebuild:
            return
        serving, building = snapshot.state.serving, snapshot.state.building
        used = set(snapshot.segments)
        for generation in filter(None, [serving, building.draft if building else None]):
            used |= generation.components | {generation.number}
        self.erase([(n.number, n.kind) for n in names if n.number < fence and n.number not in used])
