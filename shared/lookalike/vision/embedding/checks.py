"""A damaged model still answers, but wrongly. So its files and its answers are checked."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.vision.embedding import LEAST_COSINE, CannotReadError, Embedder
from lookalike.vision.picture import Picture

MANIFEST, _ANSWERS = "manifest.json", "answers.npz"
_RAMPS = (np.indices((224, 224, 3)).sum(axis=0) * [1, 2, 3]).astype(np.uint8)
_QUESTIONS: dict[str, Callable[[Embedder], Array]] = {
    "picture": lambda model: model.embed_pictures([Picture.from_pixels(_RAMPS)])[0],
    "text": lambda model: model.embed_text("a dog"),
}


class Manifest(BaseModel):
    """What a model's folder holds. It is written last."""

    model: str
    revision: str | None
    bits: dict[str, int | None] | None
    """Of each converted tower. With None, the model is for PyTorch."""
    weights: str
    """A hash of the published weights, which is the same on every machine."""
    hashes: dict[str, str]
    """Of each file that it runs from, by its whole path or its name in the folder."""
    made_at: float


def intact_manifest(folder: Path) -> Manifest | None:
    """None unless the folder holds a model whose files are all as they were written."""
    with suppress(OSError, ValueError):
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        if all(file_hash(folder / name) == known for name, known in manifest.hashes.items()):
            return manifest
    return None


def file_hash(path: Path) -> str:
    """Its SHA-256. A process reads the file once, and again after any change to it."""
    status = path.stat()
    return _hash(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _hash(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_answers(model: Embedder, folder: Path) -> None:
    answers = {}
    for kind, ask in _QUESTIONS.items():
        with suppress(CannotReadError):
            answers[kind] = ask(model)
    np.savez(folder / _ANSWERS, allow_pickle=False, **answers)


class CheckedModel:
    """An `Embedder` that gives a right vector, or else the temporary error `unavailable`."""

    def __init__(self, model: Embedder, folder: Path, manifest: Manifest) -> None:
        self._model, self._folder, self.manifest = model, folder, manifest
        self._asked: set[str] = set()

    def embed_pictures(self, pictures: Sequence[Picture]) -> Array:
        with self._checking("picture"):
            return self._model.embed_pictures(pictures)

    def embed_text(self, text: str) -> Array:
        with self._checking("text"):
            return self._model.embed_text(text)

    @contextmanager
    def _checking(self, kind: str) -> Iterator[None]:
        try:
            if kind not in self._asked:
                answer = _QUESTIONS[kind](self._model)
                with np.load(self._folder / _ANSWERS) as known:
                    is_right = kind in known and answer @ known[kind] >= LEAST_COSINE
                if is_right:
                    self._asked.add(kind)
                else:
                    # Intact files can be wrong for another processor, or version of the library.
                    (self._folder / MANIFEST).unlink(missing_ok=True)
            yield
        finally:
            # The weights are memory-mapped, so damage reaches a model that is already running.
            if intact_manifest(self._folder) != self.manifest:
                message = "The embedding model was damaged, and is being made again."
                raise LookalikeError("unavailable", message)
