import json
import os
import shutil
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest

from lookalike.api.errors import LookalikeError
from lookalike.schemas import CollectionSettings
from lookalike.signals.embedding.model import cache, conversion, preparation
from lookalike.signals.embedding.model.cache import Attempt, CachedModel
from lookalike.signals.embedding.model.checks import intact_manifest
from lookalike.signals.embedding.model.converted import ConvertedModel
from lookalike.signals.embedding.model.siglip import quantise_rows
from lookalike.signals.embedding.signal import SIGNAL
from lookalike.signals.signal import Setup
from lookalike.vision.picture import Picture
from tests import tiny_model
from tests.kinds import KINDS, thing

PICTURES = [Picture.from_pixels(thing(kind, 0)) for kind in KINDS]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return tiny_model.write_model(tmp_path_factory.mktemp("published"))


@pytest.fixture(scope="module")
def model(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    assert conversion.convert(published, folder)["vision"] in conversion.BITS
    return ConvertedModel(folder)


def prepared(folder, name):
    model = CachedModel(folder, str(name))
    model.folder.mkdir(parents=True)
    model.write_attempt(Attempt())
    preparation.prepare(model)
    return model


@pytest.fixture(scope="module")
def sound_cache(published, tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("cache"), published).cache


@pytest.fixture
def cached(published, sound_cache, tmp_path, monkeypatch):
    """A model that is ready. Should it need making again, `request` does so before it returns."""
    model = CachedModel(shutil.copytree(sound_cache, tmp_path / "cache"), str(published))
    monkeypatch.setattr(
        cache, "subprocess", Mock(Popen=lambda *_, **__: preparation.prepare(model))
    )
    return model


def zero_a_few_bytes(path):
    """As a bad disk would: the size and the time of writing stay."""
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(status.st_size // 2)
        file.write(bytes(512))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("damage", [zero_a_few_bytes, lambda f: os.truncate(f, 9), os.unlink])
def test_damage_to_any_file_is_noticed(cached, tmp_path, damage):
    for file in cached.ready.iterdir():
        copy = shutil.copytree(cached.ready, tmp_path / file.name)
        assert intact_manifest(copy)
        damage(copy / file.name)
        assert intact_manifest(copy) is None, file.name


def test_a_model_that_is_damaged_as_it_runs_gives_no_vector_and_is_made_again(cached, model):
    running = cached.open()
    running.embed_pictures(PICTURES)
    zero_a_few_bytes(cached.ready / "vision.weights")
    with pytest.raises(LookalikeError, match="damaged") as caught:
        running.embed_pictures(PICTURES)
    assert caught.value.temporary
    assert cached.request().failures == 0
    assert cached.request() is None
    assert (cached.open().embed_pictures(PICTURES) == model.embed_pictures(PICTURES)).all()


@pytest.mark.parametrize(("method", "given"), [("embed_pictures", PICTURES), ("embed_text", "a")])
def test_intact_files_that_answer_wrongly_are_made_again(cached, model, monkeypatch, method, given):
    right = getattr(ConvertedModel, method)
    with monkeypatch.context() as patch:
        patch.setattr(ConvertedModel, method, lambda *given: np.roll(right(*given), 1, axis=-1))
        with pytest.raises(LookalikeError, match="damaged"):
            getattr(cached.open(), method)(given)
    assert cached.request()
    assert (getattr(cached.open(), method)(given) == right(model, given)).all()


def test_a_model_is_not_made_again_from_other_weights(published, tmp_path):
    folder = shutil.copytree(published, tmp_path / "mine")
    cached = prepared(tmp_path / "cache", folder)
    (cached.ready / "text.weights").unlink()
    zero_a_few_bytes(folder / "model.safetensors")
    preparation.prepare(cached)
    message = cached.request().progress.error.message
    assert "have changed" in message
    assert str(cached.cache) not in message


def test_a_folder_that_pytorch_runs_from_is_checked_too(published, tmp_path, monkeypatch, model):
    monkeypatch.setattr(preparation, "_should_convert", lambda *_: False)
    monkeypatch.setattr(preparation, "PytorchModel", lambda _: model)
    folder = shutil.copytree(published, tmp_path / "mine")
    cached = prepared(tmp_path / "cache", folder)
    assert intact_manifest(cached.ready).bits is None
    zero_a_few_bytes(folder / "model.safetensors")
    assert intact_manifest(cached.ready) is None


@pytest.fixture
def unhashed(sound_cache, published, tmp_path, monkeypatch):
    """As the version before hashes left it, with the tiny model standing in for the default."""
    sound = CachedModel(sound_cache, str(published))
    model = CachedModel(tmp_path, str(tmp_path / "gone"))
    shutil.copytree(sound.ready, model.ready)
    model.write_attempt(Attempt(failed_at=time.time() - 1))
    answers = (model.ready / "answers.npz").rename(tmp_path / "answers.npz")
    monkeypatch.setattr(preparation, "_DEFAULT_ANSWERS", answers)
    old = {"model": model.name, "revision": None, "bits": {"vision": 8, "text": 8}}
    (model.ready / "manifest.json").write_text(json.dumps(old))
    monkeypatch.setattr(
        cache, "subprocess", Mock(Popen=lambda *_, **__: preparation.prepare(model))
    )
    return model


def test_a_models_folder_keeps_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "has_pytorch", lambda: False)
    monkeypatch.setattr(cache, "processor", lambda: "aarch64")
    assert CachedModel(tmp_path, "a/b").folder.name == "a-b-cd394c2dedce"


def test_a_sound_model_without_hashes_is_kept_and_checked_from_then_on(unhashed, model):
    assert unhashed.request().failures == 0
    assert unhashed.request() is None
    assert (unhashed.open().embed_text("a fox") == model.embed_text("a fox")).all()
    zero_a_few_bytes(unhashed.ready / "vision.weights")
    assert unhashed.request().progress.error


@pytest.mark.parametrize("name", ["vision.weights", "text.weights"])
def test_a_doubtful_model_without_hashes_stays_until_it_is_made_again(unhashed, published, name):
    file = unhashed.ready / name
    file.write_bytes(bytes(file.stat().st_size))
    assert unhashed.request().progress.error
    assert unhashed.request().failures == 1
    assert file.exists()
    shutil.copytree(published, unhashed.name)
    preparation.prepare(unhashed)
    assert unhashed.request() is None
    assert any(file.read_bytes())


def test_the_default_models_answers_are_shipped():
    with np.load(preparation._DEFAULT_ANSWERS) as known:
        lengths = [np.linalg.norm(known[kind]) for kind in ("picture", "text")]
    assert lengths == pytest.approx([1, 1], abs=0.01)


def test_a_damaged_download_is_not_kept(published, tmp_path, monkeypatch):
    model, deadline = CachedModel(tmp_path, tiny_model.NAME), time.monotonic() + 120
    with tiny_model.Hub(published) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.garbling = True
        while not (error := model.request().progress.error):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert "damaged" in error.message
    assert not list(tmp_path.rglob("*.safetensors"))


_STOP_AT_IMPORT = """
import os, sys

def stop(event, arguments):
    if event == "import" and arguments[0] == sys.argv[1]:
        os._exit(int(os.environ[sys.argv[2]]) + 10)

sys.addaudithook(stop)
import lookalike.signals.embedding.model.preparation
"""


@pytest.mark.parametrize(
    ("library", "switch"),
    [("onnxruntime", "ORT_DISABLE_TELEMETRY"), ("huggingface_hub", "HF_HUB_DISABLE_TELEMETRY")],
)
def test_telemetry_is_off_before_a_library_loads(library, switch):
    command = [sys.executable, "-c", _STOP_AT_IMPORT, library, switch]
    assert subprocess.run(command, env=os.environ | {switch: "0"}).returncode == 11


def test_floats_are_kept_where_rounding_disagrees_with_them(
    published, tmp_path, monkeypatch, model
):
    monkeypatch.setattr(conversion, "BITS", (2,))
    assert conversion.convert(published, tmp_path) == {"vision": None, "text": None}
    exact = ConvertedModel(tmp_path)
    cosines = model.embed_pictures(PICTURES) @ exact.embed_pictures(PICTURES).T
    assert ((cosines > 0.99) == np.eye(3)).all()
    assert model.embed_text("a dog") @ exact.embed_text("a dog") > 0.99


def test_fewer_bits_are_tried_before_floats(published, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "BITS", (2, 7))
    assert conversion.convert(published, tmp_path) == {"vision": 7, "text": 7}


def test_bits_that_saturate_are_not_tried(published, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "saturates", lambda bits, _: bits == 8)
    assert conversion.convert(published, tmp_path) == {"vision": 7, "text": 7}


def test_eight_bits_saturate_without_vnni_and_seven_never(tmp_path):
    eight, seven = (conversion.saturates(bits, tmp_path / "probe") for bits in (8, 7))
    assert not seven
    assert eight or cache.processor() != "x86_64"


def test_a_model_is_converted_anew_for_another_kind_of_processor(published, tmp_path, monkeypatch):
    model = prepared(tmp_path, published)
    assert model.ready.exists()
    monkeypatch.setattr(cache, "processor", lambda: "another")
    assert not model.ready.exists()


@pytest.mark.parametrize("bits", [7, 8])
def test_rounding_errs_by_half_a_step_at_most(bits):
    matrix = np.random.default_rng(0).normal(size=(5, 50)) * [[0], [1e-3], [1], [10], [1e3]]
    codes, scales = quantise_rows(matrix, bits)
    assert np.abs(codes[1:]).max(axis=1).tolist() == [2 ** (bits - 1) - 1] * 4
    assert (np.abs(codes * scales[:, None] - matrix) <= 0.501 * scales[:, None]).all()


def test_case_and_spacing_mean_nothing(model):
    assert (model.embed_text(" A  Dog\n") == model.embed_text("a dog")).all()
    assert (model.embed_text("a fox") != model.embed_text("a dog")).any()


def test_a_text_is_refused_rather_than_cut_short(model):
    model.embed_text("a " * (tiny_model.TOKENS - 1))
    with pytest.raises(LookalikeError, match=f"at most {tiny_model.TOKENS - 1}") as caught:
        model.embed_text("a " * tiny_model.TOKENS)
    assert caught.value.code == "invalid_text"


def test_a_folder_is_needed_only_once(published, tmp_path, model):
    folder = shutil.copytree(published, tmp_path / "mine")
    cached = prepared(tmp_path / "cache", folder)
    assert sorted(folder.iterdir()) == sorted(folder / file.name for file in published.iterdir())
    shutil.rmtree(folder)
    assert cached.request() is None
    assert (cached.open().embed_pictures(PICTURES) == model.embed_pictures(PICTURES)).all()


def test_what_is_not_a_model_is_named(tmp_path):
    error = prepared(tmp_path / "cache", tmp_path / "nowhere").request().progress.error
    assert error.code == "invalid_model"
    assert "nowhere" in error.message


def test_another_kind_of_model_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "has_pytorch", lambda: False)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "dinov2"}))
    error = prepared(tmp_path / "cache", tmp_path).request().progress.error
    assert error.code == "missing_extra"
    assert "pip install '.[deep]'" in error.message


