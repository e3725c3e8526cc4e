import json
import shutil
import time

import numpy as np
import pytest

from lookalike.api.errors import LookalikeError
from lookalike.vision.embedding import cache, conversion, preparation
from lookalike.vision.embedding.cache import Attempt, CachedModel
from lookalike.vision.embedding.converted import ConvertedModel
from lookalike.vision.embedding.siglip import quantise_rows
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
