"""Restarts, outages, a wiped Redis and backups, on a stack of their own with tight limits."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.layout import Name, Place, collection_path, digest
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from tests.api import Api, code, eventually, picture, pictures
from tests.archives import zipped
from tests.pictures import encode, scene
from tests.stack import Stack

LIMITS = {
    "max_file_bytes": 200_000,
    "max_request_bytes": 2_000_000,
    "max_request_files": 20,
    "max_pixels": 500_000,
    "max_archive_entries": 5,
    "max_queued_queries": 1,
    "open_job_seconds": 2,
}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("own"), **LIMITS) as running:
        yield running


@pytest.fixture
def mine(own, collection):
    with Api(own, collection) as connected:
        yield connected


def fill(api):
    """A collection with a history: settings, an edit, a replacement, a failure and a delete."""
    api.ok("PUT", json={"bandwidth": 260})
    api.add(pictures(range(5)), b"id,label,year\n0.jpg,cat,2019\n1.jpg,dog,2020\n")
    api.ok("PATCH", "images/1.jpg", json={"label": "fox", "metadata": {"year": None, "tags": [1]}})
    api.add({"2.jpg": picture(12), "3.jpg": b"broken"})
    api.ok("DELETE", "images/4.jpg")
    api.idle()


def contents(api):
    images = [{k: v for k, v in i.items() if not k.endswith("_url")} for i in api.listing("images")]
    found = {seed: api.found(picture(seed), mode="match") for seed in (0, 1, 2, 3, 4, 12)}
    return images, found, api.ok("GET")["bandwidth"], api.get("originals/2.jpg").content


def test_everything_is_as_it_was_after_down_and_up(own, mine):
    fill(mine)
    before = contents(mine)
    assert before[1] == {0: ["0.jpg"], 1: ["1.jpg"], 2: [], 3: ["3.jpg"], 4: [], 12: ["2.jpg"]}
    own.down()
    own.up()
    assert contents(mine) == before


def test_a_wiped_redis_is_reported_and_rebuilt_without_extracting_again(own, mine):
    fill(mine)
    with Api(own, "gone") as gone:
        gone.add(pictures([0]))
        own.stop("extract")
        gone.ok("DELETE")
    key, store, before = mine.ok("POST", "/v1/keys")["key"], Store(own.settings), contents(mine)
    prefix = collection_path(find_collection(store, mine.name).uid, "images")
    features = {blob for blob in store.blobs.walk(prefix) if "features" in blob.path}
    mine.send_files({"queued.jpg": picture(20), "queued.zip": zipped({"zipped.jpg": picture(21)})})
    store.redis("FLUSHALL")
    own.start("extract")

    for response in (mine.get("/v1/collections"), mine.get("/readyz"), mine.put("")):
        assert code(response) == (503, "rebuild_needed")
    for job in mine.ok("POST", "/v1/rebuild")["items"]:
        assert mine.wait(job)["status"] == "succeeded"
    assert mine.found(picture(0))[0] == "0.jpg"

    assert mine.idle()["images"] == 6
    assert [mine.found(picture(n))[0] for n in (20, 21)] == ["queued.jpg", "zipped.jpg"]
    for image_id in ("queued.jpg", "zipped.jpg"):
        mine.ok("DELETE", f"images/{image_id}")
    assert contents(mine) == before
    kept = {blob.path: blob for blob in store.blobs.walk(prefix)}
    assert len([blob for blob in features if kept.get(blob.path) == blob]) == 5  # One is binned.
    with Api(own, "gone", key) as gone:
        assert code(gone.get("")) == (404, "collection_not_found")
    assert mine.ok("POST", "/v1/rebuild")["items"] == []


def test_a_rebuild_replaces_a_damaged_picture_with_its_queued_successor(own, mine):
    mine.add(pictures([0, 1]))
    mine.idle()
    store = Store(own.settings)
    catalog = Catalog(find_collection(store, mine.name))
    place, number = catalog.place("0.jpg"), catalog.current("0.jpg").number
    own.stop("extract")
    mine.send_files({"0.jpg": picture(7, (640, 480))})
    store.blobs.remove([place.path(number, "thumbnail")])
    store.blobs.put(place.path(number, "original"), b"damaged")
    store.redis("FLUSHALL")
    jobs = [
        job for job in mine.ok("POST", "/v1/rebuild")["items"] if job["collection"] == mine.name
    ]
    own.start("extract")
    assert mine.outcomes(mine.wait(*jobs)) == {"0.jpg": "indexed", "1.jpg": "indexed"}
    assert mine.get("originals/0.jpg").content == picture(7, (640, 480))


def test_a_backup_moves_a_collection_to_another_installation(mine, api):
    fill(mine)
    backup = mine.get("backup").content
    assert api.wait(api.ok("POST", "restore", content=backup))["status"] == "succeeded"
    assert contents(api) == contents(mine)
    assert code(api.post("restore", content=backup)) == (409, "collection_exists")


def test_a_bucket_in_a_newer_format_is_refused(own, mine):
    blobs = Store(own.settings).blobs
    blobs.put("format", b"99")
    try:
        assert code(mine.get("/readyz")) == (503, "newer_format")
        assert code(mine.post("/v1/rebuild")) == (409, "newer_format")
    finally:
        blobs.put("format", b"2")


@pytest.mark.parametrize(
    ("part", "check", "words"),
    [
        ("search", "search", "No search worker"),
        ("redis", "redis", "Redis"),
        ("broker", "broker", "broker"),
        ("minio", "object_store", "object store"),
    ],
)
def test_an_outage_gives_a_quick_503_that_names_it(own, mine, part, check, words):
    mine.add(pictures([0, 1]))
    own.stop(part)
    try:
        started = time.monotonic()
        response = mine.post("search", json={"id": "0.jpg"})
        assert time.monotonic() - started < 5
        assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
        assert words in response.json()["error"]["message"]
        assert words in mine.get("/readyz").json()["checks"][check]
        assert mine.get("/healthz").status_code == 200
    finally:
        own.start(part)
        own.wait_until_ready()
    assert eventually(lambda: mine.post("search", json={"id": "0.jpg"}).is_success)


def test_overload_gives_429_and_the_client_waits_it_out(own, mine):
    mine.add(pictures([0]))
    with ThreadPoolExecutor(12) as pool, own.client() as client:
        upload = {"image": ("q.jpg", picture(0, (640, 480)))}
        answers = list(pool.map(lambda _: mine.post("search", files=upload), range(36)))
        refused = [answer for answer in answers if not answer.is_success]
        assert {(*code(r), r.headers["Retry-After"]) for r in refused} == {(429, "overloaded", "2")}
        found = pool.map(lambda _: client.search(mine.name, picture(0)).results[0].id, range(6))
        assert set(found) == {"0.jpg"}


def test_each_limit_is_named_when_it_is_passed(mine):
    files = {
        "heavy.bmp": encode(scene(0, (400, 300)), "BMP"),
        "wide.png": encode(scene(0, (10, 10)).resize((1000, 501), 0), "PNG"),
        "many.zip": zipped({f"{n}.jpg": b"x" for n in range(6)}),
    }
    items = mine.listing(f"/v1/jobs/{mine.add(files)['id']}/items")
    errors = {item["id"]: item["error"] for item in items}
    assert {error["code"] for error in errors.values()} == {"too_large"}
    for name, limit in (("heavy.bmp", "200,000"), ("wide.png", "500,000"), ("many.zip", "5")):
        assert limit in errors[name]["message"]
    many = [("images", (f"{n}.jpg", b"x")) for n in range(21)]
    assert code(mine.post("images", files=many)) == (413, "too_large")
    huge = mine.post("images", files={"images": ("huge.jpg", bytes(2_000_001))})
    assert code(huge) == (413, "too_large")
    assert "2,000,000" in huge.json()["error"]["message"]


def test_an_abandoned_job_closes_by_itself(mine):
    job = mine.wait(mine.send_files(pictures([0]), more=True))
    assert (job["status"], job["counts"]["indexed"]) == ("succeeded", 1)


def test_orphans_and_old_jobs_are_cleaned_up(tmp_path):
    with (
        Stack(tmp_path, orphan_seconds=3, job_retention_seconds=3) as stack,
        Api(stack, "c") as api,
    ):
        job, store = api.send_files(pictures([0]) | {"bad.jpg": b"x"}), Store(stack.settings)
        stored = find_collection(store, "c")
        # What a gateway leaves that dies before its commit, and what Redis has never heard of.
        upload = Upload(number=0, sent=0, job="", sha256="", bytes=6)
        broken_off = Revision("broken off", ImageRecord(pending=upload), io.BytesIO(b"orphan"))
        Catalog(stored).write(Transaction(store.redis), [broken_off])
        Bundles(stored).store(Bundle(kind="archive"), io.BytesIO(b"orphan"))
        store.blobs.put(Place(stored.uid, "index").path(1, "columns"), b"orphan")
        unknown = Place(stored.uid, "images", digest("unknown")).path(1, "original")
        store.blobs.put(unknown, b"unknown")

        def names():
            return [Name.of(blob.path) for blob in store.blobs.walk(collection_path(stored.uid))]

        eventually(lambda: api.get(f"/v1/jobs/{job['id']}").status_code == 404)
        eventually(
            lambda: not {("index", 1), ("bundles",)} & {n[:k] for n in names() for k in (1, 2)}
        )
        eventually(lambda: [name.kind for name in names()].count("original") == 2)
        assert store.blobs.get(unknown) == b"unknown"
        assert api.found(picture(0)) == ["0.jpg"]
        assert api.get("originals/0.jpg").content == picture(0)
