import re
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import Route, expect
from werkzeug import Response
from werkzeug.serving import make_server

from lookalike import Client, LookalikeError
from tests.browser.tab import GALLERY, Tab
from tests.media import video
from tests.pictures import FORMS, scene
from tests.stack import Stack


def test_a_link_signs_in_once_and_signing_out_ends_its_session(tab: Tab) -> None:
    tab.allow(401)
    link, page = tab.client.sign_in_link(collection=GALLERY), tab.page
    page.goto(link)
    expect(tab.button("Choose a picture")).to_be_visible()
    assert "sign-in" not in tab.route
    session = page.evaluate("localStorage.getItem('lookalike.key')")
    tab.button("Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    with pytest.raises(LookalikeError, match="key"), Client(tab.client.url, session) as ended:
        list(ended.collections())
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("already used")


def test_a_typed_key_opens_a_shared_search_and_is_kept_nowhere(tab: Tab, stack: Stack) -> None:
    tab.allow(401)
    page = tab.page
    page.goto(f"{stack.url}/#view=search&collection={GALLERY}&id=scenes%2F0.jpg")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("API key").fill(stack.key)
    page.keyboard.press("Enter")
    expect(tab.tile("copies/0.png", ".confirmed")).to_be_visible()
    assert stack.key not in str([tab.urls, page.url, page.context.storage_state()])
    assert page.context.cookies() == []


def test_a_search_key_is_offered_no_edits_and_is_signed_out_when_revoked(tab: Tab) -> None:
    key, page = tab.client.create_key(role="search", collection=GALLERY), tab.page
    page.goto(f"{tab.client.url}/#view=browse&open=scenes%2F0.jpg")
    page.get_by_label("API key").fill(key.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("button", name="Download")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("bin|Erase|Save"))).to_have_count(0)
    page.keyboard.press("Escape")
    views = page.get_by_role("navigation", name="Views").get_by_role("link")
    expect(views).to_have_text(["Search", "Browse"])
    tab.button("More").press("Enter")
    expect(views).to_have_text(["Search", "Browse", "Duplicates", "API"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(views).to_have_count(2)
    expect(page.get_by_text("Starting a scan needs a key")).to_be_visible()
    with page.expect_response(re.compile("kind=copies.*limit=20")):
        tab.button("Copies").click()
    expect(page.get_by_text("Starting a scan needs a key")).to_be_visible()

    tab.allow(401)
    tab.client.revoke_key(key.id)
    expect(page.get_by_role("alert")).to_have_text("Your session has ended.")


def test_a_share_shows_its_pictures_in_every_view_with_no_failing_request(tab: Tab) -> None:
    share, page = tab.client.share(GALLERY, ["scenes/0.jpg", "copies/0.png"]), tab.page
    page.goto(share.url)
    expect(tab.names).to_have_count(2)
    assert share.key not in str([page.url, page.context.storage_state()])
    expect(tab.open_tile("scenes/0.jpg").locator("img.loaded[data-sharp]")).to_have_count(1)
    page.keyboard.press("Escape")
    tab.view("Duplicates")
    page.goto(f"{tab.origin}/#view=search&collection={GALLERY}&id=scenes%2F0.jpg")
    expect(page.locator(".results .name")).to_have_count(1)
    assert not [url for url in tab.urls if share.key in url.partition("#")[0]]


def test_signed_addresses_play_in_the_page_and_show_on_another_site(
    tab: Tab, collection: str
) -> None:
    tab.client.add(collection, [("film.webm", video([scene(1, (160, 120))] * 5, "webm"))])
    film, page = tab.client.image(collection, "film.webm", signed=True), tab.open()
    load = """([tag, src]) => new Promise((done) => {
      const element = document.createElement(tag);
      const report = () => done(element.videoWidth ?? element.naturalWidth);
      Object.assign(element, { onload: report, onloadeddata: report, onerror: report, src });
    })"""
    assert page.evaluate(load, ["video", tab.origin + film.original_url]) == 160
    server = make_server("127.0.0.1", 0, Response("<p>A shop", mimetype="text/html"), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        shop = page.context.new_page()
        shop.goto(f"http://localhost:{server.port}/")
        assert shop.evaluate(load, ["img", tab.origin + film.thumbnail_url]) > 0
    finally:
        server.shutdown()


def test_the_command_line_opens_its_search_on_the_page(
    tab: Tab, stack: Stack, tmp_path: Path
) -> None:
    query = tmp_path / "query.heic"
    query.write_bytes(FORMS["heic"](scene(1)))
    options = ("--mode", "match", "--box", "0,0,280,480", "--filter", '{"rank": {"gt": 9}}')
    done = stack.cli("search", GALLERY, query, *options, "--open", BROWSER="echo")
    link = re.search(r"http://\S+sign-in=\S+", done.stdout)
    assert link, done.stdout
    tab.page.goto(link[0])
    expect(tab.page.locator(".results .name")).to_have_text(["left half of 1.jpg"])
    expect(tab.page.locator(".stage .outline")).to_be_visible()
    expect(tab.page.locator(".toolbar .chip")).to_have_text(["Mode: Matches", "rank is above 9"])


def test_a_dead_link_leaves_a_good_session_alone(tab: Tab, stack: Stack) -> None:
    tab.allow(401)
    key = tab.client.create_key(role="search")
    with stack.client(key.key) as other:
        revoked = other.sign_in_link(collection=GALLERY)
    tab.client.revoke_key(key.id)
    page = tab.open()
    for link in (revoked, f"{stack.url}/#sign-in=never-made&collection={GALLERY}"):
        with page.expect_event("load"):
            page.evaluate("link => { location.href = link }", link)
        expect(page.get_by_text("You are still signed in.")).to_be_visible()
        expect(page.get_by_role("link", name="Add")).to_be_visible()


def test_no_dialog_stays_open_over_the_sign_in_form(tab: Tab) -> None:
    page = tab.open(view="browse", open="scenes/0.jpg")
    tab.button("Erase for good…").click()
    expect(page.get_by_role("alertdialog")).to_be_visible()
    with tab.failing("**/v1/**", 401):
        expect(page.get_by_label("API key")).to_be_focused()
    expect(page.locator("dialog")).to_have_count(0)


def test_the_page_works_behind_a_path_prefix(tab: Tab) -> None:
    page, root = tab.page, tab.client.url
    prefix = f"{root}/team/pictures"

    def proxy(route: Route) -> None:
        inside = route.request.url.startswith(prefix)
        route.continue_(url=route.request.url.replace(prefix, root)) if inside else route.abort()

    page.route(f"{root}/**", proxy)
    tab.origin = prefix
    page.goto(tab.client.sign_in_link(collection=GALLERY, id="scenes/0.jpg").replace(root, prefix))
    dialog = tab.open_tile("copies/0.png")
    expect(dialog.locator("img.loaded[data-sharp]")).to_have_count(2)
    with page.expect_download():
        tab.button("Download").click()
    page.keyboard.press("Escape")
    tab.view("API")
    expect(page.get_by_text("/v1/me", exact=True)).to_be_visible()
    assert page.url == f"{prefix}/docs"
