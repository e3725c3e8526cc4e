"""The pretrained model that gives the vectors of pictures and of text.

SigLIP 2 is converted for ONNX Runtime, and needs no PyTorch. Other models, and GPUs, go through the
`deep` extra. `cache.CachedModel` gets either kind ready, and gives it as an `Embedder`.
"""

from collections.abc import Sequence
from typing import Protocol

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.vision.picture import Picture

LEAST_COSINE = 0.98
"""Between two vectors of one input that differ only by rounding."""


class CannotReadError(Exception):
    """The model has no text tower."""


class Embedder(Protocol):
    def embed_pictures(self, pictures: Sequence[Picture]) -> Array:
        """Unit float32 vectors, shape (len(pictures), d), of one or more whole pictures."""

    def embed_text(self, text: str) -> Array:
        """A unit vector among those of the pictures, shape (d,).

        Raises `invalid_text` if it is too long, and CannotReadError.
        """


def check_length(tokens: int, most: int) -> None:
    """A text that was cut short would lose its last words in silence."""
    if tokens > most:
        raise LookalikeError(
            "invalid_text",
            f"The text is too long. It has {tokens} tokens (words or pieces of words), "
            f"and the model reads at most {most}.",
        )
