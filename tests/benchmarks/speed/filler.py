"""Synthetic pictures, to take a collection of real ones to a size that cannot be photographed.

A filler picture is runs of keypoints from real photos, the *donors*, with noise on their signatures
and at random places, so posting lists keep their real skew and bursts. Its look vector is a mix of
six donors', and its objects and label are those of the first of them. It has as many keypoints as
the real photos. Its embedding is scattered around the donors'. It has a real caption, and one in
ten has the print of a real receipt. It has a record, but no original, thumbnail or features.

The donors must be other photos than those in the collection. Otherwise each query has thousands of
partial copies among the filler, which is not what a large collection is like.
"""

import io
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import cycle

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.cores import CORES
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.sketches import with_sketches
from lookalike.index.vectors import encode_vector
from lookalike.learning.vectors import unit
from lookalike.retrieval.match.asmk import encode_signatures
from lookalike.retrieval.model import Encoder, Model, learn_encoder
from lookalike.retrieval.tfidf import encode_counts
from lookalike.retrieval.words.printed import encode_print
from lookalike.schemas import CollectionSettings, FileDetails, ModelSummary
from lookalike.service.settings import Settings
from lookalike.signals import optional
from lookalike.signals.embedding.ranking import COLUMN
from lookalike.signals.embedding.signal import SIGNAL as EMBEDDING
from lookalike.signals.signal import Setup
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Build, Generation, Mark
from lookalike.storage.layout import digest
from lookalike.storage.search.index import Holding
from lookalike.storage.servers.store import Store
from lookalike.vision.decoding import decode
from lookalike.vision.features import Extract, extract_features
from lookalike.vision.thumbnails import make_thumbnail
from lookalike_workers.generations.builds import enter_stage
from lookalike_workers.mirror.stored_arrays import save_component, save_segment
from lookalike_workers.pool.memory import keep_freed_memory
from lookalike_workers.upkeep.merge import MAX_ROWS
from tests.api import eventually
from tests.benchmarks.meaning import scattered

RUN = 20
LOOKS_MIXED = 6
LOTS = 1000
RECORDS_AT_ONCE = 2048
_SETUP = Setup(CollectionSettings(embedding_model=DEFAULT_MODEL), Settings().model_cache)


def fields(number):
    """A picture's metadata. `half` passes one in two, and `lot` one in a thousand."""
    return {
        "half": number % 2,
        "lot": number % LOTS,
        "price": number % 9973 / 4,
        "sku": f"A-{number}",
    }


