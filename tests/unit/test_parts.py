"""Files of several pages or frames, and which of those become parts."""

import io
from itertools import islice

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails, Part
from lookalike.vision.decoding import Limits, open_media
from tests.media import CODECS, several, video
from tests.pictures import encode, scene

SCENES = [scene(seed, (160, 120)) for seed in range(4)]


def parts_of(media):
    first = media.still()
    return [first, *(still for still, begins in media.walk(first, first.offset) if begins)]


def shown(still):
    """Which of the scenes a still shows."""
    pixels = np.asarray(Image.fromarray(still.picture().pixels).resize((160, 120)), int)
    return int(np.argmin([np.abs(pixels - np.asarray(each)).mean() for each in SCENES]))


@pytest.mark.parametrize("format", ["TIFF", "HEIF"])
def test_every_page_is_a_part_with_its_own_size(format):
    pages = [SCENES[0], SCENES[1].resize((320, 240)), SCENES[2].convert("CMYK"), SCENES[3]]
    with open_media(io.BytesIO(several(pages, format))) as media:
        assert media.details.pages == 4
        found = [(still.page, still.size, shown(still)) for still in parts_of(media)]
        assert found == [(n + 1, page.size, n) for n, page in enumerate(pages)]
        assert shown(media.still(Part(page=3))) == 2
        with pytest.raises(LookalikeError, match="ends at page 4"):
            media.still(Part(page=5))


def test_pages_may_differ_in_depth_and_orientation_and_a_thumbnail_is_no_page():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.asarray(SCENES[0]), compression="lzw")
        writer.write(np.asarray(SCENES[0].resize((40, 30))), subfiletype=1)
        writer.write(np.asarray(SCENES[1], np.float32) / 255, photometric="rgb")
        writer.write(np.rot90(SCENES[2]), extratags=[(274, 3, 1, 6)], compression="lzw")
        writer.write(np.asarray(SCENES[3]))
    with open_media(file) as media:
        stills = list(media.stills())
        assert [still.size for still in stills] == [(160, 120)] * 4
        assert [shown(still) for still in (*stills, *stills[::-1])] == [0, 1, 2, 3, 3, 2, 1, 0]


def test_a_picture_is_one_part_with_no_position():
    with open_media(io.BytesIO(encode(SCENES[0], "TIFF"))) as media:
        assert [(still.page, still.seconds) for still in parts_of(media)] == [(None, None)]
        assert media.details == FileDetails()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_still_is_given_at_full_resolution_after_a_smaller_view(format):
    with open_media(io.BytesIO(encode(scene(1, (2100, 300)), format))) as media:
        still = media.still()
        assert still.picture(side=100).side == 100
        assert still.picture(side=None).pixels.shape == (300, 2100, 3)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_each_shot_of_an_animation_is_a_part_and_its_other_frames_are_not(format):
    frames = []
    for number in (0, 1, 2):
        for step in range(3):
            frames.append(SCENES[number].copy())
            ImageDraw.Draw(frames[-1]).rectangle((20 * step, 0, 20 * step + 12, 12), "white")
    with open_media(io.BytesIO(several(frames, format, duration=100, speed=10))) as media:
        assert media.details.seconds == 0.9
        assert [still.seconds for still in media.stills()] == [n / 10 for n in range(9)]
        assert [(s.seconds, shown(s)) for s in parts_of(media)] == [(0, 0), (0.3, 1), (0.6, 2)]
        assert media.still(Part(seconds=0.55)).seconds == 0.5


