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
from lookalike.retrieval.match.matching import Matcher, Probe, encode_keypoints, find_matches
from lookalike.retrieval.match.verdicts import Embed
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints, mirror_descriptors
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import shrunk_to_thumbnail

# Mean shift then has one mode, which is split into words. Climbing to several takes three times as
# long as all the rest.
_BANDWIDTH = math.inf
# Whether a faint match is found depends on the words, so it gets more than one chance.
_VOCABULARIES = 2


def match_pair(one: Picture, other: Picture, embed: Embed) -> Hit | None:
    """What a search with `one` would say of `other`, or failing that, the other way round."""
    if hit := _match(one, other, embed):
        return hit
    if (hit := _match(other, one, embed)) and (area := hit.evidence):
        swapped = replace(area, query_outline=area.image_outline, image_outline=area.query_outline)
        return replace(hit, evidence=swapped)
    return None


def _match(query: Picture, stored: Picture, embed: Embed) -> Hit | None:
    ours, theirs = (find_keypoints(p, "sift", "default", query=p is query) for p in (query, stored))
    # A word learned from the two pictures lies midway between them, so that their residuals point
    # apart and the true match scores below chance. Words from their mirror images avoid that.
    others = mirror_descriptors(np.concatenate([theirs.descriptors, ours.descriptors]), "sift")
    sample, vectors = (
        descriptor_vectors(d, "sift", "default") for d in (others, theirs.descriptors)
    )
    probe = Probe(query)
    thumbnail = replace(shrunk_to_thumbnail(stored), finer=lambda: stored)
    for rng in map(np.random.default_rng, range(_VOCABULARIES)):
        words = learn_vocabulary(
            sample, preset="default", bandwidth=_BANDWIDTH, expected=1, rng=rng
        )
        matcher = Matcher("sift", "default", words, learn_signer(sample, words, rng))
        row = encode_keypoints(matcher, theirs, words.nearest(vectors)[:, 0], thumbnail)
        shard = Shard.of(Index.of(build_segment({0: row})))
        found = find_matches(
            shard,
            matcher,
            ours,
            probe,
            limit=1,
            deadline=math.inf,
            preview=lambda _: thumbnail,
            embed=embed,
        )
        if found.hits:
            return found.hits[0]
    return None
