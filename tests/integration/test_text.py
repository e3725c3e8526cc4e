"""Search by text and by meaning, with a tiny model whose answers can be worked out here."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from lookalike import LookalikeError
from lookalike.compute import arrays
from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.storage.layout import collection_path
from lookalike.vision.picture import Picture
from tests import tiny_model
from tests.api import Api, code, eventually
from tests.kinds import KINDS, thing
from tests.pictures import encode

NAME = "by-text"
PIXELS = {f"{kind}/{seed}.png": thing(kind, seed) for kind in KINDS for seed in range(4)}
FILES = {name: encode(Image.fromarray(pixels), "PNG") for name, pixels in PIXELS.items()}


def ids(answer):
    return [result.id for result in answer.results]


def kinds(answer):
    return [image_id.partition("/")[0] for image_id in ids(answer)]


@pytest.fixture(scope="module")
def model(stack, client, store, tmp_path_factory):
    """The collection begins with no model, and is given one."""
    folder = str(tiny_model.write_model(tmp_path_factory.mktemp("model")))
    client.configure(NAME, embedding_model="none")
    client.add(NAME, FILES.items())
    before = client.wait_until_idle(NAME)
    assert (before.embedding_model, before.embedding) == (None, None)
    with pytest.raises(
        LookalikeError, match=f"collections {NAME} --set embedding_model="
    ) as caught:
        client.search(NAME, text="a dog", mode="similar")
    assert (caught.value.code, caught.value.status) == ("no_embedding_model", 409)

    def features():
        uid = store.redis("HGET", "collections", NAME)
        return [b for b in store.blobs.walk(collection_path(uid, "images")) if "features" in b.path]

    extracted = features()
    client.configure(NAME, embedding_model=folder)
    after = client.wait_until_idle(NAME)
    assert (after.embedding.state, after.embedding.images) == ("ready", len(FILES))
    assert features() == extracted != []
    return CachedModel(stack.settings.model_cache, folder).open()


def stored_vectors(model):
    return model.embed_pictures(list(map(Picture.from_pixels, PIXELS.values())))


@pytest.mark.parametrize("text", ["a dog on a beach", "Grüße, 犬"])
def test_a_text_ranks_pictures_by_their_cosine_with_it(client, model, text):
    answer = client.search(NAME, text=text)
    cosines = dict(zip(FILES, stored_vectors(model) @ model.embed_text(text), strict=True))
    expected = [((1 + cosines[image_id]) / 2) ** 3 for image_id in ids(answer)]
    assert [result.score for result in answer.results] == pytest.approx(expected, abs=0.004)
    assert sorted(ids(answer)) == sorted(FILES)
    assert ({result.verdict for result in answer.results}, answer.coverage) == ({"similar"}, None)


def test_a_picture_a_like_and_an_unlike_each_steer_a_text(client, model):
    def lead(kind, **query):
        results = client.search(NAME, text="red", **query).results
        own = [r.score for r in results if r.id.startswith(kind)]
        return np.mean(own) - np.mean([r.score for r in results if not r.id.startswith(kind)])

    for kind in KINDS:
        plain, example = lead(kind), f"{kind}/0.png"
        assert lead(kind, image=FILES[example]) > plain + 0.005
        assert lead(kind, id=example) > plain + 0.005
        assert lead(kind, like=[example]) > plain + 0.005
        assert lead(kind, unlike=[example]) < plain - 0.005


def test_a_name_comes_before_all_that_meaning_finds_unless_the_mode_says_otherwise(client, model):
    results = client.search(NAME, text="Rings/2.PNG").results
    assert (results[0].id, results[0].reasons) == ("rings/2.png", ["words", "meaning"])
    assert len(results) == len(FILES)
    by_meaning = client.search(NAME, text="Rings/2.PNG", mode="similar").results
    assert {(*each.reasons, *each.found) for each in by_meaning} == {("meaning",)}
    assert not any(each.fits for each in client.search(NAME, text='"red dog"').results)


def test_a_caption_that_is_too_long_for_the_model_is_found_by_its_words(client, model):
    caption = " ".join(f"word{n}" for n in range(80))
    client.update(NAME, "rings/1.png", metadata={"caption": caption})
    assert ids(client.search(NAME, text=caption))[0] == "rings/1.png"
    client.update(NAME, "rings/1.png", metadata={"caption": None})


def test_a_filter_applies_to_a_text(client, model):
    answer = client.search(NAME, text="red", filter={"id": {"prefix": "rings/"}})
    assert kinds(answer) == ["rings"] * 4


def test_similar_ranks_by_the_models_vectors(client, model):
    query, vectors = thing("rings", 100), stored_vectors(model)
    answer = client.search(NAME, query, mode="similar")
    nearest = (vectors @ model.embed_pictures([Picture.from_pixels(query)])[0]).argmax()
    assert list(FILES)[nearest] in ids(answer)[:2]
    assert answer.coverage is None
    for mode in ("object", "objects"):
        assert kinds(client.search(NAME, query, mode=mode, limit=2)) == ["rings"] * 2


@pytest.mark.parametrize(
    ("request_", "expected", "words"),
    [
        ({"text": ""}, "invalid_text", "empty"),
        ({"text": " \n"}, "invalid_text", "empty"),
        ({"text": "a " * 100}, "invalid_text", "100 tokens"),
        ({"text": "a" * 100_000}, "invalid_text", "100,000 characters"),
        ({"text": "red", "mode": "tfidf"}, "invalid_request", "mode=auto"),
        ({"id": "rings/0.png", "mode": "words"}, "invalid_request", "takes a `text`"),
        ({"text": "red", "box": [0, 0, 5, 5]}, "invalid_request", "with a picture"),
    ],
)
def test_a_text_that_cannot_be_searched_for_says_why(stack, model, request_, expected, words):
    with Api(stack, NAME) as api:
        response = api.post("search", json=request_)
    assert code(response) == (400, expected)
    assert words in response.json()["error"]["message"]


def test_the_command_line_searches_by_text(stack, client, model):
    printed = json.loads(stack.cli("search", NAME, "--text", "blue", "--json").stdout)
    assert [r["id"] for r in printed["results"]] == ids(client.search(NAME, text="blue"))


def test_exported_vectors_are_the_models_own_and_name_it(client, model, tmp_path):
    client.export(NAME, tmp_path, vectors=True)
    expected = dict(zip(FILES, stored_vectors(model), strict=True))
    with np.load(tmp_path / "vectors.npz") as file:
        assert file["model"] == model.manifest.model
        assert sorted(file["ids"]) == sorted(FILES)
        assert np.vecdot(file["vectors"], [expected[i] for i in file["ids"]]).min() > 0.999


def test_a_damaged_model_is_made_again_and_retrain_mends_only_what_is_doubtful(
    stack, client, store, model
):
    def embeddings():
        blobs = store.blobs.walk(collection_path(store.redis("HGET", "collections", NAME)))
        return {blob.path: blob for blob in blobs if ".embedding-" in blob.path}

    def search():
        with Api(stack, NAME) as api:
            response = api.post("search", json={"text": "red", "mode": "similar"})
        assert response.status_code == 200 or code(response) == (409, "model_not_ready")
        return response.json().get("results")

    results, vectors = search(), list(client.vectors(NAME))
    # As the released version stored it, with nothing to say which weights made it.
    spoilt = next(iter(embeddings()))
    store.blobs.put(spoilt, arrays.dump({"vector": model.embed_text("wrong")}))
    before = embeddings()
    ready = CachedModel(stack.settings.model_cache, model.manifest.model).ready
    os.truncate(ready / "text.weights", 100)
    assert search() is None

    client.retrain(NAME)
    assert client.wait_until_idle(NAME).error is None
    assert eventually(search) == results
    assert list(client.vectors(NAME)) == vectors
    assert [path for path, blob in embeddings().items() if blob != before[path]] == [spoilt]


def test_only_an_admin_may_name_a_folder(stack, client, model, collection, tmp_path):
    with stack.client(client.create_key(role="write").key) as writer:
        messages = set()
        for path in (tmp_path, tmp_path / "missing", "../siglip", "./siglip", "~/a", "a/b/siglip"):
            with pytest.raises(LookalikeError) as caught:
                writer.configure(collection, embedding_model=str(path))
            messages.add((caught.value.code, caught.value.message))
        assert [found for found, _ in messages] == ["forbidden"]
        assert writer.configure(NAME, embedding_model=model.manifest.model).idle


def test_none_means_no_model(client, collection):
    assert client.configure(collection, embedding_model="none").embedding_model is None
