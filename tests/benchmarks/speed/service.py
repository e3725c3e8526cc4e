"""Lookalike's side of the benchmark. Everything that is timed goes through the gateway."""

import io
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
from PIL import Image

from lookalike.storage.servers.store import Store

MB = 2**20
POOLS = ("extract", "cluster", "train")
OTHER_MODES = ("match", "similar", "tfidf", "objects")


def milliseconds(action, *arguments, **options):
    started = time.perf_counter()
    result = action(*arguments, **options)
    return 1000 * (time.perf_counter() - started), result


def spread(times):
    return {"median": round(np.median(times), 1), "p99": round(np.percentile(times, 99), 1)}


def redis_bytes(store):
    lines = store.redis("INFO", "memory").split()
    return next(int(line.split(":")[1]) for line in lines if line.startswith("used_memory:"))


def processes(stack, *parts):
    return [psutil.Process(pid) for part in parts for pid in stack.pids(part)]


@contextmanager
def watching(stack, figures):
    """Adds the time, each part's processor time and the largest process of the background pools."""
    watched = {part: processes(stack, part) for part in (*POOLS, "gateway", "minio", "redis")}
    peak, done = [0], threading.Event()

    def busy():
        return {k: sum(sum(p.cpu_times()[:2]) for p in found) for k, found in watched.items()}

    def watch():
        while not done.wait(0.2):
            with suppress(psutil.Error):
                peak.append(max(p.memory_info().rss for pool in POOLS for p in watched[pool]))

    threading.Thread(target=watch, daemon=True).start()
    before, started = busy(), time.perf_counter()
    yield
    done.set()
    figures["seconds"] = round(time.perf_counter() - started, 1)
    figures["core_seconds"] = {k: round(after - before[k], 1) for k, after in busy().items()}
    figures["largest_process_mb"] = max(peak) // MB


class Bench:
    name = "speed"

    def __init__(self, stack, client, photos, queries):
        self.stack, self.client = stack, client
        # Numbers for ids and a shuffled order, so that the service learns nothing of the groups.
        photos = [photos[n] for n in np.random.default_rng(0).permutation(len(photos))]
        self.photos = {str(n): path.read_bytes() for n, path in enumerate(photos)}
        self.groups = {str(n): path.parent.name for n, path in enumerate(photos)}
        self.queries = [(path.parent.name, path.read_bytes()) for path in queries]
        self.empty_redis = redis_bytes(Store(self.stack.settings))

    def search(self, image=None, **options):
        return milliseconds(self.client.search, self.name, image, **options)

    def copies(self, prefix, count):
        return [(f"{prefix}/{n}", self.photos[str(n)]) for n in range(count)]

    def first_ingest(self):
        figures = {}
        with watching(self.stack, figures):
            took, _ = milliseconds(self.client.add, self.name, self.photos.items())
            self.client.wait_until_idle(self.name)
        figures["per_second"] = round(1000 * len(self.photos) / took, 1)
        figures["per_second_until_idle"] = round(len(self.photos) / figures["seconds"], 1)
        return figures

    def retrain(self):
        figures = {}
        with watching(self.stack, figures):
            self.client.retrain(self.name)
            self.client.wait_until_idle(self.name)
        return figures

    def at_this_size(self):
        figures = self.queries_at_rest() | self.restart_search()
        return figures | {"add_one_ms": self.add_one()} | self.ingest()

    def queries_at_rest(self):
        state = self.client.wait_until_idle(self.name)
        contents = [content for _, content in self.queries]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.search, contents[:16]))  # Every search process opens the index.
            took, crowd = milliseconds(lambda: list(pool.map(self.search, contents[:120])))
        alone = [self.search(content) for content in contents]
        right = [
            sum(self.groups.get(result.id) == group for result in answer.results[:4])
            for (group, _), (_, answer) in zip(self.queries, alone, strict=True)
        ]
        return {
            "words": state.model.words,
            "right_of_4": round(statistics.mean(right), 3),
            "upload_ms": spread([ms for ms, _ in alone]),
            "id_ms": spread([self.search(id=str(n))[0] for n in range(100)]),
            "eight_clients_ms": spread([ms for ms, _ in crowd]),
            "eight_clients_per_second": round(1000 * len(crowd) / took, 1),
            "redis_kb": round(
                (redis_bytes(Store(self.stack.settings)) - self.empty_redis) / state.images / 1024,
                1,
            ),
            "search_processes_mb": self.search_memory(),
            "other_modes_ms": {mode: self.in_mode(mode, contents[::10]) for mode in OTHER_MODES},
        }

    def in_mode(self, mode, contents):
        """The slowest is the first in a process, which works out what it will keep."""
        times = [self.search(content, mode=mode)[0] for content in contents]
        return {"median": round(np.median(times), 1), "slowest": round(max(times))}

    def ingest(self):
        """Into the trained collection: alone, and then beside queries. All is removed again."""
        figures, first, second = {}, self.copies("a", 600), self.copies("b", 380)
        with watching(self.stack, figures):
            self.client.add(self.name, first)
        figures["per_second"] = round(len(first) / figures["seconds"], 1)
        figures["core_ms_each"] = round(1000 * sum(figures["core_seconds"].values()) / len(first))
        self.client.wait_until_idle(self.name)

        idle = [self.search(content)[0] for _, content in self.queries[:60]]
        with self.stack.client() as other, ThreadPoolExecutor(1) as pool:
            adding = pool.submit(other.add, self.name, second)
            time.sleep(1)
            busy = [self.search(c)[0] for _, c in self.queries[:60] if not adding.done()]
        self.client.remove(self.name, [image_id for image_id, _ in first + second])
        self.client.wait_until_idle(self.name)
        return {"ingest": figures, "idle_ms": spread(idle), "during_ingest_ms": spread(busy)}

    def add_one(self):
        times = []
        for image_id, content in self.copies("one", 5):
            times.append(milliseconds(self.client.add, self.name, [(image_id, content)])[0])
            self.client.wait_until_idle(self.name)
        self.client.remove(self.name, [image_id for image_id, _ in self.copies("one", 5)])
        return round(statistics.median(times))

    def search_memory(self):
        """For each child: its own memory, the index that it maps, and its share of those pages."""
        found = []
        for process in processes(self.stack, "search")[1:]:
            maps = process.memory_maps()
            index = [each for each in maps if each.path.endswith(".segment")]
            sizes = {
                "own": sum(each.anonymous for each in maps),
                "mapped": sum(each.rss for each in index),
                "share": sum(each.pss for each in index),
            }
            found.append({name: size // MB for name, size in sizes.items()})
        return found

    def large_query(self):
        def enlarged(content):
            image = Image.open(io.BytesIO(content)).resize((4000, 3000), Image.Resampling.BICUBIC)
            # Grain, so that the file is as heavy as a camera's.
            grain = Image.effect_noise(image.size, 64).convert("RGB")
            Image.blend(image, grain, 0.06).save(file := io.BytesIO(), "JPEG", quality=92)
            return file.getvalue()

        small = [content for _, content in self.queries[::25]]
        large = list(map(enlarged, small))
        return {
            "file_mb": round(statistics.mean(map(len, large)) / MB, 1),
            "small_ms": round(np.median([self.search(c)[0] for c in 2 * small]), 1),
            "large_ms": round(np.median([self.search(c)[0] for c in 2 * large]), 1),
        }

    def restart_search(self):
        self.stack.stop("search")
        started = time.perf_counter()
        self.stack.start("search")
        self.stack.wait_until_ready()
        self.search(self.queries[0][1])
        return {"restart_to_answer_seconds": round(time.perf_counter() - started, 1)}
