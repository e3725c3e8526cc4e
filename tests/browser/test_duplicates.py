"""Scanning, judging and resolving, each test in a collection of its own."""

import io
import re
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Locator, Page, expect

from lookalike.schemas import Error
from lookalike.storage.servers.store import Store
from lookalike.storage.work.jobs import JobStore
from tests.browser.tab import Tab
from tests.described import with_iptc
from tests.pictures import encode, scene
from tests.stack import Stack


def pair(seed: int, turn: int = 90) -> list[tuple[str, bytes]]:
    """A picture, and a smaller copy of it that is turned."""
    turned = scene(seed).resize((480, 360), Image.Resampling.LANCZOS).rotate(turn, expand=True)
    return [
        (f"{seed}/big.png", encode(scene(seed), "PNG")),
        (f"{seed}/little.png", encode(turned, "PNG")),
    ]


def scanned(tab: Tab, collection: str, groups: int) -> Page:
    page = tab.open(view="duplicates", collection=collection)
    tab.button("Scan for duplicates").click()
    expect(page.locator(".group")).to_have_count(groups)
    return page


def group_of(page: Page, seed: int) -> Locator:
    return page.locator(".group", has_text=f"{seed}/big.png")


def stored(tab: Tab, collection: str) -> dict[str, str | None]:
    return {image.id: image.label for image in tab.client.images(collection)}


def test_each_file_is_said_to_have_its_own_caption(tab: Tab, collection: str) -> None:
    files = [
        (f"62/{name}.jpg", with_iptc(encode(scene(62).resize(size)), [(120, name.encode())]))
        for name, size in [("big", (640, 480)), ("little", (480, 360))]
    ]
    tab.client.add(collection, files)
    expect(scanned(tab, collection, groups=1).locator(".group .extras")).to_have_text(
        [
            "Unlike the spare, it has more pixels and a caption of its own.",
            "Unlike the best, it has a caption of its own.",
        ]
    )


def test_resolving_all_leaves_what_is_in_doubt_and_can_be_undone(tab: Tab, collection: str) -> None:
    labels = {"60/little.png": "gained", "61/big.png": "kept", "61/little.png": "lost"}
    rows = {name: {"label": each} for name, each in labels.items()}
    tab.client.add(collection, pair(60, turn=0) + pair(61), manifest=rows)
    page, before = scanned(tab, collection, groups=2), stored(tab, collection)
    question, toast = page.get_by_role("alertdialog"), page.locator(".toast")
    expect(group_of(page, 61).locator(".conflicts")).to_contain_text("“lost” of 61/little.png")
    expect(page.locator(".copy:has(.doubt:not(:empty)) .name")).to_have_text(["61/little.png"])

    expect(group_of(page, 61).locator(".badge")).to_have_text(["Best", "Turned"])
    extras = ["Unlike the spare, it has more pixels.", "Unlike the best, it has a label."]
    expect(group_of(page, 60).locator(".extras")).to_have_text(extras)
    group_of(page, 60).get_by_role("button", name="Keep only this").last.click()
    expect(question).to_contain_text("what goes to the bin has more pixels.")
    expect(question).to_contain_text(re.compile("You keep 480 . 360.*big.png · 640 . 480", re.S))
    tab.agree("Cancel")

    tab.button("Keep the best of each").click()
    expect(question).to_contain_text("move 1 spare to the bin?")
    expect(question).to_contain_text("1 spare in doubt will stay")
    tab.agree("Move to the bin")
    expect(toast).to_contain_text("Moved 1 picture to the bin. Updated 1 picture. Left 1 alone.")
    expect(group_of(page, 60)).to_have_count(0)
    assert stored(tab, collection) == {
        "60/big.png": "gained",
        "61/big.png": "kept",
        "61/little.png": "lost",
    }
    tab.button("Undo").click()
    expect(toast).to_contain_text("Undone. Restored 1 picture.")
    assert stored(tab, collection) == before

    group_of(page, 61).get_by_role("button", name="Keep only this").first.click()
    expect(question).to_contain_text("“lost” of 61/little.png")
    expect(question).to_contain_text("doubts about 1 spare")
    tab.agree("Move to the bin")
    expect(page.locator(".toast")).to_contain_text("Moved 1 picture to the bin.")
    assert [(each.id, each.label) for each in tab.client.bin(collection)] == [
        ("61/little.png", "lost")
    ]
    page.keyboard.press("Control+z")
    expect(toast).to_contain_text("Undone.")
    assert stored(tab, collection) == before


