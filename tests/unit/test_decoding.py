import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps, PngImagePlugin

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding import Limits, decode, openers, raster
from lookalike.vision.decoding import tiff as tiff_module
from lookalike.vision.thumbnails import make_thumbnail, open_thumbnail
from tests.pictures import FORMS, encode, scene, tiff, turned

# Softened, so that what a lossy codec changes is far less than what a mistake would.
SMALL = ImageOps.autocontrast(scene(1, (160, 120)).filter(ImageFilter.GaussianBlur(2)))
GREY = np.asarray(SMALL.convert("L"))

# Pillow's remarks on files that these tests break on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")


def read(data, **options):
    return decode(io.BytesIO(data), **options)


def refusal(data, **options):
    with pytest.raises(LookalikeError) as caught:
        read(data, **options)
    return caught.value


def difference(pixels, expected):
    """Mean difference in grey levels."""
    expected = np.asarray(expected)
    if expected.ndim == 2:
        expected = np.dstack([expected] * 3)
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_shows_its_picture(form):
    picture = read(FORMS[form](SMALL))
    assert (picture.width, picture.height, picture.box) == (160, 120, (0, 0, 160, 120))
    assert picture.pixels.dtype == np.uint8
    assert picture.pixels.flags.c_contiguous
    assert picture.pixels.flags.writeable
    assert difference(picture.pixels, GREY if form.endswith("grey") else SMALL) < 6


@pytest.mark.parametrize("form", FORMS)
def test_damage_to_any_form_raises_nothing_but_our_error(form):
    data = FORMS[form](scene(2, (48, 32)))
    rng = np.random.default_rng(0)
    for _ in range(12):
        broken = np.frombuffer(data, np.uint8).copy()
        broken[rng.integers(min(len(data), 600), size=3)] = rng.integers(256, size=3)
        try:
            outcome = read(broken.tobytes(), limits=Limits(pixels=100_000)).pixels.shape[2]
        except LookalikeError as error:
            outcome = error.code
        assert outcome in (3, "not_an_image", "damaged_image", "too_large")


@pytest.mark.parametrize("form", [name for name in FORMS if name != "jpeg-progressive"])
def test_a_file_that_lost_most_of_its_bytes_is_damaged(form):
    data = FORMS[form](SMALL)
    assert refusal(data[: len(data) // 4]).code == "damaged_image"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_and_a_box_is_upright(format, orientation):
    upright = SMALL.crop((0, 0, 96, 64))
    data = turned(upright, orientation, format, **({} if format == "TIFF" else {"quality": 90}))
    assert difference(read(data).pixels, upright) < 4
    part = read(data, box=(10, 5, 50, 30))
    assert (part.width, part.height, part.box) == (96, 64, (10, 5, 50, 30))
    assert difference(part.pixels, upright.crop((10, 5, 60, 35))) < 4


@pytest.mark.parametrize("format", ["PNG", "WEBP", "HEIF"])
def test_broken_exif_does_no_harm(format):
    assert difference(read(encode(SMALL, format, exif=b"Exif\0\0MM\0*junk")).pixels, SMALL) < 6


def test_broken_exif_in_an_avif_does_no_harm():
    exif = Image.Exif()
    exif[0x010F] = "A maker"
    data = encode(SMALL, "AVIF", exif=exif, speed=10)
    assert b"MM\0*" in data
    assert difference(read(data.replace(b"MM\0*", b"junk")).pixels, SMALL) < 6


def test_a_wrong_checksum_on_the_exif_of_a_png_does_no_harm():
    data = turned(SMALL, 1, "PNG").replace(b"MM\0*", b"junk")
    assert b"junk" in data
    assert difference(read(data).pixels, SMALL) == 0


def test_a_png_may_carry_megabytes_of_history():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    assert difference(read(encode(SMALL, "PNG", pnginfo=text)).pixels, SMALL) == 0


def test_a_broken_colour_profile_is_ignored():
    assert difference(read(encode(SMALL, "PNG", icc_profile=b"junk" * 50)).pixels, SMALL) == 0


def test_an_avif_is_cut_to_its_crop_box_before_it_is_turned():
    # Pillow writes no crop box, so a profile of the same length holds its place.
    data = turned(SMALL, 6, "AVIF", icc_profile=b"x" * 28, quality=90, speed=10)
    aperture = b"clap" + struct.pack(">8i", 40, 1, 80, 1, -20, 1, 10, 1)
    data = bytearray(data.replace(b"colrprof" + b"x" * 28, aperture))
    first = data.index(b"ipma") + 15
    for at in range(first, first + data[first - 1]):
        data[at] |= 0x80  # A crop box must be marked essential.
    picture = read(bytes(data))
    assert (picture.width, picture.height) == (80, 40)
    assert difference(picture.pixels, SMALL.crop((30, 20, 110, 60))) < 4


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (12, 13, (234, 51, 35), (255, 0, 0)),  # sRGB's red in Display P3.
        (9, 16, (108, 108, 108), (117, 117, 117)),  # An 18% grey card in PQ,
        (9, 18, (97, 97, 97), (101, 101, 101)),  # and in HLG.
    ],
)
def test_wide_and_hdr_colour_spaces_become_srgb(primaries, transfer, stored, shown):
    data = encode(
        Image.new("RGB", (64, 64), stored),
        "HEIF",
        quality=-1,
        chroma=444,
        matrix_coefficients=0,
        color_primaries=primaries,
        transfer_characteristics=transfer,
    )
    assert np.abs(read(data).pixels[0, 0].astype(int) - shown).max() < 12


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("u2", 291, 694), ("u2", 30_000, 30_400), ("i2", -900, 900), ("f4", -1, 1), ("f8", 0, 1e6)],
)
def test_a_narrow_or_odd_range_is_stretched(dtype, black, white):
    ramp = np.tile(np.arange(256), (4, 1))
    data = tiff((black + ramp / 255 * (white - black)).astype(dtype), photometric="minisblack")
    assert difference(read(data).pixels, ramp) < 1
    assert difference(read(data, box=(0, 0, 50, 4)).pixels, ramp[:, :50]) < 1


