"""Collections: their settings, state and model."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from lookalike.api.names import DescriptorName, GroupKind, Preset
from lookalike.schemas.base import (
    Error,
    Request,
)


class CollectionSettings(Request):
    preset: Preset = "default"
    descriptor: DescriptorName = "sift"
    bandwidth: float | None = Field(None, gt=0, le=1e6, description="Estimated when null.")
    embedding_model: str | None = Field(None, min_length=1, max_length=1024)


class SweepStep(BaseModel):
    bandwidth: float
    clusters: int


class Network(BaseModel):
    groups: int
    accuracy: float | None = Field(description="On held-out pictures; null with too few of them.")


class ModelSummary(BaseModel):
    generation: int
    words: int
    added_words: int = Field(0, description="How many of `words` came after the vocabulary.")
    bandwidth: float
    sweep: list[SweepStep]
    groups: dict[GroupKind, Network] = {}


class ModelProgress(BaseModel):
    state: Literal["downloading", "converting", "unavailable", "filling", "ready"]
    downloaded: int | None = Field(None, description="Bytes, while downloading.")
    download_size: int | None = None
    error: Error | None = Field(None, description="Why it is unavailable. It is tried again.")


class Collection(CollectionSettings):
    model_config = ConfigDict(extra="ignore")

    name: str
    images: int = Field(description="How many pictures a search can find.")
    revision: str = Field("", description="Differs after any change that a search can see.")
    idle: bool = Field(description="Nothing is queued or being learned.")
    model: ModelSummary | None
    learning: str | None = Field(description="The stage of the generation being built.")
    error: Error | None = Field(description="Why the last generation could not be built.")
    created_at: datetime


class Group(BaseModel):
    name: str
    images: int
