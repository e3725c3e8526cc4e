"""Sidecars on each way in, and what becomes of what they said."""

import io
import shutil
import uuid
import zipfile

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.deletion.erasure import forget_collection
from lookalike.storage.documents import Contents
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import digest, job_key
from lookalike.storage.ledger import Work
from lookalike.storage.recovery.rebuilding import reopen
from lookalike.storage.servers.blobs import Blobs
from tests.api import Api, eventually, picture
from tests.described import captioned, takeout, with_iptc

EIFFEL_TOWER = 48.858, 2.294


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def captions(client, name, folder):
    found = client.images(name, filter={"id": {"prefix": f"{folder}/"}})
    return [image.file.caption for image in found]


def notes(client, job):
    return {item.id: item.note for item in client.job_items(job) if item.note}


@pytest.fixture(scope="module")
def name(client):
    """One collection serves all these tests, each with a folder of its own."""
    name = f"sidecars-{uuid.uuid4().hex[:8]}"
    client.add(name, [(f"{seed}.jpg", picture(seed)) for seed in (90, 91)])
    return name


@pytest.mark.parametrize("way", ["add", "sync"])
def test_a_folders_sidecars_are_followed_without_indexing_again(client, name, tmp_path, way):
    def again():
        return client.add(name, folder) if way == "add" else client.sync(name)

    files = {"a.jpg": picture(0), "A.XMP": captioned("one"), "b.jpg": picture(1)}
    files |= {"c.jpg": picture(2), "c.jpg.json": takeout("three"), "b.jpg.xmp": b"<rdf"}
    folder = write(tmp_path.resolve() / way, files)
    job = client.add(name, folder) if way == "add" else client.add_in_place(name, folder)
    assert (job.counts.indexed, job.counts.skipped, job.counts.failed) == (3, 3, 0)
    assert "b.jpg.xmp was not read" in notes(client, job)[f"{way}/b.jpg"]
    assert captions(client, name, way) == ["one", None, "three"]
    assert again().counts.unchanged == 3

    write(folder, {"A.XMP": captioned("one")[:-20], "c.jpg.json": b""})
    if way == "add":
        assert client.plan_upload(name, [folder], verify=True).updated == []
    assert notes(client, again()).keys() >= {f"{way}/a.jpg", f"{way}/c.jpg"}
    assert captions(client, name, way) == ["one", None, "three"]

    write(folder, {"A.XMP": captioned("uno"), "b.jpg.xmp": captioned("dos")})
    (folder / "c.jpg.json").unlink()
    if way == "sync":
        assert client.sync(name, dry_run=True).changes.changed == 3
    else:
        assert len(client.plan_upload(name, [folder], verify=True).updated) == 3
    job = again()
    assert (job.counts.updated, job.counts.indexed) == (3, 0)
    assert captions(client, name, way) == ["uno", "dos", None]
    client.undo(job)
    assert captions(client, name, way) == ["one", None, "three"]
    assert again().counts.updated == 3
    assert captions(client, name, way) == ["uno", "dos", None]

    (folder / "a.jpg").rename(folder / "z.jpg")
    (folder / "A.XMP").rename(folder / "z.xmp")
    again()
    assert client.image(name, f"{way}/z.jpg").file.caption == "uno"


def test_sidecars_join_their_pictures_anywhere_in_a_job(client, stack, store, name):
    with Api(stack, name) as api:
        first = {"h/a.jpg": picture(3), "h/b.xmp": captioned("before"), "h/c.jpg": picture(5)}
        first |= {"h/c.xmp": captioned("with"), "h/d.jpg": picture(6)}
        job = api.send_files(first, more="true")["id"]
        eventually(lambda: client.job(job).counts.indexed == 3)
        later = {"h/A.jpg.xmp": captioned("after"), "h/b.jpg": picture(4), "h/d.json": b"{"}
        archive = {"h/e(1).jpg": picture(7), "h/e.jpg.supplemental-m(1).json": takeout("zipped")}
        api.send_files(later | {"part.zip": zipped(archive), "h/lone.xmp": captioned("")}, job=job)
        assert client.wait(job).counts.indexed == 5
        assert captions(client, name, "h") == ["after", "before", "with", None, "zipped"]
        assert list(notes(client, job)) == ["h/d.jpg"]
        reasons = {i.id: i.error.message for i in client.job_items(job) if i.error}
        assert [i for i in reasons if "no picture in this job" in reasons[i]] == ["h/lone.xmp"]
        api.add({"h/c.jpg": picture(5)})
        assert client.image(name, "h/c.jpg").file.caption == "with"
    eventually(lambda: not store.redis("EXISTS", job_key(job, "sidecars"), job_key(job, "stems")))


def test_the_parts_of_a_takeout_and_a_single_file_bring_their_sidecars(client, name, tmp_path):
    parts = {
        "1.zip": zipped({"t/a.jpg": picture(8)}),
        "2.zip": zipped({"t/a.jpg.json": takeout("a")}),
    }
    write(tmp_path, parts | {"b.jpg": picture(9), "b.xmp": captioned("b")})
    client.add(name, [tmp_path / "1.zip", tmp_path / "2.zip", ("t/b.jpg", tmp_path / "b.jpg")])
    client.add(name, tmp_path / "1.zip")
    assert captions(client, name, "t") == ["a", "b"]


