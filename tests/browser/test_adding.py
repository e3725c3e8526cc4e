"""Adding files, each test to a collection of its own."""

import hashlib
import io
import re
import zipfile
from pathlib import Path

from playwright.sync_api import Locator, Route, expect

from tests.archives import zipped
from tests.browser.tab import MARKUP, Tab, payload, small
from tests.media import video
from tests.pictures import scene
from tests.stack import Stack


def newest_job(tab: Tab) -> Locator:
    return tab.page.locator(".job").filter(has_text="Upload").first


def offers_elsewhere(tab: Tab, collection: str) -> list[str]:
    """The buttons for sending files again that another browser shows."""
    assert tab.page.context.browser
    with tab.page.context.browser.new_context() as other:
        page = Tab(other.new_page(), tab.client).open(view="add", collection=collection)
        expect(page.get_by_text("A later job has gone on with it.").first).to_be_visible()
        return page.get_by_role("button", name=re.compile("Resume|Replace|Keep")).all_inner_texts()


def test_an_upload_shows_its_progress_and_then_its_failures(
    tab: Tab, stack: Stack, collection: str
) -> None:
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("inside/packed.jpg", small(31))
    files = {
        MARKUP: small(30),
        "more.zip": archive.getvalue(),
        "<b>broken.jpg": b"Not a picture",
        "rows.csv": b"id,label,note\ninside/packed.jpg,<i>boxed</i>,<script>x</script>\n",
    }
    page = tab.open(view="add")
    page.get_by_role("combobox", name="Collection Letters").fill(collection)
    stack.stop("extract")
    try:
        tab.choose("Choose files", [payload(*file) for file in files.items()])
        tab.button("Add with the catalogue").click()
        job = newest_job(tab)
        expect(job).to_contain_text("queued")
        expect(job.get_by_role("progressbar")).to_be_visible()
    finally:
        stack.start("extract")
    expect(job.locator("summary")).to_have_text(["2 indexed", "1 failed"])
    expect(job.locator(".badge")).to_have_text("Partly done")
    expect(job.locator(".item-id")).to_have_text(["<b>broken.jpg"])
    with page.expect_response("**/retry") as retried:
        tab.button("Retry the failed files").click()
    assert (retried.value.status, retried.value.json()["collection"]) == (202, collection)

    job.get_by_role("link", name="Browse").click()
    expect(page.locator(".tile .name")).to_have_text([MARKUP, "packed.jpg"])
    expect(tab.tile("inside/packed.jpg").locator(".label")).to_have_text("<i>boxed</i>")
    expect(tab.open_tile("inside/packed.jpg")).to_contain_text("<script>x</script>")


