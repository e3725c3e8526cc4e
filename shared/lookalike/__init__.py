"""Lookalike: self-hosted image search. `from lookalike import Client` talks to a service."""

from typing import TYPE_CHECKING

from lookalike.api.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.client import Client, JobError

__all__ = ["Client", "JobError", "LookalikeError"]


def __getattr__(name: str) -> object:
    # Every process imports this package, and few of them need httpx and pydantic for it.
    if name in __all__:
        from lookalike import client

        return getattr(client, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
