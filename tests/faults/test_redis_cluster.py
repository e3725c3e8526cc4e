"""Postings in a real Redis Cluster of three nodes."""

import random
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from lookalike import LookalikeError
from lookalike.storage.servers.connection import RedisConnection
from lookalike_cli.stack.plan import PRIVATE_PORTS
from tests.api import eventually, picture, pictures
from tests.faults.traffic import running, until
from tests.stack import Stack

SLOTS = 16384
KEYS = ["b", "c", "a"]
"""One for each node, in order."""


class Nodes(ExitStack):
    """They keep their data from one start to the next. `postings-N.test` is where they are."""

    def __init__(self, folder, search_path):
        super().__init__()
        self.folder, self.environment = folder, {"PATH": search_path}
        ports = random.sample(PRIVATE_PORTS, 9)
        self.ports, self.buses, self.tls_ports = ports[:3], ports[3:6], ports[6:]

    def start(self, address, settings=lambda number: ""):
        self.close()
        self.address, self.servers = address, []
        for number, (port, bus) in enumerate(zip(self.ports, self.buses, strict=True)):
            (self.folder / "redis.conf.d").mkdir(exist_ok=True)
            (file := self.folder / "redis.conf.d" / str(port)).write_text(
                f"bind {address}\nbind-source-addr {address}\nport {port}\ncluster-port {bus}\n"
                f"cluster-enabled yes\ncluster-config-file {port}.conf\ndbfilename {port}.rdb\n"
                f"cluster-require-full-coverage no\nprotected-mode no\n{settings(number)}"
            )
            server = running(["redis-server", str(file)], self.environment, cwd=self.folder)
            self.servers.append(self.enter_context(server))
        self.clients = [redis.Redis(address, port) for port in self.ports]
        for number, client in enumerate(self.clients):
            eventually(client.ping)
            if not client.cluster("SLOTS"):
                first, after = (SLOTS * n // 3 for n in (number, number + 1))
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, after - 1)
        for client in self.clients:
            for port, bus in zip(self.ports, self.buses, strict=True):
                client.execute_command("CLUSTER", "MEET", address, port, bus)
        eventually(lambda: all(map(self._knows_all, self.clients)))

    def _knows_all(self, client):
        known = client.execute_command("CLUSTER NODES")
        here = [each for name, each in known.items() if name.startswith(f"{self.address}:")]
        working = client.cluster("INFO")["cluster_state"] == "ok"
        return working and sum(bool(each["slots"]) for each in here) == 3


@pytest.fixture
def nodes(tmp_path, search_path, monkeypatch):
    look_up = socket.getaddrinfo
    with Nodes(tmp_path, search_path) as nodes:

        def with_test_names(host, *arguments, **options):
            return look_up(nodes.address if host.endswith(".test") else host, *arguments, **options)

        monkeypatch.setattr(socket, "getaddrinfo", with_test_names)
        yield nodes


def connect(url):
    return RedisConnection(url, "The Redis Cluster", cluster=True)


def write(cluster):
    for key in KEYS:
        cluster.script("piece", "field", key, key=key)


def read(cluster, keys=KEYS):
    return [cluster("HGET", key, "field") for key in keys]


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a second loopback address.")
def test_a_cluster_whose_nodes_all_move_is_found_again_by_its_name(nodes):
    nodes.start("127.0.0.2")
    write(cluster := connect(f"redis://postings-0.test:{nodes.ports[0]}"))
    assert [client.dbsize() for client in nodes.clients] == [1, 1, 1]
    nodes.start("127.0.0.3")
    assert until(lambda: read(cluster), "the moved cluster", 20) == KEYS


def test_a_takeover_is_followed_when_the_node_in_the_url_is_gone(nodes):
    nodes.start("127.0.0.1")
    write(cluster := connect(f"redis://postings-0.test:{nodes.ports[0]}"))
    gone, heir = (client.execute_command("CLUSTER MYID") for client in nodes.clients[:2])
    nodes.servers[0].kill()
    for client in nodes.clients[1:]:
        client.execute_command("CLUSTER", "FORGET", gone)
        client.execute_command("CLUSTER", "SETSLOT", client.cluster("KEYSLOT", "b"), "NODE", heir)
    nodes.clients[1].execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 3299, 3301, SLOTS // 3 - 1)
    assert until(lambda: read(cluster), "the heir", 20) == [None, *KEYS[1:]]


def test_certificates_for_names_only_work_with_the_settings_in_the_docs(nodes, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    (advice,) = re.findall(r"```\n(tls-cluster.*?)```", page, re.DOTALL)
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    names = "subjectAltName=" + ",".join(f"DNS:postings-{n}.test" for n in range(3))
    subprocess.run([*make.split(), names], cwd=tmp_path, env=nodes.environment, check=True)

    def settings(number):
        files = "tls-cert-file cert\ntls-key-file key\ntls-ca-cert-file cert\n"
        ours = advice.replace("postings-0.example", f"postings-{number}.test")
        return f"tls-port {nodes.tls_ports[number]}\ntls-auth-clients no\n{files}{ours}"

    nodes.start("127.0.0.1", settings)
    url = f"rediss://postings-0.test:{nodes.tls_ports[0]}?ssl_ca_certs={tmp_path / 'cert'}"
    cluster = connect(url)
    until(lambda: write(cluster) or True, "the nodes' names", 20)
    assert read(cluster) == KEYS

    for client in nodes.clients:
        client.config_set("cluster-preferred-endpoint-type", "ip")
    with pytest.raises(LookalikeError, match="unreachable"):
        read(connect(url))


def test_postings_spread_over_a_cluster_and_are_erased_from_it(tmp_path, nodes):
    def held():
        return [client.dbsize() for client in nodes.clients]

    def best(client, seed):
        result = client.search("c", picture(seed)).results[0]
        return result.id, result.verdict

    nodes.start("127.0.0.1")
    home = tmp_path / "home"
    with Stack(home) as stack, stack.client() as client:
        client.add("c", pictures(range(4)).items())
        client.wait_until_idle("c")
    url = f"redis://127.0.0.1:{nodes.ports[0]}"
    with Stack(home, postings_url=url) as stack, stack.client() as client:
        # What was indexed before there was a cluster is still found.
        assert (best(client, 1), sum(held())) == (("1.jpg", "duplicate"), 0)
        client.add("c", pictures(range(4, 8)).items())
        client.wait_until_idle("c")
        assert best(client, 6) == ("6.jpg", "duplicate")
        assert sum(held()) > 0
        assert not redis.Redis.from_url(stack.settings.redis_url).keys("*:postings:*")

        # Should the cluster lose its data, a retraining writes all postings again.
        for node in nodes.clients:
            node.flushall()
        client.retrain("c")
        client.wait_until_idle("c")
        assert best(client, 2) == ("2.jpg", "duplicate")
        client.delete_collection("c")
        assert sum(held()) == 0
