"""Random requests, with the extract pool's work done late and out of order, against a plain model.

The model does each request at once and in full. The service must end up agreeing with it.
No picture comes back after it was replaced: test_nothing_is_lost.py is about its label then.
"""

import io
import json
import random
from dataclasses import dataclass, field, replace
from hashlib import sha256

import pytest

from lookalike.storage import ledger
from lookalike.storage.collections import find_collection
from lookalike.storage.ledger import Work
from lookalike.storage.servers.store import Store
from lookalike_workers.extract import HANDLERS
from lookalike_workers.pool.runner import _run
from tests.api import Api
from tests.faults.traffic import archive, picture
from tests.stack import Stack

STEPS = 70
GOOD, BROKEN = [picture(seed) for seed in range(4)], b"not a picture"
VALUES = {"label": ["cat", "dog", None], "year": ["1999", "2024", None], "note": ["x", "y", None]}


@dataclass(frozen=True)
class Picture:
    content: bytes
    source: str
    fields: dict = field(default_factory=dict)

    def edited(self, row):
        fields = {name: value for name, value in (self.fields | row).items() if value is not None}
        return replace(self, fields=fields)


class Model(dict):
    def __init__(self):
        self.last = {}
        """The bytes that each id has, or had when it was erased."""

    def add(self, image_id, content, source, row):
        old = self.get(image_id)
        if old and old.content == content:
            self[image_id] = old.edited(row)
        elif content != BROKEN and (old is None or old.source == source):
            self[image_id] = Picture(content, source, old.fields if old else {}).edited(row)
            self.last[image_id] = content

    def edit(self, image_id, row):
        if image_id in self:
            self[image_id] = self[image_id].edited(row)


class Pool:
    """The extract pool, run by hand."""

    def __init__(self, store, rng):
        self.store, self.rng, self.held = store, rng, []

    def step(self):
        while len(self.held) < 6 and (lease := ledger.claim(self.store, "extract")):
            self.held.append(lease)
        if self.held:
            lease = self.held.pop(self.rng.randrange(len(self.held)))
            _run(self.store, lease, HANDLERS[lease.lane.kind])


