"""What is printed in a file."""

from pydantic import BaseModel, Field

from lookalike.schemas.base import Outline
from lookalike.schemas.parts import Part


class TextLine(BaseModel):
    text: str
    outline: Outline = Field(description="Four corners, in pixels of the upright original.")


class PartText(BaseModel):
    part: Part | None = Field(None, description="Null for a plain picture.")
    read: bool = Field(description="False until it has been read, and with `read_text` off.")
    lines: list[TextLine] = Field([], description="In reading order.")
