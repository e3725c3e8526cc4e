"""The types and limits that all subjects share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Generic, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    SerializationInfo,
    field_serializer,
)

from lookalike.api.errors import LookalikeError

T = TypeVar("T")

MAX_RESULTS = 1000
MAX_BATCH = 10_000
MAX_LABEL_LENGTH = 256


def under_prefix(path: str, info: SerializationInfo) -> str:
    return f"{(info.context or {}).get('prefix', '')}{path}"


ServicePath = Annotated[str, PlainSerializer(under_prefix)]
"""A path from the service's root. In an answer, the gateway puts its proxy's prefix before it."""
CollectionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Metadata = dict[str, JsonValue]
Filter = dict[str, JsonValue]
Outline = list[tuple[float, float]]
Box = tuple[float, float, float, float]
JobKind = Literal[
    "ingest",
    "import",
    "sync",
    "bin",
    "restore",
    "resolve",
    "undo",
    "deletion",
    "retrain",
    "duplicates",
    "review",
    "label",
    "rebuild",
]
JobStatus = Literal["queued", "running", "succeeded", "partial", "failed", "cancelled"]
ItemStatus = Literal["queued", "indexed", "updated", "unchanged", "skipped", "failed", "deleted"]


class Request(BaseModel):
    # A misspelt field is refused, since ignoring it would give a plausible wrong answer.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Addressed(BaseModel):
    """Holds the addresses of a file's views. The gateway signs them on request, with `sign`."""

    if TYPE_CHECKING:  # Each subclass declares the field, in its own place among the others.
        sha256: str

    @field_serializer("thumbnail_url", "preview_url", check_fields=False)
    def _signed(self, path: str, info: SerializationInfo) -> str:
        sign = (info.context or {}).get("sign")
        return under_prefix(sign(path, self.sha256) if sign else path, info)


class Error(BaseModel):
    code: str
    message: str

    @classmethod
    def of(cls, error: LookalikeError) -> Self:
        return cls(code=error.code, message=error.message)


class ErrorAnswer(BaseModel):
    error: Error


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


def first_page(found: list[T], limit: int, cursor_of: Callable[[T], str]) -> Page[T]:
    """`found` must hold more than `limit` items if there is a further page."""
    cursor = cursor_of(found[limit - 1]) if len(found) > limit else None
    return Page(items=found[:limit], next_cursor=cursor)
