"""Scans for duplicates."""

from pydantic import BaseModel, Field

from lookalike.schemas.base import Page
from lookalike.schemas.images import Image


class DuplicateGroup(BaseModel):
    ids: list[str]
    images: list[Image] = Field(description="In the order of `ids`: most pixels first.")


class DuplicatePage(Page[DuplicateGroup]):
    job: str | None = Field(description="The latest scan; null if there has been none.")
