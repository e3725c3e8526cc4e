"""What a watch adds to the processor time of indexing.

    python -m tests.benchmarks.watches LIST_DIR UPLOADS_DIR... [--model NAME] [--no-text]

The list is the first 1,000 JPEGs under LIST_DIR. The extract pool of a stack of the benchmark's own
is then stopped, and its work runs in this process, so that each kind of work is timed by itself.
The time includes what Redis and MinIO spend meanwhile. Reading printed text counts as indexing,
and learning does not.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import psutil
from threadpoolctl import threadpool_limits

from lookalike.api.names import DEFAULT_MODEL
from lookalike.storage import ledger
from lookalike.storage.collections import CollectionStore
from lookalike.storage.ledger import Work
from lookalike.storage.servers.store import Store
from lookalike_workers.extract import HANDLERS
from lookalike_workers.pool.memory import keep_freed_memory
from tests.stack import Stack

LIST_SIZE, WARM_UP = 1000, 16


def files(folder, count):
    found = sorted(folder.rglob("*.jpg"))
    return [(f"{folder.name}/{path.relative_to(folder)}", path) for path in found[:count]]


def work(stack, client):
    """Do all that is queued for the extract pool. Gives the seconds for each kind of work."""
    store = Store(stack.settings.model_copy(update={"lease_seconds": 600}))
    servers, seconds = [psutil.Process(stack.pid(each)) for each in ("redis", "minio")], Counter()

    def clock():
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in servers)

    def is_filling():
        return any(
            each.state == "filling" for each in client.collection("uploads").signals.values()
        )

    while ledger.queued_files(store) or ledger.backlog(store, "extract", "screen:") or is_filling():
        if lease := ledger.claim(store, "extract"):
            started = clock()
            HANDLERS[lease.lane.kind].run(CollectionStore(store, lease.lane.uid), lease)
            seconds[lease.lane.kind] += clock() - started
        else:
            time.sleep(0.1)
    return seconds


def measure(stack, client, folder, count):
    uploads = files(folder, WARM_UP + count)
    for some in (uploads[:WARM_UP], uploads[WARM_UP:]):
        before = len(list(client.alerts("uploads")))
        client.add("uploads", some, wait=False)
        seconds = work(stack, client)
    indexing = 1000 * (seconds[Work.EXTRACT] + seconds[Work.FILL]) / len(some)
    screening = 1000 * seconds[Work.SCREEN] / len(some)
    alerts = len(list(client.alerts("uploads"))) - before
    print(
        f"{folder}: {len(some)} uploads, {alerts} alerts. For each, {indexing:.1f} ms of indexing "
        f"and {screening:.1f} ms of screening: {screening / indexing:.0%} more",
        flush=True,
    )


def prepare(stack, client, folder, read_text):
    client.add("list", files(folder, LIST_SIZE))
    client.configure("uploads", read_text=read_text)
    client.add("uploads", files(folder, WARM_UP))
    for name in ("list", "uploads"):
        client.wait_until_idle(name)
    client.watch("uploads", "watch", against="list")
    stack.stop("extract")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("list", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--no-text", action="store_true")
    parser.add_argument("--uploads", type=int, default=32)
    asked = parser.parse_args()
    cv2.setNumThreads(1)
    keep_freed_memory()
    cache = {"model_cache": path} if (path := os.environ.get("LOOKALIKE_MODEL_CACHE")) else {}
    with (
        threadpool_limits(1),
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home), embedding_model=asked.model, **cache) as stack,
        stack.client() as client,
    ):
        prepare(stack, client, asked.list, not asked.no_text)
        for folder in asked.folders:
            measure(stack, client, folder, asked.uploads)


if __name__ == "__main__":
    main()
