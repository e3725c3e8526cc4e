"""The addresses that a webhook may be sent to."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

import psutil

from lookalike.api.errors import LookalikeError
from lookalike.storage.servers.store import Store

Address = IPv4Address | IPv6Address

_PORTS = {"http": 80, "https": 443, "redis": 6379, "rediss": 6379}
# Most clouds hand out a machine's credentials on a link-local address. These are the others.
_METADATA = {ip_address(each) for each in ("100.100.100.200", "fd00:ec2::254", "fd20:ce::254")}
# A gateway turns each of these into the IPv4 address in its last four bytes.
_NAT64 = ip_network("64:ff9b::/96")


def allowed_addresses(store: Store, url: str) -> list[Address]:
    """Look the host up, and refuse it if any of its addresses is forbidden.

    The caller must connect to these, since a second lookup could give others. A lookup that fails
    raises OSError.
    """
    host, port = _endpoint(url)
    addresses = _resolve(host, port)
    for address in addresses:
        reached = IPv4Address(address.packed[-4:]) if address in _NAT64 else address
        if reached.is_link_local or reached in _METADATA:
            raise _refused(f"{host} has a link-local or metadata address")
        if reached.is_unspecified or reached.is_multicast:
            raise _refused(f"{host} is not the address of one machine")
    for store_host, store_port in _stores(store):
        if store_port == port and (
            store_host == host or _machines(addresses) & _machines(_resolve(store_host, port))
        ):
            raise _refused(f"Port {port} of {host} is one of the service's own stores")
    return addresses


def _endpoint(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "localhost", parts.port or _PORTS.get(parts.scheme, 0)


def _resolve(host: str, port: int) -> list[Address]:
    # As bytes, or Python would raise another kind of error for a label that is too long.
    found = socket.getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM)
    return [_parse(str(each[4][0])) for each in found]


def _parse(text: str) -> Address:
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def _stores(store: Store) -> list[tuple[str, int]]:
    settings = store.settings
    urls = settings.redis_url, settings.broker_url, settings.postings_url, settings.s3_endpoint
    return [*map(_endpoint, filter(None, urls)), *(store.cluster.nodes() if store.cluster else ())]


def _machines(addresses: list[Address]) -> set[Address | None]:
    """None stands for this machine, whose servers may answer on any of its addresses."""
    own = {each.address for found in psutil.net_if_addrs().values() for each in found}
    return {
        None if each.is_loopback or each.is_unspecified or str(each) in own else each
        for each in addresses
    }


def _refused(reason: str) -> LookalikeError:
    return LookalikeError("forbidden_address", f"{reason}, so no webhook is sent there.")
