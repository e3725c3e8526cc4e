"""The vectors by which pictures are similar."""

from pydantic import BaseModel, Field

from lookalike.schemas.files import Part


class Vector(BaseModel):
    id: str
    part: Part | None
    model: str | None = Field(
        description="The model that made it. Null for a look vector, which compares only "
        "with those that its collection has at the same time."
    )
    vector: list[float] = Field(
        description="Of length 1, or all zero while the model's has yet to be filled in."
    )
