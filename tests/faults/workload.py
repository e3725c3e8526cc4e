"""Users who go on writing and searching, whatever happens, and check all that they are told."""

import hashlib
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from lookalike import LookalikeError
from lookalike.schemas import Job
from tests.faults.history import History, check_counts
from tests.faults.shop import Shop
from tests.faults.synced_folder import SyncedFolder
from tests.faults.traffic import Api, archive, picture, pictures, until

ANCHORS = pictures("anchor/", range(8))
"""Never replaced or deleted, so that every query must find them."""

# Few ids and few versions of each, so that requests often meet earlier ones that are still queued.
_WRITERS, _IDS, _VERSIONS = 2, 24, 3
_MOST_JOBS = 12


class Workload:
    def __init__(
        self, api: Api, seed: int, folder: Path | None = None, shop: Shop | None = None
    ) -> None:
        self.api, self.history = api, History()
        self._folders = [SyncedFolder(folder, api, self.history)] if folder else []
        self._shops = [shop] if shop else []
        self.tally: Counter[str] = Counter()
        self._client, self._name, self._seed = api.client, api.collection, seed
        self._edits, self._edited = count(1), dict.fromkeys(ANCHORS, 0)
        self._stop, self._threads = threading.Event(), ThreadPoolExecutor(_WRITERS + 5)

    def __enter__(self) -> Self:
        self.upload(ANCHORS)
        until(self._collect_jobs, "the first model")
        writers = [partial(self._write, writer) for writer in range(_WRITERS)]
        actors = [
            *writers,
            *(each.act for each in [*self._folders, *self._shops]),
            self._curate,
            self._search,
            lambda _: self._collect_jobs(),
        ]
        self._running = [self._threads.submit(self._repeat, *each) for each in enumerate(actors)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._threads.shutdown()
        self.raise_failures()

    def raise_failures(self) -> None:
        for actor in self._running:
            if actor.done():
                actor.result()

    def upload(self, files: Mapping[str, bytes], *, packed: bool = False) -> Job:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        writes = self.history.begin(digests)
        job = self.api.upload(archive(files) if packed else files)
        self.history.acknowledged(job, writes)
        return job

    def check_at_rest(self) -> int:
        """Every job ends, and all views of the collection agree. Gives the number of pictures."""
        for folder in self._folders:
            until(folder.catch_up, "a sync of the last changes")
        self.api.settle()
        until(lambda: all(job.ended for job in self._client.jobs(self._name)), "every job's end")
        until(self._collect_jobs, "the jobs' outcomes")
        for job in self._client.jobs(self._name):
            check_counts(job, list(self._client.job_items(job)))
            assert job.kind != "retrain" or job.status == "succeeded", job
        images, collection = (
            list(self._client.images(self._name)),
            self._client.collection(self._name),
        )
        self.history.check(self.history.moment(), images, at_rest=True)
        for each in [*self._folders, *self._shops]:
            each.check()
        assert self.api.found() == sorted(image.id for image in images)
        assert (collection.images, collection.error) == (len(images), None)
        labels = {group.name: group.images for group in self._client.labels(self._name)}
        assert labels == Counter(image.label for image in images if image.label)
        for image in images:
            original = self._client.original(self._name, image.id)
            assert hashlib.sha256(original).hexdigest() == image.sha256
            assert image.metadata.get("edit", 0) >= self._edited.get(image.id, 0)
        return len(images)

    def _repeat(self, number: int, act: Callable[[random.Random], str | bool]) -> None:
        rng, started = random.Random(f"{self._seed} {number}"), time.monotonic()
        # Users pause longer on a slow machine, where they would starve the background pools.
        while not self._stop.wait(rng.uniform(0.1, 0.6) + min(3 * (time.monotonic() - started), 3)):
            started = time.monotonic()
            try:
                if isinstance(done := act(rng), str):
                    self.tally[done] += 1
            except LookalikeError as error:
                if not error.temporary:
                    raise
                self.tally["refused or unanswered"] += 1

    def _write(self, writer: int, rng: random.Random) -> str | bool:
        if len(self.history.unfinished()) > _MOST_JOBS:
            return False
        numbers = [writer * _IDS + n for n in rng.sample(range(_IDS), rng.randint(1, 6))]
        files = {
            f"{n}.jpg": picture(100 + n * _VERSIONS + rng.randrange(_VERSIONS)) for n in numbers
        }
        (kind,) = rng.choices(["uploads", "archives", "deletes", "deletion jobs"], [5, 2, 2, 1])
        if kind == "deletion jobs":
            writes = self.history.begin(dict.fromkeys(files))
            self.history.acknowledged(self._client.remove(self._name, files, wait=False), writes)
        elif kind == "deletes":
            self._delete(next(iter(files)))
        else:
            if rng.random() < 0.1:
                files[f"broken{rng.getrandbits(32)}.jpg"] = b"This is no picture."
            self.upload(files, packed=kind == "archives")
        return kind

    def _delete(self, image_id: str) -> None:
        writes = self.history.begin({image_id: None})
        try:
            self.api.send("DELETE", f"images/{image_id}")
            self.history.took_effect(writes)
        except LookalikeError as error:
            if error.code != "image_not_found":
                raise
            self.history.withdraw(writes)

    def _curate(self, rng: random.Random) -> str | bool:
        """Edit, and keep the cluster and train pools at work."""
        if rng.random() < 0.7:
            return False
        if rng.random() < 0.3 and not self._client.collection(self._name).learning:
            self._client.retrain(self._name, wait=False)
            return "retrains"
        anchor, edit = rng.choice(list(ANCHORS)), next(self._edits)
        self._client.update(self._name, anchor, label=rng.choice("ab"), metadata={"edit": edit})
        self._edited[anchor] = edit
        return "edits"

    def _search(self, rng: random.Random) -> str:
        anchor, moment = rng.choice(list(ANCHORS)), self.history.moment()
        mode = rng.choice(["similar", "similar", "tfidf", "auto"])
        answer = self._client.search(self._name, ANCHORS[anchor], mode=mode, limit=1000)
        results = answer.results
        if answer.missing_shards:
            self.history.check(moment, results, at_rest=False, whole=False)
            return "searches that lacked a shard"
        # Half a generation would lack pictures, or compare one model's words with another's.
        assert [result.id for result in results[:1]] == [anchor], (mode, results[:3])
        if mode == "similar":
            self.history.check(moment, results, at_rest=False)
        return "searches"

    def _collect_jobs(self) -> bool:
        """True when none is left."""
        for job in map(self._client.job, self.history.unfinished()):
            if job.ended:
                self.history.ended(job, list(self._client.job_items(job)))
        return not self.history.unfinished()
