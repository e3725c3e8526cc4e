"""Videos as they come: turned, interlaced, joined or damaged."""

import io
import re
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from lookalike import LookalikeError
from lookalike.schemas import Part
from lookalike.vision.decoding import decode, open_media
from tests.media import CODECS, remuxed, video
from tests.shots import SCENES, cuts, parts_of, shown


def test_an_avi_keeps_the_frames_that_it_stores_out_of_order(monkeypatch):
    monkeypatch.setitem(CODECS, "avi", "libx264")
    with open_media(io.BytesIO(video(cuts(1), "avi"))) as media:
        assert len(list(media.stills())) >= 97  # The first few share one time.
        assert [shown(still) for still in parts_of(media)] == [0, 1, 2, 3]


def difference(still, expected):
    return np.abs(still.picture().pixels - np.asarray(expected, int)).mean()


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turn", [0, 90, 180, -90])
def test_frames_are_turned_and_mirrored_as_a_player_shows_them(turn, mirror):
    stored = (ImageOps.mirror(SCENES[0]) if mirror else SCENES[0]).rotate(-turn, expand=True)
    data = video([stored] * 3, turn=turn, mirror=mirror, coding={"qp": "4"})
    with open_media(io.BytesIO(data)) as media:
        assert media.still().size == (160, 120)
        assert difference(media.still(), SCENES[0]) < 12


