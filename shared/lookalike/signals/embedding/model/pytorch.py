"""Any encoder that transformers can load, on a GPU if there is one. Needs the `deep` extra.

Pictures are prepared here and not by transformers' image processors, which crop away the borders
and, in their current form, need torchvision. Code that comes with a model is never run.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lookalike.compute.arrays import Array
from lookalike.signals.embedding.model import CannotReadError, check_length
from lookalike.vision.picture import Picture

BATCH_SIZE = 16
# What nearly every encoder was trained with; used where its preprocessor says nothing else.
DEFAULT_SIDE = 224
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def has_accelerator() -> bool:
    import torch

    return bool(torch.accelerator.is_available())


class PytorchModel:
    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoModel

        network = AutoModel.from_pretrained(folder, trust_remote_code=False, dtype=torch.float32)
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._folder, self._network = folder, network.to(device).eval()
        self._settings = _preprocessing(folder)
        # A text or audio model loads without complaint, and fails only when it sees pixels.
        self.embed_pictures([Picture.from_pixels(np.zeros((1, 1, 3), np.uint8))])

    def embed_pictures(self, pictures: Sequence[Picture]) -> Array:
        starts = range(0, len(pictures), BATCH_SIZE)
        return np.concatenate([self._embed_batch(pictures[i : i + BATCH_SIZE]) for i in starts])

    def embed_text(self, text: str) -> Array:
        # Only SigLIP's two towers end in one space. CLIP's are each projected once more.
        if self._network.config.model_type != "siglip":
            raise CannotReadError
        length = self._network.config.text_config.max_position_embeddings
        words, marks = " ".join(text.lower().split()), self._tokenizer.num_special_tokens_to_add()
        check_length(len(self._tokenizer.tokenize(words)), length - marks)
        # SigLIP was trained on padded texts, with no mask.
        tokens = self._tokenizer([words], padding="max_length", max_length=length)["input_ids"]
        output = self._run(self._network.text_model, input_ids=np.array(tokens))
        return np.asarray(_unit(output.pooler_output)[0])

    def prepare(self, picture: Picture) -> Array:
        """The whole picture, squeezed into shape (3, side, side)."""
        settings, side = self._settings, _input_side(self._settings)
        method = settings.get("resample", Image.Resampling.BICUBIC)
        square = np.asarray(Image.fromarray(picture.pixels).resize((side, side), method))
        centred = square / 255 - settings.get("image_mean", IMAGENET_MEAN)
        scaled = centred / settings.get("image_std", IMAGENET_DEVIATION)
        return np.asarray(scaled.transpose(2, 0, 1), np.float32)

    def _embed_batch(self, pictures: Sequence[Picture]) -> Array:
        # CLIP and its relatives pair an image tower with a text tower.
        network = getattr(self._network, "vision_model", self._network)
        output = self._run(network, pixel_values=np.stack(list(map(self.prepare, pictures))))
        pooled = getattr(output, "pooler_output", None)
        # ViT checkpoints come without weights for their pooling layer, which is then random.
        if pooled is None or hasattr(getattr(network, "pooler", None), "dense"):
            pooled = output.last_hidden_state[:, 0]
        return _unit(pooled)

    def _run(self, function: Any, **inputs: Array) -> Any:
        import torch

        device = self._network.device
        with torch.inference_mode():
            return function(**{name: torch.from_numpy(x).to(device) for name, x in inputs.items()})

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)
        except (OSError, TypeError, ValueError) as error:
            # A fine-tuned network is often saved alone.
            raise CannotReadError from error


def _unit(tensor: Any) -> Array:
    vectors = tensor.flatten(1).float().cpu().numpy()
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _preprocessing(folder: Path) -> dict[str, Any]:
    from transformers.image_processing_base import ImageProcessingMixin

    # A fine-tuned network is often saved alone.
    if not any(folder.glob("*processor_config.json")):
        return {}
    return dict(ImageProcessingMixin.get_image_processor_dict(folder)[0])


def _input_side(settings: dict[str, Any]) -> int:
    """The side that a preprocessor ends with. It gives sizes as a number, or by their names."""
    size = settings.get("crop_size" if settings.get("do_center_crop") else "size") or DEFAULT_SIDE
    return int(min(size.values()) if isinstance(size, dict) else size)