def test_an_animation_that_breaks_off_is_read_as_far_as_it_goes():
    data = several(SCENES, "GIF")
    with open_media(io.BytesIO(data[: len(data) * 2 // 3])) as media:
        assert [shown(still) for still in parts_of(media)] == [0, 1]


def test_blank_frames_are_no_parts_unless_there_is_nothing_else():
    black, white = Image.new("RGB", (160, 120)), Image.new("RGB", (160, 120), "white")
    with open_media(io.BytesIO(several([black, SCENES[1], white, SCENES[2]], "GIF"))) as media:
        assert [shown(still) for still in parts_of(media)] == [1, 2]
    with open_media(io.BytesIO(several([black, white], "GIF"))) as media:
        assert [still.seconds for still in parts_of(media)] == [0]


def test_a_pdf_has_the_size_of_a_scan_and_a_poster_is_drawn_smaller():
    with open_media(io.BytesIO(several(SCENES, "PDF", resolution=75))) as media:
        assert (media.format, media.details.pages, media.holds_more) == ("PDF", 4, True)
        found = [(still.page, still.size, shown(still)) for still in parts_of(media)]
        assert found == [(number + 1, (640, 480), number) for number in range(4)]
    with open_media(io.BytesIO(several(SCENES, "PDF", resolution=1))) as media:
        assert media.still().size == (8192, 6144)
        assert media.still().picture().side == 1024


def cuts(seconds=1.6, rate=25):
    """Each scene in turn, with a small thing that moves across it."""
    for picture in SCENES:
        for step in range(round(seconds * rate)):
            frame = picture.copy()
            ImageDraw.Draw(frame).rectangle((3 * step, 50, 3 * step + 12, 62), "white")
            yield frame


@pytest.mark.parametrize("format", CODECS)
def test_each_shot_of_a_video_is_a_part_and_any_second_can_be_sought(format):
    with open_media(io.BytesIO(video(cuts(), format))) as media:
        assert media.details.seconds == pytest.approx(6.4, abs=0.25)
        parts = parts_of(media)
        assert [shown(still) for still in parts] == [0, 1, 2, 3]
        assert [still.seconds for still in parts] == pytest.approx([0, 1.6, 3.2, 4.8], abs=0.21)
        frames = [still.seconds for still in media.stills()]
        assert len(frames) == 160
        for number in (159, 0, 77, 31, 120):
            still = media.still(Part(seconds=frames[number] + 0.01 * (number < 159)))
            assert (still.seconds, shown(still)) == (frames[number], number // 40)


@pytest.mark.parametrize("format", ["mp4", "mpegts", "GIF"])
@pytest.mark.parametrize("steps", [1, 7])
def test_a_walk_that_is_broken_off_again_and_again_finds_the_same_parts(format, steps):
    frames = list(cuts(0.8, 25 if format in CODECS else 5))
    data = video(frames, format) if format in CODECS else several(frames, format)
    with open_media(io.BytesIO(data)) as media:
        expected = [still.seconds for still in parts_of(media)]
        found, reached = expected[:1], expected[0]
        while turn := list(
            islice(media.walk(media.still(Part(seconds=found[-1])), reached), steps)
        ):
            found += [still.seconds for still, begins in turn if begins]
            reached = turn[-1][0].seconds
    assert found == expected
    assert len(found) == 4


def test_a_pan_gets_a_part_for_each_new_view_and_a_shake_hardly_any():
    wide, rng = scene(7, (800, 130)), np.random.default_rng(0)
    pan = (wide.crop((2 * step, 0, 2 * step + 160, 120)) for step in range(300))
    shake = (wide.crop((x, y, x + 160, y + 120)) for x, y in rng.integers(0, 8, (150, 2)))
    with open_media(io.BytesIO(video(pan))) as media:
        gaps = np.diff([still.seconds for still in parts_of(media)] + [12]) * 50
        assert 80 <= gaps[:-1].min() <= gaps.max() < 120
    with open_media(io.BytesIO(video(shake))) as media:
        assert len(parts_of(media)) <= 2


def test_slides_on_one_template_are_parts_of_their_own():
    slides = [Image.new("RGB", (160, 120), "white") for _ in range(3)]
    for number, slide in enumerate(slides):
        ImageDraw.Draw(slide).text((20, 40), f"{number * 3}{'ABC'[number] * 9}", "black")
    with open_media(io.BytesIO(video(slide for slide in slides for _ in range(50)))) as media:
        assert [still.seconds for still in parts_of(media)] == pytest.approx([0, 2, 4], abs=0.45)


def test_an_avi_keeps_the_frames_that_it_stores_out_of_order(monkeypatch):
    monkeypatch.setitem(CODECS, "avi", "libx264")
    with open_media(io.BytesIO(video(cuts(1), "avi"))) as media:
        assert len(list(media.stills())) >= 97  # The first few share one time.
        assert [shown(still) for still in parts_of(media)] == [0, 1, 2, 3]


def test_a_phone_held_upright_gives_upright_frames():
    sideways = SCENES[0].transpose(Image.Transpose.ROTATE_90)
    with open_media(io.BytesIO(video([sideways] * 3, turn=-90))) as media:
        pixels = media.still().picture().pixels
    assert np.abs(pixels - np.asarray(SCENES[0], int)).mean() < 25


def test_a_recording_that_states_no_length_and_breaks_off_is_read_as_far_as_it_goes():
    data = video(cuts(), "matroska", live="1")
    with open_media(io.BytesIO(data[: len(data) * 2 // 3])) as media:
        assert 3.2 < media.details.seconds < 4.9
        assert [shown(still) for still in parts_of(media)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("details", "parts", "words"),
    [
        (FileDetails(pages=10_001), 1, "10,001 pages, and the limit is 10,000"),
        (FileDetails(seconds=30_000), 1, "30,000 s, and the limit is 21,600 s"),
        (FileDetails(seconds=9), 10_001, "10,001 shots, and the limit is 10,000"),
    ],
)
def test_a_file_that_is_too_long_is_refused_with_the_limit(details, parts, words):
    with pytest.raises(LookalikeError, match=words):
        Limits().check_length(details, parts)
