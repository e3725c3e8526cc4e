from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.mixture import GaussianMixture

from lookalike.compute import arrays
from lookalike.learning.fisher import Mixture
from lookalike.learning.projection import LENGTH, Projection
from lookalike.learning.vectors import arc_distances, principal_axes, unit
from lookalike.vision.patches import Patches, directed_gradients
from tests.kinds import KINDS, Seen, in_grey, learn, thing
from tests.pictures import scene

KIND_OF = np.repeat(np.arange(len(KINDS)), 5)
PIXELS = [thing(kind, seed) for kind in KINDS for seed in range(5)]


@pytest.fixture(scope="module")
def pictures() -> list[Seen]:
    return [Seen.of(pixels) for pixels in PIXELS]


@pytest.fixture(scope="module")
def projection(pictures) -> Projection:
    return learn(pictures)


def nearest_others(projection, pictures):
    vectors = np.array([projection.project(seen.look) for seen in pictures])
    return (vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(axis=1)


def test_the_nearest_picture_is_of_the_same_kind(projection, pictures):
    assert (KIND_OF[nearest_others(projection, pictures)] == KIND_OF).all()


@pytest.mark.parametrize("count", [1, 5])
def test_kinds_that_the_model_never_saw_are_still_told_apart(pictures, count):
    assert (KIND_OF[nearest_others(learn(pictures[:count]), pictures)] == KIND_OF).all()


def test_a_model_of_one_flat_picture_with_no_keypoints_serves_other_pictures(pictures):
    flat = Seen.of(np.full((40, 40, 3), 128, np.uint8))
    projection = learn([flat])
    assert np.linalg.norm(projection.project(flat.look)) == pytest.approx(1)
    assert (KIND_OF[nearest_others(projection, pictures)] == KIND_OF).all()


def test_grey_pictures_are_told_apart_by_texture():
    grey = [Seen.of(in_grey(pixels)) for pixels in PIXELS]
    # Chance is 0.3. In grey, dots and checks are much the same lattice.
    assert np.mean(KIND_OF[nearest_others(learn(grey), grey)] == KIND_OF) > 0.7


def test_a_smaller_copy_is_nearest_to_its_original(projection):
    images = [scene(seed, (200, 150)) for seed in range(4)]
    copies = [image.resize((140, 105), Image.Resampling.LANCZOS) for image in images]
    seen = [Seen.of(np.asarray(image)) for image in images + copies]
    assert nearest_others(projection, seen).tolist() == [4, 5, 6, 7, 0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (3, 5)])
def test_a_speck_or_a_strip_has_a_look(projection, shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    vector = projection.project(Seen.of(pixels).look)
    assert (vector.shape, vector.dtype) == ((LENGTH,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_a_projection_that_once_ended_with_an_embedding_still_projects(projection, pictures):
    def longer(array):
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, 384)], "edge")

    parts = {
        name: longer(getattr(projection, name)) for name in ("mean", "axes", "buckets", "signs")
    }
    old, look = replace(projection, **parts), pictures[0].look
    assert old.project(look) @ projection.project(look) > 0.99


def test_a_stored_projection_gives_the_same_vectors(projection, pictures):
    stored = arrays.load(Projection, arrays.dump(projection))
    assert (stored.project(pictures[0].look) == projection.project(pictures[0].look)).all()


def test_a_fisher_vector_matches_the_textbook_formula():
    points = np.random.default_rng(0).normal(size=(200, 3))
    fitted = GaussianMixture(4, covariance_type="diag", random_state=0).fit(points)
    mixture = Mixture(np.zeros(3), np.eye(3), fitted.means_, fitted.covariances_, fitted.weights_)
    shares = fitted.predict_proba(points[:30])[..., None]
    offsets = (points[:30, None] - fitted.means_) / np.sqrt(fitted.covariances_)
    gradients = np.hstack([(shares * offsets).sum(0), (shares * (offsets**2 - 1)).sum(0) / 2**0.5])
    found = mixture.fisher_vector(Patches(points[:30], np.empty((30, 0))))
    expected = (gradients / np.sqrt(fitted.weights_)[:, None]).ravel()
    assert found * np.abs(found) == pytest.approx(expected, abs=1e-6)


def test_a_slope_has_its_gradient_in_its_own_direction():
    down = np.indices((8, 8), np.float32)[0]
    assert directed_gradients(down)[4, 4] == pytest.approx([0, 0, 2, 0, 0, 0, 0, 0], abs=0.01)


def test_principal_axes_stop_at_the_rank_of_the_rows():
    rows = np.float32([[3, 0, 0], [0, 1, 0], [-3, 0, 0]])
    assert np.abs(principal_axes(rows, 3)) == pytest.approx(np.eye(3)[:2], abs=1e-5)


def test_arc_distance_is_the_angle_whatever_the_lengths():
    vectors = unit(np.array([[2, 0], [5, 5], [0, 1]]))
    assert arc_distances(vectors @ vectors[0]) == pytest.approx([0, np.pi / 4, np.pi / 2])
    assert arc_distances(np.array(1.0000001)) == 0