def test_an_interlaced_frame_is_not_combed():
    woven = np.zeros((120, 160, 3), np.uint8)
    woven[0::2, 20:60] = woven[1::2, 100:140] = 255  # A bar that has moved between the fields.
    data = video([Image.fromarray(woven)] * 3, "mpegts", coding={"x264-params": "tff=1", "qp": "4"})
    with open_media(io.BytesIO(data)) as media:
        for side in (None, 40):
            pixels = media.still().picture(side=side).pixels
            assert np.ptp(pixels, axis=0).max() < 32
            assert pixels[0, pixels.shape[1] // 4].min() > 220


def planes(matrix):
    """A frame of one brown, with the planes that the definition of a colour matrix gives it."""
    r, g, b = rgb = np.array([170, 120, 90]) / 255
    if matrix == "ycgco":
        values = (r + 2 * g + b) / 4, (2 * g - r - b) / 4, (r - b) / 2
    elif matrix == "ictcp":
        cones = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
        mix = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
        values = mix @ (cones @ rgb**2.2) ** (1 / 2.2)
    elif matrix == "bt2020c":
        y = (np.array([0.2627, 0.678, 0.0593]) @ rgb**2.2) ** (1 / 2.2)
        values = y, (b - y) / 1.9404, (r - y) / 0.9936
    else:
        y = np.array([0.299, 0.587, 0.114]) @ rgb
        values = y, (b - y) / 1.772, (r - y) / 1.402
    levels = np.array(values) * (219, 224, 224) + (16.5, 128.5, 128.5)
    samples = np.repeat(levels.astype(np.uint8), [64 * 48, 32 * 24, 32 * 24])
    return av.VideoFrame.from_ndarray(samples.reshape(-1, 64), "yuv420p")


@pytest.mark.parametrize("interlaced", ["0", "ildct"])
@pytest.mark.parametrize(
    ("matrix", "number"), [("ycgco", 8), ("bt2020c", 10), ("ictcp", 14), ("reserved", 3)]
)
def test_a_rare_colour_matrix_gives_its_colours(matrix, number, interlaced):
    data = video([planes(matrix)] * 9, "mpeg", coding={"flags": interlaced})
    data = remuxed(data, "mpeg", f"mpeg2_metadata=matrix_coefficients={number}")
    with av.open(io.BytesIO(data), format="mpeg") as plain:
        assert next(plain.decode()).colorspace == number
    with open_media(io.BytesIO(data)) as media:
        still = media.still()
        assert np.array_equal(still.picture().pixels, still.picture().pixels)
        assert difference(still, (170, 120, 90)) < 7


@pytest.mark.parametrize("format", [format for format in CODECS if format != "avi"])
def test_a_clock_that_starts_late_adds_nothing_to_the_length(format):
    with open_media(io.BytesIO(video(cuts(0.6), format, start=7 * 3600))) as media:
        assert media.details.seconds == pytest.approx(2.4, abs=0.25)
        assert [shown(still) for still in parts_of(media)] == [0, 1, 2, 3]
        assert media.notes == []


def recording(number, seconds, format="mpegts", **options):
    return video(
        islice(cuts(seconds), number * seconds * 25, (number + 1) * seconds * 25), format, **options
    )


@pytest.mark.parametrize(
    ("format", "lengths", "second"),
    [
        ("mpegts", (2, 2, 2), {}),
        ("mpegts", (1, 12, 1), {}),
        ("mpegts", (12, 1, 1), {}),
        ("mpegts", (2, 2, 2), {"start": 9 * 3600}),
        ("mpegts", (2, 2, 2), {"mpegts_start_pid": "300"}),
        ("mpeg", (2, 2, 2), {}),
    ],
)
def test_recordings_that_were_joined_follow_each_other(format, lengths, second):
    options = [{}, second, {}]
    data = b"".join(recording(n, lengths[n], format, **options[n]) for n in range(3))
    with open_media(io.BytesIO(data)) as media:
        assert media.details.seconds == pytest.approx(sum(lengths), abs=0.25)
        parts = [(still.seconds, shown(still)) for still in parts_of(media)]
        firsts = [next(seconds for seconds, scene in parts if scene == n) for n in range(3)]
        assert firsts == pytest.approx(np.cumsum([0, *lengths[:2]]), abs=0.3)
        for seconds, number in parts:
            still = media.still(Part(seconds=seconds))
            assert (still.seconds, shown(still)) == (seconds, number)
        assert media.notes == []


@pytest.mark.parametrize("format", ["matroska", "webm", "mp4", "flv", "avi"])
def test_half_of_a_video_is_read_and_the_rest_is_named(format):
    data = video(cuts(), format)
    if format == "mp4":  # With its index in front, as files for the web have it.
        data = remuxed(data, format, movflags="faststart")
    with open_media(io.BytesIO(data[: len(data) // 2])) as media:
        parts = parts_of(media)
        (note,) = media.notes
        end = int(re.fullmatch(r"Nothing could be read from (\d) s to 6 s\.", note)[1])
        last = list(media.stills())[-1]
        assert 1 <= end == pytest.approx(last.seconds, abs=0.7)
        assert {shown(still) for still in parts} == set(range(shown(last) + 1))


@pytest.mark.parametrize("format", ["matroska", "mp4", "mpegts"])
def test_a_hole_in_a_video_is_named(format):
    data = np.frombuffer(video(cuts(2), format), np.uint8).copy()
    start, end = len(data) * 3 // 10, len(data) * 6 // 10
    data[start:end] = 0
    if format == "mpegts":
        data = np.insert(data, end, np.zeros(188 * 2000, np.uint8))  # More than it skips at once.
    with open_media(io.BytesIO(data)) as media:
        assert {0, 3} <= {shown(still) for still in parts_of(media)}
        (note,) = media.notes
        assert re.fullmatch(r"Nothing could be read from [23] s to [456] s\.", note)


@pytest.mark.parametrize("format", ["mp4", "matroska"])
def test_a_frame_that_is_held_and_sound_that_goes_on_are_no_losses(format):
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        pictures = container.add_stream(
            "libx264", 25, {"x264-params": "b-adapt=0:scenecut=0"}, width=160, height=120
        )
        noise = container.add_stream("aac", 8000)
        for number, picture in enumerate(cuts(0.4)):
            frame = av.VideoFrame.from_image(picture)
            frame.pts = number + 100 * (number // 10)
            container.mux(pictures.encode(frame))
        samples = np.random.default_rng(0).random((1, 8000 * 20), np.float32)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(pictures.encode() + noise.encode(frame) + noise.encode())
    with open_media(file) as media:
        assert {shown(still) for still in parts_of(media)} == {0, 1, 2, 3}
        assert media.notes == []


def test_a_joined_recording_in_another_codec_is_named(monkeypatch):
    first = recording(0, 2)
    monkeypatch.setitem(CODECS, "mpegts", "mpeg2video")
    with open_media(io.BytesIO(first + recording(1, 3))) as media:
        assert shown(parts_of(media)[0]) == 0
        assert media.notes == ["Nothing could be read from 2 s to 5 s."]


def test_a_clock_that_starts_again_where_it_cannot_be_mended_is_named():
    data = recording(0, 3, "matroska", live="1") + recording(1, 2, "matroska", live="1")
    with open_media(io.BytesIO(data)) as media:
        assert {shown(still) for still in parts_of(media)} == {0}
        assert "starts again" in media.notes[0]


def test_a_recording_that_states_no_length_and_breaks_off_is_read_as_far_as_it_goes():
    data = video(cuts(), "matroska", live="1")
    with open_media(io.BytesIO(data[: len(data) * 2 // 3])) as media:
        assert 3.2 < media.details.seconds < 4.9
        assert [shown(still) for still in parts_of(media)] == [0, 1, 2]


def test_a_video_that_cannot_be_opened_is_refused_in_plain_words():
    cut_off = io.BytesIO(video(cuts(1), "mp4")[:2000])
    with pytest.raises(LookalikeError, match="MP4 file is damaged") as caught:
        decode(cut_off)
    assert "Errno" not in caught.value.message
