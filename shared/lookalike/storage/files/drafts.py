"""Records as one transaction changes them, on behalf of one job."""

from collections.abc import Iterable
from dataclasses import replace

from lookalike.schemas import BinReason
from lookalike.storage.documents import Binned, ImageRecord, NamedUpload, Upload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.twins import Twins
from lookalike.storage.layout import digest
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import FileOutcome, JobStore


class Draft:
    """An id may be changed several times, and is written once, by `write`."""

    def __init__(self, tx: Transaction, catalog: Catalog, job: JobStore) -> None:
        self.tx, self.catalog, self.job = tx, catalog, job
        self.binned: dict[int, Binned] = {}
        """By entry, what this draft puts in the bin."""
        self._bin, self._twins = Bin(catalog.collection), Twins(catalog.collection)
        self._revisions: dict[str, Revision] = {}
        self._only_in_redis: set[str] = set()
        self._recalled = 0

    def record(self, image_id: str) -> ImageRecord:
        if image_id in self._revisions:
            return self._revisions[image_id].record
        return self.catalog.read(self.tx, [image_id])[0]

    def put(self, revision: Revision, reason: BinReason | None, *, stored: bool = True) -> None:
        """The pictures that the record loses go to the bin for this `reason`. With none, they are
        erased.

        `stored` may be false if a rebuild would come to the same record from the stored one.
        """
        image_id, record = revision.id, revision.record
        before = self.record(image_id)
        kept = record.entries
        lost = [each for each in _pictures(before) if each.number not in kept]
        for upload in lost if reason else ():
            binned = Binned(id=image_id, upload=upload, reason=reason, job=self.job.id)
            self.binned[upload.number] = binned
            record = record.but(bin=record.bin | {upload.number: 0})
        if stored or lost:
            self._only_in_redis.discard(image_id)
        elif image_id not in self._revisions:
            self._only_in_redis.add(image_id)
        earlier = self._revisions.get(image_id)
        is_new = revision.file or revision.copy_of
        self._revisions[image_id] = replace(
            earlier if earlier and not is_new else revision, record=record
        )

    def change(self, image_id: str, upload: Upload) -> None:
        """Put in a new state of one of an id's uploads."""
        before = self.record(image_id)
        after = before.revised(lambda each: upload if each.number == upload.number else each)
        if after != before:
            self.put(Revision(image_id, after), None)

    def report_update(self, image_id: str) -> None:
        """Give the job its item for a picture whose label or fields it has changed."""
        latest = self.record(image_id).latest
        item = FileOutcome(id=image_id, status="updated", identity=latest and latest.identity)
        self.job.record(self.tx, item)

    def in_bin(self, entry: int) -> Binned | None:
        if entry in self.binned:
            return self.binned[entry]
        found = self._bin.read(self.tx, [entry])
        if found and found[0].id in self._revisions and entry not in self.record(found[0].id).bin:
            return None
        return found[0] if found else None

    def recall(self, binned: Binned) -> None:
        """Take a picture out of the bin, as it is alive again under another entry."""
        entry = binned.upload.number
        if not self.binned.pop(entry, None) and binned.job == self.job.id:
            self._recalled += 1
        self.put(Revision(binned.id, self.record(binned.id).without_binned([entry])), None)

    def binned_twin(self, image_id: str, source: str | None, sha256: str) -> Binned | None:
        """The picture in the bin that a file with this id and these bytes most likely is."""
        if not source:
            return None
        stored = map(self.in_bin, self._twins.binned(self.tx, source, sha256, image_id))
        own = (each for each in self.binned.values() if _is_twin(each.upload, source, sha256))
        return next(own, None) or next(filter(None, stored), None)

    def living_twins(self, source: str, sha256: str) -> list[NamedUpload]:
        stored = self.catalog.by_entry(self._twins.living(self.tx, source, sha256))
        ids = dict.fromkeys([*self._revisions, *(image_id for image_id, _ in stored.values())])
        found = ((image_id, self.record(image_id).current) for image_id in ids)
        return [
            NamedUpload(i, each) for i, each in found if each and _is_twin(each, source, sha256)
        ]

    def write(self, erasing_job: str = "") -> None:
        revisions = []
        for image_id, revision in self._revisions.items():
            if image_id in self._only_in_redis:
                self.catalog.apply(self.tx, digest(image_id), revision.record)
            else:
                binned = [each for each in self.binned.values() if each.id == image_id]
                revisions.append(replace(revision, binned=binned))
        self.catalog.write(self.tx, revisions, erasing_job)
        if count := len(self.binned) - self._recalled:
            self.tx.do("HINCRBY", self.job.key, "binned", count)


def _pictures(record: ImageRecord) -> Iterable[Upload]:
    """The uploads that are worth keeping: all that have been searchable, or hold what a user sent.

    Of a queued file in place, that can only be fields.
    """
    for each in record.uploads:
        was_searchable = each is record.current or each.restored
        if was_searchable or (not each.failed and (each.given or not each.origin)):
            yield each


def _is_twin(upload: Upload, source: str, sha256: str) -> bool:
    return (upload.source, upload.sha256) == (source, sha256)
