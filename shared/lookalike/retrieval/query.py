"""A query picture, from which each mode takes only what it needs."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.vectors import as_stored
from lookalike.learning.projection import Look
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.match.matching import Probe
from lookalike.retrieval.model import Encoder
from lookalike.vision.appearance import Appearance, describe_appearance
from lookalike.vision.descriptors import find_keypoints
from lookalike.vision.features import Extract
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.objects import Objects, find_objects
from lookalike.vision.picture import Picture


class QueryPicture:
    """`whole` gives its vector in a signal's space, or None if it has none."""

    def __init__(
        self, encoder: Encoder, picture: Picture, whole: Callable[[], Array | None] = lambda: None
    ) -> None:
        self.encoder, self.picture, self._whole = encoder, picture, whole

    @classmethod
    def stored(
        cls, encoder: Encoder, extract: Extract, whole: Callable[[], Array | None] = lambda: None
    ) -> "QueryPicture":
        """An indexed picture, whose features need not be found again."""
        query, features = cls(encoder, extract.preview(), whole), extract.features
        query.keypoints = query.match_keypoints = features.keypoints
        query.objects, query.appearance = features.objects, features.appearance
        return query

    def prepare(self, pool: Executor, *, by_look: bool) -> None:
        """Have `pool` make what `auto` needs later, while this thread finds the keypoints."""
        if by_look:
            pool.submit(self.probe.prepare)
        else:
            self._whole = pool.submit(self._whole).result
        pool.submit(lambda: self.appearance)

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.picture)

    @cached_property
    def match_keypoints(self) -> Keypoints:
        """Found with the extra care that matching a query deserves."""
        encoder = self.encoder
        return find_keypoints(self.picture, encoder.descriptor, encoder.preset, query=True)

    @cached_property
    def keypoints(self) -> Keypoints:
        """As they would be found for the index, unless matching has already found its own."""
        if "match_keypoints" in vars(self):
            return self.match_keypoints
        return find_keypoints(self.picture, self.encoder.descriptor, self.encoder.preset)

    @cached_property
    def vectors(self) -> Array:
        return self.encoder.matcher.vectors(self.keypoints)

    @cached_property
    def objects(self) -> Objects:
        return find_objects(self.picture, self.keypoints, self.encoder.preset)

    @cached_property
    def appearance(self) -> Appearance:
        return describe_appearance(self.picture)

    @cached_property
    def look(self) -> Array:
        return self.encoder.projection.project(Look(self.appearance, self.vectors))

    @cached_property
    def whole(self) -> Array | None:
        return self._whole()

    def vector_in(self, space: Space) -> Array:
        """Zeros if it has none there."""
        if space.centre is None:
            return as_stored(self.look)
        if self.whole is None:
            return np.zeros_like(space.centre)
        return space.centred(as_stored(self.whole))
