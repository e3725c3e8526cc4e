"""Folders whose files are indexed where they lie, and the syncs that follow them."""

from typing import Literal

from pydantic import BaseModel, Field

from lookalike.schemas.base import Request

ChangeKind = Literal["new", "changed", "moved", "deleted", "kept", "removed", "failed"]


class SyncRequest(Request):
    dry_run: bool = Field(False, description="Only find the changes.")
    prune: bool = Field(True, description="Bin the pictures whose files have been deleted.")
    readmit: bool = Field(False, description="Take back files that were removed by a user.")
    plan: str | None = Field(
        None, max_length=64, description="A dry run's job. Only the changes that it found are made."
    )


class FolderRequest(SyncRequest):
    location: str = Field(
        pattern=r"^(/|s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/|$))[^\x00]*$",
        max_length=4096,
        description="A full path as the service sees it, or s3://bucket/prefix.",
    )
    name: str | None = Field(
        None,
        pattern=r"^[^/]+$",
        max_length=200,
        description="What its ids start with. Default: the last part of `location`.",
    )
    labels_from_folders: bool = False
    replace: bool = Field(
        False, description="Take the ids of other pictures, and the place of a folder of this name."
    )
    prune: bool = False


class Schedule(Request):
    every_seconds: int | None = Field(ge=1, le=366 * 24 * 3600, description="Null for never.")


class SourceFolder(BaseModel):
    name: str
    location: str
    labels_from_folders: bool
    files: int = Field(description="How many it had at its last sync.")


class SyncState(BaseModel):
    folders: list[SourceFolder]
    every_seconds: int | None
    last_job: str | None = Field(description="The latest sync that was not a dry run.")


class Changes(BaseModel):
    """How many files a sync found of each kind."""

    new: int = 0
    changed: int = 0
    moved: int = 0
    deleted: int = 0
    kept: int = Field(0, description="Not found, but its folder is away or unreadable.")
    removed: int = Field(0, description="Left out, since a user removed it from the collection.")
    failed: int = Field(0, description="Cannot be read, or cannot have its id.")
    unchanged: int = 0
    skipped: int = Field(0, description="Not a picture: a sidecar, a link, an archive and so on.")


class Change(BaseModel):
    kind: ChangeKind
    id: str
    was: str | None = Field(None, description="The id that it moved from.")
    reason: str | None = Field(None, description="Why it failed.")
