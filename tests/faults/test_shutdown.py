"""SIGTERM: a part finishes what it has in hand, and exits with status 0."""

import json
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from lookalike.api.names import POOLS
from lookalike.storage.servers.store import Store
from tests.faults.traffic import Api, frozen, pictures, until
from tests.stack import Stack

FILES = pictures("", range(6))


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    # Work that a worker dropped would wait for its lease, and outlast the test.
    with Stack(tmp_path_factory.mktemp("home"), lease_seconds=3600) as running:
        yield running


@pytest.fixture
def api(stack: Stack) -> Api:
    stack.wait_until_ready()
    api = Api(stack.url, stack.key, "pictures")
    api.add(FILES)
    return api


def terminate(stack: Stack, part: str) -> int:
    os.kill(pid := stack.pid(part), signal.SIGTERM)
    return pid


def assert_clean_exit(stack: Stack, part: str, pid: int, seconds: float = 15) -> None:
    until(lambda: stack.pid(part) != pid, f"the end of {part}", seconds)
    exits = [line for line in stack.log("supervisor").splitlines() if f"exited: {part} " in line]
    assert "exit status 0" in exits[-1]


@pytest.mark.parametrize("part", ["gateway", "search"])
def test_a_query_in_hand_is_answered(stack: Stack, api: Api, part: str) -> None:
    api.found()
    with ThreadPoolExecutor() as threads:
        # A query by id needs the object store, so this holds it in a search worker's hand.
        with frozen(stack, "minio"):
            answer = threads.submit(api.client.search, "pictures", id="0.jpg", mode="similar")
            time.sleep(2)
            pid = terminate(stack, part)
            time.sleep(2)
            assert not answer.done()
        assert len(answer.result().results) == len(FILES) - 1
    assert_clean_exit(stack, part, pid)


def test_a_batch_in_hand_is_finished(stack: Stack, api: Api) -> None:
    redis = Store(stack.settings).redis
    with frozen(stack, "extract"):
        job = api.upload(pictures("more/", range(10, 50)))
    until(lambda: redis("KEYS", "work:extract:*:leases"), "a lease")
    # A batch cannot end without the object store.
    with frozen(stack, "minio"):
        pid = terminate(stack, "extract")
        time.sleep(1)
    assert_clean_exit(stack, "extract", pid)
    assert api.outcome(job).counts.indexed == 40


def test_workers_stop_without_their_broker_and_log_only_json(stack: Stack, api: Api) -> None:
    api.settle()
    stack.stop("broker")
    time.sleep(2)
    for pool, pid in [(pool, terminate(stack, pool)) for pool in POOLS]:
        assert_clean_exit(stack, pool, pid)
    stack.start("broker")
    for part in ("gateway", *POOLS):
        # The one line that Celery prints goes to standard output, which the supervisor mixes in.
        lines = stack.log(part).replace("worker: Warm shutdown (MainProcess)", "").splitlines()
        assert [line for line in lines if line and not line.startswith("{")] == []
        assert all(json.loads(line)["level"] for line in lines if line)
