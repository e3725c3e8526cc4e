"""Finds the Redis and MinIO programs, and checks servers that the settings name instead."""

import asyncio
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import httpx
from filelock import FileLock

from lookalike.api.errors import LookalikeError
from lookalike.service.folders import downloads_folder
from lookalike.service.settings import Settings

OLDEST_REDIS = 7
PACKAGES = (f"redis-server>={OLDEST_REDIS}", "minio-server")
CHECK_SECONDS = 5

Announce = Callable[[str], None]


def find_redis(announce: Announce) -> str:
    found = shutil.which("redis-server")
    if found and _major_version(found) >= OLDEST_REDIS:
        return str(Path(found).absolute())
    return str(_installed(announce) / "redis-server")


def find_minio(announce: Announce) -> str:
    found = shutil.which("minio")
    return str(Path(found).absolute() if found else _installed(announce) / "minio")


def check_redis(url: str, setting: str) -> None:
    """Refuse an external Redis that is unreachable or too old, before anything waits for it."""
    import redis  # Slow to import, and most stacks have no external server.

    try:
        with redis.Redis.from_url(url, socket_connect_timeout=CHECK_SECONDS) as server:
            version = str(server.info("server")["redis_version"])
    except (redis.RedisError, ValueError) as error:
        raise LookalikeError("unavailable", f"Cannot use the Redis of {setting}: {error}") from None
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        raise LookalikeError(
            "invalid_setting",
            f"{setting} names Redis {version}, and Lookalike needs {OLDEST_REDIS}.0 or later.",
        )


def check_object_store(endpoint: str) -> None:
    try:
        # Any answer will do, a refusal included. Like the S3 client, this takes no proxy.
        httpx.Client(transport=httpx.HTTPTransport(), timeout=CHECK_SECONDS).head(endpoint)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise LookalikeError(
            "unavailable", f"Cannot reach LOOKALIKE_S3_ENDPOINT ({endpoint}): {error}"
        ) from None


def _major_version(program: str) -> int:
    printed = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"v=(\d+)", printed)
    return int(found[1]) if found else 0


def _installed(announce: Announce) -> Path:
    """The folder of conda-forge's builds, which are fetched once for each user."""
    cache = downloads_folder(Settings().home.resolve())
    prefix = cache / "servers"
    marker = prefix / "complete"
    # A cache that is filled already may be read-only, and so cannot be locked.
    if marker.exists():
        return prefix / "bin"
    with FileLock(cache / "servers.lock"):
        if not marker.exists():
            announce(f"Fetching Redis and MinIO from conda-forge into {prefix} (60 MB, once).")
            shutil.rmtree(prefix, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=cache) as downloads:
                asyncio.run(_install(prefix, Path(downloads)))
            marker.touch()
    return prefix / "bin"


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    except Exception as error:  # Rattler's errors share no narrower base.
        raise LookalikeError(
            "unavailable",
            f"Could not fetch Redis and MinIO from conda-forge ({error}). Put `redis-server` and "
            "`minio` on PATH, or set LOOKALIKE_REDIS_URL and LOOKALIKE_S3_ENDPOINT.",
        ) from None
