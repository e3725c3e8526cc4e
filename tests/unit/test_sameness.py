"""The test for duplicates, from files' bytes to its answer."""

import io
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from lookalike.retrieval.duplicates.confirming import Original, closest, confirm
from lookalike.retrieval.pixels.detail import richness
from lookalike.retrieval.pixels.sameness import TURNS, turned
from lookalike.vision.decoding import open_media
from tests import edits, near_misses
from tests.pictures import encode, scene
from tests.pictures import turned as stored_turned

PHOTO = near_misses.figure(1, 0)[0]
# The large kinds are cut down, with their type as large as before.
KINDS = near_misses.KINDS | {
    "a digit on a 300 dpi page": partial(near_misses.invoice, size=(900, 500)),
    "a word in a 4K screenshot": partial(near_misses.screen, size=(800, 300)),
}


def compare(one, other, **options):
    with open_media(io.BytesIO(one)) as ours, open_media(io.BytesIO(other)) as theirs:
        return confirm(Original(ours), Original(theirs), **options)


def animation(*frames, duration=100):
    return encode(frames[0], "PNG", save_all=True, append_images=frames[1:], duration=duration)


@pytest.mark.parametrize("kind", KINDS)
def test_one_small_change_makes_another_picture_and_saving_again_does_not(kind):
    rng = np.random.default_rng(0)
    one, other = (near_misses.saved(KINDS[kind](7, member), rng) for member in (3, 8))
    assert not compare(one, other)
    assert compare(one, near_misses.saved_again(one, rng))


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image.convert("L"),
        lambda image: ImageEnhance.Brightness(image).enhance(1.06),
        lambda image: ImageEnhance.Color(image).enhance(1.2),
        lambda image: ImageEnhance.Color(image).enhance(1.03),
        lambda image: image.filter(ImageFilter.GaussianBlur(3)),
        lambda image: image.crop((3, 3, 640, 480)),
        lambda image: edits.watermark(image, tiled=False),
    ],
    ids=[
        "grey",
        "brighter",
        "more colourful",
        "a little more",
        "blurred",
        "trimmed",
        "watermarked",
    ],
)
def test_an_edit_of_the_whole_picture_is_no_duplicate_either_way(edit):
    files = encode(PHOTO, quality=90), encode(edit(PHOTO), quality=90)
    assert not compare(*files)
    assert not compare(*files[::-1])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_nothing_is_left_of_a_jpeg_copy_however_it_is_stored(orientation):
    rng = np.random.default_rng(orientation)
    small = PHOTO.resize((213, 161), Image.Resampling(int(rng.integers(6))))
    options = {"quality": int(rng.integers(30, 95)), "subsampling": int(rng.integers(3))}
    files = encode(PHOTO, "PNG"), stored_turned(small, orientation, **options)
    assert compare(*files).residue == compare(*files[::-1]).residue == 0


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_nothing_much_is_left_of_a_tiff_with_jpeg_inside(mode):
    photo = PHOTO.convert(mode)
    copy = encode(photo.resize((213, 160)), "TIFF", compression="jpeg", quality=40)
    assert compare(encode(photo, "PNG"), copy).residue < 2


