"""TLS to a real Redis, with a certificate that no authority has signed."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

import kombu.pools
import pytest

from lookalike import LookalikeError
from lookalike.service.queues import Queues
from lookalike.service.settings import Settings
from lookalike.storage.servers.broker import Broker
from lookalike_cli.stack.plan import PRIVATE_PORTS
from tests.faults.traffic import running, until


@pytest.fixture
def server(tmp_path: Path, search_path: str) -> Iterator[tuple[int, str]]:
    """Its port, and the query that makes a client trust it as 127.0.0.1."""
    port, environment = random.choice(PRIVATE_PORTS), {"PATH": search_path}
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, env=environment, check=True)
    serve = "redis-server --bind 127.0.0.1 --port 0 --tls-cert-file cert --tls-key-file key"
    options = ["--tls-auth-clients", "no", "--tls-port", str(port)]
    with running([*serve.split(), *options], environment, cwd=tmp_path):
        yield port, f"?ssl_ca_certs={tmp_path / 'cert'}"


def test_a_brokers_certificate_is_checked(server: tuple[int, str]) -> None:
    port, trust = server
    trusting = Settings(broker_url=f"rediss://127.0.0.1:{port}/0{trust}")
    until(lambda: Broker(trusting).queue_length("search") == 0, "Redis")
    Queues(trusting).ask("a query", 60)
    for url in (f"rediss://127.0.0.1:{port}/0", f"rediss://localhost:{port}/0{trust}"):
        kombu.pools.reset()  # It would lend the connection that is open to the same host.
        with pytest.raises(LookalikeError):
            Queues(Settings(broker_url=url)).ask("a query", 60)
        with pytest.raises(LookalikeError):
            Broker(Settings(broker_url=url)).queue_length("search")
    assert Broker(trusting).queue_length("search") == 1
