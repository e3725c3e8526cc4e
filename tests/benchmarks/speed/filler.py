"""Synthetic pictures, to take a collection of real ones to a size that cannot be photographed.

A filler picture is runs of descriptors from real photos, with noise on them and at random places,
so posting lists keep their real skew and bursts. It goes through the service's own encoding of
keypoints, its catalog and its segments. It has no original. Only where it is to be retrained does
it have features in the object store, since those take six times the room of the rest.

The photos must be others than those in the collection. Otherwise each query has thousands of
partial copies among the filler, which is not what a large collection is like.
"""

import math
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.compute import arrays
from lookalike.compute.cores import CORES
from lookalike.index.segments import Encoded, build_segment
from lookalike.learning.mean_shift import sample_rows
from lookalike.learning.projection import Look
from lookalike.retrieval.look.space import encode_look
from lookalike.retrieval.match.matching import encode_keypoints
from lookalike.retrieval.model import learn_encoder
from lookalike.retrieval.objects.table import encode_objects
from lookalike.retrieval.tfidf import encode_counts
from lookalike.schemas import FileDetails
from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import Build, Generation, ImageRecord, Mark, Upload
from lookalike.storage.layout import digest
from lookalike.storage.servers.store import Store
from lookalike.vision.decoding import decode
from lookalike.vision.features import Extract, Features, extract_features
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail
from lookalike_workers.__main__ import keep_freed_memory
from lookalike_workers.files.extracts import feature_kinds, obtain_extracts
from lookalike_workers.files.stored import StoredUpload, stored_uploads
from lookalike_workers.generations.builds import enter_stage
from lookalike_workers.generations.schedule import VOCABULARY_SAMPLE
from lookalike_workers.mirror.stored_arrays import (
    living_entries,
    load_model,
    save_component,
    save_segment,
)
from lookalike_workers.upkeep.merge import MAX_ROWS

RUN = 25
NOISE = 10
LOOKS_MIXED = 6


class Filler:
    def __init__(self, settings, name, photos):
        self.settings, self.name = settings, name
        self.stored = find_collection(Store(settings), name)
        self.sources = settings.home.parent / "sources"
        self.sources.mkdir()
        self._run(_extract, photos, [self.sources / str(n) for n in range(len(photos))])

    def fill(self, size, *, features):
        have = self.stored.state().images
        rows = min(MAX_ROWS, math.ceil((size - have) / CORES))
        batches = [range(start, min(start + rows, size)) for start in range(have, size, rows)]
        self._run(partial(_write, self.settings, self.name, self.sources, features), batches)

    def learn_for(self, size):
        """Learn from a sample as the service would at this size, and have it encode all again."""
        return self._run(partial(_learn, self.settings, self.name), [size])[0]

    def _run(self, function, *arguments):
        with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), _one_thread) as pool:
            return list(pool.map(function, *arguments))


def _one_thread():
    threadpool_limits(1)
    cv2.setNumThreads(1)
    keep_freed_memory()


def _extract(photo, target):
    with photo.open("rb") as file:
        picture = decode(file)
    target.write_bytes(arrays.dump(extract_features(picture, "sift", "default")))
    target.with_suffix(".jpg").write_bytes(make_thumbnail(picture))


def _learn(settings, name, size):
    stored, rng = find_collection(Store(settings), name), np.random.default_rng(0)
    started, serving = time.perf_counter(), stored.state().serving
    sample = sample_rows(living_entries(stored), VOCABULARY_SAMPLE, rng).tolist()
    uploads = [(upload, 0) for upload in stored_uploads(stored, sample).values()]
    extracts = obtain_extracts(uploads, serving.settings)
    encoder = learn_encoder(extracts, "sift", "default", bandwidth=None, expected=size, rng=rng)
    seconds = time.perf_counter() - started

    def begin(tx):
        draft = Generation(
            settings=serving.settings,
            encoder=save_component(tx, stored, encoder),
            # As if learned from the whole collection: the filler to come has no features.
            marks=dict.fromkeys(("vocabulary", "words"), Mark(images=size, through=10**9)),
            summary=serving.summary.model_copy(update={"words": len(encoder.vocabulary.centres)}),
        )
        enter_stage(tx, stored, Build(draft=draft, stages=("encode",), jobs=(), queue_from=0))

    stored.store.transact(begin)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"seconds": round(seconds, 1), "largest_process_mb": peak}


@cache
def _material(settings, name, sources):
    stored, rng = find_collection(Store(settings), name), np.random.default_rng(0)
    serving = stored.state().serving
    model = load_model(stored, serving)
    paths = sorted(sources.glob("*.jpg"))
    photos = [arrays.load(Features, path.with_suffix("").read_bytes()) for path in paths]
    extracts = list(map(Extract, photos, map(Path.read_bytes, paths)))
    project, vectors = model.encoder.projection.project, model.encoder.vectors
    looks = np.array([project(Look(each.appearance, vectors(each.keypoints))) for each in photos])
    clean = np.concatenate([photo.keypoints.descriptors for photo in photos])
    noisy = (clean + rng.integers(-NOISE, NOISE + 1, clean.shape, np.int16)).clip(0, 255)
    descriptors = np.where(clean > NOISE, noisy, clean).astype(np.uint8)
    words = np.concatenate(
        [
            model.words(model.encoder.vectors(Keypoints(np.empty((len(part), 4)), part)))[0]
            for part in np.array_split(descriptors, 50)
        ]
    )
    return stored, serving, model, extracts, looks, descriptors, words


def _write(settings, name, sources, features, batch):
    stored, serving, model, photos, looks, descriptors, words = _material(settings, name, sources)
    rng, rows, records = np.random.default_rng(batch.start), {}, {}
    for position, number in zip(batch, stored.numbers(len(batch)), strict=True):
        photo = photos[rng.integers(len(photos))]
        like = photo.features
        length = len(like.keypoints)
        starts = rng.integers(len(words) - RUN, size=length // RUN + 1)
        chosen = (starts[:, None] + np.arange(RUN)).ravel()[:length]
        keypoints = Keypoints(rng.permutation(like.keypoints.geometry), descriptors[chosen])
        blots = rng.integers(0, 256, (12, 16, 3), np.uint8)
        picture = Picture(blots, like.width, like.height, (0, 0, like.width, like.height))
        look = rng.dirichlet(np.ones(LOOKS_MIXED)) @ rng.choice(looks, LOOKS_MIXED)
        rows[number] = Encoded.join(
            encode_counts(words[chosen]),
            encode_keypoints(model.encoder.matcher, keypoints, words[chosen], picture),
            encode_look(look / np.linalg.norm(look)),
            encode_objects(like.objects),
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
            details=FileDetails(),
        )
        image_id = f"filler/{position:07d}.jpg"
        records[digest(image_id)] = ImageRecord(
            number=number, sent=number, id=image_id, current=upload
        )
        if features:
            file = StoredUpload(stored, digest(image_id), upload)
            file.put("thumbnail", photo.thumbnail)
            (kind,) = feature_kinds(serving.settings)
            file.put(kind, arrays.dump(replace(like, keypoints=keypoints)))
    segment = build_segment(rows)

    def commit(tx):
        tx.read(stored.key("records"), list(records))
        for image, record in records.items():
            Catalog(stored).apply(tx, image, record)
        save_segment(tx, stored, serving.encoder, segment)

    stored.store.transact(commit)
