"""The least that a feature must do, as a bare loop. Several files take all the cores."""

import hashlib
import io
import json
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import av
import cv2
import numpy as np
import pillow_heif
import pypdfium2
import rawpy
from PIL import Image

from lookalike.compute.cores import CORES
from lookalike.storage.servers.blobs import Blobs, in_parallel
from lookalike.vision.decoding import WORKING_SIDE
from lookalike_workers.pool.memory import keep_freed_memory
from tests.benchmarks.speed.features.samples import SHOT_SECONDS
from tests.benchmarks.speed.peers import KEYPOINTS


class Floor(NamedTuple):
    name: str
    run: Callable[[], object]
    prepare: Callable[[], object] = lambda: None


def sift(paths, *, whole=True):
    """Of every page and shot, or unless `whole`, of each file's first."""

    def describe(path):
        parts = _parts(path)
        return [_sift(pixels) for pixels in (parts if whole else [next(parts)])]

    return Floor("decoding and SIFT", lambda: _on_all_cores(describe, paths), _as_in_a_worker)


def match(paths):
    def run():
        (ours, a), (theirs, b) = _on_all_cores(lambda path: _sift(next(_jpeg(path))), paths)
        pairs = cv2.BFMatcher().knnMatch(a, b, 2)
        good = [first for first, second in pairs if first.distance < 0.8 * second.distance]
        points = np.array([(ours[m.queryIdx].pt, theirs[m.trainIdx].pt) for m in good])
        cv2.findHomography(points[:, 0], points[:, 1], cv2.USAC_MAGSAC)

    return Floor("decoding, SIFT, matching and RANSAC", run, _as_in_a_worker)


def likeness(paths):
    def tiny(path):
        return cv2.resize(_grey(next(_parts(path))), (16, 16)).ravel()

    def run():
        rows = np.array(_on_all_cores(tiny, paths), np.float32)
        return rows @ rows.T

    return Floor("decoding, and comparing all at 16 x 16", run, _as_in_a_worker)


def hashing(paths):
    return Floor("reading and hashing", lambda: [hashlib.sha256(p.read_bytes()) for p in paths])


def walk(folder):
    def run():
        for parent, _, names in os.walk(folder):
            for name in names:
                os.stat(f"{parent}/{name}")  # noqa: PTH116

    return Floor("a walk with `stat`", run)


def records(collection):
    def run():
        return list(map(json.loads, collection.store.redis("HVALS", collection.key("records"))))

    return Floor("the records from Redis, parsed", run)


def gets(blobs, prefix, wanted=lambda path: True):
    def run():
        in_parallel(blobs.get, [blob.path for blob in blobs.walk(prefix) if wanted(blob.path)])

    return Floor("an S3 listing, and GETs", run)


def downloads(blobs, paths, folder):
    def save(number):
        with (folder / str(number)).open("wb") as file:
            file.write(blobs.get(paths[number]))
            os.fsync(file)

    return Floor("S3 GETs into files", lambda: in_parallel(save, range(len(paths))))


def puts(settings, objects, *, erasing=False):
    """Into a bucket of their own."""
    blobs = Blobs(settings, f"floor-{os.urandom(4).hex()}")

    def run():
        in_parallel(lambda path: blobs.put(path, objects[path]), objects)
        if erasing:
            blobs.remove(objects)

    name = "an S3 PUT" if len(objects) == 1 else "S3 PUTs"
    return Floor(name + ", and their removal" * erasing, run, blobs.create)


def python(code):
    command = [sys.executable, "-c", code]
    return Floor(f"`python -c '{code}'`", lambda: subprocess.check_call(command))


def _as_in_a_worker():
    cv2.setNumThreads(1)
    keep_freed_memory()
    _sift(np.zeros((64, 64), np.uint8))


def _on_all_cores(work, paths):
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, paths)) if paths[1:] else [work(paths[0])]


def _parts(path):
    return _PARTS[path.suffix.lower()](path)


def _grey(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def _sift(pixels):
    grey = _grey(pixels)
    if (scale := WORKING_SIDE / max(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.SIFT_create(KEYPOINTS).detectAndCompute(grey, None)


def _jpeg(file):
    image = Image.open(file)
    reduction = max(1, round(max(image.size) / WORKING_SIDE))
    image.draft("L", (image.width // reduction, image.height // reduction))
    yield np.asarray(image)


def _heic(path):
    yield np.asarray(pillow_heif.open_heif(path))


def _raw(path):
    with rawpy.imread(io.BytesIO(path.read_bytes())) as raw:
        with suppress(rawpy.LibRawError):
            preview = raw.extract_thumb().data
            if Image.open(io.BytesIO(preview)).width >= 0.75 * WORKING_SIDE:
                return _jpeg(io.BytesIO(preview))
        return iter([raw.postprocess(half_size=True).copy()])


def _pdf(path):
    for page in pypdfium2.PdfDocument(path):
        yield page.render(WORKING_SIDE / max(page.get_size())).to_numpy()


def _video(path):
    with av.open(path) as container:
        (stream,) = container.streams.video
        stream.thread_count = 1
        for number, frame in enumerate(container.decode(stream)):
            if number % (SHOT_SECONDS * stream.average_rate) == 0:
                yield frame.to_ndarray(format="gray")


_PARTS = {".jpg": _jpeg, ".heic": _heic, ".crw": _raw, ".dng": _raw, ".pdf": _pdf, ".mp4": _video}
