"""Keeping a collection: listing, editing, deleting, taking it out and bringing it back."""

import json
import tarfile
from contextlib import suppress
from itertools import count

from lookalike import LookalikeError
from lookalike.storage.layout import collection_path, digest
from lookalike_cli.output import plural
from tests.benchmarks.speed.features import floors
from tests.benchmarks.speed.features.bench import FILES, NAME, Case, among

_RECORD = bytes(600)


def listing(bench, times):
    bench.fill(times)
    size, floor = _size(times), floors.records(bench.collection)
    images, vectors = bench.client.images, bench.client.vectors
    yield Case("List", size, floor, lambda: list(images(NAME)), ["images", NAME], runs=3)
    yield Case("List the vectors", size, floor, lambda: list(vectors(NAME)), runs=3)


def export(bench, times):
    bench.fill(times)
    originals = [path for path in _objects(bench) if path.endswith(".original")]
    folder = bench.samples.new_folder
    yield Case(
        "Export",
        _size(times),
        floors.downloads(bench.store.blobs, originals, folder()),
        lambda: bench.client.export(NAME, folder()),
        ["export", NAME, folder()],
    )


def backup(bench, times):
    bench.fill(times)
    folder = bench.samples.new_folder()
    yield Case(
        "Backup",
        _size(times),
        floors.gets(bench.store.blobs, collection_path(bench.collection.uid), _is_backed_up),
        lambda: bench.client.backup(NAME, folder / "client.tar"),
        ["backup", NAME, folder / "command.tar"],
    )


def restore(bench, times):
    def make_room():
        with suppress(LookalikeError):
            bench.client.delete_collection("restored")

    bench.fill(times)
    bench.client.backup(NAME, file := bench.samples.new_folder() / "backup.tar")
    with tarfile.open(file) as archive:
        objects = {member.name: archive.extractfile(member).read() for member in archive}
    yield Case(
        "Restore",
        _size(times),
        floors.puts(bench.store.settings, objects),
        lambda: bench.client.restore("restored", file),
        ["restore", "restored", file],
        make_room,
    )
    make_room()


def rebuild(bench, times):
    def is_read(path):
        return _is_backed_up(path) and not path.endswith(".original")

    bench.fill(times)
    yield Case(
        "Rebuild an empty Redis",
        _size(times),
        floors.gets(bench.store.blobs, collection_path(bench.collection.uid), is_read),
        bench.client.rebuild,
        ["rebuild"],
        lambda: bench.store.redis("FLUSHALL"),
    )


def edit(bench, times):
    def write_manifest():
        price = next(prices)
        manifest.write_text("\n".join(json.dumps({"id": each, "price": price}) for each in ids))

    bench.fill(times)
    ids, prices = [image.id for image in bench.client.images(NAME)], count()
    manifest = bench.samples.new_folder() / "prices.jsonl"
    yield Case(
        "Edit one record",
        among(times),
        record_puts(bench, ids[:1]),
        lambda: bench.client.update(NAME, ids[0], metadata={"price": next(prices)}),
        runs=20,
    )
    yield Case(
        "Edit by a manifest",
        plural(len(ids), "row"),
        record_puts(bench, ids),
        lambda: bench.client.add(NAME, manifest=manifest),
        ["add", NAME, "--manifest", manifest],
        write_manifest,
    )


def delete(bench, times):
    """Until they are out of every store."""
    bench.fill(times)
    ids, share = [image.id for image in bench.client.images(NAME)], FILES * times // 20
    yield Case(
        "Delete",
        f"{share} of {_size(times)}",
        record_puts(bench, ids[:share], erasing=True),
        lambda: bench.client.remove(NAME, ids[:share]),
        ["remove", NAME, *ids[share : 2 * share]],
    )


def _size(times):
    return plural(FILES * times, "file")


def _objects(bench):
    return [blob.path for blob in bench.store.blobs.walk(collection_path(bench.collection.uid))]


def _is_backed_up(path):
    return not path.endswith(".columns")


def record_puts(bench, ids, *, erasing=False):
    objects = {f"{digest(image_id)}/record": _RECORD for image_id in ids}
    return floors.puts(bench.store.settings, objects, erasing=erasing)


FEATURES = {
    "list": listing,
    "export": export,
    "backup": backup,
    "restore": restore,
    "rebuild": rebuild,
    "edit": edit,
    "delete": delete,
}
