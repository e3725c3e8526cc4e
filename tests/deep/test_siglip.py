"""The default model with its real weights, which are a download of 1.5 GB."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image

from lookalike.api.names import DEFAULT_MODEL
from lookalike.signals.embedding.model import conversion
from lookalike.signals.embedding.model.converted import ConvertedModel
from lookalike.signals.embedding.model.preparation import REVISIONS
from lookalike.signals.embedding.model.pytorch import PytorchModel
from lookalike.vision.picture import Picture

# None of them is among those that a conversion checks itself on.
PHOTOS = [skimage.data.rocket(), skimage.data.hubble_deep_field(), skimage.data.retina()]
PHOTOS.append(skimage.data.stereo_motorcycle()[0])
PICTURES = [Picture.from_pixels(pixels) for pixels in PHOTOS]
TEXTS = ["A rocket on its launch pad", "ferne Galaxien", "眼底写真", "une moto dans un garage"]


@pytest.fixture(scope="module")
def published():
    return Path(snapshot_download(DEFAULT_MODEL, revision=REVISIONS[DEFAULT_MODEL]))


@pytest.fixture(scope="module")
def converted(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    assert None not in conversion.convert(published, folder).values()
    return ConvertedModel(folder)


@pytest.fixture(scope="module")
def reference(published):
    """The pictures' and the texts' vectors, as the model's own card makes them."""
    model = transformers.AutoModel.from_pretrained(published).eval()
    inputs = transformers.AutoProcessor.from_pretrained(published)(
        text=[text.lower() for text in TEXTS],
        images=list(map(Image.fromarray, PHOTOS)),
        padding="max_length",
        max_length=64,
        return_tensors="pt",
    )
    with torch.inference_mode():
        output = model(input_ids=inputs["input_ids"], pixel_values=inputs["pixel_values"])
    return output.image_embeds.numpy(), output.text_embeds.numpy()


def vectors(model):
    return model.embed_pictures(PICTURES), np.stack(list(map(model.embed_text, TEXTS)))


def test_a_text_finds_its_photo_in_four_languages(converted):
    pictures, texts = vectors(converted)
    assert (texts @ pictures.T).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_the_converted_model_agrees_with_transformers(converted, reference):
    for ours, theirs in zip(vectors(converted), reference, strict=True):
        assert np.vecdot(ours, theirs).min() > 0.98


def test_the_way_to_a_gpu_gives_the_same_vectors(published, reference):
    for ours, theirs in zip(vectors(PytorchModel(published)), reference, strict=True):
        assert np.vecdot(ours, theirs).min() > 0.999
