"""Which models read: those that come with RapidOCR, or those in LOOKALIKE_TEXT_MODEL."""

import hashlib
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from lookalike.schemas import Error, ModelProgress
from lookalike.service.settings import Settings
from lookalike.signals.signal import ModelStatus

if TYPE_CHECKING:
    from lookalike.signals.text.models import Models

_READERS, _DETECTORS = "*rec*.onnx", "*det*.onnx"


def status() -> ModelStatus:
    if not (readers := _find(_folder(), _READERS)):
        message = f"LOOKALIKE_TEXT_MODEL names a folder with no reader ({_READERS}) on this worker."
        error = Error(code="model_unavailable", message=message)
        return ModelStatus(progress=ModelProgress(state="unavailable", error=error), failures=1)
    names = [f"{path.name} {path.stat().st_size}" for path in (_detector(), *readers)]
    return ModelStatus(weights=hashlib.sha256(str(names).encode()).hexdigest()[:12])


def open_models(threads: int) -> "Models":
    return _open(_detector(), _find(_folder(), _READERS), threads)


@lru_cache(1)
def _open(detector: Path, readers: tuple[Path, ...], threads: int) -> "Models":
    # Imported late, so that a process which reads nothing spends no memory on RapidOCR.
    from lookalike.signals.text.models import Models

    return Models(detector, readers, threads)


def _detector() -> Path:
    return (_find(_folder(), _DETECTORS) or _find(_own_folder(), _DETECTORS))[0]


def _find(folder: Path, pattern: str) -> tuple[Path, ...]:
    return tuple(sorted(folder.glob(pattern)))


@cache
def _folder() -> Path:
    return Settings().text_model or _own_folder()


def _own_folder() -> Path:
    return Path(str(files("rapidocr"))) / "models"
