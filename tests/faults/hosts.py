"""Machines made of namespaces: each has an address, a disk and one container's process.

Their switch has a namespace too, so nothing leads from this network to any other.
"""

import contextlib
import ctypes
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.faults.containers import Container
from tests.faults.traffic import running

_CLONE_NEWNET = 0x40000000
# `ip netns exec` gives the process mounts of its own. It finds its disk at /var/lib, and empty
# space where the other hosts' disks are.
_ENTER = """
mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/$2" /var/lib && mount -t tmpfs none "$1" &&
cd /var/lib/lookalike && shift 2 && exec "$@"
"""


def may_make_namespaces() -> bool:
    return (
        sys.platform == "linux"
        and subprocess.run(
            "unshare --net --mount ip link", shell=True, capture_output=True
        ).returncode
        == 0
    )


class Network:
    def __init__(self, folder: Path, containers: Mapping[str, Container], search_path: str) -> None:
        self._folder, self._containers = folder, containers
        self._prefix = f"lookalike-{secrets.token_hex(3)}"
        self._cleanup = contextlib.ExitStack()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # In place of what the images hold.
        self._installed = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), search_path]),
            "LOOKALIKE_EMBEDDING_MODEL": "none",
            **{
                k: v for k, v in os.environ.items() if k.startswith(("PYTHONPATH", "OPENBLAS_CORE"))
            },
        }

    def __enter__(self) -> Self:
        addresses = {host: f"10.84.70.{n}" for n, host in enumerate(self._containers, 1)}
        names = "".join(f"{address} {host}\n" for host, address in addresses.items())
        self._folder.mkdir()
        (self._folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        with self._cleanup as cleanup:
            for host in ("switch", *addresses):
                subprocess.run(["ip", "netns", "add", self._namespace(host)], check=True)
                cleanup.callback(subprocess.run, ["ip", "netns", "delete", self._namespace(host)])
            self._ip("switch", "link add name switch up type bridge")
            for host, address in addresses.items():
                peer = f"peer name eth0 netns {self._namespace(host)}"
                self._ip("switch", f"link add name to-{host} up master switch type veth {peer}")
                self._ip(host, f"address add {address}/24 dev eth0")
                self._ip(host, "link set eth0 up")
                self._ip(host, "link set lo up")
                (self._folder / host / "lookalike").mkdir(parents=True)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self, host: str) -> None:
        container = self._containers[host]
        with (self._folder / f"{host}.log").open("ab") as log:
            self.processes[host] = self._cleanup.enter_context(
                running(*self._inside(host, container.command), stdout=log, stderr=log)
            )

    def log(self, host: str) -> str:
        return (self._folder / f"{host}.log").read_text()

    def is_healthy(self, host: str) -> bool:
        assert self.processes[host].poll() is None, self.log(host)
        commands = (self._inside(host, probe) for probe in self._containers[host].probes)
        return all(
            subprocess.run(command, env=environment, capture_output=True).returncode == 0
            for command, environment in commands
        )

    @contextlib.contextmanager
    def cut_off(self, *hosts: str) -> Iterator[None]:
        """Their packets vanish at the switch. Nobody is told, and their own links stay up."""
        for host in hosts:
            self._ip("switch", f"link set to-{host} nomaster")
        try:
            yield
        finally:
            for host in hosts:
                self._ip("switch", f"link set to-{host} master switch")

    def visiting(self, host: str) -> contextlib.AbstractContextManager[None]:
        return visiting(Path("/run/netns", self._namespace(host)))

    def _inside(self, host: str, command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        enter = ["ip", "netns", "exec", self._namespace(host), "sh", "-c", _ENTER, "enter"]
        environment = {**self._installed, **self._containers[host].environment}
        return [*enter, str(self._folder), host, *command], environment

    def _namespace(self, host: str) -> str:
        return f"{self._prefix}-{host}"

    def _ip(self, host: str, command: str) -> None:
        subprocess.run(["ip", "-n", self._namespace(host), *command.split()], check=True)


@contextlib.contextmanager
def visiting(namespace: Path) -> Iterator[None]:
    """This thread, and those that it starts, are on that namespace's network."""
    with Path("/proc/thread-self/ns/net").open() as home, namespace.open() as away:
        _join(away.fileno())
        try:
            yield
        finally:
            _join(home.fileno())


def _join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")
