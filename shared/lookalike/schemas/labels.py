"""Classifying a picture, reviewing a collection's labels, and samples of it."""

from datetime import datetime
from typing import Annotated, Literal, Self
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, Field, model_validator

from lookalike.schemas.base import MAX_BATCH, Filter, Label, Page, Request
from lookalike.schemas.collections import Group
from lookalike.schemas.images import Image, Shown
from lookalike.schemas.parts import Part

ReviewKind = Literal["unlabelled", "mislabelled", "outliers"]
DEFAULT_CONFIDENCE = 0.9


def _as_labels(names: list[str]) -> list[str]:
    if not all(map(str.strip, names)):
        raise ValueError("a class needs a name")
    return sorted({normalize("NFC", name.strip()) for name in names})


ClassNames = Annotated[
    list[Label],
    Field(max_length=1000, description="What to choose from, in place of all labels."),
    AfterValidator(_as_labels),
]


class ClassifyRequest(Request):
    id: str | None = Field(None, description="A stored picture, in place of an uploaded `image`.")
    part: Part | None = Field(None, description="Its page or moment; by default, the first.")
    classes: ClassNames = []


class LikelyLabel(BaseModel):
    label: str
    confidence: float


class Classification(BaseModel):
    label: str | None = Field(description="Null for a picture of none of the classes.")
    confidence: float = Field(description="The chance that this answer is right.")
    others: list[LikelyLabel] = Field(description="The next likeliest.")


class ReviewRequest(Request):
    kind: ReviewKind
    filter: Filter | None = Field(None, description="The pictures to review; by default, all.")
    classes: ClassNames = []

    @model_validator(mode="after")
    def _classes_are_used(self) -> Self:
        if self.classes and self.kind != "unlabelled":
            raise ValueError("classes go with the kind unlabelled")
        return self


class Review(ReviewRequest):
    job: str
    began_at: datetime


class ReviewItem(BaseModel):
    id: str
    label: str | None
    suggested: str | None = Field(description="Null for an outlier, or where no label fits.")
    confidence: float = Field(description="That the suggestion, or else the doubt, is right.")
    image: Image


class ReviewPage(Page[ReviewItem]):
    review: Review | None = Field(description="The latest complete one, whose items these are.")
    job: str | None = Field(description="The latest review's, which may be running or have failed.")
    total: int = 0
    suggestions: list[Group] = Field([], description="How many of the items have each.")


class ReviewSelection(Request):
    kind: ReviewKind
    suggested: Label | None = Field(None, description="Only the items with this suggestion.")
    min_confidence: float | None = Field(None, ge=0, le=1)


class ApplyRequest(ReviewSelection):
    """Unless `ids` are chosen, `min_confidence` is 0.9 by default."""

    review: str | None = Field(None, description="The job of the review that was shown.")
    ids: list[str] | None = Field(None, min_length=1, max_length=MAX_BATCH)


class LabelRequest(Shown):
    ids: list[str] = Field(min_length=1, max_length=MAX_BATCH)
    label: Label | None = Field(description="Null removes theirs.")


class SampleRequest(Request):
    count: int = Field(ge=1, le=5000)
    filter: Filter | None = None


class SampledImage(Image):
    stands_for: int = Field(description="About how many pictures are most like this one.")


class Sample(BaseModel):
    items: list[SampledImage]
