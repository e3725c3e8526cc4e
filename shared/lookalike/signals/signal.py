"""The contract of a signal: one thing that is known of every picture."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from lookalike.compute import arrays
from lookalike.compute.arrays import Array
from lookalike.index.segments import Encoded
from lookalike.retrieval.model import Model
from lookalike.retrieval.ranking import Ranker
from lookalike.schemas import CollectionSettings, Metadata, ModelProgress, Region
from lookalike.vision.decoding import WORKING_SIDE
from lookalike.vision.picture import Picture

T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    """What a signal is computed with."""

    settings: CollectionSettings
    model_cache: Path
    threads: int = 1


class ModelStatus(BaseModel):
    """How far a machine is from having a signal's model."""

    progress: ModelProgress | None = None
    """None once it is ready."""
    failures: int = 0
    """How often getting it has failed in a row."""
    weights: str = ""
    """A hash that tells its weights from any others."""


@dataclass(frozen=True)
class Row:
    """What a part is encoded from."""

    values: Mapping[str, Any]
    """By signal name. For an essential signal, those of all the essential ones are there."""
    model: Model


class Signal(Generic[T]):
    """Its value for one picture is a `T`, which is computed once, stored, and then encoded.

    Common code sees to the rest: storage, back-fill, coverage, failures, erasure, backup, status.
    """

    name: str
    """In lower case, without a hyphen."""
    value_type: type[T]
    """A dataclass of arrays and scalars, unless `dump` and `load` say otherwise."""
    arrays: tuple[str, ...] = ()
    """The names of the postings, columns and lists that `encode` gives."""
    is_essential = False
    """A picture is not searchable without it. Any other may be filled in later."""
    is_deferred = False
    """It is too slow to hold a picture up, so it is always filled in later."""
    accepts_thumbnails = False
    """Where an original in place is gone, its value may be computed from the thumbnail."""
    source: "Signal[T] | None" = None
    """For a signal that stores nothing: the essential one whose value it uses."""
    space: str | None = None
    """Its column of vectors by which whole pictures are compared, in place of the look vector."""

    def version(self, settings: CollectionSettings) -> str | None:
        """Values of another version are computed anew. None switches it off."""
        return "1"

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> Sequence[T]:
        raise NotImplementedError

    def encode(self, value: T, row: Row) -> Encoded:
        return Encoded()

    def fields(self, value: T) -> Metadata:
        """To filter by, each as `NAME.FIELD`. A file has those of its first part."""
        return {}

    def dump(self, value: T, settings: CollectionSettings) -> bytes:
        return arrays.dump(value)

    def load(self, content: bytes) -> T:
        return arrays.load(self.value_type, content)

    def kind(self, settings: CollectionSettings) -> str | None:
        """Its name and version as one word, which goes into paths and keys."""
        if (version := self.version(settings)) is None:
            return None
        return re.sub(r"[^\w-]", "_", f"{self.name}-{version}").removesuffix("-")

    # For a deferred signal:

    side = WORKING_SIDE
    """The most pixels that its pictures have on their longer side."""

    def glance(self, thumbnail: Picture, setup: Setup) -> T | None:
        """The value, where the thumbnail settles it. The original is then not opened."""
        return None

    def with_regions(self, whole: T, regions: Sequence[tuple[Region, T]]) -> T:
        """The value of a picture or a page, once those of its regions are known."""
        return whole

    # For a signal that can be searched by text:

    reads_text = False

    def describe_text(self, text: str, setup: Setup) -> T:
        """A query's text, as a value that can be compared with the stored ones."""
        raise NotImplementedError

    def text_ranker(self, query: T) -> Ranker:
        raise NotImplementedError

    # For a signal with a `space`:

    def vector(self, value: T) -> Array:
        """As its column has it, before rounding."""
        raise NotImplementedError

    def exported(self, vectors: Array) -> Array:
        """Its column's vectors, as users get them."""
        return vectors

    # For a signal with a pretrained model, which the `models` pool runs if there is one:

    def model_name(self, settings: CollectionSettings) -> str | None:
        return None

    def model_status(self, setup: Setup) -> ModelStatus:
        """If the model is missing, this starts to fetch it."""
        return ModelStatus()

    def is_sound(self, value: T, status: ModelStatus) -> bool:
        """Whether a stored value was surely made by the model that has this status."""
        return True

    def is_near(self, value: T, of_thumbnail: T) -> bool:
        """Whether a value that is not `is_sound` is kept, where only a thumbnail is left."""
        return True
