"""The parts of a file, and views of them that a browser can show."""

import base64
from unicodedata import normalize

from flask import Response
from pydantic import BaseModel, Field

from lookalike.schemas import ImagePart, Page, Part
from lookalike.storage.documents import Upload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, describe_part
from lookalike.storage.search.queries import PartPreviewRequest, Preview
from lookalike_gateway.context import ask_about, collection_store, store
from lookalike_gateway.routing import COLLECTION, CollectionPath, CountedPaging, ImagePath, Routes

routes = Routes("parts")


class Position(BaseModel):
    page: int | None = Field(None, description="From 1.")
    seconds: float | None = None
    region: str | None = Field(None, description="`x,y,width,height` in the upright picture.")

    @property
    def part(self) -> Part | None:
        given = self.model_dump(include=set(Part.model_fields), exclude_none=True)
        return Part(**given) if given else None


class BinnedPath(CollectionPath):
    number: int = Field(description="Its `version`.")


class SizedPosition(Position):
    side: int = Field(1600, ge=1, le=16_384, description="The most pixels on the longer side.")


@routes(f"GET {COLLECTION}/parts/<path:id>", "search", Page[ImagePart])
def list_parts(path: ImagePath, query: CountedPaging) -> Page[ImagePart]:
    """List a file's pages or moments in order, each picture or page before its regions."""
    _, image_id, upload = _find(path)
    start = int(query.cursor or 0)
    end = min(start + query.limit, upload.part_count)
    ordered = sorted(map(upload.part, range(upload.part_count)), key=lambda part: part.offset)
    parts = [describe_part(path.collection, image_id, upload, part) for part in ordered[start:end]]
    return Page(items=parts, next_cursor=str(end) if end < upload.part_count else None)


@routes(f"GET {COLLECTION}/thumbnails/<path:id>", "search", "image/jpeg")
def get_thumbnail(path: ImagePath, query: Position) -> Response:
    """A small upright view of the indexed part that holds this page, second or region."""
    catalog, image_id, upload = _find(path)
    return _thumbnail(catalog, image_id, upload, query.part)


@routes(f"GET {COLLECTION}/bin/<number>/thumbnail", "write", "image/jpeg")
def get_binned_thumbnail(path: BinnedPath) -> Response:
    """A small upright view of a picture in the bin."""
    collection = collection_store(path.collection)
    return _thumbnail(Catalog(collection), *Bin(collection).version(path.number).picture)


@routes(f"GET {COLLECTION}/previews/<path:id>", "search", "image/jpeg")
def get_preview(path: ImagePath, query: SizedPosition) -> Response:
    """A larger view of this very page, second or region, made from the original."""
    _, image_id, _ = _find(path)
    asked = PartPreviewRequest(id=image_id, part=query.part, side=query.side)
    answer = ask_about(path.collection, preview=asked)
    jpeg = base64.b64decode(Preview.model_validate_json(answer).jpeg)
    return Response(jpeg, mimetype="image/jpeg")


def _thumbnail(
    catalog: Catalog, image_id: str, upload: Upload, part: Part | None = None
) -> Response:
    stored = catalog.place(image_id).path(upload.number, "thumbnail", upload.find_part(part))
    size, chunks = store().blobs.stream(stored)
    return Response(chunks, mimetype="image/jpeg", headers={"Content-Length": str(size)})


def _find(path: ImagePath) -> tuple[Catalog, str, Upload]:
    catalog, image_id = Catalog(collection_store(path.collection)), normalize("NFC", path.id)
    return catalog, image_id, catalog.current(image_id)
