"""Reading print, with RapidOCR's real models."""

import io
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageOps

from lookalike.schemas import Part
from lookalike.signals.text import choice
from lookalike.signals.text.ocr import turned_upright
from lookalike.signals.text.printed import PrintedText
from lookalike.signals.text.reading import glance, read
from lookalike.vision.decoding import open_media, pdf_text
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail, open_thumbnail
from lookalike_workers.signals import running
from lookalike_workers.signals.deferred import close_view
from tests.pictures import encode, scene
from tests.printing import LINES, pdf, printed, shown


def picture_of(image):
    return Picture.from_pixels(np.array(image))


def may_have_print(image):
    return glance(open_thumbnail(make_thumbnail(picture_of(image)), *image.size), 1) is None


def page_of(content):
    with open_media(io.BytesIO(content)) as media:
        return close_view(media.still(), 625), media.notes


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 8])
def test_lines_come_in_reading_order_whichever_way_up(degrees):
    image = printed().rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor="white")
    assert read(picture_of(image), 1).lines == LINES


def test_a_mark_that_is_a_letter_upside_down_does_not_turn_a_line():
    outlines = np.array([[(0, 0), (w, 0), (w, 10), (0, 10)] for w in (70, 10)], np.float32)
    sureness = {(0, 70): 0.98, (0, 10): 0.16, (70, 0): 0.65, (10, 0): 0.9}
    models = Mock(spell=lambda _, corners: Mock(confidence=sureness[tuple(corners[:2, 0])]))
    assert (turned_upright(None, outlines, models) == outlines).all()


def test_outlines_are_in_the_original_and_survive_storing():
    region = Picture(np.array(printed()), 2000, 3000, (100, 1000, 960, 480))
    found = PrintedText.load(read(region, 1).dump())
    assert (found.lines, found.outlines.shape, found.outlines.dtype) == (LINES, (3, 4, 2), "f")
    assert found.outlines[0, 0] == pytest.approx((180, 1090), abs=16)


def test_a_glance_passes_over_a_photo_but_not_a_sign_in_it():
    photo = scene(1)
    assert not may_have_print(photo)
    assert not may_have_print(Image.new("RGB", (1, 900), "white"))
    photo.paste(printed(["Harbour Street"], (190, 44), 24, (12, 8)), (200, 300))
    assert may_have_print(photo)
    assert "Harbour Street" in read(picture_of(photo), 1).lines


def test_print_that_no_thumbnail_resolves_is_read():
    screen = printed(LINES, (2560, 1440), 14)
    assert may_have_print(screen)
    assert read(picture_of(screen), 1).lines == LINES


@pytest.mark.parametrize(("page", "corner"), [("", (88, 71)), ("/Rotate 90", (554, 88))])
def test_a_pdf_gives_its_own_lines_with_their_outlines(page, corner):
    lines = ["Code Il1O0 for the bakery", "Second line"]
    picture, notes = page_of(pdf(shown(lines), page=page))
    found = read(running._load(running._dump(picture)), 1)
    assert (sorted(found.lines), notes) == (lines, [])
    assert found.outlines[found.lines.index(lines[0]), 0] == pytest.approx(corner, abs=4)


def test_a_line_that_is_larger_than_its_page_is_outlined_within_it():
    picture, _ = page_of(pdf("BT /F 1500 Tf -2100 -460 Td (HHHH) Tj ET"))
    assert picture.own_lines == [("HHHH", [[0, 0], [1250, 0], [1250, 625], [0, 625]])]


def test_a_word_that_a_hyphen_divides_is_whole():
    picture, _ = page_of(pdf(shown(["a jar of marma-", "lade and bread"])))
    assert read(picture, 1).lines == ["a jar of marmalade", "and bread"]


def test_an_alphabet_that_the_reader_lacks_is_taken_from_the_file():
    picture, _ = page_of(pdf(shown(["ABCDEFG"]), letters=0x410 - 0x21))
    assert read(picture, 1).lines == ["".join(map(chr, range(0x410, 0x417)))]


