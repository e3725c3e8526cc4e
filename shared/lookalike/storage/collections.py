"""Collections: their names, settings and state."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel, Json
from pydantic_core import to_json

from lookalike.api.errors import LookalikeError
from lookalike.fields.table import Table
from lookalike.schemas import Collection, CollectionSettings, Error, ModelProgress, SignalStatus
from lookalike.storage.coverage import SignalCoverage
from lookalike.storage.documents import CollectionRecord, Frozen
from lookalike.storage.generations import Build, Generation
from lookalike.storage.layout import COLLECTIONS, PAIRING, CollectionPart, Place, collection_key
from lookalike.storage.ledger import Lane, Work
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

STAGE_NAMES = {
    "vocabulary": "learning the vocabulary",
    "words": "looking for new words",
    "encode": "encoding pictures",
    "groups": "discovering groups",
    "group-network": "training the network for discovered groups",
    "label-network": "training the network for labels",
}


class CollectionGoneError(LookalikeError):
    def __init__(self) -> None:
        super().__init__("collection_not_found", "The collection has just been deleted.")


class SignalState(BaseModel):
    kind: str
    progress: ModelProgress | None
    """While its model is not ready."""


class State(BaseModel):
    """A collection's hash in Redis."""

    uid: str
    record: Json[CollectionRecord]
    epoch: str
    version: int = 0
    """Rises with every change that a search can see. A rebuild changes `epoch` instead."""
    images: int = 0
    relabelled: int = 0
    binned: int = 0
    binned_bytes: int = 0
    serving: Json[Generation] | None = None
    building: Json[Build] | None = None
    error: Json[Error] | None = None
    """Why the last build failed. No other starts until a user does something."""
    signals: Json[dict[str, SignalState]] = {}
    """By name, those that the settings ask for and that a picture may lack."""
    kinds: Json[list[str]] = []
    """The versions of such signals that the settings or any generation use."""
    purge_wanted: int = 0
    purged: int = 0
    tidied: int = 0
    """Its counter at the last daily sweep."""
    behind: str | None = None
    """What that sweep found Redis to lack. Nothing is written until it is rebuilt."""
    rebuild: str | None = None
    sync: str | None = None
    synced: float = 0
    """When that sync, the latest, began."""

    @property
    def generations(self) -> list[Generation]:
        return generations_of(self.serving, self.building)

    @property
    def settings_in_use(self) -> list[CollectionSettings]:
        users = [self.record, self.serving, self.building.draft if self.building else None]
        return [each.settings for each in users if each]

    def is_too_many(self, failed: int) -> bool:
        """So many failed pictures point to a fault of a worker or of the settings."""
        return failed > min(self.images / 2, max(10, self.images / 100))


def generations_of(serving: Generation | None, building: Build | None) -> list[Generation]:
    """The generations that a new picture must be encoded for: one for each encoder in use."""
    both = [serving, building.draft if building else None]
    return list({each.encoder: each for each in both if each and each.encoder}.values())


class SharedPicture(NamedTuple):
    """It holds no id, so that erasing the picture leaves nothing of it in a share."""

    image: str
    """The digest of its id."""
    entry: int
    identity: int


class KeyFilter(Frozen):
    """Which pictures a key sees: those that pass a filter, given as JSON, or some chosen ones."""

    conditions: str
    pictures: tuple[SharedPicture, ...] = ()


