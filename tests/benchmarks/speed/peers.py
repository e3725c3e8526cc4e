"""What Lookalike is measured against: a bare loop, and COLMAP's vocabulary tree."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest.mock import patch

import cv2
import numpy as np
from huggingface_hub import snapshot_download

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.cores import CORES
from lookalike.signals.embedding.model import conversion
from lookalike.signals.embedding.model.converted import ConvertedModel
from lookalike.signals.embedding.model.preparation import REVISIONS
from lookalike.vision.picture import Picture
from lookalike_workers.pool.memory import keep_freed_memory
from tests.benchmarks import printed

KEYPOINTS = 1000
COLMAP_WORDS, COLMAP_QUERIES = 8192, 25


def published_model():
    """The folder of the default model's files, from Hugging Face."""
    files = list(conversion.PUBLISHED_FILES)
    return snapshot_download(DEFAULT_MODEL, revision=REVISIONS[DEFAULT_MODEL], allow_patterns=files)


def write_float_model(published, folder):
    """The same graphs as the service runs, with their fused operators, but with no rounding."""
    folder.mkdir()
    with patch.object(conversion, "BITS", ()):
        conversion.convert(published, folder)
    return folder


class BareLoop:
    """Decoding, OpenCV's SIFT and, given a float model's folder, the embedding."""

    def __init__(self, model=None, threads=1):
        # As in the workers. Without it, the loop takes nearly twice as long in some processes.
        keep_freed_memory()
        self.sift, self.threads = cv2.SIFT_create(KEYPOINTS), threads
        self.model = model and ConvertedModel(model, threads)

    def __call__(self, content):
        cv2.setNumThreads(self.threads)
        mode = cv2.IMREAD_COLOR_RGB if self.model else cv2.IMREAD_GRAYSCALE
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
        self.sift.detectAndCompute(pixels, None)
        if self.model:
            self.model.embed_pictures([Picture.from_pixels(pixels)])


def _seconds_each(paths, model, reads=False):
    loop, seconds = BareLoop(model), []
    for path in paths:
        started = time.perf_counter()
        loop(path.read_bytes())
        if reads:
            printed.theirs(path)
        seconds.append(time.perf_counter() - started)
    return seconds[1:]


def floor_ms(photos):
    """The median of the loop without a model, on one core."""
    return 1000 * statistics.median(_seconds_each(photos, None))


def bare_rate(photos, model=None, *, reads=False):
    """Pictures a second, with a loop on every core. It `reads` with RapidOCR's defaults."""
    shares = [photos[core::CORES] for core in range(CORES)]
    # OpenCV hangs in the fork of a process that has used its threads.
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        timed = pool.map(partial(_seconds_each, model=model, reads=reads), shares)
        return sum(len(each) / sum(each) for each in timed)


def _frames(keypoints):
    """x, y, scale and angle, from the affine shapes that COLMAP's database holds."""
    x, y, a11, _, a21, _ = keypoints.T
    return np.column_stack([x, y, np.hypot(a11, a21), np.arctan2(a21, a11)])


def colmap(folder, scratch):
    """Pictures a second on all cores, into a vocabulary that is built; a query's ms on one."""
    import pycolmap

    def extract(database, names, threads):
        options = pycolmap.FeatureExtractionOptions(num_threads=threads)
        options.sift.max_num_features = KEYPOINTS
        started = time.perf_counter()
        pycolmap.extract_features(scratch / database, folder, names, extraction_options=options)
        return time.perf_counter() - started

    scratch.mkdir()
    pycolmap.logging.minloglevel = 2
    adding = extract("all.db", [], CORES)
    database = pycolmap.Database.open(scratch / "all.db")
    images = database.read_all_images()
    descriptors = [database.read_descriptors(image.image_id) for image in images]
    sample = np.concatenate([each.data for each in descriptors[::5]])
    index = pycolmap.VisualIndex.create(128, 64)
    building = index.BuildOptions(num_visual_words=COLMAP_WORDS, num_iterations=5, num_rounds=1)
    index.build(building, pycolmap.FeatureDescriptors(descriptors[0].type, sample).to_float())

    started = time.perf_counter()
    for image, found in zip(images, descriptors, strict=True):
        keypoints = pycolmap.keypoints_from_matrix(_frames(database.read_keypoints(image.image_id)))
        index.add(
            index.IndexOptions(num_threads=CORES), image.image_id, keypoints, found.to_float()
        )
    index.prepare()
    adding += time.perf_counter() - started
    index.write(scratch / "tree.bin")

    asked = images[:: len(images) // COLMAP_QUERIES]
    querying = extract("queries.db", [image.name for image in asked], 1)
    pairing = pycolmap.VocabTreePairingOptions(
        vocab_tree_path=scratch / "tree.bin", num_images_after_verification=20, num_threads=1
    )
    generator = pycolmap.VocabTreePairGenerator(pairing, database, [i.image_id for i in asked])
    started = time.perf_counter()
    assert generator.all_pairs()
    querying += time.perf_counter() - started
    return len(images) / adding, 1000 * querying / len(asked)
