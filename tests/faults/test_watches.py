"""No alert and no event is lost or repeated: not to kills, a model's outage, or a lost Redis."""

from tests import tiny_model
from tests.api import eventually, picture, pictures
from tests.faults.traffic import until, wipe_and_rebuild
from tests.receiver import Receiver
from tests.stack import Stack


def test_alerts_and_events_outlive_kills_and_a_rebuild(tmp_path):
    stack = Stack(tmp_path / "home", lease_seconds=2, read_text=False)
    stack.up("--shards", 2)
    try:
        with stack.client(patience=60) as client, Receiver() as receiver:
            _kill_and_rebuild(stack, client, receiver)
    finally:
        stack.down()


def _kill_and_rebuild(stack, client, receiver):
    def alerts():
        until(lambda: not client.watches("shop")[0].waiting, "the deferred pictures")
        client.wait_until_idle("shop", timeout=120)
        client.wait_until_idle("banned", timeout=120)
        return {(each.id, each.listed.id): each.number for each in client.alerts("shop")}

    client.add("banned", pictures(range(12)).items())
    client.add("shop", [("before.jpg", picture(11))])
    client.watch("shop", "rights", against="banned")
    secret = client.create_webhook(receiver.url).secret

    # The worker dies with deliveries in hand, and with pictures still to screen.
    receiver.status = 500
    receiver.answering.clear()
    job = client.add("shop", pictures(range(10)).items(), wait=False)
    eventually(lambda: receiver.requests)
    stack.kill("extract")
    stack.kill("redis")
    receiver.status = 204
    receiver.answering.set()
    before = alerts()
    assert before.keys() == {(f"{seed}.jpg",) * 2 for seed in range(10)}
    until(lambda: not client.webhooks()[0].pending, "the deliveries")
    assert len(receiver.events(secret, "alert", "shop")) == 10
    assert job.id in {each["id"] for each in receiver.events(secret, "job", "shop").values()}

    client.dismiss_alert("shop", before.pop(("0.jpg", "0.jpg")))
    receiver.requests.clear()
    # Without the list's shards this one is indexed, but not screened before Redis is lost.
    stack.stop("search-1")
    client.add("shop", [("late.jpg", picture(10))])
    wipe_and_rebuild(stack)
    stack.start("search-1")
    after = alerts()
    assert after.pop(("late.jpg", "10.jpg")) > max(before.values())
    assert after == before
    until(lambda: not client.webhooks()[0].pending, "the deliveries")
    assert [each["id"] for each in receiver.events(secret, "alert", "shop").values()] == [
        "late.jpg"
    ]


def test_pictures_are_screened_again_once_the_model_has_come(tmp_path):
    stack = Stack(tmp_path / "home", embedding_model=tiny_model.NAME, read_text=False)
    with tiny_model.Hub(tiny_model.write_model(tmp_path / "published")) as hub:
        stack.user_environment["HF_ENDPOINT"], hub.up = hub.url, False
        with stack, stack.client() as client:
            client.add("banned", pictures(range(3)).items())
            client.watch("shop", "rights", against="banned")
            client.add("shop", pictures([2, 3]).items())
            client.wait_until_idle("shop", timeout=120)
            (alert,) = client.alerts("shop")
            assert (alert.id, client.watches("shop")[0].waiting) == ("2.jpg", 2)
            hub.up = True
            eventually(lambda: not client.watches("shop")[0].waiting, 300)
            assert client.collection("banned").embedding.images == 3
            client.wait_until_idle("shop", timeout=120)
            assert list(client.alerts("shop")) == [alert]
