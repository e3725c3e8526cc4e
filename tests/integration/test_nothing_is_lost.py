"""Random disk changes, syncs, prunes, uploads, manifests, resolves and undos.

After each, every pair of bytes and label is still alive or in the bin, unless a user erased or
changed it, and no label has gone to another picture while its own was there to be found.
"""

import random
import shutil
from collections import Counter
from hashlib import sha256
from itertools import count
from typing import NamedTuple

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.deletion.erasure import forget_collection
from lookalike.storage.recovery.rebuilding import reopen
from tests.api import Api, picture

STEPS = 14
NAMES = [f"{folder}{number}.jpg" for folder in ("", "a/") for number in range(1, 5)]


class Held(NamedTuple):
    sha256: str
    label: str | None


class Folder:
    """Files on a disk, and one way of bringing them into the collection."""

    def __init__(self, path, run):
        self.path, self.run, self.prefix = path, run, f"{path.name}/"
        self.outside = []
        """The bytes of files that have left, and may come back."""
        for name in NAMES[1::2] + NAMES[:1]:
            self.write(name, run.fresh())

    def files(self):
        found = sorted(self.path.rglob("*.jpg"))
        return {str(path.relative_to(self.path)): path.read_bytes() for path in found}

    def write(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)

    def rename(self, old, new):
        (self.path / new).parent.mkdir(exist_ok=True)
        (self.path / old).rename(self.path / new)

    def change(self):
        rng, files = self.run.rng, self.files()
        free, (one, other) = [n for n in NAMES if n not in files], rng.sample(sorted(files), 2)
        target = rng.choice(free or [other])
        kinds = ["swap", "shift", "rename", "succeed", "copy", "overwrite", "leave", "return"]
        kind = rng.choice(kinds if len(files) > 3 else ["copy", "return"])
        self.run.log.append((kind, one, other, target))
        if kind == "swap":
            for old, new in (one, "aside"), (other, one), ("aside", other):
                self.rename(old, new)
        elif kind == "shift" and free:
            names = sorted(files)
            for old, new in zip(names, [target, *names], strict=False):
                self.rename(old, new)
        elif kind in ("rename", "succeed") and free:
            self.rename(one, target)
            if kind == "succeed":
                self.write(one, self.run.fresh())
        elif kind == "copy":
            self.write(target, files[one])
        elif kind in ("overwrite", "leave"):
            self.outside.append(files[one])
            self.write(one, self.run.fresh()) if kind == "overwrite" else (self.path / one).unlink()
        elif kind == "return":
            self.write(target, self.outside.pop() if self.outside else self.run.fresh())


class InPlace(Folder):
    def bring_in(self):
        return self.run.client.add_in_place(self.run.name, self.path, prune=True, wait=False)


class Uploaded(Folder):
    def bring_in(self):
        client, name = self.run.client, self.run.name
        plan = client.plan_upload(name, [self.path], prune=self.run.rng.random() < 0.7)
        return client.add(name, self.path, plan=plan, wait=False)


class Posted(Folder):
    """Sent whole over HTTP, by a sender that says nothing of what has moved."""

    def bring_in(self):
        files = [(self.prefix + name, content) for name, content in self.files().items()]
        self.run.rng.shuffle(files)
        return self.run.api.send_files(files, source=self.prefix)["id"]