@dataclass(frozen=True)
class Donors:
    encoder: Encoder
    rows: list
    labels: list
    embeddings: np.ndarray
    captions: list
    receipts: list

    @classmethod
    def learn(cls, photos, like, size, captions, receipts):
        """Also learns the encoder from them and the real photos `like`, for `size` pictures.

        The donors keep as many keypoints as those photos have, rank for rank.
        """
        eventually(lambda: not EMBEDDING.model_status(_SETUP).progress, seconds=1800)
        with _pool() as pool:
            extracts = list(pool.map(_extract, photos, chunksize=16))
            real = list(pool.map(_extract, like))
            embeddings = np.stack(list(pool.map(_embed, photos, chunksize=16)))
        counts, sample = [len(each.features.keypoints) for each in real], extracts + real
        rng = np.random.default_rng(0)
        encoder = learn_encoder(
            [e.features for e in sample], "sift", "default", bandwidth=None, expected=size, rng=rng
        )
        model = Model(encoder, encoder.vocabulary.centres[:0])
        ranks = np.argsort(np.argsort([len(each.features.keypoints) for each in extracts]))
        kept = np.sort(counts)[ranks * len(counts) // len(ranks)]
        rows = [
            Encoded.join(model.encode(each), model.encode_look(each.features))
            for each in map(_thinned, extracts, kept)
        ]
        # A copy, without the faiss index that cannot be pickled.
        encoder = replace(encoder, vocabulary=replace(encoder.vocabulary))
        lines = [each.splitlines() for each in receipts]
        printed = [encode_print(each, np.zeros((len(each), 4, 2), np.float32)) for each in lines]
        labels = [photo.parent.name for photo in photos]
        return cls(encoder, rows, labels, embeddings, captions, printed)

    @cached_property
    def runs(self):
        """The words and the signatures of all their keypoints, each in rows of `RUN`."""
        names = ("keypoint_words", "keypoint_signatures")
        pooled = [np.concatenate([row.lists[name] for row in self.rows]) for name in names]
        return [each[: len(each) // RUN * RUN].reshape(-1, RUN) for each in pooled]

    def segment(self, entries, rng):
        """Filler under these entry numbers, and each one's label."""
        looks = unit(np.array([row.columns["look"] for row in self.rows]))
        mixes = rng.integers(len(looks), size=(len(entries), LOOKS_MIXED))
        shares = -np.sort(-rng.dirichlet(np.ones(LOOKS_MIXED), len(entries))).astype(np.float32)
        # One bit in sixteen is flipped.
        noise = np.bitwise_and.reduce(rng.integers(2**64, size=(4, 2**15, RUN), dtype=np.uint64))
        embeddings, rows = scattered(self.embeddings, len(entries), rng), {}
        for entry, mix, share, embedding in zip(entries, mixes, shares, embeddings, strict=True):
            donor = self.rows[mix[0]]
            count, shape = len(donor.lists["keypoint_words"]), donor.lists["keypoint_words"].shape
            occurrences = len(donor.postings["occurrences"].words)
            chosen = rng.integers(len(self.runs[0]), size=occurrences // RUN + 1)
            words = self.runs[0][chosen].ravel()[:occurrences]
            flips = noise[rng.integers(len(noise), size=len(chosen))]
            signatures = (self.runs[1][chosen] ^ flips).ravel()[:count]
            keypoints = {"keypoint_words": words[:count], "keypoint_signatures": signatures}
            rows[entry] = Encoded.join(
                donor,
                encode_counts(words),
                encode_signatures(words[:count], signatures),
                Encoded(lists={name: each.reshape(shape) for name, each in keypoints.items()}),
                encode_vector("look", share @ looks[mix]),
                Encoded(columns={COLUMN: embedding}),
                Encoded() if entry % 10 else self.receipts[entry // 10 % len(self.receipts)],
            )
        return with_sketches(build_segment(rows)), [self.labels[first] for first in mixes[:, 0]]


def serve(settings, name, encoder, size):
    """Give an empty collection this encoder, as if it had been learned from `size` pictures."""
    stored = find_collection(Store(settings), name)
    vocabulary = encoder.vocabulary
    summary = ModelSummary(
        generation=0, words=len(vocabulary.centres), bandwidth=vocabulary.bandwidth, sweep=[]
    )

    def begin(tx):
        draft = Generation(
            settings=stored.state().record.settings,
            encoder=save_component(tx, stored, encoder),
            # The filler has no features to learn from again.
            marks=dict.fromkeys(("vocabulary", "words"), Mark(images=size, through=10**9)),
            summary=summary,
        )
        enter_stage(tx, stored, Build(draft=draft, stages=(), jobs=()))

    stored.store.transact(begin)


def fill(settings, name, donors, size):
    """Up to `size` pictures, in segments as large as merging makes. `donors` is their file."""
    have = find_collection(Store(settings), name).state().images
    batches = [range(start, min(start + MAX_ROWS, size)) for start in range(have, size, MAX_ROWS)]
    with _pool() as pool:
        for _ in pool.map(partial(_write, settings, name, donors), batches):
            print(".", end="", flush=True)


def _pool():
    return ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), _one_thread)


def _one_thread():
    threadpool_limits(1)
    cv2.setNumThreads(1)
    keep_freed_memory()


def _extract(photo):
    Image.open(photo).resize((640, 480)).save(file := io.BytesIO(), "JPEG", quality=90)
    picture = decode(file)
    return Extract(extract_features(picture, "sift", "default"), make_thumbnail(picture))


def _embed(photo):
    with photo.open("rb") as file:
        return EMBEDDING.compute([decode(file)], _SETUP)[0].vector


def _thinned(extract, count):
    keypoints = extract.features.keypoints.take(slice(count))
    return replace(extract, features=replace(extract.features, keypoints=keypoints))


@cache
def _donors(path):
    return pickle.loads(path.read_bytes())


def _write(settings, name, donors, batch):
    stored = find_collection(Store(settings), name)
    entries, serving = stored.numbers(len(batch)), stored.state().serving
    segment, labels = _donors(donors).segment(entries, np.random.default_rng(batch.start))
    kinds = {signal.name: kind for signal, kind in optional(serving.settings).items()}
    holding = Holding(encoder=serving.encoder, signals=kinds)
    stored.store.transact(lambda tx: save_segment(tx, stored, holding, segment))
    records = list(map(_record, batch, entries, labels, cycle(_donors(donors).captions)))

    def enter(some, tx):
        tx.read(stored.key("records"), [digest(record.id) for record in some])
        for record in some:
            Catalog(stored).apply(tx, digest(record.id), record)
        for kind in kinds.values():
            stored.coverage(serving.encoder, kind).mark(tx, {each.number: True for each in some})

    for start in range(0, len(records), RECORDS_AT_ONCE):
        stored.store.transact(partial(enter, records[start : start + RECORDS_AT_ONCE]))


def _record(position, entry, label, caption):
    upload = Upload(
        number=entry,
        sent=entry,
        job="0" * 21,
        sha256=2 * digest(str(entry)),
        bytes=70_000 + position % 9000,
        label=label,
        metadata=fields(position) | {"caption": caption},
        width=640,
        height=480,
        format="JPEG",
        details=FileDetails(),
    )
    return ImageRecord(number=entry, id=f"filler/{position:07d}.jpg", current=upload)
