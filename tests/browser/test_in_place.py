"""Folders that are indexed where they lie."""

from pathlib import Path

from playwright.sync_api import Route, expect

from tests.browser.tab import Tab, small


def test_a_folder_is_added_in_place_and_a_sync_asks_before_it_bins(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    (folder := tmp_path.resolve() / "archive").mkdir()
    for seed in (53, 54, 59):
        (folder / f"{seed}.jpg").write_bytes(small(seed))
    page = tab.open(view="add", collection=collection)
    page.get_by_role("link", name="read a folder on the server").click()
    page.get_by_label("A folder on the server").fill(str(folder))
    tab.button("Add in place").click()
    expect(page.locator(".job", has_text="3 indexed").locator(".badge")).to_have_text("Done")

    tab.client.add(collection, [("archive/taken.jpg", small(57))])
    (folder / "taken.jpg").write_bytes(small(58))
    tab.button("Check for changes").click()
    page.get_by_text("1 would fail").click()
    expect(page.locator(".item-list .muted")).to_have_text(["An uploaded picture has this id."])
    (folder / "taken.jpg").unlink()
    tab.client.remove(collection, ids=["archive/taken.jpg"])

    (folder / "54.jpg").unlink()
    tab.button("Sync now").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("archive/54.jpg")
    assert len(list(tab.client.images(collection))) == 3
    (folder / "59.jpg").unlink()  # The question does not name this one.
    tab.agree("Sync")
    job = page.locator(".job").first
    expect(job.locator("summary")).to_have_text(["1 unchanged", "1 moved to the bin", "1 skipped"])
    assert [each.id for each in tab.client.bin(collection)] == ["archive/54.jpg"]

    tab.button("Sync now").click()
    expect(page.get_by_role("alertdialog").locator("li")).to_have_text(["archive/59.jpg"])
    tab.agree("Sync")

    tab.view("Browse")
    expect(tab.names).to_have_text(["53.jpg"])
    tab.open_tile("archive/53.jpg").get_by_label("Copy the location").click()
    expect(page.locator(".toast")).to_have_text("Copied the location.")
    assert page.evaluate("navigator.clipboard.readText()") == str(folder / "53.jpg")


def test_a_second_folder_of_one_name_is_renamed_scheduled_and_removed(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    tab.allow(409)
    first, second = (tmp_path.resolve() / disk / "archive" for disk in "ab")
    for seed, folder in enumerate((first, second), 55):
        folder.mkdir(parents=True)
        (folder / f"{seed}.jpg").write_bytes(small(seed))
    tab.client.add_in_place(collection, first)
    page = tab.open(view="settings", collection=collection)
    location = page.get_by_label("A folder on the server")
    location.fill("archive")
    assert not location.evaluate("field => field.checkValidity()")

    location.fill(str(second))
    page.keyboard.press("Enter")
    name = page.get_by_label("Another name for it")
    expect(name).to_be_focused()
    name.fill("archive")
    page.keyboard.press("Enter")
    expect(page.get_by_text("a folder of that name too.")).to_be_visible()
    name.fill("old disk")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-label^=Folders] .rows li .hint")).to_have_text(
        ["archive · 1 file", "old disk · 1 file"]
    )
    expect(page.locator(".job", has_text="Sync").locator(".badge")).to_have_text(["Done"])
    tab.client.wait_until_idle(collection)
    assert [each.id for each in tab.client.images(collection)] == [
        "archive/55.jpg",
        "old disk/56.jpg",
    ]

    schedule = page.get_by_label("Schedule")
    with page.expect_response(lambda response: response.request.method == "PUT"):
        schedule.select_option(label="Sync every day")
    assert tab.client.folders(collection).every_seconds == 86_400
    tab.client.schedule_sync(collection, 1800)
    expect(schedule.locator(":checked")).to_have_text("Sync every 30 min")

    tab.button("Remove old disk").click()
    expect(page.get_by_role("alertdialog")).to_contain_text(str(second))
    tab.agree("Remove")
    expect(page.locator("[aria-label^=Folders] .rows li")).to_have_count(1)
    removal = page.locator(".job", has_text="1 moved to the bin")
    expect(removal).not_to_contain_text("gone from")
    assert [each.id for each in tab.client.images(collection)] == ["archive/55.jpg"]
    assert (second / "56.jpg").exists()


def test_a_file_that_goes_after_a_check_that_found_nothing_keeps_its_picture(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    (folder := tmp_path.resolve() / "archive").mkdir()
    for seed in (53, 54):
        (folder / f"{seed}.jpg").write_bytes(small(seed))
    tab.client.add_in_place(collection, folder)
    page = tab.open(view="settings", collection=collection)

    def lose_a_file(route: Route) -> None:
        if route.request.method == "POST" and not route.request.post_data_json.get("dry_run"):
            (folder / "54.jpg").unlink()
        route.continue_()

    page.route("**/sync", lose_a_file)
    tab.button("Sync now").click()
    page.get_by_text("1 skipped").click()
    expect(page.locator(".item-list li")).to_contain_text("The plan did not have this change")
    assert len(list(tab.client.images(collection))) == 2


def test_the_same_folder_switches_between_uploaded_and_in_place(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    (folder := tmp_path.resolve() / "archive").mkdir()
    (folder / "a.jpg").write_bytes(small(53))
    rows = {"archive/a.jpg": {"label": "kept"}}
    tab.client.add(collection, [("archive/a.jpg", small(53))], manifest=rows)
    page = tab.open(view="settings", collection=collection)
    job = page.locator(".job").first

    def replace_and_expect(location: str | None) -> None:
        expect(page.get_by_role("alertdialog").locator("li")).to_have_text(["archive/a.jpg"])
        tab.agree("Replace")
        expect(job.locator("summary", has_text="1 indexed")).to_be_visible()
        image = tab.client.image(collection, "archive/a.jpg")
        assert (image.location, image.label) == (location, "kept")

    page.get_by_label("A folder on the server").fill(str(folder))
    tab.button("Add in place").click()
    tab.button("Use the files in place").click()
    replace_and_expect(str(folder / "a.jpg"))

    tab.view("Add")
    tab.choose("Choose a folder", folder)
    expect(job.locator(".item-list .muted")).to_have_text("This very file is indexed in place.")
    tab.button("Replace").click()
    replace_and_expect(None)


def test_a_sync_can_name_every_picture_that_it_would_bin(
    tab: Tab, collection: str, tmp_path: Path
) -> None:
    (folder := tmp_path.resolve() / "archive").mkdir()
    for seed in range(50, 65):
        (folder / f"{seed}.jpg").write_bytes(small(seed))
    tab.client.add_in_place(collection, folder)
    for seed in range(50, 57):
        (folder / f"{seed}.jpg").unlink()
    page = tab.open(view="settings", collection=collection)
    tab.button("Sync now").click()
    tab.button("And 2 more").click()
    expect(page.locator(".names li")).to_have_text([f"archive/{n}.jpg" for n in range(50, 57)])
