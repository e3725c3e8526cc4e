"""The closed sets of names that cross every layer."""

from typing import Literal

Preset = Literal["default", "paper"]
DescriptorName = Literal["sift", "pca-sift", "surf"]
Mode = Literal["auto", "match", "similar", "tfidf", "object", "objects", "words"]
Verdict = Literal["duplicate", "match", "similar"]
GroupKind = Literal["labels", "discovered"]
Role = Literal["search", "write", "admin"]
Pool = Literal["extract", "cluster", "train", "search", "models"]

POOLS: tuple[Pool, ...] = ("extract", "cluster", "train", "search")
"""The pools that every installation needs."""

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
"""The pretrained model that new collections get."""
