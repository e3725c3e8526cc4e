"""The client against a scripted server: retries, errors, and where its key goes."""

import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lookalike import Client, JobError, LookalikeError
from lookalike.client.local import KEY_FILE, URL_FILE, find_service
from lookalike.service.settings import Settings

DROP = None
EMPTY = (200, {"items": []})


def failure(status, code, **headers):
    return status, {"error": {"code": code, "message": f"Because of {code}."}}, headers


def job(status, **counts):
    unknown = dict.fromkeys(("rate", "seconds_left", "started_at", "finished_at", "error"))
    known = {"id": "j", "kind": "ingest", "collection": "c", "stage": "", "progress": 0}
    return 200, {**unknown, **known, "status": status, "counts": counts, "created_at": 0}


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, content))
        if (step := self.server.script.pop(0)) is DROP:
            return
        status, body, *headers = step
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("LOOKALIKE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOOKALIKE_HOME", str(tmp_path))


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Scripted) as running:
        running.seen, running.script = [], []
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.fixture
def client(server):
    with Client(f"http://127.0.0.1:{server.server_port}", "key") as connected:
        yield connected


def code_of(action) -> str:
    with pytest.raises(LookalikeError) as raised:
        action()
    return raised.value.code


def test_retry_after_is_honoured(server, client):
    server.script = [failure(429, "overloaded", Retry_After="1"), EMPTY]
    started = time.monotonic()
    assert list(client.jobs()) == []
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    "answer",
    [
        failure(404, "job_not_found"),
        failure(503, "rebuild_needed"),
        failure(503, "unavailable", Retry_After="3600"),
    ],
)
def test_an_error_that_waiting_would_not_cure_is_raised_at_once(server, client, answer):
    server.script = [answer]
    assert code_of(lambda: client.job("j")) == answer[1]["error"]["code"]
    assert len(server.seen) == 1


def test_a_stopped_service_fails_an_add_at_once():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{reserved.getsockname()[1]}", "key")
        started = time.monotonic()
        assert code_of(lambda: client.add("c", [("a.jpg", b"a")])) == "unavailable"
    assert time.monotonic() - started < 2


def test_an_add_outlasts_an_outage_and_sends_its_batch_again(server):
    client = Client(f"http://127.0.0.1:{server.server_port}", "key", patience=0)
    lookup, running = (200, {"missing": ["new.jpg"]}), job("running")
    server.script = [running, lookup, DROP, failure(503, "unavailable"), running, running]
    client.add("c", [("new.jpg", b"<new>"), ("known.jpg", b"<known>")], wait=False)
    uploads = [content for _, content in server.seen[2:5]]
    assert all(b"<new>" in content and b"<known>" not in content for content in uploads)
    assert all(b"known.jpg" in content for content in uploads)


def test_a_file_that_a_proxy_refuses_fails_alone(server, client):
    lookup, running, refusal = (200, {"missing": ["a", "b"]}), job("running"), (413, "<html>")
    server.script = [running, lookup, refusal, running, refusal, running, running]
    client.add("c", [("a", b"<small>"), ("b", b"<large>")], wait=False)
    assert b"<small>" in server.seen[3][1]
    assert b'"id": "b", "error": {"code": "too_large"' in server.seen[5][1]


def test_a_request_that_may_have_taken_effect_is_not_repeated(server, client):
    server.script = [EMPTY, DROP]
    list(client.keys())
    assert code_of(client.create_key) == "unavailable"
    assert len(server.seen) == 2


@pytest.mark.parametrize("status", ["failed", "partial", "cancelled"])
def test_wait_raises_unless_the_job_succeeded(server, client, status):
    server.script = [job("running"), job(status), job(status)]
    with pytest.raises(JobError) as raised:
        client.wait("j")
    assert (raised.value.code, raised.value.job.status) == (f"job_{status}", status)
    assert client.wait("j", check=False).status == status


def test_wait_gives_up_at_its_timeout(server, client):
    server.script = [job("running")]
    assert code_of(lambda: client.wait("j", timeout=0)) == "timeout"


def test_pages_are_followed(server, client):
    first = {"items": [{"name": "a", "images": 1}], "next_cursor": "a&b"}
    server.script = [(200, first), (200, {"items": [{"name": "b", "images": 2}]})]
    assert [label.name for label in client.labels("c")] == ["a", "b"]
    assert server.seen[1][0].endswith("cursor=a%26b")


def test_another_programs_answer_is_an_error(server, client):
    server.script = [(200, "hello"), (404, "gone")]
    assert code_of(lambda: client.job("j")) == "unexpected_answer"
    assert code_of(lambda: client.job("j")) == "unexpected_answer"


def test_no_name_can_turn_a_request_into_another(server, client):
    assert code_of(lambda: client.image("c", "../../keys")) == "invalid_id"
    assert code_of(lambda: client.delete_collection("..")) == "invalid_request"
    assert code_of(lambda: client.remove("c", [])) == "invalid_request"
    server.script = [(200, "")]
    client.original("c", "a b/#?%.jpg")
    assert [path for path, _ in server.seen] == ["/v1/collections/c/originals/a%20b/%23%3F%25.jpg"]


def test_the_local_key_goes_only_to_the_local_stack(tmp_path):
    local = "http://127.0.0.1:8470"
    (tmp_path / KEY_FILE).write_text("secret")
    assert code_of(lambda: find_service(None, None, Settings())) == "not_running"
    assert find_service(local, None, Settings()) == (local, None)

    (tmp_path / URL_FILE).write_text(local)
    for same in (None, local, "http://localhost:8470/"):
        assert find_service(same, None, Settings()) == (local, "secret")
    for other in ("http://127.0.0.1:8471", "http://127.0.0.1:8470.example", f"{local}@example"):
        assert find_service(other, None, Settings()) == (other, None)
        assert find_service(None, None, Settings(url=other)) == (other, None)
    assert find_service(None, "given", Settings()) == (local, "given")
