"""Sends any number of files as one job, in bounded batches, leaving out what the service has."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import IO, Any, cast

from pydantic_core import to_json

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import Connection, route
from lookalike.client.files import FoundFile
from lookalike.client.jobs import OnProgress
from lookalike.client.survey import UploadPlan
from lookalike.schemas import DeclaredFile, Error, Job, LookupAnswer, Metadata, Sidecar
from lookalike.service.settings import MB
from lookalike.sources.folders import unreadable

# Small enough that indexing starts at once and a repeated request wastes little.
BATCH_FILES = 250
BATCH_BYTES = 32 * MB


@dataclass(frozen=True)
class JobLine:
    """One line of the job: a file, a manifest's row, or both."""

    id: str
    source: str | None = None
    declared: DeclaredFile | None = None
    content: bytes | IO[bytes] | None = None
    """Left out where the service has these bytes already."""
    size: int = 0
    fields: Metadata | None = None
    folder: str | None = None
    """The name of the file's folder, where its id does not give that."""
    linked: bool = False
    sidecars: tuple[Sidecar, ...] | None = None


def make_items(entries: Iterable[FoundFile], rows: Mapping[str, Metadata]) -> Iterator[JobLine]:
    """An item for every file, and then for every id of `rows` that has no file."""
    waiting = dict(rows)
    seen: dict[str, int] = {}
    for entry in entries:
        item = replace(_read(entry), sidecars=entry.sidecars())
        fields = waiting.pop(item.id, None)
        fingerprint = hash(item.declared.sha256 if item.declared else None)
        if item.id in seen:
            yield _repeated_id(entry, item, same=seen[item.id] == fingerprint)
            continue
        seen[item.id] = fingerprint
        folder = None if "/" in item.id else entry.folder
        yield item if item.content is None else replace(item, fields=fields, folder=folder)
    for image_id, fields in waiting.items():
        yield JobLine(image_id, fields=fields)


def _read(entry: FoundFile) -> JobLine:
    if entry.error:
        return _failed(entry.id, entry.source, entry.error)
    if not entry.open:
        return JobLine(entry.id, entry.source, DeclaredFile(id=entry.id, skipped=entry.skipped))
    try:
        content = entry.content()
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        digest = hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256")
    except OSError as error:
        return _failed(entry.id, entry.source, unreadable(error))
    except LookalikeError as error:
        return _failed(entry.id, entry.source, error)
    declared = DeclaredFile(id=entry.id, sha256=digest.hexdigest())
    return JobLine(entry.id, entry.source, declared, content, entry.size, linked=entry.linked)


def _failed(name: str, source: str | None, error: LookalikeError) -> JobLine:
    return JobLine(name, source, DeclaredFile(id=name, error=Error.of(error)))


def _repeated_id(entry: FoundFile, item: JobLine, same: bool) -> JobLine:
    """A job has one item for each id, so this one goes by its path, which no id can equal."""
    if item.declared and item.content is None:
        declared = item.declared.model_copy(update={"id": entry.where})
    elif same:
        declared = DeclaredFile(id=entry.where, skipped="same id and bytes as an earlier file")
    else:
        message = f"Another file has the id {entry.id!r}. Add the folder that holds them both."
        declared = DeclaredFile(id=entry.where, error=Error(code="duplicate_id", message=message))
    return JobLine(entry.where, entry.source, declared)


