"""Which of two duplicates is kept, and whether the other is a certain spare."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from lookalike.vision.decoding.extras import read_extras
from tests import edits, near_misses
from tests.benchmarks.duplicates import spare_of
from tests.media import video
from tests.pictures import encode, tiff, turned

PHOTO = near_misses.figure(1, 0)[0].crop((0, 0, 320, 240))
SMALL = edits.shrink(PHOTO, 200)
GREY = np.asarray(PHOTO.convert("L"), np.uint16)
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'


def exif(position=None, **tags):
    made = Image.Exif()
    made.update({Base[name]: value for name, value in tags.items()})
    if position:
        made[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: position}
    return made.tobytes()


def xmp(attributes="", elements=""):
    spaces = 'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"'
    about = f'<rdf:Description rdf:about="" {spaces} {attributes}>{elements}</rdf:Description>'
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {RDF}>{about}</rdf:RDF></x:xmpmeta>'.encode()
    )


def with_iptc(jpeg, caption):
    record = b"\x1c\x02\x78" + len(caption).to_bytes(2) + caption
    body = b"Photoshop 3.0\0008BIM\x04\x04\0\0" + len(record).to_bytes(4) + record
    return jpeg[:2] + b"\xff\xed" + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


def with_text(image, text):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Description", text)
    return encode(image, "PNG", pnginfo=notes)


def heic(image, **options):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def judged(kept, spare):
    """The spare's doubt. The order in which the files come must not matter."""
    found = spare_of(kept, spare)
    assert found == spare_of(spare, kept)
    assert found[0] is spare
    return found[1]


CAPTION = xmp(elements="<dc:title><rdf:Alt><rdf:li>Aunt May</rdf:li></rdf:Alt></dc:title>")
EXTRAS = {
    "a position": ("camera data", lambda image: encode(image, exif=exif((48.0, 51.0, 30.0)))),
    "a camera": ("camera data", lambda image: encode(image, exif=exif(Make="Acme"))),
    "EXIF text": ("caption", lambda image: encode(image, exif=exif(ImageDescription="Aunt May"))),
    "XMP": ("caption", lambda image: encode(image, xmp=CAPTION)),
    "IPTC": ("caption", lambda image: with_iptc(encode(image), b"Aunt May.")),
    "a comment": ("caption", lambda image: encode(image, comment="Aunt May")),
    "a comment like a tag": ("caption", lambda image: encode(image, comment="Software team, 1999")),
    "PNG text": ("caption", lambda image: with_text(image, "Aunt May")),
    "a clip": ("clip", lambda image: encode(image) + video([image.resize((64, 48))] * 2)),
    "a second picture": ("further picture", lambda image: encode(image) + encode(image.rotate(2))),
    "broken XMP": ("cannot be read", lambda image: encode(image, xmp=CAPTION[:-20])),
}


@pytest.mark.parametrize("way", near_misses.LOOKS_BETTER)
@pytest.mark.parametrize("tags", [{}, {"Make": "Acme"}], ids=["bare", "with camera data"])
def test_a_copy_that_looks_better_never_makes_its_source_a_certain_spare(way, tags):
    source = encode(PHOTO, quality=85, exif=exif(**tags))
    copy = encode(near_misses.LOOKS_BETTER[way](opened(source)), quality=98 if tags else 95)
    spare, doubt = spare_of(copy, source)
    assert spare is None or doubt
    assert spare is copy or "sharpened" in way


@pytest.mark.parametrize(
    "copy",
    [
        encode(SMALL),
        encode(edits.shrink(PHOTO, 256), "PNG"),
        encode(SMALL, "WEBP", quality=90),
        encode(PHOTO, quality=60),
        turned(SMALL, 6),
        encode(SMALL, comment="Lavc61.3.100", xmp=xmp('xmp:CreatorTool="Shrinker"')) + b"\0\0",
    ],
    ids=["JPEG", "PNG", "WebP", "coarser", "upright by its EXIF", "with its program's name"],
)
def test_a_plain_poorer_copy_is_a_certain_spare(copy):
    assert judged(encode(PHOTO, "PNG"), copy) is None


@pytest.mark.parametrize("extra", [each for each in EXTRAS if each != "PNG text"])
def test_of_twins_the_one_that_holds_more_is_kept(extra):
    assert judged(EXTRAS[extra][1](PHOTO), encode(PHOTO)) is None


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_smaller_copy_that_holds_more_is_left_to_the_user(extra):
    words, save = EXTRAS[extra]
    assert words in judged(encode(PHOTO, quality=90), save(SMALL))


def test_a_position_of_zeros_is_none():
    placed, hidden = (encode(PHOTO, exif=exif(at)) for at in ((48.0, 51.0, 30.0), (0.0, 0.0, 0.0)))
    assert judged(placed, hidden) is None


def test_metadata_counts_by_its_values_in_any_format():
    tags = {"exif": exif((48.0, 51.0, 30.0), Make="Acme"), "xmp": CAPTION}
    kept = encode(PHOTO, quality=90, **tags)
    assert judged(kept, encode(SMALL, "WEBP", quality=90, **tags)) is None
    assert "camera data" in judged(kept, encode(SMALL, exif=exif((12.0, 0.0, 0.0))))
    assert read_extras(heic(SMALL, **tags), "HEIF") == read_extras(kept, "JPEG")
    assert read_extras(encode(SMALL, "AVIF", speed=10, **tags), "AVIF") == read_extras(kept, "JPEG")


def test_a_heic_is_kept_before_a_jpeg_that_was_made_from_it():
    source = heic(PHOTO, quality=50)
    assert "source" in judged(source, encode(pillow_heif.open_heif(source).to_pillow(), quality=92))


def test_a_master_of_16_bits_is_kept_before_its_copy_of_8():
    assert judged(tiff(GREY * 257), encode(PHOTO.convert("L"), "PNG")) is None


def test_maps_of_16_bits_are_duplicates_only_with_equal_samples():
    low, high = 4 * GREY + 500, 40 * GREY + 3000
    assert spare_of(tiff(low), tiff(high)) == (None, None)
    assert spare_of(tiff(low), encode(Image.fromarray(low), "PNG"))[0]


def test_a_transparent_picture_is_no_certain_spare_of_a_flattened_one():
    cut_out = PHOTO.convert("RGBA")
    cut_out.paste((0, 0, 0, 0), (0, 0, 100, 100))
    flat = Image.alpha_composite(Image.new("RGBA", PHOTO.size, "white"), cut_out).convert("RGB")
    assert judged(encode(cut_out, "PNG"), encode(flat, "PNG")) is None
    assert "transparency" in judged(encode(flat, "PNG"), encode(cut_out.reduce(2), "PNG"))


@pytest.mark.parametrize("angle", [90, 180])
def test_arrows_that_point_different_ways_are_left_to_the_user(angle):
    arrow = Image.new("L", (96, 96), 255)
    ImageDraw.Draw(arrow).polygon([(10, 48), (80, 20), (60, 48), (80, 76)], 0)
    assert "turned" in spare_of(encode(arrow, "PNG"), encode(arrow.rotate(angle), "PNG"))[1]


def test_a_tie_is_left_to_the_user_and_does_not_go_by_order():
    files = encode(PHOTO, "PNG"), encode(PHOTO, "TIFF", compression="tiff_lzw")
    assert spare_of(*files) == spare_of(*files[::-1])
    assert "source" in spare_of(*files)[1]
