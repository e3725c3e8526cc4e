"""Uploads and imports."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from lookalike.schemas.base import MAX_BATCH, Error, Label, Metadata, Request, Sha256

LocaleName = Annotated[
    str | None,
    Field(max_length=40, description="Such as `de`: settles a manifest's `1.200` or `03/04/2019`."),
]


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
    id_column: str = Field("id", description="The manifest's column of ids.")
    exact_ids: bool = Field(False, description="A row joins only the picture with its very id.")
    labels_from_folders: bool = Field(
        False, description="Label a file that would have no label by the last folder in its id."
    )
    default_label: Label | None = Field(None, description="For a file that would still have none.")
    linked: bool = Field(False, description="The files were reached through symbolic links.")


class UploadOptions(IngestOptions):
    locale: LocaleName = None
    more: bool = Field(False, description="Keep the job open for further requests.")
    job: str | None = Field(None, description="The open job to join.")


class ImportRequest(Request):
    bucket: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")
    prefix: str = Field("", max_length=1024, description="Ids are the keys past its last slash.")
    manifest: str | None = Field(None, max_length=1024, description="A key in the same bucket.")
    id_column: str = "id"
    locale: LocaleName = None
    replace: bool = False


class PreviewRequest(Request):
    id_column: str = "id"
    locale: LocaleName = None


class PreviewRow(BaseModel):
    line: int
    name: str = Field(description="As the id column has it.")
    id: str | None = Field(description="The picture that it joins.")
    joins: Literal["file", "stored", "ambiguous", "nothing"]
    reason: str | None = Field(description="Why it is ambiguous.")
    fields: Metadata


class ManifestPreview(BaseModel):
    columns: list[str]
    rows: list[PreviewRow]
    notes: list[str] = Field(description="How columns were read, and which rows were left out.")


class LookupRequest(Request):
    files: dict[str, Sha256] = Field(max_length=MAX_BATCH, description="SHA-256 by id.")
    replace: bool = Field(False, description="Count files that lie in place as missing.")


class LookupAnswer(BaseModel):
    missing: list[str] = Field(description="The ids whose bytes the service does not have.")
