"""Folders and buckets that are indexed where they lie."""

import os
import shutil
import uuid
from contextlib import suppress

import pytest

from lookalike import LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.deletion.erasure import forget_collection
from lookalike.storage.ledger import Work
from lookalike.storage.recovery.rebuilding import reopen
from lookalike.storage.servers.blobs import Blobs
from tests.api import Api, code, eventually, picture


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture(content) if isinstance(content, int) else content)


def found(client, job):
    """Each change's kind by id, or for a move the id that it left."""
    kinds = ("new", "changed", "moved", "deleted", "kept", "removed", "failed")
    return {each.id: each.was or kind for kind in kinds for each in client.changes(job, kind)}


def refusal(call, *arguments, **options):
    with pytest.raises(LookalikeError) as caught:
        call(*arguments, **options)
    return caught.value.code


@pytest.fixture(scope="module")
def shared_name(client):
    """One collection serves all these tests, so that only one model is learned."""
    name = f"in-place-{uuid.uuid4().hex[:8]}"
    client.add(name, [(f"{seed}.jpg", picture(seed)) for seed in (90, 91)])
    return name


@pytest.fixture
def name(client, shared_name):
    yield shared_name
    for folder in client.folders(shared_name).folders:
        client.remove_folder(shared_name, folder.name)
    client.empty_bin(shared_name)
    assert [image.id for image in client.images(shared_name)] == ["90.jpg", "91.jpg"]


@pytest.fixture
def nas(client, name, tmp_path):
    folder = tmp_path.resolve() / "nas"
    write(folder, {"a.jpg": 0, "b.jpg": 1, "2019/c.jpg": 2, "2019/c.xmp": b"", "@eaDir/t.jpg": 3})
    assert client.add_in_place(name, folder).counts.indexed == 3
    return folder


def test_a_changed_file_comes_back_from_a_rebuild_as_it_is_now(client, store, name, nas):
    write(nas, {"a.jpg": 4})
    client.sync(name)
    collection = find_collection(store, name)
    eventually(lambda: not collection.lane(Work.ERASE).size(store))
    record = collection.state().record
    forget_collection(collection)
    client.wait(reopen(collection, record).id)
    assert client.original(name, "nas/a.jpg") == picture(4)
    assert client.search(name, picture(4)).results[0].id == "nas/a.jpg"


def test_files_are_found_and_served_from_where_they_lie(client, store, name, nas):
    (first, *_) = client.search(name, picture(2)).results
    assert (first.id, first.location) == ("nas/2019/c.jpg", f"{nas}/2019/c.jpg")
    assert client.original(name, first.id) == picture(2)
    stored = store.blobs.walk(f"collections/{store.redis('HGET', 'collections', name)}/images/")
    assert sum(blob.path.endswith(".original") for blob in stored) == 2

    os.utime(nas / "a.jpg", (0, 0))
    assert client.original(name, "nas/a.jpg") == picture(0)
    write(nas, {"a.jpg": picture(0)[::-1]})
    assert refusal(client.original, name, "nas/a.jpg") == "original_changed"
    (nas / "b.jpg").unlink()
    assert refusal(client.original, name, "nas/b.jpg") == "original_missing"


def test_a_sync_follows_every_kind_of_change_and_its_dry_run_lists_them(client, stack, name, nas):
    client.update(name, "nas/2019/c.jpg", label="kept", metadata={"year": 2019})
    write(nas, {"a.jpg": 4, "d.jpg": 5, "damaged.jpg": b"no picture"})
    (nas / "b.jpg").unlink()
    (nas / "2019").rename(nas / "old")
    expected = {
        "nas/a.jpg": "changed",
        "nas/b.jpg": "deleted",
        "nas/d.jpg": "new",
        "nas/damaged.jpg": "new",
        "nas/old/c.jpg": "nas/2019/c.jpg",
    }
    assert (
        "Moved: 1\n  nas/2019/c.jpg -> nas/old/c.jpg" in stack.cli("sync", name, "--dry-run").stdout
    )
    job = client.wait(client.sync(name, wait=False), check=False)
    assert found(client, job) == expected
    assert (job.counts.indexed, job.counts.deleted, job.counts.failed) == (3, 1, 1)
    moved = client.image(name, "nas/old/c.jpg")
    assert (moved.label, moved.metadata) == ("kept", {"year": 2019})
    ids = [image.id for image in client.images(name) if image.location]
    assert ids == ["nas/a.jpg", "nas/d.jpg", "nas/old/c.jpg"]

    # Neither the damaged file nor one with a new time is a change, and each is read only once.
    os.utime(nas / "d.jpg", (0, 0))
    for job in (client.sync(name, dry_run=True), client.sync(name)):
        assert (found(client, job), job.changes.unchanged) == ({}, 4)


