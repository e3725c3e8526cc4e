"""Admitting files and manifest rows to a job: the same for uploads, archives and imports.

A job has one item for each id, so admitting something twice changes nothing. That is what lets a
client repeat a request, and a worker unpack part of an archive again.
"""

import hashlib
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import Error, IngestOptions, Sidecar
from lookalike.storage.adding.admission import Admission, Incoming
from lookalike.storage.adding.sidecars import JobSidecars
from lookalike.storage.documents import ImageRecord, NamedUpload, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edits import Editor
from lookalike.storage.files.pairing import find_picture, pair_departures
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles
from lookalike.storage.work.jobs import FileOutcome, JobStore

CHUNK = 64
"""Arrivals to a transaction: few enough that Redis is held for only a few milliseconds."""


@dataclass(frozen=True)
class Intake:
    catalog: Catalog
    job: JobStore
    options: IngestOptions
    sent: int = 0
    """The number of the bundle that these come from, if they do."""

    def admit(self, arrivals: Iterable[Incoming]) -> None:
        for chunk in _distinct_chunks(map(self._checked, arrivals)):
            kept = JobSidecars(self.job).keep(chunk)
            self.job.store.transact_each(self._admit, chunk, grows=True)
            earlier = JobSidecars(self.job).wanting(kept) - {arrival.id for arrival in chunk}
            self.admit(map(Incoming, earlier))

    def _checked(self, arrival: Incoming) -> Incoming:
        try:
            old_id = arrival.moved_from and normal_id(arrival.moved_from)
            arrival = replace(arrival, id=normal_id(arrival.id), moved_from=old_id)
        except LookalikeError as error:
            shown = arrival.id.encode(errors="backslashreplace").decode()
            shown = shown if len(shown) <= 1024 else f"{shown[:200]}…{digest(shown)}"
            fault = None if arrival.skipped else arrival.error or Error.of(error)
            return Incoming(shown or "(no name)", skipped=arrival.skipped, error=fault)
        if arrival.file is None:
            return arrival
        size, limit = arrival.file.seek(0, io.SEEK_END), self.job.store.settings.max_file_bytes
        if size > limit:
            message = f"{arrival.id} has {size:,} bytes; the limit is {limit:,}."
            return Incoming(arrival.id, error=Error(code="too_large", message=message))
        arrival.file.seek(0)
        sha256 = hashlib.file_digest(cast(Any, arrival.file), "sha256").hexdigest()
        return replace(arrival, sha256=sha256)

    def _admit(self, tx: Transaction, arrivals: Sequence[Incoming]) -> None:
        catalog, job, ids = self.catalog, self.job, [arrival.id for arrival in arrivals]
        catalog.collection.check(tx)
        # The files that a cancelled job has taken still get their rows.
        cancelled = job.is_cancelled(tx)
        if cancelled and not all(arrival.is_row for arrival in arrivals):
            raise LookalikeError("job_closed", f"Job {job.id} was cancelled.")
        records = dict(zip(ids, catalog.read(tx, ids), strict=True))
        closed = job.store.reader.get(job.key, "closed") is not None
        editor, draft = Editor.of(catalog.collection, self.sent, job.id), Draft(tx, catalog, job)
        continued, deletions = self._continued(draft, arrivals, records)
        admission = Admission(job.id, self.options, editor, records, continued, deletions, closed)
        unsettled = catalog.unsettled(ids)
        items = job.items(tx, ids)
        joined = JobSidecars(job).join(tx, arrivals, items)
        for arrival, earlier in zip(joined, items, strict=True):
            if cancelled and not (earlier and earlier.sha256):
                continue
            if arrival.gone:
                _prune(draft, arrival)
                continue
            before = records[arrival.id]
            try:
                item, revision = admission.decide(arrival, earlier)
            except LookalikeError as error:
                item = FileOutcome(id=arrival.id, status="failed", error=Error.of(error))
                revision = Revision(arrival.id, before)
            if revision.record != before or (item.status == "unchanged" and item.id in unsettled):
                draft.put(revision, "replaced")
            if item.status in ("indexed", "updated", "unchanged"):
                item = item.but(note=_with_notes(item.note, arrival.sidecars or ()))
            if item.status == "updated" and (latest := revision.record.latest):
                item = item.but(identity=latest.identity)
            if item != earlier and not cancelled:
                self._report(tx, arrival, item, earlier)
        JobSidecars(job).report_joined(tx, joined)
        pair_departures(draft)
        draft.write()

    def _continued(
        self, draft: Draft, arrivals: Sequence[Incoming], records: Mapping[str, ImageRecord]
    ) -> tuple[dict[str, NamedUpload], dict[str, int]]:
        """By id, the picture that each new file continues; and the ids that await a deletion."""
        found = {}
        for each in arrivals:
            held = (upload.sha256 for upload in records[each.id].uploads)
            if not each.sha256 or each.gone or each.sha256 in held:
                continue
            if each.moved_from and (
                old := find_picture(draft, each.moved_from, each.moved_sha256 or each.sha256)
            ):
                found[each.id] = old
            elif twin := draft.binned_twin(each.id, self.options.source, each.sha256):
                found[each.id] = twin.picture
        taken = [image_id for image_id, record in records.items() if record.uploads]
        deletions = Bundles(self.catalog.collection).deleting(
            [*taken, *(old.id for old in found.values())]
        )
        return {
            i: old for i, old in found.items() if old.upload.sent > deletions.get(old.id, 0)
        }, deletions

    def _report(
        self, tx: Transaction, arrival: Incoming, item: FileOutcome, earlier: FileOutcome | None
    ) -> None:
        """A fault gets an item of its own, if its id has a file in the job already."""
        beside = item.error if earlier and earlier.sha256 else None
        self.job.record(tx, item, f"{item.id}\0{arrival.sha256 or beside.code}" if beside else None)
        if item.status == "queued":
            self.catalog.collection.lane(Work.EXTRACT, self.job.id).enqueue(tx, [item.id])


