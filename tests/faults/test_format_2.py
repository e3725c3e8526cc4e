"""What the second release stored opens whole. tests/old_formats/write_2.py made the data."""

import hashlib
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.storage.collections import find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.servers.store import Store
from tests import tiny_model
from tests.api import Api, eventually
from tests.old_formats.installation import PARTS, put_back, start, stored_files, swapped
from tests.old_formats.questions import QUERIES, TEXTS, answers, confirmed, drawn
from tests.stack import Stack

SOURCE = {"source": "camera"}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A stack whose machine has the embedding model, which the bucket does not hold."""
    home, model = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("model")
    with tiny_model.Hub(tiny_model.write_model(model)) as hub, pytest.MonkeyPatch.context() as env:
        env.setenv("HF_ENDPOINT", hub.url)
        with Stack(home, lease_seconds=2, source_roots=tmp_path_factory.getbasetemp()) as running:
            cached = CachedModel(running.settings.model_cache, tiny_model.NAME)
            eventually(lambda: cached.request() is None, 300)
            yield running


@pytest.fixture
def old(tmp_path):
    """Its folder in place is made again under `tmp_path`."""
    files = swapped(stored_files(2), {"/ROOT": str(tmp_path.resolve())})
    modified = json.loads(files["facts.json"])["modified"]
    for name in (each for each in files if each.startswith("disk/")):
        path = tmp_path / name.removeprefix("disk/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[name])
        os.utime(path, (modified, modified))
    return files


@pytest.fixture
def facts(old):
    return json.loads(old["facts.json"])


def check_answers(stack, recorded, kind, name=None, *, ignoring=()):
    """A picture's record may have gained fields since the answers were `recorded`."""
    now = answers(stack, kind, name)
    assert [each["id"] for each in now["listing"]] == [each["id"] for each in recorded["listing"]]
    for before, image in zip(recorded["listing"], now["listing"], strict=True):
        kept = {key for key in before if not key.endswith("_url")} - set(ignoring)
        image["file"] = {key: image["file"][key] for key in before["file"]}
        assert {key: image[key] for key in kept} == {key: before[key] for key in kept}
        with Api(stack, name or kind) as api:
            assert api.get(image["thumbnail_url"]).is_success
            original = api.get(image["original_url"]).content
        assert hashlib.sha256(original).hexdigest() == before["sha256"]
    for question in ("filters", "pictures", "modes"):
        assert now[question] == recorded[question]
    for text, scores in recorded["texts"].items():
        # Processors round the model's weights in different ways.
        assert now["texts"][text] == pytest.approx(scores, abs=0.004)


def check_finished(stack, facts):
    with stack.client() as client:
        for name in QUERIES:
            client.wait_until_idle(name, timeout=120)
            check_answers(stack, facts["finished"][name], name, ignoring=["created_at"])
        assert [each.read for each in client.texts("photos", "3.jpg")] == [True]

        def by_words():
            return sorted(r.id for r in client.search("photos", text="oslo", mode="words").results)

        in_oslo = [each.id for each in client.images("photos", filter={"place": "Oslo"})]
        eventually(lambda: by_words() == in_oslo != [])
        photos = Catalog(find_collection(Store(stack.settings), "photos"))
        eventually(lambda: all(upload.has_description for _, upload in photos.walk()))
    with Api(stack, "photos", facts["key"]) as reader:
        assert reader.found(drawn(10))[0] == "queued.jpg"
        assert reader.delete("images/3.jpg").status_code == 403
    assert Store(stack.settings).blobs.get("format") == b"3"


def changes(job):
    return job.changes.model_dump(exclude_defaults=True)


@contextmanager
def searching(stack, facts):
    """Meanwhile, search again and again for pictures that no queued work touches. None may fail."""

    def search():
        with Api(stack, "photos") as photos, Api(stack, "archive") as archive:
            while True:
                is_last = over.is_set()
                for api, seed in ((photos, 3), (photos, 7), (archive, 20)):
                    assert confirmed(api, seed) == facts["stopped"][api.name]["pictures"][str(seed)]
                assert "3.jpg" in photos.found(text=TEXTS[0])
                if is_last:
                    return
                over.wait(0.2)

    over = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        searched = pool.submit(search)
        try:
            yield
        finally:
            over.set()
        searched.result()


