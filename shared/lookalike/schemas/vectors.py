"""The vectors by which pictures are similar."""

from pydantic import BaseModel, Field

from lookalike.schemas.files import Part


class Vector(BaseModel):
    id: str
    part: Part | None
    vector: list[float] = Field(
        description="Of length 1: the embedding model's or, without one, the look vector. "
        "All zero while the model's has yet to be filled in."
    )
