"""Where an event may go. Names are resolved here, and only the receiver can be connected to."""

import socket
import ssl
import subprocess
from ipaddress import ip_address
from types import SimpleNamespace

import pytest

from lookalike.service.settings import Settings
from lookalike.storage.documents import now
from lookalike.storage.webhooks.addresses import allowed_addresses
from lookalike.storage.webhooks.records import WebhookRecord
from lookalike_workers import webhooks
from tests.receiver import PRIVATE, Receiver

STORE = SimpleNamespace(
    settings=Settings(
        redis_url="redis://:secret@127.0.0.1:7001/0",
        broker_url="redis://broker.test",
        s3_endpoint="https://s3.test",
    ),
    cluster=SimpleNamespace(nodes=lambda: [("10.0.0.9", 7009)]),
)


@pytest.fixture(autouse=True)
def receiver(monkeypatch):
    connect = socket.socket.connect

    def only_to_the_receiver(self, address):
        if address[:2] != running.server_address:
            pytest.fail(f"It was about to connect to {address}.")
        return connect(self, address)

    with Receiver() as running:
        monkeypatch.setattr(socket.socket, "connect", only_to_the_receiver)
        monkeypatch.setattr(socket.socket, "connect_ex", only_to_the_receiver)
        yield running


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """For each name, its answers in turn. The last one stays."""
    answers = {"broker.test": [["10.0.0.5"]], "s3.test": [["10.0.0.6"]]}

    def resolve(host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        if host.endswith(".test") and host not in answers:
            raise socket.gaierror
        turns = answers.get(host, [[host]])
        found = turns.pop(0) if turns[1:] else turns[0]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in found]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return answers


def send(url):
    record = WebhookRecord(id="1", url=url, events=["job"], created_at=now(), secret="whsec_c2Vj")
    return webhooks.send(STORE, record, "job_1", b"{}")


@pytest.mark.parametrize(
    ("address", "port"),
    [
        *((each, 80) for each in ("169.254.7.7", "::ffff:169.254.7.7", "64:ff9b::a9fe:707")),
        *((each, 80) for each in ("fe80::7", "fd00:ec2::254", "0.0.0.0", "::", "224.0.0.1")),
        *((each, 7001) for each in ("127.0.0.1", "127.0.0.2", "::1", "::ffff:127.0.0.1")),
        ("10.0.0.5", 6379),
        ("::ffff:10.0.0.6", 443),
        ("10.0.0.9", 7009),
    ],
)
def test_a_name_is_refused_if_any_of_its_addresses_is(names, address, port):
    names["hook.test"] = [["10.1.1.1", address]]
    assert "no webhook is sent there" in send(f"http://hook.test:{port}/")


@pytest.mark.parametrize(
    ("address", "port"), [("127.0.0.1", 7002), ("10.0.0.6", 8443), ("10.0.0.7", 443)]
)
def test_the_stores_neighbours_are_allowed(address, port):
    assert allowed_addresses(STORE, f"http://{address}:{port}/") == [ip_address(address)]


def test_it_connects_to_the_address_that_it_judged_and_through_no_proxy(
    names, receiver, monkeypatch
):
    names["hook.test"] = [["::ffff:127.0.0.1"], ["169.254.7.7"]]
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:7002")
    url = f"http://hook.test:{receiver.server_port}/hook"
    assert send(url) == 204
    assert receiver.requests[0][0]["Host"] == f"hook.test:{receiver.server_port}"
    assert "link-local" in send(url)


def test_a_certificate_must_be_trusted_and_for_the_hosts_name(
    names, receiver, monkeypatch, tmp_path
):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    command = [*make.split(), "-addext", "subjectAltName=DNS:hook.test"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    accept = receiver.socket.accept
    receiver.get_request = lambda: (serving.wrap_socket(accept()[0], server_side=True), ("", 0))
    names["hook.test"] = names["other.test"] = [["127.0.0.1"]]
    assert "certificate" in send(f"https://hook.test:{receiver.server_port}/")
    trusting = ssl.create_default_context(cafile=tmp_path / "cert")
    monkeypatch.setattr(webhooks, "_tls", lambda: trusting)
    assert send(f"https://hook.test:{receiver.server_port}/") == 204
    assert "certificate" in send(f"https://other.test:{receiver.server_port}/")


def test_no_redirect_is_followed_and_no_answer_is_quoted(receiver):
    receiver.status = 307
    assert (send(receiver.url), len(receiver.requests)) == (307, 1)
    receiver.status = None
    assert "does not speak HTTP" in (error := send(receiver.url))
    assert PRIVATE not in error


def test_silence_and_an_unknown_name_are_failures(receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "_ANSWER_SECONDS", 0.2)
    receiver.answering.clear()
    assert "did not answer" in send(receiver.url)
    assert "cannot be resolved" in send("http://nobody.test/")