@pytest.mark.parametrize("draw", [near_misses.time_stamp, near_misses.near_blank])
def test_a_copy_with_a_tiny_digit_goes_with_its_own_original(draw):
    rng = np.random.default_rng(0)
    family = {member: near_misses.saved(draw(5, member), rng) for member in (8, 0, 9)}
    image = Image.open(io.BytesIO(family[9]))
    copy = encode(image.resize((image.width // 3, image.height // 3)), quality=40)
    assert closest((member, compare(file, copy)) for member, file in family.items())[0] == 9


def test_a_faint_mark_counts_where_nothing_else_differs():
    eight, nine = (near_misses.near_blank(5, member)[0] for member in (8, 9))
    assert not compare(encode(eight, "PNG"), encode(nine.resize((283, 367)), quality=85))


@pytest.mark.parametrize("mark", near_misses.MARKS)
def test_small_print_is_confirmed_only_by_making_the_copy_again(mark):
    one, other = near_misses.MARKS[mark](1)
    small = one.resize((one.width // 3, one.height // 3))
    assert compare(encode(one, "BMP"), encode(small, quality=75))
    assert not compare(encode(other, "BMP"), encode(small, quality=75))
    assert not compare(encode(one, "BMP"), encode(small, "WEBP", quality=75))


@pytest.mark.parametrize(
    ("mark", "seed", "scale"),
    [("a like digit in a time stamp", 100_035, 0.33), ("a decimal point", 200_046, 0.8)],
)
def test_coarse_compression_hides_no_change_in_print(mark, seed, scale):
    assert not compare(*near_misses.marked_pair(mark, seed, scale))


@pytest.mark.parametrize("mark", ["a like digit in a time stamp", "a like digit on a page"])
def test_noise_in_which_a_digit_could_hide_confirms_nothing(mark):
    one, other = near_misses.MARKS[mark](0)
    small = edits.recompress(one, 40).resize((one.width // 3, one.height // 3))
    assert not compare(encode(other, quality=60), encode(small, quality=85))


def test_a_blurred_spot_counts_where_nothing_else_differs():
    photo, box = edits.recompress(PHOTO, 90), (300, 200, 330, 230)
    edited = photo.copy()
    edited.paste(photo.filter(ImageFilter.GaussianBlur(1)).crop(box), box)
    assert not compare(encode(PHOTO, quality=90), encode(edited.resize((320, 240)), quality=75))


@pytest.mark.parametrize(
    ("copy", "draw"),
    [
        (near_misses.by_ffmpeg, near_misses.figure),
        *product(
            [near_misses.by_opencv, near_misses.in_linear_light],
            [near_misses.figure, near_misses.near_blank],
        ),
    ],
)
def test_copies_by_other_programs_are_duplicates(copy, draw):
    original = encode(draw(1, 3)[0], quality=90)
    assert compare(original, copy(original, np.random.default_rng(1)))


def test_a_jpeg_of_a_coarser_file_of_the_same_size_is_its_duplicate():
    original = encode(near_misses.near_blank(1, 3)[0], "WEBP", quality=77, method=0)
    assert compare(original, encode(Image.open(io.BytesIO(original)), quality=40)).residue == 0


@pytest.mark.parametrize(
    ("residues", "chosen"),
    [([], None), ([None, 9], 1), ([9, 3, 8], 1), ([3, 9, 3.2], None), ([9, 3.2, 3], None)],
)
def test_a_copy_that_passes_for_several_goes_with_the_clearly_closest_or_none(residues, chosen):
    found = closest(enumerate(each and SimpleNamespace(residue=each) for each in residues))
    assert (found and found[0]) == chosen


@pytest.mark.parametrize("turn", TURNS)
def test_every_turn_and_mirroring_is_found(turn):
    pixels = np.asarray(PHOTO)
    assert (turned(pixels, turn) == np.rot90(pixels[:, :: -1 if turn > 3 else 1], turn)).all()
    copy = edits.shrink(PHOTO, 200)
    assert compare(encode(Image.fromarray(turned(pixels, turn))), encode(copy)).turn == turn


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (9, 7)])
def test_tiny_pictures_are_compared_too(size):
    red, blue = (Image.new("RGB", size, colour) for colour in ("red", "blue"))
    assert compare(encode(red, "PNG"), encode(red.resize((1000, 10)), "BMP"))
    assert not compare(encode(red, "PNG"), encode(blue, "PNG"))


def test_every_frame_counts_with_its_time_and_under_one_turn():
    one, two, three = (scene(seed, (120, 90)) for seed in range(3))
    film = animation(one, two)
    assert compare(film, animation(ImageOps.mirror(one), ImageOps.mirror(two)))
    assert not compare(film, animation(one, ImageOps.mirror(two)))
    assert not compare(film, animation(one, three))
    assert not compare(film, animation(one, two, three))
    assert not compare(film, animation(one, two, duration=500))
    assert not compare(film, encode(one, "PNG"))


def test_what_there_is_no_time_to_confirm_is_no_duplicate():
    assert not compare(encode(PHOTO), encode(PHOTO, "PNG"), in_time=lambda: False)


def test_saving_a_jpeg_as_png_gives_it_no_merit():
    def merit(data):
        with open_media(io.BytesIO(data)) as media:
            return Original(media).traits(io.BytesIO(data))

    photo = PHOTO.crop((0, 0, 501, 333))
    sideways = encode(edits.recompress(photo, 30).rotate(90, expand=True), "PNG")
    files = encode(photo, "PNG"), encode(photo, quality=90), encode(photo, quality=30), sideways
    assert [*map(merit, files)] == sorted(map(merit, files), reverse=True)


@pytest.mark.parametrize("quality", [75, 90, 95])
def test_no_turn_makes_a_picture_richer(quality):
    pixels = np.asarray(edits.recompress(PHOTO, quality))
    assert len({richness(turned(pixels, turn)) for turn in TURNS}) == 1


def test_two_exports_of_one_master_are_duplicates_though_neither_was_made_from_the_other():
    rng = np.random.default_rng(0)
    pairs = [near_misses.two_exports(scene(seed, (320, 240)), rng) for seed in range(10)]
    assert sum(compare(*pair) is not None for pair in pairs) >= 8


@pytest.mark.parametrize("seed", range(5))
def test_the_noise_of_a_small_webp_hides_no_decimal_point(seed):
    one, other = near_misses.MARKS["a decimal point"](seed)
    small = other.resize((other.width // 3, other.height // 3), Image.Resampling.LANCZOS)
    assert not compare(encode(one, quality=85), encode(small, "WEBP", quality=80, method=0))
