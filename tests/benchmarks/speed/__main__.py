"""python -m tests.benchmarks.speed DATA_DIR [--sizes 100000 300000] [--out FILE.json]

Measures on DATA_DIR/ukbench, with filler made from wang and covers. Starts a stack of its own.
It takes 40 minutes on two cores with 24 GB, and about 35 GB of disk. Nothing else should run.
"""

import argparse
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.speed import peers
from tests.benchmarks.speed.chart import draw
from tests.benchmarks.speed.filler import Filler
from tests.benchmarks.speed.service import Bench
from tests.stack import LOOKALIKE, Stack

# Retraining reads every picture's features. Above these sizes only its bounded stages are run.
RETRAINED = (4000, 10_000)


def timed(action):
    started = time.perf_counter()
    action()
    return round(time.perf_counter() - started, 2)


def grow(bench, filler, sizes, report):
    """Fill the collection to 10,000 and then to each of the sizes, measuring what it learns."""
    for size in RETRAINED:
        report(f"retrain_{size}", bench.grow(partial(filler.fill, size, features=True)))
    yield RETRAINED[-1]
    if large := sorted(size for size in sizes if size > RETRAINED[-1]):
        report("largest_vocabulary", filler.learn_for(large[-1]))
        bench.client.wait_until_idle(bench.name)
    for size in large:
        report(f"regroup_{size}", bench.grow(partial(filler.fill, size, features=False)))
        yield size


def measure(arguments, home, report):
    def find(folder):
        return sorted((arguments.data / folder).rglob("*.jpg"))

    def floor():
        """Taken several times, and the fastest kept: a slow moment would flatter every ratio."""
        floors.append(peers.floor(photos[::8]))
        ms, rates = ([each[name] for each in floors] for name in ("ms", "per_second"))
        report("floor", {"ms": min(ms), "per_second": max(rates), "all_ms": ms})

    photos, queries, floors = find("ukbench/index"), find("ukbench/queries"), []
    floor()

    with Stack(home / "stack") as stack, stack.client() as client:
        stack.down()
        usage = [*LOOKALIKE, "--help"]
        report("help_seconds", timed(lambda: subprocess.check_output(usage)))
        report("up_seconds", timed(stack.up))
        bench = Bench(stack, client, photos, queries)
        report("first_ingest", bench.first_ingest())
        report("large_query", bench.large_query())
        report(len(photos), bench.at_this_size())
        report(f"retrain_{len(photos)}", bench.retrain())
        floor()
        if arguments.sizes:
            filler = Filler(stack.settings, bench.name, find("wang")[::2] + find("covers"))
            for size in grow(bench, filler, arguments.sizes, report):
                report(size, bench.at_this_size())
                floor()
    if not arguments.no_colmap:
        report("colmap", peers.colmap(arguments.data / "ukbench/index", home / "colmap"))
    floor()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sizes = "to measure after 1,000 and 10,000 pictures; with none given, it ends at 1,000"
    parser.add_argument("--sizes", type=int, nargs="*", default=[100_000, 300_000], help=sizes)
    parser.add_argument("--no-colmap", action="store_true")
    parser.add_argument("--out", type=Path, help="also write the figures here, as JSON")
    parser.add_argument("--chart", type=Path, help="draw the figures into this SVG file")
    arguments, figures = parser.parse_args(), {}

    def report(name, value):
        figures[name] = value
        print(name, json.dumps(value), flush=True)
        if arguments.out:
            arguments.out.write_text(json.dumps(figures, indent=1))

    with tempfile.TemporaryDirectory() as home:
        measure(arguments, Path(home), report)
    if arguments.chart:
        draw(figures, arguments.chart)


if __name__ == "__main__":
    main()
