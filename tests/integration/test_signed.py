"""Addresses that need no key, and ranges of videos."""

import time
import uuid

import httpx
import pytest

from lookalike import LookalikeError
from lookalike.storage.access.signatures import Signatures
from tests.api import Api, code, picture
from tests.media import video
from tests.pictures import scene

ODD = "é ?&%20#+/a.jpg"
FILM = video([scene(3, (160, 120))] * 5)


@pytest.fixture(scope="module")
def shop(stack, client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed").resolve() / "nas"
    folder.mkdir()
    (folder / "film.mp4").write_bytes(FILM)
    with Api(stack, f"signed-{uuid.uuid4().hex[:8]}") as api:
        client.add(api.name, [(ODD, picture(1)), ("b.jpg", picture(2)), ("film.mp4", FILM)])
        client.add_in_place(api.name, folder)
        api.idle()
        yield api


@pytest.fixture(scope="module")
def anyone(stack):
    with httpx.Client(base_url=stack.url, trust_env=False) as connected:
        yield connected


def test_each_answer_with_addresses_signs_them_on_request(shop, client, anyone):
    signed = {"params": {"signed": "true"}}
    found = [
        *(image.model_dump() for image in client.images(shop.name, signed=True)),
        *shop.ok("GET", "parts/film.mp4", **signed)["items"],
        *(group["cover"] for group in shop.ok("GET", "groups", **signed)["items"]),
        *shop.ok("POST", "search", files={"image": picture(1)}, **signed)["results"],
        client.search(shop.name, id="b.jpg", signed=True).results[0].model_dump(),
    ]
    for each in found:
        assert anyone.get(each["thumbnail_url"]).headers["Content-Type"] == "image/jpeg"
    preview = anyone.get(client.image(shop.name, ODD, signed=True).preview_url)
    assert preview.headers["Cross-Origin-Resource-Policy"] == "cross-origin"
    assert preview.headers["Cache-Control"].startswith("private, max-age=")
    plain = shop.image("b.jpg")["thumbnail_url"]
    assert code(anyone.get(plain)) == (401, "unauthorized")
    assert shop.get(plain).headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_an_address_opens_one_thing(shop, client, anyone):
    image = client.image(shop.name, "b.jpg", signed=True)
    address = image.preview_url
    others = [
        image.original_url,
        f"{address}&side=16000",
        address.replace("b.jpg", "film.mp4"),
        address.replace("=admin.", "=admin.9"),
        *(address.replace("previews", other) for other in ("originals", "images")),
    ]
    for other in others:
        assert code(anyone.get(other)) == (401, "unauthorized"), other
    client.add(shop.name, [("b.jpg", picture(5))])
    assert code(anyone.get(address)) == (404, "image_not_found")


def test_an_address_ends_with_its_key_and_its_filter(stack, shop, client, anyone):
    client.update(shop.name, ODD, label="sale")
    key = client.create_key(filter={"label": "sale"})
    with stack.client(key.key) as site:
        address = site.image(shop.name, ODD, signed=True).thumbnail_url
    assert key.key not in address
    assert anyone.get(address).status_code == 200
    client.update(shop.name, ODD, label="sold")
    assert code(anyone.get(address)) == (404, "image_not_found")
    client.revoke_key(key.id)
    assert code(anyone.get(address)) == (401, "unauthorized")


def test_a_signature_stays_the_same_for_an_hour_and_ends_an_hour_later(store, monkeypatch):
    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: 360_000 + seconds)
        return Signatures.of(store)

    signature = at(0).sign("key", "/a", "0")
    assert at(3599).sign("key", "/a", "0") == signature
    assert at(7199).check("/a", signature).secret_hash == "key"
    with pytest.raises(LookalikeError, match="expired"):
        at(7200).check("/a", signature)


@pytest.mark.parametrize("name", ["film.mp4", "nas/film.mp4"])
def test_a_video_answers_ranges(shop, client, anyone, name):
    address, size = client.image(shop.name, name, signed=True).original_url, len(FILM)
    for asked, start, stop in [("10-99", 10, 100), ("7-", 7, size), ("-5", size - 5, size)]:
        part = anyone.get(address, headers={"Range": f"bytes={asked}"})
        assert (part.status_code, part.content) == (206, FILM[start:stop])
        assert part.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
    beyond = anyone.get(address, headers={"Range": f"bytes={size}-"})
    assert (beyond.status_code, beyond.headers["Content-Range"]) == (416, f"bytes */{size}")
    assert anyone.get(address, headers={"Range": "bytes=1-", "If-Range": '"old"'}).content == FILM
    assert anyone.head(address).headers["Accept-Ranges"] == "bytes"