def test_a_16_bit_photo_keeps_its_tones():
    dull = GREY // 2 + 40
    assert difference(read(tiff(dull.astype(np.uint16) * 257)).pixels, dull) == 0


def test_missing_float_samples_do_not_set_the_range():
    samples = GREY.astype(np.float32) / 255
    samples[0, :3] = np.nan, np.inf, -3.4e38
    assert difference(read(tiff(samples)).pixels[1:], GREY[1:]) == 0


@pytest.mark.parametrize(("value", "shown"), [(0, 0), (1, 255), (np.nan, 0), (-5, 0), (1e9, 255)])
def test_flat_float_pictures_decode(value, shown):
    assert (read(tiff(np.full((5, 5), value, np.float32))).pixels == shown).all()


def test_16_bit_samples_that_count_from_white_are_not_negative():
    data = tiff(65535 - GREY.astype(np.uint16) * 257, photometric="miniswhite")
    assert difference(read(data).pixels, GREY) == 0


def test_colour_stored_in_planes_is_read_upright():
    planes = np.moveaxis(np.asarray(SMALL, np.float32)[::-1], -1, 0)
    data = tiff(planes, photometric="rgb", planarconfig="separate", extratags=[(274, 3, 1, 4)])
    assert difference(read(data).pixels, SMALL) == 0


def logo(left, right, hidden=(0, 0, 0), size=200):
    image = Image.new("RGBA", (size, size), (*hidden, 0))
    draw = ImageDraw.Draw(image)
    draw.ellipse(np.multiply((0.1, 0.3, 0.4, 0.7), size).tolist(), fill=left)
    draw.ellipse(np.multiply((0.6, 0.3, 0.9, 0.7), size).tolist(), fill=right)
    return image


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("colours", [("black", "black"), ("white", "white"), ("black", "white")])
def test_a_black_or_white_logo_stays_visible(mode, colours):
    grey = read(encode(logo(*colours).convert(mode), "PNG")).in_grey().pixels.astype(int)
    assert min(abs(grey[100, x] - grey[0, 0]) for x in (50, 150)) > 120


def test_hidden_colours_do_not_count_even_after_shrinking():
    first, second = (
        read(encode(logo("red", "blue", hidden, 1300), "TIFF")).pixels
        for hidden in [(0, 0, 0), (0, 255, 0)]
    )
    assert np.array_equal(first, second)
    assert (first[0, 0] == 255).all()


def test_a_box_has_the_background_of_the_whole_picture():
    data = encode(logo("black", "white"), "PNG")
    assert np.array_equal(read(data, box=(0, 0, 90, 200)).pixels, read(data).pixels[:, :90])


