"""What Lookalike is measured against: the floor, and COLMAP's vocabulary tree."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from lookalike.compute.cores import CORES
from lookalike_workers.pool.tasks import keep_freed_memory

KEYPOINTS = 1000
COLMAP_WORDS, COLMAP_QUERIES = 8192, 25


def _bare_loop(paths):
    cv2.setNumThreads(1)
    # As in the workers. Without it, the loop takes nearly twice as long in some processes.
    keep_freed_memory()
    sift, seconds = cv2.SIFT_create(KEYPOINTS), []
    for path in paths:
        started = time.perf_counter()
        sift.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
        seconds.append(time.perf_counter() - started)
    return seconds


def floor(photos):
    """Decode plus SIFT: the median on one core with the others idle, and the rate on all."""
    # OpenCV hangs in the fork of a process that has used its threads.
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        alone = pool.submit(_bare_loop, photos[::2]).result()
        together = list(pool.map(_bare_loop, [photos[core::CORES] for core in range(CORES)]))
    return {
        "ms": round(1000 * statistics.median(alone), 1),
        "per_second": round(sum(len(seconds) / sum(seconds) for seconds in together), 1),
    }


def _frames(keypoints):
    """x, y, scale and angle, from the affine shapes that COLMAP's database holds."""
    x, y, a11, _, a21, _ = keypoints.T
    return np.column_stack([x, y, np.hypot(a11, a21), np.arctan2(a21, a11)])


def colmap(folder, scratch):
    """Adding, on all cores, into a vocabulary that is already built; queries, on one core."""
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
    return {
        "per_second": round(len(images) / adding, 1),
        "query_ms": round(1000 * querying / len(asked), 1),
        "index_kb": round((scratch / "tree.bin").stat().st_size / len(images) / 1024, 1),
    }
