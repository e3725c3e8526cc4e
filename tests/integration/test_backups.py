"""A backup is whole or it says so, and no one record or picture stands in its way."""

import io
import json
import subprocess
import tarfile

import httpx
import pytest

from lookalike import Client, LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import digest
from tests.api import Api, code, picture, pictures
from tests.archives import tarred, zipped


@pytest.fixture(scope="module")
def source(stack):
    with Api(stack, "backed-up") as connected:
        connected.add(pictures(range(3)), b"id,label\n0.jpg,cat\n")
        connected.idle()
        yield connected


@pytest.fixture(scope="module")
def backup(source):
    return source.get("backup").content


def members(backup):
    with tarfile.open(fileobj=io.BytesIO(backup)) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


def test_a_backup_that_is_cut_changed_foreign_or_newer_is_refused(api, backup):
    whole = members(backup)
    original = next(name for name in whole if name.endswith(".original"))
    for content in (
        b"",
        backup[: len(backup) // 2],
        backup[:-2048],
        tarred(whole | {original: b"changed"}),
        tarred({name: whole[name] for name in whole if name != original}),
        tarred({name: whole[name] for name in whole if name != "SHA256SUMS"}),
        tarred({"collection.json": whole["collection.json"], "../keys/x": b"", "end": b""}),
    ):
        assert code(api.post("restore", content=content)) == (400, "invalid_backup")
    newer = json.dumps(json.loads(whole["collection.json"]) | {"format": 99}).encode()
    answer = api.post("restore", content=tarred({"collection.json": newer}))
    assert code(answer) == (409, "newer_format")
    assert api.get("").status_code == 404


def test_a_backup_is_checked_before_it_takes_its_name(backup, tmp_path, monkeypatch):
    def fetching(content):
        client = Client("http://127.0.0.1:1", "key")
        answer = httpx.Response(200, content=content)
        monkeypatch.setattr(client._connection, "send", lambda *_, **__: answer)
        return client

    file = tmp_path / "photos.tar"
    assert fetching(backup).backup("photos", file).images == 3
    with pytest.raises(LookalikeError, match="exists"):
        fetching(backup).backup("photos", file)
    with pytest.raises(LookalikeError, match="not a whole"):
        fetching(backup[: len(backup) // 2]).backup("photos", file, overwrite=True)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], backup)
    subprocess.run(["tar", "xf", file], cwd=tmp_path, check=True)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=tmp_path, check=True)


def test_what_cannot_be_read_is_reported_and_passed_over(api, stack, store, backup, tmp_path):
    # As format 1 wrote them: no list, and metadata too deep to parse.
    old = {name: content for name, content in members(backup).items() if name != "SHA256SUMS"}
    deep, broken = (
        next(name for name in old if digest(image_id) in name and name.endswith(".record"))
        for image_id in ("0.jpg", "1.jpg")
    )
    nest = "[" * 198 + "]" * 198
    old[deep] = old[deep].replace(b'"metadata":{}', f'"metadata":{{"a":{nest}}}'.encode())
    job = api.wait(api.ok("POST", "restore", content=tarred(old | {broken: b"{", "end": b""})))
    assert sorted(api.outcomes(job).values()) == ["indexed", "indexed", "unreadable_record"]
    assert (api.ids(), api.image("0.jpg")["metadata"]) == (["0.jpg", "2.jpg"], {"a": nest})
    assert api.found(picture(0), mode="match") == ["0.jpg"]

    catalog = Catalog(find_collection(store, api.name))
    number = catalog.current("2.jpg").number
    store.blobs.put(catalog.place("2.jpg").path(number, "original"), b"rotten")
    good = tmp_path / "good.tar"
    good.write_bytes(backup)
    with stack.client() as client, pytest.raises(LookalikeError, match=r"2\.jpg: Its original is"):
        client.backup(api.name, good, overwrite=True)
    (rest,) = tmp_path.glob("*.incomplete")
    assert good.read_bytes() == backup
    assert picture(0) in members(rest.read_bytes()).values()


def test_a_backup_carries_what_is_still_queued(api, source, stack):
    stack.stop("extract")
    try:
        source.send_files({"more.zip": zipped(pictures([3]))}, b"id,label\n3.jpg,dog\n")
        backup = source.get("backup").content
    finally:
        stack.start("extract")
    api.ok("POST", "restore", content=backup)
    assert api.idle()["images"] == 4
    assert [image["label"] for image in api.listing("images")] == ["cat", None, None, "dog"]


def test_files_in_place_come_back_without_their_originals_and_sync_as_before(
    client, collection, backup, tmp_path
):
    (nas := tmp_path.resolve() / "nas").mkdir()
    for name, content in pictures([4, 5, 6]).items():
        (nas / name).write_bytes(content)
    (file := tmp_path / "backup.tar").write_bytes(backup)
    client.restore(collection, file)
    client.add_in_place(collection, nas)
    client.update(collection, "nas/4.jpg", label="dog")
    client.remove(collection, "nas/6.jpg")
    summary = client.backup(collection, file, overwrite=True)
    assert (summary.images, summary.in_place) == (5, 2)
    assert picture(4) not in members(file.read_bytes()).values()

    # The backup holds all that a search needs, so the disk may be away.
    away, copy = nas.rename(tmp_path / "away"), f"{collection}-copy"
    client.restore(copy, file)
    best = client.search(copy, picture(4)).results[0]
    assert (best.id, best.label, best.location) == ("nas/4.jpg", "dog", f"{nas}/4.jpg")
    away.rename(nas)
    assert client.original(copy, "nas/5.jpg") == picture(5)
    (nas / "7.jpg").write_bytes(picture(7))
    changes = client.sync(copy).changes.model_dump(exclude_defaults=True)
    assert changes == {"new": 1, "unchanged": 2, "removed": 1}


def test_a_retraining_remakes_damaged_features_and_passes_over_a_lost_picture(api, store, backup):
    api.ok("POST", "restore", content=backup)
    api.idle()
    catalog = Catalog(find_collection(store, api.name))
    for image_id in ("0.jpg", "1.jpg"):
        for blob in store.blobs.walk(catalog.place(image_id).prefix):
            if "features" in blob.path:
                store.blobs.put(blob.path, b"rotten")
            elif blob.path.endswith("original") and image_id == "1.jpg":
                store.blobs.remove([blob.path])
    job = api.wait(api.ok("POST", "retrain"))
    assert (job["status"], api.outcomes(job)) == ("partial", {"1.jpg": "object_missing"})
    assert api.idle()["error"] is None
    assert api.found(picture(0), mode="match") == ["0.jpg"]
