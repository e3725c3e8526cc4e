"""Comparing two files that came with a request."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile

from lookalike.api.regions import regions_of
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.pairs import match_pair
from lookalike.retrieval.match.verdicts import Embed
from lookalike.schemas import CollectionSettings, Comparison, Part
from lookalike.service.settings import MB
from lookalike.storage.search.queries import PairRequest, Query, uploaded_picture
from lookalike.storage.servers.store import Store
from lookalike.vision.decoding import Media, Still
from lookalike.vision.moments import Timeline
from lookalike.vision.picture import Picture
from lookalike_workers.files.extracts import record_of
from lookalike_workers.files.stored import unless_unreadable
from lookalike_workers.search.answers import describe_evidence
from lookalike_workers.search.parts import at_its_second, in_whole_picture, is_a_piece
from lookalike_workers.search.query_files import SentFile, settle_duplicates
from lookalike_workers.signals.running import Runner

_SECONDS = 20


def answer_comparison(store: Store, query: Query, request: PairRequest) -> Comparison:
    settings = CollectionSettings(embedding_model=store.settings.embedding_model)
    embed = Runner.for_query(store, settings).vector
    with uploaded_picture(store, query) as first, SpooledTemporaryFile(16 * MB) as second:
        first.seek(request.first_bytes)
        shutil.copyfileobj(first, second)
        first.truncate(request.first_bytes)
        files = zip((first, second), request.names, strict=True)
        one, other = (SentFile(file, name, store.settings) for file, name in files)
        ours, theirs, search = one.picture(), other.picture(), _Search(embed)
        in_first = match_pair(ours, theirs, embed)
        hit, b_part = search.look_for(ours, other, in_first)
        back, a_part = search.look_for(theirs, one, _swapped(in_first))
        if back and (not hit or (back.score, bool(a_part)) > (hit.score, bool(b_part))):
            hit, b_part = _swapped(back), None
        else:
            a_part = None
        if not hit:
            return Comparison(verdict="similar", score=0, evidence=None, truncated=search.truncated)
        (hit,), late = settle_duplicates(one, [hit], {0: other}, time.monotonic() + _SECONDS)
    return Comparison(
        verdict=hit.verdict,
        score=round(hit.score, 6) if hit.evidence else 0,
        evidence=describe_evidence(hit),
        a_part=a_part if hit.evidence else None,
        b_part=b_part if hit.evidence else None,
        truncated=late or search.truncated,
    )


@dataclass
class _Search:
    """For one file's first part, among the parts that an index would hold of the other."""

    embed: Embed
    deadline: float = field(default_factory=lambda: time.monotonic() + _SECONDS)
    truncated: bool = False

    def look_for(
        self, query: Picture, file: SentFile, hit: Hit | None
    ) -> tuple[Hit | None, Part | None]:
        """The best hit and its part, given the `hit` in the file's first part."""
        timeline, finished = Timeline(), False
        with file.open() as media:
            part = record_of(first := media.still())
            with unless_unreadable():
                for still, is_part in _after(first, media, timeline):
                    finished = bool(hit and hit.verdict == "duplicate")
                    if finished or time.monotonic() > self.deadline:
                        break
                    found = self._match(query, still) if is_part else None
                    if found and found.score > (hit.score if hit else 0):
                        hit, part = found, record_of(still)
                else:
                    finished = True
        self.truncated |= not finished
        if hit and timeline.frames:
            hit, _ = at_its_second(hit, part, [timeline], query)
            part = part if hit.seconds is None else part._replace(seconds=hit.seconds)
        return hit and in_whole_picture(part, hit), part.position

    def _match(self, query: Picture, still: Still) -> Hit | None:
        hit = match_pair(query, still.indexed(), self.embed)
        if not (still.region and hit and hit.evidence):
            return hit
        return None if is_a_piece(hit.evidence.query_outline, query.width, query.height) else hit


def _after(first: Still, media: Media, timeline: Timeline) -> Iterator[tuple[Still, bool]]:
    """The further pages, frames and regions, each with whether it is a part. Frames are noted."""
    wholes = [record_of(first)]
    if first.seconds is not None:
        timeline.add(first.small.cells, first.seconds)
    for still, begins in media.walk(first, first.offset) if wholes[0].position else ():
        if still.seconds is None:
            wholes.append(record_of(still))
        else:
            timeline.add(still.small.cells, still.seconds)
        yield still, begins
    for whole in wholes:
        for region in regions_of(whole.width, whole.height, media.details):
            yield media.still(whole._replace(region=region).position), True


def _swapped(hit: Hit | None) -> Hit | None:
    if not (hit and (area := hit.evidence)):
        return hit
    swapped = replace(area, query_outline=area.image_outline, image_outline=area.query_outline)
    return replace(hit, evidence=swapped)
