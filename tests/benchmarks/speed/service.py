"""Lookalike's side of the benchmark. Everything that is timed goes through the gateway."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import numpy as np
import psutil

from lookalike import LookalikeError
from tests.api import eventually

NAME = "speed"
_CLIENTS = 8
_REST_SECONDS = 120


def milliseconds(action, *arguments, **options):
    started = time.perf_counter()
    result = action(*arguments, **options)
    return 1000 * (time.perf_counter() - started), result


def in_turns(actions, inputs):
    """Each action's median milliseconds. They take turns, so that all meet the same machine."""
    return np.median([[milliseconds(action, each)[0] for action in actions] for each in inputs], 0)


def redis_bytes(store):
    lines = store.redis("INFO", "memory").split()
    return next(int(line.split(":")[1]) for line in lines if line.startswith("used_memory:"))


class Bench:
    """One collection, in a stack that has nothing else to do."""

    def __init__(self, stack, client, photos):
        self.stack, self.client = stack, client
        self.search, self._numbers = partial(client.search, NAME), count()
        # Numbers for ids and a shuffled order, so that the service learns nothing of the groups.
        self.photos = [photos[n] for n in np.random.default_rng(0).permutation(len(photos))]

    def files(self, prefix, amount):
        return [(f"{prefix}{n}", path.read_bytes()) for n, path in enumerate(self.photos[:amount])]

    def warm_up(self):
        """A first collection fetches the model, and compiles what each process needs."""
        self.client.add("warm-up", self.files("", 40))
        self.client.wait_until_idle("warm-up")
        self.client.delete_collection("warm-up")

    def first_rate(self):
        """Pictures a second, until all is learned and the collection is idle."""
        files, started = self.files("", len(self.photos)), time.perf_counter()
        self.client.add(NAME, files)
        self.client.wait_until_idle(NAME)
        return len(files) / (time.perf_counter() - started)

    def first_rate_and_share(self, text):
        """Also the share of the job that has passed when a text first finds a picture."""

        def finds():
            with suppress(LookalikeError):
                return self.search(text=text).results

        with ThreadPoolExecutor(1) as pool:
            rate = pool.submit(self.first_rate)
            waited, _ = milliseconds(eventually, finds)
        job = min(self.client.jobs(NAME), key=lambda job: job.created_at)
        return rate.result(), waited / 1000 / (job.finished_at - job.created_at).total_seconds()

    def at_rest(self):
        """After two idle minutes: the stack's megabytes (PSS), and its share of a core."""
        time.sleep(_REST_SECONDS)
        parts = list(map(psutil.Process, self.stack.pids()))
        before = sum(sum(part.cpu_times()[:2]) for part in parts)
        time.sleep(_REST_SECONDS / 4)
        spent = sum(sum(part.cpu_times()[:2]) for part in parts) - before
        return sum(part.memory_full_info().pss for part in parts) / 2**20, 4 * spent / _REST_SECONDS

    def rates(self, paths):
        """Files a second: until they are searchable, and until the collection is idle."""
        files = [(f"later/{next(self._numbers)}", path.read_bytes()) for path in paths]
        searchable, _ = milliseconds(self.client.add, NAME, files)
        rest, _ = milliseconds(self.client.wait_until_idle, NAME)
        return 1000 * len(files) / searchable, 1000 * len(files) / (searchable + rest)

    @contextmanager
    def extracting_on_one_core(self):
        cores = psutil.Process().cpu_affinity()
        for pid in self.stack.pids("extract"):
            psutil.Process(pid).cpu_affinity(cores[:1])
        yield
        for pid in self.stack.pids("extract"):
            for thread in psutil.Process(pid).threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)

    def right_of_4(self, queries):
        def right(query):
            found = self.search(query.read_bytes()).results[:4]
            return sum(self.photos[int(each.id)].parent.name == query.parent.name for each in found)

        return np.mean(list(map(right, queries)))

    def crowd_rate(self, queries, search):
        """Queries a second, from several clients at once."""
        with ThreadPoolExecutor(_CLIENTS) as pool:
            took, _ = milliseconds(lambda: list(pool.map(search, queries)))
        return 1000 * len(queries) / took

    def during_ingest(self, queries, amount):
        """The milliseconds of queries at rest, and of those beside a bulk ingest."""
        quiet, busy = [milliseconds(self.search, each)[0] for each in queries], []
        with self.stack.client() as other, ThreadPoolExecutor(1) as pool:
            adding = pool.submit(other.add, NAME, self.files("bulk/", amount))
            while not adding.done():
                busy.append(milliseconds(self.search, queries[len(busy) % len(queries)])[0])
                time.sleep(0.1)
        adding.result()
        return quiet, busy
