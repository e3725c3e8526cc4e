import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.tab import (
    GALLERY,
    MARKUP,
    Tab,
    gallery_files,
    on_screen,
    payload,
    share_of,
    small,
)
from tests.pictures import FORMS, encode, scene
from tests.tiny_model import write_model


@pytest.mark.parametrize("how", ["choose", "drop", "paste"])
def test_a_picture_finds_its_copies_apart_from_the_merely_similar(tab: Tab, how: str) -> None:
    page, content = tab.open(), gallery_files()["scenes/0.jpg"]
    if how == "choose":
        tab.choose("Choose a picture", payload("query.jpg", content))
    else:
        tab.hand_over(how, "query.jpg", content)
    expect(tab.tile("scenes/0.jpg", ".confirmed").locator(".badge")).to_have_text("Duplicate")
    expect(tab.tile("copies/0.png", ".confirmed")).to_be_visible()
    expect(page.locator("section .count")).to_have_text(["2", str(len(gallery_files()) - 2)])


def test_a_dragged_box_searches_with_that_part_and_back_undoes_it(tab: Tab) -> None:
    page = tab.open()
    tab.tile("scenes/1.jpg").locator("a.frame").click()
    expect(page.locator(".confirmed .tile")).to_have_count(2)

    left, top, right, bottom = on_screen(page.locator(".stage"))
    page.mouse.move(left + 0.6 * (right - left), top + 0.1 * (bottom - top))
    page.mouse.down()
    page.mouse.move(right + 30, top + 0.9 * (bottom - top), steps=3)
    page.mouse.up()
    expect(page.locator(".confirmed .name")).to_have_text(["right half of 1.jpg"])
    assert json.loads(f"[{tab.route['box'][0]}]") == pytest.approx([384, 48, 256, 384], abs=3)

    # A drag within the box draws a smaller one.
    page.mouse.move(left + 0.7 * (right - left), top + 0.25 * (bottom - top))
    page.mouse.down()
    page.mouse.move(left + 0.9 * (right - left), top + 0.75 * (bottom - top), steps=3)
    page.mouse.up()
    assert json.loads(f"[{tab.route['box'][0]}]") == pytest.approx([448, 120, 128, 240], abs=3)

    page.go_back()
    page.go_back()
    expect(page.locator(".confirmed .tile")).to_have_count(2)
    expect(page.locator(".stage .outline")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", name="What are you looking for?")).to_be_visible()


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
    tab.tile(stored, ".confirmed").locator("a.frame").click()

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
    tab.tile("copies/0.png").locator("a.frame").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("400 × 300")  # noqa: RUF001
    expect(dialog.locator("dl div", has_text="rank")).to_have_text("rank10")
    with page.expect_download() as download:
        tab.button("Download").click()
    assert download.value.suggested_filename == "0.png"
    assert download.value.path().read_bytes() == gallery_files()["copies/0.png"]

    page.keyboard.press("ArrowRight")
    expect(dialog.locator("header .badge")).to_have_text("Similar")
    last = tab.route["open"][0]
    page.go_back()
    expect(dialog).to_be_hidden()
    expect(tab.tile(last).locator("a.frame")).to_be_focused()


def test_mode_filter_and_feedback_survive_in_the_url(tab: Tab) -> None:
    page = tab.open(id="scenes/4.jpg")
    tab.button("Filter").click()
    tab.add_condition("rank", "is at most", "3")
    expect(tab.names).to_have_count(4)
    tab.tile("scenes/2.jpg").get_by_label("Less like this").click()
    expect(tab.names).to_have_count(3)
    tab.tile("scenes/3.jpg").get_by_label("More like this").click()
    tab.button("Mode").click()
    page.get_by_role("radio", name="Matches Only").check()
    expect(page.get_by_text("No match passes the filter.")).to_be_visible()
    page.get_by_role("radio", name="Similar By").check()

    page.reload()
    options = {"like": ["scenes/3.jpg"], "unlike": ["scenes/2.jpg"], "filter": {"rank": {"lte": 3}}}
    expected = tab.client.search(GALLERY, id="scenes/4.jpg", mode="similar", **options).results
    expect(tab.names).to_have_text([result.id.removeprefix("scenes/") for result in expected])
    expect(tab.tile("scenes/3.jpg").locator("[aria-pressed=true]")).to_be_visible()


def test_what_is_clicked_while_a_search_runs_is_not_lost(tab: Tab) -> None:
    page = tab.open(id="scenes/4.jpg")
    expect(tab.tile("scenes/2.jpg")).to_be_visible()
    with tab.slow("**/search"):
        for unliked in ("scenes/2.jpg", "scenes/3.jpg"):
            tab.tile(unliked).get_by_label("Less like this").click()
        dialog = tab.open_tile("scenes/5.jpg")
        expect(dialog.get_by_role("heading")).to_have_text("scenes/5.jpg")
    expect(tab.tile("scenes/2.jpg").or_(tab.tile("scenes/3.jpg"))).to_have_count(0)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    assert tab.route["unlike"] == ["scenes/2.jpg", "scenes/3.jpg"]


def test_a_link_that_likes_a_deleted_picture_still_searches(tab: Tab) -> None:
    tab.allow(404)
    page = tab.open(id="scenes/4.jpg", like=["scenes/3.jpg", "deleted.jpg"])
    expect(page.locator(".similar")).to_be_visible()
    assert tab.route["like"] == ["scenes/3.jpg"]


def test_an_upload_that_is_chosen_again_has_its_box_and_its_likes(tab: Tab) -> None:
    page, query = tab.open(), payload("query.jpg", encode(scene(1), quality=60))
    tab.choose("Choose a picture", query)
    for key in ("ArrowLeft", "Enter"):
        page.locator(".stage").press(key)
    expect(page.locator(".results[aria-busy=false]")).to_be_visible()
    tab.tile("scenes/1.jpg").get_by_label("More like this").click()
    before = tab.route
    assert {"box", "like"} <= set(before)

    page.reload()
    expect(page.get_by_text("Choose it again")).to_be_visible()
    tab.choose("Choose a picture", query)
    expect(page.locator(".stage .outline")).to_be_visible()
    assert tab.route == before

    page.reload()
    page.get_by_role("searchbox").fill("turned")
    tab.button("Search").click()
    expect(tab.tile("turned.jpg", ".fitting").locator(".name mark")).to_have_text("turned")


def test_a_paste_of_words_and_a_picture_searches_with_both(tab: Tab) -> None:
    paste = """([bytes, text]) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
        clipboardData.setData("text/plain", text);
        document.activeElement.dispatchEvent(
            new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
    }"""
    page = tab.open()
    page.evaluate(paste, [list(small(1)), "image.png"])
    expect(page.locator(".stage")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.evaluate(paste, [list(small(2)), "in red"])
    expect(page.get_by_role("searchbox")).to_have_value("in red")
    assert "upload" in tab.route


def test_a_filter_is_always_in_sight_and_a_mistyped_value_is_explained(tab: Tab) -> None:
    page, form = tab.open(view="browse"), tab.page.get_by_role("form", name="Filter")
    tab.button("Filter").click()
    tab.add_condition("rank", "is", "abc")
    expect(form).to_contain_text("no picture whose rank is abc")
    expect(form).to_contain_text("from 0 to 15")
    tab.add_condition("place", "is not", "lima")
    expect(form.get_by_role("alert")).to_contain_text("lima")
    assert "filter" not in tab.route
    form.get_by_role("button", name="Lima").click()
    chip = tab.button("Remove: place is not Lima")
    expect(tab.names).to_have_count(8)

    tab.tile("scenes/0.jpg").get_by_label("Search with this").click()
    tab.open_tile("scenes/1.jpg").get_by_role("link", name="Search with this").click()
    tab.button("Remove the picture").click()
    expect(page.locator(".starting .tile")).to_have_count(8)
    chip.click()
    expect(page.locator(".starting .tile")).to_have_count(16)


def test_a_query_picture_that_failed_to_load_can_be_loaded_again(tab: Tab) -> None:
    with tab.failing("**/segment", 500):
        tab.open(id="scenes/0.jpg")
        dialog = tab.open_tile("copies/0.png")
        expect(dialog).to_contain_text("The picture cannot be shown.")
    dialog.get_by_role("button", name="Load it again").click()
    expect(dialog.get_by_alt_text("The query")).to_be_visible()


def test_a_search_that_got_no_answer_is_tried_again_by_itself(tab: Tab) -> None:
    with tab.failing("**/search"):
        page = tab.open(id="scenes/0.jpg")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(tab.tile("copies/0.png", ".confirmed")).to_be_visible()


def test_next_goes_on_past_the_last_result_that_was_loaded(tab: Tab) -> None:
    ranked = [each.id for each in tab.client.search(GALLERY, id="scenes/4.jpg", limit=4).results]
    page = tab.open(id="scenes/4.jpg", limit=2)
    dialog = tab.open_tile(ranked[1])
    expect(tab.names).to_have_count(4)
    page.keyboard.press("ArrowRight")
    expect(dialog.get_by_role("heading")).to_have_text(ranked[2])


def test_a_file_named_like_markup_is_shown_as_text(tab: Tab) -> None:
    page = tab.open(view="browse")
    expect(tab.tile(MARKUP).locator(".name")).to_have_text(MARKUP)
    expect(tab.tile(MARKUP).locator("img.loaded")).to_be_visible()
    dialog = tab.open_tile(MARKUP)
    expect(dialog.get_by_role("heading")).to_have_text(MARKUP)
    dialog.get_by_role("link", name="Search with this").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".similar")).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_query_that_is_no_picture_is_explained(tab: Tab) -> None:
    tab.allow(400)
    page = tab.open()
    tab.choose("Choose a picture", payload("letter.jpg", b"Dear reader"))
    expect(page.get_by_role("alert")).to_contain_text("letter.jpg")
    tab.choose("Choose a picture", payload("scene.jpg", encode(scene(5))))
    expect(tab.tile("scenes/5.jpg", ".confirmed")).to_be_visible()


