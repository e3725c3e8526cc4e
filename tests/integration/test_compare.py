"""Comparing two pictures without a collection."""

import pytest
from PIL import Image, ImageDraw, ImageOps

from lookalike import LookalikeError
from tests import edits
from tests.api import code
from tests.media import several, strip, video, walker
from tests.pictures import encode, scene

PHOTO = scene(1, (400, 300))


def test_each_verdict_comes_with_its_evidence(client):
    same = client.compare(PHOTO, encode(ImageOps.mirror(edits.shrink(PHOTO, 300))))
    assert (same.verdict, same.evidence.mirrored, same.evidence.copy) == ("duplicate", True, True)
    part = client.compare(PHOTO, PHOTO.crop((200, 100, 400, 300)))
    assert (part.verdict, part.evidence.copy) == ("match", True)
    assert min(x for x, _ in part.evidence.query_outline) == pytest.approx(200, abs=3)
    assert max(x for x, _ in part.evidence.image_outline) == pytest.approx(200, abs=3)
    other = client.compare(PHOTO, scene(2, (400, 300)))
    assert (other.verdict, other.score, other.evidence) == ("similar", 0, None)


def test_blank_pictures_are_compared_too(client):
    red, blue = (Image.new("RGB", (50, 40), colour) for colour in ("red", "blue"))
    assert client.compare(red, encode(red)).verdict == "duplicate"
    assert client.compare(red, blue).verdict == "similar"


def test_a_bad_or_missing_file_is_named(client, api, tmp_path):
    (tmp_path / "notes.jpg").write_text("no picture")
    with pytest.raises(LookalikeError, match=r"notes\.jpg"):
        client.compare(PHOTO, tmp_path / "notes.jpg")
    lone = api.post("/v1/compare", files={"a": ("a.jpg", encode(PHOTO))})
    assert code(lone) == (400, "invalid_request")


def test_the_command_says_the_verdict_first(stack, tmp_path):
    PHOTO.save(tmp_path / "a.png")
    edits.watermark(PHOTO, tiled=False).save(tmp_path / "b.jpg")
    said = stack.cli("compare", tmp_path / "a.png", tmp_path / "b.jpg").stdout
    assert said.startswith("match: one is an edited copy.")


def test_a_faint_night_sky_does_not_match_a_black_frame(client):
    black, stars = (Image.new("RGB", (1600, 1200)) for _ in range(2))
    for number in range(1, 12):
        stars.putpixel((number * 137, number * 97), (160, 160, 160))
    assert client.compare(black, stars).verdict == "similar"


def test_a_search_and_a_comparison_ask_the_model_about_thin_evidence(client, collection):
    logo, holder = Image.new("RGB", (400, 400), "white"), scene(5, (800, 540))
    ImageDraw.Draw(logo).polygon([(20, 360), (150, 70), (230, 230), (290, 150), (380, 360)], "navy")
    holder.paste(edits.shrink(logo, 160), (290, 160))
    client.add(collection, [("holder.png", encode(holder, "PNG")), ("other.jpg", encode(PHOTO))])
    client.wait_until_idle(collection)
    (found,) = client.search(collection, logo, mode="match").results
    compared = client.compare(logo, encode(holder, "PNG"))
    for each in (found, compared):
        assert (each.verdict, each.evidence.copy) == ("match", True)
        assert each.evidence.inliers < 6

    client.configure(collection, embedding_model="none")
    client.wait_until_idle(collection)
    assert not client.search(collection, logo, mode="match").results


def test_a_later_page_is_found_whichever_file_comes_first(client, stack, tmp_path):
    (book := tmp_path / "book.pdf").write_bytes(several([scene(2, (400, 300)), PHOTO], "PDF"))
    PHOTO.save(photo := tmp_path / "photo.png")
    forth, back = client.compare(photo, book), client.compare(book, photo)
    assert (forth.verdict, forth.a_part, forth.b_part.page) == ("match", None, 2)
    assert (back.verdict, back.a_part.page, back.b_part) == ("match", 2, None)
    assert max(x for x, _ in back.evidence.image_outline) == pytest.approx(400, abs=3)
    assert "book.pdf (page 2)" in stack.cli("compare", photo, book).stdout
    assert client.compare(book, book).verdict == "duplicate"


def test_a_frame_of_a_later_shot_is_placed_at_its_second(client):
    walk = walker(scene(191, (240, 180)), scene(192, (50, 70)), 20)
    film = video([scene(2, (240, 180))] * 10 + walk, rate=5)
    assert client.compare(walk[8], film).b_part.seconds == pytest.approx(3.6, abs=0.3)
    one_shot = video(walk, rate=5)
    assert client.compare(one_shot, walk[13]).a_part.seconds == pytest.approx(2.6, abs=0.3)


def test_a_photo_is_found_in_a_region_of_a_long_picture(client):
    blank = Image.new("RGB", (400, 300), "grey")
    found = client.compare(PHOTO, encode(strip([blank] * 20 + [PHOTO, blank]), "PNG"))
    assert found.verdict == "match"
    assert found.b_part.region[1] == pytest.approx(6000, abs=200)
    assert min(y for _, y in found.evidence.image_outline) == pytest.approx(6000, abs=100)
