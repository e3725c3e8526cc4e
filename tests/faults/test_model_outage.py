"""The embedding model's hub goes away, and comes back."""

import shutil

import pytest

from lookalike import LookalikeError
from tests import tiny_model
from tests.api import eventually, pictures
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
                client.search("c", text="a dog")
            assert caught.value.code == "model_not_ready"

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

            stack.start("extract")
            eventually(lambda: status().state == "ready", 300)
            answer = client.search("c", text="a dog")
            assert (len(answer.results), answer.coverage) == (8, None)

            # A mistyped model does not take the working one away.
            client.configure("c", embedding_model=str(tmp_path / "mistyped"))
            assert client.wait_until_idle("c", timeout=300).embedding.error.code == "invalid_model"
            assert len(client.search("c", text="a dog").results) == 8
