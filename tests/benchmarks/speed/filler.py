"""Synthetic pictures, to take a collection of real ones to a size that cannot be photographed.

A filler picture is runs of descriptors from real pictures, with noise on them and at random places,
so posting lists keep their real skew and bursts. It goes through the service's own encoding of
keypoints, its catalog and its segments. It has no pixels, and so no objects in the object store.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.retrieval.matching import encode_keypoints
from lookalike.retrieval.model import learn_encoder
from lookalike.retrieval.objects import encode_objects
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.segments import MAX_ROWS, Encoded, build_segment
from lookalike.retrieval.similarity import encode_look
from lookalike.retrieval.tfidf import encode_counts
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import Build, Generation, ImageRecord, Mark, Upload
from lookalike.storage.layout import digest
from lookalike.storage.store import Store
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture
from lookalike_workers.builds import enter_stage
from lookalike_workers.parts import load_model, save_part, save_segment
from lookalike_workers.pictures import StoredUpload, obtain_extracts
from tests.benchmarks.speed.peers import CORES

RUN = 25
NOISE = 10
LOOKS_MIXED = 6


class Filler:
    def __init__(self, settings, name):
        self.settings, self.name = settings, name
        self.shelf = find_collection(Store(settings), name)
        self.real = [(digest(i), upload.number) for i, upload in Catalog(self.shelf).walk()]
        self.pool = ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"))

    def prepare(self, client, size):
        """Serve the vocabulary of the largest size. The real pictures are encoded as usual."""
        figures = self.pool.submit(
            _learn, self.settings, self.name, tuple(self.real), size
        ).result()
        client.wait_until_idle(self.name)
        return figures

    def fill(self, size):
        have = self.shelf.state().images
        batches = [
            range(start, min(start + MAX_ROWS, size)) for start in range(have, size, MAX_ROWS)
        ]
        arguments = self.settings, self.name, tuple(self.real)
        for done in [self.pool.submit(_write, *arguments, batch) for batch in batches]:
            done.result()


def _extracts(shelf, real):
    uploads = [StoredUpload(shelf, image, number) for image, number in real]
    return obtain_extracts(uploads, shelf.state().record.settings)


def _learn(settings, name, real, size):
    shelf = find_collection(Store(settings), name)
    started, serving = time.perf_counter(), shelf.state().serving
    with threadpool_limits(1):
        encoder = learn_encoder(
            _extracts(shelf, real),
            "sift",
            "default",
            bandwidth=None,
            expected=size,
            rng=np.random.default_rng(0),
        )
    seconds = time.perf_counter() - started

    def begin(tx):
        draft = Generation(
            settings=serving.settings,
            encoder=save_part(tx, shelf, encoder),
            # As if learned from the whole collection: filler has no features to relearn from.
            marks=dict.fromkeys(
                ("vocabulary", "words", "groups"), Mark(images=size, through=10**9)
            ),
            summary=serving.summary.model_copy(update={"words": len(encoder.vocabulary.centres)}),
        )
        enter_stage(tx, shelf, Build(draft=draft, stages=("encode",), jobs=(), queue_from=0))

    shelf.store.transact(begin)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"core_seconds": round(seconds, 1), "peak_mb": peak}


@cache
def _material(settings, name, real):
    threadpool_limits(1)
    shelf, rng = find_collection(Store(settings), name), np.random.default_rng()
    serving, extracts = shelf.state().serving, _extracts(shelf, real)
    model = load_model(shelf, serving)
    looks = np.array([QueryPicture.stored(model.encoder, extract).look for extract in extracts])
    clean = np.concatenate([extract.features.keypoints.descriptors for extract in extracts])
    noisy = (clean + rng.integers(-NOISE, NOISE + 1, clean.shape, np.int16)).clip(0, 255)
    descriptors = np.where(clean > NOISE, noisy, clean).astype(np.uint8)
    words = np.concatenate(
        [
            model.words(model.encoder.vectors(Keypoints(np.empty((len(part), 4)), part)))[0]
            for part in np.array_split(descriptors, 50)
        ]
    )
    return shelf, serving, model, extracts, looks, descriptors, words


def _write(settings, name, real, batch):
    shelf, serving, model, extracts, looks, descriptors, words = _material(settings, name, real)
    rng, rows, records = np.random.default_rng(batch.start), {}, {}
    for position, number in zip(batch, shelf.numbers(len(batch)), strict=True):
        like = extracts[rng.integers(len(extracts))].features
        count = len(like.keypoints)
        starts = rng.integers(len(words) - RUN, size=count // RUN + 1)
        chosen = (starts[:, None] + np.arange(RUN)).ravel()[:count]
        keypoints = Keypoints(rng.permutation(like.keypoints.geometry), descriptors[chosen])
        blots = rng.integers(0, 256, (12, 16, 3), np.uint8)
        picture = Picture(blots, like.width, like.height, (0, 0, like.width, like.height))
        look = looks[rng.integers(len(looks), size=LOOKS_MIXED)].T @ rng.normal(size=LOOKS_MIXED)
        rows[number] = Encoded.join(
            encode_counts(words[chosen]),
            encode_keypoints(model.encoder.matcher, keypoints, words[chosen], picture),
            encode_look(look / np.linalg.norm(look)),
            encode_objects(like.objects),
            Encoded(columns={"added_words": np.asarray(0, np.uint16)}),
        )
        upload = Upload(
            number=number,
            sent=number,
            job="0" * 21,
            sha256=2 * digest(str(number)),
            bytes=70_000,
            width=like.width,
            height=like.height,
            format="JPEG",
        )
        image_id = f"filler/{position:07d}.jpg"
        records[digest(image_id)] = ImageRecord(
            number=number, sent=number, id=image_id, current=upload
        )
    segment = build_segment(rows)

    def commit(tx):
        tx.read(shelf.key("records"), list(records))
        for image, record in records.items():
            Catalog(shelf).apply(tx, image, record)
        save_segment(tx, shelf, serving.encoder, segment)

    shelf.store.transact(commit)
