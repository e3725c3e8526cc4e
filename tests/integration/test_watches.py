"""Watches, alerts and webhooks. The tests share two collections, and each has its own pictures."""

import csv
import json
import re
import threading
import uuid
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from werkzeug.serving import make_server

from lookalike import Client, LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.documents import now
from lookalike.storage.watches.alerts import all_alerts, erase_dead_alerts
from lookalike.storage.webhooks.records import Event, emit, read_webhooks
from tests import edits
from tests.api import Api, code, eventually, picture, pictures
from tests.media import several, strip
from tests.pictures import encode, scene
from tests.receiver import PRIVATE, Receiver


def cropped(seed):
    return encode(edits.crop(scene(seed, (240, 180)), np.random.default_rng(0)), quality=90)


@pytest.fixture(scope="module")
def shop(client):
    """The shop has no embedding model, and its list has one."""
    name, banned = (f"{each}-{uuid.uuid4().hex[:8]}" for each in ("shop", "banned"))
    client.configure(name, embedding_model=None)
    client.add(banned, pictures(range(8)).items())
    client.watch(name, "rights", against=banned)

    def alerts(*ids, collection=name, **options):
        """The verified ones: the tiny model's opinions mean nothing."""
        for each in (collection, banned):
            client.wait_until_idle(each, timeout=120)
        found = client.alerts(collection, **options)
        return [each for each in found if each.evidence and (each.id in ids or not ids)]

    yield SimpleNamespace(name=name, banned=banned, alerts=alerts)
    for each in (name, banned):
        client.delete_collection(each, wait=False)


@pytest.fixture
def hook(client):
    made = []
    yield lambda *arguments: made.append(client.create_webhook(*arguments)) or made[-1]
    for each in made:
        client.delete_webhook(each.id)


def pairs(alerts):
    return sorted((each.id, each.listed.id) for each in alerts)


def test_an_alert_says_what_a_search_would_and_both_sides_are_screened(client, shop):
    book = several([scene(seed, (240, 180)) for seed in (20, 1)], "TIFF")
    new = {"crop.jpg": cropped(0), "book.tif": book, "own.jpg": cropped(21)}
    client.add(shop.name, new.items())
    found = {each.id: each for each in shop.alerts(*new)}
    assert pairs(found.values()) == [("book.tif", "1.jpg"), ("crop.jpg", "0.jpg")]
    assert found["book.tif"].part.page == 2
    assert found["book.tif"].thumbnail_url.endswith("?page=2")
    alert, result = found["crop.jpg"], client.search(shop.banned, id="crop.jpg", from_=shop.name)
    assert alert.listed == result.results[0].model_validate(dict(result.results[0]))
    assert (alert.verdict, alert.evidence) == ("match", result.results[0].evidence)

    client.add(shop.banned, [("late.jpg", picture(21))])
    last = max(each.number for each in found.values())
    (late,) = shop.alerts(after=last)
    assert (late.id, late.listed.id, late.watch) == ("own.jpg", "late.jpg", "rights")
    # The crop is all of the new picture, and a part of the listed one.
    assert np.ptp(late.evidence.query_outline, 0) == pytest.approx((late.width, late.height), 0.1)
    assert np.ptp(late.evidence.image_outline, 0).prod() < 0.9 * 240 * 180


def test_a_tall_picture_alerts_for_what_it_holds_and_not_for_a_shared_header(client, shop):
    header, held, *others = (scene(seed, (300, 300)) for seed in range(300, 307))
    page = strip([header, *others[:2]])
    client.add(shop.banned, [("page.jpg", encode(page)), ("held.jpg", encode(held))])
    shop.alerts()
    client.add(shop.name, [("tall.jpg", encode(strip([header, *others[2:], held])))])
    assert pairs(shop.alerts("tall.jpg")) == [("tall.jpg", "held.jpg")]
    top = {"id": "tall.jpg", "from_": shop.name, "part": {"region": [0, 0, 300, 300]}}
    assert [r.id for r in client.search(shop.banned, mode="match", **top).results] == ["page.jpg"]


def test_an_alert_follows_its_picture_until_that_is_erased(client, shop, store, stack):
    with Api(stack, shop.name) as api:
        api.add({"a.jpg": picture(2), "b.jpg": picture(3)}, source="s")
        first, second = sorted(shop.alerts("a.jpg", "b.jpg"), key=lambda each: each.id)
        client.dismiss_alert(shop.name, second.number)
        client.move_to_bin(shop.name, ["a.jpg", "b.jpg"])
        collection = find_collection(store, shop.name)
        erase_dead_alerts(collection)
        assert not shop.alerts("a.jpg", "b.jpg")
        client.restore_from_bin(shop.name, "b.jpg")
        api.add({"moved.jpg": picture(2)}, source="s")
    (moved,) = shop.alerts("a.jpg", "b.jpg", "moved.jpg")
    assert (moved.id, moved.number) == ("moved.jpg", first.number)

    def stored():
        paths = store.blobs.walk(f"collections/{collection.uid}/alerts/")
        return {int(re.search(r"(\d+)\.\w+$", each.path)[1]) for each in paths}

    assert {first.number, second.number} <= stored()
    client.remove(shop.banned, "2.jpg")
    client.add(shop.name, [("b.jpg", picture(4))], replace=True)
    assert pairs(shop.alerts("b.jpg", "moved.jpg")) == [("b.jpg", "4.jpg")]
    erase_dead_alerts(collection)
    assert {first.number, second.number} & stored() == {second.number}