def test_a_big_dropped_folder_goes_in_batches_as_one_job(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    folder = tmp_path / "trip"
    (folder / "day 1").mkdir(parents=True)
    for number in range(120):
        (folder / f"{number}.txt").write_text("A note")
    for seed in (32, 33):
        (folder / "day 1" / f"{seed}.jpg").write_bytes(small(seed))
    page = tab.open(view="add", collection=collection)
    page.get_by_label("Label each picture").check()
    devtools = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": dragged})

    expect(newest_job(tab).locator("summary")).to_have_text(["2 indexed", "120 skipped"])
    expect(newest_job(tab).locator(".badge")).to_have_text("Done")
    found = {image.id: image.label for image in tab.client.images(collection)}
    assert found == {"trip/day 1/32.jpg": "day 1", "trip/day 1/33.jpg": "day 1"}
    # One request opens the job, two carry files and one closes it.
    assert sum(url.endswith(f"{collection}/images") for url in tab.urls) == 4


def notes_in(folder: Path, count: int) -> Path:
    """Files that cost the workers nothing, and that are each accounted for as skipped."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:03}.txt").write_text("A note")
    return folder


def let_pass(tab: Tab, requests: int) -> None:
    """The next few requests of an upload get past whatever has been put in its way."""

    def handle(route: Route) -> None:
        route.continue_()

    tab.page.route("**/images", handle, times=requests)


def test_an_upload_that_a_reload_cut_short_says_so_and_can_be_resumed(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    folder, page = notes_in(tmp_path / "trip", 130), tab.open(view="add", collection=collection)
    page.on("dialog", lambda question: question.accept())
    job = newest_job(tab)
    with tab.failing("**/images", 502):
        let_pass(tab, 2)  # One opens the job, and one carries a batch.
        tab.choose("Choose a folder", folder)
        expect(job.locator("summary")).to_have_text(["100 skipped", "30 not sent"])
        expect(job).to_contain_text("Trying again")
        page.reload()
    expect(job.locator(".badge")).to_have_text("Interrupted")
    expect(job.get_by_role("heading")).to_have_text("Upload of 130 files")
    job.get_by_text("30 not sent").click()
    expect(job.locator(".item-id")).to_have_count(30)

    tab.button("Resume").click()
    expect(page.get_by_text("go on with 30 files")).to_be_visible()
    tab.choose("Choose files", payload("other.txt", b"Another note"))
    expect(page.get_by_text("None of these files")).to_be_visible()
    tab.choose("Choose a folder", folder)
    expect(page.locator(".job .badge")).to_have_text(["Done"])
    expect(job.locator("summary")).to_have_text(["130 skipped"])


def test_an_upload_can_be_resumed_after_a_refusal_and_after_a_cancel(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    page = tab.open(view="add", collection=collection)
    badges = page.locator(".job .badge")
    with tab.slow("**/images"):
        with tab.failing("**/images", 413):
            let_pass(tab, 2)
            tab.choose("Choose a folder", notes_in(tmp_path / "trip", 130))
            expect(badges).to_have_text(["Interrupted"])
            expect(newest_job(tab)).to_contain_text("status 413")
        tab.button("Resume").click()
        expect(badges).to_have_text(["Sending"])
        tab.button("Cancel").click()
        expect(badges).to_have_text(["Cancelled"])
        expect(newest_job(tab).locator("summary")).to_have_text(["100 skipped", "30 not sent"])
        tab.allow(409)  # For the batch that was on its way.
    tab.button("Resume").click()
    expect(badges).to_have_text(["Done", "Cancelled"])
    expect(newest_job(tab).get_by_role("heading")).to_have_text("Upload of 30 files")
    assert offers_elsewhere(tab, collection) == []


def test_a_catalogue_in_the_folder_is_offered_and_outranks_folder_names(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    tab.client.add(
        collection,
        [("trip/day/c.jpg", small(52))],
        manifest={"trip/day/c.jpg": {"label": "by hand"}},
    )
    (day := tmp_path / "trip" / "day").mkdir(parents=True)
    for name, seed in {"a.jpg": 50, "b.jpg": 51, "c.jpg": 52}.items():
        (day / name).write_bytes(small(seed))
    rows = "file;label;price\nday/a.jpg;boat;12,50\nday/lost.jpg;car;3,25\n"
    (day.parent / "list.csv").write_text(rows)
    tab.allow(400)
    page = tab.open(view="add", collection=collection)
    page.get_by_label("Label each picture").check()
    tab.choose("Choose a folder", day.parent)

    offer = page.get_by_role("region", name="Catalogue")
    expect(offer.get_by_role("alert")).to_contain_text("file")
    expect(offer).not_to_contain_text("--")
    offer.get_by_label("Column of file names").fill("file")
    page.keyboard.press("Enter")
    expect(offer.get_by_role("status")).to_contain_text("2 rows · 1 for chosen files")
    expect(offer.locator("tbody tr")).to_have_text(["trip/day/a.jpgboat12.50"])
    expect(offer.locator(".conflict")).to_contain_text("day/lost.jpg")
    tab.button("Add with the catalogue").click()
    expect(page.locator(".job .badge")).to_have_text(["Done", "Done"])
    labels = {image.id[-5:]: image.label for image in tab.client.images(collection)}
    assert labels == {"a.jpg": "boat", "b.jpg": "day", "c.jpg": "by hand"}


def test_a_taken_name_is_never_overwritten_unasked(tab: Tab, collection: str) -> None:
    seeds = {hashlib.sha256(small(seed)).hexdigest(): seed for seed in range(35, 39)}

    def stored() -> dict[str, tuple[int, str | None]]:
        return {each.id: (seeds[each.sha256], each.label) for each in tab.client.images(collection)}

    def expect_jobs(*statuses: str) -> None:
        expect(page.locator(".job", has_text="Upload").locator(".badge")).to_have_text(statuses)

    before = {"a.jpg": (35, None), "a (2).jpg": (36, None)}
    tab.client.add(collection, [(name, small(seed)) for name, (seed, _) in before.items()])
    page = tab.open(view="add", collection=collection)
    tab.choose(
        "Choose files",
        [payload("a.jpg", small(37)), payload("list.csv", b"id,label\na.jpg,third\n")],
    )
    tab.button("Add with the catalogue").click()
    expect(newest_job(tab)).to_contain_text("Nothing was replaced")
    assert stored() == before
    with tab.failing("**/images", 500):
        tab.button("Keep both").click()
        expect(page.locator(".toast")).to_contain_text("status 500")
    tab.button("Keep both").click()
    expect_jobs("Done", "Failed", "Done")
    assert stored() == before | {"a (3).jpg": (37, "third")}

    tab.choose("Choose files", payload("a.jpg", small(38)))
    expect_jobs("Failed", "Done", "Failed", "Done")
    page.reload()
    tab.button("Replace").click()
    tab.agree("Replace")
    expect(page.get_by_text("Choose the same files")).to_be_visible()
    tab.choose("Choose files", payload("a.jpg", small(38)))
    expect_jobs("Done", "Failed", "Done", "Failed", "Done")
    assert stored()["a.jpg"] == (38, None)
    assert offers_elsewhere(tab, collection) == []
    newest_job(tab).get_by_role("button", name="Undo").click()
    tab.agree("Undo")
    expect(page.locator(".toast")).to_contain_text("Undone.")
    assert stored()["a.jpg"] == (35, None)


def test_a_catalogue_is_stored_as_written_and_goes_to_the_files_being_added(
    tab: Tab, collection: str
) -> None:
    tab.client.add(collection, [("s1/a.jpg", small(35))], manifest={"s1/a.jpg": {"label": "kept"}})
    page = tab.open(view="add", collection=collection)
    row = b'{"file": "a.jpg", "id": 1234567890123456789, "label": "new"}'
    archive = zipped({"autumn/a.jpg": small(36)})
    tab.allow(400, 404)
    tab.choose("Choose files", [payload("a.zip", archive), payload("rows.jsonl", row)])
    offer = page.get_by_role("region", name="Catalogue")
    offer.get_by_label("Column of file names").fill("file")
    page.keyboard.press("Enter")
    expect(offer.locator("tbody tr")).to_have_text(["a.jpg1234567890123456789new"])
    expect(offer.get_by_role("status")).to_contain_text("1 to be looked for in the archives")
    with tab.failing("**/images", 404), page.expect_response("**/manifests/preview"):
        tab.button("Add with the catalogue").click()
    tab.button("Add with the catalogue").click()
    expect(page.locator(".job .badge")).to_have_text(["Done", "Done"])
    assert {each.id: (each.label, each.metadata) for each in tab.client.images(collection)} == {
        "s1/a.jpg": ("kept", {}),
        "autumn/a.jpg": ("new", {"id": 1234567890123456789}),
    }


def test_only_the_members_that_were_named_are_replaced_or_kept_beside(
    tab: Tab, collection: str
) -> None:
    seeds = {hashlib.sha256(small(seed)).hexdigest(): seed for seed in range(35, 39)}
    page = tab.open(view="add", collection=collection)
    badges = page.locator(".job", has_text="Upload").locator(".badge")

    def stored() -> dict[str, int]:
        return {each.id: seeds[each.sha256] for each in tab.client.images(collection)}

    def choose(members: dict[str, int]) -> None:
        archive = zipped({name: small(seed) for name, seed in members.items()})
        tab.choose("Choose files", payload("some.zip", archive))

    tab.client.add(collection, [("a.jpg", small(35)), ("b.jpg", small(35))])
    page.reload()
    choose({"a.jpg": 36, "b.jpg": 35})
    expect(badges).to_have_text(["Partly done", "Done"])
    tab.client.add(collection, [("b.jpg", small(37))])
    tab.button("Replace").click()
    expect(page.get_by_role("alertdialog").locator("li")).to_have_text(["a.jpg"])
    expect(page.get_by_role("alertdialog")).to_contain_text("bin")
    tab.agree("Replace")
    expect(badges).to_have_text(["Done", "Done", "Partly done", "Done"])
    assert stored() == {"a.jpg": 36, "b.jpg": 37}

    choose({"a.jpg": 38})
    tab.button("Keep both").click()
    expect(badges).to_have_text(["Done", "Failed", "Done", "Done", "Partly done", "Done"])
    choose({"a.jpg": 35})
    expect(newest_job(tab)).to_contain_text("Nothing was replaced")
    page.reload()
    tab.button("Replace").click()
    tab.agree("Replace")
    choose({"b.jpg": 38})
    expect(newest_job(tab).locator("summary")).to_have_text(["1 skipped"])
    assert stored() == {"a.jpg": 36, "a (2).jpg": 38, "b.jpg": 37}


def test_a_file_that_was_read_only_in_part_is_named(tab: Tab, collection: str) -> None:
    film = video([scene(39, (240, 180))] * 75 + [scene(40, (240, 180))] * 75, "matroska")
    tab.open(view="add", collection=collection)
    cut = payload("cut.mkv", film[: len(film) * 3 // 4])
    tab.choose("Choose files", [payload("a.jpg", small(35)), cut])
    job = newest_job(tab)
    expect(job.locator("summary")).to_have_text(["2 indexed", "1 read only in part"])
    expect(job.locator(".item-id")).to_have_text(["cut.mkv"])
    expect(job.locator(".item-list .muted")).to_contain_text("Nothing could be read from")


def test_labels_follow_the_files_of_a_folder_that_comes_again_renumbered(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    seeds = {hashlib.sha256(small(seed)).hexdigest(): seed for seed in (35, 36, 37)}
    page = tab.open(view="add", collection=collection)
    badges = page.locator(".job", has_text="Upload").locator(".badge")

    def choose(first: int) -> None:
        (folder := tmp_path / str(first) / "trip").mkdir(parents=True)
        for number, seed in enumerate(seeds.values(), first):
            (folder / f"{number}.jpg").write_bytes(small(seed))
        tab.choose("Choose a folder", folder)

    choose(1)
    expect(badges).to_have_text(["Done"])
    rows = {
        each.id: {"label": f"of {seeds[each.sha256]}"} for each in tab.client.images(collection)
    }
    tab.client.add(collection, [], manifest=rows)
    page.reload()
    choose(2)
    expect(badges).to_have_text(["Partly done", "Done", "Done"])
    tab.button("Replace").click()
    tab.agree("Replace")
    expect(badges).to_have_text(["Done", "Partly done", "Done", "Done"])
    assert {e.id: (seeds[e.sha256], e.label) for e in tab.client.images(collection)} == {
        "trip/1.jpg": (35, "of 35"),
        "trip/2.jpg": (35, None),  # A copy, since a drop takes nothing out.
        "trip/3.jpg": (36, "of 36"),
        "trip/4.jpg": (37, "of 37"),
    }
