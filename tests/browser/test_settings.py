"""Settings, and the alerts that a watch raises."""

from playwright.sync_api import expect

from tests.browser.tab import GALLERY, MARKUP, Tab, gallery_files, small
from tests.stack import Stack


def test_an_option_is_changed_and_taken_back_and_the_collection_deleted(
    tab: Tab, collection: str
) -> None:
    tab.client.add(collection, [("a.jpg", small(35))])
    model = tab.client.collection(collection).embedding_model
    page = tab.open(view="browse", collection=collection)
    tab.view("Settings")
    expect(page.get_by_role("region", name="What was learned")).to_contain_text("Visual words")
    field = page.get_by_label("Model for search")
    field.fill("")
    with tab.failing(f"**/{collection}", 500):
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("status 500")
    field.press("Enter")
    expect(tab.button("Turn on search by meaning")).to_be_visible()
    assert tab.client.collection(collection).embedding_model is None
    tab.button("Undo").click()
    expect(field).to_have_value(model or "")

    tab.allow(404)  # A poll may be on its way.
    tab.button("Delete collection").click()
    page.get_by_label("Type its name").fill(collection)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Deleted {collection}.")).to_be_visible()
    assert collection not in [each.name for each in tab.client.collections()]


def test_making_a_key_takes_the_admin_key_and_keeps_it_nowhere(tab: Tab, stack: Stack) -> None:
    tab.allow(401)
    with tab.failing("**/v1/keys?*"):
        page = tab.open(view="settings")
        expect(page.get_by_text("The list did not load.")).to_be_visible()
    keys, again = page.get_by_role("region", name="Keys"), page.get_by_label("The admin key")
    page.get_by_label("What it is for").fill(MARKUP)
    page.get_by_label("It lasts").select_option("A week")
    again.fill("wrong")
    again.press("Enter")
    expect(keys.get_by_role("alert")).to_contain_text("not valid")
    again.fill(stack.key)
    again.press("Enter")
    with stack.client(keys.locator(".secret code").inner_text()) as other:
        made = other.me()
    assert (made.name, made.role, made.collections) == (MARKUP, "search", [GALLERY])
    assert made.expires_at
    expect(again).to_have_value("")
    held = [page.context.storage_state(), page.evaluate("({...sessionStorage})"), page.content()]
    assert stack.key not in str([tab.urls, held])

    tab.button(f"Revoke {MARKUP}").click()
    tab.agree("Revoke")
    expect(keys.locator(".secret")).to_have_count(0)
    assert made not in list(tab.client.keys())


def test_alerts_are_counted_shown_in_pairs_and_dismissed(
    tab: Tab, stack: Stack, collection: str
) -> None:
    tab.client.add(collection, [("first.jpg", small(35))])
    page = tab.open(view="settings", collection=collection)
    page.get_by_label("Compare new pictures with").select_option(GALLERY)
    tab.button("Add the watch").click()
    expect(page.get_by_text(f"Against {GALLERY}")).to_be_visible()
    files = {f"{seed}.jpg": gallery_files()[f"scenes/{seed}.jpg"] for seed in (5, 6)}
    tab.client.add(collection, files.items())
    count, cards = page.locator("nav > button .badge"), page.locator(".alerts > li")
    expect(count).to_have_text("2")
    tab.view("Alerts")
    five = cards.filter(has_text="New: 5.jpg")
    expect(five.get_by_role("link")).to_have_text(["New: 5.jpg", f"In {GALLERY}: scenes/5.jpg"])
    expect(five.locator("img.loaded")).to_have_count(2)
    expect(five.locator(".badge")).to_have_text("Duplicate")
    with tab.failing("**/alerts/*", 500):
        five.get_by_role("button", name="Dismiss").click()
        expect(page.locator(".toast")).to_contain_text("status 500")
    five.get_by_role("button", name="Dismiss").click()
    expect(count).to_have_text("1")

    key = tab.client.create_key(role="search")
    with stack.client(key.key) as other, page.expect_event("load"):
        link = other.sign_in_link(view="alerts", collection=collection)
        page.evaluate("link => { location.href = link }", link)
    expect(page.get_by_text("Read only")).to_be_visible()
    expect(cards).to_contain_text(["New: 6.jpg"])
    expect(page.locator("main button")).to_have_count(0)
    (last,) = tab.client.alerts(collection)
    tab.client.dismiss_alert(collection, last.number)
    expect(page.get_by_text("No alerts")).to_be_visible()
    page.goto(f"{tab.origin}/#view=settings&collection={collection}")
    expect(page.get_by_text("This key cannot open that")).to_be_visible()