class Run:
    """One history, on ids and values of its own within the shared collection."""

    def __init__(self, api, store, seed):
        self.api, self.rng, self.model = api, random.Random(seed), Model()
        # How often the pool draws depends on timing, which must not change the requests.
        self.pool, self.tag = Pool(store, random.Random(self.rng.random())), f"run{seed}"
        self.stored = find_collection(store, api.name)
        self.ids = [f"{self.tag}/{letter}.jpg" for letter in "abcd"]
        self.jobs, self.log = [], []
        self.busy = set()
        """The ids that an unfinished request is about."""
        self.unsure = set()
        """Those whose fate turns on work that is still to be done, such as decoding."""
        self.failed = set()
        """Those that may hold a broken file or have one in the bin, and so can be deleted."""

    def play(self):
        moves = [self.upload] * 5 + [self.manifest, self.patch] * 2
        moves += [self.delete, self.erase, self.erase_by_filter, self.move, self.cancel]
        for _ in range(STEPS):
            self.rng.choice(moves)()
            self.work()
            if self.rng.random() < 0.1:
                self.settle()
        self.settle()

    def work(self):
        for _ in range(self.rng.choice([0, 0, 0, 1, 4])):
            self.pool.step()

    def settle(self):
        kinds = (Work.EXTRACT, Work.UNPACK, Work.ROWS)
        for job in self.jobs:
            while any(self.stored.lane(kind, job).size(self.pool.store) for kind in kinds):
                self.pool.step()
        while self.pool.held:
            lease = self.pool.held.pop()
            _run(self.pool.store, lease, HANDLERS[lease.lane.kind])
        self.jobs, self.busy, self.unsure = [], set(), set()
        found = {
            image["id"]: (image["sha256"], image["metadata"], image["label"])
            for image in self.api.listing("images")
            if image["id"] in self.ids
        }
        expected = {
            image_id: (
                sha256(each.content).hexdigest(),
                {name: value for name, value in each.fields.items() if name != "label"},
                each.fields.get("label"),
            )
            for image_id, each in self.model.items()
        }
        assert found == expected, "\n".join(map(str, self.log))
        self.log = [{i: (p.content[-4:], p.source, p.fields) for i, p in self.model.items()}]

    def begin(self, ids, *, unsure=False):
        """A file is accepted or refused on arrival, so it cannot wait for what is undecided."""
        if set(ids) & (self.busy if unsure else self.unsure):
            self.settle()
        self.busy |= set(ids)
        self.unsure |= set(ids) if unsure else set()

    def row(self):
        names = self.rng.sample(sorted(VALUES), self.rng.randint(1, 2))
        chosen = {name: self.rng.choice(VALUES[name]) for name in names}
        return {name: value and f"{self.tag}-{value}" for name, value in chosen.items()}

    def content(self, name):
        """That id's bytes again, or new ones. What follows a JPEG's end makes it another file."""
        new = self.rng.choice(GOOD) + self.rng.randbytes(4).hex().encode()
        return self.model.last.get(name, new) if self.rng.random() < 0.35 else new

    def some_ids(self):
        return self.rng.sample(self.ids, self.rng.randint(1, 2))

    def send(self, files=(), rows=None, declared=None, **fields):
        parts = [("images", each) for each in dict(files).items()]
        if rows:
            lines = "\n".join(json.dumps(row | {"id": name}) for name, row in rows.items())
            parts.append(("manifest", ("rows.jsonl", lines.encode())))
        if declared:
            parts.append(("declared", ("declared.json", io.BytesIO(json.dumps(declared).encode()))))
        job = self.api.ok("POST", "images", files=parts or None, data=fields)["id"]
        self.jobs.append(job)
        return job

    def offer(self, files, rows, source):
        """One job, in any of the ways in which files and their rows can come."""
        way = self.rng.choice(["together", "rows first", "files first"])
        packed = self.rng.random() < 0.5
        shown = {name: c[-4:] if c != BROKEN else "broken" for name, c in files.items()}
        self.log.append(("upload", way, packed, shown, rows, source))
        files = archive(files) if packed else files
        if way == "together":
            return self.send(files, rows, source=source)
        first, second = ({"rows": rows}, {"files": files})[:: 1 if way == "rows first" else -1]
        job = self.send(**first, source=source, more=True)
        self.work()
        return self.send(**second, source=source, job=job)

    def upload(self):
        files = {n: self.content(n) if self.rng.random() < 0.9 else BROKEN for n in self.some_ids()}
        rows = {name: self.row() for name in self.some_ids() + self.rng.sample(sorted(files), 1)}
        source = self.rng.choice(["here"] * 5 + ["there"])
        foreign = any(self.model[name].source != "here" for name in files if name in self.model)
        self.begin([*files, *rows], unsure=foreign or source != "here" or BROKEN in files.values())
        self.offer(files, rows, source)
        self.failed |= {n for n, content in files.items() if content == BROKEN or n in self.model}
        for name, content in files.items():
            self.model.add(name, content, source, rows.get(name, {}))
        for name in rows.keys() - files.keys():
            self.model.edit(name, rows[name])

    def cancel(self):
        files = {name: self.content(name) for name in self.some_ids()}
        rows = {name: self.row() for name in files}
        self.begin(files, unsure=True)
        job = self.offer(files, rows, "here")
        self.failed |= files.keys() & self.model.keys()
        self.work()
        self.api.ok("POST", f"/v1/jobs/{job}/cancel")
        while self.stored.lane(Work.EXTRACT, job).size(self.pool.store):
            self.pool.step()
        outcomes = self.api.outcomes({"id": job})
        self.log.append(("cancel", outcomes))
        for name, outcome in outcomes.items():
            if outcome in ("indexed", "updated", "unchanged"):
                self.model.add(name, files[name], "here", rows[name])

    def manifest(self):
        rows = {name: self.row() for name in self.some_ids()}
        self.begin(rows)
        self.log.append(("manifest", rows))
        self.send(rows=rows)
        for name, row in rows.items():
            self.model.edit(name, row)

    def patch(self):
        name, row = self.rng.choice(self.ids), self.row()
        if "year" in row:
            self.begin([name])
        patch = {"metadata": {k: v for k, v in row.items() if k != "label"}}
        patch |= {k: v for k, v in row.items() if k == "label"}
        self.direct("PATCH", name, lambda: self.model.edit(name, row), json=patch)

    def delete(self):
        name = self.rng.choice(self.ids)
        unknown = name in self.failed and name not in self.model
        self.direct("DELETE", name, lambda: self.model.pop(name, None), unknown=unknown)
        if name not in self.busy:
            self.failed.discard(name)

    def direct(self, method, name, effect, *, unknown=False, **options):
        """These answer 404 for a picture that has yet to be unpacked or indexed."""
        status = self.api.request(method, f"images/{name}", **options).status_code
        self.log.append((method, name, options, status))
        assert status in (200, 204, 404)
        agrees = (status == 404) == (name not in self.model)
        assert agrees or unknown or name in self.busy, "\n".join(map(str, self.log))
        if status != 404:
            effect()

    def erase(self):
        ids = self.some_ids()
        self.busy |= set(ids)
        # Until the job has reached it, another source's picture still holds its id.
        self.unsure |= {i for i in ids if i in self.model and self.model[i].source != "here"}
        self.log.append(("erase", ids))
        self.jobs.append(self.api.ok("POST", "deletions", json={"ids": ids})["id"])
        for name in ids:
            self.model.pop(name, None)

    def erase_by_filter(self):
        """A later edit of the field rescues a picture that the job has not reached."""
        year = f"{self.tag}-{self.rng.choice(VALUES['year'][:2])}"
        ids = [name for name, each in self.model.items() if each.fields.get("year") == year]
        self.busy |= set(self.ids)
        self.unsure |= set(ids)
        self.log.append(("erase", year))
        self.jobs.append(self.api.ok("POST", "deletions", json={"filter": {"year": year}})["id"])
        for name in ids:
            del self.model[name]

    def move(self):
        old, new = self.rng.sample(self.ids, 2)
        if old not in self.model or new in self.model:
            return
        self.begin([old, new], unsure=True)
        moved, keep_old = self.model[old], self.rng.random() < 0.3
        self.log.append(("move", old, new, keep_old))
        declared = {"id": new, "sha256": sha256(moved.content).hexdigest(), "moved_from": old}
        self.send(declared=[declared | {"keep_old": keep_old}], source=moved.source)
        self.model[new] = moved if keep_old else self.model.pop(old)
        self.model.last[new] = self.model.last.pop(old)
        self.settle()
        if keep_old:
            # Left as twins, one would take over the other's fields when that is replaced.
            self.direct("DELETE", old, lambda: self.model.pop(old))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with (
        Stack(tmp_path_factory.mktemp("home"), lease_seconds=600) as stack,
        Api(stack, "model") as api,
    ):
        api.add({"first.jpg": GOOD[0]}, b"id,year\nfirst.jpg,long ago\n")
        api.idle()
        for pool in ("extract", "cluster", "train", "search"):
            stack.stop(pool)
        yield api, Store(stack.settings)


@pytest.mark.parametrize("run", range(2))
def test_the_service_agrees_with_a_model_that_does_everything_at_once(shared, run, request):
    Run(*shared, seed=100 * request.config.getoption("fault_seed") + run).play()
