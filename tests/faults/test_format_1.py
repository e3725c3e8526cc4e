"""What the first release stored opens whole. tests/old_formats/write_1.py made the data."""

import hashlib
import json

import pytest

from lookalike import LookalikeError
from lookalike.old_formats import format_1
from lookalike.storage.collections import find_collection
from lookalike.storage.ledger import Work, claim
from lookalike.storage.recovery.installation import check_installation
from lookalike.storage.servers.store import Store
from lookalike.storage.work import turns
from tests.api import eventually, picture
from tests.old_formats.installation import PARTS, put_back, start, stored_files
from tests.stack import Stack


@pytest.fixture(scope="module")
def old():
    return stored_files(1)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("home"), lease_seconds=2) as running:
        yield running


def check_photos(client, name, old):
    client.wait_until_idle(name)
    for before in json.loads(old["facts.json"])["records"]:
        now = client.image(name, before["id"]).model_dump(mode="json")
        kept = before.keys() - {"thumbnail_url", "original_url"}
        assert {key: now[key] for key in kept} == {key: before[key] for key in kept}
        assert hashlib.sha256(client.original(name, now["id"])).hexdigest() == before["sha256"]

    def best(seed, **options):
        return client.search(name, picture(seed), **options).results[0]

    assert (best(1).id, best(1).verdict) == ("1.jpg", "duplicate")
    assert (best(9).id, best(9).label) == ("4.jpg", "even")
    for mode in ("match", "similar", "tfidf", "objects"):
        assert best(3, mode=mode).id == "3.jpg"
    assert best(2, mode="object").object
    assert not client.search(name, picture(5), mode="match").results
    assert best(1, filter={"place": "Oslo", "price": {"gt": 3}}).id == "3.jpg"
    # What the first release did not read is read now.
    assert [each.read for each in client.texts(name, "pages.tif")][:2] == [True, True]
    assert (best(7).id, best(7).part.page) == ("pages.tif", 2)
    assert [i.id for i in client.images(name, filter={"file.make": "Acme"})] == ["camera.jpg"]
    assert [sorted(group.ids) for group in client.duplicates(name)] == [["0.jpg", "copy.jpg"]]


def check_everything(stack, old):
    with stack.client(patience=120) as client:
        check_photos(client, "photos", old)
        labels = [client.image("photos", name).label for name in ("queued.jpg", "zipped.jpg")]
        assert labels == ["a", "b"]
        assert client.collection("photos").images == 10
        assert client.search("paper", picture(2), mode="tfidf").results[0].id == "2.jpg"
    with stack.client(json.loads(old["facts.json"])["key"]) as reader:
        assert reader.search("photos", picture(10)).results[0].id == "queued.jpg"
    assert Store(stack.settings).blobs.get("format") == b"3"


def test_an_installation_upgrades_itself_though_it_is_killed_at_every_stage(own, old, monkeypatch):
    put_back(own, old)
    store = Store(own.settings)
    features = {b.path: b.modified for b in store.blobs.walk("") if ".features" in b.path}

    # A first process dies between the bucket and Redis, and a second after its first step.
    with monkeypatch.context() as patch:
        patch.setattr(format_1, "upgrade", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            check_installation(store)
    check_installation(store)
    monkeypatch.setattr(format_1, "_ENTRIES_PER_STEP", 4)
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    photos = find_collection(store, "photos")
    lease = eventually(
        lambda: (
            (each := claim(store, "extract"))
            and (each.lane.kind, each.lane.uid) == (Work.MIGRATE, photos.uid)
            and each
        )
    )
    format_1.migrate(photos, lease)
    start(own, ["gateway"])
    with own.client(patience=0) as client, pytest.raises(LookalikeError, match="being rebuilt"):
        client.search("photos", picture(1))

    start(own, PARTS[1:])
    eventually(lambda: store.redis("HLEN", photos.key("segments")))
    own.kill("extract")
    check_everything(own, old)
    with own.client() as client:
        assert client.job(json.loads(old["facts.json"])["job"]).status == "succeeded"
    assert features.items() <= {b.path: b.modified for b in store.blobs.walk("")}.items()


def test_a_bucket_alone_is_rebuilt_and_a_backup_restores(own, old, tmp_path):
    put_back(own, old, with_redis=False)
    start(own)
    (tmp_path / "old.tar").write_bytes(old["backup.tar"])
    with own.client() as client:
        client.rebuild()
        check_everything(own, old)
        client.restore("restored", tmp_path / "old.tar")
        check_photos(client, "restored", old)
