"""Raw files and the rarer formats, and what files say about their camera."""

import io
from datetime import datetime

import av
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from psd_tools import PSDImage

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.vision.decoding import Limits, decode, open_media
from tests.media import dng, several, video
from tests.pictures import encode, scene, tiff, turned

PICTURE = ImageOps.autocontrast(scene(1, (160, 120)).filter(ImageFilter.GaussianBlur(2)))
OTHER = ImageOps.invert(PICTURE)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")


def psd(picture):
    file = io.BytesIO()
    PSDImage.frompil(picture).save(file)
    return file.getvalue()


FORMS = {
    "JXL": lambda picture: bytes(imagecodecs.jpegxl_encode(np.asarray(picture), effort=1)),
    "JXL-16-bit": lambda picture: bytes(
        imagecodecs.jpegxl_encode(np.asarray(picture, np.uint16) * 257, effort=1, usecontainer=True)
    ),
    "JXL-12-bit-with-alpha": lambda picture: bytes(
        imagecodecs.jpegxl_encode(
            np.asarray(picture.convert("RGBA"), np.uint16) * 16, effort=1, bitspersample=12
        )
    ),
    "JXL-from-a-jpeg": lambda picture: bytes(imagecodecs.jpegxl_encode_jpeg(encode(picture))),
    "JPEG2000": lambda picture: encode(picture, "JPEG2000"),
    "JPEG2000-bare": lambda picture: encode(picture, "JPEG2000", no_jp2=True),
    "PSD": psd,
    "RAW": dng,
    "PDF": lambda picture: encode(picture, "PDF", resolution=300),
    "MP4": lambda picture: video([picture] * 3),
    "MKV": lambda picture: video([picture] * 3, "webm"),
}


def difference(picture, expected):
    return np.abs(
        picture.pixels - np.asarray(expected.resize(picture.pixels.shape[1::-1]), int)
    ).mean()


def details(data):
    with open_media(io.BytesIO(data)) as media:
        return media.details


@pytest.mark.parametrize("form", FORMS)
def test_every_form_shows_its_picture_and_keeps_to_the_pixel_limit(form):
    data = FORMS[form](PICTURE)
    picture = decode(io.BytesIO(data))
    assert (picture.format, picture.width, picture.height) == (form.split("-")[0], 160, 120)
    assert difference(picture, PICTURE) < 12
    with pytest.raises(LookalikeError, match="19,000"):
        decode(io.BytesIO(data), limits=Limits(pixels=19_000))


