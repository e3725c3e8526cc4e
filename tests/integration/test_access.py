import json
import re

import httpx
import pytest

from tests.api import Api, code, pictures
from tests.objects import stored_objects

ROLES = ["search", "write", "admin"]
OPEN = {"/healthz", "/readyz", "/sign-in"}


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
    assert posts == {"search", "segment", "classify", "samples", "compare", "links", "session"}


def test_a_key_for_one_collection_sees_no_other(api, stack, operations):
    job = api.add(pictures([0]))
    with Api(stack, "its-own", new_key(api, role="admin", collection="its-own")["key"]) as limited:
        limited.ok("PUT")
        for method, path, _ in operations:
            whole = ("/v1/keys", "/v1/sessions", "/v1/rebuild", "/v1/jobs/", "/metrics")
            if "{collection}" in path or path.startswith(whole):
                path = filled(path.replace("{job}", job["id"]), api.name)
                path += "?kind=new" if path.endswith("/changes") else ""
                assert code(limited.request(method, path)) == (403, "forbidden"), (method, path)
        assert code(limited.post("imports", json={"bucket": "other"})) == (403, "forbidden")
        assert [each["name"] for each in limited.listing("/v1/collections")] == ["its-own"]
        assert list(limited.listing("/v1/jobs")) == []
        assert code(limited.post("images", data={"job": job["id"]})) == (404, "job_not_found")


def test_keys_are_stored_hashed_and_stay_out_of_logs(api, stack, store):
    made = new_key(api, name="kiosk")
    with Api(stack, api.name, made["key"]) as kiosk:
        assert kiosk.ok("GET", "/v1/me")["name"] == "kiosk"
    stored = b"".join(stored_objects(store, "keys/").values()).decode()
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


def signed_in(stack, holder):
    link = holder.ok("POST", "/v1/links")
    return Api(stack, holder.name, httpx.post(f"{stack.url}/sign-in", json=link).json()["key"])


def test_signing_out_ends_that_session_alone(api, stack):
    with signed_in(stack, api) as leaving, signed_in(stack, api) as staying:
        leaving.ok("DELETE", "/v1/session")
        assert code(leaving.get("/v1/me")) == (401, "unauthorized")
        assert staying.ok("GET", "/v1/me")["role"] == "admin"


def test_sessions_are_listed_and_revoked(api, stack, client):
    made = new_key(api)
    with (
        Api(stack, api.name, made["key"]) as holder,
        signed_in(stack, holder) as one,
        signed_in(stack, api) as other,
    ):
        (session,) = [each for each in client.sessions() if each.key == made["id"]]
        assert (session.expires_at - session.created_at).days == 7
        stack.cli("sessions", "revoke", session.id)
        assert [each.get("/v1/me").status_code for each in (one, other, holder)] == [401, 200, 200]
        assert code(api.delete(f"/v1/sessions/{session.id}")) == (404, "session_not_found")
        client.revoke_all_sessions()
        assert other.get("/v1/me").status_code == 401
        assert list(client.sessions()) == []


def test_a_session_cannot_outlive_its_week(api, stack, store):
    with signed_in(stack, api) as browser:
        for path in ("/v1/links", "/v1/keys"):
            assert code(browser.post(path)) == (403, "forbidden")
        for field, text in store.redis.fields("sessions").items():
            record = json.loads(text)
            record["session"]["expires_at"] = record["session"]["created_at"]
            store.redis("HSET", "sessions", field, json.dumps(record))
        assert code(browser.get("/v1/me")) == (401, "unauthorized")


def test_without_a_key_the_probes_say_only_ready_or_not(api, stack):
    for path in ("/healthz", "/readyz"):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            answer = httpx.get(stack.url + path, headers=headers).json()
            assert answer == {"ready": True, "checks": {}, "warnings": [], "error": None}
    assert api.ok("GET", "/readyz")["checks"]["redis"] == "ok"


def test_paths_in_answers_carry_a_proxys_prefix(api):
    api.add(pictures([0]))
    api.headers["X-Forwarded-Prefix"] = "/tools/lookalike/"
    cut = api.search(id="0.jpg", mode="similar", like=["0.jpg"])["results"] + [api.image("0.jpg")]
    whole = api.ok("GET", f"/tools/lookalike/v1/collections/{api.name}/images")["items"]
    for record in cut + whole:
        for name in ("thumbnail_url", "original_url"):
            assert record[name].startswith("/tools/lookalike/v1/")
            assert api.get(record[name]).status_code == 200
    api.headers["X-Forwarded-Prefix"] = "//elsewhere.example"
    assert api.image("0.jpg")["original_url"].startswith("/v1/")
