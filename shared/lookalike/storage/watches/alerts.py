"""Alerts: one for each pair of pictures that a watch has found to fit.

An alert holds no id. It names its pictures by identity, so it follows them when they move, is
hidden while one is in the bin, and is gone from the moment that one is erased.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Self

from pydantic import Field, ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Verdict
from lookalike.schemas import Alert, Evidence, Page, Part, Result, first_page
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Document, Frozen, NamedUpload, Upload, now
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, describe_image, describe_part
from lookalike.storage.layout import Place, digest
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Reader, Transaction
from lookalike.storage.watches.watches import Watching, being_rebuilt, is_rebuilding, watches_of
from lookalike.storage.webhooks.records import Event, emit

_PAGE = 100


class AlertPicture(Frozen):
    entry: int
    identity: int
    content: str
    """A hash of its SHA-256. A list that is made anew uses the same numbers for other pictures."""
    part: Part | None

    @classmethod
    def of(cls, upload: Upload, part: Part | None = None) -> Self:
        content = digest(upload.sha256)[:12]
        return cls(entry=upload.number, identity=upload.identity, content=content, part=part)

    @property
    def key(self) -> str:
        return f"{self.identity} {self.content}"

    def entries(self, tx: Reader, collection: CollectionStore) -> list[int]:
        """Its entry at the time of the alert, and its latest."""
        return [self.entry, int(tx.get(collection.key("moved"), str(self.identity)) or self.entry)]

    def find(self, collection: CollectionStore) -> NamedUpload | None:
        living = Catalog(collection).by_entry(self.entries(collection.store.reader, collection))
        return next(
            (NamedUpload(*e) for e in living.values() if self.of(e[1]).key == self.key), None
        )

    def is_erased(self, tx: Transaction, collection: CollectionStore) -> bool:
        entries = self.entries(tx, collection)
        return not (Catalog(collection).living(tx, entries) or Bin(collection).read(tx, entries))


class AlertRecord(Document):
    number: int = 0
    watch: str
    """The watch's id."""
    new: AlertPicture
    listed: AlertPicture
    score: float
    verdict: Verdict
    reasons: list[str]
    evidence: Evidence | None
    raised_at: datetime = Field(default_factory=now)
    dismissed: bool = False

    @property
    def pair(self) -> str:
        return digest(" ".join([self.watch, self.new.key, self.listed.key]))

    def path(self, collection: CollectionStore) -> str:
        """A dismissal sorts after its alert, and the last object of a pair counts."""
        kind = "dismissed" if self.dismissed else "alert"
        return Place(collection.uid, "alerts").path(self.number, kind)

    def event(self, collection: CollectionStore) -> Event:
        event_id = f"alert_{digest(collection.uid + self.pair)}"
        return Event(id=event_id, type="alert", at=now(), alert=(collection.uid, self.pair))


def raise_alerts(tx: Transaction, watching: Watching, found: Sequence[AlertRecord]) -> None:
    """Store them and queue their events, but none for a pair that has had an alert."""
    collection, by_pair = watching.collection, {each.pair: each for each in found}
    known = tx.read(collection.key("alerts"), list(by_pair))
    if not (new := [each for each, text in zip(by_pair.values(), known, strict=True) if not text]):
        return
    # Of two writers that have read this, one starts again with higher numbers. So alerts commit in
    # the order of their numbers, and a cursor skips none.
    tx.get(collection.key(), "alerted")
    numbers = collection.numbers(len(new))
    collection.put(tx, alerted=numbers[-1])
    new = [each.but(number=number) for each, number in zip(new, numbers, strict=True)]
    blobs = collection.store.blobs
    tx.undo.append(lambda: blobs.remove(each.path(collection) for each in new))
    in_parallel(lambda each: blobs.put(each.path(collection), each.dump()), new)
    for each in new:
        _apply(tx, collection, each)
        # Earlier releases did not note a picture's moves, and the alert needs its latest entry.
        for picture, side in ((each.new, collection), (each.listed, watching.listed)):
            if side and picture.entry != picture.identity:
                tx.do("RAISE", side.key("moved"), picture.identity, picture.entry)
    emit(tx, collection.store, [each.event(collection) for each in new])


def dismiss(collection: CollectionStore, watches: Sequence[Watching], number: int) -> None:
    """An alert of any other watch than these is not found."""

    def change(tx: Transaction) -> None:
        collection.check(tx)
        pairs = collection.store.redis(
            "ZRANGE", collection.key("alert-order"), number, number, "BYSCORE"
        )
        ids = {each.watch.id for each in watches}
        if not (found := [each for each in _read(tx, collection, pairs) if each.watch in ids]):
            raise LookalikeError("alert_not_found", f"There is no open alert {number}.", 404)
        dismissed = found[0].but(dismissed=True)
        collection.store.blobs.put(dismissed.path(collection), dismissed.dump())
        _apply(tx, collection, dismissed)
        tx.stores = True

    collection.store.transact(change)


def list_alerts(
    collection: CollectionStore, watches: Sequence[Watching], after: int, limit: int
) -> Page[Alert]:
    """Oldest first."""
    shown = (_describe(watches, each) for each in _open_alerts(collection, after))
    found = list(islice(filter(None, shown), limit + 1))
    return first_page(found, limit, lambda alert: str(alert.number))


