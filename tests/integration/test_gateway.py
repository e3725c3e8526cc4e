import json
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lookalike.service.queues import celery_app
from tests.api import code, picture, pictures


@pytest.mark.parametrize(
    ("method", "path", "options", "expected"),
    [
        ("GET", "/nowhere", {}, (404, "not_found")),
        ("GET", "/v1/nowhere", {}, (404, "not_found")),
        ("POST", "/v1/collections", {}, (405, "method_not_allowed")),
        ("GET", "/v1/collections/no spaces", {}, (400, "invalid_request")),
        ("GET", "/v1/collections?limit=0", {}, (400, "invalid_request")),
        ("GET", "/v1/jobs/none", {}, (404, "job_not_found")),
        ("GET", "images", {}, (404, "collection_not_found")),
        ("PUT", "", {"content": "{"}, (400, "invalid_request")),
        ("PUT", "", {"content": "[" * 100_000}, (400, "invalid_request")),
        ("PUT", "", {"json": {"bandwidth": -1}}, (400, "invalid_request")),
        ("PUT", "", {"json": {"colour": "red"}}, (400, "invalid_request")),
        ("POST", "images", {}, (400, "invalid_request")),
        ("POST", "images", {"files": {"image": ("a.jpg", b"x")}}, (400, "invalid_request")),
        ("POST", "images", {"data": {"images": "a.jpg"}}, (400, "invalid_request")),
        ("POST", "images", {"files": {"manifest": ("m.csv", b"a,b\n")}}, (400, "invalid_manifest")),
        ("POST", "images", {"files": {"manifest": ("m.xlsx", b"PK")}}, (400, "invalid_manifest")),
        ("POST", "imports", {"json": {"bucket": "a.-b"}}, (400, "invalid_request")),
        ("POST", "deletions", {"json": {}}, (400, "invalid_request")),
        ("POST", "deletions", {"json": {"filter": {}}}, (400, "invalid_request")),
    ],
)
def test_a_bad_request_gets_an_error_object_and_creates_nothing(
    api, method, path, options, expected
):
    assert code(api.request(method, path, **options)) == expected
    assert api.get("").status_code == 404


def test_metadata_and_ids_past_their_limits_are_refused_by_name(api):
    manifest = f"id,note\n1.jpg,{'x' * 17_000}\n".encode()
    job = api.add(pictures([0, 1]) | {"n" * 1025: picture(2)}, manifest)
    messages = [
        item["error"]["message"]
        for item in api.listing(f"/v1/jobs/{job['id']}/items", status="failed")
    ]
    assert "16,384" in messages[0]
    assert "1,024" in messages[1]
    assert code(api.patch("images/0.jpg", json={"metadata": {"note": "x" * 17_000}})) == (
        413,
        "too_large",
    )
    assert code(api.patch("images/0.jpg", content='{"metadata": {"n": NaN}}'))[0] == 400


def test_metrics_cover_backlog_stages_queries_failures_and_the_index(api):
    api.add(pictures([0]) | {"bad.jpg": b"x"})
    api.search(picture(0), mode="tfidf")
    text = api.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert ("lookalike_backlog", "extract") in samples
    assert samples["lookalike_stage_seconds_count", "extract"] >= 1
    assert samples["lookalike_query_seconds_count", "tfidf"] >= 1
    assert samples["lookalike_failed_files_total",] >= 1
    assert samples["lookalike_index_bytes", "redis"] > 0
    assert api.name not in text


def test_logs_tie_a_request_to_its_job_and_the_job_to_its_work(api, stack):
    response = api.post("images", files={"images": ("0.jpg", picture(0))})
    job = api.wait(response.json())["id"]
    api.idle()

    def lines(part):
        return [json.loads(line) for line in stack.log(part).splitlines() if job in line]

    assert response.headers["X-Request-Id"] in [line["request"] for line in lines("gateway")]
    assert "extract" in [line["work"] for line in lines("extract")]


def test_the_docs_page_loads_nothing_from_outside(api):
    page = api.get("/docs")
    assert "script-src 'self'" in page.headers["Content-Security-Policy"]
    for path in (
        "/docs/js/swagger-ui-bundle.js",
        "/docs/css/swagger-ui.css",
        "/static/docs/start.js",
    ):
        assert f'"{path[1:]}"' in page.text
        assert api.get(path).status_code == 200


def test_celery_accepts_no_pickle(stack):
    assert celery_app(stack.settings).conf.accept_content == ["json"]


def test_gateway_cli_and_client_load_no_vision_library():
    script = (
        "import sys, lookalike_gateway.app, lookalike_cli.main; from lookalike import Client;"
        "print(*{'cv2', 'sklearn', 'torch', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
