"""Files of several pages or shots, from their upload to their erasure."""

import io
import uuid

import numpy as np
import pytest
from PIL import Image

from lookalike.storage.catalog import Catalog
from lookalike.storage.collections import find_collection
from tests.api import Api, code, eventually, picture, pictures
from tests.media import several
from tests.pictures import encode, scene

PAGES = [scene(seed, (240 + 8 * number, 180)) for number, seed in enumerate((101, 102, 103))]


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, f"parts-{uuid.uuid4().hex[:8]}") as api:
        files = {
            "scan.tif": several(PAGES, "TIFF", compression="tiff_lzw"),
            "loop.gif": several([scene(seed, (240, 180)) for seed in (111, 112)], "GIF"),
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


def test_a_frame_finds_its_moment_and_a_picture_has_no_part(api):
    first = api.search(picture(112))["results"][0]
    assert (first["id"], first["part"]) == ("loop.gif", {"seconds": 0.1})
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
    stored = client.search(api.name, id="scan.tif", part={"page": 2}).results[0]
    assert (stored.id, stored.verdict != "similar") == ("page-2.jpg", True)
    api.ok("DELETE", "images/page-2.jpg")
    sent = client.search(api.name, several(PAGES[::-1], "TIFF"), part={"page": 3}).results[0]
    assert (sent.id, sent.part.page) == ("scan.tif", 1)
    shown = Image.open(io.BytesIO(client.preview(api.name, sent.id, sent.part)))
    assert np.abs(np.asarray(shown, int) - np.asarray(PAGES[0])).mean() < 8


def test_deleting_a_file_erases_all_its_parts(api, store):
    api.add({"gone.tif": several([scene(seed, (240, 180)) for seed in (121, 122)], "TIFF")})
    prefix = Catalog(find_collection(store, api.name)).place("gone.tif").prefix
    assert any(blob.path.endswith(".thumbnail.1") for blob in store.blobs.walk(prefix))
    api.ok("DELETE", "images/gone.tif")
    assert "gone.tif" not in api.found(picture(122))
    eventually(lambda: all(blob.path.endswith(".record") for blob in store.blobs.walk(prefix)))
