"""Collections: their settings, state and model."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from lookalike.api.names import DescriptorName, GroupKind, Preset
from lookalike.schemas.base import (
    Error,
    Request,
)


class CollectionSettings(Request):
    preset: Preset = "default"
    descriptor: DescriptorName = "sift"
    bandwidth: float | None = Field(None, gt=0, le=1e6, description="Estimated when null.")
    embedding_model: str | None = Field(
        None,
        min_length=1,
        max_length=1024,
        pattern=r"^[^\x00-\x1f]*$",
        description="A name on Hugging Face or, with an admin key, the whole path of a folder on "
        "the workers. `none` or null: no model.",
    )
    read_text: bool = Field(True, description="Read what is printed in the pictures.")

    @field_validator("embedding_model")
    @classmethod
    def _none_is_null(cls, model: str | None) -> str | None:
        return None if model and model.lower() == "none" else model

    @property
    def of_encoder(self) -> dict[str, object]:
        """The settings that the encoder depends on. The others only choose signals."""
        return self.model_dump(include={"preset", "descriptor", "bandwidth"})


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

    @property
    def explanation(self) -> str:
        if self.error:
            return f"{self.error.message} It is tried again by itself."
        if self.download_size:
            done, size = (self.downloaded or 0) / 1e6, self.download_size / 1e6
            return f"The model is downloading: {done:,.0f} of {size:,.0f} MB."
        return (
            "It is being filled in." if self.state == "filling" else f"The model is {self.state}."
        )


class SignalStatus(ModelProgress):
    images: int = Field(description="How many of the collection's pictures have the signal.")
    failed: int = Field(0, description="For how many it cannot be computed. A retrain tries again.")

    @property
    def explanation(self) -> str:
        if self.state == "ready" and self.failed:
            return f"It failed for {self.failed:,}, and `lookalike retrain` tries those again."
        return super().explanation


class Collection(CollectionSettings):
    model_config = ConfigDict(extra="ignore", frozen=False)

    name: str
    images: int = Field(description="How many pictures a search can find.")
    revision: str = Field("", description="Differs after any change that a search can see.")
    idle: bool = Field(description="Nothing is queued or being learned.")
    model: ModelSummary | None
    signals: dict[str, SignalStatus] = Field({}, description="Those that a picture may lack.")
    embedding: SignalStatus | None = Field(None, description="Null with no `embedding_model`.")
    learning: str | None = Field(description="The stage of the generation being built.")
    error: Error | None = Field(description="Why the last generation could not be built.")
    created_at: datetime

    @model_validator(mode="after")
    def _embedding_status(self) -> Self:
        """Supply a status for a model that was set so lately that no worker has reported on it."""
        if self.embedding_model and not self.embedding:
            unknown = SignalStatus(state="filling" if self.images else "ready", images=0)
            self.embedding = self.signals.setdefault("embedding", unknown)
        return self


class Group(BaseModel):
    name: str
    images: int
