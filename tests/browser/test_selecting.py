"""Browsing by date, acting on several pictures at once, and the bin."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.tab import GALLERY, Tab, small
from tests.browser.test_devices import PHONE


def labels(tab: Tab, collection: str) -> list[str | None]:
    return [image.label for image in tab.client.images(collection)]


def test_months_are_headings_and_a_year_or_a_place_is_one_step_away(
    tab: Tab, collection: str
) -> None:
    rows = {
        "a.jpg": {"file.taken": "2019-12-31T23:30:00", "file.city": "Oslo"},
        "b.jpg": {"file.taken": "2021-01-01T00:10:00", "file.keywords": ["snow", "ski"]},
        "c.jpg": {"file.taken": "1950", "file.city": "Oslo"},
        "d.jpg": {"file.keywords": ["snow"]},
    }
    tab.client.add(
        collection, [(name, small(70 + i)) for i, name in enumerate(rows)], manifest=rows
    )
    page = tab.open(view="browse", collection=collection)
    headings = page.locator(".gallery .heading")
    page.set_viewport_size({"width": 1280, "height": 1400})
    expect(headings).to_have_text(["January 2021", "December 2019", "1950", "No date"])
    page.get_by_label("Jump to a year").select_option("2019")
    expect(tab.names).to_have_text(["a.jpg", "c.jpg", "d.jpg"])
    page.get_by_role("link", name="snow").click()
    expect(tab.names).to_have_text(["b.jpg", "d.jpg"])
    page.get_by_role("link", name="Oslo").click()
    expect(tab.names).to_have_text(["a.jpg", "c.jpg"])
    page.get_by_label("Order").select_option("By name")
    expect(headings).to_have_count(0)


def test_the_keyboard_labels_several_and_undo_spares_a_later_edit(
    tab: Tab, collection: str
) -> None:
    files = [(f"{seed}.jpg", small(seed)) for seed in range(74, 78)]
    tab.client.add(collection, files, manifest={"74.jpg": {"label": "old"}})
    page = tab.open(view="browse", collection=collection)
    toast = page.locator(".toast")
    tab.tile("74.jpg").locator("a.frame").focus()
    for key in ("Space", "ArrowRight", "ArrowRight", "Shift+Space", "Tab", "Enter"):
        page.keyboard.press(key)
        expect(page.get_by_role("group", name="Selection")).to_be_visible()
    expect(page.get_by_role("alertdialog", name="Label 3 pictures")).to_be_visible()
    page.keyboard.type("007\n")
    expect(toast).to_contain_text("Labelled 3 pictures.")
    assert labels(tab, collection) == ["007", "007", "007", None]

    tab.client.update(collection, "75.jpg", label="theirs")
    page.keyboard.press("Control+z")
    expect(toast).to_contain_text("Updated 2 pictures. Left 1 alone. 75.jpg: ")
    assert labels(tab, collection) == ["old", "theirs", None, None]


@pytest.mark.parametrize(("action", "yes"), [("Label", "Save"), ("Share", "Make a link")])
def test_an_action_spares_a_picture_that_has_replaced_a_selected_one(
    tab: Tab, collection: str, action: str, yes: str
) -> None:
    tab.allow(409)
    rows = {"a.jpg": {"label": "old"}, "b.jpg": {"label": "old"}}
    tab.client.add(collection, [("a.jpg", small(74)), ("b.jpg", small(75))], manifest=rows)
    page = tab.open(view="browse", collection=collection)
    tab.button("Select").click()
    tab.button("Select all").click()
    tab.button(action).click()
    tab.client.add(collection, [("a.jpg", small(76))], replace=True)
    tab.agree(yes)
    expect(page.locator(".toast")).to_contain_text("Another picture has replaced a.jpg")
    assert labels(tab, collection) == ["old", "old"]

    expect(page.get_by_role("checkbox", checked=True)).to_have_count(1)
    tab.button("To the bin").click()
    expect(tab.names).to_have_text(["a.jpg"])


@pytest.mark.parametrize("device", [PHONE])
def test_a_finger_bins_and_restores_and_erasing_takes_only_what_was_shown(
    tab: Tab, collection: str
) -> None:
    tab.allow(404)
    tab.client.add(collection, [(f"{seed}.jpg", small(seed)) for seed in range(78, 81)])
    page = tab.open(view="browse", collection=collection)
    toast, binned = page.locator(".toast"), page.locator(".binned .name")
    tab.button("Select").tap()
    for name in ("78.jpg", "79.jpg"):
        page.get_by_role("checkbox", name=name).tap()
    with tab.failing("**/v1/jobs/*"):
        tab.button("To the bin").tap()
        expect(toast).to_contain_text("Waiting for the service")
    expect(toast).to_contain_text("Moved 2 pictures to the bin.")

    page.get_by_role("link", name="Bin 2").tap()
    expect(page.locator(".binned img.loaded")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    tab.button("Restore 78.jpg").tap()
    expect(toast).to_contain_text("Restored 1 picture.")
    expect(binned).to_have_text(["79.jpg"])

    tab.button("Erase all for good…").tap()
    expect(page.get_by_role("alertdialog")).to_contain_text("Erase 1 picture for good?")
    tab.client.move_to_bin(collection, ids=["80.jpg"])
    tab.agree("Erase for good")
    expect(toast).to_have_text("Erased 1 picture for good.")
    expect(binned).to_have_text(["80.jpg"])


def test_a_failed_download_stays_selected_and_a_share_spares_the_session(tab: Tab) -> None:
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, saved = tab.open(view="browse", folder="scenes/"), []
    page.on("download", lambda download: saved.append(download.suggested_filename))
    tab.tile("scenes/0.jpg").hover()
    tab.tile("scenes/0.jpg").locator(".tick").click()
    page.get_by_role("checkbox", name="scenes/6.jpg").click(modifiers=["Shift"])
    tab.button("Share").click()
    tab.button("And 2 more").click()
    expect(page.locator(".names li")).to_have_count(7)
    tab.agree("Make a link")
    tab.button("Copy the link").click()
    expect(page.locator(".toast")).to_have_text("Copied the link.")
    link = page.evaluate("navigator.clipboard.readText()")

    with tab.failing("**/originals/scenes/3.jpg*", 500):
        tab.button("Download").click()
        expect(page.locator(".toast")).to_contain_text("Downloaded 6 of 7. The rest")
    expect(page.get_by_role("checkbox", checked=True)).to_have_accessible_name("scenes/3.jpg")
    assert sorted(saved) == [f"{seed}.jpg" for seed in (0, 1, 2, 4, 5, 6)]

    guest = Tab(page.context.new_page(), tab.client)
    guest.page.goto(link)
    guest.button("Select").click()
    expect(guest.names).to_have_count(7)
    actions = guest.page.get_by_role("group", name="Selection").get_by_role("button")
    expect(actions).to_have_text(["Download", ""])
    expect(guest.page.get_by_role("link", name="Bin")).to_have_count(0)
    assert guest.faults == []
    page.goto(f"{tab.origin}/#view=browse&collection={GALLERY}&show=bin")
    page.reload()
    expect(page.get_by_role("heading", name="Bin", exact=True)).to_be_visible()


def test_an_erased_file_in_place_is_taken_back(tab: Tab, collection: str, tmp_path: Path) -> None:
    (folder := tmp_path.resolve() / "archive").mkdir()
    for seed in (81, 82):
        (folder / f"{seed}.jpg").write_bytes(small(seed))
    tab.client.add_in_place(collection, folder)
    tab.client.remove(collection, ids=["archive/81.jpg"])
    page = tab.open(view="browse", collection=collection, show="bin")
    tab.button("Add removed files again").click()
    expect(page.locator(".names li")).to_have_text(["archive/81.jpg"])
    tab.agree("Add")
    expect(page.locator(".toast")).to_contain_text("Added 1 picture.")
    assert len(labels(tab, collection)) == 2


def test_a_restore_says_that_another_picture_made_way(tab: Tab, collection: str) -> None:
    for seed in (78, 79):
        tab.client.add(collection, [("a.jpg", small(seed))], replace=True)
    page = tab.open(view="browse", collection=collection, show="bin")
    tab.button("Restore a.jpg").click()
    said = "Restored 1 picture. 1 picture of the same name went to the bin."
    expect(page.locator(".toast p")).to_have_text(said)
