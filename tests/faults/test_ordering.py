"""A later request wins over an earlier one that is still queued, or that failed halfway."""

from collections.abc import Iterator

import pytest

from lookalike import LookalikeError
from lookalike.schemas import DeletionRequest
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import ImageRecord
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.generations import Build
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike_workers.generations.plan import _advance
from tests.faults.traffic import Api, archive, frozen, picture, pictures, until, wipe_and_rebuild
from tests.stack import Stack

FILES = pictures("", range(3))


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    with Stack(tmp_path_factory.mktemp("home")) as running:
        yield running


@pytest.fixture
def api(stack: Stack, collection: str) -> Api:
    return Api(stack.url, stack.key, collection)


def test_a_picture_sent_again_outlives_a_queued_deletion(stack: Stack, api: Api) -> None:
    api.add(FILES)
    with frozen(stack, "extract"):
        deletion = api.client.remove(api.collection, ["0.jpg", "1.jpg"], wait=False)
        assert api.upload({"0.jpg": picture(0)}).counts.unchanged == 1
    assert api.outcome(deletion).counts.deleted == 1
    assert api.found() == ["0.jpg", "2.jpg"]


def test_edits_and_rows_do_not_slip_past_a_queued_deletion(stack: Stack, api: Api) -> None:
    api.add(FILES)
    with frozen(stack, "extract"):
        api.client.remove(api.collection, "0.jpg", wait=False)
        api.client.cancel(api.client.remove(api.collection, "1.jpg", wait=False))
        with pytest.raises(LookalikeError, match="has no image"):
            api.client.update(api.collection, "0.jpg", label="of the old picture")
        api.send("POST", "images", files={"manifest": ("rows.csv", b"id,label\n0.jpg,neither\n")})
        api.upload({"0.jpg": picture(7)})
        for name in FILES:
            api.client.update(api.collection, name, metadata={"year": 2024})
    api.settle()
    found = [(image.label, image.metadata) for image in api.client.images(api.collection)]
    assert found == [(None, {"year": 2024})] * 3


def test_the_row_of_a_deleted_file_misses_the_same_file_sent_again(stack: Stack, api: Api) -> None:
    api.add(FILES)
    rows = {"manifest": ("rows.csv", b"id,label\nnew.jpg,deleted\n")}
    with frozen(stack, "extract"):
        job = api.send("POST", "images", files=rows, data={"more": True}).json()["id"]
        file = {"images": ("new.jpg", picture(7))}
        api.send("POST", "images", files=file, data={"job": job, "more": True})
        deletion = api.client.remove(api.collection, "new.jpg", wait=False)
        api.upload({"new.jpg": picture(7)})
    api.outcome(deletion)
    api.send("POST", "images", data={"job": job})
    api.settle()
    assert api.client.image(api.collection, "new.jpg").label is None


@pytest.mark.parametrize("request_", ["deletion", "filter", "archive"])
def test_spares_stay_while_a_queued_request_may_take_the_picture_to_keep(
    stack: Stack, api: Api, request_: str
) -> None:
    api.add(FILES | {"twin.jpg": picture(0)})
    (group,) = api.client.duplicates(api.collection)
    kept, spare = group.ids
    with frozen(stack, "extract"):
        if request_ == "archive":
            api.upload(archive({kept: picture(7)}))
        else:
            selection = {"ids": [kept]} if request_ == "deletion" else {"filter": {"id": kept}}
            api.send("POST", "deletions", json=selection)
        with pytest.raises(LookalikeError) as caught:
            api.client.resolve_duplicates(api.collection, group)
    assert caught.value.code == "collection_changing"
    api.settle()
    assert api.client.original(api.collection, spare) == picture(0)


def test_a_picture_sent_again_outlives_a_queued_archive(stack: Stack, api: Api) -> None:
    api.add(FILES)
    with frozen(stack, "extract"):
        older = api.upload(archive({"0.jpg": picture(7)}))
        api.upload({"0.jpg": picture(0)})
    assert api.outcome(older).counts.skipped == 1
    assert api.client.original(api.collection, "0.jpg") == picture(0)


def test_an_archive_within_an_import_is_as_old_as_the_import(stack: Stack, api: Api) -> None:
    bucket = Blobs(stack.settings, "inbox")
    bucket.create()
    bucket.put(*archive(FILES).popitem())
    with frozen(stack, "extract"):
        api.client.import_bucket(api.collection, "inbox", wait=False)
        api.client.remove(api.collection, "0.jpg", wait=False)
        api.upload({"1.jpg": picture(7)})
    api.settle()
    assert api.found() == ["1.jpg", "2.jpg"]
    assert api.client.original(api.collection, "1.jpg") == picture(7)


def test_a_rebuild_puts_no_failed_request_before_a_later_one(stack: Stack, api: Api) -> None:
    api.add(FILES)
    stored = find_collection(Store(stack.settings), api.collection)
    # What a gateway leaves that dies after writing to the object store, and before its commit.
    for deleted in ("0.jpg", "1.jpg"):
        Catalog(stored).write(Transaction(stored.store.redis), [Revision(deleted, ImageRecord())])
    api.add({"0.jpg": picture(0)})
    api.client.update(api.collection, "1.jpg", label=None)

    Bundles(stored).store(Bundle(kind="deletion", selection=DeletionRequest(ids=["2.jpg"])))
    api.add({"2.jpg": picture(2)})

    (packed,) = archive({"3.jpg": picture(3)}).values()
    Bundles(stored).store(Bundle(kind="archive"), packed)
    api.client.remove(api.collection, "3.jpg")

    wipe_and_rebuild(stack)
    api.settle()
    assert api.found() == list(FILES)


def test_a_build_does_not_chase_the_pictures_that_come_after_it(stack: Stack, api: Api) -> None:
    api.add(FILES)
    stored = find_collection(Store(stack.settings), api.collection)
    state, tx = stored.state(), Transaction(stored.store.redis)
    build = Build(draft=state.serving, stages=("encode",), jobs=(), queue_from=0)
    _advance(tx, stored, state, build, [])
    assert stored.models(tx)[1].queue_from is None


def test_a_first_model_that_lost_its_pictures_fails_no_others(stack: Stack, api: Api) -> None:
    with frozen(stack, "cluster"):
        api.upload({"gone.jpg": picture(9)})
        until(lambda: api.client.collection(api.collection).learning, "the first build")
        stack.stop("extract")
        api.send("DELETE", "images/gone.jpg")
        job = api.upload(FILES)
    until(lambda: api.client.collection(api.collection).error, "that build's failure")
    stack.start("extract")
    assert api.outcome(job).status == "succeeded"
    assert api.found() == list(FILES)
