"""What a collection's pictures can be filtered by."""

from typing import Literal

from pydantic import BaseModel, Field

from lookalike.schemas.base import Page
from lookalike.schemas.images import Image

FieldType = Literal["text", "number", "date", "boolean", "object"]


class FieldValue(BaseModel):
    value: str = Field(description="As a filter can spell it.")
    images: int


class FieldSummary(BaseModel):
    name: str
    type: FieldType = Field(description="The commonest of `types`.")
    types: dict[FieldType, int] = Field(description="How many pictures have a value of each.")
    images: int = Field(description="How many pictures have the field.")
    values: list[FieldValue] = Field(description="The commonest, most common first.")
    more_values: bool
    min: int | float | str | None = Field(None, description="For numbers and dates.")
    max: int | float | str | None = None


class FilterWarning(BaseModel):
    """A reason why a filter may not do what was meant."""

    code: Literal["unknown_field", "similar_field", "unread_values"]
    field: str
    message: str


class ImagePage(Page[Image]):
    total: int = Field(0, description="How many pictures there are on all pages.")
    warnings: list[FilterWarning] = []
