"""python -m tests.benchmarks.speed DATA_DIR [--no-colmap] [--out FILE.json]

Measures ingest, queries and retraining on DATA_DIR/ukbench, in a stack of its own. Nothing else
should run. `scale.py` measures large collections.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.speed import peers
from tests.benchmarks.speed.service import Bench
from tests.stack import LOOKALIKE, Stack


def timed(action):
    started = time.perf_counter()
    action()
    return round(time.perf_counter() - started, 2)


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
    if not arguments.no_colmap:
        report("colmap", peers.colmap(arguments.data / "ukbench/index", home / "colmap"))
    floor()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-colmap", action="store_true")
    parser.add_argument("--out", type=Path, help="also write the figures here, as JSON")
    arguments, figures = parser.parse_args(), {}

    def report(name, value):
        figures[name] = value
        print(name, json.dumps(value), flush=True)
        if arguments.out:
            arguments.out.write_text(json.dumps(figures, indent=1))

    with tempfile.TemporaryDirectory() as home:
        measure(arguments, Path(home), report)


if __name__ == "__main__":
    main()
