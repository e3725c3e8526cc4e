"""The parts of a file: the pages of a document, the moments of a video, and regions."""

from contextlib import suppress
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from lookalike.schemas.base import Addressed, Request

_Place = Annotated[int, Field(ge=0, lt=2**31)]
_Length = Annotated[int, Field(gt=0, lt=2**31)]
Region = Annotated[
    tuple[_Place, _Place, _Length, _Length],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(description="`x,y,width,height` in the upright picture or page."),
]


class Part(Request):
    """A page or a moment of a file, or a region of a picture or of a page."""

    page: int | None = Field(None, ge=1, description="From 1.", exclude_if=lambda n: n is None)
    seconds: float | None = Field(None, ge=0, exclude_if=lambda n: n is None)
    region: Region | None = Field(None, exclude_if=lambda region: region is None)

    @model_validator(mode="after")
    def _one_position(self) -> Self:
        if bool(self.page or self.region) == (self.seconds is not None):
            raise ValueError("give either seconds, or a page, a region or both")
        return self

    @property
    def parameters(self) -> dict[str, str]:
        """As a URL's query spells it."""
        values = self.model_dump() | ({"region": spell_region(self.region)} if self.region else {})
        return {name: str(value) for name, value in values.items()}

    def __str__(self) -> str:
        if self.seconds is not None:
            return f"{self.seconds:g} s"
        return ", ".join(f"{name} {value}" for name, value in self.parameters.items())


class PartOf(Request):
    """A part of a stored file."""

    id: str
    part: Part | None = Field(None, description="By default, the first.")


def _from_text(given: object) -> object:
    """A form or a link has only text, so it spells an id with its part as JSON."""
    if isinstance(given, dict):
        return PartOf.model_validate(given)  # So that its fault is not also that it is no text.
    with suppress(ValidationError):
        return PartOf.model_validate_json(given) if isinstance(given, str) else given
    return given


Example = Annotated[str | PartOf, BeforeValidator(_from_text)]
"""A stored file that steers a search: its id, alone or with a part."""


class ImagePart(Addressed):
    part: Part | None = Field(description="Null for the whole of a picture.")
    region: Region | None = Field(None, description="What the thumbnail and the preview show.")
    width: int = Field(description="Of the whole picture, page or frame.")
    height: int
    sha256: str = Field(description="Of the file.")
    thumbnail_url: str
    preview_url: str


def spell_region(region: Region | None) -> str:
    return ",".join(map(str, region or ()))
