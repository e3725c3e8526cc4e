"""python -m tests.benchmarks.speed DATA_DIR [--only plain model colmap first_and_rest]

Ingest and queries on DATA_DIR/ukbench, in stacks of its own, beside what a user could assemble.
Nothing else should run. `features` times everything else, and `scale` large collections.
"""

import argparse
import csv
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.cores import CORES
from lookalike.service.settings import Settings
from tests.benchmarks.speed import peers
from tests.benchmarks.speed.service import Bench, in_turns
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
        before, later, after = bare_rate(), bench.later_rate(count), bare_rate()
        report("Ingest, against the loop", later, max(before, after), "a second")
        report("The first 1,000 until idle, against that", first, later, "a second")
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
            quiet, busy = bench.during_ingest(self.queries[::3], 490)
            for share in (50, 99):
                title = f"Query during an ingest, p{share} against the quiet median"
                report(title, np.percentile(busy, share), np.median(quiet))

    def model(self):
        floats = peers.write_float_model(Path(peers.published_model()), self.scratch / "floats")
        with (self.data / "captions/captions.csv").open(encoding="utf-8") as file:
            texts = [row["en"] for row in csv.DictReader(file)][:60]
        cache = Settings().model_cache
        with self.bench("model", embedding_model=DEFAULT_MODEL, model_cache=cache) as bench:
            first = bench.first_rate()
            self.by_picture(bench, self.queries[::6], floats)
            towers = [peers.BareLoop(floats, threads).model.embed_text for threads in (1, CORES)]
            ours, one, every = in_turns([lambda text: bench.search(text=text), *towers], texts)
            report("Text, against the float tower on one core", ours, one)
            report("Text, against the float tower on all cores", ours, every)
            self.ingest(bench, first, 300, floats)

    def first_and_rest(self):
        """With the default settings."""
        defaults = {"embedding_model": DEFAULT_MODEL, "read_text": True}
        with self.bench("rest", **defaults, model_cache=Settings().model_cache) as bench:
            share = bench.share_before_text("a shoe")
            report("A first job's share that passes before a text finds", 100 * share, unit="%")
            bench.later_rate(100)
            bench.crowd_rate(["a shoe"] * 16, lambda text: bench.search(text=text))
            bench.crowd_rate(self.queries[:16], bench.search)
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
    parts = ["plain", "colmap", "model", "first_and_rest"]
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
