"""The bin, and undoing jobs. Only a request that asks for erasure erases."""

import uuid
from datetime import timedelta

import pytest

from lookalike.storage import ledger
from lookalike.storage.collections import CollectionStore, find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import collection_path, plan_path
from lookalike.storage.ledger import Work
from lookalike.storage.servers.store import Store
from lookalike_workers.upkeep import housekeeping
from tests.api import Api, code, eventually, picture
from tests.objects import stored_objects


@pytest.fixture(scope="module")
def shared(stack):
    """One collection serves all these tests, so that only one model is learned."""
    with Api(stack, f"bin-{uuid.uuid4().hex[:8]}") as connected:
        connected.add({"first": picture(90)}, b"id,year\nfirst,1999\n")
        yield connected


@pytest.fixture
def api(shared, client):
    client.empty_bin(shared.name)
    return shared


def binned(client, api):
    return [(item.id, item.reason, item.label) for item in client.bin(api.name)]


def traces(store, api, *words):
    """The objects and the Redis hashes that hold any of these."""
    stored = find_collection(store, api.name)
    found = stored_objects(store, collection_path(stored.uid, "images"))
    found |= {
        key: str(store.redis("HVALS", stored.key(key))).encode() for key in ("records", "bin")
    }
    return [name for name, content in found.items() if any(word in content for word in words)]


def test_a_replaced_picture_is_hidden_and_comes_back_without_extraction(api, client, store):
    api.add({"a": picture(0)}, b"id,label\na,first\n")
    stored = find_collection(store, api.name)
    for blob in store.blobs.walk(Catalog(stored).place("a").prefix):
        if blob.path.endswith(".thumbnail"):
            store.blobs.put(blob.path, store.blobs.get(blob.path) + b"made once")
    job = api.add({"a": picture(1)}, b"id,label\na,second\n")
    (item,) = client.bin(api.name)
    assert (item.id, item.reason, item.label, item.job) == ("a", "replaced", "first", job["id"])
    assert api.get(f"bin/{item.version}/thumbnail").content.endswith(b"made once")
    assert code(api.get("bin/0/thumbnail")) == (404, "image_not_found")
    assert item.expires_at - item.left_at == timedelta(days=30)
    assert (job["binned"], client.bin_size(api.name)) == (1, (1, len(picture(0))))
    assert api.found(picture(0), mode="match") == []

    client.restore_from_bin(api.name, "a")
    assert (api.image("a")["label"], api.get("originals/a").content) == ("first", picture(0))
    assert api.get("thumbnails/a").content.endswith(b"made once")
    assert api.found(picture(0), mode="match") == ["a"]
    assert binned(client, api) == [("a", "replaced", "second")]
    assert code(api.post("bin/restore", json={"ids": ["first"]})) == (404, "image_not_found")


def test_erasing_by_id_or_by_filter_takes_the_bin_too_and_no_undo_brings_it_back(
    api, client, store
):
    rows = b"id,owner\nb,secret-ann\nc,secret-bob\nd,secret-bob\n"
    api.add({"b": picture(2), "c": picture(3), "d": picture(4)}, rows)
    replacing = api.add({"b": picture(5), "c": picture(6)}, b"id,owner\nb,\nc,\n")
    client.move_to_bin(api.name, "d")
    # No living picture has the field any more.
    preview = client.preview_removal(api.name, filter={"owner": "secret-bob"})
    assert (preview.images, preview.binned) == (0, 2)
    erasing = client.remove(api.name, filter={"owner": "secret-bob"})
    assert binned(client, api) == [("b", "replaced", None)]
    client.remove(api.name, "b")
    assert not traces(store, api, b"secret-", *map(picture, (2, 3, 4, 5)))

    undoing = client.undo(replacing["id"])
    assert api.outcomes({"id": undoing.id}) == {"b": "changed_since", "c": "changed_since"}
    assert api.get("originals/c").content == picture(6)
    assert code(api.post(f"/v1/jobs/{erasing.id}/undo")) == (409, "not_undoable")


