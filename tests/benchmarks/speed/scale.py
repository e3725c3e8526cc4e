"""python -m tests.benchmarks.speed.scale DATA_DIR [--size 1000000] [--home FOLDER] [--shards 2]

Measures a large collection through the gateway, beside one of 10,000 pictures. Both hold
DATA_DIR/ukbench, and filler made from wang, covers, captions and printed. With --home, what is
filled is kept, and a later run only measures. `--no-model` drops the embeddings for good.
A million pictures need 20 GB of memory and 50 GB of disk.
"""

import argparse
import json
import pickle
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Options
from lookalike.retrieval.search import MODES
from lookalike.service.settings import Settings
from lookalike.service.shares import WHOLE, Share
from lookalike.storage.collections import find_collection
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.layout import collection_path
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.store import Store
from lookalike.vision.decoding import decode
from lookalike_workers.mirror.view import Mirror
from tests.api import Api, eventually
from tests.benchmarks.speed import filler, peers
from tests.benchmarks.speed.service import in_turns, milliseconds, redis_bytes
from tests.benchmarks.words import read_captions, transcriptions
from tests.stack import Stack

SMALL = 10_000
KB = 1024
COMMON = ["dog", "man", "red shirt", "girl on the beach", "total", "cash change"]
NAMES = [f"{number:07d}.jpg" for number in range(2000, 2030)]


def show(name, value, target=""):
    print(f"{name:<58}{value:>10}   {target}", flush=True)


def show_ratio(name, ms, other_ms, target):
    show(name, f"{ms / other_ms:.2f}", f"{ms:.1f} ms and {other_ms:.1f} ms; target {target}")


def group_of(photo):
    return int("".join(filter(str.isdigit, photo.parent.name)))