def labelled(client, name):
    """Labels each file in place with its id as it is now."""
    ids = [image.id for image in client.images(name) if image.location]
    client.add(name, manifest={image_id: {"label": image_id} for image_id in ids})


def labels(client, name):
    return {image.id: image.label for image in client.images(name) if image.location}


def test_a_file_that_is_overwritten_keeping_its_size_and_time_is_noticed(client, name, nas):
    write(nas, {"a.jpg": picture(0) + b"1"})
    client.sync(name)
    before = (nas / "a.jpg").stat()
    write(nas, {"a.jpg": picture(0) + b"2"})
    os.utime(nas / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert refusal(client.original, name, "nas/a.jpg") == "original_changed"
    assert found(client, client.sync(name)) == {"nas/a.jpg": "changed"}


def test_a_folder_whose_name_is_spelled_anew_is_still_read(client, name, nas):
    folder = (nas / "2019").rename(nas / "caf\u00e9")
    for spelling in ("cafe\u0301", "caf\u00e9"):
        client.sync(name)
        folder = folder.rename(nas / spelling)
        assert found(client, client.sync(name)) == {}
        assert client.original(name, "nas/caf\u00e9/c.jpg") == picture(2)


def test_a_label_follows_a_file_that_is_renamed_and_edited_or_copied_and_deleted(client, name, nas):
    labelled(client, name)
    with (nas / "a.jpg").rename(nas / "edited.jpg").open("ab") as file:
        file.write(b"new camera data")
    shutil.copy(nas / "b.jpg", nas / "copy.jpg")
    client.sync(name)
    client.update(name, "nas/copy.jpg", metadata={"note": "its own"})
    (nas / "b.jpg").unlink()
    write(nas, {"with-its-inode.jpg": 4})
    client.sync(name)
    assert labels(client, name) == {
        "nas/2019/c.jpg": "nas/2019/c.jpg",
        "nas/copy.jpg": "nas/b.jpg",
        "nas/edited.jpg": "nas/a.jpg",
        "nas/with-its-inode.jpg": None,
    }
    assert {item.id for item in client.bin(name)} == {"nas/a.jpg", "nas/b.jpg"}
    client.remove(name, ["nas/edited.jpg", "nas/copy.jpg"])
    assert list(client.bin(name)) == []


def test_erasure_takes_earlier_versions_under_former_ids_and_a_plan_shows_a_displaced_picture(
    client, name, nas
):
    write(nas, {"a.jpg": picture(0) + b"retouched"})
    client.sync(name)
    (nas / "a.jpg").replace(nas / "b.jpg")
    job = client.sync(name)
    assert [each.id for each in client.changes(job, "deleted")] == ["nas/b.jpg"]
    (nas / "b.jpg").rename(nas / "z.jpg")
    client.sync(name)
    assert client.preview_removal(name, filter={"id": "nas/z.jpg"}).binned_ids == ["nas/a.jpg"]
    client.remove(name, "nas/z.jpg")
    assert [item.id for item in client.bin(name)] == ["nas/b.jpg"]


def test_a_file_that_was_renamed_while_in_the_bin_stays_once_it_is_restored(client, name, nas):
    labelled(client, name)
    client.move_to_bin(name, "nas/a.jpg")
    (nas / "a.jpg").rename(nas / "z.jpg")
    client.sync(name)
    client.restore_from_bin(name, "nas/a.jpg")
    for _ in range(2):
        client.sync(name)
        assert (labels(client, name)["nas/z.jpg"], list(client.bin(name))) == ("nas/a.jpg", [])


def test_labels_return_with_a_folder_that_vanished_or_became_a_link(client, name, nas, tmp_path):
    labelled(client, name)
    before, away = labels(client, name), (nas / "2019").rename(tmp_path / "away")
    (nas / "2019").symlink_to(away)
    assert found(client, client.sync(name)) == {"nas/2019/c.jpg": "kept"}
    (nas / "2019").unlink()
    assert client.sync(name).binned == 1
    away.rename(nas / "2019")
    client.sync(name)
    assert (labels(client, name), list(client.bin(name))) == (before, [])


@pytest.mark.parametrize("stray", [{"nohup.out": b"text", "a.zip": b"PK"}, {"stray.jpg": 4}])
def test_a_mount_point_is_away_whatever_lies_in_it(client, name, nas, tmp_path, stray):
    labelled(client, name)
    before, disk = labels(client, name), nas.rename(tmp_path / "disk")
    write(nas, stray)
    for _ in range(2):
        job = client.wait(client.sync(name, wait=False), check=False)
        assert (job.changes.kept, job.binned, job.changes.failed) == (3, 0, 1)
    shutil.rmtree(nas)
    disk.rename(nas)
    client.sync(name)
    assert labels(client, name) == before


def test_a_confirmed_sync_does_no_more_than_its_plan(client, name, nas):
    (nas / "a.jpg").unlink()
    plan = client.sync(name, dry_run=True)
    (nas / "b.jpg").unlink()
    job = client.sync(name, plan=plan)
    outcomes = {i.id: i.error.code if i.error else i.status for i in client.job_items(job)}
    assert outcomes == {"nas/a.jpg": "deleted", "nas/b.jpg": "not_planned"}


def test_a_file_that_was_planned_as_new_takes_no_picture_from_its_id(client, name, nas):
    write(nas, {"new.jpg": 4})
    plan = client.sync(name, dry_run=True)
    (nas / "a.jpg").replace(nas / "new.jpg")
    (item,) = client.job_items(client.sync(name, plan=plan))
    assert (item.id, item.error.code) == ("nas/new.jpg", "not_planned")


def test_a_sync_of_moved_files_gets_on_beside_edits_and_takes_them_along(client, name, nas):
    write(nas, {f"old/{number}.jpg": picture(4) + bytes(number) for number in range(20)})
    client.sync(name)
    (nas / "old").rename(nas / "new")
    job, edits = client.sync(name, wait=False), {}
    for turn in range(600):
        with suppress(LookalikeError):
            client.update(name, f"nas/old/{turn % 20}.jpg", metadata={"turn": turn})
            edits[f"nas/new/{turn % 20}.jpg"] = {"turn": turn}
        if client.job(job).ended:
            break
    assert client.job(job).counts.indexed == 20
    assert edits.items() <= {i.id: i.metadata for i in client.images(name)}.items()


def test_an_unmounted_folder_erases_nothing_and_can_come_back_elsewhere(client, name, nas):
    elsewhere = nas.rename(nas.with_name("nas2"))
    for fault in ("folder_not_found", "folder_empty"):
        job = client.wait(client.sync(name, wait=False), check=False)
        assert (job.changes.kept, job.changes.deleted) == (3, 0)
        assert [item.error.code for item in client.job_items(job, "failed")] == [fault]
        (nas / "mount point").mkdir(parents=True, exist_ok=True)
    assert client.search(name, picture(1)).results[0].id == "nas/b.jpg"

    (elsewhere / "a.jpg").unlink()
    job = client.add_in_place(name, elsewhere, prune=True)
    assert found(client, job) == {"nas/a.jpg": "deleted"}
    assert client.image(name, "nas/b.jpg").location == f"{elsewhere}/b.jpg"
    assert client.original(name, "nas/b.jpg") == picture(1)


def test_a_removed_file_stays_out_even_when_it_moves(client, stack, name, nas):
    client.remove(name, "nas/2019/c.jpg")
    with Api(stack, name) as api:
        api.ok("DELETE", "images/nas/a.jpg")
    (nas / "2019").rename(nas / "old")
    client.sync(name)
    assert found(client, client.sync(name)) == {"nas/a.jpg": "removed", "nas/old/c.jpg": "removed"}
    # Another file takes the name of one, and the other is gone for a while.
    (nas / "a.jpg").rename(nas / "z.jpg")
    write(nas, {"a.jpg": 4})
    shutil.rmtree(nas / "old")
    assert found(client, client.sync(name)) == {"nas/a.jpg": "new", "nas/z.jpg": "removed"}
    write(nas, {"back.jpg": 2})
    assert found(client, client.sync(name)) == {"nas/back.jpg": "removed", "nas/z.jpg": "removed"}
    assert client.sync(name, readmit=True).counts.indexed == 2


def test_a_file_that_was_put_in_the_bin_stays_out_until_it_is_restored(client, name, nas):
    labelled(client, name)
    client.move_to_bin(name, "nas/a.jpg")
    assert found(client, client.sync(name)) == {"nas/a.jpg": "removed"}
    client.restore_from_bin(name, "nas/a.jpg")
    assert found(client, client.sync(name)) == {}
    assert labels(client, name)["nas/a.jpg"] == "nas/a.jpg"


def test_no_folder_is_indexed_twice_and_no_id_is_taken_unasked(client, name, nas, tmp_path):
    assert found(client, client.add_in_place(name, nas / "2019")) == {}
    assert found(client, client.add_in_place(name, nas.parent)) == {}
    client.remove_folder(name, nas.parent.name)
    copy = shutil.copytree(nas, tmp_path / "backup/nas")
    assert refusal(client.add_in_place, name, copy) == "folder_name_taken"
    assert refusal(client.add, name, nas / "2019") == "id_taken"
    job = client.wait(client.add(name, copy, wait=False), check=False)
    assert {item.error.code for item in client.job_items(job, "failed")} == {"id_taken"}

    client.update(name, "nas/a.jpg", label="kept")
    client.add(name, [("nas/a.jpg", picture(0))], replace=True)
    assert client.image(name, "nas/a.jpg").location is None
    assert found(client, client.sync(name, dry_run=True)) == {"nas/a.jpg": "failed"}
    client.add_in_place(name, nas, replace=True)
    image = client.image(name, "nas/a.jpg")
    assert (image.location, image.label) == (f"{nas}/a.jpg", "kept")


def test_one_file_under_two_paths_is_not_its_own_spare(client, name, nas):
    (nas / "twice.jpg").hardlink_to(nas / "a.jpg")
    client.sync(name)
    (group,) = client.duplicates(name)
    assert "the very file to keep" in group.doubts[group.ids[1]]


def test_a_spare_stays_if_the_file_to_keep_has_lost_its_bytes(client, name, nas):
    copies = [("copy of a", picture(0)), ("copy of b", picture(1))]
    client.add(name, copies)
    scan = client.scan_duplicates(name)
    write(nas, {"a.jpg": picture(0)[::-1]})
    job = client.wait(client.resolve_all_duplicates(name, scan, wait=False), check=False)
    outcomes = {i.id: i.error.code if i.error else i.status for i in client.job_items(job)}
    assert outcomes == {"copy of a": "original_changed", "copy of b": "deleted"}
    client.remove(name, dict(copies))


def test_no_link_leads_outside_the_folder(client, name, nas, tmp_path):
    write(tmp_path, {"outside/c.jpg": 2, "outside/secret.jpg": 6})
    (nas / "link.jpg").symlink_to(tmp_path / "outside/secret.jpg")
    (nas / "linked").symlink_to(tmp_path / "outside")
    assert found(client, client.sync(name)) == {}
    shutil.rmtree(nas / "2019")
    (nas / "2019").symlink_to(tmp_path / "outside")
    assert refusal(client.original, name, "nas/2019/c.jpg") == "original_missing"


def test_only_an_admin_of_the_whole_service_registers_a_folder(api, stack, tmp_path):
    for fields in ({"role": "write"}, {"role": "admin", "collection": api.name}):
        with Api(stack, api.name, api.ok("POST", "/v1/keys", json=fields)["key"]) as weak:
            answer = weak.post("sync/folders", json={"location": str(tmp_path)})
            assert code(answer) == (403, "forbidden")
    for location, fault in [
        (str(stack.home / "minio"), "forbidden"),
        ("s3://lookalike/", "forbidden"),
        (str(tmp_path / "none"), "folder_not_found"),
        ("relative/path", "invalid_request"),
    ]:
        assert code(api.post("sync/folders", json={"location": location}))[1] == fault


def test_a_schedule_syncs_by_itself(client, name, nas):
    write(nas, {"later.jpg": 7})
    assert client.schedule_sync(name, 1).every_seconds == 1
    eventually(lambda: "nas/later.jpg" in [image.id for image in client.images(name)])
    client.schedule_sync(name, None)


def test_a_bucket_is_indexed_in_place(client, stack, name, collection):
    bucket = Blobs(stack.settings, collection)
    bucket.create()
    for key, seed in {"scans/a.jpg": 0, "scans/x/b.jpg": 1, "scans2/c.jpg": 2}.items():
        bucket.put(key, picture(seed))
    client.add_in_place(name, f"s3://{collection}/scans", labels_from_folders=True)
    image = client.image(name, "scans/x/b.jpg")
    assert (image.location, image.label) == (f"s3://{collection}/scans/x/b.jpg", "x")
    assert client.original(name, image.id) == picture(1)
    bucket.copy("scans/a.jpg", "scans/z.jpg")
    bucket.remove(["scans/a.jpg"])
    assert found(client, client.sync(name)) == {"scans/z.jpg": "scans/a.jpg"}


def test_a_backup_holds_all_but_the_files_and_restores_without_them(
    client, stack, name, nas, collection, tmp_path
):
    client.remove(name, "nas/b.jpg")
    saved = stack.cli("backup", name, tmp_path / "backup.tar")
    assert "lacks the originals of 2 files" in saved.stdout + saved.stderr
    assert picture(0) not in (tmp_path / "backup.tar").read_bytes()
    with stack.client(client.create_key(role="admin", collection=collection).key) as limited:
        assert refusal(limited.restore, collection, tmp_path / "backup.tar") == "forbidden"

    away = nas.rename(tmp_path / "away")
    client.restore(collection, tmp_path / "backup.tar")
    assert client.search(collection, picture(0)).results[0].id == "nas/a.jpg"
    away.rename(nas)
    assert found(client, client.sync(collection)) == {"nas/b.jpg": "removed"}
    assert client.original(collection, "nas/a.jpg") == picture(0)
