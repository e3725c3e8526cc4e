"""python -m tests.benchmarks.speed DATA_DIR [--only plain colmap default]

Ingest and queries on DATA_DIR/ukbench, in stacks of its own, beside what a user could assemble.
Nothing else should run. `features` times everything else, and `scale` large collections.
"""

import argparse
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.cores import CORES
from lookalike.service.settings import Settings
from tests.benchmarks.speed import peers
from tests.benchmarks.speed.features.samples import KINDS, Samples
from tests.benchmarks.speed.service import Bench, in_turns
from tests.benchmarks.words import read_captions
from tests.stack import Stack


def report(title, ours, theirs=None, unit="ms"):
    beside = f"{theirs:.1f} {unit} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {title} | {ours:.1f} {unit} | {beside} |", flush=True)


class Comparison:
    def __init__(self, data, scratch):
        self.data, self.scratch, self.plain_figures = data, scratch, None
        self.photos = sorted(data.glob("ukbench/index/*/*"))
        self.query_files = sorted(data.glob("ukbench/queries/*/*"))
        self.queries = [path.read_bytes() for path in self.query_files]

    @contextmanager
    def bench(self, name, **settings):
        with Stack(self.scratch / name, **settings) as stack, stack.client() as client:
            bench = Bench(stack, client, self.photos)
            bench.warm_up()
            yield bench

    def ingest(self, bench, first, count, model=None):
        """The loop runs before and after, and its faster rate counts."""
        bare_rate = partial(peers.bare_rate, self.photos[:: 25 if model else 8], model)
        before, (later, idle), after = bare_rate(), bench.rates(bench.photos[:count]), bare_rate()
        report("Ingest, against the loop", later, max(before, after), "a second")
        report("The first 1,000 until idle, against later ones", first, idle, "a second")
        return later

    def by_picture(self, bench, queries, model=None):
        crowd = bench.crowd_rate(queries, bench.search)  # Every search process opens the index.
        loops = [peers.BareLoop(model, threads) for threads in (1, CORES)]
        ours, one, every = in_turns([bench.search, *loops], queries)
        report("Query, against the loop on one core", ours, one)
        report("Query, against the loop on all cores", ours, every)
        report("Queries from eight clients", crowd, unit="a second")
        print(f"| Right among the first 4 | {bench.right_of_4(self.query_files):.3f} | | |")
        return ours

    def during_ingest(self, bench, queries, count):
        quiet, busy = bench.during_ingest(queries, count)
        report("A quiet query, p99 against the median", np.percentile(quiet, 99), np.median(quiet))
        for share in (50, 99):
            title = f"Query during an ingest, p{share} against the quiet median"
            report(title, np.percentile(busy, share), np.median(quiet))

    def plain(self):
        with self.bench("plain") as bench:
            first, query = bench.first_rate(), self.by_picture(bench, self.queries[::2])
            for mode in ("match", "similar", "tfidf", "objects"):
                actions = partial(bench.search, mode=mode), peers.BareLoop()
                report(
                    f"`{mode}`, against the loop on one core", *in_turns(actions, self.queries[::8])
                )
            report("Query by id", *in_turns([lambda n: bench.search(id=str(n))], range(50)))
            self.plain_figures = self.ingest(bench, first, 500), query
            small = sorted(self.data.glob("captions/index/*.jpg"))[:400]
            times = [1000 / rate for rate in (bench.rates(small)[0], self.plain_figures[0])]
            report("Adding a picture of 224 px, against one of 640 x 480", *times)
            self.during_ingest(bench, self.queries[::3], 490)

    def default(self):
        floats = peers.write_float_model(Path(peers.published_model()), self.scratch / "floats")
        defaults = {"embedding_model": DEFAULT_MODEL, "read_text": True}
        with self.bench("default", **defaults, model_cache=Settings().model_cache) as bench:
            first, share = bench.first_rate_and_share("a shoe")
            report("A first job's share that passes before a text finds", 100 * share, unit="%")
            self.by_picture(bench, self.queries[::6], floats)
            self.by_text(bench, floats)
            self.ingest(bench, first, 200, floats)
            self.with_print(bench, floats)
            self.during_ingest(bench, self.queries[::4], 300)
            self.long_files(bench)
            self.at_rest(bench)

    def by_text(self, bench, model):
        texts = [row["en"] for row in read_captions(self.data)][:60]
        bench.crowd_rate(texts[:16], lambda text: bench.search(text=text))
        towers = [peers.BareLoop(model, threads).model.embed_text for threads in (1, CORES)]
        ours, one, every = in_turns([lambda text: bench.search(text=text), *towers], texts)
        report("Text, against the float tower on one core", ours, one)
        report("Text, against the float tower on all cores", ours, every)

    def with_print(self, bench, model):
        """Every tenth is a receipt or a screenshot that the reader was not tuned on."""
        paths = self.photos[::5]
        paths[::10] = sorted(self.data.glob("printed/*.jpg"))[1::2][: len(paths[::10])]
        # Each core's loop gets the same mix, after one picture to warm up.
        sample = [path for path in [paths[1], *paths[:20]] for _ in range(CORES)]
        loop = peers.bare_rate(sample, model, reads=True)
        title = "Until idle with print on one in ten, against the loop and RapidOCR"
        report(title, bench.rates(paths)[1], loop, "a second")

    def long_files(self, bench):
        samples = Samples(self.data, self.scratch / "samples")
        for kind, parts in (("pdf", 60), ("video", 40)):
            title = f"A {KINDS[kind].title} of {parts} {KINDS[kind].unit}s"
            with bench.extracting_on_one_core():
                one, _ = bench.rates(samples.write(kind, parts))
            every, _ = bench.rates(samples.write(kind, parts))
            report(f"{title}, on one core against all", 1 / one, 1 / every, "s")

    def at_rest(self, bench):
        (warm,) = in_turns([bench.search], self.queries[:16])
        memory, share = bench.at_rest()
        report("Memory at rest", memory, unit="MB")
        report("Of a core at rest", 100 * share, unit="%")
        (first,) = in_turns([bench.search], self.queries[16:17])
        report("The first query after that, against a warm one", first, warm)

    def colmap(self):
        rate, query = peers.colmap(self.data / "ukbench/index", self.scratch / "colmap")
        report("Ingest, against COLMAP", self.plain_figures[0], rate, "a second")
        report("Query, against COLMAP", self.plain_figures[1], query)


def main():
    parts = ["plain", "colmap", "default"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if "colmap" in options.only and "plain" not in options.only:
        parser.error("colmap is compared with plain, and needs it")
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(options.data, Path(scratch))
        for part in filter(options.only.__contains__, parts):
            print(f"\n| {part} | Lookalike | The other | Ratio |\n|---|---|---|---|")
            getattr(comparison, part)()


if __name__ == "__main__":
    main()
