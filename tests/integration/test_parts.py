"""Files of several pages or shots, from their upload to their erasure."""

import io
import re
import uuid
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from lookalike.api.errors import LookalikeError
from lookalike.signals.embedding.signal import Embedding
from lookalike.storage.collections import find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import digest
from lookalike_workers.files.encodings import encode_files
from lookalike_workers.files.extracts import Extraction
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.signals.running import Runner
from tests.api import Api, code, eventually, picture, pictures
from tests.media import dng, several, sound, strip, video, walker
from tests.pictures import encode, scene

PAGES = [scene(seed, (240 + 8 * number, 180)) for number, seed in enumerate((101, 102, 103))]
TALL = strip([scene(seed, (300, 300)) for seed in range(181, 185)])
WALK = walker(scene(191, (240, 180)), scene(192, (50, 70)), 60)


def receipt(seed, height):
    """All have the same header, higher than they are wide. The print is bold, as a till's is."""
    sheet = Image.new("RGB", (400, height), "white")
    for top in range(10, height - 30, 30):
        letters = np.random.default_rng([top, seed * (top > 420)]).integers(65, 91, 22)
        ImageDraw.Draw(sheet).text((15, top), "".join(map(chr, letters)), "black", font_size=22)
    return sheet.filter(ImageFilter.MinFilter(3))


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, f"parts-{uuid.uuid4().hex[:8]}") as api:
        files = {
            "scan.tif": several(PAGES, "TIFF", compression="tiff_lzw"),
            "loop.gif": several([scene(seed, (240, 180)) for seed in (111, 112)], "GIF"),
            "report.pdf": several([scene(seed, (240, 180)) for seed in (131, 132)], "PDF"),
            "film.mp4": video(
                s for seed in (141, 142, 143) for s in [scene(seed, (240, 180))] * 25
            ),
            "tall.png": encode(TALL, "PNG"),
            "receipt.png": encode(receipt(1, 1300), "PNG"),
            "walk.mp4": video(WALK, rate=10),
            "raw.dng": dng(scene(151, (240, 180)), scene(151, (240, 180)).reduce(4)),
        }
        assert api.add(files | pictures(range(4)))["status"] == "succeeded"
        yield api


def size_of(response):
    assert response.headers["Content-Type"] == "image/jpeg"
    return Image.open(io.BytesIO(response.content)).size


@pytest.mark.parametrize("mode", ["auto", "match", "similar", "tfidf"])
def test_a_page_finds_its_file_once_with_that_page(api, mode):
    results = api.search(encode(PAGES[2], quality=90), mode=mode)["results"]
    first = results[0]
    assert (first["id"], first["part"], first["width"]) == ("scan.tif", {"page": 3}, 256)
    assert (first["parts"], first["file"]["pages"], first["file"]["width"]) == (3, 3, 240)
    assert len({result["id"] for result in results}) == len(results)
    assert size_of(api.get(first["thumbnail_url"])) == (256, 180)
    assert size_of(api.get(first["preview_url"] + "&side=128")) == (128, 90)


def test_a_frame_finds_its_moment_a_photo_its_page_and_a_picture_has_no_part(api):
    first = api.search(picture(112))["results"][0]
    assert (first["id"], first["part"]) == ("loop.gif", {"seconds": 0.1})
    first = api.search(picture(142))["results"][0]
    assert (first["id"], first["parts"], first["file"]["seconds"]) == ("film.mp4", 3, 3)
    assert first["part"]["seconds"] == pytest.approx(1.1, abs=0.11)
    assert (
        api.get("thumbnails/film.mp4?seconds=1.9").content
        == api.get(first["thumbnail_url"]).content
    )
    assert api.search(picture(132))["results"][0]["part"] == {"page": 2}
    assert api.search(picture(0))["results"][0]["part"] is None


def test_parts_are_listed_and_one_that_is_not_there_is_refused(api):
    assert [(part["part"], part["width"]) for part in api.listing("parts/scan.tif", limit=2)] == [
        ({"page": number}, page.width) for number, page in enumerate(PAGES, 1)
    ]
    assert [part["part"] for part in api.listing("parts/0.jpg")] == [None]
    for route in ("thumbnails", "previews"):
        assert code(api.get(f"{route}/scan.tif?page=4")) == (404, "part_not_found")
        assert code(api.get(f"{route}/0.jpg?seconds=4")) == (404, "part_not_found")
        assert code(api.get(f"{route}/scan.tif?page=1&seconds=0")) == (400, "invalid_request")


