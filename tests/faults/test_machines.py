"""The exact commands, settings and probes of deploy/, with each container on a host of its own."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import pytest

from tests.faults.containers import Container, compose_containers, kubernetes_containers
from tests.faults.hosts import Network, may_make_namespaces
from tests.faults.traffic import RESUME_SECONDS, Api, picture, pictures, until
from tests.faults.workload import ANCHORS, Workload

pytestmark = pytest.mark.skipif(not may_make_namespaces(), reason="Needs root and iproute2.")

CUT_SECONDS = 25
"""Past a lease and every socket's timeout."""


@contextlib.contextmanager
def deployed(
    folder: Path, containers: Mapping[str, Container], search_path: str
) -> Iterator[tuple[Network, Api]]:
    key = containers["gateway"].environment["LOOKALIKE_ADMIN_KEY"]
    with Network(folder / "hosts", containers, search_path) as network, network.visiting("gateway"):
        # The servers come last, since nothing may depend on the order.
        for host in sorted(containers, key=lambda host: host in ("redis", "broker", "objects")):
            network.start(host)
        for host in containers:
            until(lambda host=host: network.is_healthy(host), f"a healthy {host}")
        api = Api("http://127.0.0.1:8470", key, "pictures")
        until(lambda: api.client.readiness().ready, "readiness")
        yield network, api


def test_kubernetes_manifests_run_a_service_that_stops_cleanly(
    tmp_path: Path, search_path: str
) -> None:
    containers = kubernetes_containers(tmp_path, search_path)
    with deployed(tmp_path, containers, search_path) as (network, api):
        api.add(files := pictures("", range(5)))
        api.settle()
        assert api.found() == sorted(files)
        for host in ("gateway", "extract", "cluster", "train", "search", "redis", "broker"):
            network.processes[host].terminate()
            assert network.processes[host].wait(30) == 0, network.log(host)


def test_compose_goes_on_while_one_worker_of_each_pair_is_cut_off(
    tmp_path: Path, search_path: str
) -> None:
    containers = compose_containers(tmp_path, search_path)
    containers |= {"extract2": containers["extract"], "search2": containers["search"]}
    seeds = count(9000)

    def ingest_and_find() -> None:
        name = f"new/{(seed := next(seeds))}.jpg"
        assert api.outcome(workload.upload({name: picture(seed)})).status == "succeeded"
        answer = until(lambda: api.client.search("pictures", picture(seed)), "an answer")
        assert answer.results[0].id == name

    with deployed(tmp_path, containers, search_path) as (network, api):
        with Workload(api, seed=0) as workload:
            until(lambda: workload.tally["searches"] >= 10, "searches")
            with network.cut_off("extract", "search"):
                end, answered = time.monotonic() + CUT_SECONDS, workload.tally["searches"]
                while time.monotonic() < end:
                    ingest_and_find()
                assert workload.tally["searches"] > answered
                assert not network.is_healthy("extract")
                assert network.is_healthy("extract2")
                # The pair that is cut off hears nothing of this, and keeps its dead connections.
                network.processes["broker"].kill()
                network.processes["broker"].wait()
                network.start("broker")
                ingest_and_find()
            # With the others gone, only those that came back can do the work.
            with network.cut_off("extract2", "search2"):
                back = time.monotonic()
                ingest_and_find()
                seconds = time.monotonic() - back
                print(f"Those that came back had worked after {seconds:.1f} s.")
                assert seconds < RESUME_SECONDS
        assert workload.check_at_rest() > len(ANCHORS)
        assert all(map(network.is_healthy, containers))
        print(f"Requests: {dict(workload.tally)}\nFiles: {dict(workload.history.outcomes)}")
