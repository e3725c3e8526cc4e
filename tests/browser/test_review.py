"""Reviewing labels."""

from PIL import Image
from playwright.sync_api import expect

from tests.browser.tab import Tab
from tests.pictures import encode, scene


def tinted(colour: str, seed: int) -> bytes:
    return encode(Image.blend(scene(seed, (240, 180)), Image.new("RGB", (240, 180), colour), 0.9))


def test_suggestions_are_decided_by_key_or_all_at_once_and_undone(
    tab: Tab, collection: str
) -> None:
    files = {f"{colour}{n}.jpg": tinted(colour, n) for colour in ("red", "blue") for n in range(9)}
    rows = {name: {"label": name[:-5]} for name in files if name[-5] in "012"}
    tab.client.add(collection, files.items(), manifest=rows)
    tab.client.wait_until_idle(collection)
    page = tab.open(view="review", collection=collection)
    toast, tiles = page.locator(".toast p"), page.locator(".tile a.frame")

    def labels(names: list[str]) -> list[str | None]:
        return [tab.client.image(collection, name).label for name in names]

    tab.allow(409)
    tab.button("Look now").click()
    page.get_by_role("navigation", name="Suggested labels").get_by_text("red").click()
    expect(tiles).to_have_count(6)
    expect(page.get_by_text("1 blue")).to_be_visible()
    reds = tab.names.all_inner_texts()
    tiles.first.focus()
    with tab.failing(f"**/images/{reds[0]}?sha256=*", 500):
        page.keyboard.press("y")
        expect(toast).to_contain_text("status 500")
    tiles.first.focus()
    with tab.slow("**/reviews?*"):
        tab.client.update(collection, reds[3], label="theirs")
        for key in "yn1":
            page.keyboard.press(key)
        expect(toast).to_have_text(f"Labelled {reds[2]} “blue”.")
        page.keyboard.press("y")
        expect(toast).to_contain_text("Someone has changed the label")
    expect(tab.button("Accept all 2")).to_be_visible()
    assert labels(reds) == ["red", None, "blue", "theirs", None, None]

    tab.button("Accept all 2").click()
    expect(toast).to_have_text("Labelled 2 pictures.")
    assert labels([*reds[4:], "blue8.jpg"]) == ["red", "red", None]
    tab.button("Undo").click()
    expect(toast).to_contain_text("Undone.")
    assert labels(reds[4:]) == [None, None]

    tab.button("Doubts").click()
    tab.button("Look now").click()
    tab.tile(reds[2]).get_by_label("Accept").click()
    expect(toast).to_have_text(f"Labelled {reds[2]} “red”.")
    page.keyboard.press("Control+z")
    expect(toast).to_have_text(f"Labelled {reds[2]} “blue”.")
    tab.tile(reds[2]).get_by_label("Accept").click()
    expect(toast).to_have_text(f"Labelled {reds[2]} “red”.")
    expect(tab.tile(reds[2])).to_have_count(0)

    tab.button("Suggestions").click()
    page.get_by_label("Labels to choose from").fill("red, a dog,")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 a dog")).to_be_visible()


def test_leaving_a_models_label_as_it_is_does_not_confirm_it(tab: Tab, collection: str) -> None:
    files = {f"red{n}.jpg": tinted("red", n) for n in range(24)} | {"odd.jpg": tinted("blue", 0)}
    rows = {"odd.jpg": {"label": "red", "label_source": "model"}}
    tab.client.add(collection, files.items(), manifest=rows)
    tab.client.wait_until_idle(collection)
    page = tab.open(view="review", collection=collection, kind="outliers")
    tab.button("Look now").click()
    tab.tile("odd.jpg").locator("a.frame").focus()
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        page.keyboard.press("n")
    expect(tab.tile("odd.jpg")).to_have_count(0)
    assert tab.client.image(collection, "odd.jpg").label_source == "model"
