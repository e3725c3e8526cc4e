"""What a file says about itself, and its parts: the pages of a document, the shots of a video."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lookalike.api.errors import LookalikeError
from lookalike.schemas.base import Request, ServicePath


class Part(Request):
    """A page or a moment of a file."""

    page: int | None = Field(None, ge=1, description="From 1.", exclude_if=lambda n: n is None)
    seconds: float | None = Field(None, ge=0, exclude_if=lambda n: n is None)

    @model_validator(mode="after")
    def _one_position(self) -> Self:
        if (self.page is None) == (self.seconds is None):
            raise ValueError("give either page or seconds")
        return self

    def __str__(self) -> str:
        return f"page {self.page}" if self.page else f"{self.seconds:g} s"


class FileDetails(BaseModel):
    """What only some files state."""

    model_config = ConfigDict(frozen=True)

    pages: int | None = None
    seconds: float | None = Field(None, description="The length of a video or an animation.")
    taken: datetime | None = Field(None, description="By the camera's clock, with no time zone.")
    make: str | None = None
    model: str | None = None
    latitude: float | None = None
    longitude: float | None = None

    def check_has(self, part: Part) -> None:
        """Raises `part_not_found`. A picture counts as one page, and as a moment at 0 seconds."""
        if (part.page or 1) > (self.pages or 1):
            length = f"ends at page {self.pages}" if self.pages else "has no pages"
        elif (part.seconds or 0) > (self.seconds or 0):
            length = f"ends at {self.seconds:g} s" if self.seconds else "is no video"
        else:
            return
        raise LookalikeError("part_not_found", f"There is nothing at {part}: the file {length}.")


class FileInfo(FileDetails):
    format: str
    width: int = Field(description="Of the first part, upright.")
    height: int
    bytes: int


class ImagePart(BaseModel):
    part: Part | None = Field(description="Null for a file that is one picture.")
    width: int
    height: int
    thumbnail_url: ServicePath
    preview_url: ServicePath