def test_a_cache_that_cannot_be_written_is_a_reason_and_not_a_crash(tmp_path):
    (tmp_path / "file").touch()
    attempt = CachedModel(tmp_path / "file", tiny_model.NAME).request()
    assert "LOOKALIKE_MODEL_CACHE" in attempt.progress.error.message


def test_a_preparation_that_died_counts_as_a_failure(tmp_path):
    model = CachedModel(tmp_path, tiny_model.NAME)
    model.folder.mkdir()
    model.write_attempt(Attempt())
    assert "interrupted" in model.request().progress.error.message


def test_a_model_is_fetched_once_and_only_its_conversion_is_kept(published, tmp_path, monkeypatch):
    model, deadline = CachedModel(tmp_path, tiny_model.NAME), time.monotonic() + 120
    with tiny_model.Hub(published) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.flowing.clear()
        while attempt := model.request():
            assert attempt.progress.error is None
            assert time.monotonic() < deadline
            if size := attempt.progress.download_size:
                assert size == sum(file.stat().st_size for file in published.iterdir())
                hub.flowing.set()
            time.sleep(0.05)
    assert hub.downloads.count("model.safetensors") == 1
    while model.downloads.exists():
        assert time.monotonic() < deadline
    assert not list(tmp_path.rglob("*.safetensors"))
    assert model.open().embed_pictures(PICTURES).shape == (3, tiny_model.WIDTH)


def test_an_article_does_not_change_how_broad_a_word_is(cached):
    setup = Setup(CollectionSettings(embedding_model=cached.name), cached.cache)
    bare, *others = (SIGNAL.describe_text(text, setup) for text in ("dog", "a dog", "The dog "))
    assert [each.breadth for each in others] == [bare.breadth] * 2
    assert SIGNAL.describe_text("a red dog", setup).breadth != bare.breadth
