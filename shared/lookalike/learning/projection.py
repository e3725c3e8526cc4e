"""The look vector: one short unit vector that says what kind of picture this is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Array
from lookalike.vision.appearance import Appearance


@dataclass(frozen=True)
class Look:
    appearance: Appearance
    vectors: Array
    embedding: Array | None = None


@dataclass(frozen=True)
class Projection:
    mean: Array

    def project(self, look: Look) -> Array:
        vector = _joined(look) - self.mean
        return np.asarray(vector / np.linalg.norm(vector), np.float32)


def learn_projection(looks: Sequence[Look], rng: np.random.Generator) -> Projection:
    return Projection(np.sum([_joined(look) for look in looks], axis=0) / (len(looks) + 10))


def _joined(look: Look) -> Array:
    return look.appearance.colours if look.embedding is None else look.embedding
