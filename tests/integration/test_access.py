import re

import httpx
import pytest

from tests.api import Api, code, pictures

ROLES = ["search", "write", "admin"]
OPEN = {"/healthz", "/readyz", "/metrics", "/sign-in"}


@pytest.fixture(scope="module")
def operations(stack):
    document = httpx.get(f"{stack.url}/openapi.json").json()
    return [
        (method, path, operation.get("x-role"))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]


def filled(path, collection):
    return re.sub(r"\{\w+\}", "x", path.replace("{collection}", collection))


def new_key(api, **fields):
    return api.ok("POST", "/v1/keys", json=fields)


def test_every_route_needs_a_key_but_the_probes(stack, operations):
    assert {path for _, path, role in operations if role is None} == OPEN
    for method, path, _ in operations:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic eDp5"}):
            if path not in OPEN:
                response = httpx.request(method, stack.url + filled(path, "x"), headers=headers)
                assert code(response) == (401, "unauthorized"), (method, path)


@pytest.mark.parametrize("role", ["search", "write"])
def test_every_route_refuses_too_weak_a_key_and_no_other(api, stack, operations, role):
    with Api(stack, api.name, new_key(api, role=role)["key"]) as weak:
        for method, path, needed in operations:
            refused = weak.request(method, filled(path, api.name)).status_code == 403
            assert refused == (needed in ROLES[ROLES.index(role) + 1 :]), (method, path)


def test_a_search_key_changes_nothing(operations):
    posts = {
        path.rpartition("/")[2] for m, path, role in operations if role == "search" and m != "get"
    }
    assert posts == {"search", "segment", "links"}


def test_a_key_for_one_collection_sees_no_other(api, stack, operations):
    job = api.add(pictures([0]))
    with Api(stack, "its-own", new_key(api, role="admin", collection="its-own")["key"]) as limited:
        limited.ok("PUT")
        for method, path, _ in operations:
            if "{collection}" in path or path.startswith(("/v1/keys", "/v1/rebuild", "/v1/jobs/")):
                path = filled(path.replace("{job}", job["id"]), api.name)
                assert code(limited.request(method, path)) == (403, "forbidden"), (method, path)
        assert code(limited.post("imports", json={"bucket": "other"})) == (403, "forbidden")
        assert [each["name"] for each in limited.listing("/v1/collections")] == ["its-own"]
        assert list(limited.listing("/v1/jobs")) == []
        assert code(limited.post("images", data={"job": job["id"]})) == (404, "job_not_found")


def test_keys_are_stored_hashed_and_stay_out_of_logs(api, stack, store):
    made = new_key(api, name="kiosk")
    with Api(stack, api.name, made["key"]) as kiosk:
        assert kiosk.ok("GET", "/v1/me")["name"] == "kiosk"
    stored = b"".join(store.blobs.get(blob.path) for blob in store.blobs.walk("keys/")).decode()
    everywhere = stored + str(store.redis("HGETALL", "keys")) + stack.log("gateway")
    assert made["id"] in stored
    assert made["key"] not in everywhere + str(list(api.listing("/v1/keys")))
    assert stack.key not in everywhere


def test_a_link_signs_in_once_and_dies_with_its_key(api, stack):
    made = new_key(api)
    with Api(stack, api.name, made["key"]) as holder:
        link = holder.ok("POST", "/v1/links")
        session = httpx.post(f"{stack.url}/sign-in", json=link).json()["key"]
        assert code(httpx.post(f"{stack.url}/sign-in", json=link)) == (401, "unauthorized")
        with Api(stack, api.name, session) as browser:
            assert browser.ok("GET", "/v1/me")["role"] == "search"
            api.ok("DELETE", f"/v1/keys/{made['id']}")
            assert browser.get("/v1/me").status_code == holder.get("/v1/me").status_code == 401
