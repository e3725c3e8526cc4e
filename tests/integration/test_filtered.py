"""A key with a filter gets the answers that a collection of only its pictures would give."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from PIL import Image, ImageDraw, ImageFont

from lookalike.storage.access.keys import hash_secret, restore_keys
from tests.api import Api, code, eventually, picture
from tests.pictures import encode, scene


def sign(text):
    sheet = Image.new("RGB", (240, 90), "white")
    ImageDraw.Draw(sheet).text((20, 20), text, "black", ImageFont.load_default(32))
    return encode(sheet, "PNG")


# Whatever belongs to a hidden picture has this word in it.
MARK = "secret"
FILTER = {"tenant": "ours"}
OURS = {
    "open/a.jpg": picture(1),
    "open/b.jpg": picture(2),
    "open/deep/c.jpg": picture(3),
    # Duplicates of each other, and of a larger hidden picture that a scan puts first.
    "open/small.png": encode(scene(4, (480, 360)).resize((240, 180)), "PNG"),
    "open/small2.png": encode(scene(4, (480, 360)).resize((240, 180)), "PNG"),
    "open/sign.png": sign("Bakery"),
}
HIDDEN = {
    "secret/a.jpg": picture(1),
    "secret/large.png": encode(scene(4, (480, 360)), "PNG"),
    "open/secret.jpg": picture(5),
    "open/secret/d.jpg": picture(6),
    "secret/e.jpg": picture(7),
    "secret/sign.png": sign("Our secret"),
}
ROWS = "id,label,tenant,price,secret_field\n" + "".join(
    f"{name},{'cat' if n % 2 else 'dog'},ours,{n},\n" for n, name in enumerate(OURS)
)
HIDDEN_ROWS = "".join(f"{name},secret label,secret,secret 9,secret\n" for name in HIDDEN)

IDS = ["open/a.jpg", "secret/e.jpg"]
MISTAKES = [{"secret_fielt": 1}, {"secret_field": 1}, {"price": {"gt": 1}}, {"Tenant": "x"}]
NEAR = {"near": {"latitude": 0, "longitude": 0, "km": 30_000}}
FILTERS = [*MISTAKES, {"tenant": {"not": "ours"}}, {"label": {"not": "cat"}}, NEAR]
MODES = ["auto", "match", "similar", "object", "objects"]
BY_ID = [{"id": each} for each in IDS]
BY_FILTER = [{}, *({"params": {"filter": json.dumps(each)}} for each in FILTERS)]
UPLOAD = {"image": ("query.jpg", picture(7))}

# How to call each route that honours a filter: the values in its path, and httpx's options.
CALLS = {
    "get_collection": [{}],
    "list_images": [
        *BY_FILTER,
        *({"params": {"limit": 2, "sort": each}} for each in ("-price", "secret_fielt", "id")),
        {"params": {"limit": 2}},
        {"params": {"source": ""}},
    ],
    "list_vectors": BY_FILTER,
    "list_labels": [{}],
    "list_fields": [{}, {"params": {"name": "price"}}, {"params": {"contains": "cre"}}],
    "list_subfolders": [{}, {"params": {"prefix": "open/"}}],
    "get_image": BY_ID,
    "get_original": BY_ID,
    "get_thumbnail": BY_ID,
    "get_preview": BY_ID,
    "list_parts": BY_ID,
    "list_texts": [*BY_ID, {"id": "open/sign.png"}],
    "get_duplicates": [{}, {"params": {"kind": "copies"}}],
    "segment": [{"json": each} for each in BY_ID],
    "search": [
        *({"files": UPLOAD, "data": {"mode": mode}} for mode in MODES),
        *({"json": each} for each in BY_ID),
        *({"json": {"id": IDS[0], field: [IDS[1]]}} for field in ("like", "unlike")),
        *({"json": {"text": "a cat", "filter": each}} for each in FILTERS),
        *(
            {"json": {"text": text, "mode": "words"}}
            for text in ("secret", "secr", "bakery", "cat")
        ),
        {"json": {"id": IDS[0], "group_by": "secret_field"}},
    ],
}
# These have no twin to compare with, so they need only be free of the mark.
UNCOMPARED = {
    "get_own_key": [{}],
    "create_link": [{}],
    "sign_out": [{}],
    "compare": [{"files": {"a": UPLOAD["image"], "b": UPLOAD["image"]}}],
    "list_collections": [{}],
    "classify": [{"files": UPLOAD}, {"json": {"id": IDS[0]}}],
    "create_sample": [{"json": {"count": 20}}],
    "list_groups": [{}],
    "list_members": [{"group": "none"}],
}
# Routes for `search` keys that refuse one with a filter.
REFUSED = {"get_review", "list_alerts", "list_watches", "get_sync", "metrics"}
# Times, the ids of jobs, and what rests on all that a collection has taught.
UNEQUAL = {
    *("created_at", "scanned_at", "took_ms", "job", "scan", "revision"),
    *("model", "score", "scores", "fits", "reasons", "vector", "evidence", "group", "object"),
}


def fill(api, files, rows):
    api.ok("PUT", json={"read_text": True})
    assert api.add(files, rows)["status"] == "succeeded"
    api.idle()
    for kind in ("duplicates", "copies"):
        api.wait(api.ok("POST", "duplicates", json={"kind": kind}))


@pytest.fixture(scope="module")
def whole(stack):
    with Api(stack, f"mixed-{uuid.uuid4().hex[:8]}") as api:
        fill(api, OURS | HIDDEN, ROWS + HIDDEN_ROWS)
        yield api


@pytest.fixture(scope="module")
def twin(stack):
    with Api(stack, f"twin-{uuid.uuid4().hex[:8]}") as api:
        fill(api, OURS, ROWS)
        yield api


@pytest.fixture(scope="module")
def tenant(stack, whole, twin):
    asked = {"collections": [whole.name, twin.name], "filter": FILTER}
    with Api(stack, whole.name, whole.ok("POST", "/v1/keys", json=asked)["key"]) as api:
        yield api


def call(api, method, path, options):
    options = dict(options)
    values = {"collection": api.name} | {name: options.pop(name, "x") for name in ("id", "group")}
    filled = re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "x"), path)
    return api.request(method, filled, **options)


def comparable(api, response):
    def kept(fields):
        if "results" in fields:
            fields["results"].sort(key=lambda result: result["id"])
        return {name: value for name, value in fields.items() if name not in UNEQUAL}

    if response.headers.get("Content-Type") != "application/json":
        return response.status_code, response.content
    return response.status_code, json.loads(response.text.replace(api.name, "C"), object_hook=kept)


def test_every_route_hides_the_other_pictures_or_refuses_the_key(stack, whole, twin, tenant):
    assert MARK in whole.get("fields").text
    assert MARK in whole.get("texts/secret/sign.png").text
    for path, methods in httpx.get(f"{stack.url}/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            name, role = operation["operationId"], operation.get("x-role")
            if role in ("write", "admin") or name in REFUSED:
                assert code(call(tenant, method, path, {})) == (403, "forbidden"), name
                continue
            assert role is None or name in CALLS | UNCOMPARED, (
                f"{method.upper()} {path} is new. If it honours a key's filter, list `{name}` in "
                "the gateway's guard.py, and say in CALLS how to call it. Else add it to REFUSED."
            )
            for options in (CALLS | UNCOMPARED).get(name, [{}]):
                answer = call(tenant, method, path, options)
                assert answer.status_code < 500, (name, options)
                assert answer.status_code != 403, (name, options)
                assert MARK in str(options) or MARK.encode() not in answer.content, (name, options)
                if name in CALLS:
                    expected = comparable(twin, call(twin, method, path, options))
                    assert comparable(tenant, answer) == expected, (name, options)


def test_groups_and_scans_across_collections_hold_only_its_pictures(whole, twin, tenant):
    groups = {group["name"]: group["images"] for group in tenant.listing("groups")}
    assert sum(groups.values()) == len(OURS)
    for name in (group["name"] for group in whole.listing("groups")):
        members = tenant.get(f"groups/{name}/images")
        assert members.status_code == (200 if name in groups else 404)
        assert MARK not in members.text
    assert tenant.search(picture(7), mode="objects", groups="discovered")["group"]["name"] in groups
    twin.wait(twin.ok("POST", "duplicates", json={"against": whole.name}))
    path = f"/v1/collections/{twin.name}/duplicates?against={whole.name}"
    assert MARK in twin.get(path).text
    assert MARK not in str(found := tenant.ok("GET", path))
    assert ["open/a.jpg", "open/a.jpg"] in [group["ids"] for group in found["items"]]


def test_two_crops_of_a_hidden_picture_are_no_copies_of_each_other(stack, client, api):
    wide = scene(8, (960, 360))
    left, right = wide.crop((0, 0, 440, 360)), wide.crop((520, 0, 960, 360))
    crops = {"left-a.jpg": left, "right-a.jpg": right, "left-b.jpg": left, "right-b.jpg": right}
    api.add(OURS | {name: encode(each) for name, each in (crops | {"wide.jpg": wide}).items()})
    api.wait(api.ok("POST", "duplicates", json={"kind": "copies"}))

    def groups(holder):
        found = holder.listing("duplicates", kind="copies", limit=1)
        return sorted(sorted(group["ids"]) for group in found)

    assert sorted([*crops, "wide.jpg"]) in groups(api)
    with Api(stack, api.name, client.create_key(filter={"id": list(crops)}).key) as tenant:
        assert groups(tenant) == [["left-a.jpg", "left-b.jpg"], ["right-a.jpg", "right-b.jpg"]]


def test_only_its_own_pictures_change_the_revision_and_an_edit_shows_at_once(whole, tenant):
    def edit(image_id, **metadata):
        whole.ok("PATCH", f"images/{image_id}", json={"metadata": metadata})
        return tenant.ok("GET")["revision"]

    before = tenant.ok("GET")["revision"]
    assert edit("secret/e.jpg", secret_field="another secret") == before
    assert edit("open/b.jpg", tenant="theirs") != before
    assert "open/b.jpg" not in tenant.ids() + tenant.found(picture(2))
    assert edit("open/b.jpg", tenant="ours", price=77) != before
    assert edit("open/b.jpg", price="1") == before


@pytest.mark.parametrize(
    "asked",
    [
        {"filter": FILTER, "role": "write"},
        {"filter": {}},
        {"filter": {"price": {"about": 3}}},
        {"collections": []},
        {"collection": "a", "collections": ["b"]},
        {"expires_at": "2001-01-01T00:00:00Z"},
        {"expires_at": "2101-01-01T00:00:00"},
    ],
)
def test_a_key_that_would_not_do_what_was_meant_is_refused(api, asked):
    assert api.post("/v1/keys", json=asked).status_code == 400


def test_a_misspelt_field_is_refused_since_it_might_hide_nothing(whole):
    misspelt = {"filter": {"tenent": {"not": "secret"}}}
    assert code(whole.post("shares", json=misspelt)) == (400, "unknown_field")
    made = whole.post("/v1/keys", json=misspelt | {"collection": whole.name})
    assert code(made) == (400, "unknown_field")


def test_a_key_covers_its_collections_and_their_jobs(stack, client, whole, twin, collection):
    names = [whole.name, twin.name]
    key = client.create_key(role="write", collections=names)
    with Api(stack, collection, key.key) as api:
        assert [each["name"] for each in api.listing("/v1/collections")] == names
        assert code(api.put("")) == (403, "forbidden")
        theirs = [job for job in whole.listing("/v1/jobs") if job["collection"] in names]
        assert [job["id"] for job in api.listing("/v1/jobs", limit=2)] == [j["id"] for j in theirs]


def opened(stack, name, share):
    """As the page does with a share's link."""
    (secret,) = parse_qs(urlsplit(share["url"]).fragment)["sign-in"]
    return Api(stack, name, httpx.post(f"{stack.url}/sign-in", json={"code": secret}).json()["key"])


