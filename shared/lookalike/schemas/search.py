"""Queries, their answers, and the vectors by which pictures are similar."""

import warnings
from typing import Self

from pydantic import BaseModel, Field, model_validator

from lookalike.api.names import GroupKind, Mode, Verdict
from lookalike.schemas.base import MAX_RESULTS, Box, CollectionName, Filter, Outline, Request
from lookalike.schemas.fields import FilterWarning
from lookalike.schemas.images import Image
from lookalike.schemas.notebook import Pictured
from lookalike.schemas.parts import Example, Part, Region


class SegmentRequest(Request):
    id: str | None = Field(None, description="A stored picture, in place of an uploaded `image`.")
    part: Part | None = Field(None, description="Its page, moment or region.")
    preview: bool = Field(False, description="Also give the picture as a browser can show it.")


class SearchRequest(Request, serialize_by_alias=True):
    id: str | None = Field(None, description="A stored picture, in place of an uploaded `image`.")
    part: Part | None = Field(None, description="Its page, moment or region.")
    from_: CollectionName | None = Field(None, alias="from", description="Where `id` is stored.")
    text: str | None = Field(None, description="What to look for, alone or beside a picture.")
    mode: Mode = "auto"
    limit: int = Field(20, ge=1, le=MAX_RESULTS)
    offset: int = Field(0, ge=0, description="How many results to pass over.")
    min_score: float = Field(0, ge=0, le=1, description="The list ends before a lower score.")
    group_by: str | None = Field(None, description="Only the best for each value of this field.")
    box: Box | None = Field(None, description="`x,y,width,height` in the upright original.")
    object: int | None = Field(None, ge=0, description="From `segment`; 0 is the most prominent.")
    groups: GroupKind | None = None
    filter: Filter | None = None
    timeout_ms: int = Field(5000, ge=0, le=50_000, description="How long verification may go on.")
    like: list[Example] = Field([], max_length=100)
    unlike: list[Example] = Field([], max_length=100)

    @model_validator(mode="after")
    def _within_the_list(self) -> Self:
        if self.offset + self.limit > MAX_RESULTS:
            raise ValueError(f"offset and limit together are at most {MAX_RESULTS:,}")
        return self


with warnings.catch_warnings():
    # `copy` is also the name of a method that pydantic has deprecated.
    warnings.filterwarnings("ignore", 'Field name "copy"')

    class Evidence(BaseModel):
        inliers: int
        mirrored: bool
        copy: bool = Field(  # type: ignore[assignment]
            description="One was made from the other's pixels, and is not another photograph."
        )
        query_outline: Outline
        image_outline: Outline


class PictureObject(BaseModel):
    number: int
    outline: Outline
    box: Box


class Found(BaseModel):
    """A place where words of the query's text stand."""

    field: str = Field(description="`id`, `label`, a field's name, or `text` for what is printed.")
    text: str = Field(description="The field's value, or the printed line.")
    spans: list[tuple[int, int]] = Field(description="Where in `text` they start and end.")
    outline: Outline | None = Field(None, description="Of the printed line.")


class Result(Image, Pictured):
    """A file, at its best `part`. The size and the outlines are the whole page's or frame's."""

    part: Part | None = None
    region: Region | None = Field(None, description="What the thumbnail and the preview show.")
    score: float
    verdict: Verdict
    fits: bool = Field(False, description="It really answers the query, and is not merely near.")
    reasons: list[str] = Field(
        [],
        description="What found it: `geometry`, `keypoints`, `meaning`, `words`, `look` or "
        "`objects`.",
    )
    found: list[Found] = Field([], description="Where the text's words stand, the best first.")
    evidence: Evidence | None = None
    object: PictureObject | None = Field(None, description="Its best object, in the object modes.")

    def _repr_html_(self) -> str:
        return self._figure(f"{self.verdict} {self.score:.3f}", self.id, self.label or "")


class PredictedGroup(BaseModel):
    kind: GroupKind
    name: str
    confidence: float


class Coverage(BaseModel):
    images: int = Field(description="How many pictures were searched in every way.")
    of: int
    message: str


class SearchAnswer(BaseModel):
    results: list[Result]
    took_ms: float
    truncated: bool = Field(description="`timeout_ms` cut verification short, or a shard is down.")
    missing_shards: list[int] = Field([], description="Their pictures were not searched.")
    warnings: list[FilterWarning] = []
    coverage: Coverage | None = Field(
        None, description="When some are queued, lack a vector or are unread."
    )
    group: PredictedGroup | None = Field(None, description="In the object modes.")
    object: PictureObject | None = Field(None, description="The query's, in `mode=object`.")

    def _repr_html_(self) -> str:
        return "".join(result._repr_html_() for result in self.results) or "No results."


class SegmentAnswer(BaseModel):
    width: int
    height: int
    pages: int | None = Field(None, description="Of the file, if it is a document.")
    objects: list[PictureObject]
    preview: str | None = Field(None, description="An upright JPEG, in base64.")


class Vector(BaseModel):
    id: str
    part: Part | None
    model: str | None = Field(
        description="The model that made it. Null for a look vector, which compares only "
        "with those that its collection has at the same time."
    )
    vector: list[float] = Field(
        description="Of length 1, or all zero while the model's has yet to be filled in."
    )
