"""python -m tests.benchmarks.descriptions [--size 1000000]

The processor time of a sorted page and of `near`, on columns in memory; of naming a position; and
of looking for sidecars while a folder is walked.
"""

import argparse
import statistics
import tempfile
import time
import tracemalloc
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from lookalike.api.values import number_term
from lookalike.fields.column import BLOCK, Column
from lookalike.fields.conditions import compile_filter
from lookalike.fields.places import town_at
from lookalike.fields.sorting import sorted_keys
from lookalike.fields.table import Block, Table
from lookalike.sources.in_place import walk_in_place
from lookalike.sources.sidecars import SidecarFinder, on_disk
from lookalike_workers.sync.plan import _with_sidecars

PAGE, WALKED = 101, 20_000


def milliseconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(1000 * (time.process_time() - started))
    return statistics.median(times)


def column_of(terms):
    places = defaultdict(list)
    for place, term in enumerate(terms):
        places[term].append(place)
    return Column.of(places)


def table_of(size, rng):
    blocks, columns = [], []
    for start in range(0, size, BLOCK):
        count = min(BLOCK, size - start)
        numbers = {
            ("file.taken", "time"): rng.integers(10**9, 2 * 10**9, count),
            ("file.rating", "number"): rng.integers(0, 6, count),
            ("file.latitude", "number"): rng.uniform(36, 70, count),
            ("file.longitude", "number"): rng.uniform(-10, 30, count),
        }
        terms = {name: map(number_term, values.tolist()) for name, values in numbers.items()}
        terms["id", "path"] = (b"%03d/%07d.jpg" % (n % 1000, start + n) for n in range(count))
        terms["file.caption", "text"] = (b"Ferry %x" % n for n in rng.integers(0, 2**40, count))
        blocks.append(Block({name: len(columns) + n for n, name in enumerate(terms)}))
        columns += map(column_of, terms.values())
    return Table(blocks, lambda keys: [columns[key] for key in keys])


def listings(size, rng):
    table = table_of(size, rng)
    everything = table.passing(compile_filter(None))
    for sort in ("-file.taken", "file.rating", "file.caption"):
        first = milliseconds(partial(sorted_keys, table, everything, sort, None, PAGE), 1)
        cursor = sorted_keys(table, everything, sort, None, 1000)[-1].cursor
        page = partial(sorted_keys, table, everything, sort, cursor, PAGE)
        print(f"{size:,} by {sort}: {first:.0f} ms at first, {milliseconds(page):.0f} ms a page")
    for km in (10, 1000):
        near = compile_filter({"near": {"latitude": 48.9, "longitude": 2.3, "km": km}})
        print(f"Within {km:,} km: {milliseconds(partial(table.passing, near)):.0f} ms")


def towns(rng):
    tracemalloc.start()
    first = milliseconds(partial(town_at, 48.9, 2.3), 1)
    print(f"The first town: {first:.0f} ms, {tracemalloc.get_traced_memory()[0] / 1e6:.1f} MB")
    tracemalloc.stop()
    positions = rng.uniform((36, -10), (60, 30), (1000, 2)).tolist()
    each = milliseconds(lambda: [town_at(*position) for position in positions], 1) / 1000
    print(f"A further one in Europe: {each:.2f} ms")


def walks(folder):
    def walk(with_sidecars):
        files = walk_in_place().files(str(folder), "")
        return list(
            map(partial(_with_sidecars, SidecarFinder(on_disk, lambda *_: b"")), files)
            if with_sidecars
            else files
        )

    for ending in ("jpg", "xmp"):
        for number in range(WALKED):
            (folder / str(number % 100)).mkdir(exist_ok=True)
            (folder / f"{number % 100}/IMG_{number}.{ending}").touch()
        plain, looking = (1000 * milliseconds(partial(walk, b)) / WALKED for b in (False, True))
        kind = "with" if ending == "xmp" else "without"
        print(f"Walking past one {kind} a sidecar: {looking:.0f} us; not looking, {plain:.0f} us")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=1_000_000)
    generator = np.random.default_rng(0)
    towns(generator)
    listings(parser.parse_args().size, generator)
    with tempfile.TemporaryDirectory() as temporary:
        walks(Path(temporary))
