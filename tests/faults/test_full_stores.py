"""A full disk or a full Redis refuses new work with a reason, and loses none that it took."""

import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from lookalike import LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.layout import collection_path
from lookalike.storage.servers.blobs import Blobs
from lookalike.storage.servers.store import Store
from tests.faults.traffic import Api, archive, frozen, picture, pictures, until, wipe_and_rebuild
from tests.stack import Stack

INDEXED, QUEUED = pictures("indexed/", range(4)), pictures("queued/", range(4, 8))
# Larger than what is left of a file's last page, in either store.
REFUSED = pictures(f"refused/{'x' * 200}", range(10, 30))


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]).returncode:
        pytest.skip("Mounting a tmpfs is not allowed.")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(folder: Path) -> Iterator[None]:
    with (folder / "ballast").open("wb", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(2**20))
    try:
        yield
    finally:
        (folder / "ballast").unlink()


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    """Each store has a disk of its own. Caches, temporary files and logs share the home's."""
    home = tmp_path_factory.mktemp("home")
    with small_disk(home), small_disk(home / "minio"), small_disk(home / "redis"):
        stack = Stack(home, lease_seconds=3, open_job_seconds=2)
        stack.user_environment["TMPDIR"] = str(home)
        with stack:
            yield stack


@contextlib.contextmanager
def full_memory(stack: Stack) -> Iterator[None]:
    redis = Store(stack.settings).redis
    redis("CONFIG", "SET", "maxmemory", 1)
    try:
        yield
    finally:
        redis("CONFIG", "SET", "maxmemory", 0)


@pytest.fixture
def api(stack: Stack, collection: str) -> Api:
    api = Api(stack.url, stack.key, collection)
    api.add(INDEXED)
    api.settle()
    return api


@pytest.mark.parametrize(
    ("disk", "code", "culprit"),
    [
        ("minio", "storage_full", "object store"),
        (".", "storage_full", "temporary folder"),
        # Redis exits when it cannot write its log, rather than acknowledge what it has not kept.
        ("redis", "unavailable", "Redis"),
    ],
)
def test_a_full_disk(stack: Stack, api: Api, disk: str, code: str, culprit: str) -> None:
    with contextlib.ExitStack() as full:
        with frozen(stack, "extract"):
            job = api.upload(archive(QUEUED))
            full.enter_context(filled(stack.home / disk))
            with pytest.raises(LookalikeError, match=culprit) as caught:
                api.upload(REFUSED)
        assert (caught.value.code, caught.value.status) == (code, 503)
        time.sleep(4)  # The worker meets the full disk, again and again.
        if disk != "redis":
            assert len(api.client.search(api.collection, id="indexed/0.jpg").results) >= 3
    assert api.outcome(job).status == "succeeded"
    api.settle()
    assert api.found() == [*INDEXED, *QUEUED]
    api.add(REFUSED)


def test_the_stack_resumes_after_its_logs_met_a_full_disk(stack: Stack, api: Api) -> None:
    with filled(stack.home), filled(stack.home / "redis"):
        for _ in range(100):
            api.client.collection(api.collection)  # Each is a line in the log.
        with pytest.raises(LookalikeError):
            api.upload(REFUSED)
        stack.kill("extract")
        stack.kill("redis")
        time.sleep(2)
    stack.wait_until_ready()
    api.add(QUEUED)


def test_a_collection_can_be_erased_from_a_full_object_store(stack: Stack, api: Api) -> None:
    stored = find_collection(Store(stack.settings), api.collection)
    with filled(stack.home / "minio"):
        job = api.client.delete_collection(api.collection, wait=False)
        assert api.outcome(job).status == "succeeded"
        assert not any(stored.store.blobs.walk(collection_path(stored.uid)))


def test_a_full_disk_names_the_bin_which_can_be_emptied(stack: Stack, api: Api) -> None:
    def originals() -> int:
        store = Store(stack.settings)
        prefix = collection_path(find_collection(store, api.collection).uid)
        return sum(blob.path.endswith(".original") for blob in store.blobs.walk(prefix))

    api.client.move_to_bin(api.collection, ["indexed/0.jpg", "indexed/1.jpg"])
    api.settle()
    with filled(stack.home / "minio"):
        with pytest.raises(LookalikeError, match=f"The bin of {api.collection} holds 2 pictures"):
            api.upload(REFUSED)
        job = api.client.empty_bin(api.collection, wait=False)
        until(lambda: originals() == len(INDEXED) - 2, "the bin's originals to be erased")
        assert api.client.bin_size(api.collection) == (0, 0)
    # Two small files may not free the room that it takes to write their segment again.
    assert api.outcome(job).status == "succeeded"


def test_a_refusal_by_our_own_bucket_is_an_outage_and_fails_no_file(stack: Stack) -> None:
    for bucket, temporary in ((None, True), (stack.settings.s3_bucket, False)):
        with pytest.raises(LookalikeError) as caught:
            Blobs(stack.settings, bucket).put("x" * 2000, b"A name that is too long.")
        assert caught.value.temporary == temporary


def test_a_full_redis_still_ends_its_jobs_answers_and_deletes(stack: Stack, api: Api) -> None:
    with contextlib.ExitStack() as full:
        with frozen(stack, "extract"):
            job = api.upload(QUEUED)
            full.enter_context(full_memory(stack))
        with pytest.raises(LookalikeError, match="Redis is out of memory") as caught:
            api.upload({"refused.jpg": picture(9)})
        assert (caught.value.code, caught.value.status) == ("storage_full", 503)
        with pytest.raises(LookalikeError, match="Redis is out of memory"):
            api.client.update(api.collection, "indexed/0.jpg", label="refused")
        with pytest.raises(LookalikeError, match="Redis is out of memory"):
            api.client.configure("refused")
        assert api.outcome(job).status == "succeeded"
        assert (
            api.outcome(api.client.remove(api.collection, QUEUED, wait=False)).counts.deleted == 4
        )
        assert api.found() == list(INDEXED)
    wipe_and_rebuild(stack)
    assert until(api.found, "the pictures") == list(INDEXED)
    assert api.client.image(api.collection, "indexed/0.jpg").label is None
    assert "refused" not in [collection.name for collection in api.client.collections()]
