"""The local stack's life: its secrets, its restarts, and what it leaves behind."""

import os
import re
import shutil
import signal
import socket
import subprocess

import psutil
import pytest

from lookalike import LookalikeError
from lookalike.service.settings import Settings
from lookalike_cli.commands.stack import ensure_running
from lookalike_cli.stack import plan as plan_module
from lookalike_cli.stack import processes
from lookalike_cli.stack.plan import SERVERS, make_plan
from tests.pictures import encode, scene
from tests.stack import LOOKALIKE, Stack

PICTURES = {f"{seed}.jpg": encode(scene(seed, (320, 240))) for seed in range(3)}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A second stack, in a home whose name is hard on sockets, shells and config files."""
    home = tmp_path_factory.mktemp("own") / ("long" * 30) / "a 100%(x)s #1 ;'é'"
    with Stack(home) as running, running.client() as client:
        client.add("kept", PICTURES.items())
        client.remove("kept", "2.jpg")
        yield running


def assert_holds_its_pictures(stack):
    with stack.client() as client:
        found = [result.id for result in client.search("kept", PICTURES["1.jpg"]).results]
    assert found == ["1.jpg", "0.jpg"]


def test_two_homes_share_nothing(own, stack, client):
    assert_holds_its_pictures(own)
    assert "kept" not in [collection.name for collection in client.collections()]
    with pytest.raises(LookalikeError) as refusal:
        stack.client(own.key).collection("kept")
    assert refusal.value.code == "unauthorized"


def test_up_again_changes_nothing(own):
    pid = own.pid("gateway")
    assert re.search(rf"already running.*\n.*{own.url}/#sign-in=\S+", own.up())
    assert "lookalike down" in own.cli("up", "--detach", "--port", 1, check=False).stderr
    assert own.pid("gateway") == pid
    assert re.search(rf"gateway +running +{pid}", own.cli("status").stdout)


def test_it_listens_on_loopback_and_keeps_its_secrets(own):
    running = [psutil.Process(pid) for pid in own.pids()]
    listening = [c for p in running for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {c.laddr.ip for c in listening} <= {"127.0.0.1", "::1"}
    assert {c.laddr.port for c in listening} == set(own.plan.ports.values())

    visible = " ".join(word for process in running for word in process.cmdline())
    visible += "".join(log.read_text() for log in (own.home / "logs").iterdir())
    assert not any(secret in visible for _, secret in own.plan.secrets)
    for name in ("api-key", "run", "run/plan.json", "redis", "minio", "logs"):
        assert (own.home / name).stat().st_mode & 0o077 == 0


def test_a_killed_parent_is_replaced_and_its_children_do_not_linger(own):
    parent = own.pid("train")
    # Real children soon leave of their own accord. One that hangs has only their environment.
    with subprocess.Popen(["sleep", "120"], env=psutil.Process(parent).environ()) as child:
        os.kill(parent, signal.SIGKILL)
        assert child.wait(timeout=60) == -signal.SIGKILL
    assert own.pid("train") not in (None, parent)


def test_up_replaces_what_a_killed_supervisor_left_and_keeps_the_data(own):
    before, address = processes.find(own.home), (own.url, own.key)
    os.kill(own.pids("supervisor")[0], signal.SIGKILL)
    assert "lost its supervisor" in own.cli("status", check=False).stderr
    own.up()
    assert not any(map(processes.is_alive, before))
    assert (own.url, own.key) == address
    assert_holds_its_pictures(own)


def test_down_stops_the_servers_last_and_lost_data_asks_for_a_rebuild(own):
    own.down()
    assert own.pids() == []
    stopped = re.findall(r"stopped: (\w+)", own.log("supervisor"))[-8:]
    assert (len(set(stopped)), set(stopped[-3:])) == (8, set(SERVERS))
    assert "lookalike up" in own.cli("collections", check=False).stderr

    shutil.rmtree(own.home / "redis")
    with subprocess.Popen(
        [*LOOKALIKE, "up"], env=own.user_environment, stdout=subprocess.PIPE, text=True
    ) as attached:
        try:
            greeting = ""
            while "Ctrl-C" not in greeting and (line := attached.stdout.readline()):
                greeting += line
            assert "lookalike rebuild" in greeting
            own.cli("rebuild")
            own.wait_until_ready()
            assert_holds_its_pictures(own)
        finally:
            attached.terminate()
    assert (attached.returncode, own.pids()) == (0, [])


def test_a_busy_port_is_refused_before_anything_starts(tmp_path):
    stack = Stack(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        done = stack.cli("up", "--detach", "--port", port, check=False)
    assert done.returncode == 1
    assert f"Cannot listen on port {port}" in done.stderr
    assert stack.pids() == []


def test_a_stack_that_loses_its_port_to_another_takes_a_free_one(stack, tmp_path, monkeypatch):
    """As when both start at once: the port is still free at the first look."""
    looks, taken = [], stack.plan.ports["gateway"]

    def why_unusable(port, look=plan_module._why_unusable):
        looks.append(port)
        return look(port) if looks[1:] else None

    monkeypatch.setattr(plan_module, "DEFAULT_PORT", taken)
    monkeypatch.setattr(plan_module, "_why_unusable", why_unusable)
    try:
        client, _ = ensure_running(Settings(home=tmp_path, embedding_model="none"), None)
        assert (looks[0], client.me().role) == (taken, "admin")
        assert client.url != stack.url
    finally:
        Stack(tmp_path).down()


def test_external_servers_are_used_and_the_broker_stays_local(stack, tmp_path):
    external = stack.settings.model_copy(update={"home": tmp_path, "broker_url": None})
    plan = make_plan(external, 0, None, print)
    assert set(plan.commands) & set(SERVERS) == {"broker"}
    assert plan.environment["LOOKALIKE_REDIS_URL"] == stack.settings.redis_url

    wrong = stack.settings.redis_url.replace(stack.plan.secrets.redis, "mistyped")
    with pytest.raises(LookalikeError, match="LOOKALIKE_REDIS_URL") as refusal:
        make_plan(Settings(home=tmp_path, redis_url=wrong), 0, None, print)
    assert "mistyped" not in refusal.value.message
