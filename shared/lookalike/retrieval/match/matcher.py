"""The part of a model that matching needs, and how it encodes pictures and queries."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookalike.api.names import DescriptorName, Preset
from lookalike.compute.arrays import Array
from lookalike.index.segments import Encoded
from lookalike.learning.signatures import SIGNATURE_BITS, Signer, sign
from lookalike.learning.vocabulary import Vocabulary
from lookalike.retrieval.match.asmk import aggregate, encode_signatures
from lookalike.retrieval.match.correspondences import QueryView, SignedKeypoints
from lookalike.retrieval.match.fingerprints import encode_fingerprint
from lookalike.retrieval.match.transforms import mirroring
from lookalike.vision.descriptors import (
    MOST_KEYPOINTS,
    STORED_KEYPOINTS,
    descriptor_vectors,
    mirror_descriptors,
)
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture

# A descriptor near the border of its word's cell lands next door in another photograph.
_WORDS_PER_KEYPOINT = 3
# A mirror image is an edited copy, not another photograph, and so needs less.
_MIRRORED_KEYPOINTS = 500
# The weakest keypoints stay out of the index, unless a picture has few. On ukbench that loses 2% of
# the verified matches.
_INDEXED_SHARE = 0.86


@dataclass(frozen=True)
class Matcher:
    descriptor: DescriptorName
    preset: Preset
    vocabulary: Vocabulary
    signer: Signer

    @cached_property
    def origins(self) -> Array:
        return self.signer.origins(self.vocabulary.centres)

    def vectors(self, keypoints: Keypoints) -> Array:
        return descriptor_vectors(keypoints.descriptors, self.descriptor, self.preset)


def encode_keypoints(
    matcher: Matcher, keypoints: Keypoints, words: Array, picture: Picture
) -> Encoded:
    """Matching's share of a picture. `words`, shape (n,), holds each keypoint's nearest."""
    count = round(_INDEXED_SHARE * np.clip(len(keypoints), STORED_KEYPOINTS, MOST_KEYPOINTS))
    keypoints = keypoints.take(slice(count))
    vectors, words = matcher.vectors(keypoints), words[: len(keypoints), None]
    view = _view(matcher, keypoints, vectors, words, picture)
    return Encoded.join(
        encode_signatures(view.words, view.signatures),
        view.keypoints.encode((picture.width, picture.height)),
        encode_fingerprint(picture),
    )


def query_views(matcher: Matcher, keypoints: Keypoints, picture: Picture) -> list[QueryView]:
    """The query as it stands, then mirrored."""
    few = keypoints.take(slice(_MIRRORED_KEYPOINTS))
    left, _, width, _ = picture.box
    mirrored = Keypoints(
        few.geometry * (-1, 1, 1, -1) + (2 * left + width, 0, 0, 180),
        mirror_descriptors(few.descriptors, matcher.descriptor),
    )
    upright = keypoints.take(slice(MOST_KEYPOINTS))
    vectors = np.concatenate([matcher.vectors(upright), matcher.vectors(mirrored)])
    words, count = matcher.vocabulary.nearest(vectors, _WORDS_PER_KEYPOINT), len(upright)
    view = _view(matcher, mirrored, vectors[count:], words[count:], picture)
    return [
        _view(matcher, upright, vectors[:count], words[:count], picture),
        replace(view, from_query=mirroring(view.keypoints.frame)),
    ]


def _view(
    matcher: Matcher, keypoints: Keypoints, vectors: Array, words: Array, picture: Picture
) -> QueryView:
    """`words` has shape (n, k)."""
    words = np.ascontiguousarray(words, np.int32)
    projected = matcher.signer.project(vectors)[:, None]
    residuals = (projected - matcher.origins[words]).reshape(-1, SIGNATURE_BITS)
    left, top, width, height = picture.box
    side = max(width, height)
    geometry = (keypoints.geometry - (left, top, 0, 0)) / (side, side, side, 180 / np.pi)
    frame = np.array([width, height]) / side
    signatures = sign(residuals).reshape(words.shape)
    signed = SignedKeypoints(frame, geometry.astype(np.float32), words, signatures)
    return QueryView(signed, *aggregate(words.ravel(), residuals), np.eye(3))
