"""All that is known of a picture, as signals. docs/architecture.md says how to add one."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from lookalike.schemas import CollectionSettings
from lookalike.service.settings import Settings
from lookalike.signals.essential import FEATURES, LOOK_VECTOR, THUMBNAIL
from lookalike.signals.signal import Signal

# ONNX Runtime and Hugging Face's client report to their makers unless told not to, and read these
# once, as they load. Only the signals' own modules import them, and Python runs this file first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

_MODULES = (
    "lookalike.signals.embedding.signal",
    "lookalike.signals.text.signal",
    "lookalike.signals.quality",
)
"""Each has one, as `SIGNAL`."""

Kinds = dict[Signal[Any], str]
"""Signals, each with the kind of its stored objects."""


@cache
def all_signals() -> list[Signal[Any]]:
    modules = [*_MODULES, *Settings().signals.replace(",", " ").split()]
    return [FEATURES, THUMBNAIL, LOOK_VECTOR, *(import_module(name).SIGNAL for name in modules)]


def switched_on(settings: CollectionSettings) -> Kinds:
    return {each: kind for each in all_signals() if (kind := each.kind(settings)) is not None}


def optional(settings: CollectionSettings) -> Kinds:
    """Those of them that a picture may lack."""
    return {each: kind for each, kind in switched_on(settings).items() if not each.is_essential}


def space_signal(settings: CollectionSettings) -> Signal[Any] | None:
    """The one by which whole pictures are compared. With none, that is the look vector."""
    return next((each for each in optional(settings) if each.space), None)


def space_kind(settings: CollectionSettings) -> str:
    """Empty for the look vector."""
    return next((kind for each, kind in optional(settings).items() if each.space), "")
