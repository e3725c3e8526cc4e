"""Uploads and imports."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from lookalike.schemas.base import MAX_BATCH, Error, Label, Metadata, Request, Sha256

MAX_PREVIEW_ROWS = 100_000

Joins = Literal["file", "stored", "archive", "ambiguous", "nothing"]


class ManifestOptions(Request):
    """How a manifest is read."""

    id_column: str = Field("id", description="The manifest's column of ids.")
    locale: str | None = Field(
        None,
        max_length=40,
        description="Such as `de`: settles a manifest's `1.200` or `03/04/2019`.",
    )
    text_columns: list[str] = Field([], description="The manifest's columns to keep as typed.")


class DeclaredFile(Request):
    """A file that a job should account for although its bytes are not sent.

    Either the service has them already (`sha256`), or the sender `skipped` it or met an `error`.
    """

    id: str
    sha256: Sha256 | None = None
    skipped: str | None = Field(None, max_length=1024)
    error: Error | None = None
    moved_from: str | None = Field(
        None,
        description="The id that holds these bytes. This one gets its label and metadata, and that "
        "one is deleted once this one is searchable.",
    )
    keep_old: bool = Field(False, description="Do not delete `moved_from`.")
    gone: bool = Field(
        False, description="The file with these bytes has left its folder. Its picture is binned."
    )

    @model_validator(mode="after")
    def _one_reason(self) -> Self:
        if sum(value is not None for value in (self.sha256, self.skipped, self.error)) != 1:
            raise ValueError("give exactly one of sha256, skipped and error")
        return self


class IngestOptions(Request):
    source: str | None = Field(
        None,
        max_length=256,
        description="Names where the files come from. A picture from elsewhere is not replaced.",
    )
    replace: bool = Field(False, description="Replace pictures from another source too.")
    keep_stored: bool = Field(False, description="Without `replace`, replace no picture at all.")
    id_column: str = Field("id", description="The manifest's column of ids.")
    exact_ids: bool = Field(False, description="A row joins only the picture with its very id.")
    labels_from_folders: bool = Field(
        False, description="Label a file that would have no label by the last folder in its id."
    )
    default_label: Label | None = Field(None, description="For a file that would still have none.")
    linked: bool = Field(False, description="The files were reached through symbolic links.")
    away: list[str] = Field(
        [], description="Id prefixes of folders that are away. A file there is marked as `stray`."
    )
    only: SkipJsonSchema[dict[str, str] | None] = None
    """The only files to take, each with the id that it gets. A form has this as a file."""


class UploadOptions(IngestOptions, ManifestOptions):
    plan: str | None = Field(
        None,
        pattern=r"^[0-9a-f]{32}$",
        description="In place of a manifest: a kept preview, whose rows go where it showed.",
    )
    more: bool = Field(False, description="Keep the job open for further requests.")
    job: str | None = Field(None, description="The open job to join.")
    continues: str | None = Field(
        None, description="An earlier upload whose files a new job sends again. Only one job can."
    )


class ImportRequest(ManifestOptions):
    bucket: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")
    prefix: str = Field("", max_length=1024, description="Ids are the keys past its last slash.")
    manifest: str | None = Field(None, max_length=1024, description="A key in the same bucket.")
    replace: bool = False


class PreviewRequest(ManifestOptions):
    keep: bool = Field(False, description="Keep it for an hour, as a `plan` for uploads.")
    archives: bool = Field(
        False,
        description="Archives are to be added too, whose members `files` does not list. A row that "
        "joins no listed file is then left for these, and joins no stored picture.",
    )
    drop_unjoined: bool = Field(
        False, description="Rows that join nothing stay out of the plan, and do not fail its job."
    )
    limit: int = Field(
        MAX_PREVIEW_ROWS, ge=0, le=MAX_PREVIEW_ROWS, description="Rows to list, of each kind."
    )


class PreviewRow(BaseModel):
    line: int
    name: str = Field(description="As the id column has it.")
    id: str | None = Field(description="The picture that it joins.")
    joins: Joins
    reason: str | None = Field(description="Why it is ambiguous.")
    fields: Metadata


class ManifestPreview(BaseModel):
    columns: list[str]
    counts: dict[Joins, int] = Field(description="Of all rows, listed or not.")
    rows: list[PreviewRow]
    files_without_row: list[str]
    notes: list[str] = Field(description="How columns were read, and which rows were left out.")
    plan: str | None = Field(None, description="With `keep`, the id for an upload to name.")


class LookupRequest(Request):
    files: dict[str, Sha256] = Field(max_length=MAX_BATCH, description="SHA-256 by id.")
    replace: bool = Field(False, description="Count files that lie in place as missing.")


class LookupAnswer(BaseModel):
    missing: list[str] = Field(description="The ids whose bytes the service does not have.")
