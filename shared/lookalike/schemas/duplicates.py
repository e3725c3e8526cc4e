"""Scans for duplicates and for copies, resolving their groups, and comparing two pictures."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from lookalike.api.names import Verdict
from lookalike.schemas.base import MAX_BATCH, CollectionName, Metadata, Page, Request, Sha256
from lookalike.schemas.images import Image
from lookalike.schemas.parts import Part
from lookalike.schemas.search import Evidence

ScanKind = Literal["duplicates", "copies"]
ScanState = Literal["none", "running", "cancelled", "failed", "outdated", "current"]


class ScanRequest(Request):
    kind: ScanKind | None = Field(None, description="Default: `copies` with `against`.")
    against: CollectionName | None = Field(None, description="Look for copies in this collection.")

    @model_validator(mode="after")
    def _only_copies_cross(self) -> Self:
        if self.against and self.kind == "duplicates":
            raise ValueError("`against` goes with kind=copies")
        return self


class Conflict(BaseModel):
    """A label or field on which the pictures of a group disagree."""

    field: str
    kept: JsonValue
    lost: Metadata = Field(description="The other values, by the id of the spare that has each.")


class DuplicateGroup(BaseModel):
    ids: list[str]
    images: list[Image] = Field(description="As in `ids`. Of duplicates, the first is to be kept.")
    collections: list[str] = Field(description="Where each of them is.")
    turns: list[int] = Field(
        description="What lays each duplicate on the first: a mirroring from 4 on, and then so "
        "many quarter turns anticlockwise."
    )
    reason: str | None = Field(None, description="Why the first is the one to keep.")
    doubts: dict[str, str] = Field(
        {}, description="By a spare's id, why it is left to the user. The other spares are certain."
    )
    scores: dict[str, float] = Field(
        {}, description="By a copy's id, the best score with which a search found it."
    )
    gains: Metadata = Field({}, description="The label and fields that it would get from the rest.")
    conflicts: list[Conflict] = []


class DuplicatePage(Page[DuplicateGroup]):
    job: str | None = Field(description="The latest scan; null if there has been none.")
    scan: str | None = Field(None, description="The scan that gave the groups.")
    state: ScanState = Field(description="Only when it is `current` do no groups mean none.")
    notice: str | None = Field(description="What any other state means, in a sentence.")
    scanned_at: datetime | None = Field(description="When the scan that gave the groups began.")
    unscanned: int = Field(description="Pictures that have been added or queued since.")


class Comparison(BaseModel):
    verdict: Verdict = Field(description="`similar` means that nothing is confirmed.")
    score: float = Field(description="As in a search; 0 if nothing is confirmed.")
    evidence: Evidence | None = Field(description="The query is `a`, and the image `b`.")
    a_part: Part | None = Field(None, description="The part of `a` in which `b` was found.")
    b_part: Part | None = Field(None, description="The part of `b` in which `a` was found.")
    truncated: bool = Field(description="Not every page, frame or region could be compared.")
    took_ms: float = 0


class ShownImage(Request):
    id: str
    sha256: Sha256


class ResolveRequest(Request):
    keep: ShownImage
    remove: list[ShownImage] = Field(min_length=1, max_length=MAX_BATCH)
    conflicts: list[Conflict] | None = Field(
        None, description="Those that were shown. If there are others by now, nothing changes."
    )
    dry_run: bool = False


class Resolution(BaseModel):
    kept: Image
    job: str | None = Field(None, description="To undo it by. Null on a dry run.")
    removed: list[str] = Field(description="The spares that went to the bin.")
    left: list[str] = Field(description="Files that are indexed in place, and so never deleted.")
    gains: Metadata
    conflicts: list[Conflict]


class ResolveAllRequest(Request):
    scan: str = Field(max_length=64, description="The job of the scan whose groups were shown.")
