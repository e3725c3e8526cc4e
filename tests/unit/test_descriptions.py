"""What files and their sidecars say: reading it, finding the sidecars, and naming the place."""

import io
import struct
import time
from datetime import datetime

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo
from psd_tools import PSDImage
from psd_tools.psd.image_resources import ImageResource

from lookalike.fields.places import stated, town_at
from lookalike.schemas import MAX_NAMES, MAX_TEXT_LENGTH, Description, FileDetails
from lookalike.sources.descriptions import MAX_BYTES, as_xmp, from_xmp
from lookalike.sources.sidecars import (
    SidecarFinder,
    picture_stems,
    read_sidecar,
    sidecar_key,
    sidecar_stems,
)
from lookalike.vision.decoding import open_media
from tests.described import captioned, listed, takeout, with_iptc, xmp

PICTURE = Image.radial_gradient("L").resize((48, 32)).convert("RGB")
PACKET = captioned("Ferry at Tromsø")
GIF_TRAILER = bytes([1, *range(255, -1, -1), 0]) + b";"
LONG = "Screenshot_20220207_102421_org.example.android.gallery"


def saved(format, **options):
    PICTURE.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def png(zipped):
    (text := PngInfo()).add_itxt("XML:com.adobe.xmp", PACKET.decode(), zip=zipped)
    return saved("PNG", pnginfo=text)


def heif():
    pillow_heif.from_pillow(PICTURE).save(file := io.BytesIO(), xmp=PACKET)
    return file.getvalue()


def psd():
    document = PSDImage.frompil(PICTURE)
    document.image_resources[1060] = ImageResource(key=1060, data=PACKET)
    document.save(file := io.BytesIO())
    return file.getvalue()


def box(kind, body):
    return struct.pack(">I4s", 8 + len(body), kind) + body


def jxl(last_box):
    return imagecodecs.jpegxl_encode(np.asarray(PICTURE), usecontainer=True) + last_box


def video(**tags):
    with av.open(file := io.BytesIO(), "w", "mp4") as output:
        output.metadata.update(tags)
        stream = output.add_stream("mpeg4", rate=5, width=48, height=32)
        output.mux([*stream.encode(av.VideoFrame.from_image(PICTURE)), *stream.encode()])
    return file.getvalue()


def read(content):
    with open_media(io.BytesIO(content)) as media:
        details = media.details
        assert media.still().picture().pixels.size
        return details, " ".join(media.notes)


def said(name, content):
    return read_sidecar(name, io.BytesIO(content).read)


