"""From a search request to its answer."""

import base64
import io
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind
from lookalike.compute.arrays import Array
from lookalike.index.rows import entry_of, row_of
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.matching import MATCH_SCORE
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Options
from lookalike.retrieval.rounds import in_rounds
from lookalike.retrieval.search import MODES
from lookalike.retrieval.words.query import WordQuery
from lookalike.schemas import (
    Box,
    Evidence,
    Outline,
    PictureObject,
    Result,
    SearchAnswer,
    SearchRequest,
    SegmentAnswer,
    SegmentRequest,
)
from lookalike.signals import space_signal
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord, Upload
from lookalike.storage.files.catalog import Catalog, describe_image, image_not_found
from lookalike.storage.files.filtered import filtered
from lookalike.storage.search.queries import Query
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.vision.descriptors import find_keypoints
from lookalike.vision.objects import find_objects
from lookalike_workers.files.extracts import obtain_extract
from lookalike_workers.files.stored import StoredUpload, stored_uploads
from lookalike_workers.mirror.view import Selection, mirror_of
from lookalike_workers.search.groups import predicted_group
from lookalike_workers.search.parts import (
    describe_hit_part,
    example_rows,
    in_whole_picture,
    with_seconds,
)
from lookalike_workers.search.query_files import (
    QueryFile,
    page_count,
    query_file,
    settle_duplicates,
)
from lookalike_workers.search.signals import QuerySignals
from lookalike_workers.search.texts import TextSearch


def answer_search(
    collection: CollectionStore, query: Query, request: SearchRequest
) -> SearchAnswer:
    if not (request.id or query.upload):
        return _search(collection, None, request)
    holder = CollectionStore(collection.store, query.from_uid or collection.uid)
    with query_file(filtered(holder, collection.key_filter), query, request.id) as file:
        return _search(collection, file, request)


def _search(
    collection: CollectionStore, file: QueryFile | None, request: SearchRequest
) -> SearchAnswer:
    view = mirror_of(collection).view(partial=True)
    signals = QuerySignals(view)
    missing = view.layout.missing if view.layout else []
    like, unlike = example_rows(collection, request.like), example_rows(collection, request.unlike)
    # A file stays if another part of it is liked.
    without = list(set(map(entry_of, unlike)) - set(map(entry_of, set(like) - set(unlike))))
    if isinstance(file, StoredUpload) and file.collection.uid == collection.uid:
        without.append(file.number)
    selection = Selection(filter=request.filter, without=without, group_by=request.group_by)
    # A filter's columns may have to be fetched, which can go on while the query is described.
    with ThreadPoolExecutor(2) as meanwhile:
        selected = meanwhile.submit(view.corpus, selection)
        picture = query_picture(signals, file, request) if file else None
        options = Options(request.offset + request.limit)
        if picture and request.text is None:
            if request.mode == "auto":
                picture.prepare(meanwhile, by_look=not space_signal(view.generation.settings))
            options = _for_mode(collection, picture, request, options)
        corpus = replace(selected.result(), embed=signals.vector)
        options = replace(options, like=view.indexed(like), unlike=view.indexed(unlike))
        text = _text_search(signals, request, has_picture=bool(picture))
        rank = partial((text.mode if text else MODES[request.mode]).search, corpus, picture)
        whole = None if _box(request) else file
        settle = partial(_settled, collection, whole, picture, options.deadline)
        if text:
            settle = partial(text.settle, corpus.shards)
        ranking = in_rounds(
            corpus.shards, rank, options, min_score=request.min_score, settle=settle
        )
    page = ranking.hits[request.offset : options.limit]
    # The originals may have shown that what the thumbnails proposed is not even a match.
    least = max(request.min_score, MATCH_SCORE if request.mode == "match" else 0)
    hits = [hit for hit in page if _score(hit) >= least]
    # Records are read last, so a picture that was deleted during the query is left out.
    found = Catalog(collection).by_entry([hit.entry for hit in hits])
    hits = [hit for hit in hits if hit.entry in found]
    group = chosen_object = coverage = None
    if text or request.mode in ("auto", "similar"):
        coverage = text.coverage(ranking.hits) if text else signals.likeness_coverage(corpus)
    if judged := ranking.group:
        group = predicted_group(view, ranking.kind, judged)
    if picture and options.object is not None:
        chosen_object = _object(options.object, picture.objects.outline(options.object))
    return SearchAnswer(
        results=[_result(view.state.record, *found[hit.entry], hit) for hit in hits],
        truncated=ranking.truncated or bool(missing),
        missing_shards=missing,
        coverage=signals.with_arrivals(coverage),
        group=group,
        object=chosen_object,
        took_ms=0,  # The gateway knows.
    )


def _text_search(
    signals: QuerySignals, request: SearchRequest, *, has_picture: bool
) -> TextSearch | None:
    """Beside a picture, a text only says what is to differ from it, as in "this, but red"."""
    if request.text is None:
        return None
    by_words = request.mode != "similar" and not has_picture
    return TextSearch(signals, WordQuery.of(request.text), by_words, request.mode != "words")


