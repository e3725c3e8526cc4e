"""Nothing leaves the machine."""

import json
import os
import sys
from pathlib import Path

import pytest

from lookalike.signals.embedding.model.cache import CachedModel
from lookalike_cli.stack.servers import find_minio, find_redis
from tests import tiny_model
from tests.api import eventually, pictures
from tests.faults.hosts import may_make_namespaces
from tests.faults.sealed import NAME_SERVER, NEIGHBOUR, NEIGHBOUR_V6, sealed
from tests.pictures import encode
from tests.printing import LINES, printed
from tests.stack import LOOKALIKE

pytestmark = pytest.mark.skipif(not may_make_namespaces(), reason="needs root and iproute2")


@pytest.fixture
def machine(tmp_path):
    with sealed(tmp_path / "machine") as it:
        yield it


def test_a_whole_stack_reaches_only_loopback_and_keeps_no_id(machine, tmp_path, monkeypatch):
    published, photos = tiny_model.write_model(tmp_path / "published"), tmp_path / "photos"
    model = CachedModel(tmp_path / "models", tiny_model.NAME)
    with tiny_model.Hub(published) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        eventually(lambda: model.request() is None, 300)
    photos.mkdir()
    for name, content in pictures(range(4)).items():
        (photos / name).write_bytes(content)
    (photos / "0.jpg").write_bytes(encode(printed()))
    servers = [str(Path(find(print)).parent) for find in (find_redis, find_minio)]
    machine.environment |= {
        "PATH": os.pathsep.join([*servers, os.environ["PATH"]]),
        "LOOKALIKE_HOME": str(tmp_path / "home"),
        "LOOKALIKE_MODEL_CACHE": str(model.cache),
        "LOOKALIKE_EMBEDDING_MODEL": model.name,
    }

    def search(*query):
        answer = json.loads(machine.run(*LOOKALIKE, "search", "c", *query, "--json"))
        assert answer["coverage"] is None
        return [result["id"] for result in answer["results"]]

    try:
        machine.run(*LOOKALIKE, "up", "--detach", "--port", 0)
        machine.run(*LOOKALIKE, "add", "c", photos)
        machine.run(*LOOKALIKE, "collections", "c", "--wait")
        assert search(photos / "2.jpg")[0] == "photos/2.jpg"
        assert len(search("--text", "a dog")) == 4
        # Converting a model is work for the same libraries, in a process of its own.
        setting = f"embedding_model={published}"
        machine.run(*LOOKALIKE, "collections", "c", "--set", setting, "--wait")
        assert CachedModel(model.cache, str(published)).ready.exists()
        assert machine.run(*LOOKALIKE, "text", "c", "photos/0.jpg").splitlines() == LINES
    finally:
        machine.run(*LOOKALIKE, "down")
    assert machine.packets() == []
    assert machine.files_left() == []
    assert not list(tmp_path.rglob("*[Dd]evice*"))


@pytest.mark.parametrize(
    ("attempt", "address"),
    [
        ("ctypes.CDLL(None).gethostbyname(b'maker.invalid')", NAME_SERVER),
        (
            f"socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK).connect_ex(('{NEIGHBOUR}', 443))",
            NEIGHBOUR,
        ),
        (f"socket(AF_INET6, SOCK_DGRAM).sendto(b'hello', ('{NEIGHBOUR_V6}', 9))", NEIGHBOUR_V6),
    ],
    ids=["look-up", "TCP", "UDP over IPv6"],
)
def test_an_attempt_would_be_seen(machine, attempt, address):
    if ":" in address and not Path("/proc/net/if_inet6").exists():
        pytest.skip("needs IPv6")
    machine.run(sys.executable, "-c", f"import ctypes; from socket import *; {attempt}")
    assert {bound_for for bound_for, _ in machine.packets()} == {address}


def test_a_stored_id_would_be_seen(machine):
    machine.run("sh", "-c", "mkdir ~/.cache && echo 1 | tee ~/.cache/id /var/tmp/id")
    assert machine.files_left() == ["user/.cache/id", "scratch/id"]
