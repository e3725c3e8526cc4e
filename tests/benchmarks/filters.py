"""python -m tests.benchmarks.filters [--size 200000]

What filters cost at 10,000 records and at `--size`, on a stack of its own. The records have a
shop's fields and no pictures, so a query's share is timed by itself: the gateway's check and the
worker's mask, each in a process that has read no column yet, and then again.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from lookalike.storage.collections import ensure_collection, find_collection
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.layout import digest
from lookalike.storage.servers.store import Store
from tests.api import Api
from tests.stack import Stack

SMALL, BATCH, NAME = 10_000, 2000, "shop"
WORDS = ["oak", "steel", "brass", "linen", "chair", "table", "lamp", "shelf", "red", "vintage"]
FILTERS = {
    "truth value, 1 in 2": {"sold": True},
    "label, 1 in 1,000": {"label": "kind 7"},
    "price range, 1 in 2": {"price": {"lt": 500}},
    "price range, 1 in 1,000": {"price": {"gte": 70, "lt": 71}},
    "day range, 1 in 2": {"listed": {"gte": "2020-01-01"}},
    "folder, 1 in 1,000": {"id": {"prefix": "007/"}},
    "title contains, 1 in 5": {"title": {"contains": "OAK"}},
}


def image_id(position):
    return f"{position % 1000:03d}/{position:07d}.jpg"


def upload(number):
    rng = random.Random(number)
    listed = datetime(2015, 1, 1) + timedelta(seconds=rng.randrange(3652 * 86_400))
    metadata = {
        "sold": rng.random() < 0.5,
        "price": f"{rng.randrange(100_000) / 100:.2f}",
        "listed": listed.isoformat(),
        "seller": f"seller {rng.randrange(5000)}",
        "title": f"{' '.join(rng.sample(WORDS, 2))} no. {number}",
    }
    return Upload(
        number=number,
        sent=number,
        job="0" * 21,
        sha256=2 * digest(str(number)),
        bytes=rng.randrange(50_000, 150_000),
        width=640,
        height=480,
        format="JPEG",
        label=f"kind {rng.randrange(1000)}",
        metadata=metadata,
    )


def fill(stored, size):
    def commit(records, tx):
        tx.read(stored.key("records"), list(records))
        for image, record in records.items():
            Catalog(stored).apply(tx, image, record)

    for start in range(stored.state().images, size, BATCH):
        positions = range(start, min(start + BATCH, size))
        # A real upload takes two numbers: one when it arrives, and one when it is indexed.
        numbers = stored.numbers(2 * len(positions))[::2]
        records = {
            digest(name): ImageRecord(number=n, sent=n, id=name, current=upload(n))
            for name, n in zip(map(image_id, positions), numbers, strict=True)
        }
        stored.store.transact(partial(commit, records))
    FieldStore(stored).fold()


def milliseconds(action, times=1):
    def once():
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(times))


def query_share(settings, conditions, in_gateway):
    stored = find_collection(Store(settings), NAME)
    fields, size = FieldStore(stored), stored.numbers()[0]
    action = partial(fields.check if in_gateway else partial(fields.passing, size=size), conditions)
    return milliseconds(action), milliseconds(action, 9)


def measure(stack, stored):
    figures, edits = {}, iter(range(10**6))
    with (
        Api(stack, NAME) as api,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for name, conditions in FILTERS.items():
            share = partial(fresh.submit, query_share, stack.settings, conditions)
            first, later = map(sum, zip(share(True).result(), share(False).result(), strict=True))
            # A page of 10 is full at either size.
            query = {"filter": json.dumps(conditions), "limit": 10}
            page = milliseconds(partial(api.ok, "GET", "images", params=query), 31)
            figures |= {f"first query: {name}": first, f"later query: {name}": later}
            figures[f"listing: {name}"] = page

        def edit():
            api.ok("PATCH", f"images/{image_id(7)}", json={"label": f"kind {next(edits)}"})

        figures["label edit"] = milliseconds(edit, 31)
        figures["GET fields"] = milliseconds(partial(api.ok, "GET", "fields"), 5)
    size = stored.store.redis("MEMORY", "USAGE", stored.key("columns"), "SAMPLES", 0)
    return dict(sorted(figures.items())) | {"bytes a record": size / stored.state().images}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200_000)
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch)) as stack:
        # The workers would try to learn from records that have no pictures.
        stack.stop("extract")
        stored, results = ensure_collection(Store(stack.settings), NAME), []
        for each in (SMALL, size):
            fill(stored, each)
            results.append(measure(stack, stored))
    print(f"{'milliseconds':45}{SMALL:>10,}{size:>10,}{'ratio':>8}")
    for name, small in results[0].items():
        print(f"{name:45}{small:10.1f}{results[1][name]:10.1f}{results[1][name] / small:8.1f}")


if __name__ == "__main__":
    main()
