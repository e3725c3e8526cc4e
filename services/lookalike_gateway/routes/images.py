"""Images: their records and their bytes."""

from unicodedata import normalize
from urllib.parse import quote

from flask import Response, request
from pydantic import BaseModel, Field

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    DeletionPreview,
    DeletionRequest,
    Group,
    Image,
    ImagePage,
    ImagePatch,
    Job,
    Page,
    Sha256,
)
from lookalike.schemas.base import first_page
from lookalike.storage.adding.plans import erase_used_plans
from lookalike.storage.adding.requests import accept_deletion
from lookalike.storage.deletion.preview import preview_deletion
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.edits import delete_image, edit_image
from lookalike.storage.files.originals import stream_original
from lookalike_gateway.context import collection_store, started
from lookalike_gateway.parsing import json_body, parse_filter
from lookalike_gateway.routing import COLLECTION, CollectionPath, ImagePath, Paging, Routes

routes = Routes("images")

_MEDIA_TYPES = {
    **{name: f"image/{name.lower()}" for name in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")},
    "HEIF": "image/heic",
    "AVIF": "image/avif",
    "JXL": "image/jxl",
    "PDF": "application/pdf",
    "MP4": "video/mp4",
    "MOV": "video/quicktime",
    "MKV": "video/matroska",
    "WEBM": "video/webm",
    "OGG": "video/ogg",
}


class Precondition(BaseModel):
    sha256: Sha256 | None = Field(None, description="Refuse if the id has other bytes by now.")


class EditPrecondition(Precondition):
    label: str | None = Field(None, description="Refuse if it has another by now. Empty for none.")


class Listing(Paging):
    filter: str | None = Field(None, description="JSON over the collection's fields.")
    source: str | None = None
    sort: str | None = Field(
        None, pattern=r"^-?[^-]", description="A field, after a `-` for descending order."
    )


@routes(f"GET {COLLECTION}/images", "search", ImagePage)
def list_images(path: CollectionPath, query: Listing) -> ImagePage:
    """List the searchable images, by id or by a field."""
    catalog, conditions = Catalog(collection_store(path.collection)), parse_filter(query.filter)
    return catalog.page(conditions, query.source, query.cursor, query.limit, query.sort)


@routes(f"GET {COLLECTION}/labels", "search", Page[Group])
def list_labels(path: CollectionPath, query: Paging) -> Page[Group]:
    """List the labels in use, with how many images have each."""
    labels = Catalog(collection_store(path.collection)).labels().items()
    groups = [Group(name=name, images=n) for name, n in labels if name > (query.cursor or "")]
    return first_page(groups, query.limit, lambda group: group.name)


@routes(f"GET {COLLECTION}/images/<path:id>", "search", Image)
def get_image(path: ImagePath) -> Image:
    """One image's record."""
    catalog, image_id = _locate(path)
    return catalog.describe(image_id, catalog.current(image_id))


@routes(f"PATCH {COLLECTION}/images/<path:id>", "write", Image, json=ImagePatch)
def patch_image(path: ImagePath, query: EditPrecondition) -> Image:
    """Change an image's label or metadata."""
    patch, (catalog, image_id) = json_body(ImagePatch), _locate(path)
    if "label" in patch.metadata:
        raise LookalikeError("invalid_metadata", "`label` goes beside `metadata`, not within it.")
    fields = patch.metadata | patch.model_dump(include={"label"}, exclude_unset=True)
    edited = edit_image(catalog, image_id, fields, query.sha256, query.label)
    return catalog.describe(image_id, edited)


@routes(f"DELETE {COLLECTION}/images/<path:id>", "write", None, 204)
def remove_image(path: ImagePath, query: Precondition) -> None:
    """Delete one image. The very next query does not find it."""
    catalog, image_id = _locate(path)
    delete_image(catalog, image_id, query.sha256)
    erase_used_plans(catalog.collection)


@routes(f"POST {COLLECTION}/deletions", "write", Job, 202, json=DeletionRequest)
def erase_images(path: CollectionPath) -> Job:
    """Erase images, queued uploads included, from every store."""
    selection, collection = json_body(DeletionRequest), collection_store(path.collection)
    return started(accept_deletion(collection, selection))


@routes(f"POST {COLLECTION}/deletions/preview", "write", DeletionPreview, json=DeletionRequest)
def preview_erasure(path: CollectionPath) -> DeletionPreview:
    """A dry run: what that deletion would erase now."""
    return preview_deletion(collection_store(path.collection), json_body(DeletionRequest))


@routes(f"GET {COLLECTION}/originals/<path:id>", "search", "*/*")
def get_original(path: ImagePath) -> Response:
    """The bytes as they were uploaded, or a `Range` of them."""
    catalog, image_id = _locate(path)
    upload, response = catalog.current(image_id), Response(headers={"Accept-Ranges": "bytes"})
    response.set_etag(upload.sha256)
    response.make_conditional(request, accept_ranges=True, complete_length=upload.bytes)
    if response.status_code in (200, 206):
        # Werkzeug would read through all that comes before the range.
        start, stop = response.content_range.start or 0, response.content_range.stop or upload.bytes
        image = catalog.place(image_id).image
        response.response = stream_original(catalog.collection, image, upload, start, stop)
        response.content_length = stop - start
    response.mimetype = _MEDIA_TYPES.get(upload.format, "application/octet-stream")
    # A picture can also be valid HTML, so a browser may only download it, and never run it.
    name = quote(path.id.rpartition("/")[2], safe="")
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    response.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    return response


def _locate(path: ImagePath) -> tuple[Catalog, str]:
    return Catalog(collection_store(path.collection)), normalize("NFC", path.id)