@pytest.mark.parametrize("form", FORMS)
def test_damage_to_any_form_raises_nothing_but_our_error(form):
    data, rng = FORMS[form](PICTURE.resize((48, 32))), np.random.default_rng(0)
    for _ in range(12):
        broken = np.frombuffer(data, np.uint8).copy()[: rng.integers(len(data) // 2, 2 * len(data))]
        broken[rng.integers(min(len(broken), 600), size=3)] = rng.integers(256, size=3)
        try:
            outcome = decode(io.BytesIO(broken), limits=Limits(pixels=100_000)).pixels.shape[2]
        except LookalikeError as error:
            outcome = error.code
        assert outcome in (3, "not_an_image", "damaged_image", "too_large")


@pytest.mark.parametrize("size", [(8, 8), (256, 144), (300, 200), (513, 9), (9, 8200)])
def test_the_size_of_a_jpeg_xl_is_read_from_each_kind_of_header(size):
    with open_media(io.BytesIO(FORMS["JXL"](Image.new("RGB", size)))) as media:
        assert media.still().size == size


def test_a_jpeg_xl_made_from_a_turned_jpeg_is_upright():
    data = bytes(imagecodecs.jpegxl_encode_jpeg(turned(PICTURE, 6)))
    assert difference(decode(io.BytesIO(data)), PICTURE) < 6


@pytest.mark.parametrize("resolutions", [1, 6])
def test_a_large_jpeg_2000_is_shrunk_whatever_resolutions_it_has(resolutions):
    large = PICTURE.resize((4001, 101))
    assert (
        difference(
            decode(io.BytesIO(encode(large, "JPEG2000", num_resolutions=resolutions))), large
        )
        < 6
    )


def test_a_raw_file_goes_by_its_preview_only_where_that_is_large_enough():
    for preview, shows in [(OTHER, OTHER), (OTHER.resize((80, 60)), PICTURE), (None, PICTURE)]:
        with open_media(io.BytesIO(dng(PICTURE, preview, orientation=6))) as media:
            picture = media.still().picture()
            assert (media.format, media.holds_more, media.details.model) == ("RAW", True, "Model 1")
        assert (picture.width, picture.height, picture.side) == (120, 160, 160)
        assert difference(picture, shows.transpose(Image.Transpose.ROTATE_270)) < 12


def test_a_scanner_that_names_itself_makes_no_raw_file():
    data = tiff(np.asarray(PICTURE), extratags=[(271, "s", 0, "Nikon")])
    assert decode(io.BytesIO(data)).format == "TIFF"


def test_a_file_of_sound_and_a_locked_pdf_say_what_they_are():
    sound = io.BytesIO()
    with av.open(sound, "w", format="mp4") as container:
        stream, silence = container.add_stream("aac", 8000), np.zeros((1, 1024), np.float32)
        frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())
    with pytest.raises(LookalikeError, match="only sound"):
        decode(sound)
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -1 /O <%s> /U <%s> >>" % ((b"ab" * 32,) * 2)
    with pytest.raises(LookalikeError, match="needs a password"):
        decode(io.BytesIO(FORMS["PDF"](PICTURE).replace(b"/Root", lock + b" /Root")))


def exif(taken="2019:06:29 12:30:05", latitude=(33, 51, 36), make="Maker\0\0"):
    tags = Image.Exif()
    tags[Base.Make], tags[Base.Model], tags[Base.DateTime] = (
        make,
        " Model 1 ",
        "2024:01:01 00:00:00",
    )
    tags[IFD.Exif] = {Base.DateTimeOriginal: taken}
    tags[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLatitude: latitude,
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: (151, 12, 0),
    }
    return tags.tobytes()


SYDNEY = FileDetails(
    taken=datetime(2019, 6, 29, 12, 30, 5),
    make="Maker",
    model="Model 1",
    latitude=-33.86,
    longitude=151.2,
)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_camera_data_is_read_from_a_picture(format):
    assert details(encode(PICTURE, format, exif=exif(), speed=10)) == SYDNEY


def test_camera_data_is_read_from_a_jpeg_xl_and_from_the_first_of_several_pages():
    body = b"Exif" + imagecodecs.brotli_encode(bytes(4) + exif()[6:])
    box = (8 + len(body)).to_bytes(4) + b"brob" + body
    assert details(FORMS["JXL-16-bit"](PICTURE) + box) == SYDNEY
    assert details(several([PICTURE, OTHER], "HEIF", exif=exif())).taken == SYDNEY.taken


@pytest.mark.parametrize(
    ("odd", "missing"),
    [
        ({"taken": "0000:00:00 00:00:00"}, {"taken"}),
        ({"taken": "    :  :     :  :  "}, {"taken"}),
        ({"taken": "0001:01:01 00:00:00"}, {"taken"}),
        ({"latitude": (95, 0, 0)}, {"latitude", "longitude"}),
        ({"make": "\0junk"}, {"make"}),
    ],
)
def test_camera_data_that_makes_no_sense_is_left_out(odd, missing):
    assert details(encode(PICTURE, exif=exif(**odd))) == SYDNEY.model_copy(
        update=dict.fromkeys(missing)
    )


@pytest.mark.parametrize(
    "tags",
    [
        {
            "creation_time": "2019-06-29T02:30:05Z",
            "com.apple.quicktime.creationdate": "2019-06-29T12:30:05+1000",
            "com.apple.quicktime.make": "Maker",
            "com.apple.quicktime.model": "Model 1",
            "com.apple.quicktime.location.ISO6709": "-33.8600+151.2000+028.516/",
        },
        {
            "creation_time": "2019-06-29T12:30:05Z",
            "com.android.manufacturer": "Maker",
            "com.android.model": "Model 1",
            "location": "-33.8600+151.2000/",
        },
    ],
)
def test_camera_data_is_read_from_a_video(tags):
    found = details(video([PICTURE] * 5, tags=tags, movflags="use_metadata_tags"))
    assert found == SYDNEY.model_copy(update={"seconds": 0.2})
