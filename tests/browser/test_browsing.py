"""Browsing and filtering, also while a second user changes the collection."""

import re

from playwright.sync_api import expect

from tests.browser.long_list import LongList
from tests.browser.tab import GALLERY, Tab, small


def test_browsing_by_folder_by_label_and_by_group(tab: Tab) -> None:
    page = tab.open(view="browse")
    facets = page.get_by_role("navigation", name="Folders, labels and groups")
    facets.get_by_title("scenes").click()
    expect(tab.names).to_have_text([f"{seed}.jpg" for seed in range(10)])
    facets.get_by_title("odd").click()
    expect(page.locator(".tile .label")).to_have_text(["odd"] * 8)
    group = facets.get_by_title(re.compile("^Group")).first
    expect(group.locator("img.loaded")).to_be_visible()
    group.click()
    expect(tab.names).to_have_count(int(group.inner_text()))


def test_conditions_add_up_and_a_refused_one_changes_nothing(tab: Tab) -> None:
    tab.allow(400)
    page = tab.open(view="browse")
    form, chips = page.get_by_role("form", name="Filter"), page.locator(".toolbar .chip")
    tab.button("Filter").click()
    tab.add_condition("rank", "is at least", "1")
    expect(chips).to_have_count(1)
    tab.add_condition("rank", "is at most", "8")
    expect(chips).to_have_count(2)
    form.get_by_label("Field").select_option("place")
    form.get_by_role("button", name="Washington, DC").click()
    expect(tab.names).to_have_text(["4.jpg", "8.jpg"])
    tab.add_condition("place", "is", "Oslo")
    conditions = ["rank is at least 1", "rank is at most 8", "place is Washington, DC or Oslo"]
    expect(chips).to_have_text(conditions)

    tab.add_condition("rank", "is at least", "soon")
    expect(form.get_by_role("alert")).to_contain_text("rank")
    expect(form.get_by_role("alert")).not_to_contain_text("gte")
    expect(form.get_by_label("Value", exact=True)).to_have_value("soon")
    expect(tab.names).to_have_text(["1.jpg", "4.jpg", "5.jpg", "8.jpg"])
    tab.button("Remove: rank is at most 8").click()
    expect(chips).to_have_text(conditions[::2])


def test_the_page_follows_what_another_user_does(tab: Tab, collection: str) -> None:
    tab.allow(404)
    other = tab.client
    other.add(
        collection,
        [("a.jpg", small(40)), ("b.jpg", small(41))],
        manifest={"a.jpg": {"label": "cat"}, "b.jpg": {"label": "cat"}},
    )
    page = tab.open(view="browse", collection=collection, label="cat")
    expect(tab.names).to_have_text(["a.jpg", "b.jpg"])
    picker = page.get_by_label("Collection")
    picker.focus()
    element = picker.element_handle()

    other.add(
        collection,
        [("c.jpg", small(42))],
        manifest={"c.jpg": {"label": "cat"}, "a.jpg": {"label": "dog"}},
    )
    expect(tab.names).to_have_text(["b.jpg", "c.jpg"])
    assert element.evaluate("picker => picker === document.activeElement")

    dialog = tab.open_tile("b.jpg")
    expect(dialog).to_contain_text("240 × 180")  # noqa: RUF001
    other.remove(collection, ids=["b.jpg"])
    expect(dialog).to_contain_text("This picture is gone")


def test_delete_spares_a_picture_that_has_replaced_the_one_shown(tab: Tab, collection: str) -> None:
    tab.allow(404, 409)
    tab.client.add(collection, [("a.jpg", small(43)), ("b.jpg", small(44))])
    page = tab.open(view="browse", collection=collection)
    dialog = tab.open_tile("a.jpg")
    tab.button("Erase for good…").click()
    tab.client.add(collection, [("a.jpg", small(45))], replace=True)
    tab.agree("Erase for good")
    expect(page.locator(".toast")).to_contain_text("replaced")
    assert len(list(tab.client.images(collection))) == 2

    tab.button("Next picture").click()
    expect(dialog.get_by_role("heading")).to_have_text("b.jpg")
    page.get_by_role("textbox", name="Label").fill("spare")
    tab.button("Save").click()
    expect(tab.tile("b.jpg").locator(".label")).to_have_text("spare")
    tab.button("Erase for good…").click()
    tab.agree("Erase for good")
    expect(dialog).to_be_hidden()
    expect(tab.names).to_have_text(["a.jpg"])


