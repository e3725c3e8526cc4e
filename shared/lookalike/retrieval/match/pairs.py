"""Matching two pictures with no collection: one is made an index of its own, for the other."""

import math
from dataclasses import replace

import numpy as np

from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.index.shards import Shard
from lookalike.learning.signatures import learn_signer
from lookalike.learning.vocabulary import learn_vocabulary
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.match.matching import Matcher, encode_keypoints, find_matches
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import shrunk_to_thumbnail

# About what collections estimate. Estimating it would take longer than all the rest.
_BANDWIDTH = 250


def match_pair(one: Picture, other: Picture) -> Hit | None:
    """What a search with `one` would say of `other`, or failing that, the other way round."""
    if hit := _match(one, other):
        return hit
    if (hit := _match(other, one)) and (area := hit.evidence):
        swapped = replace(area, query_outline=area.image_outline, image_outline=area.query_outline)
        return replace(hit, evidence=swapped)
    return None


def _match(query: Picture, stored: Picture) -> Hit | None:
    ours, theirs = (find_keypoints(p, "sift", "default", query=p is query) for p in (query, stored))
    rng = np.random.default_rng(0)
    descriptors = np.concatenate([theirs.descriptors, ours.descriptors])
    vectors = descriptor_vectors(descriptors, "sift", "default")
    words = learn_vocabulary(vectors, preset="default", bandwidth=_BANDWIDTH, expected=1, rng=rng)
    matcher = Matcher("sift", "default", words, learn_signer(vectors, words, rng))
    thumbnail = replace(shrunk_to_thumbnail(stored), finer=lambda: stored)
    row = encode_keypoints(matcher, theirs, words.nearest(vectors[: len(theirs)])[:, 0], thumbnail)
    shard = Shard.of(Index.of(build_segment({0: row})))
    found = find_matches(
        shard, matcher, ours, query, limit=1, deadline=math.inf, preview=lambda _: thumbnail
    )
    return next(iter(found.hits), None)
