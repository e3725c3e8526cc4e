"""The stored description of a collection's model, and of one that is being built."""

from typing import Literal

from pydantic import Field

from lookalike.api.names import GroupKind
from lookalike.schemas import CollectionSettings, ModelSummary
from lookalike.storage.documents import Document, Frozen


class Mark(Frozen):
    """What a model component was learned from."""

    images: int = 0
    through: int = 0
    """The highest entry number."""
    labels: str = ""
    signal: str = ""
    """The version of the signal for whole pictures, if all had it by then."""


Stage = Literal["vocabulary", "words", "encode", "groups", "group-network", "label-network"]


class Generation(Document):
    """A manifest of model components, by their object numbers."""

    settings: CollectionSettings
    encoder: int = 0
    """The vocabulary and projections. Generations that share it share their segments."""
    blocks: tuple[int, ...] = ()
    """Words added since, by paper A's Algorithm 3."""
    space: int = 0
    """The centre of a signal's vectors. Without it, whole pictures are compared by look."""
    clusters: int = 0
    groupings: dict[GroupKind, int] = Field(default_factory=dict)
    marks: dict[Stage, Mark] = Field(default_factory=dict)
    summary: ModelSummary = ModelSummary(generation=0, words=0, bandwidth=0, sweep=[])
    number: int = 0

    @property
    def components(self) -> set[int]:
        learned = {self.encoder, *self.blocks, self.space, self.clusters}
        return {*learned, *self.groupings.values()} - {0}


class Build(Frozen):
    """A generation under construction, and the stages that are left."""

    draft: Generation
    stages: tuple[Stage, ...]
    jobs: tuple[str, ...]
    requested: bool = False
    """A user asked for it, so what a damaged model may have made is made again too."""
    queue_from: int | None = None
    """Entries from this number on have yet to be queued for encoding."""

    @property
    def job(self) -> str:
        """The job that shows its progress. Adding words is too slight to have one."""
        return self.jobs[0] if self.jobs else ""
