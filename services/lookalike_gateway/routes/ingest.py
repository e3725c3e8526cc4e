"""The ways in: uploads and imports."""

from collections.abc import Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, Annotated, Any
from unicodedata import normalize

from flask import request
from pydantic import Field, TypeAdapter

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import (
    MAX_BATCH,
    DeclaredFile,
    ImportRequest,
    Job,
    LookupAnswer,
    LookupRequest,
    ManifestOptions,
    ManifestPreview,
    Metadata,
    PreviewRequest,
    Sidecar,
    UploadOptions,
)
from lookalike.service.settings import MB
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.adding.intake import missing_files
from lookalike.storage.adding.kept_rows import sort_rows
from lookalike.storage.adding.plans import keep_plan, note_used_plan, planned_rows, preview
from lookalike.storage.adding.requests import (
    accept_import,
    accept_upload,
    sort_incoming,
    source_bucket,
)
from lookalike.storage.collections import collection_uids
from lookalike.storage.files.catalog import Catalog
from lookalike_gateway.context import collection_store, find_or_create_collection, started, store
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import check_size, form_fields, json_body, manifest_rows
from lookalike_gateway.routing import COLLECTION, FILE, CollectionPath, Routes

routes = Routes("ingest")

_DECLARED = TypeAdapter(Annotated[list[DeclaredFile], Field(max_length=MAX_BATCH)])
_IDS = TypeAdapter(list[str])
_ONLY = TypeAdapter(dict[str, str])
_SIDECARS = TypeAdapter(dict[str, Annotated[tuple[Sidecar, ...], Field(max_length=2)]])
_FILES = FILE | {"description": "A JSON list of the ids of the files that are to be added."}
_PARTS = {
    "images": {
        "type": "array",
        "items": FILE,
        "description": "Pictures, their sidecars, and archives, named by id.",
    },
    "ids": {"type": "array", "items": {"type": "string"}, "description": "In place of file names."},
    "manifest": FILE | {"description": "CSV, JSON Lines or XLSX: `id`, `label` and metadata."},
    "declared": FILE | {"description": "A JSON list of files that are accounted for but not sent."},
    "only": FILE | {"description": "A JSON object: the only files to take, and the id for each."},
    "sidecars": FILE | {"description": "A JSON object: by id, all that a file's sidecars say."},
}


@routes(f"POST {COLLECTION}/images", "write", Job, 202, form=UploadOptions, parts=_PARTS)
def add_images(path: CollectionPath) -> Job:
    """Upload pictures, archives or a manifest. Creates the collection if needed."""
    request.max_content_length = store().settings.max_request_bytes
    fields = _fields(["images", "manifest", "declared", "only", "sidecars"])
    fields.pop("ids", None)
    if part := request.files.get("only"):
        only = _ONLY.validate_json(check_size(part.stream, 32 * MB, "`only`").read())
        fields["only"] = {normalize("NFC", name): normal_id(new) for name, new in only.items()}
    options = UploadOptions.model_validate(fields)
    files, archives = sort_incoming(_incoming_files())
    if len(request.files.getlist("manifest")) + bool(options.plan) > 1:
        raise LookalikeError("invalid_request", "Send one manifest or plan with a request.")
    manifest = request.files.get("manifest")
    read = _rows(manifest.stream, manifest.filename or "", options) if manifest else ()
    with (
        planned_rows(store(), path.collection, options.plan)
        if options.plan
        else sort_rows(read, (file.id for file in files))
    ) as rows:
        if not (files or archives or rows or options.more or options.job):
            message = "Send files as the `images` of a multipart form."
            raise LookalikeError("invalid_request", message)
        find = collection_store if options.job else find_or_create_collection
        collection = find(path.collection)
        if options.plan:
            note_used_plan(collection, path.collection, options.plan)
        return started(accept_upload(collection, files, archives, rows, options))


@routes(
    f"POST {COLLECTION}/manifests/preview",
    "write",
    ManifestPreview,
    form=PreviewRequest,
    parts={"manifest": _PARTS["manifest"], "files": _FILES},
)
def preview_manifest(path: CollectionPath) -> ManifestPreview:
    """Read a manifest, and say which picture each row would join. No picture changes."""
    request.max_content_length = store().settings.max_request_bytes
    options = PreviewRequest.model_validate(_fields(["manifest", "files"]))
    manifest, listed = request.files.get("manifest"), request.files.get("files")
    if manifest is None:
        raise LookalikeError("invalid_request", "Send the manifest as the file `manifest`.")
    limit, notes = store().settings.max_manifest_bytes, list[str]()
    ids = _IDS.validate_json(check_size(listed.stream, limit, "`files`").read()) if listed else []
    files = {normalize("NFC", image_id) for image_id in ids}
    read = manifest_rows(manifest.stream, manifest.filename or "", options, notes.append)
    exists = path.collection in collection_uids(store())
    collection = collection_store(path.collection) if exists else None
    with TemporaryFile() as rows:
        shown = preview(read, files, collection, options, rows)
        plan = keep_plan(store(), path.collection, rows) if options.keep else None
    return shown.model_copy(update={"notes": notes, "plan": plan})


@routes(f"POST {COLLECTION}/lookup", "write", LookupAnswer, json=LookupRequest)
def look_up_files(path: CollectionPath) -> LookupAnswer:
    """Ask which files need sending."""
    asked = json_body(LookupRequest)
    if path.collection not in collection_uids(store()):
        return LookupAnswer(missing=list(asked.files))
    catalog = Catalog(collection_store(path.collection))
    return LookupAnswer(missing=missing_files(catalog, asked.files, asked.replace))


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
        read = _rows(file, source.manifest, source) if source.manifest else ()
        with sort_rows(read, ()) as rows:
            return started(accept_import(find_or_create_collection(path.collection), source, rows))


def _fields(parts: list[str]) -> dict[str, Any]:
    fields = form_fields(parts)
    repeated = {"text_columns", "away"}.intersection(request.values)
    return fields | {name: list(filter(None, request.values.getlist(name))) for name in repeated}


def _incoming_files() -> list[Incoming]:
    files, limit = request.files.getlist("images"), store().settings.max_request_files
    if len(files) > limit:
        message = f"The request has {len(files):,} files; the limit is {limit:,}."
        raise LookalikeError("too_large", message)
    ids = request.form.getlist("ids") or [file.filename or "" for file in files]
    if len(ids) != len(files):
        raise LookalikeError(
            "invalid_request", f"There are {len(ids)} ids for {len(files)} images."
        )
    incoming = [Incoming(name, file.stream) for name, file in zip(ids, files, strict=True)]
    for part in request.files.getlist("declared"):
        declared = _DECLARED.validate_json(check_size(part.stream, 32 * MB, "`declared`").read())
        incoming += [Incoming(**dict(file)) for file in declared]
    if told := request.files.get("sidecars"):
        said = _SIDECARS.validate_json(check_size(told.stream, 32 * MB, "`sidecars`").read())
        return [replace(each, sidecars=said.get(each.id)) for each in incoming]
    return incoming


def _rows(file: IO[bytes], name: str, options: ManifestOptions) -> Iterator[tuple[str, Metadata]]:
    return ((row.id, row.fields) for row in manifest_rows(file, name, options))
