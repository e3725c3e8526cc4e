"""Features survive being stored, in much less room."""

import numpy as np
import pytest

from lookalike.compute import arrays
from lookalike.vision.descriptors import descriptor_vectors
from lookalike.vision.features import extract_features
from lookalike.vision.packing import pack_features, unpack_features
from lookalike.vision.picture import Picture
from tests.pictures import scene


def features_of(pixels, descriptor="sift", preset="default"):
    return extract_features(Picture.from_pixels(np.asarray(pixels)), descriptor, preset)


def test_packed_features_are_small_and_each_keypoint_is_still_nearest_to_itself():
    before = features_of(scene(0, (640, 480)))
    data = pack_features(before, "sift", "default")
    after = unpack_features(data)
    assert len(data) < 0.45 * len(arrays.dump(before))
    assert np.abs(after.keypoints.geometry - before.keypoints.geometry).max() < 0.01
    ours, theirs = (
        descriptor_vectors(each.keypoints.descriptors, "sift", "default")
        for each in (before, after)
    )
    assert np.mean((ours @ theirs.T).argmax(axis=1) == np.arange(len(ours))) > 0.99
    assert np.allclose(after.objects.vectors, before.objects.vectors, rtol=1e-3, atol=1e-6)
    assert after.appearance.miniature.shape == before.appearance.miniature.shape


@pytest.mark.parametrize(("descriptor", "preset"), [("sift", "paper"), ("pca-sift", "default")])
def test_only_root_sift_is_rounded(descriptor, preset):
    before = features_of(scene(1, (240, 180)), descriptor, preset)
    after = unpack_features(pack_features(before, descriptor, preset))
    assert len(before.keypoints)
    assert np.array_equal(after.keypoints.descriptors, before.keypoints.descriptors)


def test_a_blank_picture_is_packed_too():
    before = features_of(np.zeros((30, 40, 3), np.uint8))
    after = unpack_features(pack_features(before, "sift", "default"))
    assert (len(after.keypoints), after.width) == (0, 40)
