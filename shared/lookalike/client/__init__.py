"""The Python client. docs/cli.md shows its use."""

from typing import Self

from lookalike.client.access import AccessMethods
from lookalike.client.bin import BinMethods
from lookalike.client.collections import CollectionMethods
from lookalike.client.connection import Connection
from lookalike.client.duplicates import DuplicateMethods
from lookalike.client.exports import ExportMethods
from lookalike.client.jobs import JobError
from lookalike.client.labels import LabelMethods
from lookalike.client.local import find_service
from lookalike.client.parts import PartMethods
from lookalike.client.recovery import RecoveryMethods
from lookalike.client.sync import SyncMethods
from lookalike.client.watches import WatchMethods
from lookalike.service.settings import Settings

__all__ = ["Client", "JobError"]


class Client(
    LabelMethods,
    PartMethods,
    ExportMethods,
    CollectionMethods,
    BinMethods,
    DuplicateMethods,
    RecoveryMethods,
    SyncMethods,
    WatchMethods,
    AccessMethods,
):
    """Talks to the service at `url`: by default LOOKALIKE_URL, or else the local stack.

    A temporary error is retried for `patience` seconds, and much longer once an `add` or a `wait`
    is under way. Every failure of the service raises LookalikeError. Threads may share a client.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 5
    ) -> None:
        self.url, key = find_service(url, api_key, Settings())
        self._connection = Connection(self.url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
