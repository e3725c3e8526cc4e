"""Other models, through PyTorch. Needs the `deep` extra, and downloads facebook/dinov2-small."""

import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import Image

from lookalike.signals.embedding.model import CannotReadError, pytorch
from lookalike.signals.embedding.model.pytorch import PytorchModel
from lookalike.vision.picture import Picture
from tests.deep.models import attempt_at, ready
from tests.pictures import encode

MODEL = "facebook/dinov2-small"
TINY = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
PHOTOS = {name: getattr(skimage.data, name)() for name in ("chelsea", "coffee", "astronaut")}
PICTURES = [Picture.from_pixels(pixels) for pixels in PHOTOS.values()]


def disguised(pixels):
    """Mirrored, cropped and with its colours exchanged."""
    return np.ascontiguousarray(pixels[30:, -40::-1, ::-1])


def embed(pictures, model):
    return (ready(model) if model == MODEL else PytorchModel(Path(model))).embed_pictures(pictures)


def test_the_real_model_recognises_a_photo_in_other_colours():
    copies = [Picture.from_pixels(disguised(pixels)) for pixels in PHOTOS.values()]
    originals = embed(PICTURES, MODEL)
    assert (originals.shape, originals.dtype) == ((3, 384), np.float32)
    assert ((embed(copies, MODEL) @ originals.T > 0.5) == np.eye(3)).all()


def test_a_model_with_no_text_tower_says_so():
    with pytest.raises(CannotReadError):
        ready(MODEL).embed_text("a cat")


def test_a_vector_does_not_depend_on_its_batch(monkeypatch):
    together = embed(PICTURES, MODEL)
    monkeypatch.setattr(pytorch, "BATCH_SIZE", 2)
    assert embed(PICTURES, MODEL) == pytest.approx(together, abs=1e-3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**TINY)),
        lambda: transformers.CLIPModel(
            transformers.CLIPConfig(text_config=TINY, vision_config=TINY)
        ),
        lambda: transformers.ResNetForImageClassification(
            transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        ),
    ],
    ids=["ViT", "CLIP", "ResNet"],
)
def test_a_local_folder_gives_the_same_vectors_every_time_it_is_loaded(tmp_path, build):
    torch.manual_seed(0)
    build().save_pretrained(tmp_path)
    first = embed(PICTURES, str(tmp_path))
    assert first.shape == (3, 16)
    assert np.linalg.norm(first, axis=1) == pytest.approx(1)
    assert not np.allclose(first[0], first[1])
    assert embed(PICTURES, str(tmp_path)) == pytest.approx(first, abs=1e-5)


def test_pictures_are_prepared_as_the_model_was_trained(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**TINY, image_size=32)).save_pretrained(tmp_path)
    settings = {
        "size": {"height": 32, "width": 32},
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    black = Picture.from_pixels(np.zeros((9, 5, 3), np.uint8))
    assert np.array_equal(PytorchModel(tmp_path).prepare(black), np.full((3, 32, 32), -1))


def test_an_empty_folder_or_a_text_model_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    transformers.BertModel(transformers.BertConfig(**TINY)).save_pretrained(tmp_path / "text")
    for name in ("empty", "text"):
        error = attempt_at(tmp_path / name, tmp_path / "cache").progress.error
        assert error.code == "invalid_model"
        assert "vision encoder" in error.message


def test_code_that_comes_with_a_model_is_never_run(tmp_path):
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "custom code" in attempt_at(tmp_path, tmp_path / "cache").progress.error.message
    assert not (tmp_path / "ran").exists()


def test_a_collection_that_is_given_a_model_searches_with_it(client, collection):
    client.add(collection, [(name, encode(Image.fromarray(p))) for name, p in PHOTOS.items()])
    query = encode(Image.fromarray(disguised(PHOTOS["chelsea"])))
    (before,) = (
        r for r in client.search(collection, query, mode="similar").results if r.id == "chelsea"
    )

    client.configure(collection, embedding_model=MODEL)
    assert client.wait_until_idle(collection, timeout=600).error is None
    after = client.search(collection, query, mode="similar").results[0]
    assert after.id == "chelsea"
    assert after.score > before.score + 0.1
