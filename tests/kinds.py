"""Synthetic pictures that come in kinds: each shows a patterned disc on a plain ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.vectors import encode_vector
from lookalike.learning.projection import Look, Projection, learn_projection
from lookalike.retrieval.objects.table import encode_objects
from lookalike.vision.appearance import describe_appearance
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints
from lookalike.vision.objects import Objects, find_objects
from lookalike.vision.picture import Picture

KINDS = ("dots", "rings", "checks")
COLOURS = {"dots": (200, 40, 40), "rings": (40, 70, 200), "checks": (40, 170, 60)}
SIDE = 112
NO_SLOTS = np.empty(0, np.int64)


def thing(kind: str, seed: int) -> Array:
    """RGB pixels. The seed varies the disc's place, size, tint and pattern, and the ground."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    y, x = np.indices((SIDE, SIDE)) - rng.uniform(0.42, 0.58, (2, 1, 1)) * SIDE
    turn, pitch = rng.uniform(0, np.pi), rng.uniform(0.4, 0.55)
    u, v = (
        pitch * (x * np.cos(turn) + y * np.sin(turn)),
        pitch * (y * np.cos(turn) - x * np.sin(turn)),
    )
    pattern = {
        "dots": np.sin(u) + np.sin(v) > 1,
        "rings": np.sin(np.hypot(u, v)) > 0,
        "checks": np.sin(u) * np.sin(v) > 0,
    }[kind]
    disc = (COLOURS[kind] + rng.normal(0, 10, 3)) * (1 - 0.35 * pattern[..., None])
    inside = np.hypot(x, y) < rng.uniform(0.3, 0.38) * SIDE
    pixels = np.where(inside[..., None], disc, rng.uniform(170, 230))
    return np.clip(pixels + rng.normal(0, 2, pixels.shape), 0, 255).astype(np.uint8)


def in_grey(pixels: Array) -> Array:
    return np.repeat(Picture.from_pixels(pixels).in_grey().pixels[..., None], 3, axis=2)


@dataclass(frozen=True)
class Seen:
    """What the look vector and the object modes take from a picture."""

    look: Look
    objects: Objects

    @classmethod
    def of(cls, pixels: Array, preset: Preset = "default") -> "Seen":
        picture = Picture.from_pixels(pixels)
        keypoints = find_keypoints(picture, "sift", "paper")
        vectors = descriptor_vectors(keypoints.descriptors, "sift", preset)
        look = Look(describe_appearance(picture), vectors)
        return cls(look, find_objects(picture, keypoints, preset))


def learn(pictures: Sequence[Seen]) -> Projection:
    return learn_projection([seen.look for seen in pictures], np.random.default_rng(0))


def index_of(pictures: Sequence[Seen], projection: Projection, rows: int = 7) -> Index:
    """In segments of a few rows. A picture's slot and entry are its position."""
    encoded = [
        Encoded.join(
            encode_vector("look", projection.project(seen.look)), encode_objects(seen.objects)
        )
        for seen in pictures
    ]
    starts = range(0, len(encoded), rows)
    return Index.of(*(build_segment(dict(enumerate(encoded[i : i + rows], i))) for i in starts))
