"""What a file says about itself."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from lookalike.api.errors import LookalikeError
from lookalike.schemas.parts import Part

MAX_TEXT_LENGTH, MAX_NAME_LENGTH, MAX_NAMES = 4000, 200, 200

_Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
_Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
_Names = Annotated[list[_Name], Field(max_length=MAX_NAMES)]
_YearOrMonth = Annotated[str, Field(pattern=r"^[12][0-9]{3}(-(0[1-9]|1[0-2]))?$")]


class Description(BaseModel):
    """What a file may say of its picture, and a sidecar may say for it."""

    model_config = ConfigDict(frozen=True)

    title: _Text | None = None
    caption: _Text | None = None
    keywords: _Names | None = None
    people: _Names | None = None
    creator: _Text | None = None
    rights: _Text | None = None
    rating: int | None = Field(None, ge=-1, le=5, description="In stars; -1 means rejected.")
    taken: _YearOrMonth | datetime | None = Field(
        None,
        description="By the camera's clock, with no time zone. Or only `1950` or `1950-06`.",
        union_mode="left_to_right",  # As a datetime, `1950` would be so many seconds after 1970.
    )
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    city: _Text | None = None
    region: _Text | None = None
    country: _Text | None = None

    def overlaid(self, *others: "Description") -> Self:
        """With what each of the others says in place of what was said before."""
        found = self
        for other in others:
            said = {n: v for n in Description.model_fields if (v := getattr(other, n)) is not None}
            # A year, a month or a day does not take the place of a time within it.
            period = str(other.taken).removesuffix(" 00:00:00")
            if other.taken and str(found.taken).startswith(period):
                del said["taken"]
            found = found.model_copy(update=said)
        return found


class Sidecar(Description):
    """What a file beside a picture says of it. Takeout's `taken` is in UTC."""

    name: _Text
    picture: _Text | None = Field(None, description="The file's name as Takeout's JSON gives it.")
    note: _Text | None = Field(None, description="What could not be read of it.")

    @classmethod
    def replacing(cls, stored: Iterable[Self], found: Iterable[Self]) -> tuple[Self, ...]:
        """Those `found`. One that can no longer be read keeps what it last said."""
        last = {each.name: each for each in stored}
        return tuple(last.get(each.name, each) if each.is_unread else each for each in found)

    @property
    def is_unread(self) -> bool:
        return self.model_dump(exclude_none=True).keys() == {"name", "note"}


class FileDetails(Description):
    """What only some files state."""

    pages: int | None = None
    seconds: float | None = Field(None, description="The length of a video or an animation.")
    make: str | None = None
    model: str | None = None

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