@pytest.mark.parametrize(
    ("commands", "letters", "own"),
    [
        ("", None, []),
        ("BT /F 12 Tf 250 8 Td (p. 17) Tj ET", None, ["p. 17"]),
        (shown(["xq#zt wk9 ~~ plmn vv", "rr%t ooq zzkw 11 ab"], invisible=True), None, []),
        (shown(LINES, invisible=True), 0xE000, []),
    ],
    ids=["no text", "a stamp", "nonsense", "private characters"],
)
def test_a_scan_is_read_whatever_text_lies_over_it(commands, letters, own):
    picture, notes = page_of(pdf(commands, printed(), letters=letters))
    assert read(picture, 1).lines == own + LINES
    assert ["page 1 is malformed" in note for note in notes] == [True] * bool(letters)


def test_a_few_words_in_tinted_boxes_are_read_beside_a_pages_own():
    page = printed(["Order"], (1240, 1754))
    for row, line in enumerate(LINES):
        grey = printed([line], (600, 72), 24, (4, 2)).convert("L")
        page.paste(ImageOps.colorize(grey, "black", "#ccf"), (300, 200 + 140 * row))
    own = [("Order", [(40, 45), (130, 45), (130, 73), (40, 73)])]
    picture = Picture(np.array(page), *page.size, (0, 0, *page.size), own_lines=own)
    assert read(picture, 1).lines == ["Order", *LINES]


def field(value, row, entries=""):
    box = f"/Rect [120 {120 - 24 * row} 280 {140 - 24 * row}]"
    return f"/Subtype /Widget /FT /Tx /T (f{row}) /V ({value}) {box} {entries}"


def test_a_form_gives_its_values_but_no_password_and_nothing_hidden():
    annotations = [
        field("Il1O0 Birnbaum", 0),
        field("swordfish", 1, "/Ff 8192"),
        field("hidden", 2, "/F 2"),
        field("only on paper", 3, "/F 36"),
        field("", 4),
        "/Subtype /FreeText /Contents <FEFF0414043004420430> /Rect [10 10 90 30]",
    ]
    picture, notes = page_of(pdf(shown(["Name"]), annotations=annotations))
    found = read(running._load(running._dump(picture)), 1)
    assert (found.lines, notes) == (["Name", "Il1O0 Birnbaum", "\u0414\u0430\u0442\u0430"], [])
    assert found.outlines[1, [0, 2]].ravel() == pytest.approx((500, 42, 1167, 125), abs=1)


def test_values_count_towards_the_limit():
    annotations = [field("word " * 4000, row) for row in range(4)]
    picture, (note,) = page_of(pdf(shown(["Name"]), annotations=annotations))
    assert "longer than 50,000" in note
    assert 49_000 < sum(len(text) for text, _ in picture.own_values) <= 50_000 - len("Name")


def test_an_overlong_text_is_cut_with_a_note():
    picture, notes = page_of(pdf(shown([f"{n} " + "word " * 200 for n in range(80)], size=0.5)))
    assert notes == [
        "The text of page 1 is longer than 50,000 characters, and the rest of it is left out."
    ]
    assert 49_000 < sum(len(text) for text, _ in picture.own_lines) <= pdf_text.MAX_CHARACTERS


def test_a_folder_of_other_readers(tmp_path, monkeypatch):
    before, (reader,) = choice.status(), choice._folder().glob("*rec*.onnx")
    monkeypatch.setattr(choice, "_folder", lambda: tmp_path)
    assert "LOOKALIKE_TEXT_MODEL" in choice.status().progress.error.message
    shutil.copyfile(reader, tmp_path / "other_rec.onnx")
    found = read(picture_of(printed()), 1)
    assert found.lines == LINES
    assert found.reader == choice.status().weights != before.weights


def test_a_region_of_a_long_picture_has_outlines_in_the_whole():
    content = encode(printed(size=(480, 4000), corner=(40, 3040)), "PNG")
    with open_media(io.BytesIO(content)) as media:
        found = read(close_view(media.still(Part(region=(0, 2900, 480, 640))), 3072), 1)
    assert found.lines == LINES
    assert found.outlines[0, 0] == pytest.approx((40, 3045), abs=8)
