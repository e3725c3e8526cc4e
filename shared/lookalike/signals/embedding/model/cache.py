"""The models on this machine. One that is missing is got ready by a process of its own.

So no worker is ever held up by a download, and none keeps the memory that converting takes.
"""

import fcntl
import hashlib
import platform
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock
from llvmlite.binding import get_host_cpu_features  # type: ignore[import-untyped]
from pydantic import BaseModel

from lookalike.schemas import Error, ModelProgress
from lookalike.signals.embedding.model import Embedder
from lookalike.signals.embedding.model.checks import (
    MANIFEST,
    CheckedModel,
    Manifest,
    intact_manifest,
)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 60
# The threads of a long file would each load a copy.
_OPENING = threading.Lock()
_INTERRUPTED = Error(
    code="model_unavailable",
    message="Getting the embedding model ready was interrupted, by a stop or for lack of memory.",
)


class Attempt(BaseModel):
    """The latest try at getting a model ready."""

    progress: ModelProgress = ModelProgress(state="downloading")
    failures: int = 0
    failed_at: float = 0

    def failed(self, error: Error) -> "Attempt":
        progress = ModelProgress(state="unavailable", error=error)
        return Attempt(progress=progress, failures=self.failures + 1, failed_at=time.time())

    @property
    def may_repeat(self) -> bool:
        pause = min(_FIRST_PAUSE_SECONDS << self.failures, _LONGEST_PAUSE_SECONDS)
        return abs(time.time() - self.failed_at) > pause


@dataclass(frozen=True)
class CachedModel:
    """`name` is a folder's whole path, or a name on Hugging Face with perhaps `@revision`."""

    cache: Path
    name: str

    @property
    def folder(self) -> Path:
        # With PyTorch, or on another processor, there may be a better way to run the same model.
        # Any change to this text would lose the models that machines already have.
        traits = f"1 {has_pytorch()} {processor()} {self.name}"
        key = hashlib.sha256(traits.encode()).hexdigest()
        readable = re.sub(r"[^A-Za-z0-9]+", "-", self.name)[-60:].strip("-")
        return self.cache / f"{readable}-{key[:12]}"

    @property
    def ready(self) -> Path:
        return self.folder / "ready"

    @property
    def downloads(self) -> Path:
        return self.folder / "downloads"

    def request(self) -> Attempt | None:
        """None if it is ready. Otherwise preparing it is started, and this gives the progress."""
        if intact_manifest(self.ready):
            return None
        try:
            self._start()
            attempt = self.read_attempt()
        except OSError as error:
            message = (
                f"The model cache (LOOKALIKE_MODEL_CACHE) cannot be written: {error.strerror}."
            )
            return Attempt().failed(Error(code="model_unavailable", message=message))
        if size := attempt.progress.download_size:
            attempt.progress.downloaded = min(_bytes_in(self.downloads), size)
        return attempt

    def open(self, threads: int = 1) -> CheckedModel:
        """Call only after `request` has given None."""
        with _OPENING:
            return _open(self.ready, (self.ready / MANIFEST).read_bytes(), threads)

    def read_attempt(self) -> Attempt:
        return Attempt.model_validate_json((self.folder / "attempt.json").read_bytes())

    def write_attempt(self, attempt: Attempt) -> None:
        draft = self.folder / "attempt.draft"
        draft.write_text(attempt.model_dump_json())
        draft.replace(self.folder / "attempt.json")

    def _start(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # `turn` lets one caller in at a time. `lock` is inherited and held by the child process.
        with FileLock(self.folder / "turn"), (self.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            if intact_manifest(self.ready):
                return
            attempt = Attempt()
            with suppress(FileNotFoundError, ValueError):
                last = self.read_attempt()
                # An attempt that is older than the model's files is the one that made them.
                if not self.ready.exists() or last.failed_at > self.ready.stat().st_mtime:
                    has_failed = last.progress.state == "unavailable"
                    attempt = last if has_failed else last.failed(_INTERRUPTED)
                    self.write_attempt(attempt)
            if attempt.may_repeat:
                # Noted in advance, so that a child that is killed is not started again at once.
                self.write_attempt(attempt.model_copy(update={"failed_at": time.time()}))
                command = [sys.executable, "-P", "-m", str(__package__), str(self.cache), self.name]
                subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[lock.fileno()])


@lru_cache(maxsize=1)
def has_pytorch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


@lru_cache(maxsize=1)
def processor() -> str:
    """As far as it decides how weights may be rounded."""
    machine = platform.machine()
    # LLVM cannot list every other processor's features, and only x86 has VNNI.
    features = get_host_cpu_features() if machine == "x86_64" else {}
    return " ".join([machine, *sorted(f for f in features if features[f] and "vnni" in f)])


# A few, since collections may differ in their models. One that is made again has a new manifest.
@lru_cache(maxsize=4)
def _open(folder: Path, written: bytes, threads: int) -> CheckedModel:
    manifest = Manifest.model_validate_json(written)
    model: Embedder
    # Only those who run a model import its library.
    if manifest.bits is None:
        from lookalike.signals.embedding.model.pytorch import PytorchModel

        model = PytorchModel(folder if manifest.revision else Path(manifest.model))
    else:
        from lookalike.signals.embedding.model.converted import ConvertedModel

        model = ConvertedModel(folder, threads)
    return CheckedModel(model, folder, manifest)


def _bytes_in(folder: Path) -> int:
    size = 0
    # Files are renamed as they arrive.
    with suppress(OSError):
        for file in folder.rglob("*"):
            size += file.stat().st_size if file.is_file() else 0
    return size
