"""A connection that takes raw Redis commands, and raises `LookalikeError` when Redis fails."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import ClusterError, RedisClusterException
from redis.retry import Retry

from lookalike.api.errors import LookalikeError

Word = str | bytes | int | float
Command = Sequence[Word]

_UNREACHABLE = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    ClusterError,
    RedisClusterException,
)


class RedisConnection:
    def __init__(self, url: str, name: str, *, text: bool = True, cluster: bool = False) -> None:
        self._url, self._name, self._text, self._is_cluster = url, name, text, cluster

    @cached_property
    def _client(self) -> Any:
        """Made on first use, since a cluster's client connects at once."""
        options: dict[str, Any] = {"socket_connect_timeout": 2, "socket_timeout": 10}
        options |= {"protocol": 2, "decode_responses": self._text}
        if self._is_cluster:
            # The URL's name stays among the nodes to ask, since all their addresses may change.
            options["dynamic_startup_nodes"] = False
            # It takes only commands that may be repeated, and retries to follow a failover.
            return redis.RedisCluster.from_url(self._url, retry=Retry(NoBackoff(), 2), **options)
        # A retry could repeat a write whose reply was lost.
        client = redis.Redis.from_url(self._url, retry=Retry(NoBackoff(), 0), **options)
        # Replies stay as Redis gives them, but for the one that `scan_iter` reads itself.
        for command in set(client.response_callbacks) - {"SCAN"}:
            client.response_callbacks.pop(command)
        return client

    def __call__(self, *command: Word) -> Any:
        with self._translate_errors():
            return self._client.execute_command(*command)

    def pipeline(self, *commands: Command) -> list[Any]:
        """Several commands in one round trip."""
        with self._translate_errors(), self._client.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

    def snapshot(self, *commands: Command) -> Any:
        """Several reads of one moment. A full Redis would refuse MULTI, but not this script."""
        return self.script("snapshot", as_json(commands), flags="no-writes")

    def script(self, name: str, *arguments: Word, key: str = "", flags: str = "") -> Any:
        """A script that names its one `key` can run in a cluster. The others use any keys."""
        source = _source(name, ",".join(filter(None, ["" if key else "no-cluster", flags])))
        with self._translate_errors():
            return self._client.register_script(source)(keys=[key] if key else [], args=arguments)

    def erase_matching(self, pattern: str) -> None:
        with self._translate_errors():
            for key in self._client.scan_iter(pattern, count=1000):
                self("UNLINK", key)

    def nodes(self) -> list[tuple[str, int]]:
        """The hosts and ports of a cluster."""
        with self._translate_errors():
            return [(node.host, node.port) for node in self._client.get_nodes()]

    def fields(self, key: str) -> dict[str, str]:
        return pairs(self("HGETALL", key))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _UNREACHABLE as error:
            raise LookalikeError("unavailable", f"{self._name} is unreachable.") from error
        except redis.OutOfMemoryError:
            raise LookalikeError("storage_full", f"{self._name} is out of memory.") from None
        except redis.ResponseError as error:
            if "MISCONF" in str(error):
                raise LookalikeError("storage_full", f"{self._name}'s disk is full.") from None
            raise


def pairs(reply: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


def as_json(commands: Sequence[Command]) -> str:
    return json.dumps([[str(word) for word in command] for command in commands], ensure_ascii=False)


@cache
def _source(name: str, flags: str) -> str:
    # With a shebang, a full Redis refuses the whole script before it starts, never half of it.
    return f"#!lua flags={flags}\n" + (files(__package__) / "scripts" / f"{name}.lua").read_text()