FILES = {
    "JPEG": lambda: saved("JPEG", xmp=PACKET + b"\0"),
    "PNG": lambda: png(False),
    "compressed PNG": lambda: png(True),
    "WebP": lambda: saved("WEBP", xmp=PACKET),
    "AVIF": lambda: saved("AVIF", xmp=PACKET),
    "TIFF": lambda: saved("TIFF", tiffinfo={700: PACKET}),
    "HEIF": heif,
    "JPEG XL": lambda: jxl(box(b"xml ", PACKET)),
    "compressed JPEG XL": lambda: jxl(box(b"brob", b"xml " + imagecodecs.brotli_encode(PACKET))),
    "JPEG 2000": lambda: saved("JPEG2000") + box(b"uuid", bytes(16) + PACKET),
    "GIF": lambda: saved("GIF")[:-1] + b"!\xff\x0bXMP DataXMP" + PACKET + GIF_TRAILER,
    "Photoshop": psd,
    "PDF": lambda: saved("PDF", subject="Ferry at Tromsø"),
    "MP4's tags": lambda: video(comment="Ferry at Tromsø"),
    "MP4's XMP": lambda: video() + box(b"uuid", bytes(16) + PACKET),
    "IPTC in UTF-8": lambda: with_iptc(saved("JPEG"), [(120, "Ferry at Tromsø".encode())]),
    "IPTC in Latin": lambda: with_iptc(saved("JPEG"), [(120, "Ferry at Tromsø".encode("cp1252"))]),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_caption_is_read_from_within_each_format(kind):
    details, notes = read(FILES[kind]())
    assert (details.caption, notes) == ("Ferry at Tromsø", "")


def test_xmp_overrules_iptc_and_a_day_leaves_the_time_on_it():
    datasets = [(5, b"Old"), (25, b"sea"), (25, b"ship"), (55, b"19810302"), (60, b"101500+0100")]
    packet = xmp('photoshop:DateCreated="1981-03-02"', listed("dc:title", "New", kind="Alt"))
    details, _ = read(with_iptc(saved("JPEG", xmp=packet), datasets))
    assert (details.title, details.keywords) == ("New", ["sea", "ship"])
    assert details.taken == datetime(1981, 3, 2, 10, 15)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP"])
def test_exifs_texts_count_where_nothing_else_is_said(format):
    def details(tags, **options):
        (exif := Image.Exif()).update(tags)
        return read(saved(format, exif=exif, **options))[0]

    plain = {Base.ImageDescription: "Tromsø".encode(), Base.Artist: "Ada", Base.Copyright: "CC0"}
    found = details(plain)
    assert (found.caption, found.creator, found.rights) == ("Tromsø", "Ada", "CC0")
    texts = {
        Base.XPTitle: "東京",
        Base.XPComment: "Quay",
        Base.XPKeywords: "a;b",
        Base.XPAuthor: "Bo",
    }
    windows = {tag: f"{text}\0".encode("utf-16-le") for tag, text in texts.items()}
    found = details(windows | {Base.ImageDescription: "??", Base.Artist: "  "})
    assert (found.title, found.caption, found.creator) == ("東京", "Quay", "Bo")
    assert found.keywords == ["a", "b"]
    assert details({Base.ImageDescription: "SONY DSC   "}).caption is None
    if format != "TIFF":
        assert details(plain, xmp=PACKET).caption == "Ferry at Tromsø"


def test_a_stock_text_hides_no_caption_and_keywords_are_joined():
    texts = listed("dc:description", "OLYMPUS DIGITAL CAMERA") + listed("dc:subject", "sea", "sun")
    datasets = [(120, b"Ferry"), (25, b"ship"), (25, b"sea")]
    details, _ = read(with_iptc(saved("JPEG", xmp=xmp(elements=texts)), datasets))
    assert (details.caption, details.keywords) == ("Ferry", ["sea", "sun", "ship"])


def test_lines_that_end_in_a_return_stay_apart():
    assert (
        read(with_iptc(saved("JPEG"), [(120, b"one\rtwo\r\nthree\0")]))[0].caption
        == "one\ntwo\nthree"
    )


def test_broken_xmp_gets_a_note_and_the_rest_is_read():
    details, notes = read(with_iptc(saved("JPEG", xmp=PACKET[:-30]), [(5, b"Ferry")]))
    assert (details.title, details.caption) == ("Ferry", None)
    assert "XMP was not read: it is not well-formed" in notes


def test_properties_are_read_in_each_form_that_programs_write():
    titles = '<rdf:li xml:lang="de">Fähre</rdf:li><rdf:li xml:lang="x-default">Ferry</rdf:li>'
    regions = '<rdf:li><rdf:Description mwg-rs:Name="Ada"/></rdf:li>'
    regions += '<rdf:li rdf:parseType="Resource"><mwg-rs:Name>Bo</mwg-rs:Name></rdf:li>'
    ingredient = listed("xmpMM:Pantry", '<rdf:Description dc:rights="Not ours"/>')
    packet = xmp(
        'xmp:Rating="4.0" exif:GPSLatitude="33.5" exif:GPSLatitudeRef="S" '
        'exif:GPSLongitude="70,39,0W" exif:DateTimeOriginal="1987:08:14 11:30:00.000"',
        f"<dc:title><rdf:Alt>{titles}</rdf:Alt></dc:title>{listed('dc:creator', 'Cy', 'Di')}"
        f"<mwg-rs:Regions><rdf:Bag>{regions}</rdf:Bag></mwg-rs:Regions>{ingredient}",
    )
    known = {"title": "Ferry", "people": ["Ada", "Bo"], "creator": "Cy; Di", "rating": 4}
    known |= {"latitude": -33.5, "longitude": -70.65, "taken": datetime(1987, 8, 14, 11, 30)}
    for saved_as in (
        packet,
        b"\xef\xbb\xbf" + packet,
        b"\r\n" + packet,
        packet.decode().encode("utf-16"),
    ):
        assert from_xmp(saved_as, []) == Description(**known)
    face = listed("MP:RegionInfo", '<rdf:Description MPReg:PersonDisplayName="Eve"/>')
    assert from_xmp(xmp(elements=face), []).people == ["Eve"]


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("1950", "1950"),
        ("1950-06", "1950-06"),
        ("19500600T000000", "1950-06"),
        ("1970:00:00", "1970"),
        ("1950-13", None),
        ("0000", None),
        ("n/a", None),
    ],
)
def test_a_year_or_a_month_gains_no_day(text, taken):
    found = from_xmp(xmp(f'photoshop:DateCreated="{text}"'), [])
    stored = Description.model_validate_json(found.model_dump_json())
    assert stored.taken == from_xmp(as_xmp(found), []).taken == taken


