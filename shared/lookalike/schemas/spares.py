"""Resolving groups of duplicates: keeping one picture of each, and moving its spares to the bin."""

from pydantic import BaseModel, Field

from lookalike.schemas.base import MAX_BATCH, Metadata, Request, Sha256
from lookalike.schemas.duplicates import Conflict
from lookalike.schemas.images import Image


class ShownImage(Request):
    id: str
    sha256: Sha256


class ResolveRequest(Request):
    keep: ShownImage
    remove: list[ShownImage] = Field(min_length=1, max_length=MAX_BATCH)
    conflicts: list[Conflict] | None = Field(
        None, description="Those that were shown. If there are others by now, nothing changes."
    )
    dry_run: bool = False


class Resolution(BaseModel):
    kept: Image
    job: str | None = Field(None, description="To undo it by. Null on a dry run.")
    removed: list[str] = Field(description="The spares that went to the bin.")
    left: list[str] = Field(description="Files that are indexed in place, and so never deleted.")
    gains: Metadata
    conflicts: list[Conflict]


class ResolveAllRequest(Request):
    scan: str = Field(max_length=64, description="The job of the scan whose groups were shown.")