def test_a_stored_or_an_uploaded_page_is_a_query(api, client):
    api.add({"page-2.jpg": encode(PAGES[1], quality=90)})
    found = client.search(api.name, id="scan.tif", part={"page": 2}).results[0]
    assert (found.id, found.verdict != "similar") == ("page-2.jpg", True)
    api.ok("DELETE", "images/page-2.jpg")
    sent = client.search(api.name, several(PAGES[::-1], "TIFF"), part={"page": 3}).results[0]
    assert (sent.id, sent.part.page) == ("scan.tif", 1)
    shown = Image.open(io.BytesIO(client.preview(api.name, sent.id, sent.part)))
    assert np.abs(np.asarray(shown, int) - np.asarray(PAGES[0])).mean() < 8


def test_a_photo_within_a_tall_picture_is_a_match_with_its_region(api, client, stack, tmp_path):
    (query := tmp_path / "query.jpg").write_bytes(encode(TALL.crop((20, 620, 280, 880))))
    first = client.search(api.name, query).results[0]
    assert (first.id, first.verdict, first.region) == ("tall.png", "match", (0, 600, 300, 300))
    assert (first.part.region, first.height, first.parts) == (first.region, 1200, 8)
    assert np.min(first.evidence.image_outline, axis=0) == pytest.approx((20, 620), abs=3)
    for url in (first.thumbnail_url, first.preview_url):
        shown = np.asarray(Image.open(io.BytesIO(api.get(url).content)), int)
        assert np.abs(shown - np.asarray(TALL)[600:900]).mean() < 8
    found = client.search(api.name, query, mode="objects", filter={"file.height": 1200}).results[0]
    assert found.region[1] - 2 <= found.object.box[1] < found.region[1] + 300
    assert "region 0,600,300,300" in stack.cli("search", api.name, query).stdout
    assert '"0,600,300,300"' in stack.cli("search", api.name, query, "--csv").stdout
    listed = [each.part for each in client.parts(api.name, "tall.png")]
    assert [each.part for each in client.vectors(api.name) if each.id == "tall.png"] == listed


def test_a_whole_tall_picture_is_still_a_duplicate_and_its_region_is_a_query(api, client):
    first = client.search(api.name, encode(TALL, "BMP")).results[0]
    assert (first.id, first.verdict, first.part) == ("tall.png", "duplicate", None)
    part = {"region": [0, 900, 300, 300]}
    first = client.search(api.name, encode(TALL, "PNG"), part=part).results[0]
    assert (first.id, first.verdict, first.region[1]) == ("tall.png", "match", 900)
    assert np.min(first.evidence.query_outline, axis=0) == pytest.approx((0, 900), abs=3)
    api.add({"last.jpg": encode(TALL.crop((0, 900, 300, 1200)))})
    first = client.search(api.name, id="tall.png", part=part).results[0]
    assert (first.id, first.verdict) == ("last.jpg", "match")
    api.ok("DELETE", "images/last.jpg")


def test_a_tall_picture_is_listed_with_its_top(api, client):
    listed = client.image(api.name, "tall.png")
    shown = np.asarray(Image.open(io.BytesIO(api.get(listed.thumbnail_url).content)), int)
    assert np.abs(shown - np.asarray(TALL)[:300]).mean() < 8
    assert size_of(api.get(listed.preview_url)) == TALL.size


def test_a_sheet_that_shares_only_its_header_with_a_long_one_is_no_match(api):
    other, piece = receipt(2, 900), receipt(1, 1300).crop((0, 620, 400, 920))
    assert api.search(encode(other, quality=90), mode="match")["results"] == []
    assert api.search(encode(piece, quality=90), mode="match")["results"][0]["id"] == "receipt.png"


def test_a_frame_of_a_long_shot_is_placed_at_its_second(api, client):
    for number, box in ((22, None), (52, (30, 20, 230, 175))):
        first = client.search(api.name, encode(WALK[number].crop(box))).results[0]
        assert (first.id, first.verdict) == ("walk.mp4", "match")
        assert first.part.seconds == pytest.approx(number / 10, abs=0.45)
        shown = np.asarray(Image.open(io.BytesIO(api.get(first.thumbnail_url).content)), int)
        apart = [np.abs(shown - np.asarray(frame)).mean() for frame in WALK]
        assert np.argmin(apart) == round(10 * first.part.seconds)