def test_a_year_overrules_the_day_of_a_scan_but_not_a_time_within_it():
    camera = FileDetails(taken=datetime(2019, 6, 29, 11))
    assert camera.overlaid(Description(taken="1950")).taken == "1950"
    assert camera.overlaid(Description(taken="2019-06")) == camera
    assert stated(FileDetails(taken="1950"), said("a.json", takeout())).taken.year == 2019


def test_odd_xmp_is_read_in_linear_time():
    nested = "<mwg-rs:Name>" * 100_000 + "</mwg-rs:Name>" * 100_000
    marks = listed("dc:description", "a" + "\u0301\u0316" * 200_000)
    started = time.process_time()
    found = from_xmp(xmp(elements=f"<mwg-rs:Regions>{nested}</mwg-rs:Regions>{marks}"), [])
    assert (len(found.caption), found.people) == (MAX_TEXT_LENGTH, None)
    assert time.process_time() - started < 10


def test_what_is_written_is_read_back():
    texts = dict.fromkeys(("title", "caption", "creator", "rights", "city"), "<Ø> & 東京\nnext")
    place = {"latitude": -0.1234567, "longitude": 179.9999999, "taken": datetime(1931, 2, 3, 4)}
    whole = Description(**texts, **place, keywords=["a, b", "c"], people=["Ada"], rating=-1)
    assert from_xmp(as_xmp(whole), []) == whole


def test_what_is_written_begins_as_other_programs_expect():
    first, second, last = as_xmp(Description(title="Ferry")).splitlines()
    assert (first[:16], second[:11]) == (b"<?xpacket begin=", b"<x:xmpmeta ")
    assert last == b'<?xpacket end="w"?>'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xmp", PACKET[:-9], "not well-formed XML"),
        ("a.xmp", b"<x/>", "not XMP"),
        ("a.xmp", b'<!DOCTYPE x [<!ENTITY a "b">]><x>&a;</x>', "DOCTYPE"),
        ("a.xmp", b" " * MAX_BYTES + PACKET, "limit of 4,194,304 bytes"),
        ("a.json", takeout()[:-9], "not well-formed JSON"),
        ("a.json", b"[" * 100_000, "not well-formed JSON"),
        ("a.json", takeout(people=5), "people"),
    ],
    ids=range(7),
)
def test_a_sidecar_that_cannot_be_read_says_why(name, content, cause):
    (sidecar,) = said(f"trip/{name}", content)
    assert sidecar.note.startswith(f"{name} was not read") and cause in sidecar.note  # noqa: PT018


def test_long_values_are_cut_with_a_note():
    long = listed("dc:description", "x" * 9000) + listed("dc:subject", *range(900))
    (sidecar,) = said("a.xmp", xmp(elements=long))
    assert (len(sidecar.caption), len(sidecar.keywords)) == (MAX_TEXT_LENGTH, MAX_NAMES)
    assert sidecar.note.count("was cut") == 2


def test_a_videos_long_comment_is_cut_with_a_note():
    details, notes = read(video(comment="x" * 9000))
    assert len(details.caption) == MAX_TEXT_LENGTH
    assert "file.caption was cut" in notes


def test_other_json_says_nothing():
    assert said("a.json", b'{"description": "boxes", "shapes": []}') == said("a.json", b"[]") == ()


