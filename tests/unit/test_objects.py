import cv2
import numpy as np
import pytest
from skimage.segmentation import felzenszwalb

from lookalike.compute import arrays
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.objects import Objects, find_objects, mean_descriptors
from lookalike.vision.picture import Picture
from lookalike.vision.segmentation import LAB_UNITS, SCALE, SMOOTHING, are_solid, find_regions
from tests.pictures import scene

NO_KEYPOINTS = Keypoints.none(128)
RED, BLUE = (100, 80, 80, 80), (20, 160, 50, 50)


def squares() -> np.ndarray:
    """A red square in the middle of a pale ground, and a smaller blue one near a corner."""
    pixels = np.full((240, 280, 3), 220, np.uint8)
    for (x, y, width, height), colour in ((RED, (200, 30, 30)), (BLUE, (30, 30, 200))):
        pixels[y : y + height, x : x + width] = colour
    return pixels


def keypoints_at(points, values) -> Keypoints:
    geometry = np.column_stack([points, np.ones((len(points), 2))]).astype(np.float32)
    return Keypoints(geometry, np.repeat(np.uint8(values)[:, None], 128, axis=1))


@pytest.mark.parametrize("size", [(120, 90), (75, 120), (120, 1), (1, 120), (1, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_regions_are_those_that_scikit_image_finds(seed, size):
    pixels = np.array(scene(seed).resize(size))
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) / LAB_UNITS
    expected = felzenszwalb(lab, SCALE, SMOOTHING, max(1, round(0.02 * size[0] * size[1])))
    assert np.array_equal(find_regions(pixels), expected)


def test_a_thing_in_the_middle_comes_before_its_larger_background():
    objects = find_objects(Picture.from_pixels(squares()), NO_KEYPOINTS, "default")
    assert len(objects) == 3
    assert objects.boxes[0] == pytest.approx(RED, abs=6)
    assert (np.diff(objects.weights) <= 0).all()
    assert objects.weights.sum() == pytest.approx(1)


def test_places_are_those_of_the_original_and_not_of_the_working_pixels():
    picture = Picture(squares(), 4000, 3000, (1000, 500, 2800, 2400))
    objects = find_objects(picture, keypoints_at([(2400, 1700)], [9]), "paper")
    assert objects.boxes[0] == pytest.approx((2000, 1300, 800, 800), abs=60)
    assert objects.outline(0).mean(axis=0) == pytest.approx((2400, 1700), abs=100)


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ((95, 75, 90, 90), RED),
        ((40, 180, 1, 1), BLUE),
        ((0, 140, 90, 90), BLUE),
        ((250, 10, 2, 2), (0, 0, 280, 240)),
    ],
    ids=["around", "click", "loosely", "background"],
)
def test_a_box_points_at_the_object_that_it_fits(box, expected):
    objects = find_objects(Picture.from_pixels(squares()), NO_KEYPOINTS, "default")
    assert objects.boxes[objects.at(box)] == pytest.approx(expected, abs=6)


def test_a_box_that_touches_no_object_points_at_the_nearest():
    keypoints = keypoints_at([(140, 120), (45, 185)], [1, 1])
    objects = find_objects(Picture.from_pixels(squares()), keypoints, "paper")
    assert objects.boxes[objects.at((0, 225, 5, 5))] == pytest.approx(BLUE, abs=6)


def test_mean_sift_is_the_mean_of_each_regions_descriptors():
    descriptors = np.uint8([[250, 0], [250, 10], [7, 7]])
    means = mean_descriptors(descriptors, np.array([0, 0, 2]), count=4)
    assert means.tolist() == [[250, 5], [0, 0], [7, 7], [0, 0]]


def test_the_paper_preset_has_plain_mean_sift_and_drops_regions_without_keypoints():
    keypoints = keypoints_at([(130, 110), (150, 130), (45, 185)], [10, 30, 99])
    objects = find_objects(Picture.from_pixels(squares()), keypoints, "paper")
    assert objects.vectors.tolist() == [[20] * 128, [99] * 128]


def test_by_default_colour_tells_objects_with_the_same_descriptors_apart():
    keypoints = keypoints_at([(140, 120), (45, 185)], [50, 50])
    objects = find_objects(Picture.from_pixels(squares()), keypoints, "default")
    red, blue = objects.vectors[[objects.at(RED), objects.at(BLUE)]]
    assert red[:128] == pytest.approx(blue[:128])
    assert red @ blue < 0.7 * (red @ red)


def test_a_sliver_is_noise():
    regions = np.zeros((20, 20), int)
    regions[:, 9:11], regions[:, 11:] = 1, 2
    assert are_solid(regions).tolist() == [True, False, True]


def test_the_same_picture_gives_the_same_objects_which_survive_storage():
    picture = Picture.from_pixels(np.asarray(scene(1, (320, 240))))
    first, second = (find_objects(picture, NO_KEYPOINTS, "default") for _ in range(2))
    stored = arrays.flatten(arrays.load(Objects, arrays.dump(second)))
    assert all(np.array_equal(array, stored[name]) for name, array in arrays.flatten(first).items())


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (2, 3), (64, 64)])
@pytest.mark.parametrize("levels", [1, 256], ids=["flat", "noise"])
def test_a_speck_a_strip_or_a_flat_picture_has_an_object(preset, shape, levels):
    pixels = np.random.default_rng(0).integers(levels, size=(*shape, 3), dtype=np.uint8)
    objects = find_objects(Picture.from_pixels(pixels), NO_KEYPOINTS, preset)
    assert len(objects.outline(objects.at((0, 0, 1, 1)))) >= 3
    assert (objects.boxes[:, 2:] > 0).all()
    assert (objects.corners <= np.add(shape[::-1], 1e-3)).all()
    assert np.isfinite(objects.vectors).all()
