"""python -m tests.benchmarks.speed.features DATA_DIR [FEATURE...] [--usual]

Times every feature, or those that are named, in a stack of its own with no embedding model, and
prints a Markdown table. The client's column is the HTTP API's too. Ratios are of the client's time
to the floor's, or of the command's where there is no client. Each part's processor time goes to
standard error. It needs Chromium, and nothing else should run.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.speed.features import adding, curating, keeping, searching, starting
from tests.benchmarks.speed.features.bench import Bench
from tests.benchmarks.speed.features.samples import Samples
from tests.browser.chromium import chromium
from tests.stack import Stack

# These run on a collection of 40 files, and then on one of 400. Those that change it come last.
IN_EACH_COLLECTION = {
    **searching.FEATURES,
    "add-again": adding.again,
    "cold-start": starting.cold,
    **curating.FEATURES,
    **keeping.FEATURES,
}
AFTERWARDS = {
    **adding.FEATURES,
    "command": starting.command,
    "migration": starting.migration,
}
FEATURES = IN_EACH_COLLECTION | AFTERWARDS
HEADER = (
    "Feature",
    "Size",
    "Client",
    "Command line",
    "Page",
    "Floor",
    "Floors, by the clock",
    "Floors, in processor time",
    "The floor is",
)


def measure(bench, names, sizes):
    """The table's rows, with each feature's sizes together."""
    plan = [(name, times) for times in sizes for name in IN_EACH_COLLECTION]
    plan += [(name, times) for name in AFTERWARDS for times in sizes]
    rows = {name: [] for name in FEATURES if name in names}
    for name, times in plan:
        for case in FEATURES[name](bench, times) if name in names else ():
            costs = bench.measure(case)
            for way, cost in costs.items():
                print(f"{name}, {case.size}, {way}: {cost}", file=sys.stderr, flush=True)
            rows[name].append(as_row(case, costs))
    return [row for found in rows.values() for row in found]


def as_row(case, costs):
    ours, floor = costs.get("client") or costs["command"], costs["floor"]
    ways = ("client", "command", "page", "floor")
    times = [duration(costs[way].seconds) if way in costs else "" for way in ways]
    ratios = ours.seconds / floor.seconds, ours.busy / floor.busy
    return case.title, case.size, *times, *(f"{ratio:.1f}" for ratio in ratios), case.floor.name


def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--usual", action="store_true", help="leave out the tenfold sizes")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.features) - FEATURES.keys():
        parser.error(f"There is no feature {min(unknown)}. There are: {', '.join(FEATURES)}.")
    sizes = (1,) if arguments.usual else (1, 10)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Stack(Path(scratch, "home")) as stack,
        stack.client(patience=60) as client,
        chromium() as browser,
    ):
        samples = Samples(arguments.data.resolve(), Path(scratch).resolve() / "samples")
        bench = Bench(stack, client, browser.new_page(), samples, max(sizes))
        rows = measure(bench, arguments.features or FEATURES, sizes)
    for row in (HEADER, ["---"] * len(HEADER), *rows):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