@pytest.mark.parametrize(
    ("image_id", "part", "shown"),
    [
        ("scan.tif", {"page": 3}, PAGES[2]),
        ("film.mp4", {"seconds": 2.5}, scene(143, (240, 180))),
        ("tall.png", {"region": [0, 890, 300, 300]}, TALL.crop((0, 900, 300, 1200))),
    ],
)
def test_a_liked_part_steers_a_search_by_that_part(api, client, image_id, part, shown):
    like = [{"id": image_id, "part": part}]
    results = client.search(api.name, picture(900), mode="similar", like=like).results
    found = next(each for each in results if each.id == image_id)
    seen = Image.open(io.BytesIO(client.thumbnail(api.name, image_id, found.part)))
    assert np.abs(np.asarray(seen, int) - np.asarray(shown)).mean() < 12
    assert image_id not in [r.id for r in client.search(api.name, id="0.jpg", unlike=like).results]


def test_the_command_names_a_liked_part_and_one_that_is_not_there_is_refused(api, stack):
    search = partial(stack.cli, "search", api.name, "--id", "0.jpg", "--mode", "similar", "--like")
    assert "page 3" in search("scan.tif#page=3").stdout
    assert "ends at page 3" in search("scan.tif#page=4", check=False).stderr


def forget_all_but_the_original(file):
    blobs, kept = file.collection.store.blobs, (".original", ".record")
    derived = {
        b.path: blobs.get(b.path) for b in blobs.walk(file.path("")) if not b.path.endswith(kept)
    }
    blobs.remove(derived)
    return derived


def stored(store, api, image_id):
    collection = find_collection(store, api.name)
    return StoredUpload(collection, digest(image_id), Catalog(collection).current(image_id))


@pytest.mark.parametrize("image_id", ["scan.tif", "film.mp4", "tall.png", "walk.mp4"])
@pytest.mark.parametrize("is_indexed", [False, True])
def test_the_shortest_turns_store_the_same_parts_as_one_long_turn(
    api, store, monkeypatch, image_id, is_indexed
):
    api.idle()
    file = stored(store, api, image_id)
    expected, derived = file.contents(), forget_all_but_the_original(file)
    if is_indexed:  # Only reading a video through makes its timeline.
        for path in (path for path in derived if ".timeline" in path):
            store.blobs.put(path, derived[path])
    turn = file if is_indexed else replace(file, upload=file.upload.but(format=""))
    monkeypatch.setattr(Extraction, "_is_over", lambda _: True)
    settings, turns = file.collection.state().record.settings, 1
    while not (found := encode_files([turn], Runner(store, settings), None)):
        turns += 1
    assert turns >= 3
    assert found[file.number].contents == expected
    file.put("parts", expected.dump())
    assert {path: store.blobs.get(path) for path in derived} == derived


def test_a_long_file_gets_to_its_end_though_a_signal_fails_for_every_part(api, store, monkeypatch):
    api.idle()
    file = stored(store, api, "film.mp4")
    expected, derived = file.contents(), {}
    for blob in store.blobs.walk(file.path("embedding")):
        derived[blob.path] = store.blobs.get(blob.path)
    store.blobs.remove(derived)
    with monkeypatch.context() as patch:
        patch.setattr(Extraction, "_is_over", lambda _: True)
        patch.setattr(Embedding, "compute", lambda *_: 1 / 0)
        found = encode_files([file], Runner(store, file.collection.state().record.settings), None)
    assert (found[file.number].contents, len(derived)) == (expected, len(expected.parts))
    for path, content in derived.items():
        store.blobs.put(path, content)


