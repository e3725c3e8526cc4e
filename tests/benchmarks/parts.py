"""How well pages and moments are found.

    python -m tests.benchmarks.parts PHOTOS_DIR [--seed N]

Magazines and films are made up from the JPEGs under PHOTOS_DIR, which should all differ, and go
through the gateway of a stack of the benchmark's own, with no embedding model.
"""

import argparse
import io
import tempfile
from itertools import cycle
from pathlib import Path

import av
import numpy as np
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    paths = rng.permutation(sorted(options.photos.rglob("*.jpg")))
    photos = (Image.open(path).convert("RGB") for path in cycle(paths))
    with (
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home)) as stack,
        stack.client() as client,
    ):
        accuracy(client, photos, rng)


if __name__ == "__main__":
    main()
