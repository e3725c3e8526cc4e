"""Redis and the bucket each tell when the other is not theirs, and nothing is erased meanwhile."""

import shutil
import time
from contextlib import contextmanager

import pytest

from lookalike import LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.deletion.erasure import erase_orphans
from lookalike.storage.layout import MARKS_PATH, PAIRING, Name, collection_path, digest
from lookalike.storage.recovery import rebuilding
from lookalike.storage.recovery.installation import check_installation
from lookalike.storage.servers.store import Store
from tests.api import Api, code, eventually
from tests.faults.traffic import picture, pictures
from tests.stack import Stack

EARLY, LATE = pictures("early/", range(2)), pictures("late/", range(2, 4))
REFUSED = 503, "rebuild_needed"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("home")) as running:
        yield running


@pytest.fixture(scope="module")
def store(stack):
    return Store(stack.settings)


@pytest.fixture(scope="module")
def shared(stack):
    with Api(stack, "photos") as api:
        api.add(EARLY)
        api.idle()
        yield api


@pytest.fixture
def api(shared):
    """The collection, with just its early pictures."""
    for image_id in set(shared.ids()) - set(EARLY):
        shared.ok("DELETE", f"images/{image_id}")
    return shared


def objects(store, api, folder=None):
    prefix = collection_path(find_collection(store, api.name).uid, folder)
    return [blob.path for blob in store.blobs.walk(prefix)]


def rebuild(api):
    return [api.wait(job) for job in api.ok("POST", "/v1/rebuild")["items"]]


def assert_holds(api, files):
    assert api.ids() == sorted(files)
    assert [api.get(f"originals/{image_id}").content for image_id in files] == list(files.values())


@contextmanager
def hidden(store, paths):
    """As if these objects had yet to be copied."""
    contents = {path: store.blobs.get(path) for path in paths}
    store.blobs.remove(contents)
    try:
        yield
    finally:
        for path, content in contents.items():
            store.blobs.put(path, content)


def test_an_older_redis_is_refused_and_rebuilt(stack, api, tmp_path):
    key = api.ok("POST", "/v1/keys")
    shutil.copytree(stack.home / "redis", tmp_path / "old")
    api.add(LATE)
    api.ok("PATCH", "images/early/0.jpg", json={"label": "later"})
    api.ok("DELETE", f"/v1/keys/{key['id']}")
    stack.stop("redis")
    shutil.rmtree(stack.home / "redis")
    shutil.copytree(tmp_path / "old", stack.home / "redis")
    stack.start("redis")

    eventually(lambda: "older than the bucket" in api.get("/readyz").text)
    for response in (api.patch("images/early/0.jpg", json={}), api.get("images")):
        assert code(response) == REFUSED
    assert [job["status"] for job in rebuild(api)] == ["succeeded"]
    assert_holds(api, EARLY | LATE)
    assert api.image("early/0.jpg")["label"] == "later"
    assert api.found(picture(3), mode="match") == ["late/3.jpg"]
    assert api.ok("GET", "/v1/keys")["items"] == []


def test_an_older_bucket_is_refused_until_it_has_caught_up(store, api):
    api.ok("PATCH", "images/early/0.jpg", json={"label": str(time.time())})
    api.idle()
    with hidden(store, [store.marks.stored()[-1].path]):
        answer = api.patch("images/early/0.jpg", json={"label": "refused"})
        assert code(answer) == REFUSED
        assert "older than Redis" in answer.text
    api.ok("PATCH", "images/early/0.jpg", json={"label": None})


def test_a_mistyped_bucket_is_neither_made_nor_used(stack, api):
    mistyped = Store(stack.settings.model_copy(update={"s3_bucket": "lookalkie"}))
    for attempt in (check_installation, rebuilding.start_rebuild):
        with pytest.raises(LookalikeError, match="lookalkie does not exist") as caught:
            attempt(mistyped)
        assert caught.value.code == "wrong_bucket"
    assert not mistyped.blobs.exists()
    assert_holds(api, EARLY)


