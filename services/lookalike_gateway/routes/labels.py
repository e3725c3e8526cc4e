"""Classifying pictures, reviewing a collection's labels, and samples of it."""

from flask import Response

from lookalike.schemas import (
    ApplyRequest,
    Classification,
    ClassifyRequest,
    Job,
    LabelRequest,
    ReviewKind,
    ReviewPage,
    ReviewRequest,
    ReviewSelection,
    Sample,
    SampleRequest,
)
from lookalike.storage.adding.bin_requests import accept_labelling, accept_suggestions
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.scans.reviews import list_findings, start_review
from lookalike_gateway.context import ask_about, collection_store, relayed, started
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routes.search import IMAGE, picture_query
from lookalike_gateway.routing import COLLECTION, CollectionPath, CountedPaging, Routes

routes = Routes("labels")


class ReviewListing(ReviewSelection, CountedPaging, extra="ignore"):
    kind: ReviewKind = "unlabelled"


@routes(
    f"POST {COLLECTION}/classify",
    "search",
    Classification,
    json=ClassifyRequest,
    form=ClassifyRequest,
    parts=IMAGE,
)
def classify(path: CollectionPath) -> Response:
    """Say which label an uploaded or a stored picture should have."""
    asked, picture, name = picture_query(ClassifyRequest)
    return relayed(ask_about(path.collection, picture, name=name, classify=asked))


@routes(f"POST {COLLECTION}/labels", "write", Job, 202, json=LabelRequest)
def label_images(path: CollectionPath) -> Job:
    """Give pictures one label, as one job that can be undone."""
    return started(accept_labelling(collection_store(path.collection), json_body(LabelRequest)))


@routes(f"POST {COLLECTION}/reviews", "write", Job, 202, json=ReviewRequest)
def create_review(path: CollectionPath) -> Job:
    """Start to look for the labels that are missing or wrong, or for outliers."""
    return started(start_review(collection_store(path.collection), json_body(ReviewRequest)))


@routes(f"GET {COLLECTION}/reviews", "search", ReviewPage)
def get_review(path: CollectionPath, query: ReviewListing) -> ReviewPage:
    """List what the latest complete review has found, the most certain first."""
    collection = collection_store(path.collection)
    return list_findings(collection, query, int(query.cursor or 0), query.limit)


@routes(f"POST {COLLECTION}/reviews/apply", "write", Job, 202, json=ApplyRequest)
def apply_review(path: CollectionPath) -> Job:
    """Give pictures the labels that a review suggests, as one job that can be undone."""
    return started(accept_suggestions(collection_store(path.collection), json_body(ApplyRequest)))


@routes(f"POST {COLLECTION}/samples", "search", Sample, json=SampleRequest)
def create_sample(path: CollectionPath) -> Sample:
    """Choose pictures that cover the collection, the most typical first."""
    asked = json_body(SampleRequest)
    FieldStore(collection_store(path.collection)).check(asked.filter)
    return Sample.model_validate_json(ask_about(path.collection, sample=asked))