def wait_for_search_pool(stack):
    query = {"id": "3.jpg"}
    with Api(stack, "photos") as api:
        eventually(lambda: "no_search_worker" not in api.post("search", json=query).text)


def freeze_at_work(stack):
    """Start the extract pool, and stop it in its tracks as soon as it has taken some work."""
    redis = Store(stack.settings).redis
    stack.start("extract")
    while not redis("KEYS", "work:*:leases"):
        assert redis("KEYS", "work:extract:*:due"), "The queued uploads were never seen in hand."
    stack.kill("extract", signal.SIGSTOP)


def check_label_passes_to_copy(stack):
    """Both pictures were stored by the old release, which kept no list of twins."""
    with Api(stack, "photos") as api, stack.client() as client:
        gone = {"id": "0.jpg", "sha256": api.image("0.jpg")["sha256"], "gone": True}
        assert api.image("copy.jpg")["label"] is None
        declared = {"declared": ("declared.json", json.dumps([gone]))}
        api.wait(api.ok("POST", "images", files=declared, data=SOURCE))
        copy = client.image("photos", "copy.jpg")
        assert (copy.label, copy.metadata) == ("even", {"price": "0.50"})
        assert "0.jpg" not in api.ids()


def test_an_installation_upgrades_in_use_though_workers_and_redis_are_killed(own, old, facts):
    put_back(own, old)
    start(own, [part for part in PARTS if part != "extract"])
    wait_for_search_pool(own)
    for name in QUERIES:
        check_answers(own, facts["stopped"][name], name)
    with own.client() as client, pytest.warns(UserWarning, match="not compared: 3"):
        assert [g.ids for g in client.duplicates("photos", scan=False)] == facts["duplicates"]

    with searching(own, facts):
        freeze_at_work(own)
    # Nothing can be searched while Redis is down.
    redis = own.pid("redis")
    own.kill("redis")
    eventually(lambda: own.pid("redis") not in (None, redis))
    with own.client() as client:
        assert not all(client.job(job).finished_at for job in facts["jobs"].values())
    with searching(own, facts), Api(own, "photos") as api:
        own.kill("extract")
        jobs = {name: api.wait({"id": job}) for name, job in facts["jobs"].items()}
        assert {job["status"] for job in jobs.values()} == {"succeeded"}
        for name, job in jobs.items():
            # The first sync reads every file, and so has an item for an unchanged one too.
            outcomes = {k: v for k, v in api.outcomes(job).items() if v != "unchanged"}
            assert outcomes == facts["outcomes"][name]
        check_finished(own, facts)

    with own.client() as client:
        first = client.job(facts["jobs"]["sync"])
        assert changes(first) == {"new": 1, "unchanged": 1, "removed": 1}
        assert changes(client.sync("archive")) == {"unchanged": 2, "removed": 1}

        check_label_passes_to_copy(own)
        client.add("photos", [("1.jpg", drawn(12))], replace=True)
        binned = {(each.id, each.reason) for each in client.bin("photos")}
        assert binned >= {("1.jpg", "replaced"), ("4.jpg", "replaced")}
        client.restore_from_bin("photos", ids=["1.jpg"])
        assert client.search("photos", drawn(1)).results[0].id == "1.jpg"

        # Now the bucket has records of both formats.
        client.wait_until_idle("photos", timeout=120)
        before, binned = {name: answers(own, name) for name in QUERIES}, list(client.bin("photos"))
        Store(own.settings).redis("FLUSHALL")
        client.rebuild()
        for name in QUERIES:
            client.wait_until_idle(name, timeout=120)
            check_answers(own, before[name], name)
        assert list(client.bin("photos")) == binned


def test_a_bucket_alone_is_rebuilt_and_a_backup_restores(own, old, facts, tmp_path):
    put_back(own, old, with_redis=False)
    start(own)
    (tmp_path / "old.tar").write_bytes(old["backup.tar"])
    with own.client() as client:
        client.rebuild()
        own.wait_until_ready()
        # The queued sync was in Redis alone.
        assert changes(client.sync("archive")) == {"new": 1, "unchanged": 1, "removed": 1}
        check_finished(own, facts)
        check_label_passes_to_copy(own)
        client.restore("restored", tmp_path / "old.tar")
        client.wait_until_idle("restored", timeout=120)
    check_answers(own, facts["backup"], "photos", "restored")