@pytest.mark.parametrize(
    ("picture", "sidecar"),
    [
        ("a.jpg", "a.xmp"),
        ("A.JPG", "a.jpg.XMP"),
        ("2019.06.29.jpg", "2019.06.29.xmp"),
        ("caf\u00e9.jpg", "cafe\u0301.xmp"),
        (f"{LONG}.jpg", f"{LONG}.xmp"),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("a-bearbeitet(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        *(
            (f"{LONG[:n]}.jpg", f"{LONG[:n]}.jpg.supplemental-metadata"[:46] + ".json")
            for n in (30, 40, 41, 42, 44, 45, 47)
        ),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json"),
    ],
)
def test_a_picture_finds_its_sidecar_and_no_other(picture, sidecar):
    others = ["b.xmp", "a.png.xmp", "a.jpg(7).json", "a.png.json", "metadata.json", "ab.xmp"]
    finder = SidecarFinder(
        lambda _: [(name, "") for name in (*others, sidecar)], lambda *_: takeout()
    )
    assert finder.beside(f"trip/{picture}") == [(sidecar, "")]
    assert picture_stems(f"trip/{picture}") & sidecar_stems(sidecar_key(f"trip/{sidecar}"))


def test_a_numbered_picture_does_not_take_the_first_ones_json():
    finder = SidecarFinder(lambda _: [("a.jpg.json", ""), ("a.xmp", "")], lambda *_: takeout())
    assert finder.beside("a(1).jpg") == []


@pytest.mark.parametrize(
    ("titles", "pictures"),
    [
        (["A.jpg", "B.jpg"], {"A.jpg": 0, "B.jpg": 1, "B-edited.jpg": 1, "C.jpg": None}),
        (["12.jpg", "1 o'clock.jpg"], {"12.jpg": 0, "1 o_clock.jpg": 1, "123.jpg": None}),
        (["12.jpg", "13.jpg", "24.jpg"], {"1.jpg": 0, "1(1).jpg": 1, "2.jpg": 2}),
        (["A.jpg", "A.jpg"], {"A.jpg": 0, "A(1).jpg": 1, "A(2).jpg": None}),
    ],
)
def test_jsons_whose_names_are_cut_alike_go_by_their_titles(titles, pictures):
    start = LONG[:46]
    names = [f"{start}{number}.json" for number in ("", "(1)", "(2)")]
    files = {name: takeout(title=start + end) for name, end in zip(names, titles, strict=False)}
    finder = SidecarFinder(lambda _: [(name, "") for name in files], lambda path, _: files[path])
    for end, place in pictures.items():
        assert finder.beside(start + end) == ([] if place is None else [(names[place], "")])


@pytest.mark.parametrize(
    ("camera", "position", "hour"),
    [
        (None, (48.858, 2.294), 20),
        (None, (0, 0), 18),
        (None, (None, "n/a"), 18),
        (datetime(2019, 6, 29, 11), (0, 0), 11),
        (datetime(2001, 1, 1, 5), (0, 0), 18),
    ],
)
def test_takeouts_time_is_put_on_the_local_clock_where_that_is_known(camera, position, hour):
    sidecars = said("a.json", takeout(position=position))
    assert stated(FileDetails(taken=camera), sidecars).taken == datetime(2019, 6, 29, hour)


@pytest.mark.parametrize(
    ("position", "names"),
    [
        ((48.858, 2.294), ("Paris", "Île-de-France", "France")),
        ((48.804, 2.13), ("Versailles", "Île-de-France", "France")),
        ((40.758, -73.985), ("New York City", "New York", "United States")),
        ((40.744, -74.032), ("Hoboken", "New Jersey", "United States")),
        ((-33.857, 151.215), ("Sydney", "New South Wales", "Australia")),
        ((30, -40), ("", "", "")),
    ],
)
def test_a_position_gives_its_town(position, names):
    assert town_at(*position)[:3] == names


def test_a_stated_place_wins_over_that_of_the_position():
    found = stated(FileDetails(latitude=48.886, longitude=2.343, city="Montmartre"), ())
    assert (found.city, found.country) == ("Montmartre", "France")
