"""What a deletion would erase."""

from pydantic import BaseModel, Field


class DeletionPreview(BaseModel):
    images: int = Field(description="How many it would erase now. Queued uploads may add to them.")
    binned: int = Field(0, description="How many it would erase from the bin besides.")
    of: int = Field(description="How many the collection has.")
    ids: list[str] = Field(description="The first hundred of those that it would erase.")
    binned_ids: list[str] = Field([], description="The same for those in the bin.")
    unknown: list[str] = Field([], description="The given ids that the collection does not have.")
