import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.api import Api, code, picture
from tests.pictures import FORMS, encode, scene, turned

SIZE = (480, 360)


def tinted(seed, colour):
    """Two kinds of picture that anyone could tell apart."""
    return ImageOps.colorize(scene(seed, SIZE).convert("L"), "black", colour)


@pytest.fixture(scope="module")
def api(stack):
    files = {
        f"{kind}/{n}.jpg": encode(tinted(n + 10 * len(kind), kind))
        for kind in ("red", "blue")
        for n in range(8)
    }
    rows = [f"{name},{name.split('/')[0]},{2010 + n}" for n, name in enumerate(files)]
    files["scene.jpg"] = encode(scene(1, SIZE), quality=95)
    with Api(stack, "searched") as connected:
        connected.add(files, "\n".join(["id,label,year", *rows]).encode())
        connected.idle()
        yield connected


@pytest.mark.parametrize("mode", ["auto", "similar", "tfidf", "object", "objects"])
def test_scores_fall_from_one_to_zero_and_a_stored_query_is_left_out(api, mode):
    results = api.search(id="red/0.jpg", mode=mode, limit=10)["results"]
    scores = [result["score"] for result in results]
    assert len({result["id"] for result in results} - {"red/0.jpg"}) == 10
    assert [1, *scores, 0] == sorted([1, *scores, 0], reverse=True)


def test_a_crop_is_a_match_with_its_outline_in_both_pictures(api):
    (result,) = api.search(encode(scene(1, SIZE).crop((200, 100, 440, 300))), mode="match")[
        "results"
    ]
    assert (result["id"], result["verdict"]) == ("scene.jpg", "match")
    in_query, in_image = (np.array(result["evidence"][f"{n}_outline"]) for n in ("query", "image"))
    assert np.abs(in_image - in_query - (200, 100)).max() < 6


def test_a_box_searches_with_that_part_only(api):
    collage = Image.new("RGB", (960, 360))
    collage.paste(scene(1, SIZE), (0, 0))
    collage.paste(tinted(30, "red"), (480, 0))
    assert set(api.found(encode(collage), mode="match")) == {"scene.jpg", "red/0.jpg"}
    (result,) = api.search(encode(collage), mode="match", box="480,0,480,360")["results"]
    assert result["id"] == "red/0.jpg"
    assert min(x for x, _ in result["evidence"]["query_outline"]) >= 480


def test_match_gives_nothing_when_nothing_matches(api):
    assert api.found(picture(99), mode="match") == []
    assert {result["verdict"] for result in api.search(picture(99))["results"]} == {"similar"}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_picture_finds_its_original_first(api, form):
    assert api.found(FORMS[form](scene(1, SIZE)))[0] == "scene.jpg"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_an_unmirrored_duplicate(api, orientation):
    result = api.search(turned(scene(1, SIZE), orientation))["results"][0]
    assert (result["id"], result["verdict"]) == ("scene.jpg", "duplicate")
    assert not result["evidence"]["mirrored"]


def test_a_query_too_large_for_the_broker_goes_through_the_object_store(api, store):
    assert api.found(encode(scene(1, (2400, 1800)), "BMP"))[0] == "scene.jpg"
    assert not list(store.blobs.walk("queries/"))


@pytest.mark.parametrize("mode", ["auto", "similar", "tfidf", "objects"])
def test_a_filter_applies_before_ranking(api, mode):
    rare = {"label": "blue", "year": {"gte": 2024}}
    found = api.found(id="red/0.jpg", mode=mode, filter=rare, limit=2)
    assert sorted(found) == api.ids(filter=json.dumps(rare)) == ["blue/6.jpg", "blue/7.jpg"]


def test_a_filter_sees_an_edit_in_the_very_next_query(api):
    for value in (True, None, True, None):
        api.ok("PATCH", "images/red/3.jpg", json={"metadata": {"sold": value}})
        for _ in range(3):
            assert api.found(id="scene.jpg", filter={"sold": True}) == ["red/3.jpg"] * bool(value)


def test_feedback_moves_the_ranking(api):
    for liked, unliked in (("red", "blue"), ("blue", "red")):
        like, unlike = ([f"{kind}/{n}.jpg" for n in range(3)] for kind in (liked, unliked))
        found = api.found(id="scene.jpg", mode="similar", like=like, unlike=unlike, limit=5)
        assert {image_id.split("/")[0] for image_id in found} == {liked}


