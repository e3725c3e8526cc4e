"""The embedding model that a user names, as workers need it named."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings

DEEP_MODEL = "facebook/dinov2-small"
_SETTING, _VARIABLE = "embedding_model", "LOOKALIKE_EMBEDDING_MODEL"


def with_resolved_model(settings: dict[str, str | None]) -> dict[str, str | None]:
    model = settings.get(_SETTING)
    return settings | {_SETTING: _resolved(model)} if model else settings


def model_environment(settings: Settings) -> dict[str, str]:
    return {_VARIABLE: _resolved(settings.embedding_model)}


def chooses_other_model(settings: Settings, running: Mapping[str, str]) -> bool:
    is_chosen = _SETTING in settings.model_fields_set
    return is_chosen and _resolved(settings.embedding_model) != running.get(_VARIABLE)


def with_deep_model(settings: Settings) -> Settings:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise LookalikeError(
            "missing_extra",
            "--deep needs the `deep` extra: run `pip install '.[deep]'` in Lookalike's checkout.",
        )
    is_chosen = _SETTING in settings.model_fields_set
    return settings if is_chosen else settings.model_copy(update={_SETTING: DEEP_MODEL})


def _resolved(model: str) -> str:
    """A folder's whole path, since workers run in another. A name stays as it is."""
    return str(Path(model).resolve()) if Path(model).is_dir() else model
