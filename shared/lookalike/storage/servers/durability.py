"""Checking Redis's eviction and persistence settings, and compacting its log, where it allows."""

import math
from contextlib import suppress

from redis import ResponseError

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import MB
from lookalike.storage.layout import COMPACTED
from lookalike.storage.servers.connection import RedisConnection, pairs

SMALL_LOG_BYTES = 256 * MB
"""A log up to this size is rewritten in seconds, so that can be done after every deletion."""


def check_eviction(redis: RedisConnection) -> None:
    """Refuse a Redis that makes room by dropping keys. None of ours that matter ever expire."""
    info = _info(redis, "memory")
    if _evicts(info) and info.get("maxmemory") != "0":
        raise LookalikeError(
            "unsafe_redis",
            f"Redis has the maxmemory-policy {info['maxmemory_policy']}, and would drop "
            "Lookalike's data when full. Set it to noeviction.",
        )


def has_evicted(redis: RedisConnection) -> bool:
    info = _info(redis, "memory", "stats")
    return _evicts(info) and info.get("evicted_keys", "0") != "0"


def redis_warnings(redis: RedisConnection) -> list[str]:
    """Settings that cannot lose a picture, but may make a rebuild necessary."""
    info, syncing = _info(redis, "memory", "persistence"), None
    # Hosted services often refuse CONFIG.
    with suppress(ResponseError):
        syncing = pairs(redis("CONFIG", "GET", "appendfsync")).get("appendfsync")
    cost = "so a crash can lose its latest writes, which takes a `lookalike rebuild`"
    warnings = []
    if info.get("aof_enabled") == "0":
        warnings.append(f"Redis has `appendonly no`, {cost}. Set it to yes.")
    elif syncing not in (None, "always"):
        warnings.append(f"Redis has `appendfsync {syncing}`, {cost}. Set it to always.")
    if _evicts(info):
        warnings.append("Redis will drop keys if given a maxmemory. Set the policy noeviction.")
    return warnings


def compact_log(redis: RedisConnection, most_bytes: float = math.inf) -> None:
    """Have Redis rewrite its log in the background, which drops what was deleted from its disk."""
    info = _info(redis, "persistence")
    if info.get("aof_enabled") == "1" and int(info.get("aof_current_size", 0)) <= most_bytes:
        with suppress(ResponseError):
            redis("BGREWRITEAOF")


def compact_log_daily(redis: RedisConnection, seconds: float) -> None:
    """About once in `seconds`, however many collections ask. A full Redis is passed over."""
    with suppress(LookalikeError):
        if redis("SET", COMPACTED, "", "NX", "PX", int(900 * seconds)):
            compact_log(redis)


def _evicts(info: dict[str, str]) -> bool:
    return info.get("maxmemory_policy", "").startswith("allkeys")


def _info(redis: RedisConnection, *sections: str) -> dict[str, str]:
    try:
        lines = redis("INFO", *sections).splitlines()
    except ResponseError:
        return {}
    return {name: value for name, _, value in (line.partition(":") for line in lines)}