def fill(stack, client, data, photos, size, model):
    """It goes on from where an earlier run stopped."""
    donors = stack.home / "donors"
    if not donors.exists():
        found = [*sorted(data.glob("wang/*/*/*.jpg")), *sorted(data.glob("covers/index/*/*.jpg"))]
        texts = [row["en"] for row in read_captions(data)], list(transcriptions(data).values())
        learned = filler.Donors.learn(found[: max(size // 100, 100)], photos[::10], size, *texts)
        donors.write_bytes(pickle.dumps(learned))
    for name, count in (("small", SMALL), ("large", size)):
        if not client.configure(name, embedding_model=model).model:
            filler.serve(stack.settings, name, pickle.loads(donors.read_bytes()).encoder, count)
            eventually(lambda name=name: client.collection(name).model)
    # Numbers for ids, so that the service learns nothing of the groups.
    rows = {str(n): filler.fields(group_of(photo)) for n, photo in enumerate(photos)}
    for name in ("small", "large"):
        client.add(name, zip(rows, map(Path.read_bytes, photos), strict=True), manifest=rows)
    for name in ("small", "large"):
        client.wait_until_idle(name)
    # Without its plan, the service does not learn again at every step of the way.
    stack.stop("extract")
    filler.fill(stack.settings, "small", donors, SMALL)
    filler.fill(stack.settings, "large", donors, size)
    # Real pictures come slowly enough for their fields to be folded as they come.
    for name in ("small", "large"):
        FieldStore(find_collection(Store(stack.settings), name)).fold()
    stack.start("extract")
    print()
    for name in ("small", "large"):
        client.wait_until_idle(name)


@dataclass
class Scale:
    stack: Stack
    photos: list
    queries: list
    captions: list

    def __post_init__(self):
        self.small, self.large = Api(self.stack, "small"), Api(self.stack, "large")
        self.contents = [query.read_bytes() for query in self.queries]
        self.stored = find_collection(Store(self.stack.settings), "large")

    def warm(self, api, **fields):
        """Every search process opens the index."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda content: api.search(content, **fields), self.contents[:12]))

    def ask(self, field=None):
        """Each query's time and results. Its filter passes its own group, so matches are found."""
        timed = []
        for query, content in zip(self.queries, self.contents, strict=True):
            wanted = {field: filler.fields(group_of(query))[field]} if field else {}
            ms, answer = milliseconds(self.large.search, content, filter=json.dumps(wanted))
            assert not answer["truncated"]
            timed.append((ms, answer["results"]))
        return timed

    def queries_at_rest(self):
        floor = min(peers.floor_ms(self.photos[::32]) for _ in range(2))
        self.warm(self.large)
        plain = self.ask()
        usual = median(ms for ms, _ in plain)
        show_ratio("auto, in floors", usual, floor, 2)
        show("auto, p99 in ms", f"{np.percentile([ms for ms, _ in plain], 99):.1f}")
        for field, passing in (("half", "2"), ("lot", "1,000")):
            times = [ms for ms, _ in self.ask(field)]
            show_ratio(f"With a filter that passes 1 in {passing}", median(times), usual, 1.2)
            show_ratio("  its very first query, against the same one", times[0], plain[0][0], 1.2)
        groups = {str(n): group_of(photo) for n, photo in enumerate(self.photos)}
        right = [
            sum(groups.get(result["id"]) == group_of(query) for result in results[:4])
            for query, (_, results) in zip(self.queries, plain, strict=True)
        ]
        show("ukbench", f"{mean(right):.3f}", "target 3.95")
        return plain

    def queries_against_small(self):
        """The two take turns, so that both meet the same machine."""
        askers = {
            "A picture": (self.contents[:100], lambda api, content: api.search(content)),
            "A caption": (self.captions[:50], lambda api, text: api.search(text=text)),
            "Common words": (5 * COMMON, lambda api, text: api.search(text=text)),
            "A name": (NAMES, lambda api, text: api.search(text=text)),
        }
        for name, (queries, ask) in askers.items():
            actions = partial(ask, self.large), partial(ask, self.small)
            in_turns(actions, queries[:8])
            show_ratio(f"{name}, against {SMALL:,} pictures", *in_turns(actions, queries), 1.5)

    def against_small(self):
        def objects(api, n):
            api.search(self.contents[n], mode="objects")

        def listing(api, n):
            api.ok("GET", "images", params={"filter": json.dumps({"lot": n}), "limit": 10})

        def edit(api, n):
            api.ok("PATCH", f"images/filler/{2000 + n:07d}.jpg", json={"label": labels[n % 2]})

        def query_after_edit(api, n):
            edit(api, n + 1)
            api.search(self.contents[n])

        labels = [label["name"] for label in self.small.ok("GET", "labels")["items"]]
        for api in (self.small, self.large):
            self.warm(api, mode="objects")
        for name, action in {
            "objects": objects,
            "A page of a filtered listing": listing,
            "A label edit": edit,
            "A label edit and the next query": query_after_edit,
        }.items():
            times = []
            for api in (self.large, self.small):
                # Whatever an edit sets going has ended before the next is timed.
                times.append(
                    median(api.idle() and milliseconds(action, api, n)[0] for n in range(25))
                )
            show_ratio(f"{name}, against {SMALL:,} pictures", *times, 2)

    def sizes(self):
        store, snapshot = self.stored.store, IndexStore(self.stored).snapshot()
        pictures = snapshot.state.images
        show(
            "Redis, KB a picture", f"{redis_bytes(store) / (pictures + SMALL) / KB:.2f}", "target 6"
        )
        show("Search disk, KB a picture", f"{self.disk(WHOLE) / pictures / KB:.2f}", "target 20")
        # Real photos lie in the small segments, and only they have objects of their own.
        own = sum(
            blob.size
            for blob in store.blobs.walk(collection_path(self.stored.uid, "images"))
            if not blob.path.endswith(".original")
        )
        real = [info for info in snapshot.segments.values() if info.rows <= len(self.photos)]
        columns = sum(info.columns_bytes for info in real) / sum(info.rows for info in real)
        bucket = own / len(self.photos) + columns
        show("Bucket beside the original, KB a real photo", f"{bucket / KB:.1f}", "target 110")
        every = sum(info.columns_bytes for info in snapshot.segments.values()) / pictures
        show("  its columns, KB", f"{columns / KB:.1f}", f"the filler's: {every / KB:.1f}")

    def disk(self, share):
        paths = self.stack.home.glob(f"cache/{self.stored.uid}-*/*-{share.name}.segment")
        return sum(path.stat().st_size for path in paths)

    def scan_ms(self, share):
        """The processor time of one `auto` query's lookups in a share."""
        corpus, spent = Mirror(self.stored, share).view().corpus(), []

        class Timed(type(corpus.shards)):
            def ask(self, *arguments):
                started = time.process_time()
                answers = super().ask(*arguments)
                spent[-1] += 1000 * (time.process_time() - started)
                return answers

        corpus = replace(corpus, shards=Timed(**vars(corpus.shards)))
        for query in 2 * self.queries[:20]:
            spent.append(0)
            with query.open("rb") as file:
                query = QueryPicture(corpus.model.encoder, decode(file))
                MODES["auto"].search(corpus, query, Options())
        return median(spent[20:])

    def sharded(self, count, plain):
        disk, scan = self.disk(WHOLE), self.scan_ms(WHOLE)
        self.stack.down()
        self.stack.up("--shards", count)
        for share in (Share(number + 1, count) for number in range(count)):
            ms = self.scan_ms(share)
            show(
                f"Shard {share}: disk", f"{self.disk(share) / disk:.2f}", f"target {1 / count:.2f}"
            )
            show_ratio(f"Shard {share}: scan time", ms, scan, f"{1 / count:.2f}")
        self.warm(self.large)
        split = self.ask()
        same = sum(_matches(a) == _matches(b) for (_, a), (_, b) in zip(plain, split, strict=True))
        show(f"Queries with the same matches on {count} shards", f"{same}/{len(plain)}")
        show(f"auto on {count} shards, ms", f"{median(ms for ms, _ in split):.1f}")


def _matches(results):
    return [result["id"] for result in results if result["verdict"] != "similar"]


def measure(arguments, home):
    photos = sorted(arguments.data.glob("ukbench/index/*/*.jpg"))[: 4 * arguments.queries]
    queries = sorted(arguments.data.glob("ukbench/queries/*/*.jpg"))[: arguments.queries]
    photos = [photos[n] for n in np.random.default_rng(0).permutation(len(photos))]
    model = None if arguments.no_model else DEFAULT_MODEL
    stack = Stack(home, read_text=True, model_cache=Settings().model_cache)
    started = time.monotonic()
    stack.up("--shards", 1)
    try:
        with stack.client() as client:
            fill(stack, client, arguments.data, photos, arguments.size, model)
            show("Pictures", f"{client.collection('large').images:,}")
        show("Seconds to fill", f"{time.monotonic() - started:.0f}")
        if arguments.fill_only:
            return
        scale = Scale(stack, photos, queries, [row["en"] for row in read_captions(arguments.data)])
        plain = scale.queries_at_rest()
        scale.queries_against_small()
        scale.sizes()
        scale.against_small()
        if arguments.shards > 1:
            scale.sharded(arguments.shards, plain)
    finally:
        stack.down()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=250, help="each with 4 photos; 25 or more")
    parser.add_argument("--shards", type=int, default=2, help="1 leaves the shards out")
    parser.add_argument("--home", type=Path, help="keep the collections here")
    parser.add_argument("--no-model", action="store_true")
    parser.add_argument("--fill-only", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(arguments, arguments.home or Path(scratch))


if __name__ == "__main__":
    main()
