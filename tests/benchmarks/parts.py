"""How well pages and moments are found, and what a video and a long PDF cost.

    python -m tests.benchmarks.parts accuracy PHOTOS_DIR [--seed N]
    python -m tests.benchmarks.parts speed PHOTOS_DIR [--pages 500]

Magazines and films are made up from the JPEGs under PHOTOS_DIR, which should all differ, and go
through the gateway of a stack of the benchmark's own, with no embedding model.
"""

import argparse
import io
import tempfile
import time
from itertools import cycle
from pathlib import Path

import av
import numpy as np
import psutil
import pypdfium2
from PIL import Image

from tests.benchmarks.documents_and_films import film, magazine
from tests.pictures import encode
from tests.stack import Stack

QUERIES, FILES, NAME = 100, 4, "parts"


def accuracy(client, photos, rng):
    magazines = {f"{number}.pdf": magazine(30, photos, rng) for number in range(FILES)}
    films = {f"{number}.mp4": film(10, photos, rng) for number in range(FILES)}
    client.add(NAME, [(name, data) for name, (data, _) in (magazines | films).items()])
    client.wait_until_idle(NAME)
    parts = sum(client.image(NAME, name).parts for name in films)
    print(f"{FILES} magazines of 30 pages; {FILES} films of 10 shots, which became {parts} parts")

    def report(title, cases):
        """A case is a query, its file, and the range of pages or seconds that are right."""
        right = matched = total = 0
        for query, name, low, high in cases:
            first = client.search(NAME, encode(query, quality=80), limit=1).results[0]
            found = first.id == name and low <= (first.part.page or first.part.seconds) < high
            right, total = right + found, total + 1
            matched += found and first.verdict != "similar"
        print(f"{title}: {right} of {total} find their file and part first, {matched} as a match")

    report("Pages", (_page(magazines, rng) for _ in range(QUERIES)))
    report("Frames", (case for name in films for case in _frames(name, *films[name], rng)))
    printed = ((name, *each) for name, (_, on) in magazines.items() for each in on.items())
    report("Printed photos", ((photo, name, page, page + 1) for name, page, photo in printed))


def _page(magazines, rng):
    name = rng.choice(list(magazines))
    document = pypdfium2.PdfDocument(magazines[name][0])
    index = int(rng.integers(len(document)))
    return document[index].render(rng.uniform(1, 2)).to_pil(), name, index + 1, index + 2


def _frames(name, data, starts, rng):
    with av.open(io.BytesIO(data)) as container:
        chosen = rng.choice(container.streams.video[0].frames, QUERIES // FILES, replace=False)
        for number, frame in enumerate(container.decode(video=0)):
            if number in chosen:
                shot = np.searchsorted(starts, frame.time + 0.001) - 1
                yield frame.to_image(), name, starts[shot] - 0.001, starts[shot + 1] - 0.001


def speed(stack, client, photos, rng, pages):
    def extracting(files):
        """The extract pool's CPU seconds for these files."""

        def used():
            return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in stack.pids("extract"))

        client.wait_until_idle(NAME)
        before = used()
        client.add(NAME, files)
        return used() - before

    def small_job(name):
        started = time.perf_counter()
        client.add(NAME, [(name, encode(next(photos)))])
        return time.perf_counter() - started

    # Enough pictures that nothing below makes the collection learn again.
    client.add(NAME, [(f"{n}.jpg", encode(next(photos).reduce(4))) for n in range(200)])
    data, _ = film(4, photos, rng, (1920, 1080), 30, (9, 12))
    started = time.process_time()
    with av.open(io.BytesIO(data)) as container:
        container.streams.video[0].thread_count = 1
        frames = sum(1 for _ in container.decode(video=0))
    decoding, whole = time.process_time() - started, extracting([("film.mp4", data)])
    parts = [part.part for part in client.parts(NAME, "film.mp4")]
    shots = extracting([(f"{p}.jpg", client.preview(NAME, "film.mp4", p)) for p in parts])
    print(
        f"A film of {frames} frames in 1080p: {whole:.1f} CPU seconds. Its {len(parts)} parts as "
        f"JPEGs take {shots:.1f}, and bare decoding {decoding:.1f}: "
        f"{(whole - shots) / decoding:.2f} times decoding, plus its shots"
    )

    alone, waits = small_job("alone.jpg"), []
    pdf, started = magazine(pages, photos, rng)[0], time.perf_counter()
    job = client.add(NAME, [("long.pdf", pdf)], wait=False)
    while not client.job(job.id).finished_at:
        waits.append(small_job(f"beside/{len(waits)}.jpg"))
        time.sleep(2)
    print(
        f"A PDF of {pages} pages: {time.perf_counter() - started:.0f} s. A job of one picture "
        f"takes {alone:.1f} s alone; beside it, {np.median(waits):.1f} s, and at most "
        f"{max(waits):.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pages", type=int, default=500)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    paths = rng.permutation(sorted(options.photos.rglob("*.jpg")))
    photos = (Image.open(path).convert("RGB") for path in cycle(paths))
    with (
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home)) as stack,
        stack.client() as client,
    ):
        if options.measure == "accuracy":
            accuracy(client, photos, rng)
        else:
            speed(stack, client, photos, rng, options.pages)


if __name__ == "__main__":
    main()
