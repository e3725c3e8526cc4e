"""Where a scan keeps its work and its groups. A result stays until the next one is complete."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from pydantic import BaseModel, Field

from lookalike.schemas import ReviewKind, ReviewRequest, ScanKind
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import now
from lookalike.storage.layout import ScanPart, scan_key
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Reader, Transaction
from lookalike.storage.work.jobs import JobStore, active_jobs, start_job

_CHUNK = 1000
_WORK: tuple[ScanPart, ...] = ("items", "notes")
_RESULT: tuple[ScanPart, ...] = ("groups", "anchors", "seen", "seen-against", "findings")


class Subject(BaseModel, frozen=True):
    """What is looked for. Each subject has scans and a result of its own."""

    kind: ScanKind | ReviewKind = "duplicates"
    against: str = ""
    """The uid of the other collection."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.against}"


class Scan(BaseModel, frozen=True):
    job: str
    began: datetime = Field(default_factory=now)
    review: ReviewRequest | None = None
    """A review is a scan too, whose result is findings. See `reviews.py`."""


class History(BaseModel, frozen=True):
    latest: Scan | None = None
    complete: Scan | None = None


Link = tuple[int, int, float]
"""Two entries of which one is a copy of the other, and the score of that."""


class FoundGroup(BaseModel):
    """A group as entry numbers. In a scan against another collection, all but `first` are there."""

    first: int
    turns: dict[int, int]
    """For each other entry, the mirroring and quarter turns that align it with the first."""
    doubts: dict[int, str] | None = None
    """Why a spare is left to the user. One that is not here is certain, unless this is None:
    such a scan did not yet look at what a file holds besides its pixels."""
    scores: dict[int, float] = {}
    """Each copy's score, as a search gives it."""
    links: list[Link] = []
    """What joins a group of copies within one collection."""


def history(tx: Reader, collection: CollectionStore, subject: Subject) -> History:
    return History.model_validate_json(tx.get(collection.key("scans"), str(subject)) or "{}")


def start_scan(
    collection: CollectionStore, subject: Subject, review: ReviewRequest | None = None
) -> JobStore:
    """Scan the pictures that are searchable now, in place of any such scan that is running."""

    def change(tx: Transaction) -> JobStore:
        before = history(tx, collection, subject)
        if before.latest and before.latest != before.complete:
            ScanStore(collection, before.latest.job).discard(tx)
            if any(job.id == before.latest.job for job in active_jobs(collection) if not job.ended):
                JobStore(collection.store, before.latest.job).cancel(tx)
        job = start_job(tx, collection, "review" if review else "duplicates")
        scan = ScanStore(collection, job.id)
        after = History(latest=Scan(job=job.id, review=review), complete=before.complete)
        tx.set(collection.key("scans"), str(subject), after.model_dump_json())
        tx.set(job.key, "subject", subject.model_dump_json())
        tx.do("COPY", collection.key("live"), scan.key("seen"))
        if subject.against:
            other = CollectionStore(collection.store, subject.against)
            tx.do("COPY", other.key("live"), scan.key("seen-against"))
        job.add_pending(tx)
        collection.lane(Work.REVIEW if review else Work.SCAN, job.id).enqueue(tx, ["0 plan"])
        return job

    return collection.store.transact(change, grows=True)


@dataclass(frozen=True)
class ScanStore:
    """Where one scan is kept."""

    collection: CollectionStore
    job: str

    def key(self, part: ScanPart) -> str:
        return scan_key(self.collection.uid, self.job, part)

    def subject(self) -> Subject:
        text = self.collection.store.reader.get(
            JobStore(self.collection.store, self.job).key, "subject"
        )
        return Subject.model_validate_json(text or "{}")

    def bitmap(self, part: ScanPart) -> bytes:
        """One bit for each entry number."""
        return bytes(self.collection.store.binary("GET", self.key(part)) or b"")

    def items(self, start: int, count: int) -> list[str]:
        """A range of the items that the present stage works on."""
        return list(
            self.collection.store.redis("LRANGE", self.key("items"), start, start + count - 1)
        )

    def replace_items(self, tx: Transaction, items: Sequence[str], start: int) -> None:
        """Put these in place of all items from `start` on."""
        tx.do("LTRIM", self.key("items"), *((0, start - 1) if start else (1, 0)))
        if items:
            tx.do("RPUSH", self.key("items"), *items)

    def notes(self, names: Iterable[str]) -> Iterator[str | None]:
        """What earlier steps have left under these names."""
        rest = iter(names)
        while chunk := list(islice(rest, _CHUNK)):
            yield from self.collection.store.reader.read(self.key("notes"), chunk)

    def add_notes(self, tx: Transaction, notes: Mapping[str, str]) -> None:
        for name, text in notes.items():
            tx.set(self.key("notes"), name, text)

    def groups(self, after: int) -> Iterator[FoundGroup]:
        """In the order in which their first pictures came."""
        redis, key = self.collection.store.redis, self.key("groups")
        while found := redis("ZRANGE", key, f"({after}", "+inf", "BYSCORE", "LIMIT", 0, 100):
            for group in map(FoundGroup.model_validate_json, found):
                yield group
                after = group.first

    def groups_of(self, firsts: Iterable[int]) -> list[FoundGroup]:
        asked = (("ZRANGE", self.key("groups"), first, first, "BYSCORE") for first in firsts)
        found = self.collection.store.redis.pipeline(*asked)
        return [FoundGroup.model_validate_json(texts[0]) for texts in found if texts]

    def add_group(self, tx: Transaction, group: FoundGroup, *, anchored: bool) -> None:
        """If it is `anchored`, deleting its first picture leaves the rest to be compared anew."""
        tx.do("ZREMRANGEBYSCORE", self.key("groups"), group.first, group.first)
        tx.do("ZADD", self.key("groups"), group.first, group.model_dump_json())
        if anchored:
            tx.do("SETBIT", self.key("anchors"), group.first, 1)

    def publish(self, tx: Transaction, subject: Subject) -> None:
        """Make this the result, in place of the one before."""
        before = history(tx, self.collection, subject)
        if before.complete:
            ScanStore(self.collection, before.complete.job).discard(tx)
        after = History(latest=before.latest, complete=before.latest)
        tx.set(self.collection.key("scans"), str(subject), after.model_dump_json())
        tx.do("UNLINK", *map(self.key, _WORK))

    def discard(self, tx: Transaction) -> None:
        tx.do("UNLINK", *map(self.key, _WORK + _RESULT))
