"""Bundles: archives, imports, manifests and deletions that wait for the extract pool."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Literal
from unicodedata import normalize

from lookalike.schemas import (
    DeletionRequest,
    ImportRequest,
    IngestOptions,
    JobKind,
    ReviewSelection,
)
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Document
from lookalike.storage.layout import Place
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore


class Bundle(Document):
    """A request that is acknowledged as one record and then carried out by the extract pool."""

    kind: Literal[
        "archive", "rows", "import", "deletion", "restore", "undo", "resolve", "emptying", "label"
    ]
    name: str = ""
    """An archive's or a bucket's; the job to undo; the scan to resolve; or the review to apply."""
    number: int = 0
    job: str = ""
    options: IngestOptions = IngestOptions()
    source: ImportRequest | None = None
    selection: DeletionRequest | None = None
    to_bin: bool = False
    """A deletion that erases nothing."""
    entries: tuple[int, ...] = ()
    """The pictures to restore, or those that were chosen to be labelled."""
    suggestions: ReviewSelection | None = None
    label: str | None = None
    """Without `suggestions`, the label that all the entries get."""
    before: int = 0
    """An emptying takes only what came to the bin before this write."""
    is_purging: bool = False
    """A deletion has changed its last record. Only the copy in Redis knows."""
    origin: int = 0
    """For an archive that an import came upon, the import's number."""

    @property
    def sent(self) -> int:
        """Where it stands among the collection's writes."""
        return self.origin or self.number

    @property
    def changes_pictures(self) -> bool:
        """Whether it may yet add, replace or delete one."""
        return self.kind not in ("rows", "label") and not self.is_purging

    def waits_for(self, other: "Bundle") -> bool:
        """Whether it can start only when `other` has ended. See docs/architecture.md."""
        is_earlier = other.sent < self.number
        if self.kind == "rows":
            # A row shares the fate of its file, which may come later in the same job.
            return other.changes_pictures and (is_earlier or other.job == self.job)
        if self.kind == "deletion":
            # It covers the files that were sent before it, and a filter must see their rows.
            by_filter = self.selection and self.selection.filter
            return is_earlier and other.kind not in ("deletion", *(() if by_filter else ("rows",)))
        if self.kind == "label":
            # What an earlier manifest sets must count as edited since the review.
            return is_earlier and not other.is_purging
        return self.kind in ("restore", "undo", "resolve") and is_earlier and other.changes_pictures

    @property
    def job_kind(self) -> JobKind:
        if self.kind in ("archive", "rows"):
            return "ingest"
        return "bin" if self.to_bin else "deletion" if self.kind == "emptying" else self.kind