@pytest.mark.parametrize("mode", ["object", "objects"])
def test_the_object_modes_name_the_group_and_outline_each_result(api, mode):
    answer = api.search(encode(tinted(77, "blue")), mode=mode, limit=5)
    assert (answer["group"]["kind"], answer["group"]["name"]) == ("labels", "blue")
    assert 0.5 < answer["group"]["confidence"] <= 1
    assert {result["label"] for result in answer["results"]} == {"blue"}
    first = answer["results"][0]
    objects = api.ok("POST", "segment", json={"id": first["id"]})["objects"]
    # The index keeps an outline's corners to a 255th of the longer side.
    found, exact = first["object"], objects[first["object"]["number"]]
    assert np.allclose(found["outline"], exact["outline"], atol=max(SIZE) / 255)


def test_a_picture_has_the_same_objects_stored_or_uploaded(api):
    upload = {"image": ("q.jpg", api.get("originals/scene.jpg").content)}
    stored = api.ok("POST", "segment", json={"id": "scene.jpg"})
    assert api.ok("POST", "segment", files=upload) == stored
    assert (stored["width"], stored["height"]) == SIZE
    for chosen in stored["objects"][:3]:
        box = ",".join(map(str, chosen["box"]))
        for fields in ({"object": chosen["number"]}, {"box": box}):
            assert api.search(upload["image"][1], mode="object", **fields)["object"] == chosen


def test_discovered_groups_hold_every_picture_once(api):
    groups = list(api.listing("groups", limit=1))
    members = [
        [i["id"] for i in api.listing(f"groups/{g['name']}/images", limit=5)] for g in groups
    ]
    assert [len(ids) for ids in members] == [group["images"] for group in groups]
    assert [ids[0] for ids in members] == [group["cover"]["id"] for group in groups]
    assert sorted(image_id for ids in members for image_id in ids) == api.ids()
    assert (
        api.search(id="red/0.jpg", mode="objects", groups="discovered")["group"]["kind"]
        == "discovered"
    )


def test_a_thumbnail_is_small_and_upright(api):
    api.add({"turned.jpg": turned(scene(5, (900, 600)), 6)})
    assert Image.open(io.BytesIO(api.get("thumbnails/turned.jpg").content)).size == (384, 256)
    assert (api.image("turned.jpg")["width"], api.image("turned.jpg")["height"]) == (900, 600)
    api.ok("DELETE", "images/turned.jpg")


def test_a_timeout_of_zero_says_that_verification_was_cut_short(api):
    answer = api.search(encode(scene(1, SIZE)), timeout_ms=0)
    assert answer["truncated"]
    assert answer["results"][0]["id"] == "scene.jpg"
    assert not api.search(encode(scene(1, SIZE)))["truncated"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (400, "invalid_request")),
        ({"id": "nowhere"}, (404, "image_not_found")),
        ({"id": "scene.jpg", "like": "nowhere"}, (404, "image_not_found")),
        ({"id": "scene.jpg", "mode": "best"}, (400, "invalid_request")),
        ({"id": "scene.jpg", "limt": 5}, (400, "invalid_request")),
        ({"id": "scene.jpg", "limit": 1001}, (400, "invalid_request")),
        ({"id": "scene.jpg", "box": "1,2,3"}, (400, "invalid_request")),
        ({"id": "scene.jpg", "box": "nan,0,5,5"}, (400, "invalid_request")),
        ({"id": "scene.jpg", "box": "0,0,-5,5"}, (400, "invalid_box")),
        ({"id": "scene.jpg", "box": "900,900,50,50"}, (400, "invalid_box")),
        ({"id": "scene.jpg", "box": "900,900,50,50", "mode": "object"}, (400, "invalid_box")),
        ({"id": "scene.jpg", "filter": "{"}, (400, "invalid_filter")),
        ({"id": "scene.jpg", "filter": '{"year": {"near": 1}}'}, (400, "invalid_filter")),
        ({"id": "scene.jpg", "mode": "object", "object": 999}, (400, "invalid_object")),
    ],
)
def test_a_bad_query_gets_an_error_object(api, fields, expected):
    assert code(api.post("search", data=fields)) == expected


def test_a_query_that_is_no_picture_is_named(api):
    response = api.post("search", files={"image": ("notes.jpg", b"some words")})
    assert code(response) == (400, "not_an_image")
    assert "notes.jpg" in response.json()["error"]["message"]