def test_emptying_erases_what_the_bin_holds_and_nothing_else(api, client, stack, store):
    api.add({"e": picture(7), "f": picture(8)}, b"id,label\ne,secret-e\n")
    stack.cli("bin", api.name, "--add", "e")
    assert "secret-e" in stack.cli("bin", api.name, "--csv").stdout
    assert "1 deleted" in stack.cli("bin", api.name, "--empty").stdout
    assert not traces(store, api, b"secret-e", picture(7))
    assert (client.bin_size(api.name), api.get("originals/f").content) == ((0, 0), picture(8))


def test_emptying_spares_what_came_after_the_bin_was_shown(api, client):
    api.add({"shown": picture(7), "later": picture(8)})
    client.move_to_bin(api.name, "shown")
    (shown,) = client.bin(api.name)
    client.move_to_bin(api.name, "later")
    client.empty_bin(api.name, through=shown.version)
    assert binned(client, api) == [("later", "requested", None)]


def test_a_picture_that_is_sent_again_while_it_waits_for_the_bin_keeps_its_label(api, client):
    api.add({"again": picture(7)}, b"id,label\nagain,kept\n", source="here")
    job = client.move_to_bin(api.name, "again", wait=False)
    api.add({"again": picture(7)}, source="here")
    client.wait(job)
    assert api.image("again")["label"] == "kept"


def test_erasure_takes_the_kept_preview_of_a_manifest(api, client, stack, store, tmp_path):
    (tmp_path / "o.jpg").write_bytes(picture(7))
    (tmp_path / "rows.csv").write_text("id,label\no.jpg,secret-row\n")
    stack.cli("add", api.name, tmp_path / "o.jpg", "--manifest", tmp_path / "rows.csv")
    assert any(store.blobs.walk(plan_path(api.name, "")))
    api.ok("DELETE", "images/o.jpg")
    assert not any(store.blobs.walk(plan_path(api.name, "")))


def test_a_file_that_is_back_after_the_question_is_not_pruned(api, client, tmp_path):
    for seed in (7, 8):
        (tmp_path / f"{seed}.jpg").write_bytes(picture(seed))
    client.add(api.name, tmp_path)
    (tmp_path / "7.jpg").unlink()
    plan = client.plan_upload(api.name, [tmp_path], prune=True)
    (tmp_path / "7.jpg").write_bytes(picture(7))
    assert (len(plan.to_prune()), client.add(api.name, tmp_path, plan=plan).binned) == (1, 0)


def test_undoing_a_manifest_leaves_later_edits_alone(api, client, stack):
    def fields(name):
        return api.image(name)["label"], api.image(name)["metadata"]

    api.add(dict.fromkeys("gh", picture(9)), b"id,label,size\ng,cat,S\nh,cat,S\n")
    first = api.add(manifest=b"id,label,size,colour\ng,dog,M,red\nh,dog,,red\n")
    second = api.add(manifest=b"id,colour\ng,blue\n")
    api.ok("PATCH", "images/h", json={"label": "dog"})
    stack.cli("jobs", first["id"], "--undo")
    assert fields("g") == ("cat", {"size": "S", "colour": "blue"})
    assert fields("h") == ("dog", {"size": "S"})
    for job in (second, first):
        client.undo(job["id"])
    assert fields("g") == ("cat", {"size": "S"})


def test_undoing_an_upload_leaves_a_picture_that_was_edited_since(api, client):
    job = api.add({"i": picture(10), "j": picture(11)})
    api.ok("PATCH", "images/j", json={"label": "wanted"})
    assert api.outcomes({"id": client.undo(job["id"]).id}) == {"i": "deleted", "j": "changed_since"}
    assert binned(client, api) == [("i", "undone", None)]


def test_the_same_bytes_from_another_source_inherit_nothing(api, client):
    api.add({"ann/k": picture(12)}, b"id,label\nann/k,private\n", source="ann")
    client.move_to_bin(api.name, "ann/k")
    api.add({"bob/k": picture(12)}, source="bob")
    api.add({"nobody/k": picture(12)})
    api.add({"ann/again": picture(12)}, source="ann")
    labels = [api.image(name)["label"] for name in ("bob/k", "nobody/k", "ann/again")]
    assert (labels, binned(client, api)) == ([None, None, "private"], [])


