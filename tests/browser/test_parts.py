"""Pages, moments of videos, and camera data."""

import io
import json

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.browser.tab import Tab, payload, share_of, small
from tests.media import strip, video
from tests.pictures import encode, scene


def test_a_result_opens_at_its_page_and_a_record_has_its_camera(tab: Tab, collection: str) -> None:
    first, *rest = (scene(seed) for seed in (70, 71, 72))
    first.save(document := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Acme", "Box 1"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:06:29 14:30:00"
    files = {"scan.tif": document.getvalue(), "photo.jpg": encode(scene(73), exif=exif)}
    tab.client.add(collection, files.items())

    page = tab.open(collection=collection)
    tab.choose("Choose a picture", payload("query.jpg", encode(scene(71).crop((0, 0, 480, 400)))))
    expect(tab.tile("scan.tif", ".confirmed").locator(".part")).to_have_text("Page 2")
    dialog = tab.open_tile("scan.tif")
    expect(dialog.locator("output")).to_have_text("Page 2 of 3")
    expect(dialog.locator(".outline")).to_have_count(2)
    tab.button("Next page").click()
    expect(dialog.locator("output")).to_have_text("Page 3 of 3")
    expect(dialog.locator(".outline")).to_have_count(1)
    expect(dialog.locator("header .badge")).to_have_count(0)
    tab.button("Found at: Page 2").click()
    expect(dialog.locator("header .badge")).to_be_visible()
    tab.button("Next page").click()
    assert tab.route["at"] == ['{"page":3}']
    dialog.get_by_label("More like this").click()
    assert tab.route["like"] == ['{"id":"scan.tif","part":{"page":3}}']
    expect(page.locator(".results[aria-busy=false] .confirmed")).to_be_visible()

    tab.choose("Choose a picture", payload("query.tif", document.getvalue()))
    expect(page.locator(".query output")).to_have_text("Page 1 of 3")
    page.get_by_label("Which page").press("End")
    expect(page.locator(".query-name")).to_contain_text("Page 3 · 640")
    expect(page.get_by_label("Which page")).to_be_focused()
    expect(tab.tile("scan.tif", ".confirmed").locator(".part")).to_have_text("Page 3")

    page.goto(f'{tab.origin}/#view=browse&collection={collection}&open=scan.tif&at={{"page":2}}')
    expect(dialog.locator("output")).to_have_text("Page 2 of 3")
    dialog.get_by_role("link", name="Search with this").click()
    expect(page.locator(".query output")).to_have_text("Page 2 of 3")

    tab.view("Browse")
    expect(tab.tile("scan.tif").locator(".part")).to_have_text("3 pages")
    tab.button("Filter").click()
    tab.add_condition("Date taken", "is on or after", "2019-06-29")
    expect(tab.names).to_have_text(["photo.jpg"])
    expect(tab.open_tile("photo.jpg").locator("dl div", has_text="Camera")).to_have_text(
        "CameraAcme Box 1"
    )


def test_a_region_is_shown_with_its_outline_and_can_be_searched_with(
    tab: Tab, collection: str
) -> None:
    tall = strip([scene(seed, (300, 300)) for seed in range(80, 84)])
    tab.client.add(collection, [("tall.jpg", encode(tall))])
    page = tab.open(collection=collection)
    tab.choose("Choose a picture", payload("piece.jpg", encode(tall.crop((20, 620, 280, 880)))))
    tile = tab.tile("tall.jpg", ".confirmed")
    expect(tile.locator(".part")).to_have_text("Region")
    expect(tile.locator(".outline")).to_be_in_viewport(ratio=1)
    link = tile.locator("a.frame").get_attribute("href")
    dialog = tab.open_tile("tall.jpg")
    tab.button("Show the whole picture").click()
    frame = dialog.locator(".frame").last
    expect(frame.locator("svg")).to_have_attribute("viewBox", "0 0 300 1200")
    assert share_of(frame.locator(".outline"), frame)[1::2] == pytest.approx([0.52, 0.73], abs=0.03)
    assert frame.bounding_box()["height"] < 800
    tab.button("Actual size").click()
    expect(frame).to_have_css("height", "1200px")

    page.goto(f"{tab.origin}/{link}".replace("view=search", "view=browse"))
    dialog.get_by_role("link", name="Search with this").click()
    expect(page.get_by_text("Searching with the box.")).to_be_visible()


def test_a_moment_plays_at_once_and_the_link_follows(tab: Tab, collection: str) -> None:
    frames = [frame for seed in (74, 75, 76) for frame in [scene(seed, (240, 180))] * 20]
    tab.client.add(collection, [("film.webm", video(frames, "webm", rate=5))])
    page = tab.open(collection=collection)
    tab.choose("Choose a picture", payload("still.jpg", small(75)))
    expect(tab.tile("film.webm", ".confirmed").locator(".part")).to_have_text("0:04")
    with tab.failing("**/originals/*"):
        dialog = tab.open_tile("film.webm")
        expect(dialog.get_by_role("alert")).to_contain_text("did not play")
        expect(dialog.locator("output")).to_have_text("0:04, shot 2 of 3")
        expect(dialog).to_contain_text("WebM, ")
    with page.expect_response("**/originals/*") as fetched:
        tab.button("Try again").click()
    assert fetched.value.status == 206
    player = dialog.locator("video")
    expect(dialog.locator("output")).to_have_text("0:08, shot 3 of 3")
    assert 4 <= player.evaluate("video => video.pause() ?? video.played.start(0)") < 5
    assert json.loads(tab.route["at"][0])["seconds"] >= 8
    dialog.get_by_label("Which shot").press("Home")
    expect(player).to_have_js_property("currentTime", 0)
    assert page.evaluate("localStorage.getItem('lookalike.key')") not in str(tab.urls)


def test_a_video_that_the_browser_cannot_play_stays_a_still(tab: Tab, collection: str) -> None:
    frames = [scene(77, (240, 180))] * 25
    # No browser reads AVI, and none decodes this MOV's MPEG-4 part 2.
    tab.client.add(collection, [(f"old.{kind}", video(frames, kind)) for kind in ("avi", "mov")])
    page = tab.open(view="browse", collection=collection)
    expect(tab.tile("old.avi").locator(".part")).to_have_text("0:01")
    dialog = tab.open_tile("old.avi")
    expect(dialog.get_by_alt_text("old.avi")).to_be_visible()
    expect(dialog.locator("video")).to_have_count(0)

    page.keyboard.press("ArrowRight")
    expect(dialog.get_by_role("alert")).to_contain_text("did not play")
    expect(dialog.locator("video")).to_have_count(0)
    expect(dialog.get_by_alt_text("old.mov")).to_be_visible()
