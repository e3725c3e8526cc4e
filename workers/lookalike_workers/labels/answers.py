"""What the search pool answers of labels: a picture's class, and a sample to label first."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.retrieval.labels.classifier import likeliest
from lookalike.retrieval.labels.samples import POOL, covering
from lookalike.schemas import (
    Classification,
    ClassifyRequest,
    LikelyLabel,
    Sample,
    SampledImage,
    SampleRequest,
    SearchRequest,
)
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog, describe_image
from lookalike.storage.search.queries import Query
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.labels.learning import classes_of, vectors_of
from lookalike_workers.labels.reviews import shuffled
from lookalike_workers.mirror.view import Selection, mirror_of
from lookalike_workers.search.answers import query_picture
from lookalike_workers.search.query_files import query_file
from lookalike_workers.search.signals import QuerySignals

_OTHERS = 4


def answer_classify(
    collection: CollectionStore, query: Query, request: ClassifyRequest
) -> Classification:
    view = mirror_of(collection).view(partial=True)
    grouping, own = view.model.groupings.get("labels"), np.array([-1])
    classifier = grouping.classifier if grouping else None
    space = classifier.space if classifier else view.corpus().model.space
    classes = classes_of(view, space, classifier, request.classes)
    with query_file(collection, query, request.id) as file:
        asked = SearchRequest(id=request.id, part=request.part)
        vector = space.uncentred(query_picture(QuerySignals(view), file, asked).vector_in(space))
    if not vector.any():
        raise LookalikeError("model_not_ready", "The model's vector for it cannot be had yet.")
    if classifier and isinstance(file, StoredUpload):
        own = classifier.numbers(np.array([file.upload.label or ""]))
    found = classes.probabilities(vector[None], own)
    ranked = [
        LikelyLabel(label=classes.names[each], confidence=round(float(found[0, each]), 6))
        for each in np.argsort(-found[0], kind="stable")[: 1 + _OTHERS]
    ]
    if likeliest(found)[0] < 0:
        return Classification(
            label=None, confidence=round(1 - float(found.sum()), 6), others=ranked
        )
    return Classification(**dict(ranked[0]), others=ranked[1:])


def answer_sample(collection: CollectionStore, request: SampleRequest) -> Sample:
    view = mirror_of(collection).view()
    space, entries = view.corpus().model.space, shuffled(view, Selection(filter=request.filter))
    pool, vectors = vectors_of(view, space, entries[:POOL])
    if not len(pool):
        return Sample(items=[])
    chosen, sizes = covering(space.centred(vectors), request.count)
    counts = dict(zip(pool[chosen].tolist(), sizes * len(entries) // len(pool), strict=True))
    items = [
        SampledImage(**dict(describe_image(view.state.record, *picture)), stands_for=counts[entry])
        for entry, picture in Catalog(collection).by_entry(list(counts)).items()
    ]
    return Sample(items=items)
