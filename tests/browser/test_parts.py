"""Pages and camera data."""

import io

from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.browser.tab import Tab, payload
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
    tab.button("Filter").click()
    tab.add_condition("Date taken", "is on or after", "2019-06-29")
    expect(tab.names).to_have_text(["photo.jpg"])
    expect(tab.open_tile("photo.jpg").locator("dl div", has_text="Camera")).to_have_text(
        "CameraAcme Box 1"
    )
