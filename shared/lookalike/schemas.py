"""What the HTTP API takes and gives. The gateway, the workers and the client all share these."""

from datetime import datetime
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from lookalike.names import DescriptorName, GroupKind, Mode, Preset, Role, Verdict

T = TypeVar("T")

MAX_RESULTS = 1000
MAX_BATCH = 10_000
MAX_LABEL_LENGTH = 256

CollectionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Metadata = dict[str, JsonValue]
Filter = dict[str, JsonValue]
Outline = list[tuple[float, float]]
Box = tuple[float, float, float, float]
JobKind = Literal["ingest", "import", "deletion", "retrain", "duplicates", "rebuild"]
JobStatus = Literal["queued", "running", "succeeded", "partial", "failed", "cancelled"]
ItemStatus = Literal["queued", "indexed", "updated", "unchanged", "skipped", "failed", "deleted"]


class Request(BaseModel):
    # A misspelt field is refused, since ignoring it would give a plausible wrong answer.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Error(BaseModel):
    code: str
    message: str


class ErrorAnswer(BaseModel):
    error: Error


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


# Collections


class CollectionSettings(Request):
    preset: Preset = "default"
    descriptor: DescriptorName = "sift"
    bandwidth: float | None = Field(None, gt=0, le=1e6, description="Estimated when null.")
    embedding_model: str | None = Field(None, min_length=1, max_length=1024)


class SweepStep(BaseModel):
    bandwidth: float
    clusters: int


class Network(BaseModel):
    groups: int
    accuracy: float | None = Field(description="On held-out pictures; null with too few of them.")


class ModelSummary(BaseModel):
    generation: int
    words: int
    added_words: int = Field(0, description="How many of `words` came after the vocabulary.")
    bandwidth: float
    sweep: list[SweepStep]
    groups: dict[GroupKind, Network] = {}


class Collection(CollectionSettings):
    model_config = ConfigDict(extra="ignore")

    name: str
    images: int = Field(description="How many pictures a search can find.")
    idle: bool = Field(description="Nothing is queued or being learned.")
    model: ModelSummary | None
    learning: str | None = Field(description="The stage of the generation being built.")
    error: Error | None = Field(description="Why the last generation could not be built.")
    created_at: datetime


class Group(BaseModel):
    name: str
    images: int


# Images


class Image(BaseModel):
    id: str
    label: str | None
    metadata: Metadata
    width: int
    height: int
    bytes: int
    format: str
    sha256: str
    source: str | None
    created_at: datetime
    thumbnail_url: str
    original_url: str


class ImagePatch(Request):
    """Given fields are merged in, and null removes one."""

    label: Label | None = None
    metadata: Metadata = {}


class DeclaredFile(Request):
    """A file that a job should account for although its bytes are not sent.

    Either the service has them already (`sha256`), or the sender `skipped` it or met an `error`.
    """

    id: str
    sha256: Sha256 | None = None
    skipped: str | None = Field(None, max_length=1024)
    error: Error | None = None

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


class UploadOptions(IngestOptions):
    more: bool = Field(False, description="Keep the job open for further requests.")
    job: str | None = Field(None, description="The open job to join.")


class ImportRequest(Request):
    bucket: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")
    prefix: str = Field("", max_length=1024, description="Ids are the keys past its last slash.")
    manifest: str | None = Field(None, max_length=1024, description="A key in the same bucket.")
    id_column: str = "id"
    replace: bool = False


class LookupRequest(Request):
    files: dict[str, Sha256] = Field(max_length=MAX_BATCH, description="SHA-256 by id.")


class LookupAnswer(BaseModel):
    missing: list[str] = Field(description="The ids whose bytes the service does not have.")


class DeletionRequest(Request):
    ids: list[str] | None = Field(None, min_length=1)
    filter: Filter | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("give either ids or filter")
        return self


class DuplicateGroup(BaseModel):
    ids: list[str]
    images: list[Image] = Field(description="In the order of `ids`: most pixels first.")


class DuplicatePage(Page[DuplicateGroup]):
    job: str | None = Field(description="The latest scan; null if there has been none.")


# Jobs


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


# Search


class SegmentRequest(Request):
    id: str | None = Field(None, description="A stored picture, in place of an uploaded `image`.")
    preview: bool = Field(False, description="Also give the picture as a browser can show it.")


class SearchRequest(Request):
    id: str | None = Field(None, description="A stored picture, in place of an uploaded `image`.")
    mode: Mode = "auto"
    limit: int = Field(20, ge=1, le=MAX_RESULTS)
    box: Box | None = Field(None, description="`x,y,width,height` in the upright original.")
    object: int | None = Field(None, ge=0, description="From `segment`; 0 is the most prominent.")
    groups: GroupKind | None = None
    filter: Filter | None = None
    timeout_ms: int = Field(5000, ge=0, le=50_000, description="How long verification may go on.")
    like: list[str] = Field([], max_length=100)
    unlike: list[str] = Field([], max_length=100)


class Evidence(BaseModel):
    inliers: int
    mirrored: bool
    query_outline: Outline
    image_outline: Outline


class PictureObject(BaseModel):
    number: int
    outline: Outline
    box: Box


class Result(Image):
    score: float
    verdict: Verdict
    evidence: Evidence | None = None
    object: PictureObject | None = Field(None, description="Its best object, in the object modes.")


class PredictedGroup(BaseModel):
    kind: GroupKind
    name: str
    confidence: float


class SearchAnswer(BaseModel):
    results: list[Result]
    took_ms: float
    truncated: bool = Field(description="`timeout_ms` cut verification short.")
    group: PredictedGroup | None = Field(None, description="In the object modes.")
    object: PictureObject | None = Field(None, description="The query's, in `mode=object`.")


class SegmentAnswer(BaseModel):
    width: int
    height: int
    objects: list[PictureObject]
    preview: str | None = Field(None, description="An upright JPEG, in base64.")


# Access


class KeyRequest(Request):
    name: str = Field("", max_length=128)
    role: Role = "search"
    collection: CollectionName | None = None


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collection: str | None
    created_at: datetime | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


class Link(BaseModel):
    code: str = Field(description="Open `/#sign-in=CODE` within an hour. It works once.")


class SignInRequest(Request):
    code: str = Field(max_length=256)


class SignIn(BaseModel):
    key: str = Field(description="Acts as the key that made the link, for a week.")
    image: str | None = Field(description="The query that came with the link, in base64.")


class Readiness(BaseModel):
    ready: bool
    checks: dict[str, str] = Field(description="`ok`, or what is wrong, for each part.")
    error: Error | None = None