def test_what_is_missing_of_a_file_is_noted_however_many_turns_it_takes(api, store, monkeypatch):
    whole = video(
        (s for seed in (171, 172, 173) for s in [scene(seed, (240, 180))] * 50), "matroska"
    )
    job = api.add({"half.mkv": whole[: len(whole) // 2], "whole.mkv": whole})
    assert (job["status"], job["noted"]) == ("succeeded", 1)
    notes = {item["id"]: item["note"] for item in api.listing(f"/v1/jobs/{job['id']}/items")}
    assert re.fullmatch(r"Nothing could be read from \d s to 6 s\.", notes["half.mkv"])
    assert notes["whole.mkv"] is None
    api.idle()
    file = stored(store, api, "half.mkv")
    forget_all_but_the_original(file)
    turn = replace(file, upload=file.upload.but(format=""))
    monkeypatch.setattr(Extraction, "_is_over", lambda _: True)
    while not (
        found := encode_files([turn], Runner(store, file.collection.state().record.settings), None)
    ):
        pass
    assert found[file.number].contents.notes == (notes["half.mkv"],)
    for name in notes:
        api.ok("DELETE", f"images/{name}")


def test_a_file_of_sound_is_skipped_every_time_and_is_no_query(api, client, stack, tmp_path):
    for folder in (tmp_path / "sent", tmp_path / "lying"):
        folder.mkdir()
        for format in ("mp4", "3gp", "webm"):
            (folder / f"voice.{format}").write_bytes(sound(format))
    for _ in range(2):
        assert "3 skipped" in stack.cli("add", api.name, tmp_path / "sent").stdout
    job = client.add_in_place(api.name, tmp_path.resolve() / "lying")
    assert (job.status, job.counts.skipped) == ("succeeded", 3)
    assert {item.error.message for item in client.job_items(job, "skipped")} == {
        "The file holds only sound."
    }
    assert stack.cli("sync", api.name).returncode == 0
    assert not [name for name in api.ids() if "voice" in name]
    client.remove_folder(api.name, "lying")
    with pytest.raises(LookalikeError, match="only sound") as caught:
        client.search(api.name, sound())
    assert (caught.value.status, caught.value.code) == (400, "not_a_picture")


def test_files_of_earlier_formats_gain_their_details_and_parts_in_the_background(api, store):
    """They are brought back to how a format knew them, and then encoded, as in a migration."""
    format_1, format_2 = ["scan.tif", "raw.dng", "0.jpg"], ["tall.png", "walk.mp4"]
    names = format_1 + format_2
    before = [api.image(name) for name in names]
    api.idle()
    for name in names:
        file = stored(store, api, name)
        forget_all_but_the_original(file)
        small = {"width": 60, "height": 45, "format": "TIFF"} if name == "raw.dng" else {}
        old = file.upload.but(details=None, has_description=False, parts=(), **small)
        if name in format_2:
            kept = file.contents().but(parts=file.upload.parts[:1], has_timeline=False)
            file.put("parts", kept.dump())
            old = file.upload.holding(kept)
        store.transact(partial(set_current, Catalog(file.collection), name, old))
    assert {api.image(name)["parts"] for name in names} == {1}
    assert api.image("raw.dng")["file"]["make"] is None
    api.wait(api.ok("POST", "retrain"))
    api.idle()
    assert [api.image(name) for name in names] == before
    assert api.search(encode(PAGES[2], quality=90))["results"][0]["part"] == {"page": 3}
    assert api.ids(filter='{"file.make": "Maker"}') == ["raw.dng"]
    assert api.search(picture(183))["results"][0]["region"] == [0, 600, 300, 300]
    found = api.search(encode(WALK[52]))["results"][0]
    assert found["part"]["seconds"] == pytest.approx(5.2, abs=0.45)


def set_current(catalog, image_id, upload, tx):
    (record,) = catalog.read(tx, [image_id])
    catalog.apply(tx, digest(image_id), record.but(current=upload))


def test_long_documents_hold_up_no_other_job_and_can_be_cancelled(api, store):
    page, place = scene(161, (32, 24)), Catalog(find_collection(store, api.name)).place
    pdf = several([page] * 500, "PDF", resolution=4)
    jobs = [api.send_files({f"long-{number}.pdf": pdf}) for number in range(4)]
    prefix = place("long-0.pdf").prefix
    eventually(lambda: any(blob.path.endswith(".parts") for blob in store.blobs.walk(prefix)))
    assert api.add(pictures([9]))["status"] == "succeeded"
    assert {api.ok("GET", f"/v1/jobs/{job['id']}")["finished_at"] for job in jobs} == {None}
    for job in jobs:
        api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    eventually(lambda: all(blob.path.endswith(".record") for blob in store.blobs.walk(prefix)))


def test_deleting_a_file_erases_all_its_parts(api, store):
    api.add({"gone.tif": several([scene(seed, (240, 180)) for seed in (121, 122)], "TIFF")})
    prefix = Catalog(find_collection(store, api.name)).place("gone.tif").prefix
    assert any(blob.path.endswith(".thumbnail.1") for blob in store.blobs.walk(prefix))
    api.ok("DELETE", "images/gone.tif")
    assert "gone.tif" not in api.found(picture(122))
    eventually(lambda: all(blob.path.endswith(".record") for blob in store.blobs.walk(prefix)))
