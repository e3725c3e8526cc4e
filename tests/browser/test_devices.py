"""Every view on a phone, in the dark theme, and by keyboard alone."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Locator, expect

from tests.browser.tab import MARKUP, Tab

PHONE = {"viewport": {"width": 340, "height": 700}, "is_mobile": True, "has_touch": True}

_TOO_SMALL = """() => [...document.querySelectorAll("a[href], button, select, summary, input")]
    .map((each) => [each, (each.closest("label.check") ?? each).getBoundingClientRect()])
    .filter(([, {width, height}]) => width > 0 && Math.min(width, height) < 43.5)
    .map(([each]) => each.outerHTML.slice(0, 120))"""

# WCAG's contrast ratio, of each piece of text against the first opaque colour behind it.
_TOO_FAINT = """() => {
    const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const light = (colour) => numbers(colour).slice(0, 3)
        .map((value) => value / (colour.startsWith("color") ? 1 : 255))
        .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
        .reduce((sum, value, i) => sum + value * [0.2126, 0.7152, 0.0722][i], 0.05);
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return numbers(colour)[3] === 0 ? behind(element.parentElement) : colour;
    };
    const hasText = (each) => [...each.childNodes].some((node) => node.data?.trim());
    return [...document.querySelectorAll("#app *")].filter(hasText).filter((each) => {
        const [a, b] = [light(getComputedStyle(each).color), light(behind(each))];
        return Math.max(a / b, b / a) < 4.5;
    }).map((each) => each.outerHTML.slice(0, 120));
}"""


def views(tab: Tab) -> Iterator[str]:
    """Shows each view in turn."""
    page = tab.open(id=MARKUP)
    tab.button("Filter").click()
    for view, shown in (
        (None, ".similar"),
        (None, ".values .value"),
        ("Browse", ".covers"),
        ("Add", ".job"),
        ("Duplicates", ".notice"),
        ("Review", ".notice"),
        ("Settings", ".facts"),
        ("Search", ".starting .tile"),
    ):
        if view:
            tab.view(view)
        expect(page.locator(shown).first).to_be_visible()
        yield shown
    tab.view("Browse")
    expect(tab.open_tile(MARKUP).locator(".record")).to_be_visible()
    yield ".record"


@pytest.mark.parametrize("device", [PHONE])
def test_every_view_fits_a_phone_and_a_finger(tab: Tab) -> None:
    for view in views(tab):
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 340, view
        assert tab.page.evaluate(_TOO_SMALL) == [], view


@pytest.mark.parametrize("device", [{"color_scheme": "dark"}, {"color_scheme": "light"}])
def test_all_text_stands_out_in_either_theme(tab: Tab) -> None:
    for view in views(tab):
        assert tab.page.evaluate(_TOO_FAINT) == [], view


def test_the_keyboard_keeps_its_place_as_results_change(tab: Tab) -> None:
    page = tab.open(id="scenes/4.jpg", limit=4)
    settled = page.locator(".results[aria-busy=false]")

    def tab_to(control: Locator) -> None:
        expect(control).to_be_attached()
        for _ in range(60):
            if control.evaluate("each => each === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail("Tab did not reach it.")

    expect(page.locator(".stage")).to_be_visible()
    first = tab.tile(page.locator(".tile").first.get_attribute("data-id") or "")
    tab_to(first.get_by_label("More like this"))
    page.keyboard.press("Enter")
    expect(first.locator("[aria-pressed=true]")).to_be_visible()
    expect(settled).to_be_visible()
    expect(first.get_by_label("More like this")).to_be_focused()

    tab_to(first.get_by_label("Less like this"))
    page.keyboard.press("Enter")
    expect(first).to_have_count(0)
    expect(page.locator(".tile :focus")).to_have_accessible_name("Less like this")

    tab_to(tab.button("Show more"))
    page.keyboard.press("Enter")
    expect(tab.names).to_have_count(8)
    expect(tab.button("Show more")).to_be_focused()
