"""The look vector: one unit vector that says what kind of picture this is, and which one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.learning.fisher import Mixture, learn_mixture
from lookalike.learning.vectors import principal_axes, unit
from lookalike.old_formats.reading import centred_look
from lookalike.vision.appearance import Appearance, describe_appearance
from lookalike.vision.patches import Patches, describe_patches
from lookalike.vision.picture import Picture

# Each part's share of a dot product. Precision at 20 on corel11 and wang stayed within 0.01 when
# single weights were halved or doubled.
WEIGHTS = {
    "histogram": 0.3,
    "correlogram": 0.7,
    "surfaces": 1.0,
    "shapes": 0.5,
    "patterns": 0.8,
    "keypoints": 0.9,
}
# At 512, ukbench loses 0.015 of its 4; at 1,024 it gains 0.004.
LENGTH = 768
PRINCIPAL_AXES = 48
# With fewer pictures for each, the axes describe single pictures and not kinds.
PICTURES_PER_AXIS = 6
# At 0.5, corel11 and wang gain 0.005 and ukbench loses 0.015; at 1 they lose 0.015 and it gains.
DETAIL_WEIGHT = 0.7
STRONGEST_KEYPOINTS = 500
# Everything here is measured against the sample's average, so a sample of one kind would seem to
# have nothing in common. A smaller sample is therefore filled up with synthetic pictures.
SMALLEST_SAMPLE = 100
PICTURES_FOR_AXES = 600
PICTURES_FOR_MIXTURES = 300
PATCHES_PER_PICTURE = 40


@dataclass(frozen=True)
class Look:
    """What a look vector is made from. `vectors` are the keypoints' descriptors, shape (n, d)."""

    appearance: Appearance
    vectors: Array


@dataclass(frozen=True)
class Projection:
    """Shortens some 10,000 numbers to their principal components and hashed sums of the rest.

    The components tell the kinds of pictures apart that the model was learned from. The sums add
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
        centred = centred_look(_describe(look, self.mixtures), self.mean)
        components = self.axes @ centred
        detail = np.bincount(self.buckets, self.signs * (centred - components @ self.axes))
        return unit(np.concatenate([components, DETAIL_WEIGHT * detail]))


def learn_projection(looks: Sequence[Look], rng: np.random.Generator) -> Projection:
    """Learn from one or more pictures."""
    sample = [_synthetic_look(looks[0], rng) for _ in range(SMALLEST_SAMPLE - len(looks))]
    sample += [looks[i] for i in rng.permutation(len(looks))[:PICTURES_FOR_AXES]]
    mixtures = _learn_mixtures(sample[:PICTURES_FOR_MIXTURES], rng)
    rows = np.stack([_describe(look, mixtures) for look in sample])
    mean = rows.mean(axis=0)
    axes = principal_axes(rows - mean, min(PRINCIPAL_AXES, 1 + len(looks) // PICTURES_PER_AXIS))
    buckets = rng.permutation(len(mean)) % (LENGTH - len(axes))
    signs = rng.choice(np.array([-1, 1], np.float32), len(mean))
    return Projection(mixtures, mean, axes, buckets, signs)


def _synthetic_look(like: Look, rng: np.random.Generator) -> Look:
    """Discs of all sizes that hide each other: the "dead leaves" model of natural pictures."""
    side, discs = 112, 400
    palette = rng.uniform(40, 215) + rng.normal(0, 40, (3, 1)) + rng.normal(0, 30, (3, 3))
    colours = palette[rng.integers(3, size=discs)] + rng.normal(0, rng.uniform(5, 40), (discs, 1))
    pixels = np.zeros((side, side, 3), np.uint8)
    radii = side * np.arange(1, discs + 1) ** -rng.uniform(0.5, 0.9)
    centres = rng.integers(side, size=(discs, 2))
    for centre, radius, colour in zip(centres, radii, colours, strict=True):
        cv2.circle(pixels, centre.tolist(), round(radius), colour.tolist(), cv2.FILLED, cv2.LINE_AA)
    return Look(describe_appearance(Picture.from_pixels(pixels)), like.vectors[:0])


def _learn_mixtures(looks: Sequence[Look], rng: np.random.Generator) -> dict[str, Mixture]:
    drawn: dict[str, list[Patches]] = {}
    for look in looks:
        for name, patches in _patches(look).items():
            drawn.setdefault(name, []).append(patches.draw(PATCHES_PER_PICTURE, rng))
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
    return np.concatenate([unit(part) * WEIGHTS[name] ** 0.5 for name, part in parts.items()])
