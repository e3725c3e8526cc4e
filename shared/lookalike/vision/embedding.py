"""Whole-picture vectors from a pretrained vision encoder. Needs the `deep` extra.

Pictures are prepared here and not by transformers' image processors, which crop away the borders
and, in their current form, need torchvision.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.vision.picture import Picture

BATCH_SIZE = 16
# What nearly every encoder was trained with; used where its preprocessor says nothing else.
DEFAULT_SIDE = 224
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Tower:
    """A loaded network, with the square input and the channel statistics that it expects."""

    network: Any
    side: int
    mean: Array
    deviation: Array

    def prepare(self, picture: Picture) -> Array:
        """The whole picture, squeezed into shape (3, side, side)."""
        square = Image.fromarray(picture.pixels).resize(
            (self.side, self.side), Image.Resampling.BICUBIC
        )
        scaled = (np.asarray(square) / 255 - self.mean) / self.deviation
        return np.asarray(scaled.transpose(2, 0, 1), np.float32)

    def encode(self, pictures: Sequence[Picture]) -> Array:
        import torch

        batch = torch.from_numpy(np.stack([self.prepare(picture) for picture in pictures]))
        with torch.inference_mode():
            output = self.network(pixel_values=batch.to(self.network.device))
        pooled = getattr(output, "pooler_output", None)
        # ViT checkpoints come without weights for their pooling layer, which is then random.
        if pooled is None or hasattr(getattr(self.network, "pooler", None), "dense"):
            pooled = output.last_hidden_state[:, 0]
        unit = torch.nn.functional.normalize(pooled.flatten(1).float())
        return np.asarray(unit.cpu().numpy())


def embed(pictures: Sequence[Picture], model: str) -> Array:
    """Unit float32 vectors, shape (len(pictures), d), of one or more pictures.

    `model` is a name on Hugging Face or a local folder. Code that comes with a model is never run.
    """
    encoder = load_encoder(model)
    starts = range(0, len(pictures), BATCH_SIZE)
    return np.concatenate([encoder.encode(pictures[i : i + BATCH_SIZE]) for i in starts])


# Two, because a collection that changes its model is searched with the old one meanwhile.
@lru_cache(maxsize=2)
def load_encoder(model: str) -> Tower:
    if not (find_spec("torch") and find_spec("transformers")):
        raise LookalikeError(
            "missing_extra",
            f"The embedding model {model} needs torch and transformers on every worker. "
            "In Lookalike's source folder, run: pip install '.[deep]'",
        )
    try:
        encoder = _load(model)
        # A text or audio model loads without complaint, and fails only when it sees pixels.
        encoder.encode([Picture.from_pixels(np.zeros((1, 1, 3), np.uint8))])
    except Exception as error:  # The hub, the weights' reader and each model raise their own types.
        reason = str(error).strip().partition("\n")[0]
        raise LookalikeError(
            "invalid_model",
            f"{model} cannot be used as an embedding model. Give the Hugging Face name or the "
            f"folder of a vision encoder, such as facebook/dinov2-small. The cause: {reason}",
        ) from error
    return encoder


def _load(model: str) -> Tower:
    import torch
    from transformers import AutoModel

    network = AutoModel.from_pretrained(model, trust_remote_code=False, dtype=torch.float32)
    # CLIP and its relatives pair an image tower with a text tower.
    tower = getattr(network, "vision_model", network)
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    settings = _preprocessing(model)
    return Tower(
        tower.to(device).eval(),
        _input_side(settings),
        np.asarray(settings.get("image_mean", IMAGENET_MEAN)),
        np.asarray(settings.get("image_std", IMAGENET_DEVIATION)),
    )


def _preprocessing(model: str) -> dict[str, Any]:
    from transformers.image_processing_base import ImageProcessingMixin

    # A fine-tuned network is often saved alone.
    if Path(model).is_dir() and not any(Path(model).glob("*processor_config.json")):
        return {}
    return dict(ImageProcessingMixin.get_image_processor_dict(model)[0])


def _input_side(settings: dict[str, Any]) -> int:
    """The side that a preprocessor ends with. It gives sizes as a number, or by their names."""
    size = settings.get("crop_size" if settings.get("do_center_crop") else "size") or DEFAULT_SIDE
    return int(min(size.values()) if isinstance(size, dict) else size)
