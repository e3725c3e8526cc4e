"""A search worker's share of every index."""

from typing import NamedTuple

MAX_SHARDS = 1024


class Share(NamedTuple):
    """Shard `number` of `shards`, counted from 1."""

    number: int
    shards: int

    @classmethod
    def parse(cls, text: str) -> "Share":
        """From `I/N`. Shard 0 is shard N, so that machines may also be numbered from 0."""
        number, _, shards = (int(part) if part.isdecimal() else -1 for part in text.partition("/"))
        if not (0 <= number <= shards and 1 <= shards <= MAX_SHARDS):
            raise ValueError(
                f"A shard is I/N, such as 2/4, with I up to N and N up to {MAX_SHARDS}."
            )
        return cls(number or shards, shards)

    def __str__(self) -> str:
        return f"{self.number}/{self.shards}"

    @property
    def name(self) -> str:
        """Of its Celery queue, and of its folder in a worker's cache."""
        return f"shard-{self.number}-of-{self.shards}"


WHOLE = Share(1, 1)