@dataclass(frozen=True)
class Sender:
    connection: Connection
    collection: str
    id_column: str
    replace: bool
    labels_from_folders: bool
    plan: UploadPlan
    on_progress: OnProgress | None

    def run(self, items: Iterable[JobLine], manifest_plan: str | None = None) -> Job:
        job = self._post(more=True, plan=manifest_plan or "")
        try:
            self._report(job)
            gone = {each.id: each for each in self.plan.to_prune()}
            for batch in batches(items):
                with ExitStack() as opened:
                    for item in batch:
                        if item.content is not None:
                            gone.pop(item.id, None)  # A file has come for this id after all.
                        if item.content is not None and not isinstance(item.content, bytes):
                            opened.enter_context(item.content)
                    self._send(job, self._without_known(batch))
            # Last, so that an upload which breaks off has pruned nothing.
            for batch in batches(JobLine(each.id, declared=each) for each in gone.values()):
                self._send(job, batch)
        except BaseException:
            # What was sent goes on to be indexed. Left open, the job would end only much later.
            with suppress(LookalikeError):
                self.connection.send_once("POST", self._route, timeout=2, **self._form(job=job.id))
            raise
        return self._post(job=job.id, patient=True)

    def _without_known(self, batch: list[JobLine]) -> list[JobLine]:
        files = {i.id: i.declared.sha256 for i in batch if i.declared and i.declared.sha256}
        if not files:
            return batch
        path = route("collections", self.collection, "lookup")
        found = self.connection.call(
            LookupAnswer, "POST", path, json={"files": files, "replace": self.replace}, patient=True
        )
        missing = set(found.missing)
        return [
            self._moved(item) if item.id in missing else replace(item, content=None)
            for item in batch
        ]

    def _moved(self, item: JobLine) -> JobLine:
        move = self.plan.moves.get(item.id)
        if not (move and item.declared and item.declared.sha256 == move.sha256):
            return item
        how = {"moved_from": move.was, "keep_old": self.plan.keeps_old_id(move)}
        return replace(item, declared=item.declared.model_copy(update=how), content=None)

    def _send(self, job: Job, batch: list[JobLine]) -> None:
        try:
            self._report(self._post(batch, job=job.id, more=True, patient=True))
        except LookalikeError as error:
            # The service or its proxy may have lower limits than ours: find the file at fault.
            first, half = batch[0], len(batch) // 2
            if error.code != "too_large" or (
                not half and first.content is None and not first.fields
            ):
                raise
            parts = [batch[:half], batch[half:]] if half else [[_failed(first.id, None, error)]]
            for part in parts:
                self._send(job, part)

    def _report(self, job: Job) -> None:
        if self.on_progress:
            self.on_progress(job)

    @property
    def _route(self) -> str:
        return route("collections", self.collection, "images")

    def _post(self, batch: Iterable[JobLine] = (), *, patient: bool = False, **options: Any) -> Job:
        form = self._form(batch, **options)
        return self.connection.call(Job, "POST", self._route, patient=patient, **form)

    def _form(self, batch: Iterable[JobLine] = (), **options: Any) -> dict[str, Any]:
        ids, declared, rows, said = [], [], [], {}
        files: list[tuple[str, tuple[str, str | bytes | IO[bytes]]]] = []
        for item in batch:
            if item.source:
                options["source"] = item.source
            if item.id in self.plan.strays:
                options.setdefault("away", []).append(item.id)
            if item.linked:
                options["linked"] = True
            if item.folder and self.labels_from_folders:
                options["default_label"] = item.folder
            if item.content is not None:
                # A file name cannot carry every id through a multipart header, and a field can.
                ids.append(item.id)
                files.append(("images", ("picture", item.content)))
            elif item.declared:
                declared.append(item.declared.model_dump(exclude_defaults=True))
            if item.sidecars is not None:
                said[item.id] = item.sidecars
            if item.fields is not None:
                rows.append(json.dumps(item.fields | {self.id_column: item.id}, allow_nan=False))
        if rows:
            files.append(("manifest", ("manifest.jsonl", "\n".join(rows).encode())))
        if said:
            files.append(("sidecars", ("sidecars.json", to_json(said, exclude_none=True))))
        files.append(("declared", ("declared.json", json.dumps(declared).encode())))
        options |= {"ids": ids, "id_column": self.id_column, "replace": self.replace}
        options["exact_ids"] = True
        options["labels_from_folders"] = self.labels_from_folders
        return {"data": options, "files": files}


def batches(items: Iterable[JobLine]) -> Iterator[list[JobLine]]:
    """A request has one `source` and one `linked`, so a batch also ends where either changes."""
    batch: list[JobLine] = []
    size = 0
    for item in items:
        full = len(batch) == BATCH_FILES or size + item.size > BATCH_BYTES
        if batch and (full or (item.source, item.linked) != (batch[0].source, batch[0].linked)):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += item.size
    if batch:
        yield batch
