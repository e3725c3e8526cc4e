"""Ranking a made-up collection, so that no user's query waits for kernels to compile."""

import math
import threading
from dataclasses import replace
from functools import cache

import numpy as np

from lookalike.compute.arrays import read_only
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard
from lookalike.index.vectors import encode_vector
from lookalike.learning.signatures import learn_signer
from lookalike.learning.vocabulary import learn_vocabulary
from lookalike.retrieval.look.similarity import similarities
from lookalike.retrieval.look.space import LOOK
from lookalike.retrieval.match.matching import Matcher, Probe, encode_keypoints, find_matches
from lookalike.retrieval.tfidf import encode_counts, rank_tfidf
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints
from lookalike.vision.objects import find_objects
from lookalike.vision.patches import describe_patches
from lookalike.vision.picture import Picture


@cache
def warm_up() -> threading.Thread:
    """Started once in each process. Celery gives a new process only so long to report for work."""
    thread = threading.Thread(target=_rank, daemon=True)
    thread.start()
    return thread


def _rank() -> None:
    rng = np.random.default_rng(0)
    picture = Picture.from_pixels(rng.integers(0, 256, (24, 32, 3), np.uint8)).resized(160)
    keypoints = find_keypoints(picture, "sift", "default")
    vectors = descriptor_vectors(keypoints.descriptors, "sift", "default")
    vocabulary = learn_vocabulary(vectors, preset="default", bandwidth=250, expected=1, rng=rng)
    matcher = Matcher("sift", "default", vocabulary, learn_signer(vectors, vocabulary, rng))
    words, look = vocabulary.nearest(vectors)[:, 0], vectors[0]
    encoded = Encoded.join(
        encode_counts(words),
        encode_keypoints(matcher, keypoints, words, picture),
        encode_vector(LOOK.column, look),
    )
    segment = read_only(build_segment(dict.fromkeys(range(3), encoded)))
    shard = Shard.of(Index([segment], np.array([True, True, False])))
    # Against a thumbnail that differs, so that it goes the whole way of a match.
    edited = replace(picture, pixels=picture.pixels // 2)
    find_matches(
        shard,
        matcher,
        keypoints,
        Probe(picture),
        limit=9,
        deadline=math.inf,
        preview=lambda _: edited,
    )
    similarities(shard, LOOK, look, limit=1)
    rank_tfidf(shard, words, 1)
    find_objects(picture, keypoints, "default")
    describe_patches(picture.pixels)
