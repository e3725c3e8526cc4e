"""Admitting files and manifest rows to a job: the same for uploads, archives and imports.

A job has one item for each id, so admitting something twice changes nothing. That is what lets a
client repeat a request, and a worker unpack part of an archive again.
"""

import hashlib
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any, cast

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import Error, IngestOptions, Metadata
from lookalike.storage.bundles import Bundles
from lookalike.storage.catalog import Catalog, Revision
from lookalike.storage.documents import FileOutcome, ImageRecord, Upload
from lookalike.storage.edits import edited, with_fields
from lookalike.storage.jobs import JobStore
from lookalike.storage.layout import digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction

CHUNK = 64
"""Arrivals to a transaction: few enough that Redis is held for only a few milliseconds."""

SUPERSEDED = Error(code="superseded", message="A later request replaced or deleted this id.")
_NO_FILE = Error(code="no_file", message="The manifest has a row for this id, but no file has it.")
_DUPLICATE = Error(code="duplicate_id", message="Another file in this job has the same id.")


@dataclass(frozen=True)
class Incoming:
    """A file (with or without its bytes), one that is refused, or else a manifest's row."""

    id: str
    file: IO[bytes] | None = None
    sha256: str | None = None
    fields: Metadata = field(default_factory=dict)
    skipped: str | None = None
    error: Error | None = None


