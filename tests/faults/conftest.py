"""Tests that break a stack on purpose, and tests of deploy/. By default, their short forms."""

import asyncio
import os
import tempfile
from pathlib import Path

import pytest
import rattler
from filelock import FileLock
from platformdirs import user_cache_path

from lookalike_cli.stack.servers import find_redis

PACKAGES = ("seaweedfs=4.18", "docker-compose", "kubernetes-client")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--kills", type=int, default=9, help="SIGKILLs in the fault test.")
    parser.addoption("--shards", type=int, default=2, help="Of its stack.")
    parser.addoption("--fault-seed", type=int, default=0, help="Chooses its faults and requests.")


@pytest.fixture(scope="session")
def search_path() -> str:
    """A PATH with Redis, and with conda-forge's `weed`, `docker-compose` and `kubectl`."""
    cache = user_cache_path("lookalike", ensure_exists=True)
    prefix = cache / "test-tools"
    with FileLock(cache / "test-tools.lock"), tempfile.TemporaryDirectory(dir=cache) as downloads:
        if not (prefix / "complete").exists():
            gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
            machine = rattler.VirtualPackage.detect()
            records = asyncio.run(
                rattler.solve(["conda-forge"], PACKAGES, gateway=gateway, virtual_packages=machine)
            )
            asyncio.run(rattler.install(records, prefix, Path(downloads), show_progress=False))
            (prefix / "complete").touch()
    folders = [prefix / "bin", Path(find_redis(print)).parent, os.environ["PATH"]]
    return os.pathsep.join(map(str, folders))
