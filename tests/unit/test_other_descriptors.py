"""PCA-SIFT and SURF keep the contract that SIFT does."""

import sys

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.api.errors import LookalikeError
from lookalike.vision.descriptors import pca_sift, surf
from tests.pictures import scene

GREY = np.asarray(scene(3, (256, 256)).convert("L"))
LIMIT = 200

both = pytest.mark.parametrize("module", [pca_sift, surf], ids=["pca-sift", "surf"])


def right_matches(module, preset, descriptors, places, other):
    """Which descriptors' nearest in `other` lies at the expected place, and those keypoints."""
    vectors = module.vectors(descriptors, preset), module.vectors(other.descriptors, preset)
    nearest = other.take(cdist(*vectors).argmin(axis=1))
    right = np.linalg.norm(nearest.points - places, axis=1) < 3
    return right, nearest.take(right)


@both
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_keypoints_follow_a_turned_and_shrunk_picture(module, preset):
    warp = cv2.getRotationMatrix2D((128, 128), -60, 0.8)
    found = module.extract(GREY, LIMIT)
    other = module.extract(cv2.warpAffine(GREY, warp, (256, 256)), LIMIT)
    places = found.points @ warp[:, :2].T + warp[:, 2]
    right, matched = right_matches(module, preset, found.descriptors, places, other)
    before, after = found.geometry[right], matched.geometry
    assert right.sum() > 35
    assert np.median(after[:, 2] / before[:, 2]) == pytest.approx(0.8, abs=0.1)
    assert np.median((after[:, 3] - before[:, 3]) % 360) == pytest.approx(60, abs=5)


@both
def test_mirrored_descriptors_match_the_mirror_image(module):
    found, other = module.extract(GREY, LIMIT), module.extract(GREY[:, ::-1].copy(), LIMIT)
    places = found.points * [-1, 1] + [256, 0]
    mirrored = module.mirror(found.descriptors)
    right, matched = right_matches(module, "default", mirrored, places, other)
    unaided, _ = right_matches(module, "default", found.descriptors, places, other)
    assert right.sum() > max(40, 2 * unaided.sum())
    angles = (matched.geometry[:, 3] + found.geometry[right, 3]) % 360
    assert np.median(angles) == pytest.approx(180, abs=5)
    np.testing.assert_array_equal(module.mirror(mirrored), found.descriptors)


@both
def test_descriptors_are_bytes_whose_vectors_are_as_long_as_sifts(module):
    descriptors = module.extract(GREY, 50).descriptors
    assert (descriptors.dtype, descriptors.shape[1]) == (np.uint8, module.LENGTH)
    assert 40 <= len(descriptors) <= 50
    vectors = module.vectors(descriptors, "default")
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 512, rtol=1e-4)


@both
@pytest.mark.parametrize("limit", [None, LIMIT])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (64, 64)])
def test_flat_pictures_and_strips_have_no_keypoints(module, shape, limit):
    found = module.extract(np.full(shape, 90, np.uint8), limit)
    assert found.geometry.shape == (0, 4)
    assert module.vectors(module.mirror(found.descriptors), "default").shape == (0, module.LENGTH)


def test_surf_without_mahotas_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mahotas.features", None)
    with pytest.raises(LookalikeError, match=r"pip install '\.\[surf\]'") as raised:
        surf.extract(GREY, LIMIT)
    assert raised.value.code == "missing_extra"
