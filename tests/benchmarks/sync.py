"""A sync of unchanged files, beside a bare walk with `stat`: `python -m tests.benchmarks.sync`.

Indexing 100,000 pictures would take hours. A sync of unchanged files opens none of them and reads
no record, so here the files are a few bytes each, and only their stamps are entered, by the code
that enters them for an indexed file. The sync itself is a real job, timed by its client.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import psutil

from lookalike.sources.in_place import walk_in_place
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import ImageRecord, Origin, Upload
from lookalike.storage.in_place.stamps import Stamps
from lookalike.storage.servers.store import Store
from tests.stack import Stack

PER_FOLDER, TARGET = 200, 3


def make_files(folder: Path, count: int) -> None:
    for number in range(count):
        event = folder / str(2000 + number // 5000) / f"event {number // PER_FOLDER}"
        if number % PER_FOLDER == 0:
            event.mkdir(parents=True)
        (event / f"IMG_{number:06}.jpg").write_bytes(b"%d" % number)


def enter_stamps(stack: Stack, folder: Path) -> None:
    store = Store(stack.settings)
    stamps = Stamps(find_collection(store, "archive"))

    def enter(files, tx) -> None:
        for file in files:
            origin = Origin.of(folder.name, "", file.stamp, "")
            upload = Upload(number=1, sent=1, job="", sha256="", bytes=file.size, origin=origin)
            stamps.update(tx, ImageRecord(), ImageRecord(id=file.id, current=upload))

    listed = walk_in_place().files(str(folder), f"{folder.name}/")
    while files := list(islice(listed, 1000)):
        store.transact(partial(enter, files))


def bare_walk(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(f"{parent}/{name}")  # noqa: PTH116


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """By the clock, and of this process's processor time."""
    started, used = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - started, time.process_time() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    count, runs = (arguments := parser.parse_args()).files, arguments.runs
    with tempfile.TemporaryDirectory() as top, Stack(Path(top, "home")) as stack:
        (folder := Path(top, "photos").resolve()).mkdir()
        client = stack.client()
        client.add_in_place("archive", folder)
        make_files(folder, count)
        enter_stamps(stack, folder)
        workers = [psutil.Process(pid) for pid in stack.pids("extract")]

        def sync() -> None:
            job = client.sync("archive")
            assert job.changes.unchanged == job.counts.total == count, job

        def used() -> tuple[float, int]:
            cpu = sum(sum(worker.cpu_times()[:2]) for worker in workers)
            return cpu, max(worker.memory_info().rss for worker in workers)

        before = used()
        times = [(*seconds(partial(bare_walk, folder)), seconds(sync)[0]) for _ in range(runs)]
        after = used()
    walk, walk_cpu, synced = map(statistics.median, zip(*times, strict=True))
    print(f"{count:,} unchanged files, median of {runs} runs")
    print(f"Bare walk with stat  {walk:.2f} s ({walk_cpu:.2f} s of processor time)")
    print(f"Sync                 {synced:.2f} s ({(after[0] - before[0]) / runs:.2f} s in workers)")
    print(f"Ratio                {synced / walk:.1f} (target: at most {TARGET})")
    print(f"The largest worker process grew by {(after[1] - before[1]) / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
