"""The parts of a file, and views of them that a browser can show."""

import base64
from unicodedata import normalize

from flask import Response
from pydantic import BaseModel, Field

from lookalike.schemas import ImagePart, Page, Part
from lookalike.storage.documents import Upload
from lookalike.storage.files.catalog import Catalog, describe_part
from lookalike.storage.search.queries import PartPreviewRequest, Preview
from lookalike_gateway.context import ask_about, collection_store, store
from lookalike_gateway.routing import COLLECTION, CountedPaging, ImagePath, Routes

routes = Routes("parts")


class Position(BaseModel):
    page: int | None = Field(None, description="From 1.")
    seconds: float | None = Field(None, description="Gives the shot that holds this second.")

    @property
    def part(self) -> Part | None:
        if self.page is None and self.seconds is None:
            return None
        return Part(page=self.page, seconds=self.seconds)


class SizedPosition(Position):
    side: int = Field(1600, ge=1, le=16_384, description="The most pixels on the longer side.")


@routes(f"GET {COLLECTION}/parts/<path:id>", "search", Page[ImagePart])
def list_parts(path: ImagePath, query: CountedPaging) -> Page[ImagePart]:
    """List a file's pages or shots, in order."""
    _, image_id, upload = _find(path)
    start = int(query.cursor or 0)
    end = min(start + query.limit, upload.part_count)
    parts = [describe_part(path.collection, image_id, upload, n) for n in range(start, end)]
    return Page(items=parts, next_cursor=str(end) if end < upload.part_count else None)


@routes(f"GET {COLLECTION}/thumbnails/<path:id>", "search", "image/jpeg")
def get_thumbnail(path: ImagePath, query: Position) -> Response:
    """A small upright view of a picture, a page or a shot."""
    catalog, image_id, upload = _find(path)
    stored = catalog.place(image_id).path(upload.number, "thumbnail", upload.find_part(query.part))
    size, chunks = store().blobs.stream(stored)
    return Response(chunks, mimetype="image/jpeg", headers={"Content-Length": str(size)})


@routes(f"GET {COLLECTION}/previews/<path:id>", "search", "image/jpeg")
def get_preview(path: ImagePath, query: SizedPosition) -> Response:
    """A larger view, which a search worker makes from the original."""
    _, image_id, _ = _find(path)
    asked = PartPreviewRequest(id=image_id, part=query.part, side=query.side)
    answer = ask_about(path.collection, preview=asked)
    jpeg = base64.b64decode(Preview.model_validate_json(answer).jpeg)
    return Response(jpeg, mimetype="image/jpeg")


def _find(path: ImagePath) -> tuple[Catalog, str, Upload]:
    catalog, image_id = Catalog(collection_store(path.collection)), normalize("NFC", path.id)
    return catalog, image_id, catalog.current(image_id)
