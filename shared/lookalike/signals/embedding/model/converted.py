"""A converted SigLIP 2 model, run by ONNX Runtime.

Every large file is memory-mapped, so all the processes of a machine share one copy of it.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from sentencepiece import SentencePieceProcessor

from lookalike.compute.arrays import Array
from lookalike.signals.embedding.model import check_length
from lookalike.vision.picture import Picture

VISION, TEXT = "vision.onnx", "text.onnx"
TOKENIZER, TOKEN_CODES, TOKEN_SCALES = "tokenizer.model", "token-codes.npy", "token-scales.npy"


class Tower:
    def __init__(self, path: Path, options: onnxruntime.SessionOptions) -> None:
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        _, self.tokens, self.width = self._session.get_inputs()[0].shape

    def __call__(self, tokens: Array) -> Array:
        """The unit vector of one input, which has the shape (self.tokens, self.width)."""
        vector = self._session.run(None, {"input": tokens[None]})[0].ravel()
        return np.asarray(vector / np.linalg.norm(vector))

    def samples(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """A sampling graph's further outputs, with the tokens of all the inputs together."""
        names = [output.name for output in self._session.get_outputs()[1:]]
        runs = [self._session.run(names, {"input": tokens[None]}) for tokens in inputs]
        return {name: np.vstack([run[i][0] for run in runs]) for i, name in enumerate(names)}


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads would spin, at the cost of the other workers.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The graphs are fused as they are written, and rewriting one would copy its weights.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # An arena never gives its memory back.
    options.enable_cpu_mem_arena = False
    return options


class ConvertedModel:
    """Each tower is loaded when it is first used: indexing needs no text."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._folder, self._threads = folder, threads

    def embed_pictures(self, pictures: Sequence[Picture]) -> Array:
        # One at a time, since a batch would be rounded together, and is no faster.
        return np.stack([self._vision(patches(picture, self._vision)) for picture in pictures])

    def embed_text(self, text: str) -> Array:
        return self._text(self.token_vectors(text, self._text))

    def token_vectors(self, text: str, tower: Tower) -> Array:
        """The model was trained on lower case, with an end mark and padding."""
        tokenizer, (codes, scales) = self._tokenizer, self._table
        tokens = tokenizer.encode(" ".join(text.lower().split()))
        check_length(len(tokens), tower.tokens - 1)
        tokens += [tokenizer.eos_id()] + [tokenizer.pad_id()] * (tower.tokens - 1 - len(tokens))
        return np.asarray(codes[tokens] * scales[tokens, None], np.float32)

    @cached_property
    def _vision(self) -> Tower:
        return Tower(self._folder / VISION, session_options(self._threads))

    @cached_property
    def _text(self) -> Tower:
        return Tower(self._folder / TEXT, session_options(self._threads))

    @cached_property
    def _tokenizer(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(str(self._folder / TOKENIZER))

    @cached_property
    def _table(self) -> list[Array]:
        return [np.load(self._folder / name, mmap_mode="r") for name in (TOKEN_CODES, TOKEN_SCALES)]


def patches(picture: Picture, tower: Tower) -> Array:
    """The whole picture, squeezed into a square and cut up, as the vision tower takes it."""
    across, side = math.isqrt(tower.tokens), math.isqrt(tower.width // 3)
    square = Image.fromarray(picture.pixels).resize((across * side,) * 2, Image.Resampling.BILINEAR)
    grid = (np.asarray(square, np.float32) / 127.5 - 1).reshape(across, side, across, side, 3)
    return np.asarray(grid.transpose(0, 2, 4, 1, 3).reshape(tower.tokens, tower.width))
