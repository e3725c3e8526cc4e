"""A signal that is one file gets all the rest from common code. Models can have their own pool."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lookalike import LookalikeError
from lookalike.storage.collections import find_collection
from lookalike.storage.deletion.erasure import forget_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import collection_path
from lookalike.storage.recovery.rebuilding import reopen
from lookalike.storage.servers.store import Store
from tests import tiny_model, toy_signal
from tests.api import eventually, picture, pictures
from tests.faults.traffic import running
from tests.kinds import KINDS, thing
from tests.pictures import encode, scene
from tests.printing import LINES, pdf, printed
from tests.stack import LOOKALIKE, Stack

SOURCE = Path(toy_signal.__file__).read_text()


def tinted(colour, seed):
    """Those with an odd seed are dark."""
    grey = np.asarray(scene(seed, (160, 120)).convert("L"))[..., None]
    tint = np.eye(3)[toy_signal.COLOURS.index(colour)] * (60 if seed % 2 else 190)
    return encode(Image.fromarray((grey / 4 + tint).astype(np.uint8)))


def files(seeds):
    return {f"{c}/{seed}": tinted(c, seed) for c in toy_signal.COLOURS for seed in seeds}


def restart_with(stack, source):
    """As after an upgrade to a release that has this signal."""
    stack.down()
    (stack.home / "toy" / "toy_signal.py").write_text(source)
    stack.user_environment["LOOKALIKE_SIGNALS"] = "toy_signal"
    stack.up()


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Two shards, with a collection that was indexed before there was such a signal."""
    stack = Stack(tmp_path_factory.mktemp("home"))
    (stack.home / "toy").mkdir()
    stack.user_environment |= {
        "PYTHONPATH": str(stack.home / "toy"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    stack.up("--shards", 2)
    try:
        with stack.client() as client:
            client.add("toy", files(range(4)).items())
            client.wait_until_idle("toy")
        before = stored(stack)
        restart_with(stack, SOURCE)
        with stack.client() as client:
            wait_until_filled(client)
            yield stack, client, before
    finally:
        stack.down()


def stored(stack, folder=None):
    store = Store(stack.settings)
    prefix = collection_path(find_collection(store, "toy").uid, folder)
    return {blob.path: blob.modified for blob in store.blobs.walk(prefix)}


def wait_until_filled(client, name="toy"):
    eventually(lambda: "tone" in client.collection(name).signals)
    return client.wait_until_idle(name).signals["tone"]


def found(client, text, name="toy", **options):
    answer = client.search(name, text=text, mode="similar", **options)
    return sorted(each.id for each in answer.results)


def test_the_signal_is_short():
    assert len(SOURCE.splitlines()) < 60


def test_it_is_filled_in_and_nothing_else_is_computed_or_indexed_again(toy):
    stack, client, before = toy
    status, after = wait_until_filled(client), stored(stack)
    assert (status.state, status.images, status.failed) == ("ready", 12, 0)
    kept = {path for path in before if path.endswith((".columns", "sift", ".thumbnail"))}
    assert len(kept) > 24
    assert {path: after.get(path) for path in kept} == {path: before[path] for path in kept}
    assert sum(path.endswith(".tone-1") for path in after) == 12


def test_it_is_searched_on_shards_and_filtered_on_for_old_and_new_pictures(toy):
    _, client, _ = toy
    client.add("toy", files([4]).items())
    assert found(client, "red") == [f"red/{seed}" for seed in range(5)]
    assert client.search("toy", text="blue").results[0].reasons == ["words", "tone"]
    bright = {"tone.brightness": {"gt": 150}}
    assert found(client, "green", filter=bright) == ["green/0", "green/2", "green/4"]
    assert len(list(client.images("toy", filter=bright))) == 9


def test_it_is_backed_up_and_rebuilt(toy, tmp_path):
    stack, client, _ = toy
    expected, dark = found(client, "red"), {"tone.brightness": {"lt": 150}}
    client.backup("toy", tmp_path / "backup.tar")
    client.restore("restored", tmp_path / "backup.tar")
    collection = find_collection(Store(stack.settings), "toy")
    record = collection.state().record
    forget_collection(collection)
    client.wait(reopen(collection, record).id)
    for name in ("restored", "toy"):
        wait_until_filled(client, name)
        assert found(client, "red", name) == expected
        assert found(client, "red", name, filter=dark) == ["red/1", "red/3"]
    client.delete_collection("restored")


def test_quality_is_filled_in_from_the_thumbnails(toy):
    stack, client, _ = toy
    store, before = Store(stack.settings), {each.id: each.signals for each in client.images("toy")}
    collection = find_collection(store, "toy")
    entries = [upload.number for _, upload in Catalog(collection).walk()]

    def forget(tx):
        collection.coverage(collection.state().serving.encoder, "quality-1").forget(tx)
        Catalog(collection).set_signal_fields(tx, {entry: {"quality-1": {}} for entry in entries})

    store.transact(forget)
    assert client.wait_until_idle("toy").signals["quality"].images == len(before)
    assert {each.id: each.signals for each in client.images("toy")} == before
    assert all("quality.sharpness" in fields for fields in before.values())


def test_labels_are_suggested_on_shards_and_their_source_is_backed_up_and_rebuilt(toy, tmp_path):
    stack, client, _ = toy
    pixels = {f"{kind}/{seed}": thing(kind, seed) for kind in KINDS for seed in range(3)}
    client.add("kinds", pixels.items(), manifest={f"{k}/0": {"label": k} for k in KINDS})
    client.wait_until_idle("kinds")
    assert len(client.sample("kinds", 2)) == 2
    assert client.classify("kinds", id="dots/1").label == "dots"
    client.start_review("kinds", "outliers")
    client.start_review("kinds", "unlabelled")
    client.apply_review("kinds", "unlabelled", min_confidence=0)
    client.backup("kinds", tmp_path / "backup.tar")
    client.restore("kinds-again", tmp_path / "backup.tar")
    collection = find_collection(Store(stack.settings), "kinds")
    record = collection.state().record
    forget_collection(collection)
    client.wait(reopen(collection, record).id)
    for name in ("kinds-again", "kinds"):
        found = {each.id: each.label for each in client.images(name) if each.label_source}
        assert found == {f"{kind}/{seed}": kind for kind in KINDS for seed in (1, 2)}
        client.delete_collection(name)


def test_it_is_erased(toy):
    stack, client, _ = toy
    client.remove("toy", filter={"id": {"prefix": "blue/"}})
    assert found(client, "blue") == []
    assert (
        sum(path.endswith(".tone-1") for path in stored(stack)) == client.collection("toy").images
    )


def test_another_version_is_computed_alone_and_a_failure_is_counted(toy):
    stack, client, _ = toy
    before = stored(stack, "images")
    second = SOURCE.replace(
        "    def compute(self, pictures, setup):\n",
        "    def version(self, settings):\n"
        "        return '2.0'\n\n"
        "    def compute(self, pictures, setup):\n"
        "        assert all(picture.pixels[..., 0].mean() < 150 for picture in pictures)\n",
    ).replace('["red", "green", "blue"]', '["rot", "grün", "blau"]')
    restart_with(stack, second.replace("int(mean.argmax())", "2 - int(mean.argmax())"))
    bright = len(list(client.images("toy", filter={"id": {"in": ["red/0", "red/2", "red/4"]}})))
    eventually(lambda: client.collection("toy").signals["tone"].failed)
    status = wait_until_filled(client)
    assert (status.failed, status.images) == (bright, client.collection("toy").images - bright)
    assert (found(client, "blau"), found(client, "rot")) == (["red/1", "red/3"], [])
    assert client.search("toy", text="blau").coverage.images == status.images
    had_fields = {"tone.brightness": {"gt": 0}}
    eventually(lambda: len(list(client.images("toy", filter=had_fields))) == status.images)
    after = stored(stack, "images")
    assert all(after[path] == before[path] for path in before if not path.endswith(".tone-1"))


def test_a_models_pool_takes_all_model_work_and_the_others_need_no_model(tmp_path):
    model = tiny_model.write_model(tmp_path / "model")
    command = [*LOOKALIKE, "worker", "models", "--concurrency", "1"]
    with Stack(tmp_path / "home", embedding_model=model) as stack, stack.client() as client:
        own = {"LOOKALIKE_HOME": str(tmp_path), "LOOKALIKE_MODEL_CACHE": str(tmp_path / "cache")}
        broker = Store(stack.settings).broker
        with running(command, stack.environment | own):
            eventually(lambda: broker.workers("models"), 120)
            client.add("c", pictures(range(6)).items())
            assert client.wait_until_idle("c", timeout=300).embedding.images == 6
            assert len(client.search("c", text="a dog").results) == 6
            assert client.search("c", picture(2), mode="similar").results[0].reasons == ["meaning"]
            client.configure("scans", read_text=True)
            client.add("scans", [("scan.pdf", pdf("", printed())), *pictures([1]).items()])
            assert client.wait_until_idle("scans", timeout=300).signals["text"].images == 2
            assert [line.text for line in next(client.texts("scans", "scan.pdf")).lines] == LINES
        eventually(lambda: not broker.workers("models"))

        # While the pool is down, pictures are indexed and found without their vectors.
        client.add("c", pictures([6]).items())
        assert client.search("c", picture(6)).results[0].id == "6.jpg"
        with pytest.raises(LookalikeError, match="models pool"):
            client.search("c", text="a dog", mode="similar")
        with running(command, stack.environment | own):
            eventually(lambda: client.collection("c").embedding.images == 7, 120)
        assert not any(stack.settings.model_cache.rglob("*.onnx"))
        assert any((tmp_path / "cache").rglob("*.onnx"))
