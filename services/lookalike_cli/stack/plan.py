"""Decides what a stack will run: its parts, their ports and their secrets."""

import os
import random
import secrets
import socket
import sys

from pydantic import BaseModel, Field

from lookalike.api.errors import LookalikeError
from lookalike.api.names import POOLS
from lookalike.compute.cores import CORES
from lookalike.service.settings import Settings
from lookalike_cli.models import model_environment
from lookalike_cli.stack import servers

HOST = "127.0.0.1"
DEFAULT_PORT = 8470
# Below the range that the kernel gives to outgoing connections, one of which could otherwise take
# a server's port while that server restarts.
PRIVATE_PORTS = range(20_000, 32_000)
SERVERS = ("redis", "broker", "minio")


def _secret() -> str:
    return secrets.token_hex(20)


class Secrets(BaseModel):
    """Made once for each home."""

    api_key: str = Field(default_factory=_secret)
    redis: str = Field(default_factory=_secret)
    broker: str = Field(default_factory=_secret)
    # Old MinIO builds have flaws that need only the access key, so it is a secret too.
    s3_access_key: str = Field(default_factory=_secret)
    s3_secret_key: str = Field(default_factory=_secret)
    supervisor: str = Field(default_factory=_secret)


class Plan(BaseModel):
    secrets: Secrets
    ports: dict[str, int]
    commands: dict[str, list[str]]
    """By part. They run in the home and use relative paths, so its name never needs quoting."""
    environment: dict[str, str]
    """What the parts get on top of the environment of `lookalike up`."""
    shards: int = 1

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.ports['gateway']}"

    @property
    def admin_key(self) -> str:
        return self.environment.get("LOOKALIKE_ADMIN_KEY", self.secrets.api_key)

    def redis_config(self, part: str) -> str:
        lines = [
            f"bind {HOST}",
            f"port {self.ports[part]}",
            f"requirepass {getattr(self.secrets, part)}",
            'save ""',
            "maxmemory-policy noeviction",
            # A process title overwrites the environment, and with it the stack's mark.
            "set-proc-title no",
        ]
        # The broker only announces work, which the state's ledger announces again if it is lost.
        durable = ["dir redis", "appendonly yes", "appendfsync always"]
        return "\n".join(lines + (durable if part == "redis" else ["dir run"])) + "\n"


def make_plan(
    settings: Settings,
    port: int | None,
    previous: Plan | None,
    announce: servers.Announce,
    shards: int | None = None,
) -> Plan:
    """It keeps the `previous` plan's secrets and shards, and its ports where they are free."""
    keys = previous.secrets if previous else Secrets()
    ports = _choose_ports(port, previous.ports if previous else {"gateway": DEFAULT_PORT})
    commands: dict[str, list[str]] = {}
    # The local stack runs as its user, and so may index whatever that user can read.
    roots = [root for root in settings.source_roots.split(os.pathsep) if root] or ["/"]
    environment = {
        "LOOKALIKE_HOME": str(settings.home),
        "LOOKALIKE_SOURCE_ROOTS": os.pathsep.join(map(os.path.abspath, roots)),
        "LOOKALIKE_ADMIN_KEY": settings.admin_key or keys.api_key,
    }
    environment |= model_environment(settings)
    environment["LOOKALIKE_MODEL_CACHE"] = str(settings.model_cache.resolve())

    for part, external in (("redis", settings.redis_url), ("broker", settings.broker_url)):
        name = f"LOOKALIKE_{part.upper()}_URL"
        if external:
            servers.check_redis(external, name)
        else:
            commands[part] = [servers.find_redis(announce), f"run/{part}.conf"]
        environment[name] = external or f"redis://:{getattr(keys, part)}@{HOST}:{ports[part]}/0"

    if settings.s3_endpoint:
        servers.check_object_store(settings.s3_endpoint)
    else:
        address = f"{HOST}:{ports['minio']}"
        options = ["--quiet", "--address", address, "--certs-dir", "run/certs"]
        commands["minio"] = [servers.find_minio(announce), "server", *options, "minio"]
        environment |= {
            "LOOKALIKE_S3_ENDPOINT": f"http://{address}",
            "LOOKALIKE_S3_ACCESS_KEY": keys.s3_access_key,
            "LOOKALIKE_S3_SECRET_KEY": keys.s3_secret_key,
            "MINIO_ROOT_USER": keys.s3_access_key,
            "MINIO_ROOT_PASSWORD": keys.s3_secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            # Otherwise it walks the whole bucket every minute.
            "MINIO_SCANNER_SPEED": "slowest",
            # Go then collects garbage sooner, which halves MinIO's memory and costs it no speed.
            "GOGC": "25",
        }

    listen = ["--host", HOST, "--port", str(ports["gateway"])]
    commands["gateway"] = python_command("lookalike_gateway", *listen)
    commands |= {pool: python_command("lookalike_workers", pool) for pool in POOLS}
    shards = shards or (previous.shards if previous else 1)
    if shards > 1:
        search = [*commands.pop("search"), f"--concurrency={max(1, CORES // shards)}"]
        commands |= {
            f"search-{n}": [*search, f"--shard={n}/{shards}"] for n in range(1, shards + 1)
        }
    return Plan(
        secrets=keys, ports=ports, commands=commands, environment=environment, shards=shards
    )


def python_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the working folder, which holds `redis` and `minio`, off the import path.
    return [sys.executable, "-P", "-m", module, *arguments]


def _choose_ports(gateway: int | None, preferred: dict[str, int]) -> dict[str, int]:
    ports = {}
    if gateway:
        if problem := _why_unusable(gateway):
            raise LookalikeError(
                "port_in_use",
                f"Cannot listen on port {gateway} ({problem}). Choose another with --port.",
            )
        ports["gateway"] = gateway
    elif gateway == 0:
        preferred = {part: port for part, port in preferred.items() if part != "gateway"}
    for part in ("gateway", "supervisor", *SERVERS):
        port = preferred.get(part) or random.choice(PRIVATE_PORTS)
        while part not in ports:
            if port not in ports.values() and not _why_unusable(port):
                ports[part] = port
            port = random.choice(PRIVATE_PORTS)
    return ports


def _why_unusable(port: int) -> str | None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        return os.strerror(error.errno or 0).lower()
    return None
