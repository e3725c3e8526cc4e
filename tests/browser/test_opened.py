"""The opened picture: why it was found, what is printed on it, and changing it."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.tab import Tab, share_of, small
from tests.media import several
from tests.printing import printed


def test_found_words_are_marked_and_print_is_outlined_and_copied(tab: Tab, collection: str) -> None:
    pages = [printed(["Minutes"]), printed(["Harbour Bakery", "Total 12.50", "Sourdough loaf"])]
    title = "🥖🥖 <b>Sourdough</b> from the harbour"
    tab.client.configure(collection, embedding_model="none", read_text=True)
    files = {"bill.tif": several(pages, "TIFF"), "bread.jpg": small(50)}
    tab.client.add(collection, files.items(), manifest={"bread.jpg": {"title": title}})
    tab.client.wait_until_idle(collection)

    page = tab.open(collection=collection, text="sourdough harbour")
    expect(tab.tile("bread.jpg", ".fitting").locator("mark")).to_have_text(["Sourdough", "harbour"])
    expect(tab.open_tile("bread.jpg").locator("dd:has(mark)")).to_have_text(title)
    page.keyboard.press("Escape")

    with tab.failing("**/texts/*", 500):
        dialog = tab.open_tile("bill.tif")
        text = dialog.get_by_role("region", name="Printed text")
        expect(text).to_contain_text("did not load")
    text.get_by_role("button").click()
    expect(text.locator("mark")).to_have_text(["Harbour", "Sourdough"])
    outlines = dialog.locator(".outline")
    expect(outlines).to_have_count(2)
    corner = share_of(outlines.first, dialog.locator(".frame"))[:2]
    assert corner == pytest.approx([40 / 480, 45 / 240], abs=0.04)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.button("Copy the text").click()
    expect(page.locator(".toast")).to_contain_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "Harbour Bakery\nTotal 12.50\nSourdough loaf"
    tab.button("Previous page").click()
    expect(text.locator(".lines")).to_have_text("Minutes")
    expect(outlines).to_have_count(0)


def test_a_label_is_corrected_within_its_list_and_undone(tab: Tab, collection: str) -> None:
    other, names = tab.client, ["a.jpg", "b.jpg", "c.jpg"]
    rows = {name: {"label": "cat", "label_source": "model"} for name in names}
    other.add(collection, [(name, small(51 + n)) for n, name in enumerate(names)], manifest=rows)
    tab.allow(409)
    page = tab.open(view="browse", collection=collection, label="cat")
    dialog, field = tab.open_tile("b.jpg"), page.get_by_role("textbox", name="Label")
    mark = dialog.get_by_text("A model gave this label.")

    def relabel(label: str) -> None:
        expect(mark).to_be_visible()
        field.fill(label)
        field.press("Enter")
        expect(tab.names).to_have_text(["a.jpg", "c.jpg"])

    relabel("dog")
    tab.button("Undo").click()
    expect(tab.names).to_have_text(names)
    relabel("fox")
    other.update(collection, "b.jpg", label="wolf")
    tab.button("Undo").click()
    expect(page.locator(".toast")).to_contain_text("Someone has changed the label of b.jpg")
    assert other.image(collection, "b.jpg").label == "wolf"

    expect(tab.button("Previous picture")).to_be_enabled()
    tab.button("Next picture").click()
    expect(dialog.get_by_role("heading")).to_have_text("c.jpg")
    tab.button("Confirm").click()
    expect(mark).to_be_hidden()


def test_only_the_picture_that_is_shown_goes_to_the_bin(tab: Tab, collection: str) -> None:
    tab.allow(404, 409)
    tab.client.add(collection, [("a.jpg", small(54)), ("b.jpg", small(55))])
    page = tab.open(view="browse", collection=collection)
    dialog, move = tab.open_tile("a.jpg"), tab.button("Move to the bin")
    toast, request = page.locator(".toast"), re.compile(r"/bin$")
    with tab.failing(request):
        move.click()
        expect(toast).to_contain_text("did not answer")
    with tab.slow(request):
        move.click()
        tab.client.add(collection, [("a.jpg", small(56))], replace=True)
    expect(toast).to_contain_text("Another picture has replaced")

    tab.button("Next picture").click()
    expect(dialog.get_by_role("heading")).to_have_text("b.jpg")
    move.click()
    expect(dialog).to_be_hidden()
    expect(toast).to_contain_text("Moved 1 picture to the bin.")
    expect(tab.names).to_have_text(["a.jpg"])
    tab.button("Undo").click()
    expect(tab.names).to_have_text(["a.jpg", "b.jpg"])
