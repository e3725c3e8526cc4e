"""Adding and syncing. Files are timed until they are searchable, in a trained collection."""

import shutil
from functools import partial
from itertools import islice

from lookalike.sources.in_place import walk_in_place
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import ImageRecord, Origin, Upload
from lookalike.storage.files.stamps import Stamps
from lookalike_cli.output import plural
from tests.benchmarks.speed.features import floors
from tests.benchmarks.speed.features.bench import NAME, Case
from tests.benchmarks.speed.features.samples import KINDS

_SYNCED, _PER_FOLDER = 5000, 200


def new(kind, bench, times, *, in_place=False):
    """They leave again, since a collection that grows by a quarter learns a new model."""

    def remove(way):
        folder = paths[0].parent if way == "client" else copy
        if in_place:
            bench.client.remove_folder(NAME, folder.name)
        else:
            bench.client.remove(NAME, [f"{folder.name}/{path.name}" for path in paths])

    bench.fill()
    title, _, usual, unit = KINDS[kind]
    paths, copy = bench.samples.write(kind, usual * times), bench.samples.new_folder()
    shutil.copytree(paths[0].parent, copy, dirs_exist_ok=True)
    add = bench.client.add_in_place if in_place else bench.client.add
    yield Case(
        f"Add{' in place' * in_place}: {title}",
        plural(usual * times, unit),
        floors.sift(paths),
        lambda: add(NAME, paths[0].parent),
        ["add", NAME, copy, *["--in-place"] * in_place],
        undo=remove,
    )


def again(bench, times):
    paths = sorted((folder := bench.fill(times)).iterdir())
    yield Case(
        "Add again, with nothing changed",
        plural(len(paths), "file"),
        floors.hashing(paths),
        lambda: bench.client.add(NAME, folder),
        ["add", NAME, folder],
        runs=2,
    )


def sync(bench, times):
    """It opens no unchanged file and reads no record, so only their stamps are entered."""
    files, folder = _SYNCED * times, bench.samples.new_folder()
    bench.client.add_in_place("archive", folder)
    for number in range(files):
        event = folder / str(2000 + number // 5000) / f"event {number // _PER_FOLDER}"
        if number % _PER_FOLDER == 0:
            event.mkdir(parents=True)
        (event / f"IMG_{number:06}.jpg").write_bytes(b"%d" % number)
    _enter_stamps(find_collection(bench.store, "archive"), folder)

    def run():
        job = bench.client.sync("archive")
        assert job.changes.unchanged == job.counts.total == files, job

    title, size = "Sync, with nothing changed", plural(files, "file")
    yield Case(title, size, floors.walk(folder), run, ["sync", "archive"], runs=2)
    bench.client.delete_collection("archive")


def _enter_stamps(collection, folder):
    def enter(files, tx):
        for file in files:
            origin = Origin.of(folder.name, "", file.stamp, "")
            upload = Upload(number=1, sent=1, job="", sha256="", bytes=file.size, origin=origin)
            Stamps(collection).update(tx, ImageRecord(), ImageRecord(id=file.id, current=upload))

    listed = walk_in_place().files(str(folder), f"{folder.name}/")
    while files := list(islice(listed, 1000)):
        collection.store.transact(partial(enter, files))


FEATURES = {
    **{f"add-{kind}": partial(new, kind) for kind in KINDS},
    "add-in-place": partial(new, "224", in_place=True),
    "sync": sync,
}