def test_16_bit_transparency_is_flattened():
    samples = np.asarray(logo("black", "red", (0, 255, 0)), np.uint16) * 257
    pixels = read(bytes(imagecodecs.png_encode(samples))).pixels
    assert pixels[100, [0, 50, 150]].tolist() == [[255, 255, 255], [0, 0, 0], [255, 0, 0]]
    keyed = encode(Image.fromarray(samples[..., 0] // 2), "PNG", transparency=0)
    assert read(keyed).pixels[100, [0, 150], 0].tolist() == [255, 127]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_but_not_its_bulk(mode, options):
    image = scene(3).convert(mode)
    data = encode(image, **options)
    for lost in (1, 2, 300):
        assert difference(read(data[:-lost]).pixels, image.convert("RGB")) < 6
    error = refusal(data[: len(data) // 10])
    assert error.code == "damaged_image"
    assert "cut short" in error.message


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((1, 1), (1, 1)),
        ((10_000, 40), (4, 1024)),
        ((1, 9_000), (1024, 1)),
        ((1500, 900), (614, 1024)),
    ],
)
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_icons_and_strips_shrink_but_never_grow(size, shape, format):
    picture = read(encode(Image.new("RGB", size, "teal"), format))
    assert picture.pixels.shape[:2] == shape
    assert (picture.width, picture.height) == size
    preview = open_thumbnail(make_thumbnail(picture), *size)
    assert preview.side == min(384, picture.side)
    assert preview.box == picture.box
    assert np.abs(preview.pixels.astype(int) - (0, 128, 128)).max() < 4


def test_a_box_is_cut_from_the_full_resolution_jpeg():
    image = scene(4, (4000, 1000))
    data = encode(image, quality=95)
    assert read(data).pixels.shape[:2] == (250, 1000)
    assert (
        difference(read(data, box=(3000, 100, 800, 600)).pixels, image.crop((3000, 100, 3800, 700)))
        < 2
    )
    half = read(data, box=(1000, 0, 2000, 1000)).pixels
    assert difference(half, image.crop((1000, 0, 3000, 1000)).reduce(2)) < 2


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(-50, 159), st.integers(-50, 119), st.integers(51, 300), st.integers(51, 300))
def test_a_box_is_clipped_to_the_picture(x, y, width, height):
    picture = read(turned(SMALL, 7, "TIFF"), box=(x, y, width, height))
    left, top, columns, rows = picture.box
    expected = np.asarray(SMALL)[max(y, 0) : y + height, max(x, 0) : x + width]
    assert np.array_equal(picture.pixels, expected)
    assert (left, top, rows, columns) == (max(x, 0), max(y, 0), *expected.shape[:2])


@pytest.mark.parametrize(
    "box", [(0, 0, 0, 9), (9, 9, -5, 5), (160, 0, 9, 9), (0.1, 0.1, 0.2, 0.2), (np.nan, 0, 9, 9)]
)
def test_a_box_with_no_pixels_is_invalid(box):
    assert refusal(encode(SMALL), box=box).code == "invalid_box"


@pytest.mark.parametrize("form", ["png-transparent", "tiff", "webp-transparent", "avif-turned"])
def test_the_path_of_huge_pictures_gives_the_same_pixels(form, monkeypatch):
    data = FORMS[form](scene(5, (1200, 200)))
    usual = read(data).pixels
    monkeypatch.setattr(raster, "_BAND_PIXELS", 20_000)
    monkeypatch.setattr(openers, "HUGE_PIXELS", 1)
    monkeypatch.setattr(tiff_module, "HUGE_PIXELS", 1)
    assert difference(read(data).pixels, usual) < 1.5


@pytest.mark.parametrize("form", FORMS)
def test_the_pixel_limit_holds_in_every_form(form):
    error = refusal(FORMS[form](scene(2, (64, 64))), limits=Limits(pixels=4_000))
    assert error.code == "too_large"
    assert "4,000" in error.message


def test_the_pixel_limit_is_checked_from_the_header_alone():
    png = bytearray(encode(SMALL, "PNG"))
    png[16:24] = struct.pack(">II", 50_000, 50_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    gif = bytearray(encode(SMALL, "GIF"))
    gif[6:10] = struct.pack("<HH", 50_000, 50_000)
    assert [refusal(bytes(data)).code for data in (png, gif)] == ["too_large"] * 2


@pytest.mark.parametrize("size", [(1, 150_000_000), (150_000_000, 1)])
def test_the_longer_side_is_limited_before_any_pixel_is_decoded(size):
    png = bytearray(encode(SMALL.convert("L"), "PNG"))
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    error = refusal(bytes(png))
    assert error.code == "too_large"
    assert "500,000 on the longer side" in error.message


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"", "empty_file", "empty"),
        (b"BMW price list for the year", "not_an_image", "not a picture"),
        (b"<!DOCTYPE html>", "not_an_image", "web page"),
        (b"\0\0\0\x18ftypmp42", "damaged_image", "MP4"),
        (encode(Image.new("L", (4, 4)), "EPS"), "not_an_image", "EPS"),
        (b"\xff\xd8\xff\xe0", "damaged_image", "JPEG"),
    ],
)
def test_a_refusal_names_its_cause(data, code, cause):
    error = refusal(data)
    assert error.code == code
    assert cause in error.message
