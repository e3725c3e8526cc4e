"""Pages, moments of videos, and camera data."""

import io

from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.browser.tab import Tab, payload, small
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
    dialog.get_by_role("link", name="Search with this").click()
    expect(page.locator(".query-name")).to_contain_text("Page 3")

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
    tab.open_tile("tall.jpg").get_by_role("link", name="Search with this").click()
    expect(page.get_by_text("Searching with the box.")).to_be_visible()


def test_a_moment_opens_as_a_still_and_plays_from_there_when_asked(
    tab: Tab, collection: str
) -> None:
    frames = [frame for seed in (74, 75, 76) for frame in [scene(seed, (240, 180))] * 20]
    tab.client.add(collection, [("film.webm", video(frames, "webm", rate=5))])
    page = tab.open(collection=collection)
    tab.choose("Choose a picture", payload("still.jpg", small(75)))
    expect(tab.tile("film.webm", ".confirmed").locator(".part")).to_have_text("0:04")
    dialog = tab.open_tile("film.webm")
    expect(dialog.locator("output")).to_have_text("0:04, shot 2 of 3")
    expect(dialog.get_by_alt_text("film.webm")).to_have_attribute("data-sharp", "true")
    assert not any("/originals/" in url for url in tab.urls)

    play, player = tab.button("Play from 0:04"), dialog.locator("video")
    with tab.failing("**/originals/*"):
        play.click()
        expect(dialog.get_by_role("alert")).to_contain_text("did not answer")
    with tab.slow("**/originals/*"):
        play.click()
        expect(dialog.get_by_role("progressbar")).to_be_visible()
        tab.button("Cancel").click()
    play.click()
    expect(player).to_be_focused()
    expect(player).to_have_js_property("played.length", 1)
    assert 4 <= player.evaluate("video => video.played.start(0)") < 5
    player.evaluate("video => video.pause()")
    tab.button("Previous shot").click()
    assert player.evaluate("video => video.currentTime") < 1
    assert page.evaluate("localStorage.getItem('lookalike.key')") not in str(tab.urls)


def test_a_video_that_the_browser_cannot_play_stays_a_still(tab: Tab, collection: str) -> None:
    frames = [scene(77, (240, 180))] * 25
    # No browser reads AVI, and none decodes this MOV's MPEG-4 part 2.
    tab.client.add(collection, [(f"old.{kind}", video(frames, kind)) for kind in ("avi", "mov")])
    page = tab.open(view="browse", collection=collection)
    expect(tab.tile("old.avi").locator(".part")).to_have_text("0:01")
    dialog = tab.open_tile("old.avi")
    expect(dialog.get_by_alt_text("old.avi")).to_be_visible()
    expect(tab.button("Play")).to_be_hidden()

    page.keyboard.press("ArrowRight")
    tab.button("Play").click()
    expect(dialog.get_by_role("alert")).to_contain_text("cannot play")
    expect(dialog.locator("video")).to_have_count(0)
    expect(dialog.get_by_alt_text("old.mov")).to_be_visible()