class Run:
    def __init__(self, client, api, kind, path, seed):
        self.client, self.api, self.name, self.rng = client, api, api.name, random.Random(seed)
        self.numbers, self.log, self.jobs, self.removed = count(), [], [], set()
        self.seed, self.folder = seed, None
        self.folder = kind(path, self)

    def fresh(self):
        # What follows a JPEG's end makes it another file, and is quicker than drawing one.
        number = next(self.numbers)
        return picture(number % 7, (96, 72)) + f"{self.seed} {number}".encode() * (number % 3 + 1)

    def state(self):
        """What is alive by id, and what is in the bin."""
        images = self.client.images(self.name)
        prefix = self.folder.prefix
        alive = {i.id: Held(i.sha256, i.label) for i in images if i.id.startswith(prefix)}
        binned = [i for i in self.client.bin(self.name) if i.id.startswith(prefix)]
        return alive, [Held(i.sha256, i.label) for i in binned]

    def play(self):
        self.client.wait(self.folder.bring_in())
        self.manifest(everything=True)
        moves = [self.follow] * 6 + [self.manifest, self.patch, self.undo, self.restore]
        moves += [self.remove, self.resolve, self.unmount, self.empty]
        for _ in range(STEPS):
            alive, binned = self.state()
            self.log.append(("state", {i: (h.sha256[:4], h.label) for i, h in alive.items()}))
            move = self.rng.choice(moves if alive else [self.follow])
            self.log.append(move.__name__)
            given_up = move() or set()
            now_alive, now_binned = self.state()
            after = {*now_alive.values(), *now_binned}
            for held in {*alive.values(), *binned} - given_up:
                same_bytes = any(each.sha256 == held.sha256 for each in after)
                self.check(held in after or (same_bytes and not held.label), "lost", held)

    def check(self, condition, *what):
        assert condition, "\n".join(map(str, [*self.log, self.state(), what]))

    def finish(self, job, before):
        """Now and then a job is undone at once, which must give what was there before it."""
        job = self.client.wait(job, check=False)
        faults = {item.error.code for item in self.client.job_items(job, "failed")}
        self.check(faults <= {"folder_empty"}, faults)
        self.jobs.append(job)
        done = self.state()[0]
        if self.rng.random() < 0.3:
            self.log.append("undone at once, and done again")
            undoing = self.client.undo(job)
            self.check(self.state()[0] == before, "undo", before)
            self.jobs.append(self.client.undo(undoing))
            self.check(self.state()[0] == done, "redo", done)
        return done

    def follow(self):
        for _ in range(self.rng.randint(1, 3)):
            self.folder.change()
        before, binned = self.state()
        after = self.finish(self.folder.bring_in(), before)
        files = self.folder.files().items()
        there = {self.folder.prefix + n: sha256(content).hexdigest() for n, content in files}
        known = [*before.values(), *binned]
        on_disk, times_known = Counter(there.values()), Counter(each.sha256 for each in known)
        for image_id, content in there.items():
            if content in self.removed:
                was_alive = any(each.sha256 == content for each in known)
                self.check(was_alive or image_id not in after, "came back", image_id)
            elif image_id in after or not self.removed:
                self.check(after[image_id].sha256 == content, "other bytes", image_id)
        for held in known:
            if not (held.label and on_disk[held.sha256] == times_known[held.sha256] == 1):
                continue
            if held.sha256 in self.removed:
                continue
            holders = {each for each in after.values() if each.label == held.label}
            new = holders - set(known)
            self.check(held in holders and not new, "the label did not follow", held)

    def manifest(self, everything=False):
        alive = self.state()[0]
        ids = sorted(alive) if everything else self.rng.sample(sorted(alive), min(2, len(alive)))
        rows = {image_id: {"label": f"label {next(self.numbers)}"} for image_id in ids}
        self.finish(self.client.add(self.name, manifest=rows, wait=False), alive)
        return {alive[image_id] for image_id in ids}

    def patch(self):
        image_id, held = self.rng.choice(sorted(self.state()[0].items()))
        self.client.update(self.name, image_id, label=f"by hand {next(self.numbers)}")
        return {held}

    def undo(self):
        """An earlier job's labels may go. A label that was set by hand stays, alive."""
        job, alive = self.rng.choice(self.jobs), self.state()[0]
        undoing = self.client.undo(job)
        edited = {item.id for item in self.client.job_items(job, "updated")}
        self.jobs.append(undoing)
        return {h for i, h in alive.items() if i in edited and "by hand" not in (h.label or "")}

    def restore(self):
        items = [
            item for item in self.client.bin(self.name) if item.id.startswith(self.folder.prefix)
        ]
        if items:
            item, before = self.rng.choice(items), self.state()[0]
            job = self.client.restore_from_bin(self.name, versions=[item.version], wait=False)
            self.check(self.finish(job, before)[item.id] == (item.sha256, item.label), item)

    def remove(self):
        image_id, held = self.rng.choice(sorted(self.state()[0].items()))
        versions = [Held(i.sha256, i.label) for i in self.client.bin(self.name) if i.id == image_id]
        self.api.ok("DELETE", f"images/{image_id}")
        self.check(all(item.id != image_id for item in self.client.bin(self.name)), "kept")
        if isinstance(self.folder, InPlace):
            self.removed.add(held.sha256)
        return {held, *versions}

    def unmount(self):
        """The disk is away, and a stray file lies in its place."""
        path, before = self.folder.path, self.state()[0]
        disk = path.rename(path.with_name("away"))
        self.folder.write("stray.jpg", self.fresh())
        self.client.wait(self.folder.bring_in(), check=False)
        stray = f"{self.folder.prefix}stray.jpg"
        self.check(self.state()[0].items() >= before.items(), "unmounted", before)
        self.api.ok("DELETE", f"images/{stray}")
        shutil.rmtree(path)
        disk.rename(path)

    def empty(self):
        alive, binned = self.state()
        self.client.empty_bin(self.name)
        self.check(self.state() == (alive, []), "emptied")
        return set(binned) - set(alive.values())

    def resolve(self):
        scan = self.client.scan_duplicates(self.name)
        before = self.state()[0]
        self.finish(self.client.resolve_all_duplicates(self.name, scan, wait=False), before)


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, "nothing-is-lost") as connected:
        connected.add({"first.jpg": picture(100)})
        yield connected


@pytest.mark.parametrize("kind", [InPlace, Uploaded, Posted])
def test_each_label_stays_with_its_bytes(client, api, kind, tmp_path, request):
    seed = f"{request.config.getoption('seed')} {kind.__name__}"
    Run(client, api, kind, tmp_path.resolve() / kind.__name__, seed).play()


def test_a_rebuild_finds_all_that_again(client, api, store):
    def everything():
        images = [(each.id, each.sha256, each.label) for each in client.images(api.name)]
        return images, list(client.bin(api.name))

    api.add({"first.jpg": picture(101)}, b"id,label\nfirst.jpg,second\n")
    before, collection = everything(), find_collection(store, api.name)
    record = collection.state().record
    forget_collection(collection)
    client.wait(reopen(collection, record).id)
    assert before[1]
    assert everything() == before