@dataclass(frozen=True)
class Bundles:
    collection: CollectionStore

    @property
    def place(self) -> Place:
        return Place(self.collection.uid, "bundles")

    def store(self, bundle: Bundle, content: IO[bytes] | None = None) -> Bundle:
        """Number a bundle and put it in the object store, ready to be queued."""
        blobs, bundle = self.collection.store.blobs, bundle.but(number=self.collection.numbers()[0])
        # From here on a rebuild would carry it out, even if it is never queued.
        self.collection.store.transact(lambda tx: self._raise_barrier(tx, bundle))
        if content:
            blobs.put(self.place.path(bundle.number, "content"), content)
        blobs.put(self.place.path(bundle.number, "record"), bundle.dump())
        return bundle

    def queue(self, tx: Transaction, bundle: Bundle, job: JobStore) -> None:
        # A deletion's list of ids can be long, so it stays in the object store.
        self.save(tx, bundle.but(job=job.id, selection=None))
        self._raise_barrier(tx, bundle)
        tx.stores = True
        job.add_pending(tx)
        if bundle.kind == "rows":
            self.collection.lane(Work.ROWS, job.id).enqueue(tx)
        else:
            self.collection.lane(Work.UNPACK, job.id).enqueue(tx, [bundle.number])

    def save(self, tx: Transaction, bundle: Bundle) -> None:
        self.collection.check(tx)
        tx.set(self.collection.key("bundles"), str(bundle.number), bundle.model_dump_json())

    def queued(self) -> dict[int, Bundle]:
        found = self.collection.store.redis.fields(self.collection.key("bundles"))
        return {int(number): Bundle.model_validate_json(text) for number, text in found.items()}

    def get(self, number: int) -> Bundle:
        self.collection.state()
        text = self.collection.store.redis("HGET", self.collection.key("bundles"), number)
        return Bundle.model_validate_json(text)

    def stored(self, number: int) -> Bundle:
        """As it was acknowledged."""
        data = self.collection.store.blobs.get(self.place.path(number, "record"))
        return Bundle.model_validate_json(data)

    def deleting(self, ids: Iterable[str]) -> dict[str, int]:
        """Those of the ids that a queued deletion names, each with the latest one's number."""
        if not (asked := set(ids)):
            return {}
        store, found, named = self.collection.store, dict[str, int](), _named_ids(self.collection)
        deletions = {
            number: bundle
            for number, bundle in sorted(self.queued().items())
            if bundle.kind == "deletion" and bundle.changes_pictures
        }
        for number in named.keys() - deletions:
            named.pop(number, None)
        for number, bundle in deletions.items():
            # It may end at this moment.
            with suppress(MissingBlobError):
                listed = named[number] = named.get(number) or self._named(number)
                if not JobStore(store, bundle.job).is_cancelled(store.reader):
                    found |= dict.fromkeys(asked & listed, number)
        return found

    def _named(self, deletion: int) -> frozenset[str]:
        selection = self.stored(deletion).selection
        return frozenset(normalize("NFC", each) for each in (selection and selection.ids) or ())

    def download(self, bundle: Bundle, file: IO[bytes]) -> None:
        self.collection.store.blobs.download(self.place.path(bundle.number, "content"), file)

    def close(self, tx: Transaction, bundle: Bundle) -> None:
        """Erase a bundle that has been carried out or given up."""
        self.erase(tx, bundle.number)
        JobStore(self.collection.store, bundle.job).complete(tx)
        self.collection.lane(Work.PLAN).enqueue(tx)

    def erase(self, tx: Transaction, number: int) -> None:
        paths = [self.place.path(number, kind) for kind in ("record", "content")]
        self.collection.store.blobs.remove(paths)
        tx.set(self.collection.key("bundles"), str(number), None)
        tx.do("ZREM", self.collection.key("barriers"), number)

    def never_queued(self, before: int) -> list[int]:
        """The bundles with a number below `before` whose requests broke off."""
        begun, queued = self.collection.store.redis.snapshot(
            ["ZRANGE", self.collection.key("barriers"), 0, -1],
            ["HKEYS", self.collection.key("bundles")],
        )
        return [number for number in map(int, set(begun) - set(queued)) if number < before]

    def barrier(self, before: int) -> int:
        """The latest unfinished bundle, or 0.

        A later request must leave this number on what it writes, even where it changes nothing, or
        the bundle would undo it. `before` is that request's own `sent`, if it is a bundle.
        """
        key, top = self.collection.key("barriers"), f"({before or '+inf'}"
        found = self.collection.store.redis(
            "ZREVRANGEBYSCORE", key, top, 0, "WITHSCORES", "LIMIT", 0, 1
        )
        return int(found[1]) if found else 0

    def _raise_barrier(self, tx: Transaction, bundle: Bundle) -> None:
        self.collection.check(tx)
        tx.do("ZADD", self.collection.key("barriers"), bundle.sent, bundle.number)


@lru_cache(maxsize=16)
def _named_ids(_: CollectionStore) -> dict[int, frozenset[str]]:
    """Of each queued deletion. The list may be long, and every upload and edit asks about it."""
    return {}
