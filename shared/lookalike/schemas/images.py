"""A file's record, and editing or deleting it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, SerializationInfo, field_serializer, model_validator

from lookalike.schemas.base import (
    Addressed,
    Filter,
    Label,
    Metadata,
    Request,
    Sha256,
    under_prefix,
)
from lookalike.schemas.collections import Group
from lookalike.schemas.files import FileInfo, Sidecar

VIDEO_FORMATS = {"MP4", "MOV", "MKV", "WEBM", "AVI", "MPEG", "MPEGTS", "WMV", "FLV", "OGG"}


class Image(Addressed):
    id: str
    label: str | None
    label_source: Literal["model"] | None = Field(None, description="Null if a person gave it.")
    metadata: Metadata
    width: int
    height: int
    bytes: int
    format: str
    sha256: str
    source: str | None
    location: str | None = Field(None, description="The path or address of a file left in place.")
    stray: bool = Field(False, description="It turned up in a folder that was away.")
    created_at: datetime
    file: FileInfo
    sidecars: list[Sidecar] = Field([], description="What each has added to `file`.")
    signals: Metadata = Field({}, description="Their fields, such as `quality.sharpness`.")
    parts: int = Field(
        description="How many pages, moments and regions are searchable; 1 for a photo."
    )
    thumbnail_url: str
    preview_url: str
    original_url: str

    @field_serializer("original_url")
    def _signed_if_video(self, path: str, info: SerializationInfo) -> str:
        """Only a video needs its original to be shown. A photo's may say where it was taken."""
        is_video = self.format in VIDEO_FORMATS
        return self._signed(path, info) if is_video else under_prefix(path, info)


class DiscoveredGroup(Group):
    cover: Image | None = Field(description="Its earliest member.")


class ImagePatch(Request):
    """Given fields are merged in, and null removes one."""

    label: Label | None = None
    metadata: Metadata = {}


class Shown(Request):
    """A request about pictures that somebody has looked at."""

    sha256: dict[str, Sha256] = Field(
        {}, description="By id. Refuse if one of these has other bytes by now."
    )


class DeletionRequest(Shown):
    ids: list[str] | None = Field(None, min_length=1)
    filter: Filter | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("give either ids or filter")
        return self


class DeletionPreview(BaseModel):
    images: int = Field(description="How many it would erase now. Queued uploads may add to them.")
    binned: int = Field(0, description="How many it would erase from the bin besides.")
    of: int = Field(description="How many the collection has.")
    ids: list[str] = Field(description="The first hundred of those that it would erase.")
    binned_ids: list[str] = Field([], description="The same for those in the bin.")
    unknown: list[str] = Field([], description="The given ids that the collection does not have.")
