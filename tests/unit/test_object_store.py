"""The S3 client against a scripted server on loopback. Nothing here reaches another machine."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3

from lookalike import LookalikeError
from lookalike.service.settings import Settings
from lookalike.storage.servers.blobs import Blobs

KEYS = {"s3_access_key": "ours", "s3_secret_key": "secret"}


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "LOOKALIKE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "*")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's `faults` in turn, and then success."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = 200, "content"
        if self.path == "/role":
            role = {"AccessKeyId": "role", "SecretAccessKey": "x", "Token": "token"}
            body = json.dumps(role | {"Expiration": "2999-01-01T00:00:00Z"})
        elif self.server.faults:
            status, code = self.server.faults.pop(0)
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
        self.server.heard = self.headers
        self.send_response(status)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Scripted) as running:
        running.faults, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def test_slow_down_is_outwaited(server):
    blobs = Blobs(Settings(s3_endpoint=server.url, **KEYS))
    server.faults += [(503, "SlowDown"), (500, "InternalError")]
    assert blobs.get("path") == b"content"
    server.faults += [(503, "SlowDown")]
    blobs.put("path", b"content")
    assert not server.faults


@pytest.mark.parametrize(
    ("fault", "temporary"), [((403, "InvalidObjectState"), False), ((400, "ExpiredToken"), True)]
)
def test_an_import_passes_over_an_archived_object_but_waits_for_credentials(
    server, fault, temporary
):
    server.faults.append(fault)
    with pytest.raises(LookalikeError) as caught:
        Blobs(Settings(s3_endpoint=server.url, **KEYS), "inbox").get("old.jpg")
    assert caught.value.temporary == temporary


@pytest.mark.parametrize("origin", ["variables", "profile", "role"])
def test_without_keys_of_our_own_the_standard_chain_gives_them(server, monkeypatch, origin):
    variables = {
        "variables": {"ACCESS_KEY_ID": origin, "SECRET_ACCESS_KEY": "x", "SESSION_TOKEN": "token"},
        "profile": {"PROFILE": "work"},
        "role": {"CONTAINER_CREDENTIALS_FULL_URI": f"{server.url}/role"},
    }
    for name, value in variables[origin].items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with open(os.environ["AWS_SHARED_CREDENTIALS_FILE"], "w") as file:  # noqa: PTH123
        file.write("[work]\naws_access_key_id=profile\n")
        file.write("aws_secret_access_key=x\naws_session_token=token\n")
    Blobs(Settings(s3_endpoint=server.url)).get("path")
    assert f"Credential={origin}/" in server.heard["Authorization"]
    assert server.heard["X-Amz-Security-Token"] == "token"
    Blobs(Settings(s3_endpoint=server.url, **KEYS)).get("path")
    assert "Credential=ours/" in server.heard["Authorization"]


def test_with_no_credentials_at_all_the_message_names_the_settings(server):
    with pytest.raises(LookalikeError, match="LOOKALIKE_S3_ACCESS_KEY"):
        Blobs(Settings(s3_endpoint=server.url)).get("path")


@pytest.mark.parametrize(
    ("endpoint", "url", "region"),
    [
        (
            "s3.eu-west-1.amazonaws.com",
            "https://lookalike.s3.eu-west-1.amazonaws.com/",
            "eu-west-1",
        ),
        ("store.example:9000", "https://store.example:9000/lookalike/", "us-east-1"),
        ("http://store.example:9000", "http://store.example:9000/lookalike/", "us-east-1"),
        ("localhost:9000", "http://localhost:9000/lookalike/", "us-east-1"),
    ],
)
def test_an_endpoint_keeps_its_region_and_is_plain_only_if_asked(
    monkeypatch, endpoint, url, region
):
    requests = []

    def instead_of_sending(_, method, address, headers, **__):
        requests.append((address, headers["Authorization"].split("/")[2]))
        return urllib3.HTTPResponse(status=200)

    monkeypatch.setattr(urllib3.PoolManager, "urlopen", instead_of_sending)
    Blobs(Settings(s3_endpoint=endpoint, **KEYS)).put("path", b"")
    assert requests == [(url + "path", region)]