@dataclass(frozen=True)
class CollectionStore:
    """Where one collection is kept. A uid is never used again, though a name may be."""

    store: Store
    uid: str
    key_filter: KeyFilter | None = field(default=None, init=False)
    """Only a handle from `files/filtered.py` has one. Its `narrow_` methods leave pictures out."""

    @property
    def whole(self) -> "CollectionStore":
        return CollectionStore(self.store, self.uid)

    def narrow_table(self, table: Table) -> Table:
        return table

    def narrow_entries(self, entries: Sequence[int]) -> set[int]:
        return set(entries)

    def narrow_bitmap(self, bitmap: bytes) -> bytes:
        return bitmap

    def narrow_state(self, state: State) -> State:
        return state

    def key(self, part: CollectionPart = "state") -> str:
        return collection_key(self.uid, part)

    def lane(self, kind: Work, job: str = "") -> Lane:
        return Lane(kind, self.uid, job)

    def coverage(self, encoder: int, kind: str) -> SignalCoverage:
        return SignalCoverage(self.store, self.uid, encoder, kind, self.narrow_bitmap)

    def show_signals(self, tx: Transaction, signals: dict[str, SignalState]) -> None:
        self.put(tx, signals=to_json(signals).decode())

    def state(self) -> State:
        return self.narrow_state(parse_state(self.store.redis("HGETALL", self.key())))

    def rebuild_job(self) -> str | None:
        job: str | None = self.store.redis("HGET", self.key(), "rebuild")
        return job

    def check(self, tx: Transaction) -> None:
        """Make the transaction depend on the collection still being there."""
        if tx.get(self.key(), "uid") is None:
            raise CollectionGoneError

    def models(self, tx: Transaction) -> tuple[Generation | None, Build | None]:
        """The generation being served and the one being built, held still until the commit."""
        self.check(tx)
        serving, building = tx.read(self.key(), ["serving", "building"])
        return (
            Generation.model_validate_json(serving) if serving else None,
            Build.model_validate_json(building) if building else None,
        )

    def put(self, tx: Transaction, **fields: BaseModel | str | int | None) -> None:
        self.check(tx)
        for name, value in fields.items():
            text = value.model_dump_json() if isinstance(value, BaseModel) else str(value)
            tx.set(self.key(), name, None if value is None else text)

    def changed(self, tx: Transaction) -> None:
        """Searches must look again, and the model may have fallen behind."""
        self.check(tx)
        tx.do("HINCRBY", self.key(), "version", 1)
        self.lane(Work.PLAN).enqueue(tx)

    def numbers(self, count: int = 1, unsettle: Sequence[str] = ()) -> range:
        """Numbers that are higher than all before. Take them after a transaction's reads."""
        last = self.store.redis.script(
            "numbers", self.key(), count, self.key("unsettled"), *unsettle, flags="allow-oom"
        )
        if last is None:
            raise CollectionGoneError
        return range(last - count + 1, last + 1)

    def describe(self) -> Collection:
        # A plan stays queued while any job or build is unfinished. Asking about it first means
        # that an idle collection is never described by a state from before it became so.
        lanes = (Work.PLAN, Work.REREAD, Work.PLAN, Work.MERGE, Work.SCREEN)  # In order of cause.
        idle = not any(self.lane(kind).size(self.store) for kind in lanes)
        state = self.state()
        stages = state.building.stages if state.building else ()
        return Collection(
            **state.record.settings.model_dump(),
            name=state.record.name,
            images=state.images,
            revision=f"{state.epoch}-{state.version}",
            idle=idle,
            model=state.serving.summary if state.serving else None,
            signals={name: self._status(state, each) for name, each in state.signals.items()},
            learning=STAGE_NAMES[stages[0]] if stages else None,
            error=state.error,
            created_at=state.record.created_at,
        )

    def _status(self, state: State, signal: SignalState) -> SignalStatus:
        lacking = wanted = state.images
        if state.serving:
            gaps = self.coverage(state.serving.encoder, signal.kind).gaps()
            lacking, wanted = gaps.count, gaps.count_wanted
        progress = signal.progress or ModelProgress(state="filling" if wanted else "ready")
        images = max(state.images - lacking, 0)
        return SignalStatus(**dict(progress), images=images, failed=lacking - wanted)

    def configure(self, changes: CollectionSettings) -> None:
        def change(tx: Transaction) -> None:
            self.check(tx)
            record = CollectionRecord.model_validate_json(tx.get(self.key(), "record") or "")
            settings = record.settings.model_copy(update=changes.model_dump(exclude_unset=True))
            if settings != record.settings:
                record = record.but(settings=settings)
                self.write_record(tx, self.numbers()[0], record)
                self.put(tx, record=record, error=None, signals=None)
                self.lane(Work.PLAN).enqueue(tx)

        self.store.transact(change)

    def write_record(self, tx: Transaction, number: int, record: CollectionRecord) -> None:
        path = Place(self.uid, "settings").path(number, "record")
        self.store.blobs.put(path, record.dump())
        tx.undo.append(lambda: self.store.blobs.remove([path]))

    def open(self, tx: Transaction, record: CollectionRecord, **fields: str | int) -> None:
        """Make the collection known to Redis."""
        tx.do("HINCRBY", PAIRING, "collections", int(tx.get(COLLECTIONS, record.name) is None))
        tx.set(COLLECTIONS, record.name, self.uid)
        tx.set(self.key(), "uid", self.uid)
        self.put(tx, record=record, epoch=secrets.token_hex(8), **fields)
        if record.sync_seconds:
            self.lane(Work.SCHEDULE).enqueue(tx)
        self.lane(Work.TIDY).enqueue(tx, delay=self.store.settings.orphan_seconds)

    def unlist(self, tx: Transaction, name: str) -> None:
        """Free its name."""
        if tx.get(COLLECTIONS, name) == self.uid:
            tx.do("HINCRBY", PAIRING, "collections", -1)
            tx.set(COLLECTIONS, name, None)


def parse_state(reply: list[str]) -> State:
    fields = pairs(reply)
    if "uid" not in fields:
        raise CollectionGoneError
    return State.model_validate(fields)


def new_uid() -> str:
    return secrets.token_hex(8)


def collection_uids(store: Store) -> dict[str, str]:
    """By name."""
    return store.redis.fields(COLLECTIONS)


def find_collection(store: Store, name: str) -> CollectionStore:
    uid = store.redis("HGET", COLLECTIONS, name)
    if uid is None:
        raise LookalikeError("collection_not_found", f"There is no collection named {name}.")
    return CollectionStore(store, uid)


def ensure_collection(
    store: Store, name: str, given: CollectionSettings | None = None
) -> CollectionStore:
    """The collection of this name, made with the `given` settings if there is none."""
    settings = CollectionSettings(
        **store.settings.model_dump(include=set(CollectionSettings.model_fields))
        | (given.model_dump(exclude_unset=True) if given else {})
    )

    def change(tx: Transaction) -> CollectionStore:
        if uid := tx.get(COLLECTIONS, name):
            return CollectionStore(store, uid)
        collection, record = (
            CollectionStore(store, new_uid()),
            CollectionRecord(name=name, settings=settings),
        )
        collection.write_record(tx, 1, record)
        collection.open(tx, record, numbers=1)
        collection.lane(Work.PLAN).enqueue(tx)  # Which sets any model on its way.
        return collection

    return store.transact(change, grows=True)