def test_words_that_cannot_be_searched_for_can_be_left_out(tab: Tab, collection: str) -> None:
    tab.allow(409)
    tab.client.configure(collection, embedding_model="none")
    tab.client.add(collection, [(name, small(80)) for name in ("one.jpg", "copy.jpg")])
    tab.open(collection=collection, id="one.jpg", text="at night")
    tab.button("Search without the words").click()
    expect(tab.tile("copy.jpg", ".confirmed")).to_be_visible()


def test_meaning_is_searched_alone_or_with_a_picture_once_it_is_turned_on(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    def ranked(**query: str) -> list[str]:
        return [each.id for each in tab.client.search(collection, **query).results]

    tab.allow(409)
    tab.client.configure(collection, embedding_model="none")
    tab.client.add(collection, [(f"{seed}.jpg", small(seed)) for seed in range(80, 84)])
    page = tab.open(collection=collection)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("a dog on a beach")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Nothing fits", exact=True)).to_be_visible()
    # The button asks for the real model. A tiny one stands in for it.
    tiny = {"embedding_model": str(write_model(tmp_path / "model"))}
    page.route(f"**/{collection}", lambda route: route.continue_(post_data=tiny), times=1)
    tab.button("Turn on search by meaning").click()
    expect(tab.names).to_have_count(4)
    tab.client.wait_until_idle(collection)
    expect(tab.names).to_have_text(ranked(text="a dog on a beach"))

    tab.tile("80.jpg").get_by_label("Search with this").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_role("searchbox").fill("red")
    tab.button("Search").click()
    expect(page.locator(".results .name")).to_have_text(ranked(id="80.jpg", text="red"))
    tab.button("Remove the picture").click()
    expect(tab.names).to_have_text(ranked(text="red"))
    page.get_by_role("searchbox").fill("82.JPG")
    tab.button("Search").click()
    expect(page.get_by_role("region", name="Results").locator(".name").first).to_have_text("82.jpg")


def test_the_download_and_the_filling_in_show_their_progress(tab: Tab) -> None:
    gallery = json.loads(tab.client.collection(GALLERY).model_dump_json())
    gallery["embedding"] = {"state": "downloading", "images": 0}
    gallery["embedding"] |= {"downloaded": 3e8, "download_size": 1.5e9}
    tab.page.route("**/v1/collections?*", lambda route: route.fulfill(json={"items": [gallery]}))
    page = tab.open()
    bar = page.get_by_role("progressbar", name="300 MB of 1.5 GB")
    expect(bar).to_have_js_property("value", 0.2)
    gallery["embedding"] = {"state": "filling", "images": 4}
    expect(page.get_by_role("progressbar", name="4 of 16")).to_have_js_property("value", 0.25)
    gallery["embedding"] = {"state": "ready", "images": 16}
    expect(page.get_by_role("progressbar")).to_have_count(0)
