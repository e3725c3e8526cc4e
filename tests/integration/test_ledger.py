"""The work ledger on a real Redis, in a database that no worker serves."""

import time

import pytest

from lookalike.storage import ledger
from lookalike.storage.ledger import Lane, LeaseLostError, Work
from lookalike.storage.servers.store import Store

LANE, OTHER = Lane(Work.EXTRACT, "c", "large"), Lane(Work.EXTRACT, "c", "small")
LEASE_SECONDS = 0.2


@pytest.fixture
def store(stack):
    url = stack.settings.redis_url.rpartition("/")[0] + "/1"
    own = Store(
        stack.settings.model_copy(update={"redis_url": url, "lease_seconds": LEASE_SECONDS})
    )
    yield own
    own.redis("FLUSHDB")


def enqueue(store, lane, items):
    store.transact(lambda tx: lane.enqueue(tx, items))


def claim(store):
    return ledger.claim(store, "extract")


def test_finished_work_leaves_nothing_behind(store):
    enqueue(store, LANE, "ab")
    lease = claim(store)
    assert (lease.items, ledger.backlog(store, "extract")) == (["a", "b"], 2)
    store.transact(lease.finish)
    assert store.redis("KEYS", "*") == []


def test_lanes_take_turns(store):
    enqueue(store, LANE, range(100))
    enqueue(store, OTHER, "a")
    assert OTHER in [claim(store).lane, claim(store).lane]


def test_work_at_the_front_goes_before_its_own_lane_and_all_others(store):
    enqueue(store, OTHER, "a")
    enqueue(store, LANE, range(100))
    store.transact(lambda tx: LANE.enqueue(tx, "z", delay=ledger.AT_FRONT))
    assert claim(store).items[0] == "z"
    assert claim(store).lane == OTHER


def test_work_keeps_its_place_at_the_front_though_it_is_asked_for_again(store):
    enqueue(store, LANE, "a")
    lease = claim(store)
    enqueue(store, OTHER, "b")
    enqueue(store, LANE, "a")
    store.transact(lambda tx: lease.postpone(tx, ledger.AT_FRONT))
    assert claim(store).lane == LANE


def test_a_crashed_batch_comes_back_one_item_at_a_time_and_its_holder_cannot_commit(store):
    enqueue(store, LANE, "ab")
    frozen = claim(store)
    time.sleep(1.5 * LEASE_SECONDS)
    lease = claim(store)
    assert (lease.items, lease.attempt) == (["a"], 2)
    with pytest.raises(LeaseLostError):
        store.transact(lambda tx: (tx.do("SET", "effect", 1), frozen.finish(tx)))
    assert store.redis("GET", "effect") is None


def test_the_item_at_which_a_turn_ended_goes_on_alone_and_at_no_attempt(store):
    enqueue(store, LANE, "abcd")
    lease = claim(store)
    store.transact(lambda tx: lease.finish(tx, ["a"]))
    leases = [claim(store), claim(store)]
    assert [(each.items, each.attempt) for each in leases] == [(["b"], 1), (["c", "d"], 1)]


def test_a_renewed_lease_is_not_taken(store):
    enqueue(store, LANE, "a")
    lease = claim(store)
    store.transact(lambda tx: lease.renew(tx, 60))
    time.sleep(1.5 * LEASE_SECONDS)
    assert claim(store) is None


def test_an_outage_is_not_an_attempt(store):
    enqueue(store, LANE, "a")
    attempts = []
    for at_fault in (False, True, False, True):
        lease = claim(store)
        attempts.append(lease.attempt)
        store.transact(lambda tx: lease.surrender(tx, 0, at_fault=at_fault))  # noqa: B023
    assert attempts == [1, 1, 2, 2]


def test_work_asked_for_while_it_runs_is_run_once_more(store):
    enqueue(store, LANE, "a")
    lease = claim(store)
    enqueue(store, LANE, "aa")
    store.transact(lease.finish)
    store.transact(claim(store).finish)
    assert claim(store) is None


def test_a_transaction_runs_again_if_what_it_read_has_changed(store):
    seen, undone = [], []

    def change(tx):
        seen.append(tx.get("hash", "field"))
        tx.undo.append(lambda: undone.append(True))
        store.redis("HSET", "hash", "field", "theirs")
        tx.do("RPUSH", "effects", "ours")

    store.transact(change)
    assert (seen, undone) == ([None, "theirs"], [True])
    assert store.redis("LRANGE", "effects", 0, -1) == ["ours"]
