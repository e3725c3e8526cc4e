"""The client's methods for classifying, reviews and samples."""

from collections.abc import Iterable, Iterator

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import body, given, route
from lookalike.client.inputs import GivenPicture
from lookalike.client.parts import GivenPart
from lookalike.client.pictures import listed
from lookalike.client.searches import SearchMethods
from lookalike.schemas import (
    ApplyRequest,
    Classification,
    ClassifyRequest,
    Filter,
    Job,
    ReviewItem,
    ReviewKind,
    ReviewPage,
    ReviewRequest,
    Sample,
    SampledImage,
    SampleRequest,
)
from lookalike.sources.spreadsheets import joined_names


class LabelMethods(SearchMethods):
    def classify(
        self,
        collection: str,
        image: GivenPicture | None = None,
        *,
        id: str | None = None,
        part: GivenPart | None = None,
        classes: Iterable[str] = (),
    ) -> Classification:
        """One of the `classes`, which need not be labels yet, or else of all labels."""
        fields = body(ClassifyRequest, **given(id=id, part=part), classes=listed(classes))
        if image is not None:  # It goes as a form, where commas part the names.
            fields["classes"] = joined_names(fields["classes"])
        return self._query(Classification, _path(collection, "classify"), image, fields)

    def start_review(
        self,
        collection: str,
        kind: ReviewKind,
        *,
        filter: Filter | None = None,
        classes: Iterable[str] = (),
        wait: bool = True,
    ) -> Job:
        fields = body(ReviewRequest, kind=kind, filter=filter, classes=listed(classes))
        return self._start_job("POST", _path(collection, "reviews"), wait, json=fields)

    def review(
        self,
        collection: str,
        kind: ReviewKind,
        *,
        suggested: str | None = None,
        min_confidence: float | None = None,
    ) -> Iterator[ReviewItem]:
        """What the latest complete review has found, the most certain first."""
        if not self.review_summary(collection, kind).review:
            message = f"{collection} has had no such review. Start one first."
            raise LookalikeError("review_not_found", message, 409)
        asked = given(kind=kind, suggested=suggested, min_confidence=min_confidence)
        return self._connection.pages(ReviewPage, _path(collection, "reviews"), **asked)

    def review_summary(
        self,
        collection: str,
        kind: ReviewKind,
        *,
        suggested: str | None = None,
        min_confidence: float | None = None,
    ) -> ReviewPage:
        """Which review that is, and how many items it has for each label."""
        asked = given(kind=kind, suggested=suggested, min_confidence=min_confidence, limit=1)
        return self._connection.call(ReviewPage, "GET", _path(collection, "reviews"), params=asked)

    def apply_review(
        self,
        collection: str,
        kind: ReviewKind,
        ids: str | Iterable[str] | None = None,
        *,
        suggested: str | None = None,
        min_confidence: float | None = None,
        review: str | None = None,
        wait: bool = True,
    ) -> Job:
        """Give these pictures their suggested labels, or else all with a confidence from 0.9.

        With the job of the `review` that was shown, it is refused if another has replaced that.
        """
        asked = given(kind=kind, suggested=suggested, min_confidence=min_confidence, review=review)
        fields = body(ApplyRequest, **asked, ids=None if ids is None else listed(ids))
        path = _path(collection, "reviews", "apply")
        return self._start_job("POST", path, wait, json=fields, repeatable=False)

    def sample(
        self, collection: str, count: int, *, filter: Filter | None = None
    ) -> list[SampledImage]:
        """Pictures that cover the collection, the most typical first."""
        fields = body(SampleRequest, count=count, filter=filter)
        return self._connection.call(
            Sample, "POST", _path(collection, "samples"), json=fields
        ).items


def _path(collection: str, *parts: str) -> str:
    return route("collections", collection, *parts)