def session_of(stack, holder):
    link = holder.ok("POST", "/v1/links")
    return Api(stack, holder.name, httpx.post(f"{stack.url}/sign-in", json=link).json()["key"])


def test_a_share_ends_with_the_key_behind_the_session_that_made_it(stack, store, client, whole):
    maker = client.create_key(role="write", collection=whole.name)
    with Api(stack, whole.name, maker.key) as holder, session_of(stack, holder) as browser:
        share = browser.ok("POST", "shares", json={"filter": {"label": "cat"}})
        browser.ok("DELETE", "/v1/session")
        other = client.share(whole.name, ["open/a.jpg"])
        assert [each["id"] for each in holder.listing("shares")] == [share["id"]]
        assert code(holder.delete(f"shares/{other.id}")) == (404, "key_not_found")
    assert (datetime.fromisoformat(share["expires_at"]) - datetime.now(UTC)).days == 29
    assert code(httpx.post(f"{stack.url}/sign-in", json={"code": maker.key}))[0] == 401
    # A rebuild takes keys from the bucket.
    store.redis("HDEL", "keys", hash_secret(share["key"]), hash_secret(maker.key))
    restore_keys(store)
    with opened(stack, whole.name, share) as first, opened(stack, whole.name, share) as second:
        assert first.ids() == second.ids() == ["open/b.jpg", "open/sign.png", "open/small.png"]
        client.revoke_key(maker.id)
        restore_keys(store)
        assert code(first.get("images")) == (401, "unauthorized")
    assert [each.id for each in client.shares(whole.name)] == [other.id]
    client.revoke_share(whole.name, other.id)
    assert list(client.shares(whole.name)) == []
    assert share["key"] not in stack.log("gateway")