@pytest.mark.parametrize("way", ["zip", "folder", "place"])
def test_long_names_that_are_cut_alike_keep_their_own_captions(client, name, tmp_path, way):
    start, folder = "x" * 46, f"cut-{way}"
    files = {f"{start} {end}.jpg": picture(30 + ord(end) + len(way) * 3) for end in "ABC"}
    files[f"{start}.json"] = takeout("of A", title=f"{start} A.jpg")
    files[f"{start}(1).json"] = takeout("of B", title=f"{start} B.jpg")
    if way == "zip":
        archive = zipped({f"{folder}/{path}": content for path, content in files.items()})
        client.add(name, write(tmp_path, {"t.zip": archive}) / "t.zip")
    else:
        add = client.add if way == "folder" else client.add_in_place
        add(name, write(tmp_path.resolve() / folder, files))
    assert captions(client, name, folder) == ["of A", "of B", None]


def test_a_bucket_brings_its_sidecars(client, stack, name):
    bucket = Blobs(stack.settings, f"sidecars-{uuid.uuid4().hex[:8]}")
    bucket.create()
    for folder in ("imported", "lying"):
        bucket.put(f"{folder}/a.jpg", picture(len(folder) + 20))
        bucket.put(f"{folder}/a.xmp", captioned(folder))
    client.import_bucket(name, bucket.bucket, "imported")
    client.add_in_place(name, f"s3://{bucket.bucket}/lying")
    assert captions(client, name, "imported") + captions(client, name, "lying") == [
        "imported",
        "lying",
    ]


def test_what_a_sidecar_said_outlives_it(client, store, name, tmp_path):
    files = {"a.jpg": picture(10), "a.jpg.json": takeout("Tower", position=EIFFEL_TOWER)}
    files |= {"b.jpg": picture(11), "b.jpg.json": takeout(seconds=10**9), "c.jpg": picture(12)}
    client.add(name, write(tmp_path / "kept", files))
    shutil.rmtree(tmp_path / "kept")
    own, file = {"id": {"prefix": "kept/"}}, client.image(name, "kept/a.jpg").file
    assert (file.city, file.taken.isoformat()) == ("Paris", "2019-06-29T20:00:00")
    near = {"near": {"latitude": 48.9, "longitude": 2.3, "km": 5}, "file.country": "France"}
    assert [image.id for image in client.images(name, filter=near)] == ["kept/a.jpg"]
    for sort, order in (("file.taken", "bac"), ("-file.taken", "abc")):
        assert "".join(each.id[5] for each in client.images(name, filter=own, sort=sort)) == order

    client.move_to_bin(name, "kept/a.jpg")
    client.restore_from_bin(name, "kept/a.jpg")
    collection = find_collection(store, name)
    eventually(lambda: not collection.lane(Work.ERASE).size(store))
    record = collection.state().record
    forget_collection(collection)
    client.wait(reopen(collection, record).id)
    assert client.image(name, "kept/a.jpg").file == file

    client.export(name, tmp_path / "out", filter=own)
    edited = write(tmp_path / "out/kept", {"b.jpg.xmp": captioned("Edited elsewhere")})
    client.export(name, tmp_path / "out", filter=own)
    assert (edited / "b.jpg.xmp").read_bytes() == captioned("Edited elsewhere")
    client.remove(name, filter=own)
    client.add(name, tmp_path / "out")
    client.backup(name, tmp_path / "backup.tar")
    client.restore(f"{name}-back", tmp_path / "backup.tar")
    assert client.image(f"{name}-back", "kept/a.jpg").file == file


def test_metadata_corrects_what_a_file_says(client, name, tmp_path):
    def found(conditions):
        return [image.id for image in client.images(name, filter=conditions)]

    client.add(name, write(tmp_path / "fix", {"a.jpg": picture(14), "a.json": takeout("Wrong")}))
    correction = {"file.caption": "Aunt Rose", "file.taken": "1975-05-05"}
    client.update(name, "fix/a.jpg", metadata=correction)
    assert found({"file.caption": "Aunt Rose", "file.taken": "1975"}) == ["fix/a.jpg"]
    assert found({"file.caption": "Wrong"}) == []
    client.update(name, "fix/a.jpg", metadata={"file.caption": None})
    assert found({"file.caption": "Wrong"}) == ["fix/a.jpg"]


def test_a_sorted_listing_is_paged(stack, client, name):
    with Api(stack, name) as api:
        sizes = [each["bytes"] for each in api.listing("images", sort="-file.bytes", limit=1)]
    assert sizes == sorted((image.bytes for image in client.images(name)), reverse=True)
    header, first, *_ = stack.cli("images", name, "--sort", "-file.bytes").stdout.splitlines()
    assert (header.split()[-1], first.split()[-1]) == ("file.bytes", str(sizes[0]))


def test_an_earlier_releases_picture_gains_its_caption_once_its_disk_is_back(
    client, store, name, tmp_path
):
    folder = write(tmp_path.resolve() / "old", {"a.jpg": with_iptc(picture(13), [(120, b"Quay")])})
    client.add_in_place(name, folder)
    folder.rename(tmp_path / "away")
    catalog = Catalog(collection := find_collection(store, name))
    (record,) = catalog.peek(["old/a.jpg"])
    details = record.current.details.model_copy(update={"caption": None})
    old = Contents(file_format="JPEG", details=details, parts=(record.current.part(0),))
    store.blobs.put(catalog.place("old/a.jpg").path(record.current.number, "parts"), old.dump())

    def as_migrated(tx):
        catalog.apply(tx, digest("old/a.jpg"), record.but(current=record.current.holding(old)))
        collection.lane(Work.UPGRADE_RECORDS).enqueue(tx)

    store.transact(as_migrated)
    eventually(
        lambda: not any(collection.lane(w).size(store) for w in (Work.UPGRADE_RECORDS, Work.REREAD))
    )
    assert captions(client, name, "old") == [None]
    (tmp_path / "away").rename(folder)
    client.sync(name)
    eventually(lambda: list(client.images(name, filter={"file.caption": "Quay"})))
