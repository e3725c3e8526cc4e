import re
import signal

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.layout import collection_path
from lookalike.storage.search.index import IndexStore
from tests.api import code, eventually, picture, pictures
from tests.pictures import encode, scene


def test_the_model_shows_its_estimate_of_the_bandwidth(api):
    api.add(pictures(range(4)))
    model = api.idle()["model"]
    assert model["words"] > 1
    assert model["bandwidth"] in [step["bandwidth"] for step in model["sweep"]]


def test_search_goes_on_through_a_retraining(api, stack):
    api.add(pictures(range(6)))
    before = api.idle()["model"]["generation"]
    # With its last stages held up, the new generation is encoded while the old one serves.
    stack.kill("train", signal.SIGSTOP)
    try:
        job = api.ok("POST", "retrain")
        eventually(lambda: "network" in (api.ok("GET")["learning"] or ""))
        api.add(pictures([6]))
        assert (
            sorted(api.found(picture(0), mode="similar")) == api.ids() == sorted(pictures(range(7)))
        )
        assert api.ok("GET")["model"]["generation"] == before
    finally:
        stack.kill("train", signal.SIGCONT)
    assert api.wait(job)["status"] == "succeeded"
    assert api.idle()["model"]["generation"] == before + 1
    assert api.found(picture(3), mode="tfidf")[0] == "3.jpg"


def test_a_collection_that_outgrows_its_model_is_relearned(api):
    api.add(pictures([0]))
    words = api.idle()["model"]["words"]
    api.add(pictures(range(1, 8)))
    assert api.idle()["model"]["words"] > words


@pytest.mark.parametrize(
    "settings",
    [{"preset": "paper", "bandwidth": 200}, {"descriptor": "pca-sift"}, {"descriptor": "surf"}],
    ids=["paper", "pca-sift", "surf"],
)
def test_changed_settings_reindex_in_the_background(api, store, settings):
    def other_signals():
        prefix = collection_path(find_collection(store, api.name).uid, "images")
        return [b for b in store.blobs.walk(prefix) if re.search(r"thumbnail|embedding", b.path)]

    api.add(pictures(range(4)))
    before, computed = api.idle()["model"], other_signals()
    assert not api.ok("PUT", json=settings)["idle"]
    after = api.idle()
    assert after | settings == after
    assert (other_signals(), len(computed)) == (computed, 8)
    assert after["model"]["generation"] > before["generation"]
    estimates = [step["bandwidth"] for step in after["model"]["sweep"]]
    assert after["model"]["bandwidth"] in ([200] if "bandwidth" in settings else estimates)
    for mode in ("tfidf", "auto"):
        assert api.found(picture(2), mode=mode)[0] == "2.jpg"


def test_later_pictures_bring_new_words_without_a_rebuild(api, store):
    api.ok("PUT", json={"preset": "paper", "bandwidth": 150})
    api.add({f"{n}.jpg": picture(n % 2, (120, 90)) for n in range(40)})
    before, stored = api.idle()["model"], find_collection(store, api.name)
    encoder = stored.state().serving.encoder
    api.add({f"new/{n}.jpg": encode(scene(9, (240, 180)), quality=60 + n) for n in range(8)})
    after = api.idle()
    assert stored.state().serving.encoder == encoder
    assert after["model"]["words"] - before["words"] == after["model"]["added_words"] > 0
    found = api.found(picture(9), mode="tfidf", limit=100)
    assert sorted(found[:8]) == [f"new/{n}.jpg" for n in range(8)]
    assert len(found) == len(set(found))


def test_labels_train_a_network_and_changing_them_trains_it_again(api):
    api.add(pictures(range(3)))
    answer = api.post("search", json={"id": "0.jpg", "mode": "objects", "groups": "labels"})
    assert code(answer) == (409, "no_labels")
    assert "--labels-from-folders" in answer.json()["error"]["message"]
    for count, label in enumerate(("cat", "dog"), 1):
        api.ok("PATCH", f"images/{count}.jpg", json={"label": label})
        assert api.idle()["model"]["groups"]["labels"]["groups"] == count
        assert len(api.found(id="0.jpg", mode="objects", groups="labels")) == 2
    assert list(api.listing("labels", limit=1)) == [
        {"name": n, "images": 1} for n in ("cat", "dog")
    ]
    for count in (1, 2):
        api.ok("PATCH", f"images/{count}.jpg", json={"label": None})
    assert "labels" not in api.idle()["model"]["groups"]


def test_merging_keeps_every_picture_and_brings_none_back(api, store):
    api.add({f"base/{n}": picture(0, (60, 45)) for n in range(48)})
    api.idle()
    for seed in range(1, 8):
        api.add(pictures([seed]))
        if seed == 3:
            api.ok("DELETE", "images/2.jpg")
    api.add(pictures([8]))
    api.idle()
    segments = IndexStore(find_collection(store, api.name)).snapshot().segments
    assert sum(info.rows < 8 for info in segments.values()) < 8
    assert sorted(api.found(picture(2), limit=100)) == api.ids()
    assert "2.jpg" not in api.ids()


def test_an_emptied_collection_answers_and_fills_again(api):
    api.add(pictures([0]))
    api.wait(api.ok("POST", "deletions", json={"ids": ["0.jpg"]}))
    api.idle()
    for mode in ("auto", "tfidf", "similar", "objects"):
        assert api.found(picture(0), mode=mode) == []
    assert api.wait(api.ok("POST", "retrain"))["error"]["code"] == "empty_collection"
    api.add(pictures([1]))
    assert api.found(picture(1)) == ["1.jpg"]
    assert api.idle()["error"] is None
