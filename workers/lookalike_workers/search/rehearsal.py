"""A few queries of a made-up collection, so that no user's query waits for kernels to compile."""

import threading
from functools import cache

import numpy as np

from lookalike.arrays import flatten
from lookalike.retrieval.index import Index
from lookalike.retrieval.model import Model, learn_encoder
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.search import Corpus, Options, search
from lookalike.retrieval.segments import build_segment
from lookalike.vision.features import Extract, extract_features
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail


@cache
def rehearsal() -> threading.Thread:
    """Started once in each process. Celery gives a new process only so long to report for work."""
    thread = threading.Thread(target=_rehearse, daemon=True)
    thread.start()
    return thread


def _rehearse() -> None:
    rng = np.random.default_rng(0)
    picture = Picture.from_pixels(rng.integers(0, 256, (12, 16, 3), np.uint8)).resized(160)
    extract = Extract(extract_features(picture, "sift", "default"), make_thumbnail(picture))
    encoder = learn_encoder([extract], "sift", "default", bandwidth=250, expected=1, rng=rng)
    model = Model(encoder, encoder.vocabulary.centres[:0])
    segment = build_segment(dict.fromkeys(range(3), model.encode(extract)))
    # Numba compiles a kernel for each type of argument, and mapped segments are read-only.
    for array in flatten(segment).values():
        array.flags.writeable = False
    alive = np.array([True, True, False])
    corpus = Corpus(Index([segment], alive), model, lambda _: extract.preview(), lambda _: alive)
    for mode in ("auto", "tfidf", "objects"):
        search(corpus, QueryPicture(encoder, picture), Options(mode, alive))