def test_within_a_collection_each_pair_gives_one_alert_which_a_backup_keeps(
    client, shop, collection, tmp_path
):
    client.watch(shop.name, "reuse", against=shop.name)
    client.add(shop.name, [("first.jpg", picture(30))])
    client.add(shop.name, [("second.jpg", picture(30)), ("third.jpg", cropped(30))])
    found = shop.alerts(watch="reuse")
    assert pairs(found)[:2] == [("second.jpg", "first.jpg"), ("third.jpg", "first.jpg")]
    assert len(found) == 3
    client.dismiss_alert(shop.name, found[0].number)
    client.backup(shop.name, tmp_path / "shop.tar")
    client.restore(collection, tmp_path / "shop.tar")
    eventually(lambda: not any(each.waiting for each in client.watches(collection)))
    restored = shop.alerts(collection=collection)
    assert [each.number for each in restored] == [each.number for each in shop.alerts()]
    assert restored[-1].against == collection
    client.delete_collection(collection, wait=False)
    client.delete_watch(shop.name, "reuse")
    assert not shop.alerts("first.jpg", "second.jpg", "third.jpg")


def test_a_key_needs_both_collections(client, shop, stack):
    key = client.create_key(role="admin", collection=shop.name).key
    with Api(stack, shop.name, key) as api:
        for refused in (
            api.put("watches/mine", json={"against": shop.banned}),
            api.put("watches/rights", json={"against": shop.name}),
            api.delete("watches/rights"),
            api.get("alerts"),
            api.post("search", json={"id": "0.jpg", "from": shop.banned}),
            api.get("/v1/webhooks"),
            api.post("/v1/webhooks", json={"url": stack.url}),
        ):
            assert code(refused) == (403, "forbidden")
        assert api.ok("GET", "watches")["items"] == []
        backup = api.get("backup").content
        assert shop.banned.encode() not in backup
        assert b"alerts/" not in backup
    with pytest.raises(LookalikeError, match="own stores"):
        client.create_webhook(stack.settings.s3_endpoint)


def test_a_key_with_a_filter_cannot_search_from_a_hidden_picture(client, shop):
    client.add(shop.name, [("seen.jpg", picture(7)), ("unseen.jpg", picture(7))])
    only = {"id": ["seen.jpg", "7.jpg"]}
    key = client.create_key(collections=[shop.name, shop.banned], filter=only).key
    with Client(client.url, key) as tenant:
        found = tenant.search(shop.banned, id="seen.jpg", from_=shop.name).results
        assert [each.id for each in found] == ["7.jpg"]
        with pytest.raises(LookalikeError, match="has no image unseen"):
            tenant.search(shop.banned, id="unseen.jpg", from_=shop.name)


def test_the_guides_receiver_is_told_while_others_hang_or_fail(
    client, shop, hook, stack, monkeypatch, capsys
):
    guide = (Path(__file__).parents[2] / "docs/shop.md").read_text()
    (source,) = (
        each for each in re.findall(r"```python\n(.*?)```", guide, re.S) if "Flask" in each
    )
    assert len([line for line in source.splitlines() if line]) == 10
    exec(source, program := {"__name__": "receiver"})
    server = make_server("127.0.0.1", 0, program["app"])
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with Receiver() as slow, Receiver(500) as failing, Receiver(410) as gone:
        slow.answering.clear()
        ids = [hook(each.url).id for each in (slow, gone)]
        flaky = hook(failing.url)
        guided = hook(f"http://127.0.0.1:{server.port}/lookalike", ["alert"])
        monkeypatch.setenv("SECRET", guided.secret)

        def status(webhook):
            return next(each for each in client.webhooks() if each.id == webhook)

        job = client.add(shop.name, [("told.jpg", cropped(5))])
        (alert,) = shop.alerts("told.jpg")
        eventually(lambda: status(guided.id).delivered and not status(guided.id).pending)
        assert "told.jpg looks like 5.jpg" in capsys.readouterr().out
        assert (status(ids[0]).delivered, status(ids[0]).pending > 1) == (0, True)
        assert eventually(lambda: status(ids[1]).disabled)
        assert eventually(lambda: status(flaky.id).last_error) == "The receiver answered 500."
        assert PRIVATE not in status(flaky.id).model_dump_json()

        refused = failing.requests[0][0]["webhook-id"]
        failing.status = 200
        eventually(lambda: not status(flaky.id).pending)
        assert [each[0]["webhook-id"] for each in failing.requests].count(refused) > 1
        assert status(flaky.id).last_error is None
        # Whether it was pending at the 410 or came later, each event counts.
        eventually(lambda: status(ids[1]).given_up >= status(flaky.id).delivered)
        assert f"{ids[1]} is disabled" in stack.cli("webhooks").stderr
        for type, told in (("alert", alert), ("job", job)):
            events = failing.events(flaky.secret, type, shop.name).values()
            assert list(events).count(told.model_dump(mode="json")) == 1
    server.shutdown()


