"""The files that features are timed on. Each kind is made or copied from the benchmark sets."""

import shutil
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice, product
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.benchmarks.documents_and_films import film, magazine
from tests.pictures import encode

SHOT_SECONDS = 2


class Samples:
    def __init__(self, data, root):
        self.data, self._root, self._numbers = data, root, count()
        self._photos = cycle(self.find("ukbench/index/*/*.jpg")[::4])
        self._collections = {}

    def find(self, pattern):
        found = sorted(self.data.glob(pattern))
        assert found, f"{self.data} has no {pattern}"
        return found

    def photos(self):
        """Of 640 x 480. None comes twice until 250 have."""
        return map(Image.open, self._photos)

    def new_folder(self):
        (folder := self._root / f"folder-{next(self._numbers)}").mkdir(parents=True)
        return folder

    def write(self, kind, amount, folder=None):
        """So many files, pages or shots, by default in a new folder."""
        folder, paths = folder or self.new_folder(), []
        for number, (suffix, content) in enumerate(KINDS[kind].make(self, amount)):
            paths.append(folder / f"{kind}-{number}{suffix}")
            paths[-1].write_bytes(content)
        return paths

    def collection(self, files):
        """A folder of 224 px photos, with one file of each kind among them."""
        if files not in self._collections:
            self._collections[files] = folder = self.new_folder()
            for name, kind in KINDS.items():
                self.write(name, 1 if kind.unit == "file" else kind.usual, folder)
            for path in self.find("captions/index/*.jpg")[: files - len(KINDS)]:
                shutil.copyfile(path, folder / path.name)
        return self._collections[files]


def _small(samples, files):
    for path in samples.find("wang/index/*/*.jpg")[::2][:files]:
        yield ".jpg", encode(Image.open(path).convert("RGB").resize((224, 224)), quality=90)


def _large(samples, files):
    """Mosaics, since one photo at this size would have too little detail."""
    for _ in range(files):
        mosaic = Image.new("RGB", (4032, 3024))
        corners = product(range(0, mosaic.width, 1280), range(0, mosaic.height, 960))
        for corner, photo in zip(corners, samples.photos(), strict=False):
            mosaic.paste(photo.resize((1280, 960)), corner)
        yield ".jpg", encode(mosaic, quality=95)


def _copies(pattern):
    def make(samples, files):
        paths = islice(cycle(samples.find(pattern)), files)
        return ((path.suffix, path.read_bytes()) for path in paths)

    return make


def _pdf(samples, pages):
    yield ".pdf", magazine(pages, samples.photos(), np.random.default_rng(pages))[0]


def _video(samples, shots):
    rng, seconds = np.random.default_rng(shots), (SHOT_SECONDS, SHOT_SECONDS)
    yield ".mp4", film(shots, samples.photos(), rng, (1280, 720), 25, seconds)[0]


class Kind(NamedTuple):
    title: str
    make: Callable[[Samples, int], Iterator[tuple[str, bytes]]]
    usual: int
    unit: str = "file"


KINDS = {
    "224": Kind("224 px JPEG", _small, 8),
    "12mp": Kind("12-megapixel JPEG", _large, 2),
    "heic": Kind("12-megapixel HEIC", _copies("formats/pillow_heif/[ap]*.heic"), 1),
    "raw": Kind("raw", _copies("formats/raw/*"), 1),
    "pdf": Kind("PDF", _pdf, 2, "page"),
    "video": Kind("720p video", _video, 1, "two-second shot"),
}
