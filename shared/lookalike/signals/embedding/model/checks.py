"""A damaged model still answers, but wrongly. So its files and its answers are checked."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.signals.embedding.model import LEAST_COSINE, CannotReadError, Embedder
from lookalike.vision.picture import Picture

MANIFEST, _ANSWERS = "manifest.json", "answers.npz"
_PROBE_PIXELS = (np.indices((224, 224, 3)).sum(axis=0) * [1, 2, 3]).astype(np.uint8)
# Fixed inputs, whose vectors are recorded when a model is made. So they must never change.
_PROBES: dict[str, Callable[[Embedder], Array]] = {
    "picture": lambda model: model.embed_pictures([Picture.from_pixels(_PROBE_PIXELS)])[0],
    "text": lambda model: model.embed_text("a dog"),
}


class Manifest(BaseModel):
    """What a model's folder holds. It is written last."""

    model: str
    revision: str | None
    bits: dict[str, int | None] | None
    """Of each converted tower. With None, the model is for PyTorch."""
    weights: str = ""
    """A hash of the published weights, which is the same on every machine."""
    hashes: dict[str, str] = {}
    """Of each file that it runs from, by its path or name. Older versions recorded none."""
    made_at: float = 0
    """A model that is made again has the same hashes. This tells running processes to reopen it."""


def read_manifest(folder: Path) -> Manifest | None:
    with suppress(OSError, ValueError):
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    return None


def intact_manifest(folder: Path) -> Manifest | None:
    """None unless the folder holds a model whose files are all as they were written."""
    if (manifest := read_manifest(folder)) and manifest.hashes:
        with suppress(OSError):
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
    for kind, probe in _PROBES.items():
        with suppress(CannotReadError):
            answers[kind] = probe(model)
    np.savez(folder / _ANSWERS, allow_pickle=False, **answers)


def passes_probe(model: Embedder, kind: str, answers: Path) -> bool:
    answer = _PROBES[kind](model)
    with np.load(answers) as known:
        return kind in known and answer @ known[kind] >= LEAST_COSINE


class CheckedModel:
    """An `Embedder` that gives a right vector, or else the temporary error `unavailable`."""

    def __init__(self, model: Embedder, folder: Path, manifest: Manifest) -> None:
        self._model, self._folder, self.manifest = model, folder, manifest
        self._probed: set[str] = set()
        self._probing = threading.Lock()

    def embed_pictures(self, pictures: Sequence[Picture]) -> Array:
        with self._checking("picture"):
            return self._model.embed_pictures(pictures)

    def embed_text(self, text: str) -> Array:
        with self._checking("text"):
            return self._model.embed_text(text)

    @contextmanager
    def _checking(self, kind: str) -> Iterator[None]:
        try:
            self._probe_once(kind)
            yield
        finally:
            # The weights are memory-mapped, so damage reaches a model that is already running.
            if intact_manifest(self._folder) != self.manifest:
                message = "The embedding model was damaged, and is being made again."
                raise LookalikeError("unavailable", message)

    def _probe_once(self, kind: str) -> None:
        """This also loads the tower, so other threads wait for it."""
        with self._probing:
            if kind in self._probed:
                return
            if passes_probe(self._model, kind, self._folder / _ANSWERS):
                self._probed.add(kind)
            else:
                # Intact files can be wrong for another processor, or version of the library.
                (self._folder / _ANSWERS).unlink(missing_ok=True)