def test_nothing_outlasts_the_key_that_made_it(stack, client, whole):
    ends = datetime.now(UTC) + timedelta(seconds=3)
    maker = client.create_key(role="admin", expires_at=ends)
    with Api(stack, whole.name, maker.key) as holder, session_of(stack, holder) as browser:
        made = [holder.ok("POST", "shares", json={"filter": FILTER}), holder.ok("POST", "/v1/keys")]
        assert [datetime.fromisoformat(each["expires_at"]) for each in made] == [ends, ends]
        eventually(lambda: holder.get("/v1/me").status_code == 401)
        assert browser.get("/v1/me").status_code == 401
    assert not {maker.id, *(each["id"] for each in made)} & {key.id for key in list(client.keys())}


def test_a_share_by_ids_follows_its_pictures_and_not_their_ids(stack, store, client, api):
    api.add({"1.jpg": picture(1), "2.jpg": picture(2), "3.jpg": picture(3)})
    assert code(api.post("shares", json={"ids": ["4.jpg"]})) == (404, "image_not_found")
    by_ids = stack.cli("share", api.name, "1.jpg", "2.jpg", "--expires", "2d", "--json")
    by_filter = client.share(api.name, filter={"id": {"prefix": ""}})
    with opened(stack, api.name, json.loads(by_ids.stdout)) as guest:
        assert guest.ids() == ["1.jpg", "2.jpg"]
        assert code(guest.get("sync")) == (403, "forbidden")
        assert "2.jpg" not in str(store.redis("HVALS", "keys")), "Erasure would have to find it."
        api.wait(api.ok("POST", "bin", json={"ids": ["1.jpg"]}))
        api.ok("DELETE", "images/2.jpg")
        api.add({"2.jpg": picture(5)})
        assert guest.ids() == guest.found(picture(5)) == []
        api.wait(api.ok("POST", "bin/restore", json={"ids": ["1.jpg"]}))
        assert guest.ids() == ["1.jpg"]
    api.ok("DELETE")
    api.ok("PUT")
    with Api(stack, api.name, by_filter.key) as guest:
        assert code(guest.get("images")) == (401, "unauthorized")


def test_the_command_makes_such_a_key(stack, whole):
    options = (
        "--collection",
        whole.name,
        "--filter",
        json.dumps(FILTER),
        "--expires",
        "2101-01-02",
    )
    with stack.client(stack.cli("keys", "create", *options).stdout.strip()) as tenant:
        assert {image.id for image in tenant.images(whole.name)} == set(OURS)
        assert tenant.me().expires_at.year == 2101
