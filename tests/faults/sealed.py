"""A machine that seems to be online, and from which nothing can leave.

It is a set of namespaces. Its default route ends at a device that leads nowhere, where every packet
is seen, whatever program sent it. Its name server lies that way too, so look-ups are seen as well.
"""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.faults.hosts import visiting

# Addresses that are reserved for examples.
NAME_SERVER, NEIGHBOUR, NEIGHBOUR_V6 = "192.0.2.53", "192.0.2.9", "2001:db8::9"
_FILES = {
    "resolv.conf": f"nameserver {NAME_SERVER}\noptions timeout:1 attempts:1\n",
    "hosts": "127.0.0.1 localhost\n",
    "nsswitch.conf": "hosts: files dns\n",
}
# The real machine's resolvers listen on sockets in /run, which a network namespace does not hide.
_SET_UP = """
hostname sealed
for file in resolv.conf hosts nsswitch.conf; do mount --bind "$file" "/etc/$file"; done
mount -t tmpfs none /run
mount --bind scratch /var/tmp
ip link set lo up
ip link add out type veth peer name nowhere
for end in out nowhere; do
    ip link set "$end" arp off addrgenmode none
    ip link set "$end" up
done
ip address add 192.0.2.1/24 dev out
ip route add default dev out
if [ -e /proc/net/if_inet6 ]; then
    ip address add 2001:db8::1/64 dev out nodad
    ip -6 route add default dev out
fi
echo ready
exec cat
"""
_EVERY_PROTOCOL, _IPV4, _IPV6 = 0x0003, 0x0800, 0x86DD
# The kernel tells the link of each new IPv6 address, whatever programs do.
_LISTENER_REPORTS = "ff02::16"


class Sealed:
    def __init__(self, folder: Path, holder: int, wire: socket.socket) -> None:
        self._folder, self._holder, self._wire = folder, holder, wire
        self._personal = [folder / "user", folder / "scratch"]
        # Nothing is inherited that could hide an attempt, such as a proxy or an opt-out.
        self.environment = {
            **{k: v for k, v in os.environ.items() if k.startswith(("PATH", "OPENBLAS_CORE"))},
            "HOME": str(folder / "user"),
            "TMPDIR": str(folder / "scratch"),
        }

    def run(self, *command: object) -> str:
        enter = ["nsenter", f"--target={self._holder}", "--net", "--mount", "--uts"]
        done = subprocess.run(
            [*enter, *map(str, command)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def packets(self) -> list[tuple[str, bytes]]:
        """Where each was bound for, and what it held, since the last call."""
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                packet, (_, protocol, *_) = self._wire.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                if protocol == _IPV4:
                    found.append((socket.inet_ntop(socket.AF_INET, packet[16:20]), packet[20:]))
                elif protocol == _IPV6:
                    found.append((socket.inet_ntop(socket.AF_INET6, packet[24:40]), packet[40:]))
        return [each for each in found if each[0] != _LISTENER_REPORTS]

    def files_left(self) -> list[str]:
        """In the user's own and the temporary folders, where a device's id would be kept."""
        files = (path for folder in self._personal for path in folder.rglob("*") if path.is_file())
        return [str(path.relative_to(self._folder)) for path in files]


@contextlib.contextmanager
def sealed(folder: Path) -> Iterator[Sealed]:
    for name in ("user", "scratch"):
        (folder / name).mkdir(parents=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text)
    command = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", _SET_UP]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        with visiting(Path(f"/proc/{holder.pid}/ns/net")):
            wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        with wire:
            wire.bind(("out", _EVERY_PROTOCOL))
            yield Sealed(folder, holder.pid, wire)