def _settled(
    collection: CollectionStore,
    file: QueryFile | None,
    picture: QueryPicture | None,
    deadline: float,
    hits: list[Hit],
) -> tuple[list[Hit], bool]:
    if not (picture and hits):
        return hits, False
    # The first may be a frame that is too plain to verify.
    entries = [hit.entry for hit in hits if hit.evidence or hit is hits[0]]
    files, late = stored_uploads(collection, entries), False
    if file:
        hits, late = settle_duplicates(file, hits, files, deadline)
    hits, later = with_seconds(files, hits, picture.picture, deadline)
    return hits, late or later


def _for_mode(
    collection: CollectionStore, picture: QueryPicture, request: SearchRequest, options: Options
) -> Options:
    if request.mode in ("object", "objects"):
        chosen = _chosen_object(picture, request) if request.mode == "object" else None
        return replace(options, groups=_group_kind(collection, request.groups), object=chosen)
    if request.mode in ("auto", "match"):
        # The limit is on verification, so the clock starts once the query's keypoints are found.
        _ = picture.match_keypoints
        return replace(options, deadline=time.monotonic() + request.timeout_ms / 1000)
    return options


def answer_segment(
    collection: CollectionStore, query: Query, request: SegmentRequest
) -> SegmentAnswer:
    state = collection.state()
    settings = (state.serving or state.record).settings
    with query_file(collection, query, request.id) as asked:
        picture, pages = asked.picture(request.part), page_count(asked)
    keypoints = find_keypoints(picture, settings.descriptor, settings.preset)
    objects, file = find_objects(picture, keypoints, settings.preset), io.BytesIO()
    if request.preview:
        Image.fromarray(picture.pixels).save(file, "JPEG", quality=85)
    return SegmentAnswer(
        width=picture.width,
        height=picture.height,
        pages=pages,
        objects=[_object(number, objects.outline(number)) for number in range(len(objects))],
        preview=base64.b64encode(file.getvalue()).decode() or None,
    )


def query_picture(signals: QuerySignals, file: QueryFile, request: SearchRequest) -> QueryPicture:
    view = signals.view
    settings, encoder = view.generation.settings, view.model.encoder
    # In `mode=object` a box points at one of the whole picture's objects.
    box = None if request.mode == "object" else request.box
    if isinstance(file, StoredUpload) and not (box or (request.part and request.part.region)):
        part = file.upload.find_part(request.part)
        try:
            extract = obtain_extract(file, settings, part)
        except MissingBlobError:
            raise image_not_found(str(request.id)) from None
        if file.collection.uid == view.collection.uid:
            whole = partial(signals.stored_vector, file, part)
            query = view.query_of(row_of(file.number, part), extract, whole)
        else:
            vector = signals.foreign_vector(file, part)
            query = QueryPicture.stored(encoder, extract, lambda: vector)
        query.picture = file.refinable(query.picture, part)
        return query
    picture = file.picture(request.part, box)
    return QueryPicture(encoder, picture, partial(signals.vector, picture))


def _box(request: SearchRequest) -> Box | None:
    return request.box or (request.part.region if request.part else None)


def _chosen_object(query: QueryPicture, request: SearchRequest) -> int:
    objects, picture = query.objects, query.picture
    if request.box:
        x, y, width, height = request.box
        if not (-width < x < picture.width and -height < y < picture.height):
            size = f"{picture.width} x {picture.height}"
            raise LookalikeError(
                "invalid_box", f"The box lies outside the picture, which is {size}."
            )
        return objects.at(request.box)
    if (request.object or 0) >= len(objects):
        message = f"The picture's objects are numbered from 0 to {len(objects) - 1}."
        raise LookalikeError("invalid_object", message)
    return request.object or 0


def _group_kind(collection: CollectionStore, asked: GroupKind | None) -> GroupKind:
    labelled = Catalog(collection).has_labels()
    if asked == "labels" and not labelled:
        raise LookalikeError(
            "no_labels",
            "This collection has no labels. Add them with `lookalike add --labels-from-folders`, "
            "with a manifest's `label` column or with a PATCH of an image, or ask for "
            "groups=discovered.",
        )
    return asked or ("labels" if labelled else "discovered")


def _result(home: CollectionRecord, image_id: str, upload: Upload, hit: Hit) -> Result:
    hit = in_whole_picture(upload.part(hit.part), hit)
    return Result(
        **dict(describe_image(home, image_id, upload))
        | dict(describe_hit_part(home.name, image_id, upload, hit)),
        score=_score(hit),
        verdict=hit.verdict,
        fits=hit.fits or hit.verdict != "similar",
        reasons=list(hit.reasons),
        found=list(hit.found),
        evidence=describe_evidence(hit),
        object=None if hit.outline is None else _object(hit.object or 0, hit.outline),
    )


def _score(hit: Hit) -> float:
    return round(min(max(hit.score, 0), 1), 6)


def describe_evidence(hit: Hit) -> Evidence | None:
    if hit.evidence is None:
        return None
    return Evidence(
        inliers=hit.evidence.inliers,
        mirrored=hit.evidence.mirrored,
        copy=hit.evidence.copy,
        query_outline=_outline(hit.evidence.query_outline),
        image_outline=_outline(hit.evidence.image_outline),
    )


def _object(number: int, outline: Array) -> PictureObject:
    (left, top), (width, height) = _outline(np.stack([outline.min(0), np.ptp(outline, axis=0)]))
    return PictureObject(number=number, outline=_outline(outline), box=(left, top, width, height))


def _outline(points: Array) -> Outline:
    return [(x, y) for x, y in points.astype(float).round(1).tolist()]
