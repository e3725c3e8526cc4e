"""The embedding model's targets, each printed beside its floor.

    python -m tests.benchmarks.meaning DATA_DIR [--only speed memory million captions]

DATA_DIR holds `captions`. The published weights, 1.5 GB, come from Hugging Face or from --model.
`speed` and `memory` are the default. `million` and `captions` take several minutes each.
"""

import argparse
import csv
import statistics
import tempfile
import time
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import psutil

from lookalike.compute.arrays import as_bytes
from lookalike.index.rows import Index
from lookalike.index.segments import Segment
from lookalike.index.shards import Shard
from lookalike.index.sketches import with_sketches
from lookalike.learning.vectors import unit
from lookalike.retrieval.model import Model
from lookalike.retrieval.ranking import Corpus, Options, Search
from lookalike.signals.embedding.model import conversion
from lookalike.signals.embedding.model.converted import ConvertedModel
from lookalike.signals.embedding.ranking import COLUMN, dct_rotate, rank_by_text
from lookalike.vision.decoding import decode
from lookalike_workers.upkeep.merge import MAX_ROWS
from tests.benchmarks.speed.peers import published_model, write_float_model
from tests.stack import Stack

QUERIES = 100
# Of a made-up vector's variance, the share that it takes from the real one that it is drawn around.
FAMILY_LIKENESS = 0.4


class Material:
    def __init__(self, data: Path, model: Path | None, scratch: Path) -> None:
        self.scratch = scratch
        self.published = model or Path(published_model())
        with (data / "captions/captions.csv").open(encoding="utf-8") as file:
            self.captions = list(csv.DictReader(file))
        self.files = [data / "captions/index" / row["id"] for row in self.captions]

    @cached_property
    def pictures(self):
        def read(path):
            with path.open("rb") as file:
                return decode(file)

        return list(map(read, self.files))

    @cached_property
    def rounded(self):
        (folder := self.scratch / "rounded").mkdir()
        conversion.convert(self.published, folder)
        return ConvertedModel(folder)

    @cached_property
    def floats(self):
        return ConvertedModel(write_float_model(self.published, self.scratch / "floats"))


def milliseconds(action, arguments):
    """The median processor time of one call."""
    times = []
    for argument in arguments:
        started = time.process_time()
        action(argument)
        times.append(1000 * (time.process_time() - started))
    return statistics.median(times)


@cache
def embedded(material, model):
    return model.embed_pictures(material.pictures)


def speed(material):
    batches = [[picture] for picture in material.pictures[:20]]
    ours = milliseconds(material.rounded.embed_pictures, batches)
    floats = milliseconds(material.floats.embed_pictures, batches)
    print(f"A picture: {ours:.0f} ms, in floats {floats:.0f}: {floats / ours:.2f} times (floor 2)")


def captions(material):
    for language in ("en", "de"):
        shares = []
        for model in (material.rounded, material.floats):
            texts = np.stack([model.embed_text(row[language]) for row in material.captions])
            firsts = (texts @ embedded(material, model).T).argmax(axis=1)
            shares.append(np.mean(firsts == np.arange(len(texts))))
        print(f"Photo first, {language}: {shares[0]:.3f} (floor: {shares[1]:.3f} in floats - 0.01)")


def memory(material):
    """Proportional set sizes, in which a page that several processes map counts once."""

    def used(model):
        with Stack(material.scratch / f"home-{bool(model)}", embedding_model=model or "none") as it:
            client = it.client()
            client.add("c", material.files[:100])
            client.wait_until_idle("c")
            for file in material.files[:12]:
                client.search("c", file, text="a dog" if model else None)
            total = 0
            for pid in it.pids():
                with suppress(psutil.NoSuchProcess):
                    total += psutil.Process(pid).memory_full_info().pss
            return total

    added = used(material.published.resolve()) - used(None)
    print(f"Memory that the model adds to the stack: {added / 1e6:.0f} MB (ceiling 1,000)")


def scattered(real, count, rng):
    """Stored vectors around the real ones, with the real ones' covariance."""
    mean = real.mean(axis=0)
    _, strengths, axes = np.linalg.svd(real - mean, full_matrices=False)
    scatter = axes * strengths[:, None] * np.float32(((1 - FAMILY_LIKENESS) / len(real)) ** 0.5)
    families = mean + FAMILY_LIKENESS**0.5 * (real - mean)
    noise = rng.standard_normal((count, len(scatter)), np.float32) @ scatter
    return as_bytes(dct_rotate(rng.choice(families, count) + noise))


def made_up_index(real, size):
    rng, segments = np.random.default_rng(0), []
    for start in range(0, size, MAX_ROWS):
        entries = np.arange(start, min(start + MAX_ROWS, size))
        zeros, vectors = np.zeros_like(entries), scattered(real, len(entries), rng)
        segments.append(with_sketches(Segment(entries, zeros, zeros, {}, {COLUMN: vectors}, {})))
    return Index.of(*segments)


def searched(index, texts):
    """The median milliseconds of a search, and the share of the exact first ten that it finds."""
    search = Search(Corpus(Shard.of(index), Model(None, None), None), None, Options(20))

    def first_ten(text):
        return [hit.row for hit in rank_by_text(text, 0, search).hits[:10]]

    exact = np.hstack([dct_rotate(texts) @ unit(each.columns[COLUMN]).T for each in index.segments])
    best = np.argpartition(-exact, 10, axis=1)[:, :10]
    found = [np.isin(rows, first_ten(text)) for rows, text in zip(best, texts, strict=True)]
    return milliseconds(first_ten, texts), np.mean(found)


def million(material):
    model, words = material.rounded, [row["en"] for row in material.captions[:QUERIES]]
    reading, texts = (
        milliseconds(model.embed_text, words),
        np.stack([*map(model.embed_text, words)]),
    )
    real = embedded(material, model)
    small, _ = searched(made_up_index(real, 1000), texts)
    large, recall = searched(made_up_index(real, 1_000_000), texts)
    small, large = reading + small, reading + large
    print(f"A text among 1,000: {small:.0f} ms; among 1,000,000: {large:.0f} ms")
    print(f"  {large / small:.2f} times (ceiling 2), {recall:.1%} of the exact ten (floor 95%)")


def main():
    measures = {each.__name__: each for each in (speed, memory, million, captions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="A folder with the published files.")
    parser.add_argument("--only", nargs="+", choices=measures, default=["speed", "memory"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        material = Material(options.data, options.model, Path(scratch))
        for name in options.only:
            measures[name](material)


if __name__ == "__main__":
    main()