def test_an_outage_is_shown_over_what_was_loaded_and_passes_by_itself(tab: Tab) -> None:
    page = tab.open(view="browse")
    expect(tab.tile("scenes/0.jpg")).to_be_visible()
    with tab.failing("**/v1/**"):
        expect(page.get_by_text("This page may be out of date.")).to_be_visible()
        expect(tab.tile("scenes/0.jpg")).to_be_visible()
    expect(page.get_by_text("This page may be out of date.")).to_be_hidden()


def long_list(tab: Tab) -> LongList:
    return LongList(tab.page, tab.client.image(GALLERY, "scenes/0.jpg"), 1000)


def test_a_long_list_draws_only_what_is_near_and_back_returns_to_the_place(tab: Tab) -> None:
    listing, page = long_list(tab), tab.open(view="browse")
    listing.scroll_down_to(999)
    assert tab.names.count() < 100

    tab.allow(404)
    search = tab.tile("000990.jpg").get_by_label("Search with this")
    search.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("000990.jpg")
    page.go_back()
    expect(search).to_be_in_viewport()
    expect(search).to_be_focused()


def test_a_long_list_keeps_its_place_at_another_width(tab: Tab) -> None:
    listing, page = long_list(tab), tab.open(view="browse")
    listing.scroll_down_to(599)
    middle = tab.tile("000590.jpg")
    middle.evaluate("tile => tile.scrollIntoView({block: 'center'})")
    for width in (800, 1280):
        before = middle.get_attribute("style") or ""
        page.set_viewport_size({"width": width, "height": 800})
        expect(middle).not_to_have_attribute("style", before)
        expect(middle).to_be_in_viewport()


def test_a_page_that_arrives_does_not_move_the_list(tab: Tab) -> None:
    long_list(tab)
    page = tab.open(view="browse")
    expect(tab.names.first).to_have_text("000000.jpg")
    with tab.slow("**/images?*cursor=*"):
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(tab.tile("000199.jpg")).to_be_attached()
        before = page.evaluate("scrollY")
    expect(tab.tile("000200.jpg")).to_be_attached()
    assert page.evaluate("scrollY") == before


def test_a_long_list_reaches_its_end_after_deletions_far_above(tab: Tab, collection: str) -> None:
    tab.client.add(collection, [("a.jpg", small(46))])
    listing, page = long_list(tab), tab.open(view="browse", collection=collection)
    listing.scroll_down_to(399)
    page.evaluate("scrollTo(0, 0)")
    expect(tab.names.first).to_have_text("000000.jpg")
    del listing.numbers[:5]
    tab.client.update(collection, "a.jpg", label="changed")
    expect(tab.names.first).to_have_text("000005.jpg")
    listing.scroll_down_to(999)
    expect(tab.names.last).to_have_text("000999.jpg")


def test_a_dialog_closes_at_a_click_outside_and_not_at_a_drag_that_ends_there(tab: Tab) -> None:
    page = tab.open(view="browse", open="scenes/0.jpg")
    page.get_by_role("dialog").get_by_role("heading").hover()
    page.mouse.down()
    page.mouse.move(5, 5)
    page.mouse.up()
    assert "open" in tab.route
    page.mouse.click(5, 5)
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_back_withdraws_a_question(tab: Tab) -> None:
    page = tab.open(view="browse")
    tab.open_tile("scenes/0.jpg").get_by_text("Erase for good…").click()
    expect(page.get_by_role("alertdialog")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)


def test_next_walks_on_through_pages_that_were_not_loaded(tab: Tab) -> None:
    long_list(tab)
    page = tab.open(view="browse", open="000198.jpg")
    title = page.get_by_role("dialog").get_by_role("heading")
    for number in (199, 200, 201):
        expect(tab.button("Next picture")).to_be_enabled()
        page.keyboard.press("ArrowRight")
        expect(title).to_have_text(f"{number:06}.jpg")
    expect(tab.tile("000201.jpg")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(tab.tile("000201.jpg").locator("a.frame")).to_be_focused()