def describe_pair(store: Store, uid: str, pair: str) -> Alert | None:
    """None if it is no longer shown. During a rebuild that cannot be told, so it raises."""
    collection = CollectionStore(store, uid)
    if is_rebuilding(store.reader, collection):
        raise being_rebuilt()
    for alert in _read(store.reader, collection, [pair]):
        watches = [w for w in watches_of(store.reader, collection) if w.watch.id == alert.watch]
        if any(each.listed and is_rebuilding(store.reader, each.listed) for each in watches):
            raise being_rebuilt()
        return _describe(watches, alert)
    return None


def revivable(tx: Transaction, store: Store, uid: str, pair: str) -> AlertRecord | None:
    """A hidden alert, if a restore of its picture or of its list could show it again."""
    collection = CollectionStore(store, uid)
    watches = {each.watch.id: each for each in watches_of(tx, collection)}
    for alert in _read(tx, collection, [pair]):
        if alert.watch in watches and not _lost_a_picture(tx, watches[alert.watch], alert):
            return None if alert.dismissed else alert
    return None


def restore_alerts(tx: Transaction, collection: CollectionStore, paths: Sequence[str]) -> None:
    def read(path: str) -> AlertRecord | None:
        with suppress(ValidationError, MissingBlobError):
            return AlertRecord.model_validate_json(collection.store.blobs.get(path))
        return None

    collection.check(tx)
    for alert in filter(None, in_parallel(read, paths)):
        _apply(tx, collection, alert)


def erase_dead_alerts(collection: CollectionStore) -> None:
    """Those whose watch or picture is gone. A list that is missing may yet be restored."""

    def change(tx: Transaction, pairs: Sequence[str]) -> None:
        watches = {each.watch.id: each for each in watches_of(tx, collection)}
        collection.check(tx)
        paths = []
        for alert in _read(tx, collection, pairs):
            if alert.watch not in watches or _lost_a_picture(tx, watches[alert.watch], alert):
                paths += [alert.but(dismissed=each).path(collection) for each in (False, True)]
                tx.set(collection.key("alerts"), alert.pair, None)
                tx.do("ZREM", collection.key("alert-order"), alert.pair)
        collection.store.blobs.remove(paths)

    for pairs in _all_pairs(collection):
        collection.store.transact_each(change, pairs)


def all_alerts(collection: CollectionStore) -> Iterator[AlertRecord]:
    """The dismissed ones too."""
    for pairs in _all_pairs(collection):
        yield from _read(collection.store.reader, collection, pairs)


def _all_pairs(collection: CollectionStore) -> Iterator[list[str]]:
    pairs = collection.store.redis("HKEYS", collection.key("alerts"))
    return (pairs[start : start + _PAGE] for start in range(0, len(pairs), _PAGE))


def _lost_a_picture(tx: Transaction, watching: Watching, alert: AlertRecord) -> bool:
    return any(
        side and not is_rebuilding(tx, side) and picture.is_erased(tx, side)
        for picture, side in ((alert.new, watching.collection), (alert.listed, watching.listed))
    )


def _apply(tx: Transaction, collection: CollectionStore, alert: AlertRecord) -> None:
    tx.set(collection.key("alerts"), alert.pair, alert.model_dump_json())
    if alert.dismissed:
        tx.do("ZREM", collection.key("alert-order"), alert.pair)
    else:
        tx.do("ZADD", collection.key("alert-order"), alert.number, alert.pair)


def _read(tx: Reader, collection: CollectionStore, pairs: Sequence[str]) -> list[AlertRecord]:
    found = tx.read(collection.key("alerts"), pairs)
    return [AlertRecord.model_validate_json(text) for text in found if text]


def _open_alerts(collection: CollectionStore, after: int) -> Iterator[AlertRecord]:
    store, key = collection.store, collection.key("alert-order")
    while found := store.redis(
        "ZRANGE", key, f"({after}", "+inf", "BYSCORE", "LIMIT", 0, _PAGE, "WITHSCORES"
    ):
        yield from _read(store.reader, collection, found[::2])
        after = int(found[-1])


def _describe(watches: Sequence[Watching], alert: AlertRecord) -> Alert | None:
    watching = next((each for each in watches if each.watch.id == alert.watch), None)
    if not (watching and watching.listed):
        return None
    new = _as_result(watching.collection, alert.new, alert)
    if not (new and (listed := _as_result(watching.listed, alert.listed, alert))):
        return None
    return Alert(
        **dict(new),
        **alert.model_dump(include={"number", "raised_at"}),
        collection=watching.name,
        watch=watching.watch.name,
        against=watching.against,
        listed=listed,
    )


def _as_result(
    collection: CollectionStore, picture: AlertPicture, alert: AlertRecord
) -> Result | None:
    if not (found := picture.find(collection)):
        return None
    home, upload = collection.state().record, found.upload
    part = upload.part(upload.find_part(picture.part))
    # A search names the very second, which lies somewhere within the part's shot.
    part = part._replace(seconds=picture.part.seconds if picture.part else None)
    return Result(
        **dict(describe_image(home, *found)) | dict(describe_part(home.name, *found, part)),
        **alert.model_dump(include={"score", "verdict", "reasons", "evidence"}),
        fits=True,
    )
