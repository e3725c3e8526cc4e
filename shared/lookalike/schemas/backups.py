"""What a backup says of itself."""

from pydantic import BaseModel, Field

from lookalike.schemas.base import Error


class BackupSummary(BaseModel):
    images: int = 0
    in_place: int = Field(
        0, description="How many of them are files whose originals lie elsewhere."
    )
    passed_over: int = Field(0, description="How many could not be read, and are not in it.")
    faults: list[Error] = Field([], description="Why, for the first hundred of those.")