def test_a_backup_holds_the_bin(api, client, collection, tmp_path):
    api.add({"l": picture(13)}, b"id,label\nl,saved\n")
    client.move_to_bin(api.name, "l")
    client.backup(api.name, tmp_path / "backup.tar")
    client.restore(collection, tmp_path / "backup.tar")
    assert list(client.bin(collection)) == list(client.bin(api.name))
    client.restore_from_bin(collection, "l")
    assert client.image(collection, "l").label == "saved"
    assert client.original(collection, "l") == picture(13)


def test_time_erases_uploads_and_earlier_values_but_no_label_in_place(api, client, stack, tmp_path):
    (tmp_path / "m.jpg").write_bytes(picture(14))
    client.add_in_place(api.name, tmp_path, name="nas")
    api.add({"n": picture(15)}, b"id,label\nn,old\nnas/m.jpg,in place\nfirst,secret-old\n")
    api.add(manifest=b"id,label\nfirst,new\n")
    client.move_to_bin(api.name, ["n", "nas/m.jpg"])
    brief = Store(stack.settings.model_copy(update={"bin_days": 0, "job_retention_seconds": 0}))
    stored = CollectionStore(brief, find_collection(brief, api.name).uid)
    for kind, handler in (Work.EXPIRE_BIN, housekeeping.expire_bin), (Work.TIDY, housekeeping.tidy):
        # A lease on no item, so that the stack's own workers do not compete for it.
        handler(stored, ledger.Lease(stored.lane(kind), [], "", 1))
    assert binned(client, api) == [("nas/m.jpg", "requested", "in place")]
    eventually(lambda: not traces(brief, api, b"secret-old", picture(15)))


@pytest.mark.parametrize("route", ["bin", "deletions", "labels", "shares"])
def test_a_request_for_shown_pictures_is_refused_once_one_is_replaced(api, route):
    ids = [f"{route}-kept", f"{route}-replaced"]
    api.add({ids[0]: picture(60), ids[1]: picture(61)})
    asked = {"ids": ids, "sha256": {each: api.image(each)["sha256"] for each in ids}}
    asked |= {"label": "new"} if route == "labels" else {}
    api.add({ids[1]: picture(62)})
    assert code(api.post(route, json=asked)) == (409, "picture_changed")
    assert [api.image(each)["label"] for each in ids] == [None, None]
    asked["sha256"][ids[1]] = api.image(ids[1])["sha256"]
    assert api.post(route, json=asked).is_success
    api.idle()


def test_one_label_for_several_is_a_job_that_confirms_a_models_and_can_be_undone(api):
    rows = b"id,label,label_source\nguess,cat,model\nsame,cat,\nother,dog,\n"
    ids = ["guess", "same", "other"]
    api.add({each: picture(63 + n) for n, each in enumerate(ids)}, rows)

    def labels():
        return [(image["label"], image["label_source"]) for image in map(api.image, ids)]

    job = api.wait(api.ok("POST", "labels", json={"ids": ids, "label": " cat "}))
    assert api.outcomes(job) == {"guess": "updated", "same": "unchanged", "other": "updated"}
    assert (job["kind"], job["undoable"], labels()) == ("label", True, [("cat", None)] * 3)
    api.wait(api.ok("POST", f"/v1/jobs/{job['id']}/undo"))
    assert labels() == [("cat", "model"), ("cat", None), ("dog", None)]

    again = api.wait(api.ok("POST", "labels", json={"ids": ["same"], "label": "cat"}))
    assert not again["undoable"]
    api.wait(api.ok("POST", "labels", json={"ids": ids, "label": None}))
    assert labels() == [(None, None)] * 3


def test_an_edit_that_names_the_shown_label_spares_another(api):
    api.add({"edited": picture(66)})
    api.ok("PATCH", "images/edited", params={"label": ""}, json={"label": "theirs"})
    for shown in ("", "mine"):
        refused = api.patch("images/edited", params={"label": shown}, json={"label": "new"})
        assert code(refused) == (409, "picture_changed")
    edited = api.ok("PATCH", "images/edited", params={"label": "theirs"}, json={"label": "new"})
    assert edited["label"] == "new"
