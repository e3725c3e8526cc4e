"""A watch loses nothing in silence: not to a damaged picture, and not to a rebuild."""

import uuid
from contextlib import contextmanager

import pytest

from lookalike import LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.watches.alerts import all_alerts, describe_pair, erase_dead_alerts
from lookalike.storage.watches.watches import find_watching, named_watch
from tests.api import eventually, pictures
from tests.objects import stored_objects


@pytest.fixture(scope="module")
def watching(client, store):
    """Both collections have the same two pictures, from before the watch."""
    names = [f"{each}-{uuid.uuid4().hex[:8]}" for each in ("shop", "banned")]
    for name in names:
        client.configure(name, embedding_model=None)
        client.add(name, pictures(range(2)).items())
    for name in names:
        client.wait_until_idle(name, timeout=120)
    client.watch(names[0], "rights", against=names[1])
    yield named_watch(find_collection(store, names[0]), "rights")
    for name in names:
        client.delete_collection(name, wait=False)


def screen(client, watching, image_id):
    shop = watching.collection
    entry = Catalog(shop).current(image_id).number
    shop.store.transact(lambda tx: watching.queue(tx, shop, [entry]))
    client.wait_until_idle(watching.name, timeout=120)


@contextmanager
def emptied(collection):
    """As a collection is when its rebuild begins: Redis has only its name."""
    redis, keys = collection.store.redis, list(map(collection.key, ("state", "entries")))
    redis.pipeline(*(["RENAME", key, f"{key}-aside"] for key in keys))
    try:
        yield
    finally:
        redis.pipeline(*(["RENAME", f"{key}-aside", key] for key in keys))


def test_a_picture_that_cannot_be_screened_is_counted_and_can_be_retried(client, store, watching):
    catalog = Catalog(watching.collection)
    stem = catalog.place("0.jpg").path(catalog.current("0.jpg").number, "")
    objects = stored_objects(store, stem)
    store.blobs.remove(objects)
    screen(client, watching, "0.jpg")
    assert client.watches(watching.name)[0].failed == 1

    for path, content in objects.items():
        store.blobs.put(path, content)
    assert client.watch(watching.name, "rights", against=watching.against).failed == 0
    eventually(lambda: "0.jpg" in [each.id for each in client.alerts(watching.name)])


def test_a_collection_that_is_being_rebuilt_is_not_taken_for_deleted(client, store, watching):
    shop = watching.collection
    screen(client, watching, "1.jpg")
    alerts = list(all_alerts(shop))
    with emptied(watching.listed):
        erase_dead_alerts(shop)
    assert list(all_alerts(shop)) == alerts

    with emptied(shop):
        with pytest.raises(LookalikeError, match="being rebuilt"):
            describe_pair(store, shop.uid, alerts[0].pair)
        with pytest.raises(LookalikeError, match="being rebuilt"):
            find_watching(store, watching.key)
    assert describe_pair(store, shop.uid, alerts[0].pair).number == alerts[0].number
