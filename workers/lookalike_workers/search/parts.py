"""The parts in a search: its examples, and the second or the region of each result."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from unicodedata import normalize

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import row_of
from lookalike.retrieval.hits import Hit, SharedArea
from lookalike.schemas import ImagePart, Part, PartOf, Result
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import PartRecord, Upload
from lookalike.storage.files.catalog import Catalog, describe_part
from lookalike.storage.layout import digest
from lookalike.vision.moments import Timeline, View, find_moment
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import THUMBNAIL_SIDE
from lookalike_workers.files.moments import stored_timelines
from lookalike_workers.files.stored import StoredUpload

# The share by which areas may differ between a frame and a picture that is all of a frame.
_SAME_AREA = 0.06
# A region that shows less of another picture than this does not hold that picture.
_HELD_SHARE = 0.6
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def example_rows(collection: CollectionStore, examples: Sequence[str | PartOf]) -> list[int]:
    rows = []
    for example in (PartOf(id=each) if isinstance(each, str) else each for each in examples):
        upload = Catalog(collection).current(normalize("NFC", example.id))
        rows.append(row_of(upload.number, upload.find_part(example.part)))
    return rows


def with_seconds(
    collection: CollectionStore,
    files: Mapping[int, tuple[str, Upload]],
    hits: Sequence[Hit],
    query: Picture,
    deadline: float,
) -> tuple[list[Hit], bool]:
    """A part stands for many frames, so find the one that the query shows. Says if time ran out.

    That is worth trying for a match, and for the first hit, which may be too plain to verify.
    """
    placed, late = list(hits), False
    for rank, hit in enumerate(hits):
        image_id, upload = files[hit.entry]
        if upload.has_timeline and (hit.evidence or rank == 0):
            late = time.monotonic() > deadline
            file = StoredUpload(collection, digest(image_id), upload)
            placed[rank] = (
                hit
                if late
                else at_its_second(hit, upload.part(hit.part), stored_timelines(file), query)
            )
    return placed, late


def at_its_second(hit: Hit, part: PartRecord, timelines: Sequence[Timeline], query: Picture) -> Hit:
    whole, area = View.whole(query), hit.evidence
    views = [whole, *(_reframed(query, area, part) if area else [])]
    if not (found := timelines and find_moment(timelines, views, part.offset)):
        return hit
    if area and found[1] is whole:
        # The camera may have moved since the part's own frame.
        ours = _CORNERS * query.box[2:] + query.box[:2]
        area = replace(area, query_outline=ours, image_outline=_CORNERS * part[:2])
    return replace(hit, seconds=found[0], evidence=area)


def _reframed(query: Picture, area: SharedArea, part: PartRecord) -> list[View]:
    """The query as the frame would show it, if it is cropped, mirrored or has a border.

    One that is merely shifted is taken for another moment of a pan.
    """
    ours = (area.query_outline - query.box[:2]) / query.box[2:]
    theirs = area.image_outline / part[:2]
    one, other = (cv2.contourArea(each.astype(np.float32), True) for each in (ours, theirs))
    if len(ours) < 4 or abs(one - other) <= _SAME_AREA * abs(other):
        return []
    return [View.laid(query, ours, theirs)]


def in_whole_picture(upload: Upload, hit: Hit) -> Hit:
    """The index knows a region as a picture of its own. Users get the whole picture's pixels."""

    def moved(outline: Array) -> Array:
        return np.add(outline, upload.part(hit.part).box[:2])

    area = hit.evidence and replace(hit.evidence, image_outline=moved(hit.evidence.image_outline))
    return replace(hit, evidence=area, outline=None if hit.outline is None else moved(hit.outline))


def describe_hit_part(collection: str, image_id: str, upload: Upload, hit: Hit) -> ImagePart:
    part = upload.part(hit.part)
    if hit.seconds is None:
        return describe_part(collection, image_id, upload, part)
    # No thumbnail is stored of a second between two parts, so it is drawn from the original.
    shown = describe_part(collection, image_id, upload, part._replace(seconds=hit.seconds))
    return shown.model_copy(update={"thumbnail_url": f"{shown.preview_url}&side={THUMBNAIL_SIDE}"})


def shares_only_a_region(asked: Part | None, result: Result) -> bool:
    """Whether a region has matched just a piece of another picture, such as the same header."""
    if not (asked and asked.region and result.evidence):
        return False
    shared = cv2.contourArea(np.array(result.evidence.image_outline, np.float32))
    return shared < _HELD_SHARE * result.width * result.height
