"""Getting a model ready on this machine: fetching it, then converting it or trying it out."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from lookalike.api.errors import LookalikeError, is_disk_full
from lookalike.api.names import DEFAULT_MODEL
from lookalike.schemas import Error, ModelProgress
from lookalike.signals.embedding.model.cache import CachedModel, has_pytorch
from lookalike.signals.embedding.model.checks import (
    MANIFEST,
    Manifest,
    file_hash,
    passes_probe,
    read_manifest,
    record_answers,
)
from lookalike.signals.embedding.model.conversion import (
    CONFIG,
    PUBLISHED_FILES,
    convert,
    is_convertible,
)
from lookalike.signals.embedding.model.converted import ConvertedModel
from lookalike.signals.embedding.model.pytorch import PytorchModel, has_accelerator

log = logging.getLogger(__name__)

REVISIONS = {DEFAULT_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}
"""Stored vectors go by their model's name, so what the name means must not change."""
_DEFAULT_WEIGHTS = "f0e3dbb36a784631768399234ae8da8b"
_DEFAULT_ANSWERS = Path(__file__).with_name("default-answers.npz")
"""What `record_answers` writes for the default model with its towers in floats, in 16 bits."""
_SETTINGS_FILES = ("*.json", "*.txt", "*.model")
_SHA256_DIGITS = 64


def prepare(model: CachedModel) -> None:
    """Ends with the model ready, or with the reason in its attempt."""
    disable_progress_bars()
    try:
        if not _adopt(model):
            _prepare(model)
    except LookalikeError as error:
        # Any API key can read this message, so it must not show the server's paths.
        message = str(error).replace(str(model.cache), "LOOKALIKE_MODEL_CACHE")
        model.write_attempt(model.read_attempt().failed(Error(code=error.code, message=message)))


def _adopt(model: CachedModel) -> bool:
    """Keep a model that has no recorded hashes, if it answers as the default one should.

    Its download is gone, and this machine may have no way to fetch another.
    """
    manifest = read_manifest(model.ready)
    if manifest is None or manifest.hashes or Path(model.name).is_dir():
        return False
    with suppress(Exception):  # Each library raises its own types for a damaged file.
        old = ConvertedModel(model.ready) if manifest.bits else PytorchModel(model.ready)
        if all(passes_probe(old, kind, _DEFAULT_ANSWERS) for kind in ("picture", "text")):
            record_answers(old, model.ready)
            _seal(model.ready, manifest.model_copy(update={"weights": _DEFAULT_WEIGHTS}))
            return True
    return False


def _prepare(model: CachedModel) -> None:
    if model.ready.exists():
        log.warning("The embedding model in %s fails its checks, and is made again", model.ready)
    source, revision, draft = Path(model.name), None, model.folder / "draft"
    if not source.is_absolute():
        with _reporting("model_unavailable", f"{model.name} cannot be fetched from Hugging Face."):
            source, revision = model.downloads, _fetch(model)
    _report(model, ModelProgress(state="converting"))
    with _reporting(
        "invalid_model",
        f"{model.name} cannot be used as an embedding model. Give the Hugging Face name or the "
        f"folder of a vision encoder, such as {DEFAULT_MODEL}.",
    ):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        files = sorted(file.name for file in source.iterdir() if file.is_file())
        weights, bits, hashes = _weights_hash(model, source, files), None, {}
        if _should_convert(model, source, files):
            bits = convert(source, draft)
            record_answers(ConvertedModel(draft), draft)
        elif revision:
            record_answers(PytorchModel(source), draft := source)
        else:
            record_answers(PytorchModel(source), draft)
            hashes = {str(source / name): file_hash(source / name) for name in files}
        manifest = Manifest(model=model.name, revision=revision, bits=bits, weights=weights)
        _seal(draft, manifest.model_copy(update={"hashes": hashes}))
        if model.ready.exists():
            # Moved first, since a network disk keeps the files that a process still has open.
            shutil.rmtree(model.ready.rename(mkdtemp(dir=model.folder)), ignore_errors=True)
        draft.rename(model.ready)
    shutil.rmtree(model.downloads, ignore_errors=True)


