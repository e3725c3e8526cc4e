import io
import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.tab import GALLERY, MARKUP, Tab, gallery_files, on_screen, payload, share_of
from tests.pictures import FORMS, encode, scene


@pytest.mark.parametrize("how", ["choose", "drop", "paste"])
def test_a_picture_finds_its_copies_apart_from_the_merely_similar(tab: Tab, how: str) -> None:
    page, content = tab.open(), encode(scene(0), quality=60)
    if how == "choose":
        tab.choose("Choose a picture", payload("query.jpg", content))
    else:
        tab.hand_over(how, "query.jpg", content)
    for name in ("scenes/0.jpg", "copies/0.png"):
        expect(tab.tile(name, ".confirmed").locator(".badge")).to_have_text("Duplicate")
    expect(page.locator(".confirmed .tile")).to_have_count(2)
    expect(page.locator(".similar .tile")).to_have_count(len(gallery_files()) - 2)


def test_a_dragged_box_searches_with_that_part_and_back_undoes_it(tab: Tab) -> None:
    page = tab.open()
    tab.tile("scenes/1.jpg").get_by_role("link").click()
    expect(page.locator(".confirmed .tile")).to_have_count(2)

    left, top, right, bottom = on_screen(page.locator(".stage"))
    page.mouse.move(left + 0.6 * (right - left), top + 0.1 * (bottom - top))
    page.mouse.down()
    page.mouse.move(right + 30, top + 0.9 * (bottom - top), steps=3)
    page.mouse.up()
    expect(page.locator(".confirmed .name")).to_have_text(["right half of 1.jpg"])
    assert json.loads(f"[{tab.route['box'][0]}]") == pytest.approx([384, 48, 256, 384], abs=3)

    page.go_back()
    expect(page.locator(".confirmed .tile")).to_have_count(2)
    expect(page.locator(".stage .outline")).to_have_count(0)
    page.go_back()
    expect(tab.button("Choose a picture")).to_be_visible()


def test_a_box_can_be_made_by_keyboard(tab: Tab) -> None:
    page = tab.open(id="scenes/1.jpg")
    page.locator(".stage").focus()
    for key in ["ArrowLeft"] * 9 + ["Shift+ArrowLeft"] * 2 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".confirmed .name")).to_have_text(["left half of 1.jpg"])


def test_an_object_lights_up_under_the_pointer_and_a_click_searches_with_it(tab: Tab) -> None:
    page = tab.open(id="scenes/2.jpg")
    objects = tab.client.segment(GALLERY, id="scenes/2.jpg").objects
    expect(page.locator(".stage .object")).to_have_count(len(objects))
    left, top, right, bottom = on_screen(page.locator(".stage"))
    grid = [(x, y) for x in np.linspace(left, right, 9)[1:-1] for y in np.linspace(top, bottom, 9)]
    under = "points => points.map(([x, y]) => document.elementFromPoint(x, y).dataset.object)"
    point, number = next((p, n) for p, n in zip(grid, page.evaluate(under, grid), strict=True) if n)

    page.mouse.move(*point)
    expect(page.locator(f".object[data-object='{number}']")).to_have_css("stroke-width", "2px")
    page.mouse.click(*point)
    expected = tab.client.search(GALLERY, id="scenes/2.jpg", mode="object", object=int(number))
    expect(page.locator(".confirmed")).to_have_count(0)
    expect(page.locator(".results .tile").first).to_have_attribute(
        "data-id", expected.results[0].id
    )
    expect(page.locator(".similar .outline").first).to_be_visible()
    assert (tab.route["mode"], tab.route["object"]) == (["object"], [number])