def test_two_installations_never_write_to_one_bucket(stack, api):
    url = stack.settings.redis_url.removesuffix("/0") + "/1"
    second = Store(stack.settings.model_copy(update={"redis_url": url}))
    with pytest.raises(LookalikeError, match="another installation"):
        check_installation(second)
    api.idle()
    rebuilding.start_rebuild(second)
    assert code(api.patch("images/early/0.jpg", json={})) == REFUSED
    rebuild(api)
    assert_holds(api, EARLY)
    with pytest.raises(LookalikeError, match="another installation"):
        check_installation(second)


@pytest.mark.parametrize("lost", ["records", "state", "collections"])
def test_a_lost_key_is_noticed_and_erases_nothing(store, api, lost):
    api.idle()
    stored = find_collection(store, api.name)
    store.redis("DEL", lost if lost == "collections" else stored.key(lost))
    if lost == "records":
        erase_orphans(stored, [], before=10**9)
    for response in (api.get("/readyz"), api.get("images"), api.delete("images/early/0.jpg")):
        assert code(response) == REFUSED
    assert [job["status"] for job in rebuild(api)] == ["succeeded"]
    assert_holds(api, EARLY)


def test_a_rebuild_mends_an_index_that_has_lost_a_piece(store, api):
    api.idle()
    assert rebuild(api) == []
    store.blobs.remove(path for path in objects(store, api) if path.endswith(".columns"))
    assert [job["status"] for job in rebuild(api)] == ["succeeded"]
    assert api.found(picture(1), mode="match") == ["early/1.jpg"]


def test_a_rebuild_during_a_copy_loses_nothing_that_arrives_later(store, api, monkeypatch):
    api.add(LATE)
    api.idle()
    paths = objects(store, api)
    late = {
        next(p for p in paths if digest(image_id) in p and Name.of(p).kind == kind)
        for image_id, kind in zip(LATE, ["original", "record"], strict=True)
    }
    with hidden(store, late):
        with hidden(store, [path for path in paths if "/settings/" in path]):
            store.redis("FLUSHDB")
            (job,) = rebuild(api)
            assert "no settings" in job["error"]["message"]
        (job,) = rebuild(api)
        assert (job["status"], api.outcomes(job)["late/2.jpg"]) == ("partial", "object_missing")
        api.idle()
        erase_orphans(find_collection(store, api.name), [], before=10**9)
    # With no time to compare them, it leaves that to a worker, as for a large collection.
    monkeypatch.setattr(rebuilding, "AUDIT_SECONDS", -1)
    for expected in (4, 0):
        (job,) = rebuilding.start_rebuild(store)
        assert api.wait({"id": job.id})["counts"]["indexed"] == expected
        api.idle()
    assert_holds(api, EARLY | LATE)


def test_stores_without_marks_open_unless_redis_is_behind(store, api):
    def remove_marks():
        api.idle()
        store.redis("HSET", PAIRING, "fault", "Held still.")
        store.blobs.remove([blob.path for blob in store.blobs.walk(MARKS_PATH)])
        store.redis("DEL", PAIRING)

    remove_marks()
    api.add(LATE)
    api.idle()
    stored = find_collection(store, api.name)
    older = store.redis("HGET", stored.key("records"), digest("late/2.jpg"))
    api.ok("PATCH", "images/late/2.jpg", json={"label": "later"})
    eventually(
        lambda: (
            [Name.of(p).kind for p in objects(store, api) if digest("late/2.jpg") in p].count(
                "record"
            )
            == 1
        )
    )
    store.redis("HSET", stored.key("records"), digest("late/2.jpg"), older)
    remove_marks()
    assert code(api.patch("images/early/0.jpg", json={})) == REFUSED
    rebuild(api)
    assert api.image("late/2.jpg")["label"] == "later"


def test_redis_settings_that_lose_data_are_named(store, api):
    store.redis("CONFIG", "SET", "appendfsync", "no")
    store.redis("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    try:
        assert code(api.patch("images/early/0.jpg", json={})) == (503, "unsafe_redis")
        assert "appendfsync no" in api.get("/readyz").json()["warnings"][0]
    finally:
        store.redis("CONFIG", "SET", "appendfsync", "always", "maxmemory-policy", "noeviction")
    assert api.ok("GET", "/readyz")["warnings"] == []
