"""Files of several pages or frames, and which of those become parts."""

import io
from itertools import islice

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from lookalike.api.errors import LookalikeError
from lookalike.api.regions import regions_of
from lookalike.schemas import FileDetails, Part
from lookalike.storage.documents import Contents, PartRecord, Upload
from lookalike.vision.decoding import Limits, open_media
from lookalike.vision.decoding.shots import Seen
from lookalike.vision.moments import Timeline, View, find_moment
from lookalike.vision.picture import Picture
from lookalike_workers.files.extracts import _with_regions
from tests.media import CODECS, several, video, walker
from tests.pictures import encode, scene
from tests.shots import SCENES, cuts, parts_of, shown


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
        assert media.notes == []


def test_an_animation_that_breaks_off_is_read_as_far_as_it_goes():
    data = several(SCENES, "GIF")
    with open_media(io.BytesIO(data[: len(data) * 2 // 3])) as media:
        assert [shown(still) for still in parts_of(media)] == [0, 1]
        assert media.notes == ["Nothing could be read after frame 2."]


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
        assert media.notes == []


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


def test_the_end_of_a_quick_pan_is_a_part():
    wide = scene(7, (400, 120))
    pan = (wide.crop((12 * step, 0, 12 * step + 160, 120)) for step in range(18))
    with open_media(io.BytesIO(video(pan, rate=10))) as media:
        assert [still.seconds for still in parts_of(media)] == pytest.approx([0, 1.6], abs=0.15)


def visit(seconds):
    """A fixed camera. A small thing is always in motion, and a larger one passes in second 4."""
    frames = walker(SCENES[0], Image.new("RGB", (12, 12), "white"), 20) * (seconds // 2)
    frames[40:50] = walker(SCENES[0], SCENES[1].resize((50, 50)), 10)
    return video(frames, rate=10)


@pytest.mark.parametrize("seconds", [8, 40])
def test_what_happens_in_a_long_shot_is_a_part_and_its_length_adds_none(seconds):
    with open_media(io.BytesIO(visit(seconds))) as media:
        assert [still.seconds for still in parts_of(media)] == pytest.approx([0, 4.2], abs=0.3)


def test_what_happens_in_a_shot_never_takes_a_file_past_the_limit_on_parts():
    with open_media(io.BytesIO(visit(8)), Limits(parts=2)) as media:
        assert not any(begins for _, begins in media.walk(media.still(), 0, Seen([0])))


def test_a_walk_meets_the_parts_that_an_earlier_release_made_and_adds_to_them():
    with open_media(io.BytesIO(visit(8))) as media:
        old = [still.seconds for still, _ in media.walk(media.still(), 0)][-5]
        seen = Seen([0, old])
        found = [still.seconds for still, begins in media.walk(media.still(), 0, seen) if begins]
    assert (found[-1], seen.seconds) == (old, [0, *found])
    parts = [PartRecord(160, 120, seconds=each) for each in (0, old, found[0])]
    upload = Upload(number=1, sent=1, job="", sha256="", bytes=1, parts=parts)
    assert [upload.find_part(Part(seconds=each)) for each in (1, 5, old)] == [0, 2, 1]


def test_a_timeline_keeps_only_changes_and_places_a_frame_of_a_film_with_few():
    frames = walker(SCENES[0], SCENES[1].resize((20, 20)), 20)
    timeline = Timeline()
    with open_media(io.BytesIO(video(frames + frames[-1:] * 20, rate=1))) as media:
        for still, _ in media.walk(media.still(), 0):
            timeline.add(still.small.cells, still.seconds)
    stored = [Timeline.load(timeline.dump())]
    assert len(stored[0].frames) < 25

    def place(picture):
        return find_moment(stored, [View.whole(Picture.from_pixels(np.asarray(picture)))], 1)

    assert [place(frames[second]).seconds for second in (6, 7, 13)] == [6, 7, 13]
    assert place(frames[1]).seconds is place(SCENES[2]).seconds is None


@pytest.mark.parametrize(
    ("size", "details", "count"),
    [
        ((4032, 3024), {}, 0),
        ((1080, 2640), {}, 0),
        ((728, 90), {}, 0),
        ((12_000, 9000), {"make": "Phone"}, 0),
        ((3840, 1080), {"seconds": 5}, 0),
        ((720, 16_000), {}, 44),
        ((9000, 1000), {"make": "Phone"}, 17),
        ((3000, 1000), {}, 27),
        ((12_000, 9000), {}, 35),
        ((500_000, 3), {}, range(90, 101)),
    ],
)
def test_only_a_long_or_a_very_large_picture_has_regions_and_they_cover_it(size, details, count):
    regions = np.array(regions_of(*size, FileDetails(**details))).reshape(-1, 4)
    assert len(regions) in (count if isinstance(count, range) else [count])
    for axis in (0, 1) if count else ():
        starts, length = np.unique(regions[:, axis]), regions[0, axis + 2]
        assert (starts[0], starts[-1] + length) == (0, size[axis])
        assert np.all(np.diff(starts) <= length / 2 + 1)


@pytest.mark.parametrize(("limit", "each"), [(10_000, 19), (30, 9), (5, 0)])
def test_tall_pages_share_the_room_that_the_limit_on_parts_leaves(limit, each):
    pages = tuple(PartRecord(800, 8000, page) for page in (1, 2, 3))
    parts = _with_regions(Contents(file_format="PDF", details=FileDetails(), parts=pages), limit)
    assert (parts[:3], len(parts)) == (pages, 3 + 3 * each)
    upload = Upload(number=1, sent=1, job="", sha256="", bytes=1, parts=parts)
    upload = upload.but(details=FileDetails(pages=3))
    assert upload.find_part(Part(page=2)) == 1
    assert upload.find_part(parts[-1].position) == len(parts) - 1


@pytest.mark.parametrize("format", ["PDF", "TIFF"])
def test_a_region_is_cut_from_its_own_page(format):
    pages = [Image.new("RGB", (160, 1200), "white") for _ in range(2)]
    for number, page in enumerate(pages):
        page.paste(SCENES[number], (0, 600))
    with open_media(io.BytesIO(several(pages, format, resolution=300))) as media:
        stills = [media.still(Part(page=n, region=(0, 600, 160, 120))) for n in (1, 2, 2, 1)]
        assert [shown(still) for still in stills] == [0, 1, 1, 0]
        assert (stills[0].picture().box[1], stills[0].indexed().box[1]) == (600, 0)


def test_slides_on_one_template_are_parts_of_their_own():
    slides = [Image.new("RGB", (160, 120), "white") for _ in range(3)]
    for number, slide in enumerate(slides):
        ImageDraw.Draw(slide).text((20, 40), f"{number * 3}{'ABC'[number] * 9}", "black")
    with open_media(io.BytesIO(video(slide for slide in slides for _ in range(50)))) as media:
        assert [still.seconds for still in parts_of(media)] == pytest.approx([0, 2, 4], abs=0.45)


def test_a_tiff_that_breaks_off_between_pages_says_so():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for picture in SCENES:
            writer.write(np.asarray(picture), metadata=None)
    file.seek(0)
    with open_media(
        io.BytesIO(file.getvalue()[: tifffile.TiffFile(file).pages[2].offset])
    ) as media:
        assert [shown(still) for still in parts_of(media)] == [0, 1]
        assert media.notes == ["Nothing could be read after page 2."]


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
