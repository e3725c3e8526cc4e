"""The embedding model's hub goes away and comes back, and its stored vectors are spoilt."""

import shutil

import numpy as np
import pytest
from PIL import Image

from lookalike import LookalikeError
from lookalike.compute import arrays
from lookalike.signals.embedding.signal import Vector
from lookalike.storage.collections import find_collection
from lookalike.storage.layout import Place, digest
from lookalike.storage.servers.store import Store
from tests import tiny_model
from tests.api import eventually, pictures
from tests.kinds import KINDS, thing
from tests.stack import Stack


def test_everything_else_works_in_an_outage_and_the_vectors_follow(tmp_path):
    stack = Stack(tmp_path / "home", embedding_model=tiny_model.NAME)
    first, later = pictures(range(6)), pictures(range(6, 8))

    def status():
        return client.collection("c").embedding

    with tiny_model.Hub(tiny_model.write_model(tmp_path / "published")) as hub:
        stack.user_environment["HF_ENDPOINT"], hub.up = hub.url, False
        with stack, stack.client() as client:
            assert client.add("c", first.items()).counts.indexed == 6
            found = client.wait_until_idle("c", timeout=300).embedding
            assert (found.state, found.images) == ("unavailable", 0)
            assert "Hugging Face" in found.error.message
            answer = client.search("c", first["0.jpg"])
            assert (answer.results[0].id, answer.coverage.images) == ("0.jpg", 0)
            with pytest.raises(LookalikeError, match="503") as caught:
                client.search("c", text="a dog", mode="similar")
            assert caught.value.code == "model_not_ready"
            answer = client.search("c", text="3.jpg")
            assert (answer.results[0].id, answer.coverage.images) == ("3.jpg", 0)
            with pytest.raises(LookalikeError, match="yet to be filled in"):
                list(client.vectors("c"))

            hub.flowing.clear()
            hub.up = True
            assert eventually(lambda: status().download_size, 300) > 100_000
            hub.flowing.set()
            eventually(lambda: status().state == "ready", 300)
            client.wait_until_idle("c", timeout=300)
            answer = client.search("c", text="a dog")
            assert (len(answer.results), answer.coverage) == (6, None)

            # As on a new machine, which takes over uploads but cannot reach the hub.
            hub.up, cache = False, stack.settings.model_cache
            kept = cache.rename(tmp_path / "kept")
            client.add("c", later.items())
            stack.stop("extract")
            shutil.rmtree(cache)
            kept.rename(cache)
            answer = client.search("c", text="a dog")
            assert (len(answer.results), answer.coverage.images, answer.coverage.of) == (6, 6, 8)
            assert "2 of 8 pictures were not searched" in answer.coverage.message
            assert client.search("c", later["7.jpg"], mode="similar").results[0].id == "7.jpg"
            listed = [(each.model, any(each.vector)) for each in client.vectors("c")]
            assert listed == [(tiny_model.NAME, True)] * 6 + [(tiny_model.NAME, False)] * 2

            stack.start("extract")
            eventually(lambda: status().state == "ready", 300)
            answer = client.search("c", text="a dog")
            assert (len(answer.results), answer.coverage) == (8, None)

            # A mistyped model does not take the working one away.
            client.configure("c", embedding_model=str(tmp_path / "mistyped"))
            assert client.wait_until_idle("c", timeout=300).embedding.error.code == "invalid_model"
            assert len(client.search("c", text="a dog").results) == 8


def test_retrain_mends_every_page_and_files_whose_originals_are_gone(
    stack, client, collection, tmp_path
):
    def vectors():
        return np.array([each.vector for each in client.vectors(collection)])

    folder = tmp_path / "files"
    folder.mkdir()
    first, second, *others = (Image.fromarray(thing(kind, n)) for kind in KINDS for n in (0, 1))
    first.save(folder / "a.tif", save_all=True, append_images=[second])
    others[0].save(folder / "good.png")
    others[2].save(folder / "spoilt.png")
    client.configure(collection, embedding_model=str(tiny_model.write_model(tmp_path / "model")))
    stack.cli("add", collection, folder, "--in-place")
    client.wait_until_idle(collection, timeout=300)
    right, store = vectors(), Store(stack.settings)

    def store_unchecked(name, signs):
        place = Place(find_collection(store, collection).uid, "images", digest(f"files/{name}"))
        paths = [blob.path for blob in store.blobs.walk(place.prefix) if "embedding" in blob.path]
        for path, sign in zip(paths, signs, strict=True):
            vector = arrays.load(Vector, store.blobs.get(path)).vector
            store.blobs.put(path, arrays.dump({"vector": sign * vector}))

    store_unchecked("a.tif", [1, -1])
    store_unchecked("good.png", [1])
    store_unchecked("spoilt.png", [-1])
    for file in folder.glob("*.png"):
        file.unlink()
    client.retrain(collection)
    mended = vectors()
    assert (mended[:3] == right[:3]).all()
    assert mended[3] @ right[3] > 0.9
