"""One collection, served by a changing number of shards, some of which stop."""

import pytest

from lookalike.storage.search.shards import current_layout
from lookalike.storage.servers.store import Store
from tests.api import Api, code, eventually, picture, pictures
from tests.faults.traffic import running
from tests.pictures import encode, scene
from tests.stack import LOOKALIKE, Stack

QUERY = encode(scene(3, (240, 180)).crop((20, 10, 230, 170)))
SEARCHES = [
    *({"mode": mode} for mode in ("auto", "match", "similar", "tfidf", "object", "objects")),
    {"filter": '{"label": "odd"}', "like": "5.jpg", "unlike": "7.jpg"},
]


def everything(api):
    answers = [api.search(QUERY, limit=30, **fields) for fields in SEARCHES]
    answers.append(api.search(id="2.jpg", limit=30))
    assert not any(answer["missing_shards"] or answer["truncated"] for answer in answers)
    found = [[(each["id"], each["verdict"]) for each in answer["results"]] for answer in answers]
    return found, list(api.listing("groups"))


def cached_bytes(stack, share):
    return sum(path.stat().st_size for path in stack.home.glob(f"cache/*/*-{share}.segment"))


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    """It is filled, and learns, with shards from the start."""
    stack = Stack(tmp_path_factory.mktemp("home"))
    stack.up("--shards", 2)
    try:
        with Api(stack, "photos") as api:
            rows = [f"{n}.jpg,{'odd' if n % 2 else 'even'}" for n in range(16)]
            api.add(pictures(range(16)), "\n".join(["id,label", *rows]))
            assert set(api.idle()["model"]["groups"]) == {"discovered", "labels"}
            yield stack, api, everything(api)
    finally:
        stack.down()


def test_no_process_holds_the_whole_index(sharded):
    stack, _, (found, _) = sharded
    assert found[0][0] == ("3.jpg", "match")
    assert len(found[0]) == 16
    halves = [cached_bytes(stack, f"shard-{n}-of-2") for n in (1, 2)]
    assert 0.6 < halves[0] / halves[1] < 1.6
    assert not cached_bytes(stack, "shard-1-of-1")


def test_every_shard_honours_a_keys_filter(sharded):
    stack, api, _ = sharded
    key = api.ok("POST", "/v1/keys", json={"filter": {"label": "even"}})["key"]
    with Api(stack, api.name, key) as even:
        # A shard that proposed the others would leave the list short.
        for mode in ("auto", "similar", "objects"):
            assert set(even.found(QUERY, mode=mode, limit=8)) == set(pictures(range(0, 16, 2)))
        assert sum(group["images"] for group in even.listing("groups")) == 8


def test_an_answer_says_when_a_shard_is_down_and_a_replica_makes_it_whole(sharded, tmp_path):
    stack, api, expected = sharded
    stack.stop("search-2")
    answer = api.search(QUERY, limit=30)
    assert (answer["missing_shards"], answer["truncated"]) == ([2], True)
    assert 0 < len(answer["results"]) < 16
    assert code(api.get("groups")) == (503, "shard_down")
    assert "shard 2/2" in api.get("/readyz").json()["checks"]["search"]
    assert "no worker runs shard 2" in stack.cli("search", "photos", "--id", "2.jpg").stderr

    command = [*LOOKALIKE, "worker", "search", "--shard", "0/2", "--concurrency", "1"]
    with running(command, stack.environment | {"LOOKALIKE_HOME": str(tmp_path)}):
        stack.start("search-2")
        eventually(lambda: len(current_layout(Store(stack.settings)).workers) == 3, 120)
        assert everything(api) == expected
    assert everything(api) == expected


def test_another_number_of_shards_gives_the_same_results_and_frees_the_old_shares(sharded):
    stack, api, expected = sharded
    stack.down()
    stack.up("--shards", 1)
    assert everything(api) == expected
    eventually(lambda: not cached_bytes(stack, "shard-2-of-2"))
    api.add({"new.jpg": picture(99)})
    assert api.found(picture(99))[0] == "new.jpg"
