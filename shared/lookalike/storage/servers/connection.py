"""A Redis server, spoken to in its own commands, with its failures as ours."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from lookalike.api.errors import LookalikeError

Word = str | bytes | int | float
Command = Sequence[Word]


class RedisConnection:
    def __init__(self, url: str, name: str, *, text: bool = True) -> None:
        self._name = name
        self._client = redis.Redis.from_url(
            url,
            protocol=2,
            decode_responses=text,
            socket_connect_timeout=2,
            socket_timeout=10,
            # A retry could repeat a write whose reply was lost.
            retry=Retry(NoBackoff(), 0),
        )
        self._client.response_callbacks.clear()

    def __call__(self, *command: Word) -> Any:
        with self._explained():
            return self._client.execute_command(*command)  # type: ignore[no-untyped-call]

    def pipeline(self, *commands: Command) -> list[Any]:
        """Several commands in one round trip."""
        with self._explained(), self._client.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
            return pipeline.execute()

    def snapshot(self, *commands: Command) -> Any:
        """Several reads of one moment. A full Redis would refuse MULTI, but not this script."""
        return self.script("snapshot", as_json(commands), flags="no-writes")

    def script(self, name: str, *arguments: Word, flags: str = "") -> Any:
        with self._explained():
            return self._client.register_script(_source(name, flags))(args=arguments)

    def fields(self, key: str) -> dict[str, str]:
        return pairs(self("HGETALL", key))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError) as error:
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
    shebang = "#!lua flags=" + ",".join(filter(None, ["no-cluster", flags]))
    return shebang + "\n" + (files(__package__) / "scripts" / f"{name}.lua").read_text()
