"""Raw files and the rarer formats, and what files say about their camera."""

import io
import struct
import zipfile
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational
from psd_tools import PSDImage

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.vision.decoding import Limits, decode, open_media
from lookalike.vision.decoding.jxl_header import read_header
from tests.media import dng, several, sound, video
from tests.pictures import encode, scene, tiff, turned

PICTURE = ImageOps.autocontrast(scene(1, (160, 120)).filter(ImageFilter.GaussianBlur(2)))
OTHER = ImageOps.invert(PICTURE)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")


def psd(picture):
    file = io.BytesIO()
    PSDImage.frompil(picture).save(file)
    return file.getvalue()


def light(picture):
    signal = np.asarray(picture, np.float32) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def linear_psd(picture):
    """A header for RGB of 32 bits, three empty sections, and the merged picture unpacked."""
    header = struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, picture.height, picture.width, 32, 3)
    return header + np.moveaxis(light(picture), 2, 0).astype(">f4").tobytes()


FORMS = {
    "JXL": lambda picture: bytes(imagecodecs.jpegxl_encode(np.asarray(picture), effort=1)),
    # The encoder marks all that is deeper than 8 bits as linear.
    "JXL-16-bit": lambda picture: bytes(
        imagecodecs.jpegxl_encode(np.uint16(light(picture) * 65535), effort=1, usecontainer=True)
    ),
    "JXL-12-bit-with-alpha": lambda picture: bytes(
        imagecodecs.jpegxl_encode(
            np.uint16(light(picture.convert("RGBA")) * 4095), effort=1, bitspersample=12
        )
    ),
    "JXL-4-bit": lambda picture: bytes(
        imagecodecs.jpegxl_encode(np.asarray(picture) // 17, effort=1, bitspersample=4)
    ),
    "JXL-float": lambda picture: bytes(imagecodecs.jpegxl_encode(light(picture), effort=1)),
    "JXL-from-a-jpeg": lambda picture: bytes(imagecodecs.jpegxl_encode_jpeg(encode(picture))),
    "JPEG2000": lambda picture: encode(picture, "JPEG2000"),
    "JPEG2000-bare": lambda picture: encode(picture, "JPEG2000", no_jp2=True),
    "PSD": psd,
    "PSD-32-bit": linear_psd,
    "RAW": dng,
    "PDF": lambda picture: encode(picture, "PDF", resolution=300),
    "PDF-after-other-bytes": lambda picture: b"<b>Warning</b>\n" * 20 + FORMS["PDF"](picture),
    "MP4": lambda picture: video([picture] * 3),
    "MKV": lambda picture: video([picture] * 3, "matroska"),
    "WEBM": lambda picture: video([picture] * 3, "webm"),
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


def test_a_jpeg_xl_animation_says_that_only_its_first_frame_is_read():
    data = imagecodecs.jpegxl_encode(np.stack([light(PICTURE), light(OTHER)]), effort=1)
    with open_media(io.BytesIO(data)) as media:
        assert difference(media.still().picture(), PICTURE) < 6
        assert (media.holds_more, "first frame" in media.notes[0]) == (True, True)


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


def test_a_box_is_cut_from_a_monochrome_raw_file():
    grey = PICTURE.convert("L")
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "Mono")]
    data = tiff(np.uint16(light(grey) * 65535), extratags=tags)
    # The writer takes linear raw data only in colour, so that tag is set afterwards.
    data = data.replace(*(struct.pack("<HHIH", 262, 3, 1, kind) for kind in (1, 34892)))
    picture = decode(io.BytesIO(data), box=(40, 30, 80, 60))
    assert picture.format == "RAW"
    assert difference(picture, grey.convert("RGB").crop((40, 30, 120, 90))) < 16


def test_a_zip_that_holds_a_pdf_is_no_pdf():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.pdf", FORMS["PDF"](PICTURE))
    with pytest.raises(LookalikeError, match="an archive"):
        decode(file)


@pytest.mark.parametrize("start", [b"<html>", b"%!PS\n", b"Rar!\x1a\x07", b"a" * 257 + b"ustar"])
def test_another_kind_of_file_that_mentions_a_pdf_is_no_pdf(start):
    with pytest.raises(LookalikeError) as caught:
        decode(io.BytesIO(start + FORMS["PDF"](PICTURE)))
    assert caught.value.code == "not_an_image"


@pytest.mark.parametrize("preview", ["1 00 100", "0 00 111000 000 10 11100000"])
def test_a_jpeg_xl_with_a_preview_is_no_animation(preview):
    # In the order of reading: 8 x 8, upright, the preview, no animation, 12 bits, sRGB.
    bits = f"1 00000 100 0 1 000 0 1 {preview} 0 0 01 1 00 0 1".replace(" ", "")
    header = read_header(int(bits[::-1], 2).to_bytes(16, "little"))
    assert (header.frame.size, header.is_animated, header.depth) == ((8, 8), False, 12)


def test_a_file_has_only_a_few_notes():
    with open_media(io.BytesIO(encode(PICTURE))) as media:
        media._container.notes.extend("AABCDE")
        assert media.notes == ["A", "B", "C", "More of it could not be read."]


def test_a_jpeg_that_lacks_its_last_rows_says_so():
    data = encode(scene(1, (160, 800)))
    for kept, notes in [(data, 0), (data[:-2], 0), (data[: len(data) * 94 // 100], 1)]:
        with open_media(io.BytesIO(kept)) as media:
            media.still().picture()
            assert len(media.notes) == notes


@pytest.mark.parametrize("format", ["mp4", "3gp", "webm"])
def test_a_file_of_sound_is_no_picture(format):
    with pytest.raises(LookalikeError, match="only sound") as caught:
        decode(io.BytesIO(sound(format)))
    assert caught.value.code == "not_a_picture"


def test_a_locked_pdf_says_so():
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


def test_gps_seconds_of_nought_over_nought_count_as_none():
    assert details(encode(PICTURE, exif=exif(latitude=(33, 51.6, IFDRational(0, 0))))) == SYDNEY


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
            "creation_time": "2019-06-29T02:30:05Z",
            "com.android.manufacturer": "Maker",
            "com.android.model": "Model 1",
            "location": "-33.8600+151.2000/",
        },
    ],
)
def test_camera_data_is_read_from_a_video(tags):
    found = details(video([PICTURE] * 5, tags=tags, movflags="use_metadata_tags"))
    assert found == SYDNEY.model_copy(update={"seconds": 0.2})


@pytest.mark.parametrize(
    ("utc", "tags", "taken"),
    [
        ("06-30T03:30", {"com.samsung.android.utc_offset": "-0700"}, "06-29T20:30"),
        ("06-30T03:30", {"location": "+47.6-122.3/"}, "06-29T20:30"),
        ("01-30T03:30", {"location": "+47.6-122.3/"}, "01-29T19:30"),
        ("06-30T03:30", {"location": "+47.6-122.3/", "utc_offset": "+05:30"}, "06-30T09:00"),
        ("06-30T03:30", {"location": "+00.0+000.0/", "utc_offset": "late"}, "06-30T03:30"),
    ],
)
def test_a_time_in_utc_is_put_in_the_zone_of_the_camera(utc, tags, taken):
    tags = {"creation_time": f"2019-{utc}:00Z", **tags}
    found = details(video([PICTURE], tags=tags, movflags="use_metadata_tags"))
    assert found.taken == datetime.fromisoformat(f"2019-{taken}")