def _with_notes(note: str | None, sidecars: Iterable[Sidecar]) -> str | None:
    new = (each.note for each in sidecars if each.note and each.note not in (note or ""))
    return " ".join(filter(None, [note, *new])) or None


def _prune(draft: Draft, file: Incoming) -> None:
    """Bin a picture whose file is gone, unless its id has been given to another since."""
    record = draft.record(file.id)
    current = record.current
    if (
        current
        and current is record.latest
        and current.sha256 == file.sha256
        and not current.origin
    ):
        draft.put(Revision(file.id, record.but(current=None)), "deleted")
        draft.job.record(draft.tx, FileOutcome(id=file.id, status="deleted"))


def withdrawn(record: ImageRecord, job: str) -> ImageRecord:
    """The record once a job is cancelled. Its queued upload stays if another job sent it too."""

    def remainder(upload: Upload) -> Upload | None:
        others = [each for each in (upload.job, *upload.other_jobs) if each != job]
        return upload.but(job=others[0], other_jobs=tuple(others[1:])) if others else None

    return record.with_queue(list(filter(None, map(remainder, record.queued))))


def missing_files(catalog: Catalog, sha256s: dict[str, str], replace: bool) -> list[str]:
    """The ids for which the service does not hold these bytes.

    A file that lies in place is not sent, unless it is to be replaced by a stored one.
    """
    records = catalog.peek([unicodedata.normalize("NFC", image_id) for image_id in sha256s])
    held = ({u.sha256 for u in record.uploads if not (replace and u.origin)} for record in records)
    return [i for i, found in zip(sha256s, held, strict=True) if sha256s[i] not in found]


def _distinct_chunks(arrivals: Iterable[Incoming]) -> Iterator[list[Incoming]]:
    """An id that comes again starts a new chunk, so that it meets the first one's record."""
    chunk: dict[str, Incoming] = {}
    for arrival in arrivals:
        if arrival.id in chunk or len(chunk) == CHUNK:
            yield list(chunk.values())
            chunk = {}
        chunk[arrival.id] = arrival
    if chunk:
        yield list(chunk.values())
