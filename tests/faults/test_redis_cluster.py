"""Postings in a real Redis Cluster of three nodes."""

import random
from contextlib import ExitStack

import pytest
import redis

from lookalike_cli.stack.plan import PRIVATE_PORTS
from tests.api import eventually, picture, pictures
from tests.faults.traffic import running
from tests.stack import Stack

SLOTS = 16384


@pytest.fixture
def nodes(tmp_path, search_path):
    ports = random.sample(PRIVATE_PORTS, 6)
    addresses = list(zip(ports[:3], ports[3:], strict=True))
    with ExitStack() as servers:
        for port, bus in addresses:
            options = f"--bind 127.0.0.1 --port {port} --cluster-port {bus} --cluster-enabled yes"
            command = ["redis-server", *options.split(), "--cluster-config-file", f"{port}.conf"]
            servers.enter_context(running(command, {"PATH": search_path}, cwd=tmp_path))
        clients = [redis.Redis("127.0.0.1", port) for port, _ in addresses]
        for number, client in enumerate(clients):
            eventually(client.ping)
            first, after = (SLOTS * n // len(clients) for n in (number, number + 1))
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, after - 1)
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", *addresses[0])
        eventually(lambda: all(c.cluster("INFO")["cluster_state"] == "ok" for c in clients))
        yield dict(zip(ports, clients, strict=False))


def test_postings_spread_over_a_cluster_and_are_erased_from_it(tmp_path, nodes):
    def held():
        return [client.dbsize() for client in nodes.values()]

    def best(client, seed):
        result = client.search("c", picture(seed)).results[0]
        return result.id, result.verdict

    home = tmp_path / "home"
    with Stack(home) as stack, stack.client() as client:
        client.add("c", pictures(range(4)).items())
        client.wait_until_idle("c")
    url = f"redis://127.0.0.1:{next(iter(nodes))}"
    with Stack(home, postings_url=url) as stack, stack.client() as client:
        # What was indexed before there was a cluster is still found.
        assert (best(client, 1), sum(held())) == (("1.jpg", "duplicate"), 0)
        client.add("c", pictures(range(4, 8)).items())
        client.wait_until_idle("c")
        assert best(client, 6) == ("6.jpg", "duplicate")
        assert sum(held()) > 0
        assert not redis.Redis.from_url(stack.settings.redis_url).keys("*:postings:*")

        # Should the cluster lose its data, a retraining writes all postings again.
        for node in nodes.values():
            node.flushall()
        client.retrain("c")
        client.wait_until_idle("c")
        assert best(client, 2) == ("2.jpg", "duplicate")
        client.delete_collection("c")
        assert sum(held()) == 0
