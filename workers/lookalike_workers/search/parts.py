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
from lookalike.retrieval.match.matching import MATCH_SCORE
from lookalike.schemas import ImagePart, Outline, Part, PartOf, Result
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import PartRecord, Upload
from lookalike.storage.files.catalog import Catalog, describe_part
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
    files: Mapping[int, StoredUpload], hits: Sequence[Hit], query: Picture, deadline: float
) -> tuple[list[Hit], bool]:
    """A part stands for many frames, so find the one that the query shows. Says if time ran out.

    Recordings of one fixed camera all match by their backdrop. So a video loses as much of its
    score as its best frame differs more from the query than that of another video does.
    """
    placed, differences, late = list(hits), dict[int, float](), False
    for rank, hit in enumerate(hits):
        if not ((file := files.get(hit.entry)) and file.upload.has_timeline):
            continue
        if not (late := time.monotonic() > deadline) and (timelines := stored_timelines(file)):
            part = file.upload.part(hit.part)
            placed[rank], difference = at_its_second(hit, part, timelines, query)
            differences |= {rank: difference} if hit.verdict == "match" else {}
    for rank, difference in differences.items():
        score = placed[rank].score - (difference - min(differences.values()))
        placed[rank] = replace(placed[rank], score=max(score, MATCH_SCORE))
    return sorted(placed, key=lambda hit: -hit.score) if differences else placed, late


def at_its_second(
    hit: Hit, part: PartRecord, timelines: Sequence[Timeline], query: Picture
) -> tuple[Hit, float]:
    """And by how much that frame differs from the query."""
    whole, area = View.whole(query), hit.evidence
    views = [whole, *(_reframed(query, area, part) if area else [])]
    seconds, view, difference = find_moment(timelines, views, part.offset)
    if area and seconds is not None and view is whole:
        # The camera may have moved since the part's own frame.
        ours = _CORNERS * query.box[2:] + query.box[:2]
        area = replace(area, query_outline=ours, image_outline=_CORNERS * part[:2])
    return replace(hit, seconds=seconds, evidence=area), difference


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


def at_its_words(upload: Upload, hit: Hit) -> Hit:
    """A long picture has the words of all its regions. The one to show is that of the best."""
    part, outline = upload.part(hit.part), hit.found[0].outline if hit.found else None
    if not outline or part.region or part.seconds is not None:
        return hit
    x, y = np.mean(outline, axis=0).clip(0, np.subtract(part[:2], 1)).astype(int).tolist()
    nearest = upload.find_part(Part(page=part.page, region=(x, y, 1, 1)))
    return replace(hit, row=row_of(upload.number, nearest))


def in_whole_picture(part: PartRecord, hit: Hit) -> Hit:
    """The index knows a region as a picture of its own. Users get the whole picture's pixels."""

    def moved(outline: Array) -> Array:
        return np.add(outline, part.box[:2])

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
    return is_a_piece(result.evidence.image_outline, result.width, result.height)


def is_a_piece(shared: Outline | Array, width: int, height: int) -> bool:
    """Whether this is too little of a picture for a region that shows it to hold the picture."""
    return cv2.contourArea(np.array(shared, np.float32)) < _HELD_SHARE * width * height
