"""Jobs, and the outcome of each of their files."""

from datetime import datetime

from pydantic import BaseModel, Field

from lookalike.schemas.base import (
    MAX_BATCH,
    Error,
    ItemStatus,
    JobKind,
    JobStatus,
    Request,
)
from lookalike.schemas.sync import Changes


class Counts(BaseModel):
    """Files by outcome. The others add up to `total`."""

    total: int = 0
    queued: int = 0
    indexed: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    deleted: int = 0


class Job(BaseModel):
    id: str
    kind: JobKind
    collection: str
    status: JobStatus
    stage: str
    counts: Counts
    unsent: int = Field(0, description="Files that were expected and have not come.")
    noted: int = Field(0, description="Indexed files whose item has a `note`.")
    binned: int = Field(0, description="The pictures that it has put in the bin.")
    undoable: bool = Field(False, description="It has ended, and an undo has work to do.")
    selected: int | None = Field(None, description="The pictures that a deletion was to erase.")
    labels_from_folders: bool = Field(False, description="An upload's option of that name.")
    continued_by: str | None = Field(None, description="The upload that `continues` this one.")
    dry_run: bool = Field(False, description="Whether it is a sync that only looks.")
    changes: Changes | None = Field(None, description="What a sync has found, once it has looked.")
    progress: float = Field(description="From 0 to 1, of the work that is known so far.")
    rate: float | None = Field(description="Pictures a second.")
    seconds_left: float | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Error | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobItem(BaseModel):
    id: str
    status: ItemStatus
    error: Error | None = Field(None, description="Why it failed or was skipped.")
    note: str | None = Field(None, description="What could not be read of an indexed file.")


class ExpectedFiles(Request):
    ids: list[str] = Field(max_length=MAX_BATCH, description="Of the files that will follow.")


class UnsentFile(BaseModel):
    id: str