@pytest.mark.parametrize(
    ("stored", "seed", "size", "query_form"),
    [
        ("scenes/3.jpg", 3, (640, 480), "png"),
        ("turned.jpg", 20, (1280, 960), "heic-turned"),
        ("turned.heic", 21, (640, 480), "jpeg-turned"),
    ],
)
def test_evidence_outlines_the_matched_part_of_upright_pictures(
    tab: Tab, stored: str, seed: int, size: tuple[int, int], query_form: str
) -> None:
    whole, part = scene(seed, size), np.array([0.45, 0.1, 0.95, 0.7])
    crop = whole.crop(tuple(part * (size * 2)))
    page = tab.open()
    tab.choose("Choose a picture", payload("part", FORMS[query_form](crop)))
    tab.tile(stored, ".confirmed").get_by_role("link").click()

    frames = page.get_by_role("dialog").locator(".frame")
    for frame, picture, outlined in (
        (frames.first, crop, [0, 0, 1, 1]),
        (frames.last, whole, part),
    ):
        expect(frame.locator("img.loaded[data-sharp]")).to_be_visible()
        assert share_of(frame.locator(".outline"), frame) == pytest.approx(outlined, abs=0.05)
        shown = Image.open(io.BytesIO(frame.screenshot(animations="disabled")))
        assert shown.width / shown.height == pytest.approx(picture.width / picture.height, rel=0.02)
        if picture is whole:
            shown, picture = shown.crop(tuple(part * (shown.size * 2))), crop
        small = [np.ravel(each.convert("L").resize((24, 24))) for each in (shown, picture)]
        assert np.corrcoef(*small)[0, 1] > 0.9


def test_an_opened_result_has_its_record_a_download_and_a_way_back(tab: Tab) -> None:
    page = tab.open(id="scenes/0.jpg")
    tab.tile("copies/0.png").get_by_role("link").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("400 × 300")  # noqa: RUF001
    expect(dialog.locator("dl div", has_text="rank")).to_have_text("rank10")
    with page.expect_download() as download:
        tab.button("Download").click()
    assert download.value.suggested_filename == "0.png"
    assert download.value.path().read_bytes() == gallery_files()["copies/0.png"]

    page.keyboard.press("ArrowRight")
    expect(dialog.locator("header .badge")).to_have_text("Similar")
    page.go_back()
    expect(dialog).to_be_hidden()
    expect(tab.tile("copies/0.png").get_by_role("link")).to_be_focused()


def test_mode_filter_and_feedback_survive_in_the_url(tab: Tab) -> None:
    page = tab.open(id="scenes/4.jpg")
    tab.button("Matches").click()
    expect(page.get_by_text("No confirmed match")).to_be_visible()
    tab.button("Similar").click()
    tab.button("Filter").click()
    page.get_by_label("Field").fill("rank")
    page.get_by_label("Comparison").select_option("is at most")
    page.get_by_label("Value").fill("3")
    tab.button("Apply").click()
    expect(page.locator(".results .tile .name")).to_have_count(4)
    tab.tile("scenes/2.jpg").get_by_label("Less like this").click()
    expect(page.locator(".results .tile .name")).to_have_count(3)
    tab.tile("scenes/3.jpg").get_by_label("More like this").click()

    page.reload()
    options = {"like": ["scenes/3.jpg"], "unlike": ["scenes/2.jpg"], "filter": {"rank": {"lte": 3}}}
    expected = tab.client.search(GALLERY, id="scenes/4.jpg", mode="similar", **options).results
    names = [result.id.removeprefix("scenes/") for result in expected]
    expect(page.locator(".results .name")).to_have_text(names)
    expect(tab.tile("scenes/3.jpg").locator("[aria-pressed=true]")).to_be_visible()


def test_a_file_named_like_markup_is_shown_as_text(tab: Tab) -> None:
    page = tab.open(view="browse")
    expect(tab.tile(MARKUP).locator(".name")).to_have_text(MARKUP)
    expect(tab.tile(MARKUP).locator("img.loaded")).to_be_visible()
    tab.tile(MARKUP).get_by_title("Details").click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(MARKUP)
    page.get_by_role("link", name="Search with this").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".similar")).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_query_that_is_no_picture_is_explained(tab: Tab) -> None:
    tab.allow(400)
    page = tab.open()
    tab.choose("Choose a picture", payload("letter.jpg", b"Dear reader"))
    expect(page.get_by_role("alert")).to_contain_text("letter.jpg")
    tab.choose("Another picture", payload("scene.jpg", encode(scene(5))))
    expect(tab.tile("scenes/5.jpg", ".confirmed")).to_be_visible()


def test_no_view_is_wider_than_a_phone(tab: Tab) -> None:
    tab.page.set_viewport_size({"width": 340, "height": 700})
    page = tab.open(id=MARKUP)
    for view, shown in (
        (None, ".similar"),
        ("Browse", ".facets h2"),
        ("Add", ".job"),
        ("Duplicates", ".notice"),
        ("Search", ".hero"),
    ):
        if view:
            page.get_by_role("navigation", name="Views").get_by_text(view).click()
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