@dataclass(frozen=True)
class Intake:
    catalog: Catalog
    job: JobStore
    options: IngestOptions
    sent: int = 0
    """The number of the bundle that these come from, if they do."""

    def admit(self, arrivals: Iterable[Incoming]) -> None:
        for chunk in _distinct_chunks(map(self._checked, arrivals)):
            self.job.store.transact(partial(self._admit, arrivals=chunk), grows=True)

    def _checked(self, arrival: Incoming) -> Incoming:
        try:
            arrival = replace(arrival, id=normal_id(arrival.id))
        except LookalikeError as error:
            shown = arrival.id.encode(errors="backslashreplace").decode()
            shown = shown if len(shown) <= 1024 else f"{shown[:200]}…{digest(shown)}"
            fault = None if arrival.skipped else arrival.error or error_of(error)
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
        self.catalog.collection.check(tx)
        if self.job.is_cancelled(tx):
            raise LookalikeError("job_closed", f"Job {self.job.id} was cancelled.")
        ids = [arrival.id for arrival in arrivals]
        found = zip(arrivals, self.catalog.read(tx, ids), self.job.items(tx, ids), strict=True)
        revisions, unsettled = [], self.catalog.unsettled(ids)
        barrier = Bundles(self.catalog.collection).barrier(self.sent)
        for arrival, before, earlier in found:
            key, taken = arrival.id, earlier is not None and earlier.sha256 is not None
            if earlier and earlier.fields:
                arrival = replace(arrival, fields=earlier.fields | arrival.fields)
            try:
                item, after = self._decide(arrival, before, earlier if taken else None)
            except LookalikeError as error:
                item, after = FileOutcome(id=key, status="failed", error=error_of(error)), before
            if earlier and taken and item.error and item != earlier:
                key = f"{key}\0{arrival.sha256 or item.error.code}"
            if arrival.sha256 and not (taken or item.error):
                after = _sent_past(barrier, after, self.sent)
            if after != before or (item.status == "unchanged" and arrival.id in unsettled):
                is_new = after.pending is not None and after.pending.number == 0
                revisions.append(Revision(arrival.id, after, arrival.file if is_new else None))
            if item != earlier and not (earlier and earlier.error and item.status == "unmatched"):
                self.job.record(tx, item, key)
                if item.status == "queued":
                    self.catalog.collection.lane(Work.EXTRACT, self.job.id).enqueue(tx, [key])
        self.catalog.write(tx, revisions)

    def _decide(
        self, arrival: Incoming, record: ImageRecord, earlier: FileOutcome | None
    ) -> tuple[FileOutcome, ImageRecord]:
        """The outcome, and the record as it should be. `earlier` is this job's file of that id."""
        limit = self.job.store.settings.max_metadata_bytes
        item = FileOutcome(id=arrival.id, status="queued", sha256=arrival.sha256)
        if arrival.error:
            return item.but(status="failed", error=arrival.error), record
        if arrival.skipped:
            reason = Error(code="not_a_picture", message=arrival.skipped)
            return item.but(status="skipped", error=reason), record
        if earlier and arrival.sha256 not in (None, earlier.sha256):
            return item.but(status="failed", error=_DUPLICATE), record
        if earlier or arrival.sha256 is None:
            after = edited(record, arrival.fields, limit)
            if earlier and earlier.status != "unchanged":
                return earlier, after
            if not record.uploads:
                return item.but(status="unmatched", error=_NO_FILE, fields=arrival.fields), record
            return (earlier or item).but(status=_updated(record, after)), after
        latest = record.pending or record.current
        if self.sent and record.sent > self.sent and not (latest and latest.sha256 == item.sha256):
            return item.but(status="skipped", error=SUPERSEDED), record
        return self._take(arrival, item, record, limit)

    def _take(
        self, arrival: Incoming, item: FileOutcome, record: ImageRecord, limit: int
    ) -> tuple[FileOutcome, ImageRecord]:
        current, pending, source = record.current, record.pending, self.options.source
        # A copy in another folder does not make a picture that folder's to replace or to prune.
        claim = {"source": source} if source and self.options.replace else {}
        if pending and pending.sha256 == arrival.sha256:
            # Already queued, or failed before: this job takes it over, and ends when it does.
            upload = pending.but(job=self.job.id, failed=False, **claim)
            return item, record.but(pending=with_fields(upload, arrival.fields, limit))
        rival = current or (pending if pending and not pending.failed else None)
        if current and current.sha256 == arrival.sha256:
            upload = with_fields(current, arrival.fields, limit)
            after = record.but(current=upload.but(**claim), pending=None)
            return item.but(status=_updated(current, upload)), after
        if arrival.file is None:
            raise LookalikeError("bytes_needed", "The service does not have this file; send it.")
        if rival and source and rival.source != source and not self.options.replace:
            raise LookalikeError(
                "id_taken",
                "A different picture from another folder has this id. Rename one of them, or "
                "ask to replace it (--replace).",
            )
        size = arrival.file.seek(0, io.SEEK_END)
        upload = Upload(
            number=0, sent=0, job=self.job.id, sha256=item.sha256 or "", bytes=size, source=source
        )
        if heir := pending or current:
            upload = upload.but(label=heir.label, metadata=heir.metadata)
        return item, record.but(pending=with_fields(upload, arrival.fields, limit), sent=self.sent)


def missing_files(catalog: Catalog, sha256s: dict[str, str]) -> list[str]:
    """The ids for which the service does not hold these bytes."""
    records = catalog.peek([unicodedata.normalize("NFC", image_id) for image_id in sha256s])
    return [i for i, record in zip(sha256s, records, strict=True) if not _holds(record, sha256s[i])]


def error_of(error: LookalikeError) -> Error:
    return Error(code=error.code, message=error.message)


def _holds(record: ImageRecord, sha256: str) -> bool:
    return any(upload.sha256 == sha256 for upload in record.uploads)


def _sent_past(barrier: int, record: ImageRecord, sent: int) -> ImageRecord:
    """Bytes that the service already had count as sent now, if a queued bundle lies between."""
    upload = record.pending or record.current
    if not (upload and 0 < upload.sent < barrier):
        return record
    record, upload = record.but(sent=sent and max(sent, record.sent)), upload.but(sent=sent)
    return record.but(pending=upload) if record.pending else record.but(current=upload)


def _updated(before: object, after: object) -> str:
    return "unchanged" if before == after else "updated"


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
