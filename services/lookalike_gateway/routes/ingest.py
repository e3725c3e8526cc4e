"""The ways in: uploads and imports."""

import io
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, cast

from flask import request
from pydantic import Field, TypeAdapter

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    MAX_BATCH,
    DeclaredFile,
    ImportRequest,
    Job,
    LookupAnswer,
    LookupRequest,
    Metadata,
    UploadOptions,
)
from lookalike.service.settings import MB
from lookalike.sources.manifests import read_manifest
from lookalike.storage.admission import Incoming
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import collection_uids
from lookalike.storage.intake import missing_files
from lookalike.storage.requests import accept_import, accept_upload, sort_incoming, source_bucket
from lookalike.storage.rows import sort_rows
from lookalike_gateway.context import collection_store, new_or_old_collection, started, store
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import form_fields, json_body, within
from lookalike_gateway.routing import COLLECTION, FILE, CollectionPath, Routes

routes = Routes("ingest")

_DECLARED = TypeAdapter(Annotated[list[DeclaredFile], Field(max_length=MAX_BATCH)])
_PARTS = {
    "images": {
        "type": "array",
        "items": FILE,
        "description": "Pictures and archives, named by id.",
    },
    "ids": {"type": "array", "items": {"type": "string"}, "description": "In place of file names."},
    "manifest": FILE | {"description": "CSV or JSON Lines: `id`, `label` and metadata."},
    "declared": FILE | {"description": "A JSON list of files that are accounted for but not sent."},
}


@routes(f"POST {COLLECTION}/images", "write", Job, 202, form=UploadOptions, parts=_PARTS)
def add_images(path: CollectionPath) -> Job:
    """Upload pictures, archives or a manifest. Creates the collection if needed."""
    request.max_content_length = store().settings.max_request_bytes
    fields = form_fields(["images", "manifest", "declared"])
    fields.pop("ids", None)
    options, (files, archives) = UploadOptions.model_validate(fields), sort_incoming(_arrivals())
    if len(request.files.getlist("manifest")) > 1:
        raise LookalikeError("invalid_request", "Send one manifest with a request.")
    manifest = request.files.get("manifest")
    read = _rows(manifest.stream, manifest.filename or "", options.id_column) if manifest else ()
    with sort_rows(read, (file.id for file in files)) as rows:
        if not (files or archives or rows or options.more or options.job):
            message = "Send files as the `images` of a multipart form."
            raise LookalikeError("invalid_request", message)
        find = collection_store if options.job else new_or_old_collection
        return started(accept_upload(find(path.collection), files, archives, rows, options))


@routes(f"POST {COLLECTION}/lookup", "write", LookupAnswer, json=LookupRequest)
def look_up_files(path: CollectionPath) -> LookupAnswer:
    """Ask which files need sending."""
    files = json_body(LookupRequest).files
    if path.collection not in collection_uids(store()):
        return LookupAnswer(missing=list(files))
    return LookupAnswer(missing=missing_files(Catalog(collection_store(path.collection)), files))


@routes(f"POST {COLLECTION}/imports", "admin", Job, 202, json=ImportRequest)
def import_bucket(path: CollectionPath) -> Job:
    """Ingest a prefix of another bucket in the object store."""
    # It reads with the service's own credentials, which reach past any one collection.
    require_scope(None)
    source = json_body(ImportRequest)
    bucket = source_bucket(store(), source)
    if not bucket.exists():
        raise LookalikeError("bucket_not_found", f"There is no bucket named {source.bucket}.", 404)
    with TemporaryFile() as file:
        if source.manifest:
            bucket.download(source.manifest, file, store().settings.max_manifest_bytes)
        read = _rows(file, source.manifest, source.id_column) if source.manifest else ()
        with sort_rows(read, ()) as rows:
            return started(accept_import(new_or_old_collection(path.collection), source, rows))


def _arrivals() -> list[Incoming]:
    files, limit = request.files.getlist("images"), store().settings.max_request_files
    if len(files) > limit:
        message = f"The request has {len(files):,} files; the limit is {limit:,}."
        raise LookalikeError("too_large", message)
    ids = request.form.getlist("ids") or [file.filename or "" for file in files]
    if len(ids) != len(files):
        raise LookalikeError(
            "invalid_request", f"There are {len(ids)} ids for {len(files)} images."
        )
    arrivals = [Incoming(name, file.stream) for name, file in zip(ids, files, strict=True)]
    for part in request.files.getlist("declared"):
        declared = _DECLARED.validate_json(within(part.stream, 32 * MB, "`declared`").read())
        arrivals += [Incoming(**dict(file)) for file in declared]
    return arrivals


def _rows(file: IO[bytes], name: str, id_column: str) -> Iterator[tuple[str, Metadata]]:
    if name.lower().endswith((".xlsx", ".xlsm")):
        message = f"{name} is a workbook. Save it as CSV, or give it to `lookalike add --manifest`."
        raise LookalikeError("invalid_manifest", message)
    buffered = io.BufferedReader(cast(Any, within(file, store().settings.max_manifest_bytes, name)))
    return ((row.id, row.fields) for row in read_manifest(buffered, name, id_column=id_column))
