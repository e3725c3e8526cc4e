"""Adding, browsing, editing and deleting, each in a collection of its own."""

import hashlib
import io
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import Locator, expect

from tests.browser.tab import MARKUP, Tab, payload
from tests.pictures import encode, scene
from tests.stack import Stack


def small(seed: int) -> bytes:
    return encode(scene(seed, (240, 180)))


def newest_job(tab: Tab) -> Locator:
    return tab.page.locator(".job").filter(has_text="Upload").first


def test_an_upload_shows_its_progress_and_then_its_failures(
    tab: Tab, stack: Stack, collection: str
) -> None:
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("inside/packed.jpg", small(31))
    files = {
        MARKUP: small(30),
        "more.zip": archive.getvalue(),
        "<b>broken.jpg": b"Not a picture",
        "rows.csv": b"id,label,note\ninside/packed.jpg,<i>boxed</i>,<script>x</script>\n",
    }
    page = tab.open(view="add")
    page.get_by_role("combobox", name="Collection Letters").fill(collection)
    stack.stop("extract")
    try:
        tab.choose("Choose files", [payload(*file) for file in files.items()])
        job = newest_job(tab)
        expect(job).to_contain_text("queued")
        expect(job.get_by_role("progressbar")).to_be_visible()
    finally:
        stack.start("extract")
    expect(job).to_contain_text("2 indexed · 1 failed")
    expect(job.locator(".badge")).to_have_text("Partly done")
    expect(job.locator(".item-id")).to_have_text(["<b>broken.jpg"])
    with page.expect_response("**/retry") as retried:
        tab.button("Retry the failed files").click()
    assert (retried.value.status, retried.value.json()["collection"]) == (202, collection)

    job.get_by_role("link", name="Browse").click()
    expect(page.locator(".tile .name")).to_have_text([MARKUP, "packed.jpg"])
    expect(tab.tile("inside/packed.jpg").locator(".label")).to_have_text("<i>boxed</i>")
    tab.tile("inside/packed.jpg").get_by_title("Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("<script>x</script>")


def test_a_big_dropped_folder_goes_in_batches_as_one_job(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    folder = tmp_path / "trip"
    (folder / "day 1").mkdir(parents=True)
    for number in range(120):
        (folder / f"{number}.txt").write_text("A note")
    for seed in (32, 33):
        (folder / "day 1" / f"{seed}.jpg").write_bytes(small(seed))
    page = tab.open(view="add", collection=collection)
    page.get_by_label("Label each picture").check()
    devtools = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": dragged})

    expect(newest_job(tab)).to_contain_text("2 indexed · 120 skipped")
    expect(newest_job(tab).locator(".badge")).to_have_text("Done")
    found = {image.id: image.label for image in tab.client.images(collection)}
    assert found == {"trip/day 1/32.jpg": "day 1", "trip/day 1/33.jpg": "day 1"}
    # One request opens the job, two carry files and one closes it.
    assert sum(url.endswith(f"{collection}/images") for url in tab.urls) == 4


def test_a_refused_upload_can_be_resumed_and_then_cancelled(tab: Tab, collection: str) -> None:
    page = tab.open(view="add", collection=collection)
    tab.allow(413)
    # Last first: the request that opens the job passes, a proxy refuses the next, and one hangs.
    page.route("**/images", lambda route: None)
    page.route("**/images", lambda route: route.fulfill(status=413), times=1)
    page.route("**/images", lambda route: route.continue_(), times=1)
    tab.choose("Choose files", payload("a.jpg", small(34)))
    expect(newest_job(tab).locator(".badge")).to_have_text("Interrupted")
    expect(newest_job(tab)).to_contain_text("status 413")
    tab.button("Resume").click()
    expect(newest_job(tab).locator(".badge")).to_have_text("Sending")
    tab.button("Cancel").click()
    expect(newest_job(tab).locator(".badge")).to_have_text("Cancelled")


@pytest.mark.parametrize("choice", ["Replace", "Keep both"])
def test_a_taken_name_is_never_overwritten_unasked(tab: Tab, collection: str, choice: str) -> None:
    old, new = small(35), small(36)

    def stored() -> dict[str, bytes]:
        known = {hashlib.sha256(content).hexdigest(): content for content in (old, new)}
        return {image.id: known[image.sha256] for image in tab.client.images(collection)}

    page = tab.open(view="add", collection=collection)
    tab.choose("Choose files", payload("IMG_1.jpg", old))
    expect(newest_job(tab)).to_contain_text("1 indexed")
    tab.choose("Choose files", payload("IMG_1.jpg", new))
    expect(newest_job(tab)).to_contain_text("Nothing was replaced")
    assert stored() == {"IMG_1.jpg": old}

    tab.button(choice).click()
    if choice == "Replace":
        page.get_by_role("alertdialog").get_by_role("button", name="Replace").click()
    expect(page.locator(".job", has_text="Upload").locator(".badge")).to_have_text(
        ["Done", "Failed", "Done"]
    )
    both = {"IMG_1.jpg": old, "IMG_1 (2).jpg": new}
    assert stored() == ({"IMG_1.jpg": new} if choice == "Replace" else both)


def test_browsing_by_label_and_by_group(tab: Tab) -> None:
    page = tab.open(view="browse")
    facets = page.get_by_role("navigation", name="Labels and groups")
    facets.get_by_title("odd").click()
    expect(page.locator(".tile .label")).to_have_text(["odd"] * 8)
    group = facets.get_by_title("Group").first
    group.click()
    expect(page.locator(".tile .name")).to_have_count(int(group.locator(".count").inner_text()))
    tab.button("Model").click()
    expect(page.get_by_role("region", name="Model")).to_contain_text("Visual words")


def test_a_long_list_loads_as_it_is_scrolled_and_back_returns_to_the_place(
    tab: Tab, collection: str
) -> None:
    tab.client.add(collection, [(f"{n:02}.jpg", encode(scene(n, (64, 48)))) for n in range(64)])
    tab.page.set_viewport_size({"width": 340, "height": 600})
    page = tab.open(view="browse", collection=collection)
    expect(tab.tile("00.jpg").locator("img.loaded")).to_be_visible()
    expect(page.locator(".tile .name")).to_have_count(60)
    assert sum("/thumbnails/" in url for url in tab.urls) < 30
    tab.tile("59.jpg").scroll_into_view_if_needed()
    tab.tile("63.jpg").locator("a.frame").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("63.jpg")
    page.go_back()
    expect(tab.tile("63.jpg")).to_be_in_viewport()


def test_labelling_weeding_duplicates_and_deleting(tab: Tab, collection: str) -> None:
    files = {"big.jpg": scene(40), "little.jpg": scene(40, (400, 300)), "other.jpg": scene(41)}
    tab.client.add(collection, [(name, encode(picture)) for name, picture in files.items()])
    page = tab.open(view="duplicates", collection=collection)
    tab.button("Scan for duplicates").click()
    expect(page.locator(".copy .name")).to_have_text(["big.jpg", "little.jpg"])
    expect(page.locator(".copy").last).to_contain_text("400 × 300")  # noqa: RUF001
    tab.button("Keep only this").first.click()
    tab.button("Cancel").click()
    assert len(list(tab.client.images(collection))) == 3
    tab.button("Keep only this").first.click()
    tab.button("Delete").click()
    expect(page.get_by_text("No duplicates")).to_be_visible()

    page.get_by_role("link", name="Browse").click()
    tab.tile("big.jpg").get_by_title("Details").click()
    page.get_by_role("textbox", name="Label").fill("keeper")
    tab.button("Save").click()
    expect(tab.tile("big.jpg").locator(".label")).to_have_text("keeper")
    tab.button("Next picture").click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text("other.jpg")
    tab.button("Delete this picture").click()
    tab.button("Delete").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".tile .name")).to_have_text(["big.jpg"])
    assert [(each.id, each.label) for each in tab.client.images(collection)] == [
        ("big.jpg", "keeper")
    ]

    tab.allow(404)  # Of requests that are under way when it goes.
    tab.button("Model").click()
    tab.button("Delete collection").click()
    page.get_by_label("Type its name").fill(collection)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Deleted {collection}.")).to_be_visible()
    assert collection not in [each.name for each in tab.client.collections()]
