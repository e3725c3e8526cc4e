"""A file that kills or hangs the decoder fails alone."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from lookalike import LookalikeError
from tests.faults.traffic import Api, picture, pictures
from tests.stack import Stack

SOUND = pictures("", range(10))
POISON = {"3-crash.jpg": picture(20) + b"CRASH", "6-hang.jpg": picture(21) + b"HANG"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    stack = Stack(tmp_path_factory.mktemp("home"), lease_seconds=2, decode_seconds=2)
    path = [str(Path(__file__).with_name("poison")), os.environ.get("PYTHONPATH")]
    stack.user_environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    stack.user_environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with stack:
        yield stack


def test_the_rest_of_its_batch_is_indexed(stack: Stack) -> None:
    api, worker = Api(stack.url, stack.key, "batch"), stack.pid("extract")
    job = api.outcome(api.upload(SOUND | POISON))
    failures = {item.id: item.error for item in api.client.job_items(job, "failed")}
    assert {name: error.code for name, error in failures.items()} == dict.fromkeys(
        POISON, "worker_crashed"
    )
    assert all(name in error.message for name, error in failures.items())
    assert (job.status, job.counts.indexed) == ("partial", len(SOUND))
    assert api.found() == sorted(SOUND)
    assert stack.pid("extract") == worker


@pytest.mark.parametrize("name", POISON)
def test_as_a_query_it_is_refused_for_good_and_searches_go_on(stack: Stack, name: str) -> None:
    api, worker = Api(stack.url, stack.key, "queries"), stack.pid("search")
    api.add(SOUND)
    with pytest.raises(LookalikeError, match=name) as caught:
        api.send("POST", "search", files={"image": (name, POISON[name])})
    assert caught.value.code == "worker_crashed"
    assert not caught.value.temporary, "A client would send it again, and end another process."
    assert api.client.search("queries", picture(4)).results[0].id == "4.jpg"
    assert stack.pid("search") == worker