def _seal(folder: Path, manifest: Manifest) -> None:
    files = [file for file in folder.iterdir() if file.is_file() and file.name != MANIFEST]
    manifest.hashes |= {file.name: file_hash(file) for file in files}
    manifest.made_at = time.time()
    (folder / MANIFEST).write_text(manifest.model_dump_json())


def _weights_hash(model: CachedModel, source: Path, files: Sequence[str]) -> str:
    """A model that is made again must be the same, or its vectors would not fit the stored ones."""
    hashes = "".join(file_hash(source / name) for name in _weight_files(files))
    weights = hashlib.sha256(hashes.encode()).hexdigest()[:32]
    if (before := read_manifest(model.ready)) and before.weights not in ("", weights):
        raise LookalikeError(
            "invalid_model",
            f"The weights of {model.name} have changed since this machine first read them. Put "
            f"them back, or else delete {model.folder} and retrain the collection.",
        )
    return weights


def _fetch(model: CachedModel) -> str:
    """Download what is needed, and give its revision. Whole files from an earlier try are kept."""
    name, _, asked = model.name.partition("@")
    listing = HfApi().model_info(name, revision=asked or REVISIONS.get(name), timeout=10)
    revision, offered = str(listing.sha), [file.rfilename for file in listing.siblings or ()]
    for incomplete in list(model.downloads.rglob("*.incomplete")):
        incomplete.unlink()
    download = partial(hf_hub_download, name, revision=revision, local_dir=model.downloads)
    download(CONFIG)
    files: Sequence[str] = PUBLISHED_FILES
    if not _should_convert(model, model.downloads, offered):
        files = [*_named(offered, *_SETTINGS_FILES), *_weight_files(offered)]
    planned = [
        hf_hub_download(name, file, revision=revision, local_dir=model.downloads, dry_run=True)
        for file in files
    ]
    size = sum(each.file_size or 0 for each in planned)
    _report(model, ModelProgress(state="downloading", download_size=size))
    for file in files:
        path = Path(download(file))
        # The tag of a large file is its SHA-256, which the hub's client does not check.
        tag = get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).etag or ""
        if len(tag) == _SHA256_DIGITS and tag != file_hash(path):
            path.unlink()
            raise LookalikeError("model_unavailable", f"The download of {name} was damaged.")
    return revision


def _should_convert(model: CachedModel, source: Path, files: Sequence[str]) -> bool:
    convertible = is_convertible(json.loads((source / CONFIG).read_bytes()), files)
    if not (convertible or has_pytorch()):
        raise LookalikeError(
            "missing_extra",
            f"The embedding model {model.name} needs the `deep` extra on every worker. Run "
            "`pip install '.[deep]'` in Lookalike's source folder, and restart the workers.",
        )
    return convertible and not (has_pytorch() and has_accelerator())


def _weight_files(files: Sequence[str]) -> list[str]:
    return _named(files, "*.safetensors") or _named(files, "pytorch_model*.bin")


def _named(files: Sequence[str], *patterns: str) -> list[str]:
    return [f for f in files if "/" not in f and any(fnmatch(f, each) for each in patterns)]


def _report(model: CachedModel, progress: ModelProgress) -> None:
    model.write_attempt(model.read_attempt().model_copy(update={"progress": progress}))


@contextmanager
def _reporting(code: str, message: str) -> Iterator[None]:
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:  # The hub, the weights' reader and each model raise their own types.
        if is_disk_full(error):
            code, message = "model_unavailable", "The model cache (LOOKALIKE_MODEL_CACHE) is full."
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise LookalikeError(code, f"{message} The cause: {reason}") from error
