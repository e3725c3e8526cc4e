"""When each part of a model is learned again.

A part is relearned when the collection has grown by a share of what it was learned from, and from a
bounded sample, so all learning and encoding together stays linear in the collection's size.
"""

import json
from collections.abc import Callable, Mapping

from lookalike.schemas import CollectionSettings
from lookalike.storage.collections import State
from lookalike.storage.generations import Mark, Stage
from lookalike.storage.layout import digest

_FIRST_MODEL_PICTURES = 32
VOCABULARY_SAMPLE = 1000

FIRST: tuple[Stage, ...] = ("vocabulary", "encode")
GROUPS: tuple[Stage, ...] = ("groups", "group-network")
EVERYTHING: tuple[Stage, ...] = (*FIRST, *GROUPS, "label-network")
WORDS: tuple[Stage, ...] = ("words", "encode")
NEW_SPACE: tuple[Stage, ...] = (*GROUPS, "label-network")

# While pictures pour in, the model is left until the collection is four times its size, and has
# gained a whole sample.
_BUSY_GROWTH = 3
# At rest a small collection is cheap to relearn, and its first pictures were rarely typical of it.
_SMALL_GROWTH, _LARGE_GROWTH = 0.25, 1
_NEW_WORDS_PICTURES = 8
_LABELLED_PER_EDIT, _FEW_EXAMPLES = 512, 16
# Rises when labels are learned in a better way, so that stored networks are trained again.
_LABEL_METHOD = 3


def stale_stages(
    state: State,
    settings: CollectionSettings,
    labels: Mapping[str, int],
    count_after: Callable[[int], int],
    *,
    busy: bool,
    has_new_space: bool = False,
) -> tuple[Stage, ...]:
    """What must be learned again. `count_after` counts the living entries above a number.

    `has_new_space` says that whole pictures are now to be compared by other vectors.
    """
    serving = state.serving
    if serving is None or not state.images:
        return ()

    def has_grown(stage: Stage, share: float, least: int = 1) -> bool:
        mark = serving.marks.get(stage, Mark())
        new = max(state.images - mark.images, count_after(mark.through))
        return new >= max(share * mark.images, least)

    if serving.settings.of_encoder != settings.of_encoder:
        return EVERYTHING
    if busy:
        return EVERYTHING if has_grown("vocabulary", _BUSY_GROWTH, VOCABULARY_SAMPLE) else ()
    small = serving.marks["vocabulary"].images < VOCABULARY_SAMPLE
    if has_grown("vocabulary", _SMALL_GROWTH if small else _LARGE_GROWTH):
        return EVERYTHING
    if has_new_space:
        return NEW_SPACE
    stages: tuple[Stage, ...] = ()
    if count_after(serving.marks["words"].through) >= _NEW_WORDS_PICTURES:
        stages += WORDS
    if has_grown("groups", _SMALL_GROWTH):
        stages += GROUPS
    relabelled = serving.marks.get("label-network", Mark()).labels != labels_digest(state, labels)
    if relabelled or (labels and has_grown("label-network", _SMALL_GROWTH)):
        stages += ("label-network",)
    return stages


def is_early_model_due(extracted: int, queued: int) -> bool:
    """Whether to learn a first model from some of the `queued` pictures, and not wait for all.

    Its words are rough, but names and meaning need none, so searching can begin at once. Unless
    many more pictures are to come, it would be replaced almost as soon as it was there.
    """
    return (
        extracted >= _FIRST_MODEL_PICTURES and queued > (1 + _BUSY_GROWTH) * _FIRST_MODEL_PICTURES
    )


def size_to_serve(pictures: int, queued: int) -> int:
    """The most pictures that an encoder learned now will hold. A huge job outgrows it early."""
    return pictures + min(queued, max(_BUSY_GROWTH * pictures, VOCABULARY_SAMPLE))


def labels_digest(state: State, labels: Mapping[str, int]) -> str:
    """Changes when a label comes into or goes out of use, and as pictures' labels are edited.

    A picture's own label overrules the network at once, so among many a few edits can wait. But
    each picture counts for a label that has few.
    """
    edits = state.relabelled >> (sum(labels.values()) // _LABELLED_PER_EDIT).bit_length()
    sizes = {label: min(count, _FEW_EXAMPLES) for label, count in labels.items()}
    return digest(json.dumps([_LABEL_METHOD, edits, sizes])) if labels else ""