def test_a_spare_in_place_passes_on_its_label_and_a_bad_group_is_named(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    tab.allow(404, 409)
    files = dict(file for seed in (67, 68, 69) for file in pair(seed, turn=0))
    for name in ("67/little.png", "68/big.png"):
        (path := tmp_path.resolve() / name).parent.mkdir()
        path.write_bytes(files.pop(name))
        tab.client.add_in_place(collection, path.parent)
    tab.client.add(collection, files.items(), manifest={"67/little.png": {"label": "gained"}})
    page = scanned(tab, collection, groups=3)
    group_of(page, 67).get_by_role("button", name="Keep this").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("label: gained")
    tab.agree("Keep")
    expect(group_of(page, 67).locator(".fields")).to_have_text(["gained", "gained"])

    (tmp_path / "68/big.png").unlink()
    tab.button("Keep the best of each").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("move 2 spares to the bin?")
    tab.agree("Move to the bin")
    expect(page.locator(".toast")).to_contain_text("Left 1 alone. 1 failed. 68/little.png: ")
    assert [each.id for each in tab.client.bin(collection)] == ["69/little.png"]


def test_a_spare_stays_if_the_picture_to_keep_went_meanwhile(tab: Tab, collection: str) -> None:
    tab.allow(404, 409)
    tab.client.add(collection, pair(62) + pair(63))
    page = scanned(tab, collection, groups=2)
    group_of(page, 62).get_by_role("button", name="Keep only this").first.click()
    expect(page.get_by_role("alertdialog")).to_be_visible()
    tab.client.remove(collection, ids=["62/big.png"])
    tab.agree("Move to the bin")
    expect(page.locator(".toast")).to_contain_text("62/big.png")
    expect(group_of(page, 62)).to_have_count(0)
    assert "62/little.png" in stored(tab, collection)
    expect(group_of(page, 63).get_by_role("button", name="Keep only this").first).to_be_focused()


def test_two_pictures_are_compared_upright_zoomed_and_as_a_difference(
    tab: Tab, collection: str
) -> None:
    tab.client.add(collection, pair(64))
    page = scanned(tab, collection, groups=1)
    page.get_by_label("Compare 64/little.png").click()
    dialog = page.get_by_role("dialog")
    panes = dialog.locator(".viewport")
    expect(panes.locator("img.loaded[data-sharp]")).to_have_count(2)
    expect(dialog.get_by_role("status")).to_contain_text("The best to keep is 64/big.png. It has")
    expect(dialog.locator(".doubt").last).to_contain_text("turned")

    def shown(pane: Locator) -> np.ndarray:
        picture = Image.open(io.BytesIO(pane.locator(".sheet").screenshot(animations="disabled")))
        return np.asarray(picture.convert("L").resize((32, 24)), float)

    assert np.corrcoef(shown(panes.first).ravel(), shown(panes.last).ravel())[0, 1] > 0.98
    tab.button("Difference").click()
    expect(panes).to_have_count(1)
    expect(panes.locator("img.loaded[data-sharp]")).to_have_count(2)
    assert shown(panes).mean() < 40

    tab.button("Side by side").click()
    tab.button("Zoom in").click()
    expect(panes.first).not_to_have_js_property("scrollLeft", 0)
    panes.first.evaluate("pane => pane.scrollTo(7, 11)")
    expect(panes.last).to_have_js_property("scrollLeft", 7)
    expect(panes.last).to_have_js_property("scrollTop", 11)


def test_only_a_complete_and_current_scan_gives_the_all_clear(
    tab: Tab, stack: Stack, collection: str
) -> None:
    tab.client.add(collection, pair(65)[:1])
    page = tab.open(view="duplicates", collection=collection)
    all_clear, warning = page.get_by_role("heading", name="No duplicates"), page.locator(".warning")
    stack.stop("extract")
    try:
        tab.button("Scan for duplicates").click()
        expect(page.get_by_role("heading", name="Scanning")).to_be_visible()
        expect(all_clear).to_be_hidden()
        tab.button("Cancel").click()
        expect(warning).to_contain_text("cancelled")
        expect(all_clear).to_be_hidden()
        store, scan = Store(stack.settings), tab.client.scan_duplicates(collection, wait=False)
        error = Error(code="storage_full", message="The disk is full.")
        store.transact(partial(JobStore(store, scan.id).complete, error=error))
        expect(warning).to_contain_text("The latest scan failed. The disk is full.")
    finally:
        stack.start("extract")
    tab.button("Scan again").click()
    expect(all_clear).to_be_visible()

    tab.client.add(collection, [("crop.jpg", encode(scene(65).crop((40, 30, 560, 420))))])
    expect(warning).to_be_visible()
    expect(all_clear).to_be_hidden()

    tab.button("Copies").click()
    tab.button("Scan for copies").click()
    expect(page.locator(".copy .name")).to_have_count(2)
    expect(page.get_by_role("button", name="Keep")).to_have_count(0)


def test_copies_in_another_collection_are_named_by_it_and_follow_it(
    tab: Tab, collection: str
) -> None:
    tab.allow(404)
    other = f"{collection}-web"
    tab.client.add(collection, [("a.jpg", encode(scene(66)))])
    crops = {"a.jpg": (40, 30, 560, 420), "b.jpg": (80, 60, 640, 480)}
    tab.client.add(other, [(name, encode(scene(66).crop(box))) for name, box in crops.items()])
    page = tab.open(view="duplicates", collection=collection, kind="copies")
    page.get_by_label("Where to look").select_option(other)
    tab.button("Scan for copies").click()
    expect(page.locator(".copy", has_text=other)).to_have_count(2)

    page.locator(".copy", has_text=other).get_by_label("Compare a.jpg").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("h3")).to_have_text([f"a.jpg in {collection}", f"a.jpg in {other}"])
    expect(dialog.locator("img.loaded[data-sharp]")).to_have_count(2)
    tab.button("Close").click()
    tab.client.remove(other, ids=["b.jpg"])
    expect(page.locator(".copy .name")).to_have_text(["a.jpg", "a.jpg"])