def test_every_kind_of_end_is_told_and_an_event_is_given_up_after_a_day(api, client, hook, store):
    with Receiver() as receiver:
        webhook = hook(receiver.url, ["job"])
        abandoned, cancelled = (api.send_files(more=True)["id"] for _ in range(2))
        store.redis("HSET", f"job:{abandoned}:state", "open_until", now().timestamp() + 0.2)
        eventually(lambda: client.job(abandoned).ended)
        deletion = client.delete_collection(api.name)

        def told():
            return {
                e["id"]: e["status"]
                for e in receiver.events(webhook.secret, "job", api.name).values()
            }

        eventually(lambda: len(told()) == 3)
        assert told() == {abandoned: "succeeded", cancelled: "cancelled", deletion.id: "succeeded"}

        receiver.status = 503
        old = Event(id="old", type="job", at=now() - timedelta(hours=25), job=deletion)
        lane = read_webhooks(store.reader, [webhook.id])[0].lane
        store.transact(lambda tx: lane.enqueue(tx, [old.model_dump_json()]))
        assert eventually(lambda: client.webhooks()[-1].given_up) == 1


def test_the_commands(client, shop, stack):
    book = several([scene(seed, (240, 180)) for seed in (22, 6)], "TIFF")
    client.add(shop.name, [("=cli.jpg", book)])
    (alert,) = shop.alerts("=cli.jpg")
    listing = stack.cli("alerts", shop.name, "--after", alert.number - 1, "--csv").stdout
    row = next(csv.DictReader(listing.lstrip("\ufeff").splitlines()))
    assert (row["id"], row["verdict"], row["listed.id"]) == ("'=cli.jpg", alert.verdict, "6.jpg")
    assert (row["part"], row["listed.part"]) == ("page 2", "")
    assert (
        "no alerts after number 999999" in stack.cli("alerts", shop.name, "--after", 999999).stdout
    )
    found = json.loads(
        stack.cli("watches", shop.name, "rights", "--against", shop.banned, "--json").stdout
    )
    assert [each["against"] for each in found] == [shop.banned]
    assert shop.alerts("=cli.jpg") == [alert]


def test_what_arrives_while_the_list_is_missing_is_screened_once_it_is_restored(
    client, shop, collection, stack, tmp_path
):
    client.configure(collection, embedding_model=None)
    client.add(collection, [("old.jpg", picture(40))])
    client.wait_until_idle(collection, timeout=120)
    assert not client.watch(shop.name, "gap", against=collection).list_missing
    client.backup(collection, tmp_path / "list.tar")
    client.delete_collection(collection)
    client.add(shop.name, [("gap.jpg", picture(40))])
    assert not shop.alerts(watch="gap")
    rows = csv.DictReader(stack.cli("watches", shop.name, "--csv").stdout.splitlines())
    (row,) = (each for each in rows if each["against"] == collection)
    assert (row["list_missing"].lower(), row["waiting"]) == ("true", "1")
    client.restore(collection, tmp_path / "list.tar")
    assert pairs(eventually(lambda: shop.alerts(watch="gap"))) == [("gap.jpg", "old.jpg")]
    client.delete_watch(shop.name, "gap")


def test_a_watch_is_not_set_again_with_another_list(client, shop):
    with pytest.raises(LookalikeError, match="first delete the watch") as refused:
        client.watch(shop.name, "rights", against=shop.name)
    assert (refused.value.status, refused.value.code) == (409, "watch_exists")
    assert client.watches(shop.name)[0].against == shop.banned


def test_the_event_of_a_hidden_alert_waits_until_it_is_restored_or_erased(
    client, shop, hook, store
):
    client.add(shop.name, [("back.jpg", picture(1)), ("lost.jpg", cropped(0))])
    numbers = {each.number: each.id for each in shop.alerts("back.jpg", "lost.jpg")}
    collection = find_collection(store, shop.name)
    client.move_to_bin(shop.name, ["back.jpg"])
    client.remove(shop.name, "lost.jpg")
    with Receiver() as receiver:
        webhook = hook(receiver.url, ["alert"])
        events = [e.event(collection) for e in all_alerts(collection) if e.number in numbers]
        assert len(events) == 2
        store.transact(lambda tx: emit(tx, store, events))
        eventually(lambda: client.webhooks()[-1].pending == 1)
        assert not receiver.requests
        client.restore_from_bin(shop.name, "back.jpg")
        eventually(lambda: not client.webhooks()[-1].pending)
        told = receiver.events(webhook.secret, "alert", shop.name).values()
        assert [each["id"] for each in told if each["number"] in numbers] == ["back.jpg"]
