"""The look vector: one unit vector that says what kind of picture this is, and which one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Array
from lookalike.learning.fisher import Mixture, learn_mixture
from lookalike.learning.vectors import principal_axes, unit
from lookalike.vision.appearance import Appearance
from lookalike.vision.patches import Patches, describe_patches

# Each part's share of a dot product. Halving or doubling any one of them moves precision at 20 by
# less than 0.01 on corel11 and wang.
WEIGHTS = {
    "histogram": 0.3,
    "correlogram": 0.7,
    "surfaces": 1.0,
    "shapes": 0.5,
    "patterns": 0.8,
    "keypoints": 0.9,
    "embedding": 8.0,
}
# At 512 ukbench loses 0.015; 1,024 gains nothing.
LENGTH = 768
PRINCIPAL_AXES = 48
# At 0.5 the kinds of pictures gain 0.005; at 1 the views of one object gain as much.
DETAIL_WEIGHT = 0.7
STRONGEST_KEYPOINTS = 500
# The collection's mean is taken as if it held this many zero vectors too. Otherwise a single
# picture would be its own mean, and have no direction.
MEAN_PRIOR = 2
PICTURES_FOR_AXES = 600
PICTURES_FOR_MIXTURES = 300
PATCHES_FOR_MIXTURES = 12_000


@dataclass(frozen=True)
class Look:
    """What a look vector is made from. `vectors` are the keypoints' descriptors, shape (n, d)."""

    appearance: Appearance
    vectors: Array
    embedding: Array | None = None


@dataclass(frozen=True)
class Projection:
    """Shortens some 10,000 numbers to their principal components and a sketch of the rest.

    The components tell the kinds of pictures apart that the model was learned from. The sketch adds
    what they leave over into a few buckets with random signs, which preserves dot products on
    average. It keeps individual pictures apart, and kinds that arrive after the model was learned.
    """

    mixtures: Mapping[str, Mixture]
    mean: Array
    axes: Array
    buckets: Array
    signs: Array

    def project(self, look: Look) -> Array:
        """The look vector: unit float32, shape (LENGTH,)."""
        centred = _describe(look, self.mixtures) - self.mean
        components = self.axes @ centred
        detail = np.bincount(self.buckets, self.signs * (centred - components @ self.axes))
        return unit(np.concatenate([components, DETAIL_WEIGHT * detail]))


def learn_projection(looks: Sequence[Look], rng: np.random.Generator) -> Projection:
    """Learn from one or more pictures, which all have an embedding or all have none."""
    sample = [looks[i] for i in rng.permutation(len(looks))[:PICTURES_FOR_AXES]]
    mixtures = _learn_mixtures(sample[:PICTURES_FOR_MIXTURES], rng)
    rows = np.stack([_describe(look, mixtures) for look in sample])
    mean = rows.sum(axis=0) / (len(rows) + MEAN_PRIOR)
    axes = principal_axes(rows - mean, PRINCIPAL_AXES)
    buckets = rng.permutation(len(mean)) % (LENGTH - len(axes))
    return Projection(mixtures, mean, axes, buckets, rng.choice(np.float32([-1, 1]), len(mean)))


def _learn_mixtures(looks: Sequence[Look], rng: np.random.Generator) -> dict[str, Mixture]:
    drawn: dict[str, list[Patches]] = {}
    for look in looks:
        for name, patches in _patches(look).items():
            drawn.setdefault(name, []).append(patches.draw(PATCHES_FOR_MIXTURES // len(looks), rng))
    return {name: learn_mixture(Patches.join(parts), rng) for name, parts in drawn.items()}


def _patches(look: Look) -> dict[str, Patches]:
    # Keypoints come without places, so that one part of the vector survives any turn of the camera.
    strongest = unit(look.vectors[:STRONGEST_KEYPOINTS])
    keypoints = Patches(strongest, np.empty((len(strongest), 0), np.float32))
    return describe_patches(look.appearance.miniature) | {"keypoints": keypoints}


def _describe(look: Look, mixtures: Mapping[str, Mixture]) -> Array:
    parts = {name: mixtures[name].fisher_vector(found) for name, found in _patches(look).items()}
    parts["histogram"] = look.appearance.histogram
    parts["correlogram"] = look.appearance.correlogram
    if look.embedding is not None:
        parts["embedding"] = look.embedding
    return np.concatenate([unit(part) * WEIGHTS[name] ** 0.5 for name, part in parts.items()])
