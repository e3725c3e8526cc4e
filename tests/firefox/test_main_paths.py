from marionette_driver.keys import Keys

from tests.media import video
from tests.pictures import encode, scene


def test_adding_searching_filtering_and_resolving(window, client, collection, tmp_path):
    files = {
        "big.png": encode(scene(0), "PNG"),
        "turned.png": encode(scene(0).reduce(2).rotate(90, expand=True), "PNG"),
        "left.jpg": encode(scene(1).crop((0, 0, 320, 480))),
        "right.jpg": encode(scene(1).crop((320, 0, 640, 480))),
        "list.csv": b"id,label\nleft.jpg,west\nright.jpg,east\n",
    }
    for name, content in (files | {"query.jpg": encode(scene(1))}).items():
        (tmp_path / name).write_bytes(content)

    window.open(client.sign_in_link(view="add", collection=collection))
    window.find("input[multiple]").send_keys("\n".join(str(tmp_path / name) for name in files))
    window.find(".catalogue table")
    window.click("Add with the catalogue")
    window.expect(".job summary", ["4 indexed"])
    client.wait_until_idle(collection)

    window.click("Browse")
    window.expect(".tile:has(.loaded) .name", ["big.png", "left.jpg", "right.jpg", "turned.png"])
    window.click("Filter")
    window.click("west1")
    window.expect(".tile .name", ["left.jpg"])

    window.click("Search")
    window.find(".search-bar input[type=file]").send_keys(str(tmp_path / "query.jpg"))
    window.expect(".confirmed .count", ["2"])
    stage = window.find(".stage:has(.loaded)")
    mouse = window.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(40, -110, origin=stage).pointer_down()
    mouse.pointer_move(170, 110, origin=stage).pointer_up().perform()
    window.expect(".confirmed .name", ["right.jpg"])
    window.click("right.jpg")
    window.expect(
        "dialog figure:has(.loaded[data-sharp], .outline) figcaption", ["Your query", "Found"]
    )
    window.find("dialog [aria-label=Close]").send_keys(Keys.ESCAPE)
    window.expect("dialog", [])

    window.click("More")
    window.click("Duplicates")
    window.click("Scan for duplicates")
    window.click("Compare turned.png")
    window.click("Difference")
    window.find(".difference .layer + .layer .loaded[data-sharp]")
    window.click("Close")
    window.expect("dialog", [])
    window.click("Keep only this")
    window.click("Move to the bin")
    window.expect(".notice h2", ["No duplicates"])
    assert [image.id for image in client.images(collection)] == ["big.png", "left.jpg", "right.jpg"]


def test_watching_reviewing_and_deleting(window, client, collection):
    client.add(collection, [("a.jpg", encode(scene(4)))])
    window.open(client.sign_in_link(view="settings", collection=collection))
    window.find("select[name=against]").send_keys(collection)
    window.click("Add the watch")
    window.expect("[aria-label=Watches] strong", [collection])
    client.add(collection, [("b.png", encode(scene(4), "PNG"))])
    window.click("More 1")
    window.click("Alerts 1")
    window.expect(".alerts figure:has(.loaded) a", ["New: b.png", f"In {collection}: a.jpg"])
    window.click("Dismiss")
    window.expect(".notice h2", ["No alerts"])

    rows = {name: {"label": name[0]} for name in ("a.jpg", "c.jpg")}
    client.add(collection, [("c.jpg", encode(scene(5)))], manifest=rows)
    client.wait_until_idle(collection)
    window.click("More")
    window.click("Review")
    window.click("Look now")
    window.find(".tile a").send_keys("2")
    window.expect(".toast p", ["Labelled b.png “c”."])

    window.click("More")
    window.click("Settings")
    window.click("Delete collection")
    window.find("dialog input").send_keys(collection)
    window.expect("dialog form button:enabled", ["Cancel", "Delete collection"])
    window.find("dialog input").send_keys(Keys.ENTER)
    window.expect(".toast p", [f"Deleted {collection}."])


def test_a_video_plays_at_once_and_from_the_second_in_its_link(window, client, collection):
    frames = [frame for seed in (2, 3) for frame in [scene(seed, (240, 180))] * 20]
    client.add(collection, [("film.webm", video(frames, "webm", rate=5))])
    window.open(client.sign_in_link(view="browse", collection=collection))
    window.click("film.webm")
    window.expect("dialog output", ["0:04, shot 2 of 2"])  # It has played that far.
    window.click("Close")
    window.expect("dialog", [])
    window.run("""location.hash += '&open=film.webm&at={"seconds":4}'""")
    window.expect("dialog output", ["0:04, shot 2 of 2"])
    window.find("video")
    assert 4 <= window.run("return document.querySelector('video').currentTime") <= 8
