"""What passes through the broker's Redis beside Celery's messages. All of it may be lost."""

import json
from collections.abc import Mapping

from lookalike.service.settings import Settings
from lookalike.storage.servers.connection import RedisConnection, pairs

HEARTBEAT_SECONDS = 4
"""A worker that has been silent for this long counts as gone."""
_MODELS_POOL_SECONDS = 600


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._redis = RedisConnection(
            settings.require("broker_url"), "The broker (Redis)", text=False
        )

    def queue_length(self, pool: str) -> int:
        return int(self._redis("LLEN", pool))

    def beat(self, pool: str, worker: str, extras: list[str]) -> None:
        now = self._now()
        self._redis.pipeline(
            ["ZADD", f"workers:{pool}", now, json.dumps([worker, extras])],
            ["ZREMRANGEBYSCORE", f"workers:{pool}", "-inf", now - HEARTBEAT_SECONDS],
        )

    def leave(self, pool: str, worker: str, extras: list[str]) -> None:
        self._redis("ZREM", f"workers:{pool}", json.dumps([worker, extras]))

    def workers(self, pool: str) -> dict[str, list[str]]:
        """The living workers of a pool, each with its installed extras, or a shard's share."""
        since = self._now() - HEARTBEAT_SECONDS
        return dict(map(json.loads, self._redis("ZRANGEBYSCORE", f"workers:{pool}", since, "+inf")))

    def declare_shards(self, count: int) -> None:
        """It never expires, so that an index does not seem unsharded while its shards are down."""
        self._redis("SET", "shards", count)

    def shard_count(self) -> int:
        return int(self._redis("GET", "shards") or 1)

    def declare_models_pool(self) -> None:
        """It outlasts the pool's restart, so that other workers do not fetch models meanwhile."""
        self._redis("SET", "has-models", 1, "EX", _MODELS_POOL_SECONDS)

    def has_models_pool(self) -> bool:
        return bool(self._redis("EXISTS", "has-models"))

    def leave_parcel(self, name: str, content: bytes, seconds: float) -> None:
        self._redis("SET", f"parcel:{name}", content, "PX", int(1000 * seconds))

    def read_parcel(self, name: str) -> bytes | None:
        content: bytes | None = self._redis("GET", f"parcel:{name}")
        return content

    def take_parcel(self, name: str) -> bytes | None:
        content: bytes | None = self._redis("GETDEL", f"parcel:{name}")
        return content

    def reply(self, query: str, message: str | bytes) -> None:
        self._redis.pipeline(["RPUSH", f"reply:{query}", message], ["EXPIRE", f"reply:{query}", 60])

    def await_reply(self, query: str, seconds: float) -> bytes | None:
        popped = self._redis("BLPOP", f"reply:{query}", seconds)
        return popped[1] if popped else None

    def add_measurements(self, amounts: Mapping[str, float]) -> None:
        self._redis.pipeline(*(("HINCRBYFLOAT", "metrics", *pair) for pair in amounts.items()))

    def measurements(self) -> dict[str, float]:
        found = pairs(self._redis("HGETALL", "metrics"))
        return {name.decode(): float(amount) for name, amount in found.items()}

    def _now(self) -> float:
        """The server's clock, which all machines agree on."""
        seconds, microseconds = self._redis("TIME")
        return int(seconds) + int(microseconds) / 1e6
