"""A collection's model: learning its encoder, and encoding pictures with it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lookalike.api.names import DescriptorName, GroupKind, Preset
from lookalike.compute.arrays import Array
from lookalike.index.segments import Encoded
from lookalike.index.vectors import encode_vector
from lookalike.learning.mean_shift import sample_rows
from lookalike.learning.new_words import assign_new_words
from lookalike.learning.projection import (
    PICTURES_FOR_AXES,
    STRONGEST_KEYPOINTS,
    Look,
    Projection,
    learn_projection,
)
from lookalike.learning.signatures import Signer, learn_signer
from lookalike.learning.vocabulary import Vocabulary, learn_vocabulary, points_needed
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.retrieval.match.matching import Matcher, encode_keypoints
from lookalike.retrieval.objects.grouping import Grouping
from lookalike.retrieval.objects.table import encode_objects
from lookalike.retrieval.tfidf import encode_counts
from lookalike.vision.descriptors import descriptor_vectors
from lookalike.vision.features import Extract, Features

# Bounds the memory of learning: 1,000 pictures at this many descriptors take half a gigabyte.
_DESCRIPTORS_PER_PICTURE = 1000


@dataclass(frozen=True, eq=False)
class Encoder:
    """The parts of a model that a segment depends on."""

    descriptor: DescriptorName
    preset: Preset
    vocabulary: Vocabulary
    signer: Signer
    projection: Projection

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.descriptor, self.preset, self.vocabulary, self.signer)


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    added_words: Array
    """The centres that Algorithm 3 has added to the vocabulary, shape (m, d)."""
    groupings: Mapping[GroupKind, Grouping] = field(default_factory=dict)
    space: Space = LOOK
    """How whole pictures are compared: by a signal's vectors, once most of them have one."""

    def words(self, vectors: Array) -> tuple[Array, Array]:
        """Each vector's word in the vocabulary, and all occurrences, those of added words too."""
        vocabulary = self.encoder.vocabulary
        words = vocabulary.nearest(vectors)[:, 0]
        extra = assign_new_words(vocabulary, self.added_words, vectors, words)
        return words, np.concatenate([words, extra])

    def encode(self, extract: Extract) -> Encoded:
        """Its keypoints and objects."""
        features, matcher = extract.features, self.encoder.matcher
        vectors = matcher.vectors(features.keypoints)
        words, occurrences = self.words(vectors)
        return Encoded.join(
            encode_counts(occurrences),
            encode_keypoints(matcher, features.keypoints, words, extract.preview()),
            encode_objects(features.objects),
        )

    def encode_look(self, features: Features) -> Encoded:
        look = Look(features.appearance, self.encoder.matcher.vectors(features.keypoints))
        return encode_vector(LOOK.column, self.encoder.projection.project(look))


def learn_encoder(
    pictures: Sequence[Features],
    descriptor: DescriptorName,
    preset: Preset,
    *,
    bandwidth: float | None,
    expected: int,
    rng: np.random.Generator,
) -> Encoder:
    """From a sample of one or more pictures, for a collection of `expected` pictures."""
    drawn = (sample_rows(p.keypoints.descriptors, _DESCRIPTORS_PER_PICTURE, rng) for p in pictures)
    sample = sample_rows(np.concatenate(list(drawn)), points_needed(expected), rng)
    vectors, looks = descriptor_vectors(sample, descriptor, preset), []
    for number in rng.permutation(len(pictures))[:PICTURES_FOR_AXES]:
        picture = pictures[number]
        strongest = picture.keypoints.descriptors[:STRONGEST_KEYPOINTS]
        looks.append(Look(picture.appearance, descriptor_vectors(strongest, descriptor, preset)))
    # The two halves know nothing of each other, and neither keeps several cores busy by itself.
    with ThreadPoolExecutor(1) as pool:
        projection = pool.submit(learn_projection, looks, rng.spawn(1)[0])
        vocabulary = learn_vocabulary(
            vectors, preset=preset, bandwidth=bandwidth, expected=expected, rng=rng
        )
        signer = learn_signer(vectors, vocabulary, rng)
    return Encoder(descriptor, preset, vocabulary, signer, projection.result())
