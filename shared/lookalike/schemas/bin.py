"""The bin: pictures that have left a collection, and can be restored."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from lookalike.schemas.base import MAX_BATCH, Metadata, Page, Request

BinReason = Literal["deleted", "replaced", "spare", "undone", "requested"]


class BinItem(BaseModel):
    id: str
    version: int = Field(description="Tells apart the pictures that have had one id.")
    reason: BinReason = Field(
        description="Its file was `deleted`; another picture `replaced` it; it was a `spare`; the "
        "job that added it was `undone`; or a user `requested` it."
    )
    job: str = Field(description="The job that took it out.")
    left_at: datetime
    expires_at: datetime | None = Field(description="Null if it stays until the bin is emptied.")
    label: str | None
    metadata: Metadata
    sha256: str
    bytes: int
    location: str | None = Field(description="Where a file in place lay.")


class BinPage(Page[BinItem]):
    total: int
    bytes: int = Field(description="Of all uploads in the bin. Files in place take no such room.")


class RestoreRequest(Request):
    ids: list[str] = Field([], max_length=MAX_BATCH, description="Each one's latest version.")
    versions: list[int] = Field([], max_length=MAX_BATCH)

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.ids or self.versions):
            raise ValueError("give ids or versions")
        return self
